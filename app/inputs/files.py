"""`--inputs`: the value of each frame in a file, streamed."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.frontends.text import SAVE_AS_TEXT, bounded_lines, open_text
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.program import Layout, Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.inputs.arrays import npy_items, read_arrays, to_lists
from raspwire.inputs.json_files import json_items
from raspwire.inputs.tables import table_rows
from raspwire.inputs.text import TextReader
from raspwire.inputs.words import WordReader
from raspwire.long_lists import PIECE_ITEMS, LongList, collected, in_pieces

_SAMPLE_ITEMS = 1000
_NOT_READ = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".zip", ".gz")
_CAPTURES = (".pcap", ".pcapng", ".cap")
_DUMP_WIDTHS = (1, 12, 16, 30)
"""The tokens on a line for $readmemh, and from `xxd -i`, `od` and `xxd -p`."""

Layer: TypeAlias = Literal["link", "ip", "transport", "payload"]


def read_frames(
    path: Path,
    problem: Problem | None,
    layout: Layout,
    note: Callable[[str], None],
    layer: Layer | None = None,
    frame_len: int | Literal["all"] | None = None,
) -> Iterator[Any]:
    """The extension gives the format, unless a `layer` says that it is a capture. Anything unknown
    is text, with a frame on each line. With a `frame_len`, the file's own frames do not count."""
    vocabulary = None if problem is None else problem.vocabulary
    reader, suffix = TextReader(vocabulary, layout.takes_text), path.suffix.lower()
    # To a program that takes characters, these two are text like any other.
    holds_words = vocabulary is None or reader.is_numeric
    if layer is not None or suffix in _CAPTURES:
        frames = _packets(path, vocabulary, layer or "link", note)
    elif suffix in (".bin", ".raw") and holds_words:
        return _cut(WordReader.of(vocabulary, path).binary_tokens(path), problem, frame_len)
    elif suffix == ".hex" and holds_words:
        frames = _hex_lines(path, WordReader.of(vocabulary, path))
    else:
        frames = _values(
            path, reader, _Grouping(reader, problem, layout, frame_len is not None), note
        )
    if frame_len is not None:
        if suffix in (".csv", ".tsv") and not (vocabulary and vocabulary.features):
            frames = _noting_columns(frames, note)
        tokens = (token for frame in frames for token in _joinable(frame, reader, path))
        return _cut(tokens, problem, frame_len)
    if suffix == ".hex" and holds_words:
        return _noting_fragments(frames, _DUMP_WIDTHS, note)
    return _noting_fragments(frames, (1,), note) if problem and problem.is_endless else frames


def _packets(
    path: Path, vocabulary: Vocabulary | None, layer: Layer, note: Callable[[str], None]
) -> Iterator[Any]:
    from raspwire.inputs.captures import capture_frames

    if vocabulary and (vocabulary.features or not TextReader(vocabulary).is_numeric):
        raise RaspwireError(
            "a capture holds bytes, not this program's tokens", "give --vocab bytes"
        )
    return capture_frames(path, layer, note)


def _hex_lines(path: Path, words: WordReader) -> Iterator[Any]:
    with open_text(path) as file:
        yield from filter(None, _by_line(file, path, words.hex_tokens))


def _joinable(frame: Any, reader: TextReader, path: Path) -> Iterable[Any]:
    if not isinstance(frame, str | list | LongList):
        raise RaspwireError(
            f"{path} holds {frame!r:.40}, which is no list of tokens", "leave out --frame-len"
        )
    return frame.encode() if isinstance(frame, str) and reader.is_bytes else frame


def _cut(
    tokens: Iterator[Any], problem: Problem | None, frame_len: int | Literal["all"] | None
) -> Iterator[Any]:
    if isinstance(frame_len, int):
        yield from in_pieces(tokens, frame_len)
        return
    longest = limits.FRAME_LENGTH if problem is None else problem.max_len
    if len(frame := collected(islice(tokens, longest + 1))) > longest:
        raise LimitError(
            f"the file is one frame, which is over the limit of {longest} tokens",
            "cut it into frames with --frame-len N, or give --vocab and a larger --max-len",
        )
    if frame:
        yield frame


def _noting_fragments(
    frames: Iterator[Any], lengths: tuple[int, ...], note: Callable[[str], None]
) -> Iterator[Any]:
    """Frames of these lengths are more likely one, which was written over many lines."""
    first = list(islice(frames, 2))
    if len(first) == 2 and isinstance(first[0], list) and len(first[0]) in lengths:
        note("Taking each line as a frame. To make one of them all, give --frame-len all.")
    yield from chain(first, frames)


def _noting_columns(rows: Iterator[Any], note: Callable[[str], None]) -> Iterator[Any]:
    """As in a table of times and samples."""
    first = list(islice(rows, 2))
    if len(first) == 2 and all(isinstance(row, list) and len(row) > 1 for row in first):
        note("Joining the table row by row, with all its columns. Remove any that hold no tokens.")
    yield from chain(first, rows)


def _values(
    path: Path, reader: TextReader, grouping: "_Grouping", note: Callable[[str], None]
) -> Iterator[Any]:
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

    def __init__(
        self, reader: TextReader, problem: Problem | None, layout: Layout, is_cut: bool
    ) -> None:
        self._has_any_length = is_cut or (problem is not None and problem.is_endless)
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
            if self._has_any_length and len(tokens) == PIECE_ITEMS:
                pieces = chain([tokens], in_pieces(items))
                return iter([LongList(map(self._reader.stored_frame, pieces))])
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
                if self._has_any_length:
                    return iter([collected(chain(sample, items))])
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
