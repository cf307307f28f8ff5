"""`--inputs`: the value of each frame in a file, streamed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.frontends.text import SAVE_AS_TEXT, bounded_lines, open_text
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.program import Layout, Problem
from raspwire.inputs.arrays import npy_items, read_arrays, to_lists
from raspwire.inputs.json_files import json_items
from raspwire.inputs.tables import table_rows
from raspwire.inputs.text import TextReader

_SAMPLE_ITEMS = 1000
_NOT_READ = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".zip", ".gz")


def read_frames(
    path: Path, problem: Problem | None, layout: Layout, note: Callable[[str], None]
) -> Iterator[Any]:
    """The extension gives the format. Anything unknown is text, with a frame on each line."""
    reader = TextReader(None if problem is None else problem.vocabulary)
    grouping = _Grouping(reader, problem, layout)
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise RaspwireError(f"{path} is a workbook or an archive", "save it as CSV, or unpack it")
    if suffix == ".npz":
        arrays = read_arrays(path).items()
        yield {name: to_lists(array, reader.vocabulary, path) for name, array in arrays}
        return
    if suffix == ".npy":
        yield from grouping.frames(npy_items(path, reader.vocabulary))
        return
    with open_text(path) as file:
        if suffix in (".jsonl", ".ndjson"):
            yield from _by_line(file, path, lambda text: reader.stored_frame(_json_line(text)))
        elif suffix == ".json":
            yield from grouping.frames(json_items(file, path))
        elif suffix in (".csv", ".tsv"):
            yield from grouping.rows(table_rows(file, path, reader, note))
        else:
            yield from _by_line(file, path, partial(_text_line, reader))


def _by_line(file: TextIO, path: Path, read: Callable[[str], Any]) -> Iterator[Any]:
    """A frame for each line that is not blank."""
    for number, line in enumerate(bounded_lines(file, path), 1):
        if (text := line.removesuffix("\n")).strip():
            try:
                yield read(text)
            except RaspwireError as error:
                location = Location(str(path), number, getattr(error.__cause__, "colno", 1), text)
                raise type(error)(error.message, error.remedy, location) from None


def _json_line(text: str) -> Any:
    try:
        return read_json(text)
    except (ValueError, RecursionError) as error:
        raise RaspwireError(
            f"this line is not one JSON value: {getattr(error, 'msg', error)}",
            "write a frame on each line, such as [3, 1, 2]; name other JSON .json, text .txt",
        ) from error


def _text_line(reader: TextReader, text: str) -> Any:
    if "\0" in text and not (reader.is_bytes or reader.has_character("\0")):
        raise RaspwireError("this line is binary, not text", SAVE_AS_TEXT)
    return reader.frame(text)


class _Grouping:
    """Decides whether the items of a list are frames, or the tokens of a single frame."""

    def __init__(self, reader: TextReader, problem: Problem | None, layout: Layout) -> None:
        self._reader = reader
        self._problem = problem
        self._layout = layout

    def frames(self, items: Iterator[Any]) -> Iterator[Any]:
        """One item that can only be a frame makes them all frames, however late it comes."""
        tokens: list[Any] = []
        has_numbers = has_text = False
        for item in items:
            tokens.append(item)
            has_numbers = has_numbers or not isinstance(item, str | list | dict)
            has_text = has_text or (isinstance(item, str) and not self._is_token(item))
            is_sure = has_text and not has_numbers and len(tokens) >= _SAMPLE_ITEMS
            if is_sure or isinstance(item, list | dict):
                break
            _check_length(tokens)
        else:
            if has_numbers or (tokens and not has_text):
                return iter([self._reader.stored_frame(tokens)])
        return self.rows(map(self._reader.stored_frame, chain(tokens, items)))

    def rows(self, items: Iterator[Any]) -> Iterator[Any]:
        """A matrix is one frame for a program that takes rows."""
        for first in items:
            if not isinstance(first, list) or self._is_shaped_as_a_frame(first):
                return chain([first], items)
            sample = [first, *islice(items, _SAMPLE_ITEMS)]
            if self._is_shaped_as_a_frame(sample):
                sample += islice(items, limits.FRAME_LENGTH)
                _check_length(sample)
                return iter([sample])
            return chain(sample, items)
        return items

    def _is_token(self, text: str) -> bool:
        return not self._reader.is_bytes and (len(text) == 1 or self._reader.is_member(text))

    def _is_shaped_as_a_frame(self, value: list[Any]) -> bool:
        if self._problem is None:
            return True
        try:
            tokens = self._layout.tokens(value, self._problem)
        except RaspwireError:
            return False
        takes_rows = self._problem.vocabulary.features is not None
        return not takes_rows or all(isinstance(token, tuple) for token in tokens)


def _check_length(frame: list[Any]) -> None:
    if len(frame) > limits.FRAME_LENGTH:
        raise LimitError(
            f"the file is one frame, which is over the limit of {limits.FRAME_LENGTH} tokens",
            "make it a list of shorter frames",
        )
