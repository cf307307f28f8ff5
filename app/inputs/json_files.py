"""A JSON file, read a value at a time."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.text import FRAME_CHARACTERS
from raspwire.compiler.graph.numerals import JsonObject, most_digits, read_decimal, too_many_digits

_CHUNK = 1 << 16
_MOST_PARTS = 1 << 22
_DEEPEST = 64
_DEPTH_CHANGES = {"start_array": 1, "start_map": 1, "end_array": -1, "end_map": -1}


def json_items(file: TextIO, path: Path) -> Iterator[Any]:
    """The items of a document that is a list, or else the document itself."""
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    items = _Items(path)
    line, text = 1, ""
    try:
        for line, text in _pieces(file, items):  # noqa: B007 (the message needs them)
            parser.send(text.encode())
            yield from items.completed_by(events)
            events.clear()
        parser.close()
        yield from items.completed_by(events)
    except UnicodeDecodeError:
        raise
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        # The parser's message is the cause, then the text around the place.
        first = error.args[0]
        message = first.decode(errors="replace") if isinstance(first, bytes) else str(first)
        cause, nearby, *_ = *message.split("\n"), ""
        nearby = nearby.strip() or text.strip()
        raise RaspwireError(
            f"{path} is not valid JSON at line {line}, near {nearby!r:.80}: {cause}",
            "write plain JSON; name a file with one value on each line .jsonl",
        ) from None


class _Items:
    """Builds values from the parser's events, and bounds the one that is not yet complete."""

    def __init__(self, path: Path) -> None:
        from ijson import ObjectBuilder

        self._path = path
        self._builder = ObjectBuilder(JsonObject)
        self._is_list: bool | None = None
        self._depth = self._parts = 0
        self.characters = 0

    def completed_by(self, events: list[tuple[str, Any]]) -> Iterator[Any]:
        for event, value in events:
            if self._is_list is None:
                self._is_list = event == "start_array"
                if self._is_list:
                    continue
            if event in _DEPTH_CHANGES:
                self._depth += _DEPTH_CHANGES[event]
                self._check(self._depth, _DEEPEST, "levels")
                if self._depth < 0:
                    return
            self._builder.event(event, read_decimal(value) if type(value) is Decimal else value)
            self._parts += 1
            if self._depth == 0:
                self._parts = self.characters = 0
                yield self._builder.value
        self._check(self._parts, _MOST_PARTS, "parts")
        self._check(self.characters, FRAME_CHARACTERS, "characters")

    def _check(self, amount: int, limit: int, unit: str) -> None:
        if amount > limit:
            raise LimitError(
                f"a value in {self._path} is over the limit of {limit} {unit}",
                "make the file a list of frames, each a list of tokens",
            )


def _pieces(file: TextIO, items: _Items) -> Iterator[tuple[int, str]]:
    """Lines with their numbers. A long one comes in parts that grow, since the parser goes back to
    the start of a string for each."""
    # The parser crashes on an integer that Python refuses to convert.
    digits = most_digits()
    too_long = re.compile(rf"[\s\[,:-][0-9]{{{digits + 1}}}")
    line, recent = 1, "\n"
    while text := file.readline(min(max(_CHUNK, items.characters), 16 * _CHUNK)):
        recent = recent[-digits - 1 :] + text
        if len(recent) > digits and too_long.search(recent):
            raise too_many_digits()
        items.characters += len(text)
        yield line, text
        if text.endswith("\n"):
            line, recent = line + 1, "\n"
