"""How large each channel of a tensor gets, by analysis or on calibration data."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.files import LARGEST_FILE
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.numpy_files import read_npy
from raspwire.compiler.frontends.tensors.blocks import Floats, Peaks
from raspwire.compiler.frontends.tensors.bounds import BoundArithmetic

_UNSEEN = 4
"""Calibration sees less of one channel than of a whole tensor, so a channel gets this much room."""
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
    seen = seen_peaks(model, inputs).items()
    return {name: np.minimum(peaks, peaks.max() / _UNSEEN) * _UNSEEN for name, peaks in seen}


def seen_peaks(model: Transformer, inputs: NDArray[Any]) -> Peaks:
    peaks: dict[str, Floats] = {}

    def note(name: str, x: Floats, alike: bool) -> Floats:
        seen = abs(x).reshape(-1, x.shape[-1]).max(0)
        seen = np.full_like(seen, seen.max()) if alike else seen
        peaks[name] = np.maximum(seen, peaks.get(name, 0))
        return x

    step = max(1, _SCORES_AT_ONCE // inputs.shape[1] ** 2)
    for start in range(0, len(inputs), step):
        model.in_floats(inputs[start : start + step], note)
    return peaks


def proven_peaks(model: Transformer, input_range: float) -> Peaks:
    """Bounds on the float model, for every input."""
    arithmetic = BoundArithmetic(model.width, input_range)
    with np.errstate(all="ignore"):
        model.apply(arithmetic)
    return arithmetic.peaks
