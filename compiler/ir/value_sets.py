"""Which values a word can take, where they are few: a wide range is often mostly empty."""

from collections.abc import Iterable
from itertools import product
from math import prod

import numpy as np

from raspwire.compiler.ir.semantics import compute
from raspwire.compiler.ir.words import ELEMENTWISE, Combiner, Word, WordOp
from raspwire.compiler.traversal import post_order

_MOST_VALUES = 4096
_MOST_COMBINATIONS = 1 << 15


class ValueSets:
    def __init__(self) -> None:
        self._sets: dict[Word, frozenset[int] | None] = {}

    def declare(self, word: Word, values: Iterable[int]) -> None:
        self._sets[word] = frozenset(values)

    def of(self, word: Word) -> frozenset[int] | None:
        """None if there are too many to list."""
        for part in post_order([word], lambda w: () if w in self._sets else w.args):
            if part not in self._sets:
                found = self._derive(part)
                inside = frozenset(v for v in found or () if part.low <= v <= part.high)
                whole = range(part.low, part.high + 1) if part.size <= _MOST_VALUES else None
                self._sets[part] = (
                    inside if 0 < len(inside) <= _MOST_VALUES else whole and frozenset(whole)
                ) or None
        return self._sets[word]

    def _derive(self, word: Word) -> Iterable[int] | None:
        sets = [self._sets[arg] for arg in word.args]
        match word.op:
            case WordOp.KEY | WordOp.FINAL | WordOp.GATHER | WordOp.SORT:
                return sets[0]
            case WordOp.REDUCE | WordOp.SCAN if word.attr is not Combiner.SUM:
                return sets[1] and sets[1] | {word.low}
            case WordOp.SCATTER:
                return sets[1]
            case WordOp.MUX:
                return sets[1] and sets[2] and sets[1] | sets[2]
        known = [values for values in sets if values is not None]
        if word.op not in ELEMENTWISE or len(known) < len(sets):
            return None
        if word.samples is not None:
            source = self._sets[word.source] or ()
            return {word.samples[value - word.source.low] for value in source}
        if word.op is WordOp.LINEAR:
            return _sums(known, *word.attr)
        if prod(map(len, known)) > _MOST_COMBINATIONS:
            return None
        columns = np.array(list(product(*known)), dtype=object).T
        return set(compute(word.op, word.args, word.attr, list(columns)))


def _sums(sets: list[frozenset[int]], factors: tuple[int, ...], constant: int) -> set[int] | None:
    totals = {constant}
    for values, factor in zip(sets, factors, strict=True):
        if len(totals) * len(values) > _MOST_COMBINATIONS:
            return None
        totals = {total + factor * value for total in totals for value in values}
    return totals
