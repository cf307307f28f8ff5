"""Makes a transformer of tensors under PyTorch's names. Every tensor must find its place."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.files import HOW_TO_EXPORT
from raspwire.compiler.frontends.model.settings import ModelSettings
from raspwire.compiler.frontends.model.tidying import causal_masks, tidied, unwrapped
from raspwire.compiler.frontends.model.transformer import AttentionLayer, EncoderLayer, Transformer
from raspwire.compiler.frontends.tensors.blocks import Attention, Dense, Floats, Mlp, Norm, NormKind

_LAYER_PART = re.compile(
    r"(|.*\.)self_attn\.(?:in_proj_|out_proj\.)(?:weight|bias)"
    r"|(|.*\.)(?:linear1|linear2|norm1|norm2)\.(?:weight|bias)"
)
_ATTENTION_PART = re.compile(r"(|.*\.)(?:in_proj_|out_proj\.)(?:weight|bias)")
_NUMBER = re.compile(r"(?<![^.])\d{1,3}\.")
_NORM_PART = re.compile(r"(?:|.*\.)norm[12]\.(weight|bias)")
_EPS = {"layer": 1e-5, "rms": 2.0**-23}
"""PyTorch's defaults, for float32."""
_QUESTIONS = {
    "heads": ("the number of heads", "N"),
    "causal": ("whether attention is causal", "0|1"),
    "norm_first": ("whether the norm comes first", "0|1"),
    "norm": ("the kind of norm", "layer|rms"),
    "activation": ("the activation", "relu|gelu"),
    "residual": ("whether each attention's input is added to its result", "0|1"),
}


def transformer_of(
    tensors: Mapping[str, NDArray[Any]], aliases: Mapping[str, str], settings: ModelSettings
) -> tuple[Transformer, list[str]]:
    """The model, and a warning for each place where the tensors could mean another."""
    if settings.aliases:
        tensors = {**tensors, **{alias: tensors[kept] for alias, kept in aliases.items()}}
    plain = {unwrapped(alias): kept for alias, kept in aliases.items()}
    reader = _StateDict(tidied(tensors), plain, settings)
    if aliases and not settings.aliases:
        reader.doubts.append(
            f"the tied tensors {', '.join(list(aliases)[:4])} are left out. If the model uses "
            "them, open or build it again with --set aliases=1"
        )
    return reader.transformer(), reader.doubts


def _layer_prefixes(names: list[str], part: re.Pattern[str]) -> list[str]:
    """In order."""
    matches = filter(None, map(part.fullmatch, names))
    prefixes = sorted({match[match.lastindex or 0] for match in matches})
    numbered = [re.fullmatch(r"(|.*\.)(\d{1,3})(\.(?:.*\.)?)", prefix) for prefix in prefixes]
    if all(numbered) and len({(m[1], m[3]) for m in numbered if m}) == 1:
        return [m[0] for m in sorted(filter(None, numbered), key=lambda m: int(m[2]))]
    if len(prefixes) > 1:
        raise RaspwireError(
            f"the tensors do not tell the order of the layers {', '.join(map(repr, prefixes[:6]))}",
            f"keep one stack, named as layers.0, layers.1; or {HOW_TO_EXPORT}",
        )
    return prefixes


def _gaps(names: list[str]) -> list[str]:
    """A warning, if a Sequential has modules without tensors."""
    places = {m.string[: m.end()] for name in names for m in _NUMBER.finditer(name)}
    split = (re.fullmatch(r"(|.*\.)(\d+)\.", place) for place in places)
    before = {f"{m[1]}{at}." for m in split if m for at in range(int(m[2]))}
    if not (gaps := sorted(place[:-1] for place in before - places)):
        return []
    return [
        f"the file has no tensors for {', '.join(gaps[:6])}, taken to be Dropout. If that is an"
        f" activation or a lost layer, {HOW_TO_EXPORT}"
    ]


def _either_norm(which: str, setting: str) -> str:
    return (
        f"{which} has no bias, and is read as LayerNorm. If it is RMSNorm, give "
        f"--set {setting}=rms; if not, {setting}=layer"
    )


class _StateDict:
    def __init__(
        self,
        tensors: Mapping[str, NDArray[Any]],
        aliases: Mapping[str, str],
        settings: ModelSettings,
    ) -> None:
        self.unused, self.aliases, self.settings = dict(tensors), aliases, settings
        self.doubts = _gaps(list(tensors))
        names = list(tensors)
        self.is_encoder = any(map(_LAYER_PART.fullmatch, names))
        part = _LAYER_PART if self.is_encoder else _ATTENTION_PART
        self.prefixes = _layer_prefixes(names, part)
        if not self.prefixes:
            raise RaspwireError(
                "the file has no tensor of a MultiheadAttention or a TransformerEncoderLayer,"
                " such as in_proj_weight",
                HOW_TO_EXPORT,
            )
        # PyTorch's bias=False removes all the biases of a layer, so a lone gap is a fault.
        self.has_biases = any(name.endswith("bias") and part.fullmatch(name) for name in names)
        self.norm_parts = {match[1] for match in map(_NORM_PART.fullmatch, names) if match}

    def transformer(self) -> Transformer:
        settings = self.settings
        self._check_answers()
        first = self.prefixes[0] + "self_attn." * self.is_encoder
        width = self._peek(f"{first}in_proj_weight", None, None).shape[1]
        layer = self._encoder_layer if self.is_encoder else self._attention_layer
        layers = tuple(layer(prefix, width) for prefix in self.prefixes)
        if self.norm_parts == {"weight"} and settings.norm is None:
            self.doubts.append(_either_norm("each layer's norm", "norm"))
        norm = self._final_norm(width)

        embedding = self._table("embedding", settings.embedding, width)
        positions = self._table("positions", settings.positions, width)
        if embedding is not None:
            embedding *= settings.embedding_scale
        elif settings.embedding_scale != 1:
            raise RaspwireError("the model has no embedding", "leave out --set embedding_scale")
        readout = None
        name = self._module(settings.readout or "readout")
        if settings.readout or self.unused.keys() & {f"{name}.weight", f"{name}.bias"}:
            readout = self._dense(f"{name}.", None, width, None)
        for mask in causal_masks(self.unused):
            del self.unused[mask]
            if not settings.causal:
                self.doubts.append(f"{mask} is a causal mask, which causal=0 leaves unused")
        if self.unused:
            are_aliases = self.unused.keys() <= self.aliases.keys()
            raise RaspwireError(
                f"the model has no place for {', '.join(sorted(self.unused)[:8])}",
                "say which module is which with --set embedding=NAME, positions=NAME or"
                " readout=NAME, or leave out of the file what the forward pass does not use"
                + ", as --set aliases=0 does for second names such as these" * are_aliases
                + f". For any other model, {HOW_TO_EXPORT}",
            )
        return Transformer(width, embedding, positions, layers, norm, readout)

    def _module(self, given: str) -> str:
        """Or the one module with tensors in the Sequential of that name."""
        name = unwrapped(given).removesuffix(".weight")
        inner = [x for x in self.unused if re.fullmatch(rf"{re.escape(name)}\.\d+\.weight", x)]
        return inner[0].removesuffix(".weight") if len(inner) == 1 else name

    def _check_answers(self) -> None:
        needed = ["heads", "causal"]
        if self.is_encoder:
            needed += ["norm_first", "activation"]
            # PyTorch makes no such layer, so its norms were replaced.
            if "bias" not in self.norm_parts and (self.has_biases or not self.norm_parts):
                needed.append("norm")
        elif self.prefixes != [""]:
            needed.append("residual")
        given = [name for name in _QUESTIONS if getattr(self.settings, name) is not None]
        if missing := [name for name in needed if name not in given]:
            raise RaspwireError(
                f"the tensors do not tell {', nor '.join(_QUESTIONS[name][0] for name in missing)}",
                f"give {' '.join(f'--set {name}={_QUESTIONS[name][1]}' for name in missing)}",
            )
        allowed = [*needed, "norm" if self.is_encoder else "residual"]
        if extra := [name for name in given if name not in allowed]:
            kind = "TransformerEncoderLayer" if self.is_encoder else "MultiheadAttention"
            raise RaspwireError(f"a {kind} has no {extra[0]} to set", f"leave out --set {extra[0]}")

    def _encoder_layer(self, prefix: str, width: int) -> EncoderLayer:
        settings = self.settings
        assert settings.activation is not None
        attention = self._attention(f"{prefix}self_attn.", width)
        first = self._dense(f"{prefix}linear1.", None, width, self.has_biases)
        second = self._dense(f"{prefix}linear2.", width, len(first.bias), self.has_biases)
        kind = settings.norm or "layer"
        norm1, norm2 = (self._norm(f"{prefix}norm{n}.", width, kind, self.norm_parts) for n in "12")
        mlp = Mlp(first, second, settings.activation)
        return EncoderLayer(attention, mlp, (norm1, norm2), bool(settings.norm_first))

    def _attention_layer(self, prefix: str, width: int) -> AttentionLayer:
        return AttentionLayer(self._attention(prefix, width), bool(self.settings.residual))

    def _attention(self, prefix: str, width: int) -> Attention:
        heads = self.settings.heads
        assert heads is not None
        joined = self._dense(f"{prefix}in_proj_", 3 * width, width, self.has_biases)
        if width % heads:
            raise RaspwireError(
                f"a width of {width} cannot be split among {heads} heads",
                "give --set heads= the num_heads or nhead that the model was made with",
            )
        queries, keys, values = map(Dense, np.split(joined.weight, 3), np.split(joined.bias, 3))
        output = self._dense(f"{prefix}out_proj.", width, width, self.has_biases)
        return Attention.scaled(queries, keys, values, output, heads, bool(self.settings.causal))

    def _dense(self, prefix: str, outputs: int | None, inputs: int, biased: bool | None) -> Dense:
        weight = self._take(f"{prefix}weight", outputs, inputs)
        return Dense(weight, self._bias(prefix, len(weight), biased))

    def _final_norm(self, width: int) -> Norm | None:
        stack, kind = re.fullmatch(r"(.*)layers\.0\.", self.prefixes[0]), self.settings.final_norm
        prefix = f"{stack[1]}norm." if stack else ""
        parts = {part for part in ("weight", "bias") if stack and prefix + part in self.unused}
        if kind == "none" and parts:
            raise RaspwireError(
                f"the file has a last norm, {prefix}{max(parts)}", "leave out --set final_norm"
            )
        if kind is None and parts == self.norm_parts and parts:
            kind = self.settings.norm or "layer"
        elif kind is None and parts:
            kind = "layer"
            if "bias" not in parts:
                self.doubts.append(_either_norm("the last norm", "final_norm"))
        elif kind is None and self.settings.norm_first:
            self.doubts.append(
                "the model is read with no norm after its last layer, but one without tensors "
                "would not show in the file. If it has one, give --set final_norm=layer (or rms); "
                "if not, final_norm=none"
            )
        return None if kind is None or kind == "none" else self._norm(prefix, width, kind, parts)

    def _norm(self, prefix: str, width: int, kind: NormKind, parts: set[str]) -> Norm:
        gain = self._take(f"{prefix}weight", width) if parts else np.ones(width)
        bias = self._take(f"{prefix}bias", width) if "bias" in parts else np.zeros(width)
        eps = self.settings.layer_norm_eps
        return Norm(kind, _EPS[kind] if eps is None else eps, Dense(np.diag(gain), bias))

    def _bias(self, prefix: str, size: int, biased: bool | None) -> Floats:
        """With `biased` None, there may or may not be one."""
        name = f"{prefix}bias"
        return self._take(name, size) if biased or name in self.unused else np.zeros(size)

    def _table(self, usual: str, given: str | None, width: int) -> Floats | None:
        """An Embedding's weight, or a plain parameter or buffer, which may have a batch axis."""
        name = unwrapped(given or usual)
        if name not in self.unused:
            name = f"{self._module(name)}.weight"
        if name not in self.unused and given is None:
            return None
        if name in self.unused and len(shape := self.unused[name].shape) == 3 and 1 in shape[:2]:
            self.unused[name] = self.unused[name].squeeze(shape.index(1))
        return self._take(name, None, width)

    def _take(self, name: str, *shape: int | None) -> Floats:
        tensor = self._peek(name, *shape)
        del self.unused[name]
        return tensor

    def _peek(self, name: str, *shape: int | None) -> Floats:
        if name not in self.unused:
            raise RaspwireError(
                f"the tensor {name} is missing", f"if the file is whole, {HOW_TO_EXPORT}"
            )
        tensor = self.unused[name]
        if tensor.dtype.kind != "f":
            raise RaspwireError(f"the tensor {name} is not of floats", "save it as float32")
        sizes = zip(shape, tensor.shape, strict=False)
        if (
            tensor.ndim != len(shape)
            or not tensor.size
            or any(a not in (None, b) for a, b in sizes)
        ):
            wanted = " x ".join(str(size or "N") for size in shape)
            found = " x ".join(map(str, tensor.shape)) or "a scalar"
            raise RaspwireError(
                f"the tensor {name} is {found}, not {wanted}",
                "save the tensors of one model, as PyTorch holds them",
            )
        if len(faults := np.argwhere(~np.isfinite(tensor))):
            raise RaspwireError(
                f"the tensor {name} holds {tensor[tuple(faults[0])]} at {faults[0].tolist()}",
                "use a checkpoint from before training diverged",
            )
        return tensor.astype(np.float64)
