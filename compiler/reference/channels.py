"""The operations over the channels of one position. Here the first axis is the channel."""

import math
from collections.abc import Sequence

import numpy as np

from raspwire.compiler.graph.nodes import Coefficients
from raspwire.compiler.reference import integers
from raspwire.compiler.reference.columns import FRACTION, INT, Numbers
from raspwire.compiler.reference.integers import Array, magnitude, single


class Unlike(Exception):
    """Some channel is not a number over a constant denominator."""


def stacked(parts: Sequence[tuple[Numbers, int]]) -> Numbers:
    """Each part has as many channels as it says."""

    def joined(arrays: list[Array]) -> Array:
        if all(array.size == 1 and array.item() == arrays[0].item() for array in arrays):
            return arrays[0]
        rest = np.broadcast_shapes(*(array.shape[1:] for array in arrays))
        counts = (count for _, count in parts)
        return np.concatenate(
            [np.broadcast_to(x, (count, *rest)) for x, count in zip(arrays, counts, strict=True)]
        )

    kind = joined([part.kind for part, _ in parts])
    above, below = [x.numerator for x, _ in parts], [x.denominator for x, _ in parts]
    if any(part.size > 1 for part in below):
        return Numbers(joined(above), joined(below), kind)
    common = math.lcm(*(part.item() for part in below))
    scales = (single(common // part.item()) for part in below)
    return Numbers(joined(list(map(integers.multiply, above, scales))), single(common), kind)


class WeightMatrix:
    def __init__(self, rows: Sequence[tuple[Coefficients, Sequence[int]]], columns: int) -> None:
        """Each row comes with the column of each of its weights."""
        self._below = math.lcm(*(weights.denominator for weights, _ in rows))
        exact = np.zeros((len(rows), columns), object)
        self._reads = np.zeros(exact.shape, bool)
        for row, (weights, places) in enumerate(rows):
            scale = self._below // weights.denominator
            np.add.at(exact[row], list(places), np.array(weights.numerators, object) * scale)
            self._reads[row, places] = True
        self._gain = int(abs(exact).sum(1).max())
        self._matrix = integers.holding(self._gain, exact)
        self._is_whole = np.array([weights.is_whole for weights, _ in rows]).reshape(-1, 1, 1)

    def times(self, x: Numbers) -> Numbers:
        if x.denominator.size > 1:
            raise Unlike

        def product(matrix: Array, array: Array) -> Array:
            whole = np.broadcast_to(array, (matrix.shape[1], *array.shape[1:]))
            return np.tensordot(matrix, whole, 1)

        bound = max(1, self._gain) * max(1, magnitude(x.numerator))
        above = product(*(integers.holding(bound, part) for part in (self._matrix, x.numerator)))
        kind = FRACTION
        if self._is_whole.any():
            stays_whole = self._is_whole & ~product(self._reads, x.kind == FRACTION)
            kind = np.where(stays_whole, INT, FRACTION)
        return Numbers(above, single(self._below * x.denominator.item()), kind)
