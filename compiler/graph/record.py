"""The tokens that pass between the pipelines of one core."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.encoding import Encoding, Tuples, join_word
from raspwire.compiler.graph.vocabulary import Vocabulary


@dataclass(frozen=True)
class Record(Vocabulary):
    """Rows in which each element has a vocabulary of its own. No port of a core carries one."""

    fields: tuple[Vocabulary, ...] = ()

    @staticmethod
    def of(fields: Iterable[Vocabulary]) -> "Record":
        listed = tuple(fields)
        return Record((), features=len(listed), fields=listed)

    @cached_property
    def encoding(self) -> Encoding:
        return Tuples(tuple(field.encoding for field in self.fields))

    def encode(self, token: Atom) -> int | None:
        if not isinstance(token, tuple) or len(token) != len(self.fields):
            return None
        codes = map(Vocabulary.encode, self.fields, token)
        parts = [code for code in codes if code is not None]
        if len(parts) < len(self.fields):
            return None
        return join_word(parts, [field.encoding.width for field in self.fields])

    def to_json(self) -> dict[str, Any]:
        return {"fields": [field.to_json() for field in self.fields]}


def fields_of(vocabulary: Vocabulary) -> tuple[Vocabulary, ...]:
    """The vocabulary of each element of a token. One that is no row is its only element."""
    if isinstance(vocabulary, Record):
        return vocabulary.fields
    return (Vocabulary(vocabulary.values, vocabulary.denominator),) * (vocabulary.features or 1)
