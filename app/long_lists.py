"""The tokens or results of a frame that is too long for memory."""

import pickle
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

PIECE_ITEMS = 1 << 16


class LongList:
    """Keeps its items in a temporary file, and holds a piece of them at a time."""

    def __init__(self, pieces: Iterable[list[Any]] = ()) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as the list)
        weakref.finalize(self, self._file.close)
        self._length = self._size = 0
        for piece in pieces:
            self.extend(piece)

    def extend(self, piece: list[Any]) -> None:
        if piece:
            self._file.seek(self._size)
            self._size += self._file.write(pickle.dumps(piece))
            self._length += len(piece)

    def pieces(self) -> Iterator[list[Any]]:
        """None is empty."""
        place = 0
        while place < self._size:
            self._file.seek(place)
            piece, place = pickle.load(self._file), self._file.tell()
            yield piece

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pieces())

    def tolist(self) -> list[Any]:
        return list(self)


def in_pieces(items: Iterable[Any], size: int = PIECE_ITEMS) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def collected(items: Iterable[Any]) -> list[Any] | LongList:
    """A plain list, if they are few."""
    pieces = in_pieces(items)
    first = next(pieces, [])
    return first if len(first) < PIECE_ITEMS else LongList(chain([first], pieces))


def pieces_of(items: list[Any] | LongList) -> Iterable[list[Any]]:
    return items.pieces() if isinstance(items, LongList) else [items] * bool(items)
