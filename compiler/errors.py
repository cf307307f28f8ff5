"""The errors that users see. Only the command line turns them into exit codes."""

import warnings
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a source file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    text: str
    """The whole source line."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line over a caret, cut down to the neighbourhood of the column."""
        start = max(0, self.column - 80)
        line = self.text[start : start + 160].replace("\t", " ")
        return f"    {line}\n    {' ' * (self.column - 1 - start)}^"


class RaspwireError(Exception):
    """Bad input or a missing tool: what is wrong, where, and what to do about it."""

    def __init__(self, message: str, remedy: str, location: Location | None = None) -> None:
        super().__init__(message, remedy, location)
        self.message = message
        self.remedy = remedy
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            return f"{self.message}\n  help: {self.remedy}"
        return f"{self.location}: {self.message}\n{self.location.excerpt()}\n  help: {self.remedy}"


def warn(message: str, remedy: str, location: Location | None) -> None:
    """Of a source that is valid, but may not mean what its author thinks."""
    file, line = ("<program>", 0) if location is None else (location.file, location.line)
    warnings.warn_explicit(f"{message}\n  help: {remedy}", UserWarning, file, line)


class LimitError(RaspwireError):
    """The input is valid, but larger than a stated limit."""


class CheckFailed(RaspwireError):
    """The input was good, but the result is not: a mismatch, missed timing or no fit."""
