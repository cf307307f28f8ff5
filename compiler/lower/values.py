"""How the atoms of an s-op are held in words."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.graph.atoms import Atom, identity, is_number
from raspwire.compiler.ir.words import Word

ABSENT = -1
"""The code where no legal frame gets, or where a check has failed."""


@dataclass(frozen=True, eq=False)
class Number:
    """numerator / (unit * the product of `factors`), exactly."""

    numerator: Word
    unit: int
    factors: tuple[Word, ...]
    """The part of the denominator that varies, kept apart so that it can cancel. All positive."""
    low: Fraction
    high: Fraction
    is_float: Word
    is_bool: Word
    """Python's type: it matters to look-ups, repetition and means, and costs nothing elsewhere."""
    count: Word | None = None
    """For a mean whose last factor is max(count, 1): the numerator is 0 where this is."""

    @property
    def is_whole(self) -> bool:
        return self.unit == 1 and not self.factors


@dataclass(frozen=True, eq=False)
class Coded:
    """Any atoms, as a table over some words. It costs no hardware until its bits are needed."""

    axes: tuple[Word, ...]
    codes: NDArray[np.intp]
    """A dimension for the range of each axis. Each entry is an index into `atoms`, or ABSENT."""
    atoms: tuple[Atom, ...]

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.atoms))

    @property
    def has_numbers(self) -> bool:
        return any(map(is_number, self.atoms))


@dataclass(frozen=True, eq=False)
class Numeral:
    """The string of an integer token, as the token itself; or another atom, such as a filler."""

    word: Word
    tokens: Sequence[int]
    """The vocabulary, in ascending order."""
    others: dict[int, Atom]
    """By their codes, which follow the last token and mean the same throughout a program."""

    @property
    def token_count(self) -> int:
        """A range may be too long for `len`."""
        tokens = self.tokens
        return tokens.stop - tokens.start if isinstance(tokens, range) else len(tokens)


@dataclass(frozen=True, eq=False)
class Mixed:
    """A number at some positions, and a string, tuple or None at others."""

    is_symbol: Word
    symbol: Coded | Numeral
    number: Number


@dataclass(frozen=True, eq=False)
class Row:
    """A tuple of fixed length."""

    elements: tuple["Value", ...]


Value: TypeAlias = Number | Coded | Numeral | Mixed | Row
Move: TypeAlias = Callable[[Word], Word]
"""Takes a word to other positions."""


def words_of(value: Value) -> list[Word]:
    match value:
        case Number():
            return [value.numerator, *value.factors, value.is_float, value.is_bool]
        case Coded():
            return list(value.axes)
        case Numeral():
            return [value.word]
        case Mixed():
            return [value.is_symbol, *words_of(value.symbol), *words_of(value.number)]
    return [word for element in value.elements for word in words_of(element)]


def constant(atom: Atom) -> Coded:
    return Coded((), np.zeros((), dtype=np.intp), (atom,))


class AtomTable:
    """Numbers distinct atoms in the order in which they come."""

    def __init__(self, atoms: Iterable[Atom] = ()) -> None:
        self.atoms: list[Atom] = []
        self._codes: dict[Hashable, int] = {}
        for atom in atoms:
            self.code(atom)

    def code(self, atom: Atom) -> int:
        code = self._codes.setdefault(identity(atom), len(self.atoms))
        if code == len(self.atoms):
            self.atoms.append(atom)
        return code
