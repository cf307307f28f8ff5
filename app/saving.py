"""`--save`: results into a file, in bounded memory."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.encoding import Encoding, Integers, Symbols, Tuples
from raspwire.compiler.outputs import Claim
from raspwire.frames import Answer
from raspwire.inputs.words import word_type
from raspwire.json_text import json_parts
from raspwire.long_lists import LongList, pieces_of

Writer = Callable[[Iterable[Answer], Path], None]

_USE_JSONL = "save to a .jsonl file, which holds any result"
_NOT_LEFT_AS_TEXT = re.compile(
    r"""\s*[-=+@'#\uff0d\uff1d\uff0b\uff20]|[\t\r\n]|.*\d|\s*(true|false)\s*$""", re.I | re.S
)
"""What a spreadsheet may take for a formula, an error, a number, a date or a truth value."""
_FLOAT_INTEGERS = 1 << 53


class ResultFile:
    """Making one checks the name and claims the file, so make it before the long work."""

    def __init__(self, path: Path, force: bool, encoding: Callable[[], Encoding]) -> None:
        """`encoding` gives that of the core's results, which only raw binary needs."""
        self.path, self._form = path, ""
        self._statuses: Counter[str] = Counter()
        suffix = path.suffix.lower()
        if suffix not in (*_WRITERS, ".bin", ".raw"):
            raise RaspwireError(
                f"the name {path} does not say how to save the results",
                "end it in .jsonl, .csv, .npy or .bin",
            )
        self._claim = Claim({path: None}, force)
        self._write: Writer
        if suffix in _WRITERS:
            self._write = _WRITERS[suffix]
        else:
            dtype = _binary_type(encoding())
            self._write = partial(_write_binary, dtype)
            self._form = " as UTF-8" if dtype is None else f" as {dtype.name}"

    @property
    def summary(self) -> str:
        counts = self._statuses
        limited = f", {counts['limit']:,} ran out of steps" if counts["limit"] else ""
        return (
            f"Wrote {self.path}{self._form}: the results of {counts.total():,} frames "
            f"({counts['error']:,} flagged{limited})"
        )

    def write(self, answers: Iterable[Answer]) -> None:
        """The file appears only when all of it is written."""
        self._claim.write({self.path: partial(self._write, self._counted(answers))})

    def _counted(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        for answer in answers:
            self._statuses[answer.status] += 1
            if isinstance(answer.output, int | float | str) and self._write is not _write_jsonl:
                answer = answer._replace(output=[answer.output])  # one result for the frame
            yield answer


def _write_jsonl(answers: Iterable[Answer], path: Path) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        for answer in answers:
            file.writelines(chain(json_parts(answer.output), "\n"))


def _write_csv(answers: Iterable[Answer], path: Path) -> None:
    # Text is always quoted, or a spreadsheet that divides at semicolons would find cells in it.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="")
        for answer in answers:
            if answer.output is None:
                file.write("#N/A")
            for number, piece in enumerate(pieces_of(answer.output or [])):
                file.write("," if number else "")
                writer.writerow(map(_cell, _flat(piece)))
            file.write("\r\n")


def _cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _NOT_LEFT_AS_TEXT.match(value) else value


def _flat(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flat(value) if isinstance(value, list | tuple) else [value]


def _write_npy(answers: Iterable[Answer], path: Path) -> None:
    """The header needs the type and the number of all the results, so they wait in another file."""
    shape, held, count = None, LongList(), 0
    kinds = _ElementKinds()
    is_any_flagged = False
    for count, answer in enumerate(answers, 1):
        if answer.output is None:
            is_any_flagged = True
            kinds.add([None])
            held.extend([None])
            continue
        for piece in pieces_of(answer.output):
            kinds.add(cells := list(_flat(piece)))
            held.extend([cells])
        own = _shape(answer.output, count - 1)
        if own != (shape := own if shape is None else shape):
            raise RaspwireError(
                f"the results of frame {count - 1} have the shape {own} and those before {shape}, "
                "which no array holds",
                _USE_JSONL,
            )
    dtype, shape = kinds.dtype(), (1,) if shape is None else shape
    if is_any_flagged and 0 in shape:
        raise RaspwireError("an array of empty results cannot mark a flagged frame", _USE_JSONL)
    with path.open("wb") as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (count, *shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for cells in held:
            array: NDArray[Any] = (
                np.full(shape, np.nan) if cells is None else np.array(cells, dtype)
            )
            file.write(array.tobytes())


def _shape(value: Any, frame: int) -> tuple[int, ...]:
    if not isinstance(value, list | tuple | LongList):
        return ()
    shapes = {_shape(item, frame) for item in value}
    if len(shapes) > 1:
        raise RaspwireError(f"the results of frame {frame} differ in shape", _USE_JSONL)
    return len(value), *next(iter(shapes), ())


class _ElementKinds:
    """Finds the type that holds every element as it is. NumPy would round, or make text of them."""

    def __init__(self) -> None:
        self._types: set[type] = set()
        self._low = self._high = 0
        self._letters = 1

    def add(self, cells: list[Any]) -> None:
        self._types.update(map(type, cells))
        integers = [cell for cell in cells if isinstance(cell, int)]
        self._low, self._high = min([self._low, *integers]), max([self._high, *integers])
        texts = [cell for cell in cells if isinstance(cell, str)]
        self._letters = max([self._letters, *map(len, texts)])
        if any(text.endswith("\0") for text in texts):
            raise RaspwireError("NumPy drops the NUL with which a result ends", _USE_JSONL)

    def dtype(self) -> np.dtype[Any]:
        if self._types == {str}:
            return np.dtype(f"<U{self._letters}")
        if str in self._types:
            raise RaspwireError("no array holds both text and numbers or gaps", _USE_JSONL)
        if self._types == {bool}:
            return np.dtype(bool)
        if not self._types <= {bool, int}:
            if max(-self._low, self._high) <= _FLOAT_INTEGERS:
                return np.dtype("<f8")
        elif self._low >= -(1 << 63) and self._high < 1 << 63:
            return np.dtype("<i8")
        elif self._low >= 0 and self._high < 1 << 64:
            return np.dtype("<u8")
        raise RaspwireError("a result is too large an integer for an array", _USE_JSONL)


def _binary_type(encoding: Encoding) -> np.dtype[Any] | None:
    """None for characters. It follows from the program, so no input changes a file's layout."""
    values = list(_extremes(encoding))
    if all(isinstance(value, str) and len(value) == 1 for value in values):
        return None
    are_integers = all(isinstance(value, int) for value in values)
    if not are_integers or (dtype := word_type(Integers(min(values), max(values)))) is None:
        raise RaspwireError(
            "raw binary holds characters or 64-bit integers, and these results may be neither",
            "save to an .npy or .jsonl file; in RASP, use `tokens_int` for numbers",
        )
    return dtype


def _extremes(encoding: Encoding) -> Iterator[Any]:
    match encoding:
        case Integers(low, high, 1):
            yield from (low, high)
        case Symbols(values):
            yield from _flat(values)
        case Tuples(elements):
            yield from chain.from_iterable(map(_extremes, elements))
        case _:
            yield None


def _write_binary(dtype: np.dtype[Any] | None, answers: Iterable[Answer], path: Path) -> None:
    with path.open("wb") as file:
        for number, answer in enumerate(answers):
            if answer.output is None:
                raise RaspwireError(
                    f"raw binary cannot show that frame {number} is flagged: {answer.reason}",
                    _USE_JSONL,
                )
            for piece in pieces_of(answer.output):
                file.write(_packed(list(_flat(piece)), dtype))


def _packed(cells: list[Any], dtype: np.dtype[Any] | None) -> bytes:
    if dtype is None:
        return "".join(cells).encode(errors="surrogatepass")
    if (array := np.array(cells, dtype)).tolist() != cells:
        raise RaspwireError("the program scales its results, so they are no integers", _USE_JSONL)
    return array.tobytes()


_WRITERS: dict[str, Writer] = {
    ".jsonl": _write_jsonl,
    ".ndjson": _write_jsonl,
    ".csv": _write_csv,
    ".npy": _write_npy,
}
