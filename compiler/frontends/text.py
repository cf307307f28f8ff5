"""Reads text files as people save them: UTF-8, UTF-16 or UTF-32, with any line ends."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from raspwire.compiler.errors import LimitError, Location, RaspwireError

TEXT_BYTES = 1 << 27
"""The largest file that is read whole."""

FRAME_CHARACTERS = 1 << 26
"""The longest line, or value of a JSON list, in a file that is streamed."""

STANDARD_INPUT = Path("-")
SAVE_AS_TEXT = "save the file as plain text, in UTF-8"


def read_text(path: Path, max_bytes: int = TEXT_BYTES) -> str:
    """The whole text, with no byte-order mark and only LF line ends."""
    data = read_bytes(path, max_bytes)
    try:
        text = _as_text(io.BufferedReader(io.BytesIO(data))).read()
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        is_binary = error.encoding == "utf-8" and b"\0" in data
        fault = "is binary, not text" if is_binary else f"is not valid {error.encoding.upper()}"
        raise RaspwireError(f"the file {fault}", SAVE_AS_TEXT, _end_of(before, path)) from None
    if "\0" in text:
        where = _end_of(text[: text.index("\0")], path)
        raise RaspwireError("the file is binary, not text", SAVE_AS_TEXT, where)
    return text


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    try:
        is_pipe = path == STANDARD_INPUT
        with open(sys.stdin.fileno() if is_pipe else path, "rb", closefd=not is_pipe) as raw:
            yield raw
    except OSError as error:
        raise unreadable(path, error) from None


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """The text of `read_text`, as a stream."""
    try:
        with open_bytes(path) as raw:
            yield _as_text(raw)
    except UnicodeDecodeError as error:
        nearby = error.object[max(0, error.start - 12) : error.end + 12]
        raise RaspwireError(
            f"{path} is not {error.encoding.upper()} text near {nearby!r}",
            f"{SAVE_AS_TEXT}; give an array the extension .npy or .npz, other data .pcap or .bin",
        ) from None


def bounded_lines(file: TextIO, path: Path) -> Iterator[str]:
    """The lines, with their ends."""
    while line := file.readline(FRAME_CHARACTERS + 1):
        if len(line) > FRAME_CHARACTERS:
            raise LimitError(
                f"a line of {path} is over the limit of {FRAME_CHARACTERS} characters",
                "give each frame a line of its own",
            )
        yield line.removeprefix("\ufeff")  # Files that were joined with `cat` have more marks.


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    if len(data) > max_bytes:
        raise LimitError(f"{path} is over the limit of {max_bytes} bytes", "use a smaller file")
    return data


def unreadable(path: Path, error: OSError | ValueError) -> RaspwireError:
    if isinstance(error, FileNotFoundError):
        return RaspwireError(f"there is no file {path}", "check the name and the folder")
    if isinstance(error, IsADirectoryError):
        return RaspwireError(f"{path} is a folder", "name a file in it")
    reason = getattr(error, "strerror", None) or error
    return RaspwireError(
        f"cannot read {path}: {reason}", "check the name and the file's permissions"
    )


def _as_text(raw: io.BufferedReader) -> io.TextIOWrapper:
    # Unlike the packages that guess from statistics, this never takes "[[{}]]" for UTF-16.
    return io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)))


def _end_of(text: str, path: Path) -> Location:
    lines = io.StringIO(text, newline=None).read().split("\n")
    return Location(str(path), len(lines), len(lines[-1]) + 1, lines[-1])
