"""From the text of a .cr file to its statements.

The language is ambiguous, since a name may be a count or a test: `#x > 0` could count `x > 0`.
Its interpreter takes, of the readings that reach the end of the line, the first in the order of
its grammar. So each rule here gives all its readings in that order, one for each place that it
can end at.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from raspwire.compiler.errors import LimitError, Location, RaspwireError

_LEXEME = re.compile(
    r"""\s+ | //.* | (?P<name>[A-Za-z_][A-Za-z_0-9]*) | (?P<string>"[^"]*") | (?P<number>[0-9]+)
      | (?P<sign>\#import | && | \|\| | [=!<>]=? | [-+*\#(),\[\]]) | (?P<other>.)""",
    re.VERBOSE,
)
_KEYWORDS = ("true", "false", "if", "else", "min", "max")
_MOST_READINGS = 300_000

Sort: TypeAlias = Literal["test", "count"]

COMPARISONS = ("<", ">", "==", "!=", "<=", ">=")
_INFIX: dict[Sort, dict[str, int]] = {
    "test": {"&&": 4, "||": 3},
    "count": {"+": 4, "-": 3, "if": 1},
}
_PREFIX = 2
"""How tightly ! and * bind, on the scale of `_INFIX`."""


class Lexeme(NamedTuple):
    kind: str
    """name, string, number or end; or else the text itself."""
    text: str
    location: Location


@dataclass(frozen=True)
class Formula:
    head: Lexeme
    """The operator, or all that there is of a name or a literal."""
    operands: tuple["Formula", ...] = ()
    is_bracketed: bool = False


class Definition(NamedTuple):
    name: Lexeme
    formula: Formula | None
    """None for an import."""


Readings: TypeAlias = dict[int, Formula]
"""By the place at which they end."""


def parse(text: str, file: str) -> list[Definition]:
    lines = (_lexemes(line, number, file) for number, line in enumerate(text.split("\n"), 1))
    return [_LineParser(lexemes).definition() for lexemes in lines if len(lexemes) > 1]


def _lexemes(line: str, number: int, file: str) -> list[Lexeme]:
    found = []
    for match in _LEXEME.finditer(line):
        kind, text, place = (
            match.lastgroup,
            match[0],
            Location(file, number, match.start() + 1, line),
        )
        if kind == "other":
            remedy = 'write a token in straight quotes, as "a"; a comment after //; && and ||'
            raise RaspwireError(f"{text!r} has no meaning here in C-RASP", remedy, place)
        if kind:
            found.append(Lexeme(text if kind == "sign" or text in _KEYWORDS else kind, text, place))
    return [*found, Lexeme("end", "", Location(file, number, len(line) + 1, line))]


class _LineParser:
    def __init__(self, lexemes: list[Lexeme]) -> None:
        self._lexemes = lexemes
        self._known: dict[tuple[Sort, int, int], Readings] = {}
        self._furthest = self._steps = 0

    def definition(self) -> Definition:
        lexemes, end = self._lexemes, len(self._lexemes) - 1
        if self._has(0, "#import", "name", "end"):
            return Definition(lexemes[1], None)
        try:
            for sort in _INFIX if self._has(0, "name", "=") else ():
                for at, formula in self._readings(sort, 2).items():
                    if self._has(at, "end"):
                        return Definition(lexemes[0], formula)
        except RecursionError:
            raise self._too_long() from None
        stop = lexemes[min(self._furthest, end)]
        raise RaspwireError(
            f"unexpected {stop.text!r:.40}" if stop.text else "the line ends too soon",
            'write NAME = a test or a count, on one line: for example, more = #"a" > #"b"',
            stop.location,
        )

    def _too_long(self) -> LimitError:
        place = self._lexemes[0].location
        return LimitError("this line is too long to read", "give names to its parts", place)

    def _has(self, start: int, *kinds: str) -> bool:
        for at, kind in enumerate(kinds, start):
            self._furthest = max(self._furthest, at)
            if self._lexemes[at].kind != kind:
                return False
        return True

    def _readings(self, sort: Sort, start: int, tightness: int = 0) -> Readings:
        """With no operator outside brackets that binds less tightly than `tightness`."""
        if (key := (sort, start, tightness)) not in self._known:
            found: Readings = {}
            for end, left in self._tests(start) if sort == "test" else self._counts(start):
                self._extend(sort, tightness, left, end, found)
            self._known[key] = found
        return self._known[key]

    def _extend(self, sort: Sort, tightness: int, left: Formula, at: int, found: Readings) -> None:
        """Longer readings come first."""
        self._steps += 1
        if self._steps > _MOST_READINGS:
            raise self._too_long()
        if at in found:
            return
        head = self._lexemes[at]
        if (own := _INFIX[sort].get(head.kind, -1)) >= tightness:
            middles: list[tuple[int, tuple[Formula, ...]]] = [(at + 1, ())]
            if head.kind == "if":
                middles = [(end, (test,)) for end, test in self._before("test", at + 1, "else")]
            for start, middle in middles:
                for end, right in self._readings(sort, start, own + 1).items():
                    self._extend(sort, tightness, Formula(head, (left, *middle, right)), end, found)
        found[at] = left

    def _before(self, sort: Sort, start: int, closer: str) -> list[tuple[int, Formula]]:
        """The readings that `closer` follows, which then end after it."""
        readings = self._readings(sort, start).items()
        return [(end + 1, formula) for end, formula in readings if self._has(end, closer)]

    def _bracketed(self, sort: Sort, start: int) -> Iterator[tuple[int, Formula]]:
        for end, inner in self._before(sort, start + 1, ")") if self._has(start, "(") else ():
            yield end, replace(inner, is_bracketed=True)

    def _tests(self, start: int) -> Iterator[tuple[int, Formula]]:
        head = self._lexemes[start]
        for comparison in COMPARISONS:
            for at, left in self._before("count", start, comparison):
                for end, right in self._readings("count", at).items():
                    yield end, Formula(self._lexemes[at - 1], (left, right))
        if head.kind == "!":
            for end, operand in self._readings("test", start + 1, _PREFIX).items():
                yield end, Formula(head, (operand,))
        if head.kind in ("string", "true", "false", "name"):
            yield start + 1, Formula(head)
        yield from self._bracketed("test", start)

    def _counts(self, start: int) -> Iterator[tuple[int, Formula]]:
        head = self._lexemes[start]
        if head.kind == "#":
            is_guarded = self._has(start + 1, "[", "name", "]")
            guards = [Formula(self._lexemes[start + 2])] if is_guarded else []
            for end, test in self._readings("test", start + 1 + 3 * is_guarded).items():
                yield end, Formula(head, (*guards, test))
        if head.kind in ("name", "number"):
            yield start + 1, Formula(head)
        if self._has(start, "number", "*"):
            for end, operand in self._readings("count", start + 2, _PREFIX).items():
                yield end, Formula(self._lexemes[start + 1], (Formula(head), operand))
        if head.kind in ("min", "max") and self._has(start + 1, "("):
            for at, left in self._before("count", start + 2, ","):
                for end, right in self._before("count", at, ")"):
                    yield end, Formula(head, (left, right))
        yield from self._bracketed("count", start)
