"""Undoes what training tools leave in a state dict, so that it has PyTorch's plain names."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.files import HOW_TO_SAVE

Tensors: TypeAlias = dict[str, NDArray[Any]]

_WRAPPERS = re.compile(
    r"(?<![^.])(?:_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.|^module\."
)
_QUERIES = re.compile(r"(|.*\.)q_proj([._])weight")
_FACTORS = {"_mask": "_orig", "_scale": ""}
"""Pruning and FP8 keep a weight as a product: from the ending of one factor to the other's."""


def unwrapped(name: str) -> str:
    """Without what `torch.compile` and the data-parallel wrappers add."""
    while (shorter := _WRAPPERS.sub("", name)) != name:
        name = shorter
    return name


def tidied(saved: Mapping[str, NDArray[Any]]) -> Tensors:
    tensors = {unwrapped(name): tensor for name, tensor in saved.items()}
    if len(tensors) < len(saved):
        raise RaspwireError("the file has tensors both inside a wrapper and outside", HOW_TO_SAVE)
    _multiply_factors(tensors)
    for match in filter(None, map(_QUERIES.fullmatch, list(tensors))):
        _join_projections(tensors, match[1], match[2])
    return tensors


def causal_masks(tensors: Tensors) -> list[str]:
    """The names of buffers that tell later positions from the rest, by whatever two values."""

    def is_causal(tensor: NDArray[Any]) -> bool:
        square = tensor.squeeze()
        if square.ndim != 2 or square.shape != square.T.shape:
            return False
        is_seen = np.tri(len(square), dtype=bool)
        return np.array_equal(square == square[0, 0], is_seen) and bool(
            (square[~is_seen] == square[0, 1]).all()
        )

    return [name for name, x in tensors.items() if not name.endswith("weight") and is_causal(x)]


def _multiply_factors(tensors: Tensors) -> None:
    for name in list(tensors):
        for ending, other in _FACTORS.items():
            stem = name.removesuffix(ending)
            if stem != name and stem.endswith(("weight", "bias")) and stem + other in tensors:
                factor, weight = tensors[name], tensors[stem + other]
                shapes = weight.shape, (*weight.shape[:1], 1)[: weight.ndim]
                if weight.dtype.kind == "f" and (factor.size == 1 or factor.shape in shapes):
                    del tensors[name], tensors[stem + other]
                    tensors[stem] = weight.astype(np.float64) * factor


def _join_projections(tensors: Tensors, prefix: str, separator: str) -> None:
    """What does not fit is left as it is, to be refused by name."""
    names = [f"{prefix}{part}_proj{separator}weight" for part in "qkv"]
    shapes = {tensors[name].shape if name in tensors else () for name in names}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 2 or f"{prefix}in_proj_weight" in tensors:
        return
    tensors[f"{prefix}in_proj_weight"] = np.concatenate([tensors.pop(name) for name in names])
    for part in ("weight", "bias"):
        if f"{prefix}o_proj.{part}" in tensors and f"{prefix}out_proj.{part}" not in tensors:
            tensors[f"{prefix}out_proj.{part}"] = tensors.pop(f"{prefix}o_proj.{part}")
    # Each is a Linear of its own, and some models give only some of them a bias.
    names, zeros = [f"{prefix}{part}_proj.bias" for part in "qkv"], np.zeros(shape[0])
    biases = [tensors.get(name, zeros) for name in names]
    has_any = not tensors.keys().isdisjoint([*names, f"{prefix}out_proj.bias"])
    if separator == "." and has_any and all(bias.shape == zeros.shape for bias in biases):
        tensors[f"{prefix}in_proj_bias"] = np.concatenate([tensors.pop(x, zeros) for x in names])
        tensors.setdefault(f"{prefix}out_proj.bias", zeros)
