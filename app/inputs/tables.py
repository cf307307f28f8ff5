"""CSV files: a row of cells for each frame, with whatever delimiter, headings and row numbers."""

import csv
import io
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, TextIO

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.text import bounded_lines
from raspwire.inputs.numbers import Notation, check_not_cut_apart
from raspwire.inputs.text import TextReader

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 100
_MOST_HEADINGS = 10
_UNNAMED = ("", "unnamed: 0", "unnamed: 0.1")
_NAMES_OF_ROW_NUMBERS = (*_UNNAMED, "#", "id", "idx", "index", "no", "no.", "row", "frame")
_MEANT_AS_A_NUMBER = re.compile(r"\W*(\d[\d\W]*|nan|inf|infinity|n/a)\W*|#\S+[!?]", re.I)


def table_rows(
    file: io.TextIOWrapper, path: Path, reader: TextReader, note: Callable[[str], None]
) -> Iterator[Any]:
    """`note` is told of whatever is left out: headings, and a column that numbers the rows."""
    if reader.has_character("\r"):
        file.reconfigure(newline="")
    with ExitStack() as stack:
        text: TextIO = file
        if not file.seekable():
            text = stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline=""))
            shutil.copyfileobj(file, text)
        yield from _Table(text, path, reader).frames(note)


class _Record(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones with which a spreadsheet pads a short row."""
    is_padded: bool


class _Table:
    """Looks through the file for its shape before it reads a frame, so that the order of the rows
    does not matter."""

    def __init__(self, file: TextIO, path: Path, reader: TextReader) -> None:
        self._file, self._path, self._reader = file, path, reader
        self._delimiter = self._likeliest_delimiter()
        top = list(islice(self._records(), _MOST_HEADINGS + _SAMPLE_ROWS))
        self._index_heading = self._heading_over_row_numbers(top)
        self._first = 0 if self._index_heading is None else 1
        if self._index_heading and self._index_heading.cells[1].lower().startswith("unnamed: 0"):
            raise RaspwireError(
                "the second column is ambiguous: its heading is that of row numbers, saved twice",
                "save the table without them (in pandas, read it with index_col=0)",
                self._location(self._index_heading.line),
            )
        wide = (cells for _, cells, _ in self._records() if len(cells) > self._first + 1)
        first_wide = next((cells for cells in wide if not self._is_title(cells)), None)
        self._is_one_column = first_wide is None

        rows = [cells[self._first :] for _, cells, _ in top]
        self._is_numeric = reader.is_numeric or (
            reader.vocabulary is None and any(all(map(reader.is_token, row)) for row in rows)
        )
        separator = "" if self._is_one_column else self._delimiter
        self._notation = Notation.of(chain(*rows, first_wide or ()), separator)
        self._last_heading = self._index_heading or self._last_heading_among(top)

    def frames(self, note: Callable[[str], None]) -> Iterator[Any]:
        headed = 0 if self._last_heading is None else self._last_heading.line
        count = start = 0
        for record in self._records(keeps_empty=True):
            line, cells, _ = record
            if line <= headed or not cells:
                text = f"as a heading: {self._delimiter.join(cells):.60}"
                note(f"Skipping line {line} of {self._path} {text if cells else 'as empty'}")
                continue
            try:
                if count == 0 and self._first:
                    note(f"Skipping the first column of {self._path}, which numbers the rows")
                    start = int(cells[0].strip() == "1")
                elif count == headed == 0 and len(cells) > 2 and _counts_from(0, cells):
                    note(f"Taking line {line} of {self._path} as a frame, not as column numbers")
                if self._first and cells[0].strip() != str(start + count):
                    raise RaspwireError(
                        f"the first column is ambiguous: its heading is that of row numbers, but"
                        f" it has {cells[0]!r:.40} where they would have {start + count}",
                        "save the table without it (in pandas, index=False); if it holds tokens,"
                        " give it a name",
                    )
                count += 1
                yield self._frame(record)
            except RaspwireError as error:
                raise type(error)(error.message, error.remedy, self._location(line)) from None

    def _frame(self, record: _Record) -> Any:
        reader, cells = self._reader, record.cells[self._first :]
        if "" in cells or (record.is_padded and reader.is_member("")):
            raise RaspwireError(
                f"cell {[*cells, ''].index('') + 1 + self._first} is empty",
                "fill it in; if the column numbers the rows, give the table a heading",
            )
        if self._is_one_column and len(cells) == 1 and not reader.is_bytes:
            tokens = reader.cell_frame(cells[0], self._notation)
            if not reader.is_numeric:
                return tokens
        elif reader.vocabulary is None and not self._is_numeric:
            return [cell.strip() for cell in cells]
        else:
            tokens = [reader.token(cell, self._notation) for cell in cells]
        if self._is_numeric and (strings := [token for token in tokens if isinstance(token, str)]):
            raise RaspwireError(
                f"{strings[0]!r:.40} is not a number",
                "leave only a row of numbers for each frame, with any headings at the top",
            )
        if self._is_numeric and self._delimiter == ",":
            check_not_cut_apart(cells)
        return tokens

    def _last_heading_among(self, top: Sequence[_Record]) -> _Record | None:
        """A heading holds no token. Only a title above one may, as in "Results of 2024"."""
        reader, last = self._reader, None
        if reader.vocabulary is None and not self._is_numeric:
            return None
        for record in top[: _MOST_HEADINGS + 1]:
            cells = record.cells
            if any(map(reader.is_token, cells)):
                return last
            if self._is_numeric and all(map(_MEANT_AS_A_NUMBER.fullmatch, cells)):
                return last
            if not self._is_one_column or len(cells) > 1:
                last = record
            elif self._is_numeric:
                words = re.findall(r'[^\s,;\[\]"]+', cells[0])
                if not words or reader.is_token(words[0]):
                    return last
                last = last if any(map(reader.is_token, words)) else record
            elif all(map(reader.is_member, reader.frame(cells[0]))):
                return last
            else:
                last = record
        if top:
            raise RaspwireError(
                f"no row near the top of {self._path} holds tokens of the vocabulary",
                "check --vocab; give text a line for each frame in a .txt file",
            )
        return None

    def _is_title(self, cells: Sequence[str]) -> bool:
        return self._reader.vocabulary is not None and not any(map(self._reader.is_token, cells))

    def _heading_over_row_numbers(self, top: Sequence[_Record]) -> _Record | None:
        """As pandas and R write it: no name for the first column. Other names must prove it."""
        for at, (_, cells, _) in enumerate(top[: _MOST_HEADINGS + 1]):
            name, rest = cells[0].strip().lower(), cells[1:]
            holds_tokens = any(map(self._reader.is_token, cells))
            below = [record.cells[0] for record in top[at + 1 :]]
            are_names = not holds_tokens or (name in _UNNAMED and _counts_from(0, rest))
            if rest and below and are_names and name in _NAMES_OF_ROW_NUMBERS:
                counts = _counts_from(0, below) or _counts_from(1, below)
                if counts or (name in _UNNAMED and not self._is_title(top[at + 1].cells)):
                    return top[at]
            if holds_tokens:
                break
        return None

    def _likeliest_delimiter(self) -> str:
        """`csv.Sniffer` needs rows of one length, and takes decimal commas for delimiters."""
        divided = re.compile(rf"[{_DELIMITERS}][^{_DELIMITERS}\r\n]")
        sample = list(islice(self._lines(), _SAMPLE_ROWS))
        if not any(map(divided.search, sample[_MOST_HEADINGS:])):
            rest = islice(self._lines(), _SAMPLE_ROWS, None)
            sample += islice(filter(divided.search, rest), _SAMPLE_ROWS)

        def fitness(delimiter: str) -> tuple[int, int]:
            readable = total = 0
            with suppress(RaspwireError):
                for _, cells, is_padded in self._split(sample, delimiter):
                    total += len(cells) + is_padded
                    readable += len(cells) if all(map(self._reader.is_token, cells)) else 0
            return readable, total

        return max(_DELIMITERS, key=fitness)

    def _lines(self) -> Iterator[str]:
        self._file.seek(0)
        return bounded_lines(self._file, self._path)

    def _records(self, keeps_empty: bool = False) -> Iterator[_Record]:
        records = self._split(self._lines(), self._delimiter)
        return (record for record in records if record.cells or keeps_empty)

    def _split(self, lines: Iterable[str], delimiter: str) -> Iterator[_Record]:
        """The rows that are not blank. A lone "" is a missing value, and has no cells."""
        trims = self._reader.vocabulary is not None and not self._reader.has_character(" ")
        ended: list[bool] = []
        source = chain(lines, iter(lambda: ended.append(True), None))
        rows = csv.reader(source, delimiter=delimiter, skipinitialspace=trims)
        line = 1
        try:
            for cells in rows:
                if ended:  # Only in a quoted cell does the reader look past the last line.
                    raise csv.Error("a quotation mark is never closed")
                width, is_missing = len(cells), cells == [""]
                while cells and self._is_blank(cells[-1]):
                    cells.pop()
                if cells or is_missing:
                    yield _Record(line, cells, len(cells) < width)
                line = rows.line_num + 1
        except csv.Error as error:
            raise RaspwireError(
                f"this is not CSV: {error}", "save the table again as CSV", self._location(line)
            ) from None

    def _is_blank(self, cell: str) -> bool:
        return not cell or (cell.isspace() and not all(map(self._reader.has_character, cell)))

    def _location(self, line: int) -> Location:
        text = next(islice(self._lines(), line - 1, None), "")
        return Location(str(self._path), line, 1, text.rstrip("\r\n"))


def _counts_from(start: int, cells: Sequence[str]) -> bool:
    return all(cell.strip() == str(number) for number, cell in enumerate(cells, start))
