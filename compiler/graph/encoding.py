"""How atoms are laid out as bits on a port. The first part of anything takes the low bits."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from raspwire.compiler.graph.atoms import Atom


def bits_for(low: int, high: int) -> int:
    """The width that holds `low..high`: two's complement if `low` is negative, else unsigned."""
    if low >= 0:
        return max(1, high.bit_length())
    return 1 + max((~low).bit_length(), max(high, 0).bit_length())


def split_word(word: int, widths: Sequence[int]) -> list[int]:
    parts = []
    for width in widths:
        parts.append(word & ((1 << width) - 1))
        word >>= width
    return parts


def join_word(parts: Sequence[int], widths: Sequence[int]) -> int:
    word = 0
    for part, width in zip(reversed(parts), reversed(widths), strict=True):
        word = word << width | part & ((1 << width) - 1)
    return word


@dataclass(frozen=True)
class Integers:
    """An integer in `low..high`, which stands for itself over a constant denominator."""

    low: int
    high: int
    denominator: int = 1

    @property
    def width(self) -> int:
        return bits_for(self.low, self.high)

    def integer(self, word: int) -> int:
        value = word - (word >> (self.width - 1) << self.width) if self.low < 0 else word
        if not self.low <= value <= self.high:
            raise ValueError(f"{value} is outside {self.low}..{self.high}")
        return value

    def decode(self, word: int) -> Atom:
        value = self.integer(word)
        return value if self.denominator == 1 else Fraction(value, self.denominator)


@dataclass(frozen=True)
class Symbols:
    """An index into `values`."""

    values: tuple[Atom, ...]

    @property
    def width(self) -> int:
        return bits_for(0, len(self.values) - 1)

    def decode(self, word: int) -> Atom:
        if word >= len(self.values):
            raise ValueError(f"there is no symbol number {word}")
        return self.values[word]


@dataclass(frozen=True)
class Ratio:
    """A numerator and a positive denominator, not always in lowest terms."""

    numerator: Integers
    denominator: Integers

    @property
    def width(self) -> int:
        return self.numerator.width + self.denominator.width

    def decode(self, word: int) -> Atom:
        above, below = split_word(word, [self.numerator.width, self.denominator.width])
        return Fraction(self.numerator.integer(above), self.denominator.integer(below))


@dataclass(frozen=True)
class Either:
    """A number, a symbol, and a top bit that is set when the symbol is the one meant."""

    number: "Encoding"
    symbol: "Encoding"

    @property
    def width(self) -> int:
        return self.number.width + self.symbol.width + 1

    def decode(self, word: int) -> Atom:
        number, symbol, is_symbol = split_word(word, [self.number.width, self.symbol.width, 1])
        return self.symbol.decode(symbol) if is_symbol else self.number.decode(number)


@dataclass(frozen=True)
class Tuples:
    elements: tuple["Encoding", ...]

    @property
    def width(self) -> int:
        return sum(element.width for element in self.elements)

    def decode(self, word: int) -> Atom:
        parts = split_word(word, [element.width for element in self.elements])
        return tuple(e.decode(part) for e, part in zip(self.elements, parts, strict=True))


Encoding: TypeAlias = Integers | Symbols | Ratio | Either | Tuples
"""`decode` raises ValueError for a word that stands for nothing."""


def field_widths(encoding: Encoding) -> list[int]:
    """The widths of the plain integers of which a word is made."""
    match encoding:
        case Ratio(numerator, denominator):
            return [numerator.width, denominator.width]
        case Either(number, symbol):
            return [*field_widths(number), *field_widths(symbol), 1]
        case Tuples(elements):
            return [width for element in elements for width in field_widths(element)]
    return [encoding.width]


def atom_to_json(atom: Atom) -> Any:
    """Without loss, unlike `to_python`."""
    if isinstance(atom, Fraction):
        return {"fraction": [atom.numerator, atom.denominator]}
    return [atom_to_json(item) for item in atom] if isinstance(atom, tuple) else atom


def atom_from_json(data: Any) -> Atom:
    if isinstance(data, dict):
        return Fraction(*data["fraction"])
    return tuple(atom_from_json(item) for item in data) if isinstance(data, list) else data


def encoding_to_json(encoding: Encoding) -> dict[str, Any]:
    parts: dict[str, Any]
    match encoding:
        case Integers(low, high, denominator):
            parts = {"low": low, "high": high, "denominator": denominator}
        case Symbols(values):
            parts = {"values": atom_to_json(values)}
        case Tuples(elements):
            parts = {"elements": [encoding_to_json(element) for element in elements]}
        case Ratio() | Either():
            parts = {name: encoding_to_json(part) for name, part in vars(encoding).items()}
    kind = "vector" if isinstance(encoding, Tuples) else type(encoding).__name__.lower()
    return {"kind": kind, "width": encoding.width} | parts


def encoding_from_json(data: dict[str, Any]) -> Encoding:
    match data["kind"]:
        case "integers":
            return _integers(data)
        case "symbols":
            return Symbols(tuple(map(atom_from_json, data["values"])))
        case "ratio":
            return Ratio(_integers(data["numerator"]), _integers(data["denominator"]))
        case "either":
            return Either(encoding_from_json(data["number"]), encoding_from_json(data["symbol"]))
        case "vector":
            return Tuples(tuple(map(encoding_from_json, data["elements"])))
    raise ValueError(f"unknown encoding {data['kind']!r}")


def _integers(data: dict[str, Any]) -> Integers:
    return Integers(data["low"], data["high"], data["denominator"])
