"""The comments at the top of a source: its own problem options, and what it is for.

    # Sorts bytes.
    # --vocab 0..255 --max-len 32. After a full stop, anything may follow.

A line gives options only if it holds nothing else up to its end or to a full stop. Any other line
is prose, whatever it mentions.
"""

import re
from collections.abc import Iterator

from raspwire.compiler import limits
from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.graph.numerals import read_integer
from raspwire.compiler.graph.vocabulary import Vocabulary

_OPTION = re.compile(
    r"""--(?P<name>vocab|max-len|min-len|output|emit|set)(?:=|\s+)
        (?: '(?P<single>[^']*)' | "(?P<double>[^"]*)"
          | (?P<bare>(?:\w+=)?\[.*?\] | [-+]?\d\w*\s*\.\.+\s*[-+]?\d\w* | \S+?) )
        (?: \s+(?=--) | (?P<end> \s*$ | (?<!\d\.) \. (?: \s*$ | \s(?!\s*--) ) ) )""",
    re.VERBOSE,
)
_VALUES = {
    "vocab": r".+",
    "max-len": r"[0-9]+|endless",
    "min-len": r"[0-9]+",
    "output": r"[^\W\d]\w*",
    "emit": r"[^\W\d]\w*",
    "set": r"\w+=.*",
}


def header_options(text: str, file: str = "<source>", mark: str = "#") -> SourceOptions:
    """The options in the comments, which `mark` starts, before the first line of code."""
    options = SourceOptions()
    for location, comment in _leading_comments(text, file, mark):
        for name, value in _options_in(comment):
            try:
                options = _option(name, value).over(options)
            except RaspwireError as error:
                raise type(error)(error.message, error.remedy, location) from None
    return options


def header_summary(text: str, mark: str = "#") -> str | None:
    """The first line of prose in those comments."""
    comments = (comment for _, comment in _leading_comments(text, "<source>", mark))
    return next((comment for comment in comments if comment and not _options_in(comment)), None)


def _leading_comments(text: str, file: str, mark: str) -> Iterator[tuple[Location, str]]:
    for number, line in enumerate(text.split("\n"), start=1):
        code, _, comment = line.partition(mark)
        if code.strip():
            return
        yield Location(file, number, len(code) + 1, line), comment.strip()


def _options_in(comment: str) -> list[tuple[str, str]]:
    """Each option's name and value, or nothing if the comment is prose."""
    options = []
    position = 0
    while found := _OPTION.match(comment, position):
        value = found["single"] or found["double"] or found["bare"] or ""
        if not re.fullmatch(_VALUES[found["name"]], value):
            break
        options.append((found["name"], value))
        if found["end"] is not None:
            return options
        position = found.end()
    return []


def _option(name: str, value: str) -> SourceOptions:
    match name:
        case "vocab":
            return SourceOptions(vocabulary=Vocabulary.parse(value))
        case "max-len":
            return SourceOptions(
                max_len=limits.ENDLESS if value == "endless" else read_integer(value)
            )
        case "min-len":
            return SourceOptions(min_len=read_integer(value))
        case "output":
            return SourceOptions(output=value)
        case "emit":
            return SourceOptions(emit=value)
    key, _, setting = value.partition("=")
    return SourceOptions(settings={key: setting})
