"""The tokens that a program accepts, and their codes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.graph.atoms import Atom, check_hashes, from_python
from raspwire.compiler.graph.encoding import (
    Encoding,
    Integers,
    Symbols,
    Tuples,
    atom_from_json,
    atom_to_json,
    join_word,
)
from raspwire.compiler.graph.numerals import INTEGER, read_integer, read_json

_FORMS = 'write --vocab as LO..HI, a JSON list such as ["a", "bc"], bytes, or plain characters'

_DASHES = r"\-\u2010-\u2015\u2212"
_BOUND = rf"[{_DASHES}]?(?:{INTEGER})(?:(?:\.|[eE^]|\*\*)[0-9]+)*"
_UP_TO = "(?:to|through|thru|until)"
_DOTTED = re.compile(r"""[\w)'"]\s*(\.\.+|[\u2025\u2026])[\s=<+('"\-\u2212]*\w""")
_BOUNDS = re.compile(
    rf"{_BOUND}(\s*([{_DASHES}:~,;]|--|->|\. \.|{_UP_TO})\s*{_BOUND})+"
    rf"|{_BOUND}\s*<=?\s*\w+\s*<=?\s*{_BOUND}|\w\s+{_UP_TO}\s+\w"
    rf"|(00?|1|-[0-9]+)(\s+[1-9][0-9]+|\s*[{_DASHES}]\s*([0-9]+[kKM]|[0-9A-Fa-f]{{2}}|[Nn]))"
    rf"|{_BOUND}\s*\.\.+|\.\.+\s*{_BOUND}|(np\.a)?range\s*\(.*"
)
_LISTED = re.compile(
    r"""\s*\[\s*(\[\s*)*(["'\u2018\u201c]|-?\d|[-+]?\.\d+\s*,|true|false|null|True|False|None)"""
    r"""|\s*[({]\s*(["'])\w+\3\s*,"""
)


@dataclass(frozen=True)
class Vocabulary:
    """A token that equals a member is that member: among ints, 1.0 is the int 1."""

    values: range | tuple[Atom, ...]
    denominator: int = 1
    """Over 1, the tokens are Fractions: a range of `values` over this."""
    features: int | None = None
    """If set, a token is a row: a tuple of this many members."""
    is_bytes: bool = False
    """Whether text is to be read as its UTF-8 bytes."""

    @staticmethod
    def parse(spec: str | Iterable[object]) -> "Vocabulary":
        """From the text of `--vocab`, or from the tokens themselves."""
        if isinstance(spec, str) and spec == "bytes":
            return Vocabulary(range(256), is_bytes=True)
        if isinstance(spec, str):
            spec = _tokens_in(spec)
        if isinstance(spec, range) and spec.step == 1 and spec:
            return Vocabulary(spec)
        listed = list(islice(spec, limits.LISTED_TOKENS + 1))
        if len(listed) > limits.LISTED_TOKENS:
            raise LimitError(
                f"the vocabulary is over the limit of {limits.LISTED_TOKENS} listed tokens",
                "use a range of consecutive integers, which may be of any size",
            )
        try:
            atoms = list(map(from_python, listed))
        except (ValueError, RecursionError) as error:
            raise RaspwireError(f"bad vocabulary: {error}", _FORMS) from None
        check_hashes(atoms)
        values = tuple(dict.fromkeys(atoms))
        if not values:
            raise RaspwireError("the vocabulary is empty", _FORMS)
        integers = sorted(value for value in values if type(value) is int)
        if len(integers) == len(values) == (integers[-1] - integers[0] + 1 if integers else 0):
            return Vocabulary(range(integers[0], integers[-1] + 1))
        return Vocabulary(values)

    @cached_property
    def element_encoding(self) -> Integers | Symbols:
        """Integers are sent as themselves, anything else as its index."""
        if isinstance(self.values, range):
            return Integers(self.values[0], self.values[-1], self.denominator)
        integers = [value for value in self.values if type(value) is int]
        if len(integers) == len(self.values):
            return Integers(min(integers), max(integers))
        return Symbols(self.values)

    @cached_property
    def encoding(self) -> Encoding:
        element = self.element_encoding
        return element if self.features is None else Tuples((element,) * self.features)

    def __contains__(self, token: Atom) -> bool:
        return self.encode(token) is not None

    def encode(self, token: Atom) -> int | None:
        """The word for `token`, or None if it is no member."""
        if self.features is None:
            return self._encode_element(token)
        if not isinstance(token, tuple) or len(token) != self.features:
            return None
        parts = [part for item in token if (part := self._encode_element(item)) is not None]
        if len(parts) < self.features:
            return None
        return join_word(parts, [self.element_encoding.width] * self.features)

    @cached_property
    def spare_word(self) -> int | None:
        """A word that is no token, if there is one."""
        words = 1 << self.element_encoding.width
        if isinstance(self.values, range):
            is_full = self.values.stop - self.values.start == words
            return None if is_full else self.values.stop % words
        used = set(self._words.values())
        return next((word for word in range(words) if word not in used), None)

    def _encode_element(self, token: Atom) -> int | None:
        if not isinstance(self.values, range):
            return self._words.get(token)
        if not isinstance(token, int | Fraction):
            return None
        scaled = token * self.denominator
        if scaled.denominator != 1 or scaled.numerator not in self.values:
            return None
        return scaled.numerator % (1 << self.element_encoding.width)

    @cached_property
    def _words(self) -> dict[Atom, int]:
        if isinstance(self.element_encoding, Symbols):
            return {value: index for index, value in enumerate(self.values)}
        words = 1 << self.element_encoding.width
        return {value: value % words for value in self.values if isinstance(value, int)}

    def to_json(self) -> dict[str, Any]:
        members = (
            {"low": self.values[0], "high": self.values[-1], "denominator": self.denominator}
            if isinstance(self.values, range)
            else {"values": atom_to_json(self.values)}
        )
        return members | {"features": self.features, "bytes": self.is_bytes}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Vocabulary":
        values = (
            tuple(map(atom_from_json, data["values"]))
            if "values" in data
            else range(data["low"], data["high"] + 1)
        )
        return Vocabulary(values, data.get("denominator", 1), data["features"], data["bytes"])


def _tokens_in(text: str) -> Iterable[object]:
    if bounds := re.fullmatch(rf"\s*({INTEGER})\s*\.\.\s*({INTEGER})\s*", text):
        return range(read_integer(bounds[1]), read_integer(bounds[2]) + 1)
    # "[]" and "[](){}" are plain characters; a damaged list of strings or numbers is not.
    if _LISTED.match(text):
        try:
            return list(read_json(text))
        except (ValueError, RecursionError) as error:
            raise RaspwireError(f"the vocabulary is not valid JSON: {error}", _FORMS) from None
    if _looks_like_a_range(text):
        raise RaspwireError(
            f"the vocabulary {text!r:.60} is ambiguous: it looks like a range, but is not LO..HI",
            "write integers as LO..HI, such as 0..255 or 0..0xFF, and every letter, as in abcd;"
            ' for these very characters, write a JSON list such as ["0", "-", "9"]',
        )
    return text


def _looks_like_a_range(text: str) -> bool:
    if _DOTTED.search(text) or _BOUNDS.fullmatch(text.strip("()[]{}<>'\" ")):
        return True
    # In a set of characters such as "ab-c" or "09+-*", the dash leaves nothing out.
    least = 1 if len(text.strip("[] ")) == 3 else 2
    return any(
        ord(high) - ord(low) >= least
        and any(
            is_kind(low) and is_kind(high) for is_kind in (str.isdigit, str.islower, str.isupper)
        )
        for low, high in re.findall(rf"(?=(\w) ?[{_DASHES}] ?(\w))", text)
    )
