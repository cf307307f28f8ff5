"""A selection that never lists its pairs: on long frames it takes about N log N steps.

Each test of the selector holds on a few intervals of some order of the keys. Tests that one order
suits share an axis, so on the axis of position `select(line, line, ==)` is an interval if the lines
never decrease. The selector's choices then cut each query's frame into boxes.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from raspwire.compiler.reference import integers
from raspwire.compiler.reference.boxes import Boxes, RangeTree, Spans
from raspwire.compiler.reference.columns import Numbers
from raspwire.compiler.reference.conditions import Branch, Condition, Test, tests_in
from raspwire.compiler.reference.cuts import Cuts, NeedsPairs, Sides
from raspwire.compiler.reference.elementwise import anywhere
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.reductions import SelectedKeys
from raspwire.compiler.reference.scalars import NUMBER_BITS, check_bits

SORTING = 50
"""What one element of a sort costs, in operations on pairs."""

_CUTTING = 5
_HELD_ELEMENTS = 1 << 23
_MOST_CELLS = 1 << 22
_MOST_PARTS = 8
_SHORT_SPAN = 256


class SortedSelection(SelectedKeys):
    def __init__(self, condition: Condition, sides: Sides, budget: int) -> None:
        """Raises NeedsPairs unless it takes less than `budget` operations on pairs."""
        self._sides, self._budget = sides, budget
        self._size = sides.frames * sides.length
        everyone = np.arange(self._size)
        self._frames = everyone // sides.length
        self._orders = [everyone]
        self._edges: dict[Test, tuple[int, Array]] = {}
        failures = []
        for test in tests_in(condition):
            cuts, failed = sides.cuts(test, min(_MOST_CELLS, budget // _CUTTING))
            self._spend(SORTING * self._size)
            self._edges[test] = self._on_an_axis(cuts)
            failures.append(failed)

        starts = self._frames * sides.length
        whole = Boxes(everyone, {0: (starts, starts + sides.length)})
        chosen, _ = self._divide(condition, [whole])
        places = list(map(_inverse, self._orders))
        self._trees = [RangeTree(boxes, places) for boxes in chosen]
        elements = sum(tree.elements for tree in self._trees)
        self._spend(SORTING * elements)
        self._held = None
        if elements <= _HELD_ELEMENTS:
            self._held = [spans for tree in self._trees for spans in tree.spans()]

        count = np.zeros(self._size, np.int64)
        for spans in self._spans():
            np.add.at(count, spans.queries, spans.stops - spans.starts)
        super().__init__(self._by_query(count), anywhere(*failures), sides.length)

    def _spend(self, operations: int) -> None:
        self._budget -= operations
        if self._budget < 0:
            raise NeedsPairs

    def _on_an_axis(self, cuts: Cuts) -> tuple[int, Array]:
        """An axis along which no frame's ranks fall, and the edges as places on it."""
        base = self._frames * cuts.size
        for axis, order in enumerate(self._orders):
            for way in (cuts, cuts.reversed()):
                ranks = base + way.ranks[order]
                if (ranks[1:] >= ranks[:-1]).all():
                    return axis, np.searchsorted(ranks, base[:, None] + way.edges)
        self._orders.append(np.argsort(base + cuts.ranks, kind="stable"))
        return self._on_an_axis(cuts)

    def _divide(self, condition: Condition, parts: list[Boxes]) -> tuple[list[Boxes], list[Boxes]]:
        """Where the condition holds, and where it does not. Boxes that came the same way stay
        together, as they have the same shape."""
        if isinstance(condition, bool) or not parts:
            return (parts, []) if condition else ([], parts)
        if isinstance(condition, Branch):
            passed, failed = self._divide(condition.test, parts)
            then, otherwise = (
                self._divide(condition.then, passed),
                self._divide(condition.otherwise, failed),
            )
            return self._few(then[0] + otherwise[0]), self._few(then[1] + otherwise[1])
        axis, edges = self._edges[condition]
        halves: tuple[list[Boxes], list[Boxes]] = [], []
        held = 0
        for boxes in parts:
            self._spend(_CUTTING * (edges.shape[1] + 1) * len(boxes.queries))
            stops = self._frames[boxes.queries] * self._sides.length
            for number in range(edges.shape[1] + 1):
                starts = stops
                is_last = number == edges.shape[1]
                stops = self._frame_ends(boxes) if is_last else edges[boxes.queries, number]
                piece = boxes.within(axis, starts, stops)
                if (held := held + len(piece.queries)) > _HELD_ELEMENTS:
                    raise NeedsPairs
                if len(piece.queries):
                    halves[1 - number % 2].append(piece)
        return self._few(halves[0]), self._few(halves[1])

    def _frame_ends(self, boxes: Boxes) -> Array:
        ends: Array = (self._frames[boxes.queries] + 1) * self._sides.length
        return ends

    def _few(self, parts: list[Boxes]) -> list[Boxes]:
        if sum(len(boxes.queries) for boxes in parts) > _HELD_ELEMENTS:
            raise NeedsPairs
        return parts if len(parts) <= _MOST_PARTS else [Boxes.joined(parts, self._size)]

    def _spans(self) -> Iterable[Spans]:
        if self._held is not None:
            return self._held
        return (spans for tree in self._trees for spans in tree.spans())

    def _by_query(self, flat: Array) -> Array:
        return flat.reshape(self._sides.frames, -1, 1)

    def any_where(self, condition: Array) -> Array:
        return self._integer_sums(condition.astype(np.int64)) > 0

    def sum(self, value: Numbers) -> tuple[Array, Array]:
        if value.denominator.shape[2] == 1:
            return self._integer_sums(value.numerator), value.denominator
        table = [Fraction(atom) for atom in value.symbols.table if isinstance(atom, int | Fraction)]
        terms = np.array(table, object)[self._sides.flat(value.symbols.codes)]
        totals = np.zeros(self._size, object)
        for spans in self._spans():
            # A sum of many fractions is long, so short spans are better off without running sums.
            if (spans.stops - spans.starts).max() <= _SHORT_SPAN:
                np.add.at(totals, spans.queries, spans.fold(np.add, terms, 0))
            else:
                _check_common_denominator(table)
                np.add.at(totals, spans.queries, spans.differences(terms))
        above = integers.from_ints([total.numerator for total in totals])
        below = integers.from_ints([total.denominator for total in totals])
        check_bits(max(integers.magnitude(above), integers.magnitude(below)).bit_length())
        return self._by_query(above), self._by_query(below)

    def _integer_sums(self, values: Array) -> Array:
        terms = integers.holding(integers.magnitude(values) * self._size, self._sides.flat(values))
        totals = np.zeros(self._size, terms.dtype)
        for spans in self._spans():
            np.add.at(totals, spans.queries, spans.differences(terms))
        return self._by_query(totals)

    def leftmost(self) -> Array:
        return self.best(integers.single(0))

    def rightmost(self) -> Array:
        return self.best(np.arange(self.length).reshape(1, 1, -1))

    def best(self, order: Array) -> Array:
        last = self.length - 1
        ranks = self._sides.flat(integers.distinct(order)[1])
        merits = ranks * self.length + last - self._orders[0] % self.length
        bests = np.zeros(self._size, np.int64)
        for spans in self._spans():
            np.maximum.at(bests, spans.queries, spans.fold(np.maximum, merits, 0))
        return self._by_query(last - bests % self.length)


def _inverse(order: Array) -> Array:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def _check_common_denominator(fractions: Iterable[Fraction]) -> None:
    common = 1
    for denominator in {fraction.denominator for fraction in fractions}:
        if (common := math.lcm(common, denominator)).bit_length() > NUMBER_BITS:
            raise NeedsPairs
