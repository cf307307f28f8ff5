"""The parts of a transformer, each with its forward pass in whatever arithmetic it is given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Activation: TypeAlias = Literal["relu", "gelu"]
Curve: TypeAlias = Literal[Activation, "gelu_tanh", "silu", "tanh", "sigmoid"]
NormKind: TypeAlias = Literal["layer", "rms"]
Pooling: TypeAlias = Literal["mean", "first", "max"]
Channels: TypeAlias = NDArray[np.int64]

INPUT = "input"
"""Names what enters a model: its rows, or those that it looks up."""

OUTPUT = "output"
QUERIES, KEYS, VALUES = ".queries", ".keys", ".values"
"""End the names of attention's operands. The last two are kept for every position."""

CENTRED = ".centred"
"""Ends the name of what a LayerNorm divides."""

Peaks: TypeAlias = Mapping[str, Floats]
"""The largest magnitude in each channel of INPUT and of each named tensor."""

T = TypeVar("T")


@dataclass(frozen=True)
class Dense:
    """`weight @ x + bias`: as in PyTorch, a row of weights for each output."""

    weight: Floats
    bias: Floats

    @staticmethod
    def times(matrix: Floats) -> "Dense":
        """`x @ matrix`."""
        return Dense(matrix.T, np.zeros(matrix.shape[1]))


@dataclass(frozen=True)
class Softmax:
    """Each head weights its slice of the values by e^(query . key), or by 2^(query . key)."""

    heads: int
    causal: bool
    base_two: bool = False
    scale: float = 1
    """A factor on each score."""


class Arithmetic(Protocol[T]):
    """`T` stands for a vector at each position. What has a name is held in a format of its own, and
    nothing else is rounded but weights."""

    def rows(self, width: int) -> T:
        """The input of a model with no embedding."""

    def of_token(self, table: Floats) -> T: ...
    def of_position(self, table: Floats) -> T: ...
    def add(self, x: T, y: T) -> T: ...
    def linear(self, x: T, layer: Dense) -> T: ...
    def store(self, name: str, x: T, *, alike: bool = False) -> T:
        """Channels that are to be compared with each other are held `alike`."""

    # The operands of these come from `store`.
    def normalise(self, name: str, x: T, kind: NormKind, eps: float) -> T:
        """With no gain or bias."""

    def activate(self, x: T, activation: Activation) -> T: ...
    def attend(self, name: str, queries: T, keys: T, values: T, softmax: Softmax) -> T: ...


class FullArithmetic(Arithmetic[T], Protocol[T]):
    """For models that are graphs of any shape."""

    def scale(self, x: T, gains: Floats, biases: Floats) -> T: ...
    def pick(self, x: T, channels: Channels) -> T: ...

    # The operands of these come from `store`.
    def activate(self, x: T, activation: Curve) -> T: ...
    def multiply(self, x: T, y: T) -> T: ...
    def join(self, parts: Sequence[T]) -> T: ...
    def pool(self, x: T, pooling: Pooling) -> T:
        """Over the positions so far."""


@dataclass(frozen=True)
class Norm:
    kind: NormKind
    eps: float
    affine: Dense | None = None
    """Its gain and bias."""

    def apply(self, a: Arithmetic[T], name: str, x: T) -> tuple[T, T]:
        """`x` as it was stored, and the result."""
        x = a.store(f"{name}.input", x, alike=True)
        result = a.normalise(name, x, self.kind, self.eps)
        return x, result if self.affine is None else a.linear(result, self.affine)


@dataclass(frozen=True)
class Attention:
    queries: Dense
    keys: Dense
    values: Dense
    softmax: Softmax
    output: Dense | None = None

    @staticmethod
    def scaled(
        queries: Dense, keys: Dense, values: Dense, output: Dense, heads: int, causal: bool
    ) -> "Attention":
        """With scores over the root of a head's size. That and log2(e) go into the queries."""
        scale = math.log2(math.e) / math.sqrt(len(queries.bias) / heads)
        queries = Dense(scale * queries.weight, scale * queries.bias)
        return Attention(queries, keys, values, Softmax(heads, causal, base_two=True), output)

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        queries = a.store(name + QUERIES, a.linear(x, self.queries))
        keys = a.store(name + KEYS, a.linear(x, self.keys))
        values = a.store(name + VALUES, a.linear(x, self.values))
        mixed = a.attend(f"{name}.heads", queries, keys, values, self.softmax)
        return mixed if self.output is None else a.linear(mixed, self.output)


@dataclass(frozen=True)
class Mlp:
    first: Dense
    second: Dense
    activation: Activation

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        hidden = a.store(f"{name}.linear1", a.linear(x, self.first))
        return a.linear(a.activate(hidden, self.activation), self.second)
