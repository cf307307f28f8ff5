"""The operations that turn pairs back into positions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.reference import arithmetic, integers
from raspwire.compiler.reference.columns import (
    BOOL,
    FRACTION,
    INT,
    NOWHERE,
    ONE,
    Column,
    Numbers,
    choose,
    non_numbers,
)
from raspwire.compiler.reference.elementwise import Result, anywhere
from raspwire.compiler.reference.integers import Array, any_along


class SelectedKeys(ABC):
    """The keys that each query selects. A query that has none may be given any."""

    def __init__(self, count: Array, failed: Array, length: int) -> None:
        self.count = count
        self.failed = failed
        """The queries for which the selector fails at some key."""
        self.length = length

    @abstractmethod
    def any_where(self, condition: Array) -> Array:
        """Whether each query selects a pair where `condition` holds."""

    @abstractmethod
    def sum(self, value: Numbers) -> tuple[Array, Array]:
        """Numerators and denominators."""

    @abstractmethod
    def leftmost(self) -> Array: ...

    @abstractmethod
    def rightmost(self) -> Array: ...

    @abstractmethod
    def best(self, order: Array) -> Array:
        """The leftmost of the keys where the integers `order` are largest."""


class ListedSelection(SelectedKeys):
    """The general case: a bool for every pair."""

    def __init__(self, selector: Result, length: int) -> None:
        column, failed = selector
        self._selected = _along_keys(column.truth, length)
        count = np.count_nonzero(self._selected, axis=2, keepdims=True)
        super().__init__(count, any_along(failed, 2), length)

    def any_where(self, condition: Array) -> Array:
        return any_along(self._selected & condition, 2)

    def sum(self, value: Numbers) -> tuple[Array, Array]:
        selected, length = self._selected, self.length
        if value.denominator.shape[2] == 1:
            terms = integers.holding(integers.magnitude(value.numerator) * length, value.numerator)
            total = np.vecdot(selected.astype(terms.dtype), _along_keys(terms, length))[:, :, None]
            return total, value.denominator
        # Adding halves keeps the denominators short until the last few additions.
        above = np.where(selected, value.numerator, 0)
        below = np.where(selected, value.denominator, 1)
        above, below = np.broadcast_arrays(above, below)
        zeros = np.zeros((*above.shape[:2], (1 << (length - 1).bit_length()) - length), np.int64)
        partial = Numbers(np.dstack([above, zeros]), np.dstack([below, zeros + 1]), INT)
        while partial.numerator.shape[2] > 1:
            partial = arithmetic.add(_every_other(partial, 0), _every_other(partial, 1))
        return partial.numerator, partial.denominator

    def leftmost(self) -> Array:
        return _first_largest(self._selected)

    def rightmost(self) -> Array:
        return self.length - 1 - _first_largest(self._selected[:, :, ::-1])

    def best(self, order: Array) -> Array:
        lowest = np.full((1, 1, 1), order.min() - 1, order.dtype)
        return _first_largest(np.where(self._selected, order, lowest))


def reduce_keys(
    node: Node, selection: SelectedKeys, operands: Sequence[Result], strict_kinds: bool
) -> Result:
    """A WIDTH or an AGGREGATE. `operands` are those after its selector."""
    if node.op is Op.WIDTH:
        return Numbers(selection.count, ONE, INT), selection.failed

    value, default, *scores = (column for column, _ in operands)
    failed = anywhere(selection.failed, *(_among(selection, failure) for _, failure in operands))
    if node.attr is Reduction.MEAN:
        result, misfit = _mean(selection, value, strict_kinds)
    else:
        result, misfit = _reduce(node.attr, selection, value, scores[0] if scores else value)
    return choose(selection.count > 0, result, default), anywhere(failed, misfit)


def _mean(selection: SelectedKeys, value: Column, strict_kinds: bool) -> Result:
    count = selection.count
    several = count > 1
    if not several.any():
        return _at(value, selection.leftmost()), NOWHERE
    failed = _among(selection, non_numbers(value))
    if strict_kinds:
        failed = failed | (value.numbers.kind == BOOL).all(axis=2, keepdims=True)
    mean: Column = arithmetic.divide(_sum(selection, value.numbers), Numbers(count, ONE, INT))
    if (count == 1).any():
        mean = choose(several, mean, _at(value, selection.leftmost()))
    return mean, failed & several


def _reduce(reduction: Reduction, selection: SelectedKeys, value: Column, score: Column) -> Result:
    if reduction is Reduction.LEFTMOST:
        return _at(value, selection.leftmost()), NOWHERE
    if reduction is Reduction.RIGHTMOST:
        return _at(value, selection.rightmost()), NOWHERE
    failed = _among(selection, non_numbers(score))
    if reduction is Reduction.SUM:
        return _sum(selection, value.numbers), failed
    order = _order(score.numbers)
    best = selection.best(-order if reduction is Reduction.MIN else order)
    if reduction is Reduction.ARGMAX:
        return _at(value, best), failed
    extreme = _at(value.numbers, best).numbers
    return Numbers(extreme.numerator, extreme.denominator, _kind(selection, value.numbers)), failed


def _sum(selection: SelectedKeys, value: Numbers) -> Numbers:
    return Numbers(*selection.sum(value), _kind(selection, value))


def _every_other(column: Numbers, start: int) -> Numbers:
    return column.rearranged(lambda array: array[:, :, start::2] if array.shape[2] > 1 else array)


def _kind(selection: SelectedKeys, value: Numbers) -> Array:
    if value.kind.shape[2] == 1:
        kind: Array = np.maximum(value.kind, INT)
        return kind
    return np.where(_among(selection, value.kind == FRACTION), FRACTION, INT)


def _order(value: Numbers) -> Array:
    """Integers that, along the keys, are ordered as the numbers are."""
    if value.denominator.shape[2] == 1:
        return value.numerator
    symbols = value.symbols
    _, ranks = np.unique(np.array(symbols.table, object), return_inverse=True)
    return ranks[symbols.codes]


def _first_largest(array: Array) -> Array:
    keys: Array = array.argmax(axis=2, keepdims=True)
    return keys


def _at(column: Column, keys: Array) -> Column:
    return column.rearranged(
        lambda array: np.take_along_axis(array, keys, axis=2) if array.shape[2] > 1 else array
    )


def _among(selection: SelectedKeys, condition: Array) -> Array:
    return selection.any_where(condition) if condition.any() else NOWHERE


def _along_keys(array: Array, length: int) -> Array:
    return np.broadcast_to(array, (*array.shape[:2], length))
