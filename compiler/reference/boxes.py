"""Sets of (query, key) pairs, as boxes in a space whose axes are orders of the keys.

A key is a point: on each axis, its place in that order. The keys of one query are those in a few
disjoint boxes. To reduce over a box, the keys are sorted so that it becomes a few spans of them:

- An axis on which the boxes never overlap in part, as with equal keys, puts the keys in groups.
- On one last axis, a box is then a single span within its group.
- Any other axis is cut into aligned blocks of 1, 2, 4... places, and each size of block is a way
  of grouping. This is a range tree, built a level at a time, and it costs a factor of log N.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raspwire.compiler.reference.integers import Array, distinct


@dataclass(frozen=True)
class Boxes:
    queries: Array
    """Whose each box is."""
    bounds: dict[int, tuple[Array, Array]]
    """For each axis that limits them, where they start and stop. None of them is empty."""

    def within(self, axis: int, starts: Array, stops: Array) -> "Boxes":
        """The part of each box between its own start and stop."""
        if axis in self.bounds:
            low, high = self.bounds[axis]
            starts, stops = np.maximum(starts, low), np.minimum(stops, high)
        bounds = self.bounds | {axis: (starts, stops)}
        kept = np.flatnonzero(starts < stops)
        if len(kept) == len(starts):
            return Boxes(self.queries, bounds)
        return Boxes(
            self.queries[kept], {at: (low[kept], high[kept]) for at, (low, high) in bounds.items()}
        )

    @staticmethod
    def joined(parts: Sequence["Boxes"], size: int) -> "Boxes":
        """`size` is the length of an axis."""

        def ends(axis: int, side: int) -> Array:
            return np.concatenate(
                [
                    part.bounds[axis][side]
                    if axis in part.bounds
                    else np.full_like(part.queries, side * size)
                    for part in parts
                ]
            )

        axes = {axis for part in parts for axis in part.bounds}
        queries = np.concatenate([part.queries for part in parts])
        return Boxes(queries, {axis: (ends(axis, 0), ends(axis, 1)) for axis in sorted(axes)})


class Spans(NamedTuple):
    """Each of `queries`, which may repeat, selects `keys[start:stop]`."""

    keys: Array
    queries: Array
    starts: Array
    stops: Array

    def differences(self, values: Array) -> Array:
        """The sum of `values` over each span."""
        so_far = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values[self.keys])])
        sums: Array = so_far[self.stops] - so_far[self.starts]
        return sums

    def fold(self, combine: np.ufunc, values: Array, neutral: Any) -> Array:
        """`values` combined over each span, from the aligned blocks that make it up."""
        results = np.full(len(self.queries), neutral, values.dtype)
        blocks = values[self.keys]
        for sides in _aligned_blocks(self.starts, self.stops):
            for spans, places in sides:
                results[spans] = combine(results[spans], blocks[places])
            blocks = combine(blocks[:-1:2], blocks[1::2])
        return results


class _Axis(NamedTuple):
    """Keys that no box tells apart have the same coordinate."""

    coordinates: Array
    starts: Array
    stops: Array
    size: int

    @property
    def levels(self) -> int:
        return int((self.stops - self.starts).max()).bit_length()

    def of_boxes(self, kept: Array) -> "_Axis":
        return _Axis(self.coordinates, self.starts[kept], self.stops[kept], self.size)


class RangeTree:
    def __init__(self, boxes: Boxes, places: Sequence[Array]) -> None:
        """`places` has, for each axis, the place of each key."""
        self._queries = boxes.queries
        self._keys = len(places[0])
        axes = [_coarsened(places[axis], *bounds) for axis, bounds in boxes.bounds.items()]
        self._axes = sorted(axes, key=lambda axis: axis.levels)
        sorts = math.prod(axis.levels for axis in self._axes[:-1])
        self.elements = sorts * (self._keys + len(boxes.queries))
        """About how many it sorts, and how many its spans hold."""

    def spans(self) -> Iterator[Spans]:
        groups = np.zeros(self._keys, np.int64)
        return _spans(self._axes, groups, self._queries, np.zeros_like(self._queries))


def _spans(axes: Sequence[_Axis], groups: Array, queries: Array, owners: Array) -> Iterator[Spans]:
    """Keys are in `groups`, and each box takes only those of its group in `owners`."""
    axis, *others = axes
    if not others:
        ranks = groups * axis.size + axis.coordinates
        keys = np.argsort(ranks)
        bounds = owners * axis.size + np.stack([axis.starts, axis.stops])
        starts, stops = np.searchsorted(ranks[keys], bounds)
        yield Spans(keys, queries, starts, stops)
        return
    for level, sides in enumerate(_aligned_blocks(axis.starts, axis.stops)):
        boxes, blocks = map(np.concatenate, zip(*sides, strict=True))
        names, finer = distinct(groups * axis.size + (axis.coordinates >> level))
        wanted = owners[boxes] * axis.size + blocks
        found = np.searchsorted(names, wanted).clip(max=len(names) - 1)
        has_keys = names[found] == wanted
        if len(boxes := boxes[has_keys]):
            inner = [other.of_boxes(boxes) for other in others]
            yield from _spans(inner, finer, queries[boxes], found[has_keys])


def _aligned_blocks(starts: Array, stops: Array) -> Iterator[list[tuple[Array, Array]]]:
    """For blocks of 1, 2, 4... places: which intervals take one at their start, with the number of
    the block, and then the same for their stop."""
    intervals = np.flatnonzero(starts < stops)
    starts, stops = starts[intervals], stops[intervals]
    while len(intervals):
        at_start = (starts & 1 == 1) | (stops - starts == 1)
        at_stop = (stops & 1 == 1) & (stops - starts > 1)
        yield [(intervals[at_start], starts[at_start]), (intervals[at_stop], stops[at_stop] - 1)]
        starts, stops = (starts + 1) >> 1, stops >> 1
        left = starts < stops
        intervals, starts, stops = intervals[left], starts[left], stops[left]


def _coarsened(places: Array, starts: Array, stops: Array) -> _Axis:
    is_edge = np.zeros(len(places) + 1, bool)
    is_edge[starts] = is_edge[stops] = True
    coarse = np.cumsum(is_edge)
    return _Axis(coarse[places], coarse[starts], coarse[stops], int(coarse[-1]) + 1)
