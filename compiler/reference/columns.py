"""The values of one node over a batch of equally long frames.

Every array has the axes (frame, query, key), each of size 1 where nothing varies along it. That is
how a constant, a parameter or a selector over positions alone is computed once for a whole batch.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from raspwire.compiler.graph.atoms import Atom, from_float, identity
from raspwire.compiler.reference import integers
from raspwire.compiler.reference.integers import Array, single

Rearrangement: TypeAlias = Callable[[Array], Array]

BOOL, INT, FRACTION = (np.full((1, 1, 1), kind, np.int8) for kind in range(3))
"""Kinds of number, in the order in which arithmetic promotes them."""

ONE = single(1)
NOWHERE = np.zeros((1, 1, 1), bool)
SMALL_DENOMINATOR = 1 << 30


@dataclass(frozen=True)
class Numbers:
    """Ratios with positive denominators, not always in lowest terms."""

    numerator: Array
    denominator: Array
    kind: Array

    def rearranged(self, move: Rearrangement) -> "Numbers":
        return Numbers(move(self.numerator), move(self.denominator), move(self.kind))

    @cached_property
    def symbols(self) -> "Atoms":
        parts, places = integers.distinct_rows([self.numerator, self.denominator, self.kind])
        makers = (bool, int, Fraction)
        atoms = [
            Fraction(above, below) if makers[kind] is Fraction else makers[kind](above // below)
            for above, below, kind in zip(*(part.tolist() for part in parts), strict=True)
        ]
        return Atoms(places, atoms) if self.denominator.size == 1 else Atoms.of(places, atoms)

    @property
    def numbers(self) -> "Numbers":
        return self

    @property
    def truth(self) -> Array:
        return self.numerator.astype(bool, copy=False)


@dataclass(frozen=True)
class Bools:
    """Kept apart from other numbers because selectors are the largest arrays of all."""

    truth: Array

    def rearranged(self, move: Rearrangement) -> "Bools":
        return Bools(move(self.truth))

    @property
    def symbols(self) -> "Atoms":
        return Atoms(self.truth.astype(np.int64), [False, True])

    @property
    def numbers(self) -> Numbers:
        return Numbers(self.truth.astype(np.int64), ONE, BOOL)


@dataclass(frozen=True)
class Atoms:
    """Any atoms, as places in a table. Not every entry need be in use."""

    codes: Array
    table: Sequence[Atom]

    @staticmethod
    def of(places: Array, atoms: Iterable[Atom]) -> "Atoms":
        """The atoms at `places`, over a table without repeats."""
        entries: dict[Hashable, tuple[int, Atom]] = {}
        codes = [entries.setdefault(identity(atom), (len(entries), atom))[0] for atom in atoms]
        return Atoms(np.array(codes)[places], [atom for _, atom in entries.values()])

    def rearranged(self, move: Rearrangement) -> "Atoms":
        return Atoms(move(self.codes), self.table)

    def where(self, test: Callable[[Atom], bool]) -> Array:
        return self._spread(np.array([test(atom) for atom in self.table]))

    @property
    def symbols(self) -> "Atoms":
        return self

    @cached_property
    def numbers(self) -> Numbers:
        """With 0 for whatever is not a number."""
        values = [atom if isinstance(atom, int | Fraction) else 0 for atom in self.table]
        kind = self._spread(np.array([_kind(value) for value in values], np.int8))
        shared = 1
        for value in values:
            shared = math.lcm(shared, value.denominator)
            if shared > SMALL_DENOMINATOR:
                above = integers.from_ints([value.numerator for value in values])
                below = integers.from_ints([value.denominator for value in values])
                return Numbers(self._spread(above), self._spread(below), kind)
        scaled = [value.numerator * (shared // value.denominator) for value in values]
        return Numbers(self._spread(integers.from_ints(scaled)), single(shared), kind)

    @property
    def truth(self) -> Array:
        return self.where(bool)

    def _spread(self, entries: Array) -> Array:
        is_uniform = (entries == entries[0]).all()
        return entries[:1].reshape(1, 1, 1) if is_uniform else entries[self.codes]


@dataclass(frozen=True)
class Floats:
    """The fractions `from_float(values)`, put off: they are slow, and usually rounded at once."""

    values: Array

    def rearranged(self, move: Rearrangement) -> "Floats":
        return Floats(move(self.values))

    @cached_property
    def symbols(self) -> Atoms:
        values, places = np.unique(self.values, return_inverse=True)
        return Atoms(places.reshape(self.values.shape), list(map(from_float, values.tolist())))

    @property
    def numbers(self) -> Numbers:
        return self.symbols.numbers

    @property
    def truth(self) -> Array:
        return self.values.astype(bool)


Column: TypeAlias = Numbers | Bools | Atoms | Floats


def constant(atom: Atom) -> Column:
    if isinstance(atom, bool):
        return Bools(np.full((1, 1, 1), atom))
    symbols = Atoms(single(0), [atom])
    return symbols.numbers if isinstance(atom, int | Fraction) else symbols


def non_numbers(column: Column) -> Array:
    if isinstance(column, Atoms):
        return column.where(lambda atom: not isinstance(atom, int | Fraction))
    return NOWHERE


def is_numeric(column: Column) -> bool:
    return not non_numbers(column).any()


def choose(test: Array, then: Column, otherwise: Column) -> Column:
    if test.all() or not test.any():
        return then if test.all() else otherwise
    if isinstance(then, Bools) and isinstance(otherwise, Bools):
        return Bools(np.where(test, then.truth, otherwise.truth))
    if is_numeric(then) and is_numeric(otherwise):
        return choose_numbers(test, then.numbers, otherwise.numbers)
    first, second = then.symbols, otherwise.symbols
    places = np.where(test, first.codes, second.codes + len(first.table))
    return Atoms.of(places, [*first.table, *second.table])


def choose_numbers(test: Array, a: Numbers, b: Numbers) -> Numbers:
    is_one_kind = a.kind.size == b.kind.size == 1 and a.kind.item() == b.kind.item()
    kind = a.kind if is_one_kind else np.where(test, a.kind, b.kind)
    if a.denominator.size == b.denominator.size == 1:
        first, second, denominator = over_one_denominator(a, b)
        return Numbers(np.where(test, first, second), denominator, kind)
    return Numbers(
        np.where(test, a.numerator, b.numerator), np.where(test, a.denominator, b.denominator), kind
    )


def over_one_denominator(a: Numbers, b: Numbers) -> tuple[Array, Array, Array]:
    """Both numerators, and the denominator that they then share."""
    if a.denominator is b.denominator:
        return a.numerator, b.numerator, a.denominator
    common = np.gcd(a.denominator, b.denominator)
    a_scale = integers.floor_divide(b.denominator, common)
    b_scale = integers.floor_divide(a.denominator, common)
    return (
        integers.multiply(a.numerator, a_scale),
        integers.multiply(b.numerator, b_scale),
        integers.multiply(a.denominator, a_scale),
    )


def atoms_of(column: Column, shape: tuple[int, int, int]) -> Array:
    """An array whose `tolist` gives the atoms."""
    symbols = column.symbols
    table = np.fromiter(symbols.table, object, len(symbols.table))
    atoms: Array = table[np.broadcast_to(symbols.codes, shape)]
    return atoms


def _kind(number: int | Fraction) -> int:
    return 0 if isinstance(number, bool) else 1 if isinstance(number, int) else 2
