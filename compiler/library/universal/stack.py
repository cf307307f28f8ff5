"""A stack of attention layers. A target is one, and so is a machine with its embedding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.frontends.tensors.blocks import (
    Arithmetic,
    Attention,
    Dense,
    Floats,
    Mlp,
    Norm,
    Softmax,
    T,
)
from raspwire.compiler.frontends.tensors.floats import FloatArithmetic

_NORM = Norm("layer", eps=2**-4)
"""Its epsilon is large, so that a narrow word holds the reciprocal root."""


@dataclass(frozen=True)
class StackLayer:
    """z becomes z skip + the sum over heads of softmax(z query (z key)^T) z value."""

    query: Floats
    """heads x width x k, as is `key`."""
    key: Floats
    value: Floats
    """heads x width x width."""
    skip: Floats | None = None
    mlp: tuple[Floats, Floats] | None = None
    """(up, down): after attention, z gains relu(z up) down."""
    norm: bool = False
    """A LayerNorm with no gain or bias after attention, and another after the MLP."""

    @staticmethod
    def of_zeros(heads: int, width: int, k: int, skip: Floats | None) -> "StackLayer":
        query, key = np.zeros((2, heads, width, k))
        return StackLayer(query, key, np.zeros((heads, width, width)), skip)

    def apply(self, a: Arithmetic[T], name: str, z: T, causal: bool) -> T:
        """The result is a stored tensor."""
        terms = [] if self.skip is None else [a.linear(z, Dense.times(self.skip))]
        for head in range(self.query.shape[0]):
            query, key, value = (Dense.times(w[head]) for w in (self.query, self.key, self.value))
            attention = Attention(query, key, value, Softmax(1, causal))
            terms.append(attention.apply(a, f"{name}.head{head}", z))
        z = self._stored(a, f"{name}.attended", reduce(a.add, terms))
        if self.mlp is None:
            return z
        up, down = map(Dense.times, self.mlp)
        return self._stored(a, name, a.add(z, Mlp(up, down, "relu").apply(a, name, z)))

    def _stored(self, a: Arithmetic[T], name: str, z: T) -> T:
        return _NORM.apply(a, name, z)[1] if self.norm else a.store(name, z)


@dataclass(frozen=True)
class Embedding:
    """All that is loaded into a machine."""

    inputs: Floats
    """E: a row for each token, or for each element of an input row."""
    positions: Floats | None
    """P: a row for each position, added to the input's."""
    read_out: Floats
    """U: its rows weigh the first columns of the last layer."""

    @staticmethod
    def of(arrays: Mapping[str, Floats]) -> "Embedding":
        return Embedding(arrays["E"], arrays.get("P"), arrays["U"])

    def arrays(self) -> dict[str, Floats]:
        named = {"E": self.inputs, "P": self.positions, "U": self.read_out}
        return {name: array for name, array in named.items() if array is not None}


@dataclass(frozen=True)
class Stack:
    embedding: Embedding
    layers: Sequence[StackLayer]
    causal: bool

    def __call__(
        self, rows: Floats, lengths: NDArray[np.int64] | None = None, numpy: ModuleType = np
    ) -> Any:
        """In floating point, for frames of `rows` (one-hot for tokens) in the last two axes.

        Rows past a frame's entry in `lengths` are padding. `numpy` may be a differentiable one.
        """
        ends, a = self.embedding, FloatArithmetic(rows, lengths, numpy)
        z = a.linear(a.rows(rows.shape[-1]), Dense.times(ends.inputs))
        if ends.positions is not None:
            z = a.add(z, a.of_position(ends.positions))
        for depth, layer in enumerate(self.layers):
            z = layer.apply(a, f"layer{depth}", z, self.causal)
        return a.linear(z[..., : ends.read_out.shape[0]], Dense.times(ends.read_out))


def paths(layers: Sequence[StackLayer], last: Floats) -> Floats:
    """The columns of the input from which attention layers get all that they ever read.

    Those are every query and key, and the result times `last`, along every path of heads. Two
    stacks with the same paths compute the same function, which is the whole construction.
    """
    columns = last
    for layer in reversed(layers):
        blocks = [] if layer.skip is None else [layer.skip @ columns]
        for query, key, value in zip(layer.query, layer.key, layer.value, strict=True):
            blocks += [query, key, value @ columns]
        columns = np.hstack(blocks)
    return columns
