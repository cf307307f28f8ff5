"""What was read from a model file, for its owner to compare with what they trained."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from raspwire.compiler.frontends.model.formats import MOST_EXTRA_BITS, TensorScales
from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.transformer import EncoderLayer, Transformer
from raspwire.compiler.frontends.tensors.blocks import INPUT
from raspwire.compiler.frontends.tensors.network import StepNetwork
from raspwire.compiler.frontends.tensors.rows import RowScales

_NORMS = {"layer": "LayerNorm", "rms": "RMSNorm"}
_ACTIVATIONS = {"relu": "ReLU", "gelu": "GELU"}


@dataclass(frozen=True)
class Architecture:
    """None is for a part that the model lacks."""

    file: str
    tokens: int | None
    width: int
    positions: int | None
    layers: int
    heads: int
    causal: bool
    residual: bool
    feedforward: list[int] | None
    """The hidden units of each layer's MLP."""
    activation: str | None
    norm: str | None
    norm_first: bool | None
    norm_eps: float | None
    final_norm: str | None
    final_norm_eps: float | None
    readout: int | None
    """Its number of outputs."""
    tied: dict[str, str]
    """From each alias that was followed to its tensor."""
    scales: str
    bits: int
    weight_bits: int
    wider: dict[str, int]
    """The tensors that have more than `bits`."""
    warnings: list[str]
    """Where the result may not be the model's, and what would settle it."""

    def __str__(self) -> str:
        layer = f"{'causal' if self.causal else 'full'} attention with heads={self.heads}"
        if self.feedforward and self.activation:
            sizes = "/".join(map(str, dict.fromkeys(self.feedforward)))
            layer += f", {_ACTIVATIONS[self.activation]} MLP of {sizes}"
            layer += f", {_norm(self.norm, self.norm_eps)}"
            layer += " before each" if self.norm_first else " after each"
        else:
            layer += ", added to its input" if self.residual else ", no residual"
        last = _norm(self.final_norm, self.final_norm_eps) or "no last norm (final_norm=none)"
        readout = f"a read-out of {self.readout}" if self.readout else "no read-out"
        words = f"{self.bits} bits, weights {self.weight_bits}, a scale for each {self.scales}"
        wider = _some([f"{name} {bits}" for name, bits in self.wider.items()], 3)
        lines = {
            "Input": _input(self.tokens, self.width, self.positions),
            "Layers": f"{self.layers} x {layer}",
            "Output": f"{last}, {readout}",
            "Tied": _some([f"{alias} = {kept}" for alias, kept in self.tied.items()], 1),
            "Words": f"{words}; wider: {wider}" if wider else words,
        }
        return _table(self.file, lines)


@dataclass(frozen=True)
class GraphOutline:
    """Of a model whose file says what it computes, so that nothing is in doubt."""

    file: str
    tokens: int | None
    width: int
    positions: int | None
    operations: dict[str, int]
    weights: int
    outputs: int
    pooled: bool
    scales: str
    bits: int
    weight_bits: int
    cache_bits: int
    warnings: list[str]

    def __str__(self) -> str:
        words = f"{self.bits} bits, weights {self.weight_bits}, keys and values {self.cache_bits}"
        counts = ", ".join(f"{count} {kind}" for kind, count in self.operations.items())
        lines = {
            "Input": _input(self.tokens, self.width, self.positions),
            "Layers": f"{counts}; {self.weights:,} weights",
            "Output": f"{self.outputs} numbers for each {'frame' if self.pooled else 'position'}",
            "Words": f"{words}, a scale for each {self.scales}",
        }
        return _table(self.file, lines)


Description: TypeAlias = Architecture | GraphOutline


def outline_of(
    file: str, model: StepNetwork, scales: RowScales, framing: Framing, doubts: list[str]
) -> GraphOutline:
    kinds = (step.kind for step in model.steps if step.operands and not step.is_lazy)
    width, tokens, positions = model.intake
    return GraphOutline(
        file=file,
        tokens=tokens,
        width=width,
        positions=framing.length or positions,
        operations=dict(Counter(kinds)),
        weights=model.weights,
        outputs=model.output.width,
        pooled=framing.is_pooled,
        scales=scales.setting,
        bits=scales.least_bits,
        weight_bits=scales.weight_bits,
        cache_bits=scales.cache_bits,
        warnings=[f"{file}: {doubt}" for doubt in doubts],
    )


def architecture_of(
    file: str,
    model: Transformer,
    tied: Mapping[str, str],
    scales: TensorScales | RowScales,
    doubts: list[str],
) -> Architecture:
    """The layers of a model differ only in their weights, and in the size of their MLPs."""
    first = model.layers[0]
    encoders = [layer for layer in model.layers if isinstance(layer, EncoderLayer)]
    norm = encoders[0].norms[0] if encoders else None
    takes_rows = model.embedding is None
    widths = {name: scales.bits(name) for name in scales.peaks if name != INPUT or takes_rows}
    if loose := [name for name in widths if widths[name] - scales.least_bits == MOST_EXTRA_BITS]:
        doubt = f"the model magnifies errors in {loose[0]} more than wider words make up for"
        doubts = [*doubts, f"{doubt}. Check it with --expect FILE"]
    return Architecture(
        file=file,
        tokens=None if model.embedding is None else len(model.embedding),
        width=model.width,
        positions=None if model.positions is None else len(model.positions),
        layers=len(model.layers),
        heads=first.attention.softmax.heads,
        causal=first.attention.softmax.causal,
        residual=isinstance(first, EncoderLayer) or first.residual,
        feedforward=[len(layer.mlp.first.bias) for layer in encoders] or None,
        activation=encoders[0].mlp.activation if encoders else None,
        norm=norm.kind if norm else None,
        norm_first=encoders[0].norm_first if encoders else None,
        norm_eps=norm.eps if norm else None,
        final_norm=model.norm.kind if model.norm else None,
        final_norm_eps=model.norm.eps if model.norm else None,
        readout=len(model.readout.bias) if model.readout else None,
        tied=dict(tied),
        scales=scales.setting,
        bits=scales.least_bits,
        weight_bits=scales.weight_bits,
        wider={name: bits for name, bits in widths.items() if bits > scales.least_bits},
        warnings=[f"{file}: {doubt}" for doubt in doubts],
    )


def _input(tokens: int | None, width: int, positions: int | None) -> str:
    source = f"{tokens} tokens, embedded in" if tokens else "rows of"
    return f"{source} {width} numbers, {positions or 'no'} positions"


def _table(file: str, lines: Mapping[str, str]) -> str:
    rows = (f"  {title:6}  {text}" for title, text in lines.items() if text)
    return "\n".join([f"Read {file} as", *rows])


def _norm(kind: str | None, eps: float | None) -> str:
    return "" if kind is None else f"{_NORMS[kind]} (eps {eps:.3g})"


def _some(items: list[str], shown: int) -> str:
    rest = len(items) - shown
    return ", ".join(items[:shown]) + f" and {rest} more" * (rest > 0)
