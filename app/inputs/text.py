"""What a piece of text means as a frame, which depends on the vocabulary."""

import json
import re
import unicodedata
from contextlib import suppress
from fractions import Fraction
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.atoms import Atom, from_python, is_number, to_python
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.inputs import numbers
from raspwire.inputs.numbers import Notation


class TextReader:
    """Reads for one vocabulary, or for None while the vocabulary is being inferred."""

    def __init__(self, vocabulary: Vocabulary | None, takes_text: bool = False) -> None:
        """With `takes_text`, text is kept as it is, as for bytes."""
        self.vocabulary = vocabulary
        values = () if vocabulary is None else vocabulary.values
        listed = () if isinstance(values, range) else values
        self.is_bytes = takes_text or (vocabulary is not None and vocabulary.is_bytes)
        self.is_numeric = bool(values) and all(map(is_number, listed))
        extremes = (values[0], values[-1]) if isinstance(values, range) else listed
        self._has_only_digits = self.is_numeric and all(
            isinstance(value, int) and abs(value) <= 9 for value in extremes
        )
        self._has_fractions = (vocabulary is not None and vocabulary.denominator > 1) or any(
            isinstance(value, Fraction) and value.denominator > 1 for value in listed
        )
        self._strings = {value for value in listed if isinstance(value, str)}
        self._characters = set().union(*self._strings)
        self._by_name = {_name(value): to_python(value) for value in listed}
        self._by_name |= {string: string for string in self._strings}

    def frame(self, text: str) -> Any:
        """An argument or a line: a JSON value if it looks like one, or else plain text."""
        if not text.lstrip().startswith(("[", "{", '"')):
            return self._plain(text)
        try:
            value = read_json(text)
        except (ValueError, RecursionError) as error:
            if (self.is_numeric and not self.is_bytes) or self._is_damaged_json(text):
                raise RaspwireError(
                    f"{text!r:.60} is not valid JSON: {error}",
                    'write a list as [3, 1, 2] or ["a", "b"], in single quotes for a shell',
                ) from None
            return self._plain(text)
        if isinstance(value, str) or self._is_list_of_tokens(value) or not self._spells(text):
            return self.json_frame(value)
        return text

    def cell_frame(self, cell: str, notation: Notation) -> Any:
        """The frame in a table of one column, where a cell such as 1,200 may be one number."""
        text = cell.strip()
        is_about_numbers = self.is_numeric or self.vocabulary is None
        if not is_about_numbers or text.isdigit() or not (whole := numbers.readings(text)):
            return self.frame(cell)
        parts = re.split(r"[\s,]", text)
        if len(parts) == 1:
            return [self.token(cell, notation)]
        several = [self.token(part) for part in parts]
        if self.vocabulary is None:
            is_one = numbers.is_grouped(text) or (notation.has_bare_integers and "," in text)
        else:
            is_one = any(map(self.is_member, whole))
        if not is_one:
            return self.frame(cell)
        if self.vocabulary is None or all(map(self.is_member, several)):
            remedy = "write one number with no separator but a point, or a frame as [1, 200]"
            raise numbers.ambiguous(text, [*whole, several], remedy)
        return [self.token(cell, notation)]

    def json_frame(self, value: Any) -> Any:
        """A JSON string is characters, unless the vocabulary has no use for characters."""
        is_literal = not isinstance(value, str) or self.vocabulary is None or self.is_bytes
        return value if is_literal else self._plain(value, may_trim=False)

    def stored_frame(self, value: Any) -> Any:
        """From a JSON file, where some writers put every number in quotes."""
        is_quoted = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if is_quoted and self.is_numeric and not self.is_bytes:
            notation = Notation.of(value, ",")
            return [self.token(item, notation) for item in value]
        return self.json_frame(value)

    def token(self, word: str, notation: Notation | None = None) -> Any:
        """One word or cell. What stands for no token stays a string."""
        meanings = self._meanings(word)
        if len(meanings) < 2:
            return meanings[0] if meanings else word.strip()
        is_member = None if self.vocabulary is None else self.is_member
        notation = notation or Notation.of((), ",")
        return notation.choose(word.strip(), is_member, self._has_fractions)

    def is_token(self, word: str) -> bool:
        """Among numbers any number counts, since one out of range is data all the same."""
        meanings = self._meanings(word)
        if self.is_numeric or self.vocabulary is None:
            return bool(meanings)
        return any(map(self.is_member, meanings or [word.strip()]))

    def has_character(self, character: str) -> bool:
        """Whether some token holds it."""
        return character in self._characters

    def _meanings(self, word: str) -> list[Any]:
        if self._by_name:
            for name in (word, word.strip(), unicodedata.normalize("NFC", word.strip())):
                if name in self._by_name:
                    return [self._by_name[name]]
        return numbers.readings(word.strip())

    def is_member(self, value: object) -> bool:
        with suppress(ValueError):
            return self.vocabulary is not None and from_python(value) in self.vocabulary
        return False

    def _plain(self, text: str, may_trim: bool = True) -> Any:
        if self.is_bytes:
            return text
        if self.vocabulary is None:
            parts = re.split(r"[\s,;]+", text.strip().rstrip(",;"))
            are_numbers = len(parts) > 1 and all(map(self.is_token, parts))
            return self._numbers(text.strip()) if are_numbers else text
        if self.is_numeric:
            return self._numbers(text.strip())
        trimmed = text.strip() if may_trim else text
        for spelling in (text, trimmed, unicodedata.normalize("NFC", trimmed)):
            if self._spells(spelling):
                return spelling
        has_words = any(len(name) > 1 for name in self._by_name)
        if not has_words and not may_trim:
            return text
        for separator in (r"\s+", r"\s*,\s*", r"\s*[,;]\s*|\s+"):
            words = re.split(separator, trimmed)
            if all(map(self.is_token, words)):
                return [self.token(word) for word in words]
        return [self.token(word) for word in words] if has_words else text

    def _numbers(self, text: str) -> list[Any]:
        if self._has_only_digits and text.isascii() and text.isdigit():
            return [int(digit) for digit in text]
        if ";" not in text and re.search(r"\d,\d+\s+[-+\d]|\d\s+[-+]?\d+,\d", text):
            raise RaspwireError(
                f"in {text!r:.60} a comma could be a separator or a decimal comma",
                numbers.ONE_SEPARATOR,
            )
        separator = ";" if ";" in text else "," if "," in text else " "
        text = text.rstrip(f"{separator} \t")
        if separator != " " and re.search(rf"(^|{separator})\s*{separator}", text):
            raise RaspwireError(
                f"in {text!r:.60} a number is missing", "fill it in, or remove the separator"
            )
        numbers.check_not_grouped(text)
        words = text.replace(separator, " ").split()
        numbers.check_not_cut_apart(words)
        notation = Notation.of(words if "." in text or separator == ";" else (), separator)
        return [self.token(word, notation) for word in words]

    def _spells(self, text: str) -> bool:
        """Whether each character is a token."""
        if self.vocabulary is None:
            return set(text) <= set("[]{}")
        return self.is_bytes or self._strings.issuperset(text)

    def _is_list_of_tokens(self, value: object) -> bool:
        if not isinstance(value, list) or not value:
            return False
        if self.is_bytes:
            return all(isinstance(item, int | float) for item in value)
        return all(map(self.is_member, value))

    def _is_damaged_json(self, text: str) -> bool:
        starts_a_list = re.match(r"""\s*\[[\s\[]*(["']|-?\d)""", text) is not None
        return starts_a_list and not self._spells(text)


def _name(atom: Atom) -> str:
    return atom if isinstance(atom, str) else json.dumps(to_python(atom))
