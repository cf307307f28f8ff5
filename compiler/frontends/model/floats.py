"""The model in float64, as PyTorch computes it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.library.layers import Activation, Dense, Floats, NormKind

INPUT = "input"
"""Names what enters the model: its rows, or those that it looks up."""

Peaks: TypeAlias = Mapping[str, Floats]
"""The largest magnitude in each channel of INPUT and of each named tensor."""


def float_tensors(
    model: Transformer,
    inputs: NDArray[Any],
    change: Callable[[str, Floats], Floats] = lambda name, x: x,
) -> dict[str, Floats]:
    """Each named tensor, by frame, position and element. `inputs` are embedding rows' numbers, or
    the rows themselves. INPUT and each tensor pass through `change`."""
    return _Floats(inputs, change).after(model).tensors


def float_peaks(model: Transformer, inputs: NDArray[Any]) -> Peaks:
    floats = _Floats(inputs, lambda name, x: x).after(model)
    peaks = {INPUT: np.full(model.width, floats.input_peak)}
    for name, tensor in floats.tensors.items():
        peaks[name] = abs(tensor).max((0, 1))
        if name in floats.alike:
            peaks[name][:] = peaks[name].max()
    return peaks


def activated(x: Floats, activation: Activation) -> Floats:
    result: Floats = np.maximum(x, 0) if activation == "relu" else x * ndtr(x)
    return result


class _Floats:
    def __init__(self, inputs: NDArray[Any], change: Callable[[str, Floats], Floats]) -> None:
        self.inputs, self.change = inputs, change
        self.tensors: dict[str, Floats] = {}
        self.alike: set[str] = set()
        self.input_peak = 0.0

    def after(self, model: Transformer) -> "_Floats":
        with np.errstate(all="ignore"):  # What overflows is refused when formats are chosen.
            model.apply(self)
        return self

    def rows(self) -> Floats:
        return self._entering(self.inputs.astype(np.float64))

    def of_token(self, table: Floats) -> Floats:
        return self._entering(table.take(self.inputs, axis=0))

    def of_position(self, table: Floats) -> Floats:
        return self._entering(table[: self.inputs.shape[1]])

    def _entering(self, x: Floats) -> Floats:
        self.input_peak = max(self.input_peak, abs(x).max())
        return self.change(INPUT, x)

    def add(self, x: Floats, y: Floats) -> Floats:
        return x + y

    def linear(self, x: Floats, layer: Dense) -> Floats:
        return x @ layer.weight.T + layer.bias

    def store(self, name: str, x: Floats, *, alike: bool = False) -> Floats:
        if alike:
            self.alike.add(name)
        self.tensors[name] = self.change(name, x)
        return self.tensors[name]

    def normalise(self, name: str, x: Floats, kind: NormKind, eps: float) -> Floats:
        if kind == "layer":
            x = x - x.mean(-1, keepdims=True)
        spread = np.sqrt((x * x).mean(-1, keepdims=True) + eps)
        return self.store(name, x / np.where(spread, spread, 1), alike=True)

    def activate(self, x: Floats, activation: Activation) -> Floats:
        return activated(x, activation)

    def attend(
        self, name: str, queries: Floats, keys: Floats, values: Floats, heads: int, causal: bool
    ) -> Floats:
        q, k, v = (np.stack(np.split(x, heads, axis=-1)) for x in (queries, keys, values))
        scores = np.log(2) * q @ k.swapaxes(-1, -2)
        if causal:
            scores = np.where(np.tri(scores.shape[-1], dtype=bool), scores, -np.inf)
        return self.store(name, np.concatenate(softmax(scores, axis=-1) @ v, axis=-1))
