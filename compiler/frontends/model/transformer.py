"""A transformer's weights, and its forward pass in whatever arithmetic it is given."""

import math
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from raspwire.compiler.library.fixed_point import LOG2_E
from raspwire.compiler.library.layers import Activation, Dense, Floats, NormKind

OUTPUT = "output"

T = TypeVar("T")


class Arithmetic(Protocol[T]):
    """`T` stands for a vector at each position. What has a name is held in a format of its own."""

    def rows(self) -> T:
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
    def attend(self, name: str, queries: T, keys: T, values: T, heads: int, causal: bool) -> T:
        """Each head weights its slice of the values by 2^(query . key)."""


@dataclass(frozen=True)
class Norm:
    kind: NormKind
    gain: Floats
    bias: Floats
    eps: float

    def apply(self, a: Arithmetic[T], name: str, x: T) -> tuple[T, T]:
        """`x` as it was stored, and the result."""
        x = a.store(f"{name}.input", x, alike=True)
        normalised = a.normalise(name, x, self.kind, self.eps)
        return x, a.linear(normalised, Dense(np.diag(self.gain), self.bias))


@dataclass(frozen=True)
class Attention:
    queries: Dense
    keys: Dense
    values: Dense
    output: Dense
    heads: int
    causal: bool

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        scale = LOG2_E / math.sqrt(len(self.queries.bias) / self.heads)
        scaled = Dense(scale * self.queries.weight, scale * self.queries.bias)
        queries = a.store(f"{name}.queries", a.linear(x, scaled))
        keys = a.store(f"{name}.keys", a.linear(x, self.keys))
        values = a.store(f"{name}.values", a.linear(x, self.values))
        mixed = a.attend(f"{name}.heads", queries, keys, values, self.heads, self.causal)
        return a.linear(mixed, self.output)


@dataclass(frozen=True)
class Mlp:
    first: Dense
    second: Dense
    activation: Activation

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        hidden = a.store(f"{name}.linear1", a.linear(x, self.first))
        return a.linear(a.activate(hidden, self.activation), self.second)


@dataclass(frozen=True)
class EncoderLayer:
    attention: Attention
    mlp: Mlp
    norms: tuple[Norm, Norm]
    norm_first: bool

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        parts: tuple[Attention | Mlp, ...] = self.attention, self.mlp
        for number, (part, norm) in enumerate(zip(parts, self.norms, strict=True), 1):
            norm_name = f"{name}.norm{number}"
            if self.norm_first:
                x, normalised = norm.apply(a, norm_name, x)
                x = a.add(x, part.apply(a, name, normalised))
            else:
                _, x = norm.apply(a, norm_name, a.add(x, part.apply(a, name, x)))
        return x


@dataclass(frozen=True)
class AttentionLayer:
    attention: Attention
    residual: bool

    def apply(self, a: Arithmetic[T], name: str, x: T) -> T:
        x = a.store(f"{name}.input", x)
        result = self.attention.apply(a, name, x)
        return a.add(x, result) if self.residual else result


@dataclass(frozen=True)
class Transformer:
    width: int
    embedding: Floats | None
    positions: Floats | None
    layers: tuple[EncoderLayer | AttentionLayer, ...]
    norm: Norm | None
    readout: Dense | None

    def apply(self, a: Arithmetic[T]) -> T:
        x = a.rows() if self.embedding is None else a.of_token(self.embedding)
        if self.positions is not None:
            x = a.add(x, a.of_position(self.positions))
        for number, layer in enumerate(self.layers):
            x = layer.apply(a, f"layer{number}", x)
        if self.norm is not None:
            _, x = self.norm.apply(a, "norm", x)
        return a.store(OUTPUT, x if self.readout is None else a.linear(x, self.readout), alike=True)
