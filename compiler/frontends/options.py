"""What a user may say about a source, beyond naming it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.graph.vocabulary import Vocabulary


class NoVocabulary(RaspwireError):
    """Neither the source nor the user gave one."""


class NoMaxLen(RaspwireError):
    """Neither the source nor the user gave one."""


@dataclass(frozen=True)
class SourceOptions:
    """None leaves a choice to the source."""

    output: str | None = None
    vocabulary: Vocabulary | None = None
    max_len: int | None = None
    min_len: int | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    """`--set KEY=VALUE`, as text. A key that the source never reads is an error."""
    emit: str | None = None
    """`last`, or the name of the s-op that is true where a result is kept."""

    def over(self, defaults: "SourceOptions") -> "SourceOptions":
        """These options, with the source's own filling the gaps."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        given["settings"] = {**defaults.settings, **self.settings}
        return replace(defaults, **given)

    def problem(self) -> Problem:
        if self.vocabulary is None:
            raise NoVocabulary(
                "the source does not say which tokens it takes",
                "give --vocab: for example 0..255, abc or bytes",
            )
        if self.max_len is None:
            raise NoMaxLen(
                "the source does not say how long a frame can be", "give --max-len: for example 32"
            )
        return Problem(self.vocabulary, self.max_len, 1 if self.min_len is None else self.min_len)
