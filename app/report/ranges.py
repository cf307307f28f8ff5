"""What the compiler has proven of the values of a statement."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import lcm
from typing import NamedTuple

import numpy as np

from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.lower.values import ABSENT, Coded, Mixed, Number, Numeral, Row, Value
from raspwire.report.statements import show_atom

_LISTED_SYMBOLS = 4
_LONGEST_EXACT = 10**9


class Range(NamedTuple):
    text: str
    bits: int
    """Of the widest element; for a ratio, of its numerator and denominator together."""
    elements: int


class _Element(NamedTuple):
    ends: list[Fraction]
    symbols: list[Atom]
    bits: int
    is_bool: bool
    unlisted: int = 0
    """How many more tokens it may hold than `symbols` has."""


def proven_range(values: Iterable[Value]) -> Range:
    elements = [_element(part) for value in values for part in _flattened(value)]
    ends = [end for element in elements for end in element.ends]
    symbols = list(dict.fromkeys(symbol for element in elements for symbol in element.symbols))
    parts = []
    if ends and all(element.is_bool for element in elements):
        parts.append("bool")
    elif ends:
        parts.append("..".join(map(_number, sorted({min(ends), max(ends)}))))
    if len(symbols) > _LISTED_SYMBOLS:
        parts.append(f"{len(symbols) + max(element.unlisted for element in elements)} symbols")
    elif symbols:
        parts.append(" ".join(show_atom(symbol, 8) for symbol in symbols))
    bits = max((element.bits for element in elements), default=0)
    return Range(" or ".join(parts) or "no value", bits, len(elements))


def _flattened(value: Value) -> Iterator[Number | Coded | Numeral | Mixed]:
    if isinstance(value, Row):
        for element in value.elements:
            yield from _flattened(element)
    else:
        yield value


def _element(value: Number | Coded | Numeral | Mixed) -> _Element:
    if isinstance(value, Number):
        bits = sum(word.width for word in (value.numerator, *value.factors))
        return _Element([value.low, value.high], [], bits, value.is_bool.low == 1)
    if isinstance(value, Mixed):
        number, symbol = _element(value.number), _element(value.symbol)
        return symbol._replace(ends=number.ends, bits=number.bits + symbol.bits + 1, is_bool=False)
    if isinstance(value, Numeral):
        listed = value.tokens[: _LISTED_SYMBOLS + 1]
        ends, symbols = _by_kind([*map(str, listed), *value.others.values()])
        return _Element(ends, symbols, value.word.width, False, value.token_count - len(listed))
    atoms = [value.atoms[code] for code in np.unique(value.codes) if code != ABSENT]
    numbers, symbols = _by_kind(atoms)
    ends = [min(numbers), max(numbers)] if numbers else []
    bits = bits_for(0, max(0, len(atoms) - 1))
    if ends and not symbols:
        unit = 1
        for fraction in numbers:
            if (unit := lcm(unit, fraction.denominator)) > _LONGEST_EXACT:
                break  # such numbers stay a code into their table
        else:
            bits = bits_for(int(ends[0] * unit), int(ends[1] * unit))
    return _Element(ends, symbols, bits, all(isinstance(atom, bool) for atom in atoms))


def _by_kind(atoms: list[Atom]) -> tuple[list[Fraction], list[Atom]]:
    numbers = [Fraction(atom) for atom in atoms if isinstance(atom, int | Fraction)]
    return numbers, [atom for atom in atoms if not isinstance(atom, int | Fraction)]


def _number(value: Fraction) -> str:
    is_short = value.denominator == 1 and abs(value) < _LONGEST_EXACT
    return str(value) if is_short else f"{float(value):.4g}"
