"""Numbers as people write them, where a point, a comma or a space may group the thousands."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.numerals import INTEGER, read_decimal, read_integer

Number = int | float | Fraction

ONE_SEPARATOR = "use one kind of separator, no thousands separator, and a point for fractions"

_INTEGER = re.compile(INTEGER)
_BARE_INTEGER = re.compile(r"[-+]?[0-9]+")
_DECIMAL = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]{1,5})?")
_FRACTION = re.compile(r"([-+]?[0-9]+)/(0*[1-9][0-9]*)")
_GROUPED = re.compile(
    r"(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<mark>[.,'\u2019 \xa0\u2009\u202f])[0-9]{3}"
    r"(?:(?P=mark)[0-9]{3})*)(?P<rest>(?!(?P=mark))[.,][0-9]+)?"
)
_PLAINLY = "write numbers with no thousands separator, and whole ones with no point"


def readings(word: str) -> list[Number]:
    """What `word` can be: no number, one, or as for 1.200 and 1,200 a fraction and a thousand."""
    word = word.replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(word):
        return [read_integer(word)]
    if ratio := _FRACTION.fullmatch(word):
        return [Fraction(read_integer(ratio[1]), read_integer(ratio[2]))]
    found: list[Number] = []
    if _DECIMAL.fullmatch(word):
        found.append(read_decimal(word.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(word):
        whole, rest = grouped["whole"].replace(grouped["mark"], ""), grouped["rest"]
        found.append(read_decimal(f"{whole}.{rest[1:]}") if rest else read_integer(whole))
    return found


def is_grouped(text: str) -> bool:
    return _GROUPED.fullmatch(text.replace("\N{MINUS SIGN}", "-")) is not None


def check_not_grouped(line: str) -> None:
    """Of two kinds of separator, the lesser may be grouping the thousands. So may a fixed space."""
    greater = next((mark for mark in (";", "\t", ", ", ",", " ") if mark in line), " ")
    lesser = r"\s" if greater == ";" else r"[\s,]"
    for piece in map(str.strip, line.split(greater)):
        if len(piece) > 4 and is_grouped(piece) and re.search(lesser, piece):
            raise ambiguous(piece, ["one number", "several"], ONE_SEPARATOR)


def check_not_cut_apart(words: list[str]) -> None:
    """Nobody pads one number with zeros and not its neighbour: 1 and 000 were a thousand."""
    for first, second in pairwise(words):
        if len(second) == 3 and re.fullmatch(r"[-+]?[1-9][0-9]?,0[0-9]{2}", f"{first},{second}"):
            raise ambiguous(f"{first} before {second}", ["two numbers", int(first + second)])


def ambiguous(text: str, choices: Iterable[object], remedy: str = _PLAINLY) -> RaspwireError:
    either = " or ".join(f"{choice!s:.60}" for choice in choices)
    return RaspwireError(f"{text:.60} is ambiguous: it could be {either}", remedy)


@dataclass(frozen=True)
class Notation:
    """What the numbers of a line or a table say about one that has two readings."""

    separator: str
    decimal_marks: frozenset[str]
    """Those that some number leaves no doubt about."""
    has_bare_integers: bool

    @staticmethod
    def of(words: Iterable[str], separator: str) -> "Notation":
        words = [word.strip() for word in words]
        decimals = "".join(w for w in words if _DECIMAL.fullmatch(w) and not is_grouped(w))
        marks = frozenset(".,").intersection(decimals)
        return Notation(separator, marks, any(map(_BARE_INTEGER.fullmatch, words)))

    def choose(
        self, word: str, is_member: Callable[[object], bool] | None, has_fractions: bool
    ) -> Number:
        """`is_member` is None while the vocabulary is being inferred."""
        fraction, thousand = readings(word)
        mark = word[-4]
        if self.decimal_marks == {mark}:
            return fraction
        fits = [is_member is None or is_member(reading) for reading in (fraction, thousand)]
        # Whoever writes five as 5 does not write one as 1.000.
        is_out_of_style = self.has_bare_integers and word.endswith("000") and not has_fractions
        if is_out_of_style and fits[0]:
            raise ambiguous(word, (fraction, thousand))
        if mark == ",":
            if fits[0] == fits[1]:
                raise ambiguous(word, (fraction, thousand))
            return fraction if fits[0] else thousand
        # Where a point groups the thousands, commas are for fractions and semicolons separate.
        is_continental = self.separator == ";" or "," in self.decimal_marks
        wants_integers = is_member is not None and not has_fractions
        if fits[1] and (is_continental or (wants_integers and self.separator != ",")):
            raise ambiguous(word, (fraction, thousand))
        return fraction
