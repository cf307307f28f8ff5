"""PyTorch's modules, as arrangements of blocks."""

from collections.abc import Callable
from dataclasses import dataclass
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
    T,
)
from raspwire.compiler.frontends.tensors.floats import FloatArithmetic

OUTPUT = "output"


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
        x = a.rows(self.width) if self.embedding is None else a.of_token(self.embedding)
        if self.positions is not None:
            x = a.add(x, a.of_position(self.positions))
        for number, layer in enumerate(self.layers):
            x = layer.apply(a, f"layer{number}", x)
        if self.norm is not None:
            _, x = self.norm.apply(a, "norm", x)
        return a.store(OUTPUT, x if self.readout is None else a.linear(x, self.readout), alike=True)

    def in_floats(
        self, inputs: NDArray[Any], keep: Callable[[str, Floats, bool], Floats]
    ) -> Floats:
        """`inputs` are frames of rows, or of their numbers in the embedding."""
        inputs = inputs if self.embedding is None else inputs[..., None]
        with np.errstate(all="ignore"):  # What overflows is refused when formats are chosen.
            output: Floats = self.apply(FloatArithmetic(inputs, keep=keep))
        return output
