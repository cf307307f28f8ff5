"""Selectors that name their keys: one address, a short window, or a few keys fixed by position."""

from dataclasses import dataclass

import numpy as np

from raspwire.compiler.ir.builder import Builder, conjuncts
from raspwire.compiler.ir.interpreter import evaluate
from raspwire.compiler.ir.keys import at_index, with_keys
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.tables import tabulated
from raspwire.compiler.ir.words import POSITION, Word, WordOp

_MOST_KEYS = 16
_LONGEST_TABULATED = 512


def gather(b: Builder, value: Word, address: Word, nearest: int, farthest: int) -> Word:
    """`value` at `address`, where that is in the frame and `nearest..farthest` from here."""
    if not value.depends & POSITION or address is b.index:
        return value
    if value.is_positional:
        return b.narrow(at_index(b, value, address), value.low, value.high)
    factor, core, offset = b.affine(value)
    within, last = (core.low, core.high), b.problem.max_len - 1
    if address is b.sub(b.length, 1) and farthest >= last:
        moved = b.make(WordOp.FINAL, core, attr=last, within=within)
    else:
        distance = b.sub(address, b.index)
        nearest = max(distance.low, nearest if address.depends & POSITION else -last)
        farthest = max(nearest, min(distance.high, farthest))
        address = b.narrow(address, 0, last)
        moved = b.make(WordOp.GATHER, core, address, attr=(nearest, farthest), within=within)
    return b.narrow(b.linear([(moved, factor)], offset), value.low, value.high)


def shifted(b: Builder, value: Word, distance: int) -> Word:
    return gather(b, value, b.add(b.index, distance), distance, distance)


def tokens_after(b: Builder) -> Word:
    """How many tokens of the frame follow: also the index of the mirror image."""
    return b.linear([(b.length, 1), (b.index, -1)], -1)


def mirrored(b: Builder, value: Word) -> Word:
    """`value` with the frame reversed."""
    reach = b.problem.max_len
    return gather(b, value, tokens_after(b), -reach, reach)


@dataclass(frozen=True)
class Candidate:
    """A key that a query may select."""

    b: Builder
    address: Word
    nearest: int
    farthest: int
    exists: Word

    def read(self, pair: Word) -> Word:
        b = self.b

        def at_address(word: Word) -> Word:
            if word is b.index:
                return self.address
            return gather(b, word, self.address, self.nearest, self.farthest)

        return with_keys(b, pair, at_address)

    def selected(self, mask: Word) -> Word:
        return self.b.all([self.exists, self.read(mask)])


def candidates(b: Builder, selection: Selection) -> list[Candidate] | None:
    """In the order of their keys; None if there are too many for this to pay."""
    nearest, farthest = selection.nearest, selection.farthest
    most = min(_MOST_KEYS, max(1, b.problem.max_len // 2))
    if selection.address is not None:
        return [_candidate(b, selection.address, nearest, farthest)]
    if farthest - nearest < most:
        return _shifts(b, list(range(nearest, farthest + 1)))
    fixed = [test for test in conjuncts(selection.mask) if test.is_pair and test.is_positional]
    length = b.problem.max_len
    if not fixed or length > _LONGEST_TABULATED:
        return None
    pattern = b.all(fixed)
    matrix = np.broadcast_to(evaluate([pattern], length)[pattern] == 1, (length, length))
    count = int(matrix.sum(axis=1).max())
    if count > most or (count > 1 and not selection.rest):
        return None  # with no other test between key and query, a scan is cheaper
    queries, keys = np.nonzero(matrix)
    distances = sorted(set(map(int, keys - queries)))
    if len(distances) <= min(2 * count, most):
        return _shifts(b, distances)
    rows = [list(map(int, np.flatnonzero(row))) for row in matrix]
    return [_listed(b, [row[at] if at < len(row) else None for row in rows]) for at in range(count)]


def _shifts(b: Builder, distances: list[int]) -> list[Candidate]:
    return [_candidate(b, b.add(b.index, distance), distance, distance) for distance in distances]


def _listed(b: Builder, keys: list[int | None]) -> Candidate:
    distances = [key - at for at, key in enumerate(keys) if key is not None]
    address = tabulated(b, [b.index], np.array(keys, dtype=object))
    present = b.table(b.index, [int(key is not None) for key in keys])
    return _candidate(b, address, min(distances), max(distances), present)


def _candidate(b: Builder, address: Word, nearest: int, farthest: int, *tests: Word) -> Candidate:
    reach = b.problem.max_len - 1
    distance = b.sub(address, b.index)
    # A key at or before the query exists whatever the length, so nothing waits for the frame's end.
    exists = [
        b.at_most(0, address),
        b.between(distance, nearest, None) if nearest > -reach else b.true,
        b.between(distance, None, farthest) if farthest < reach or not reach else b.true,
        b.less(address, b.length) if farthest > 0 else b.true,
    ]
    return Candidate(b, address, nearest, farthest, b.all([*exists, *tests]))
