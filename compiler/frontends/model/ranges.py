"""How large each channel of a tensor gets, by analysis or on calibration data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.files import LARGEST_FILE
from raspwire.compiler.frontends.model.floats import INPUT, Peaks, activated, float_peaks
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.numpy_files import read_npy
from raspwire.compiler.library.layers import Activation, Dense, Floats, NormKind

_UNSEEN = 4
"""Calibration sees less of one channel than of a whole tensor, so a channel gets this much room."""
_LOWEST_GELU = -0.17
_SCORES_AT_ONCE = 1 << 20


def calibration_inputs(model: Transformer, path: Path) -> NDArray[Any]:
    inputs = read_npy(path)
    if inputs.nbytes > LARGEST_FILE:
        raise LimitError(f"{path} is over the limit of {LARGEST_FILE} bytes", "save fewer frames")
    if model.embedding is None:
        wanted = f"frames x positions x {model.width} finite numbers"
        fits = inputs.ndim == 3 and inputs.shape[2] == model.width and inputs.dtype.kind in "iuf"
        fits = fits and bool(np.isfinite(inputs).all())
    else:
        wanted = f"frames x positions integers from 0 to {len(model.embedding) - 1}"
        fits = inputs.ndim == 2 and inputs.dtype.kind in "iu"
        fits = fits and bool(((inputs >= 0) & (inputs < len(model.embedding))).all())
    if not fits or not inputs.size:
        raise RaspwireError(
            f"{path} holds {inputs.dtype} of shape {inputs.shape}, which is not this model's input",
            f"save {wanted}",
        )
    if model.positions is not None and inputs.shape[1] > len(model.positions):
        raise RaspwireError(
            f"the frames in {path} are longer than the model's {len(model.positions)} positions",
            "save shorter frames",
        )
    return inputs


def measured_peaks(model: Transformer, inputs: NDArray[Any]) -> Peaks:
    peaks: dict[str, Floats] = {}
    step = max(1, _SCORES_AT_ONCE // inputs.shape[1] ** 2)
    for start in range(0, len(inputs), step):
        for name, seen in float_peaks(model, inputs[start : start + step]).items():
            peaks[name] = np.maximum(seen, peaks.get(name, 0))
    return {name: np.minimum(seen, seen.max() / _UNSEEN) * _UNSEEN for name, seen in peaks.items()}


def proven_peaks(model: Transformer, input_range: float) -> Peaks:
    """Bounds on the float model, for every input."""
    arithmetic = _Extents(model.width, input_range)
    with np.errstate(all="ignore"):
        model.apply(arithmetic)
    return arithmetic.peaks


class _Extent(NamedTuple):
    """A set of vectors. Unlike an interval for each element, it loses nothing in a linear layer."""

    size: int
    reach: Callable[[Floats], Floats]
    """For each row of its argument, a bound on the dot product with any vector of the set."""

    def box(self) -> tuple[Floats, Floats]:
        return -self.reach(-np.eye(self.size)), self.reach(np.eye(self.size))


def _box(low: Floats, high: Floats) -> _Extent:
    return _Extent(len(low), lambda rows: np.maximum(rows * low, rows * high).sum(1))


class _Extents:
    def __init__(self, width: int, input_range: float) -> None:
        self.input = np.full(width, input_range)
        self.peaks: dict[str, Floats] = {INPUT: self.input}

    def rows(self) -> _Extent:
        return _box(-self.input, self.input)

    def of_token(self, table: Floats) -> _Extent:
        self.peaks[INPUT] = np.maximum(self.peaks[INPUT], abs(table).max())
        return _Extent(table.shape[1], lambda rows: (rows @ table.T).max(1))

    of_position = of_token

    def add(self, x: _Extent, y: _Extent) -> _Extent:
        return _Extent(x.size, lambda rows: x.reach(rows) + y.reach(rows))

    def linear(self, x: _Extent, layer: Dense) -> _Extent:
        return _Extent(
            len(layer.bias), lambda rows: x.reach(rows @ layer.weight) + rows @ layer.bias
        )

    def store(self, name: str, x: _Extent, *, alike: bool = False) -> _Extent:
        peaks = np.abs(x.box()).max(0)
        self.peaks[name] = np.full_like(peaks, peaks.max()) if alike else peaks
        return x

    def normalise(self, name: str, x: _Extent, kind: NormKind, eps: float) -> _Extent:
        """The squares of the elements sum to at most the size. LayerNorm's elements sum to 0."""

        def reach(rows: Floats) -> Floats:
            spread: Floats = rows.std(1) if kind == "layer" else np.sqrt((rows * rows).mean(1))
            return x.size * spread

        return self.store(name, _Extent(x.size, reach), alike=True)

    def activate(self, x: _Extent, activation: Activation) -> _Extent:
        low, high = x.box()
        least = np.where(low < 0, _LOWEST_GELU * (activation == "gelu"), activated(low, activation))
        return _box(least, activated(np.maximum(high, 0), activation))

    def attend(
        self, name: str, queries: _Extent, keys: _Extent, values: _Extent, heads: int, causal: bool
    ) -> _Extent:
        """A mean of values lies in their box. To look further back would branch too often."""
        return self.store(name, _box(*values.box()))
