"""Tries a trace against the function itself, as a guard against any misreading of it."""

import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import prod

from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom, identity
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.lower import coded
from raspwire.compiler.lower.tracing.paths import Returned, TracedPath
from raspwire.compiler.lower.tracing.terms import TracedTerm
from raspwire.compiler.lower.values import Coded, Mixed, Number, Numeral, Row, Value
from raspwire.compiler.traversal import post_order

_SAMPLES = 24
_SAMPLES_PER_PATH = 4


def agrees(
    function: Callable[..., object], arguments: Sequence[TracedTerm], paths: Sequence[TracedPath]
) -> bool:
    generator = random.Random(0)
    tests = (test for path in paths for test, _ in path.decisions)
    tables = (term.value for term in post_order(tests, lambda term: term.args))
    listed = (x.atoms[0] for x in tables if isinstance(x, Coded) and not x.axes)
    landmarks = [atom for atom in listed if isinstance(atom, int)]
    for _ in range(_SAMPLES + _SAMPLES_PER_PATH * len(paths)):
        sampler = _Sampler(generator, generator.choice([0, *landmarks]))
        atoms = [sampler.atom(argument.value) for argument in arguments]
        known = dict(zip(arguments, atoms, strict=True))
        try:
            path = next(path for path in paths if _is_taken(path, known))
            traced = path.result is not None and (identity(_atom(path.result, known)),)
        except (StopIteration, coded.Impossible):
            continue  # Lowering has proven that these values never meet.
        except constants.Undefined:
            return False
        try:
            called = (identity(constants.apply(Op.CALL, function, atoms)),)
        except constants.Undefined:
            called = None
        if (traced or None) != called:
            return False
    return True


def _is_taken(path: TracedPath, known: dict[TracedTerm, Atom]) -> bool:
    return all(bool(_atom(test, known)) == holds for test, holds in path.decisions)


def _atom(x: Returned, known: dict[TracedTerm, Atom]) -> Atom:
    if isinstance(x, tuple):
        return tuple(_atom(part, known) for part in x)
    if x not in known:
        for term in post_order([x], lambda term: () if term in known else term.args):
            if term not in known:
                known[term] = term.meaning(*(known[arg] for arg in term.args))
    return known[x]


class _Sampler:
    """Favours the ends of a range, and numbers near each other or a constant of the function."""

    def __init__(self, generator: random.Random, landmark: int) -> None:
        self._random = generator
        self._drawn = [landmark]

    def atom(self, x: Value) -> Atom:
        choice = self._random.choice
        match x:
            case Coded():
                return choice(x.atoms)
            case Numeral():
                token = x.tokens[self._random.randrange(x.token_count)]
                return choice([str(token), *x.others.values()])
            case Mixed():
                return self.atom(choice([x.symbol, x.number, x.number]))
            case Row():
                return tuple(map(self.atom, x.elements))
        return self._number(x)

    def _number(self, x: Number) -> Atom:
        below = x.unit * prod(self._integer(factor.low, factor.high) for factor in x.factors)
        value = Fraction(self._integer(-(-x.low * below // 1), x.high * below // 1), below)
        if value.denominator > 1 or self._random.randint(x.is_float.low, x.is_float.high):
            return value
        is_bool = value in (0, 1) and self._random.randint(x.is_bool.low, x.is_bool.high)
        return bool(value) if is_bool else int(value)

    def _integer(self, low: int, high: int) -> int:
        near = self._random.choice(self._drawn) + self._random.choice([0, 0, -1, 1])
        anywhere = self._random.randint(low, max(low, high))
        drawn = self._random.choice([low, high, near, near, near, anywhere, anywhere, anywhere])
        self._drawn.append(drawn if low <= drawn <= high else anywhere)
        return self._drawn[-1]
