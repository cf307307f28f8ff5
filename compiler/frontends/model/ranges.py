"""How large each channel of a tensor gets, by analysis or on calibration data."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.files import LARGEST_FILE
from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.numpy_files import read_npy
from raspwire.compiler.frontends.tensors.blocks import CENTRED, INPUT, Channels, Floats, Peaks
from raspwire.compiler.frontends.tensors.bounds import BoundArithmetic
from raspwire.compiler.frontends.tensors.network import Intake, Network
from raspwire.compiler.frontends.tensors.rows import RowScales

_UNSEEN = 4
"""Calibration sees less of one channel than of a whole tensor, so a channel gets this much room."""
_SCORES_AT_ONCE, _TOKENS_AT_ONCE = 1 << 20, 1 << 14
_DRAWN_TOKENS, _LONGEST_DRAWN, _TRIED_TOKENS = 2048, 128, 512


def calibration_inputs(intake: Intake, path: Path, framing: Framing) -> NDArray[Any]:
    inputs = read_npy(path)
    if inputs.nbytes > LARGEST_FILE:
        raise LimitError(f"{path} is over the limit of {LARGEST_FILE} bytes", "save fewer frames")
    longest = (
        framing.length if framing.is_exact else intake.positions and intake.positions - framing.lead
    )
    rows = framing.as_rows(inputs) if inputs.size else inputs
    return framing.padded(checked_inputs(intake._replace(positions=longest), rows, str(path)))


def checked_inputs(intake: Intake, inputs: NDArray[Any], what: str) -> NDArray[Any]:
    if intake.tokens is None:
        wanted = f"frames x positions x {intake.width} finite numbers"
        fits = inputs.ndim == 3 and inputs.shape[2] == intake.width and inputs.dtype.kind in "iuf"
        fits = fits and bool(np.isfinite(inputs).all())
    else:
        wanted = f"frames x positions integers from 0 to {intake.tokens - 1}"
        fits = inputs.ndim == 2 and inputs.dtype.kind in "iu"
        fits = fits and bool(((inputs >= 0) & (inputs < intake.tokens)).all())
    if not fits or not inputs.size:
        raise RaspwireError(
            f"{what} holds {inputs.dtype} of shape {inputs.shape}, which is not this model's input",
            f"save {wanted}",
        )
    if intake.positions is not None and inputs.shape[1] > intake.positions:
        raise RaspwireError(
            f"the frames in {what} are longer than the model's {intake.positions} positions",
            "save shorter frames",
        )
    return inputs


def drawn_frames(model: Network, max_len: int, input_range: float = 1) -> list[NDArray[Any]]:
    """Batches to stand in for calibration data: long frames, and many that have only begun."""
    random = RandomState(0)  # NumPy never changes its stream, so formats repeat.
    width, tokens, _ = model.intake
    lengths = min(max_len, 2), min(max_len, _LONGEST_DRAWN)
    shapes = [(_DRAWN_TOKENS // length, length) for length in lengths]
    if tokens is None:
        rows = (random.uniform(-2, 2, (*shape, width)).clip(-1, 1) for shape in shapes)
        return [x * random.uniform(0, 2, (len(x), 1, 1)).clip(0, 1) * input_range for x in rows]
    return [np.arange(tokens)[:, None], *(random.randint(0, tokens, shape) for shape in shapes)]


def row_scales(
    model: Network, batches: list[NDArray[Any]], bits: int, weight_bits: int, cache_bits: int
) -> RowScales:
    peaks: dict[str, Floats] = {}
    spreads: dict[str, tuple[float, float]] = {}

    def note(name: str, x: Floats, alike: bool = True) -> Floats:
        seen = abs(x).reshape(-1, x.shape[-1]).max(None if name == INPUT else 0)
        peaks[name] = np.maximum(seen, peaks.get(name, 0))
        return x

    def note_spread(name: str, x: Floats, spread: Floats) -> None:
        note(name + CENTRED, x)
        least, most = spreads.get(name, (math.inf, 0))
        spreads[name] = min(least, float(spread.min())), max(most, float(spread.max()))

    for inputs in batches:
        for piece in _pieces(inputs):
            model.in_floats(piece, note, note_spread)
    return RowScales(peaks, spreads, bits, weight_bits, min(bits, cache_bits))


def rounding_error(model: Network, scales: RowScales, frames: NDArray[Any]) -> float:
    """How far the tensors' words alone move the float model's outputs, as a share of their peak."""

    def rounded(name: str, x: Floats, alike: bool) -> Floats:
        if x.ndim == 2:  # A table of positions, which is as fine as it needs to be.
            return x
        frac_bits: Channels | int = scales.word(name).frac_bits
        if name != INPUT:
            frac_bits += scales.lifts(name) * (not alike)
        elif model.intake.tokens:
            frac_bits += 2 + scales.embedding_bits - scales.least_bits  # A table needs no headroom.
        return np.asarray(np.ldexp(np.rint(np.ldexp(x, frac_bits)), -frac_bits))

    some = frames[:: 1 + len(frames) * frames.shape[1] // _TRIED_TOKENS]
    exact = model.in_floats(some)
    return float(abs(model.in_floats(some, rounded) - exact).max() / (abs(exact).max() or 1))


def _pieces(inputs: NDArray[Any]) -> Iterator[NDArray[Any]]:
    length = inputs.shape[1]
    step = max(1, min(_SCORES_AT_ONCE // length**2, _TOKENS_AT_ONCE // length))
    return (inputs[start : start + step] for start in range(0, len(inputs), step))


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

    for piece in _pieces(inputs):
        model.in_floats(piece, note)
    return peaks


def proven_peaks(model: Transformer, input_range: float) -> Peaks:
    """Bounds on the float model, for every input."""
    arithmetic = BoundArithmetic(model.width, input_range)
    with np.errstate(all="ignore"):
        model.apply(arithmetic)
    return arithmetic.peaks
