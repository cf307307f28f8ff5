"""Blocks over sets of vectors: bounds on each named tensor, for every input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raspwire.compiler.frontends.tensors.blocks import (
    INPUT,
    Activation,
    Dense,
    Floats,
    NormKind,
    Softmax,
)
from raspwire.compiler.frontends.tensors.floats import activated

_LOWEST_GELU = -0.17


class Extent(NamedTuple):
    """A set of vectors. Unlike an interval for each element, it loses nothing in a linear layer."""

    size: int
    reach: Callable[[Floats], Floats]
    """For each row of its argument, a bound on the dot product with any vector of the set."""

    def box(self) -> tuple[Floats, Floats]:
        return -self.reach(-np.eye(self.size)), self.reach(np.eye(self.size))


def _box(low: Floats, high: Floats) -> Extent:
    return Extent(len(low), lambda rows: np.maximum(rows * low, rows * high).sum(1))


class BoundArithmetic:
    """The elements of an input row lie in -input_range..input_range."""

    def __init__(self, width: int, input_range: float) -> None:
        self.input = np.full(width, input_range)
        self.peaks: dict[str, Floats] = {INPUT: self.input}

    def rows(self, width: int) -> Extent:
        return _box(-self.input, self.input)

    def of_token(self, table: Floats) -> Extent:
        self.peaks[INPUT] = np.maximum(self.peaks[INPUT], abs(table).max())
        return Extent(table.shape[1], lambda rows: (rows @ table.T).max(1))

    of_position = of_token

    def add(self, x: Extent, y: Extent) -> Extent:
        return Extent(x.size, lambda rows: x.reach(rows) + y.reach(rows))

    def linear(self, x: Extent, layer: Dense) -> Extent:
        return Extent(
            len(layer.bias), lambda rows: x.reach(rows @ layer.weight) + rows @ layer.bias
        )

    def store(self, name: str, x: Extent, *, alike: bool = False) -> Extent:
        peaks = np.abs(x.box()).max(0)
        self.peaks[name] = np.full_like(peaks, peaks.max()) if alike else peaks
        return x

    def normalise(self, name: str, x: Extent, kind: NormKind, eps: float) -> Extent:
        """The squares of the elements sum to at most the size. LayerNorm's elements sum to 0."""

        def reach(rows: Floats) -> Floats:
            spread: Floats = rows.std(1) if kind == "layer" else np.sqrt((rows * rows).mean(1))
            return x.size * spread

        return self.store(name, Extent(x.size, reach), alike=True)

    def activate(self, x: Extent, activation: Activation) -> Extent:
        low, high = x.box()
        least = np.where(low < 0, _LOWEST_GELU * (activation == "gelu"), activated(low, activation))
        return _box(least, activated(np.maximum(high, 0), activation))

    def attend(
        self, name: str, queries: Extent, keys: Extent, values: Extent, softmax: Softmax
    ) -> Extent:
        """A mean of values lies in their box. To look further back would branch too often."""
        return self.store(name, _box(*values.box()))
