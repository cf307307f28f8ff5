"""PyTorch's modules, as arrangements of blocks."""

from dataclasses import dataclass

from raspwire.compiler.frontends.tensors.blocks import (
    OUTPUT,
    Arithmetic,
    Attention,
    Dense,
    Floats,
    Mlp,
    Norm,
    T,
)
from raspwire.compiler.frontends.tensors.network import Intake, Network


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
class Transformer(Network):
    width: int
    embedding: Floats | None
    positions: Floats | None
    layers: tuple[EncoderLayer | AttentionLayer, ...]
    norm: Norm | None
    readout: Dense | None

    @property
    def intake(self) -> Intake:
        tables = self.embedding, self.positions
        return Intake(self.width, *(None if table is None else len(table) for table in tables))

    @property
    def weights(self) -> int:
        matrices = [self.readout]
        for layer in self.layers:
            heads = layer.attention
            matrices += [heads.queries, heads.keys, heads.values, heads.output]
            if isinstance(layer, EncoderLayer):
                matrices += [layer.mlp.first, layer.mlp.second]
        return sum(matrix.weight.size for matrix in matrices if matrix)

    def apply(self, a: Arithmetic[T]) -> T:
        x = a.rows(self.width) if self.embedding is None else a.of_token(self.embedding)
        if self.positions is not None:
            x = a.add(x, a.of_position(self.positions))
        for number, layer in enumerate(self.layers):
            x = layer.apply(a, f"layer{number}", x)
        if self.norm is not None:
            _, x = self.norm.apply(a, "norm", x)
        return a.store(OUTPUT, x if self.readout is None else a.linear(x, self.readout), alike=True)
