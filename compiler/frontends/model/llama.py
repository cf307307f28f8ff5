"""The Llama family, whatever file its weights come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.frontends.tensors.tensor import Tensor

LayerWeights = Callable[[str], Floats]
"""Gives norm1, q, k, v, o, norm2, gate, up or down."""


@dataclass(frozen=True)
class Llama:
    width: int
    hidden: int
    layers: int
    heads: int
    key_heads: int
    tokens: int
    positions: int
    head_size: int
    eps: float = 1e-5
    base: float = 10_000
    pairs: Literal["neighbours", "halves"] = "neighbours"

    @property
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        """In the order of a llama2.c checkpoint."""
        width, hidden = self.width, self.hidden
        queries, keys = self.heads * self.head_size, self.key_heads * self.head_size
        return {
            "norm1": (width,),
            "q": (queries, width),
            "k": (keys, width),
            "v": (keys, width),
            "o": (width, queries),
            "norm2": (width,),
            "gate": (hidden, width),
            "down": (width, hidden),
            "up": (hidden, width),
        }

    @property
    def weights(self) -> int:
        """In matrices. A tied read-out counts, since the last norm's gains go into it."""
        matrices = (shape for shape in self.layer_shapes.values() if len(shape) == 2)
        return (
            self.layers * sum(rows * columns for rows, columns in matrices)
            + self.tokens * self.width
        )

    def logits(
        self, embedding: Floats, layers: Sequence[LayerWeights], gains: Floats, readout: Floats
    ) -> Tensor:
        x = Tensor.of_tokens(embedding).named("embedding")
        for number, weights in enumerate(layers):
            x = self._layer(f"layer{number}", x, weights)
        return (x.rms_norm(self.eps).named("norm") * gains).linear(readout)

    def _layer(self, name: str, x: Tensor, weights: LayerWeights) -> Tensor:
        def linear(part: str, x: Tensor) -> Tensor:
            return x.linear(weights(part)).named(f"{name}.{part}")

        def normed(part: str, x: Tensor) -> Tensor:
            return x.rms_norm(self.eps).named(f"{name}.{part}") * weights(part)

        def rotated(x: Tensor) -> Tensor:
            return x.rotate(self.head_size, self.positions, base=self.base, pairs=self.pairs)

        y = normed("norm1", x)
        queries, keys, values = rotated(linear("q", y)), rotated(linear("k", y)), linear("v", y)
        heads = queries.attend(keys, values, heads=self.heads, causal=True).named(name)
        x = (x + linear("o", heads)).named(f"{name}.attended")
        y = normed("norm2", x)
        gated = (linear("gate", y).activate("silu") * linear("up", y)).named(f"{name}.gated")
        return (x + linear("down", gated)).named(f"{name}.output")
