"""How ALTA's variables are held as s-ops."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import gcd, lcm
from typing import Any, NamedTuple

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.alta.specs import is_numerical, is_set, listed_values
from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.sops import SOp, make, node_of
from raspwire.compiler.graph.atoms import from_float
from raspwire.compiler.graph.nodes import Op


class Activation(NamedTuple):
    value: SOp
    is_defined: SOp | None = None
    """Only a head's output can be ALTA's None. There the value is 0."""


@dataclass(frozen=True)
class AltaVariable:
    """A number is held as it is, and a set as its place in `members`."""

    name: str
    spec: Any
    members: Sequence[Any]
    """What it can hold from one layer to the next."""

    @staticmethod
    def of(
        name: str, spec: Any, tokens: Sequence[Any], max_len: int, written: Iterable[Any]
    ) -> "AltaVariable":
        if not is_numerical(spec) and not is_set(spec):
            return AltaVariable(name, spec, listed_values(spec))
        function = spec.input_init_fn or spec.position_init_fn
        arguments = tokens if spec.input_init_fn else range(max_len)
        if function and arguments[limits.TABLE_ENTRIES :]:
            raise LimitError(
                f"{name} is over the limit of {limits.TABLE_ENTRIES:,} initial values",
                "lower --vocab or --max-len",
                caller(),
            )
        initial = _results(function, arguments) if function else [spec.default]
        return AltaVariable(
            name, spec, tuple(dict.fromkeys([*listed_values(spec), *initial, *written]))
        )

    @property
    def vocabulary(self) -> Sequence[Any]:
        return range(len(self.members)) if is_set(self.spec) else self.members

    @property
    def unit(self) -> Fraction:
        """The largest number of which all its values are multiples. Sums are narrowest in it."""
        numbers = [from_float(float(member)) for member in self.members]
        above = gcd(*(number.numerator for number in numbers)) or 1
        return Fraction(above, lcm(*(number.denominator for number in numbers)))

    def held(self, value: Any) -> Any:
        return self.members.index(value) if is_set(self.spec) else value

    def initial(self) -> SOp:
        spec = self.spec
        function = spec.input_init_fn or spec.position_init_fn
        if function is None:
            return SOp(node_of(self.held(spec.default)))
        source = rw.tokens if spec.input_init_fn else rw.indices
        value = rw.map((lambda x: self.held(function(x))) if is_set(spec) else function, source)
        return value if is_numerical(spec) else value + 0  # Some give bools.

    def place(self, value: SOp) -> SOp:
        """Among the listed values. For a number it is the nearest, and of two the lower."""
        if not is_numerical(self.spec):
            return value
        if not (listed := listed_values(self.spec)):
            raise misuse(f"rules read {self.name}, which lists no values", "give it values=(...)")
        borders = [(low + high) / 2 for low, high in pairwise(listed)]
        return rw.map(lambda number: bisect_left(borders, number), value)

    def listed(self, value: SOp) -> SOp:
        """The value as rules see it."""
        is_number = is_numerical(self.spec)
        return rw.lookup(listed_values(self.spec), self.place(value)) if is_number else value


def required(test: SOp | None, value: SOp, cause: str) -> SOp:
    return (
        value if test is None else SOp(make(Op.REQUIRE, node_of(test), node_of(value), attr=cause))
    )


def every(tests: Iterable[SOp | None]) -> SOp:
    """Of those that there are."""
    first, *others = [test for test in tests if test is not None] or [SOp(node_of(True))]
    for other in others:
        first &= other
    return first


def _results(function: Any, arguments: Sequence[Any]) -> list[Any]:
    results = []
    for argument in arguments:
        with suppress(Exception):  # It is the user's: the frames on which it raises are flagged.
            results.append(function(argument))
    return results
