"""Terms: the values of a traced function that depend on its arguments."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom, from_python, identity, is_number, to_python
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import coded, kinds, numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.elementwise import lower_elementwise
from raspwire.compiler.lower.tracing import floats
from raspwire.compiler.lower.values import Coded, Mixed, Number, Numeral, Row, Value, constant

_UNIT_BITS = 32


class Unsure(Exception):
    """The function does something whose meaning on terms is not certain."""


class Raised(Exception):
    """The function raises on this path. The argument names the exception."""


@dataclass(frozen=True, eq=False)
class TracedTerm:
    """Python would hold `to_python` of its atom, so a float is the one nearest to it."""

    value: Value
    meaning: Callable[..., Atom]
    args: tuple["TracedTerm", ...] = ()
    """`meaning` of their atoms is its own, which lets a trace be tried on samples."""
    is_computed: bool = False
    """By arithmetic, which may have left Python with -0.0 where the atom is 0."""


class Decision(NamedTuple):
    test: TracedTerm
    holds: bool


class Tracer:
    """Makes terms, each once, and follows one path at a time through the branches on them."""

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.b = ctx, ctx.b
        self._terms: dict[Hashable, TracedTerm] = {}
        self.start(())

    def start(self, choices: Sequence[bool]) -> None:
        """A path that makes these choices at its first forks, and then takes the true sides."""
        self._choices = choices
        self._reached = self.b.true
        self.forks: list[tuple[Word, bool]] = []
        self.decisions: list[Decision] = []
        """The forks, and also the tests of which only one side was possible."""

    def decide(self, test: TracedTerm) -> bool:
        b = self.b
        bit = kinds.truth(b, test.value)
        sides = {True: b.all([self._reached, bit]), False: b.all([self._reached, b.not_(bit)])}
        holds = sides[True] is not b.false
        if taken := [side for fork, side in self.forks if fork is bit]:
            holds = taken[0]
        elif holds and sides[False] is not b.false:
            depth = len(self.forks)
            holds = self._choices[depth] if depth < len(self._choices) else True
            self.forks.append((bit, holds))
            self._reached = sides[holds]
        self.decisions.append(Decision(test, holds))
        return holds

    def _term(
        self,
        key: Hashable,
        value: Callable[[], Value],
        meaning: Callable[..., Atom],
        *args: TracedTerm,
        is_computed: bool = False,
    ) -> TracedTerm:
        if (key, args) not in self._terms:
            is_computed = is_computed or any(arg.is_computed for arg in args)
            self._terms[key, args] = TracedTerm(value(), meaning, args, is_computed)
        return self._terms[key, args]

    def of(self, x: Any) -> TracedTerm:
        """`x` is a term, a finite number, a string or None."""
        if isinstance(x, TracedTerm):
            return x
        atom = from_python(x)
        return self._term(identity(atom), lambda: constant(atom), lambda: atom)

    def number(self, x: Any) -> Number | None:
        """None unless `x` is a plain number, or a term of them that arithmetic can take."""
        if not isinstance(x, TracedTerm) and not (type(x) in (bool, int, float) and is_plain(x)):
            return None
        value = self.of(x).value
        if isinstance(value, Coded) and value.is_numeric and coded.common_unit(value, _UNIT_BITS):
            converted = partial(coded.to_number, self.b, value)
            value = self._term("number", converted, _same, self.of(x)).value
        return value if isinstance(value, Number) and floats.keeps_its_type(value) else None

    def apply(self, op: Op, *operands: Any) -> TracedTerm:
        """An operation of the graph. The caller has branched off the cases in which it fails."""

        def value() -> Value:
            values = [self.number(x) or self.of(x).value for x in operands]
            with self.ctx.case(self.b.false):
                # A rank is found only if its == compares the same words as its <.
                return lower_elementwise(self.ctx, op, op is Op.EQ or None, values)

        def meaning(*atoms: Atom) -> Atom:
            return constants.apply(op, None, atoms)

        return self._term(op, value, meaning, *map(self.of, operands), is_computed=True)

    def table(self, key: Hashable, function: Callable[..., Atom], *args: TracedTerm) -> TracedTerm:
        """`function` of the atoms of some terms. It raises Impossible where no path gets."""

        def value() -> Value:
            tables = [kinds.as_coded(self.ctx, arg.value) for arg in args]
            return coded.tabulate(self.ctx, function, tables)

        return self._term(key, value, function, *args)

    def type_of(self, x: TracedTerm) -> type:
        if isinstance(x.value, Coded):
            *first, last = dict.fromkeys(map(_type, x.value.atoms))
            tests = ((kind, self.table(kind, partial(_is_of_type, kind), x)) for kind in first)
        else:
            assert isinstance(x.value, Number)
            last, flags = int, {float: x.value.is_float, bool: x.value.is_bool}
            tests = (
                (kind, self._bit(kind, flag, partial(_is_of_type, kind), x))
                for kind, flag in flags.items()
            )
        return next((kind for kind, test in tests if self.decide(test)), last)

    def _bit(
        self, key: Hashable, bit: Word, meaning: Callable[..., Atom], x: TracedTerm
    ) -> TracedTerm:
        return self._term(key, lambda: numbers.boolean(self.b, bit), meaning, x)

    def _part(self, key: Hashable, part: Value, meaning: Callable[..., Atom], x: TracedTerm) -> Any:
        return self.opened(self._term(("part", key), lambda: part, meaning, x))

    def opened(self, x: TracedTerm) -> Any:
        """What the function sees: None, a tuple, a constant, or a term of numbers or of strings."""
        match x.value:
            case Row(elements):
                return tuple(
                    self._part(at, part, itemgetter(at), x) for at, part in enumerate(elements)
                )
            case Mixed(flag, symbol, number):
                if self.decide(self._bit("symbol", flag, lambda atom: not is_number(atom), x)):
                    return self._part("symbol", symbol, _same, x)
                return self._part("number", number, _same, x)
            case Numeral():
                return self.opened(self.table("table", _same, x))
            case Number() if not floats.keeps_its_type(x.value):
                raise Unsure
            case Coded(atoms=(atom,)) if not may_be_minus_zero(x):
                return to_python(atom)
            case Coded():
                return self._opened_table(x, x.value)
        return x

    def _opened_table(self, x: TracedTerm, table: Coded) -> Any:
        *first, shape = dict.fromkeys(map(_shape, table.atoms))
        if first:
            tests = (
                (kind, self.table(("is", kind), partial(_has_shape, kind), x)) for kind in first
            )
            shape = next((kind for kind, test in tests if self.decide(test)), shape)
            return self.opened(self.table(("only", shape), partial(_only, shape), x))
        if isinstance(shape, int):
            return tuple(self.opened(self.table(at, itemgetter(at), x)) for at in range(shape))
        return x


def is_plain(x: object) -> bool:
    """Whether `x` comes back unchanged from being an atom."""
    if type(x) is tuple:
        return all(map(is_plain, x))
    if type(x) is float:
        return math.isfinite(x) and (x != 0 or math.copysign(1, x) > 0)
    return x is None or type(x) in (bool, int, str)


def may_be_minus_zero(x: TracedTerm) -> bool:
    if isinstance(x.value, Number):
        return x.is_computed and not floats.is_int(x.value) and x.value.low <= 0 <= x.value.high
    assert isinstance(x.value, Coded)
    return x.is_computed and any(map(_has_float_zero, x.value.atoms))


def _has_float_zero(atom: Atom) -> bool:
    if isinstance(atom, tuple):
        return any(map(_has_float_zero, atom))
    return isinstance(atom, Fraction) and atom == 0


def _same(atom: Atom) -> Atom:
    return atom


def _type(atom: Atom) -> type:
    return type(to_python(atom))


def _is_of_type(kind: type, atom: Atom) -> bool:
    return _type(atom) is kind


def _shape(atom: Atom) -> int | str:
    """The length of a tuple, or else the name of a kind."""
    if isinstance(atom, tuple):
        return len(atom)
    if type(atom) is not Fraction and not is_plain(atom):
        raise Unsure  # a subclass, such as an enumeration, has operators of its own
    return "number" if is_number(atom) else type(atom).__name__


def _has_shape(shape: int | str, atom: Atom) -> bool:
    return _shape(atom) == shape


def _only(shape: int | str, atom: Atom) -> Atom:
    if _shape(atom) != shape:
        raise coded.Impossible
    return atom
