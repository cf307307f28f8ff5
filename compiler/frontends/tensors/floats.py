"""Blocks in float64: what they mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.frontends.tensors.blocks import (
    INPUT,
    Channels,
    Curve,
    Dense,
    Floats,
    NormKind,
    Pooling,
    Softmax,
)


@dataclass(frozen=True)
class FloatArithmetic:
    """Over arrays whose last two axes are the position and the channel."""

    inputs: NDArray[Any]
    """For a model of tokens, the one channel holds the number of a row of the embedding."""
    lengths: NDArray[np.int64] | None = None
    """Of each frame. Positions past it are padding."""
    numpy: ModuleType = np
    """It may be a differentiable one."""
    keep: Callable[[str, Floats, bool], Floats] = lambda name, x, alike: x
    """INPUT and each named tensor pass through it."""
    note_spread: Callable[[str, Floats, Floats], object] = lambda name, x, spread: None
    """Is told what each norm divides, and by what."""

    def rows(self, width: int) -> Any:
        return self.store(INPUT, np.asarray(self.inputs, np.float64), alike=True)

    def of_token(self, table: Floats) -> Any:
        return self.store(INPUT, table[self.inputs[..., 0]], alike=True)

    def of_position(self, table: Floats) -> Any:
        return self.store(INPUT, table[: self.inputs.shape[-2]], alike=True)

    def add(self, x: Any, y: Any) -> Any:
        return x + y

    def scale(self, x: Any, gains: Floats, biases: Floats) -> Any:
        return x * gains + biases

    def pick(self, x: Any, channels: Channels) -> Any:
        return x[..., channels]

    def multiply(self, x: Any, y: Any) -> Any:
        return x * y

    def join(self, parts: Sequence[Any]) -> Any:
        frames = np.zeros((*self.inputs.shape[:-1], 1))
        return np.concatenate([part + frames for part in parts], axis=-1)

    def pool(self, x: Any, pooling: Pooling) -> Any:
        if pooling == "mean":
            return np.cumsum(x, axis=-2) / np.arange(1, x.shape[-2] + 1)[:, None]
        if pooling == "max":
            return np.maximum.accumulate(x, axis=-2)
        return np.broadcast_to(x[..., :1, :], x.shape)

    def linear(self, x: Any, layer: Dense) -> Any:
        """As one product of matrices, which is several times faster than one for each frame."""
        product = (x.reshape(-1, x.shape[-1]) @ layer.weight.T).reshape(*x.shape[:-1], -1)
        return product + layer.bias if layer.bias.any() else product

    def store(self, name: str, x: Any, *, alike: bool = False) -> Any:
        return self.keep(name, x, alike)

    def normalise(self, name: str, x: Any, kind: NormKind, eps: float) -> Any:
        numpy = self.numpy
        if kind == "layer":
            x = x - numpy.mean(x, axis=-1, keepdims=True)
        spread = numpy.sqrt(numpy.mean(x**2, axis=-1, keepdims=True) + eps)
        self.note_spread(name, x, spread)
        return self.store(name, x / numpy.where(spread == 0, 1, spread), alike=True)

    def activate(self, x: Any, activation: Curve) -> Any:
        return activated(x, activation, self.numpy)

    def attend(self, name: str, queries: Any, keys: Any, values: Any, softmax: Softmax) -> Any:
        numpy, length = self.numpy, queries.shape[-2]
        hidden = np.triu(np.full((length, length), -np.inf if softmax.causal else 0.0), 1)
        if self.lengths is not None:
            hidden = np.where(np.arange(length) < self.lengths[:, None, None], hidden, -np.inf)

        def head(q: Any, k: Any, v: Any) -> Any:
            scores = q @ numpy.swapaxes(k, -1, -2) + hidden
            # Any offset cancels, and one that has been rounded has no gradient to compute.
            weights = numpy.exp(scores - numpy.floor(numpy.max(scores, axis=-1, keepdims=True)))
            return (weights / numpy.sum(weights, axis=-1, keepdims=True)) @ v

        rate = softmax.scale * (math.log(2) if softmax.base_two else 1)
        whole = queries if rate == 1 else rate * queries, keys, values
        if softmax.heads == 1:  # Training would pay for the gradients of a split.
            return self.store(name, head(*whole))
        parts = (numpy.split(x, softmax.heads, axis=-1) for x in whole)
        return self.store(name, numpy.concatenate(list(map(head, *parts)), axis=-1))


def activated(x: Any, activation: Curve, numpy: ModuleType = np) -> Any:
    if activation == "relu":
        return numpy.maximum(x, 0)
    if activation == "tanh":
        return numpy.tanh(x)
    if activation == "gelu_tanh":
        return x * (1 + numpy.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    if activation in ("sigmoid", "silu"):
        return (1 + numpy.tanh(x / 2)) / 2 * (x if activation == "silu" else 1)
    from scipy.special import ndtr  # SciPy is slow to import.

    return x * ndtr(x)
