"""Chooses the word for each channel of a tensor, and the grid for each weight."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike, NDArray

from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.tensors.blocks import INPUT, OUTPUT, Floats, Peaks
from raspwire.compiler.frontends.tensors.circuits import SoftmaxWords
from raspwire.compiler.frontends.tensors.fixed_point import FINEST_PRECISION
from raspwire.compiler.frontends.tensors.vectors import SMALLEST_PEAK, normalised_bits, word_for
from raspwire.compiler.graph.nodes import Format

_TRIAL_BITS, _TRIAL_ERROR = 12, 2.0**-6
"""At this width, rounding one tensor may move a result by this share of its usual size."""
_TOUCHY_BITS, _MARGIN_BITS = 3, 2
"""A model that needs this many more is at its worst on rare inputs, and so gets a margin."""
MOST_EXTRA_BITS = 20
_TRIAL_TOKENS, _TRIAL_LENGTH, _TRIAL_WORK = 4096, 32, 1 << 25


@dataclass(frozen=True)
class TensorScales:
    """`Formats` with one scale for each tensor and matrix. Stored builds rest on their bits."""

    setting: ClassVar[str] = "tensor"

    peaks: Peaks
    least_bits: int
    weight_bits: int

    def bits(self, name: str) -> int:
        return self.least_bits

    def words(self, name: str, size: int) -> list[Format]:
        return [word_for(name, float(self.peaks[name].max()), self.bits(name))] * size

    def norm_word(self, name: str, size: int) -> Format:
        return Format(self.bits(name) - normalised_bits(size), self.bits(name))

    def table_word(self, table: Floats) -> Format:
        return word_for("an embedding", float(abs(table).max()), self.bits(INPUT))

    def softmax_words(self, name: str, values: list[Format]) -> SoftmaxWords:
        bits = values[0].bits
        assert bits is not None
        precision = min(max(bits, self.bits(name)) - 1, FINEST_PRECISION)
        reach = [Fraction(2) ** (bits - 1 - word.frac_bits) for word in values]
        return SoftmaxWords(precision, reach, self.words(name, len(values)))

    def sizes(self, name: str, size: int) -> Floats:
        return self.peaks[name]

    def grid(self, name: str, matrix: Floats, sizes: Floats) -> ArrayLike:
        return self.weight_bits - 1 - math.frexp(abs(matrix).max())[1]


@dataclass(frozen=True)
class ChannelScales(TensorScales):
    """A scale for each channel and each row of weights, so that no outlier sets the others'."""

    setting: ClassVar[str] = "channel"

    extra: Mapping[str, int]

    def bits(self, name: str) -> int:
        return self.least_bits + self.extra[name]

    def words(self, name: str, size: int) -> list[Format]:
        return [word_for(name, float(peak), self.bits(name)) for peak in self.peaks[name]]

    def grid(self, name: str, matrix: Floats, sizes: Floats) -> ArrayLike:
        """A weight counts for what it can add to its sum, beside the largest in its row."""
        sizes, peaks = (np.maximum(x, SMALLEST_PEAK) for x in (sizes, self.peaks[name]))
        # A row that adds next to nothing needs few digits, and one whose terms cancel needs more.
        largest = np.clip((abs(matrix) * sizes).max(1), peaks / 16, peaks * 4)
        _, exponents = np.frexp(largest[:, None] / sizes)
        return np.asarray(self.weight_bits + self.extra[name] - 1 - exponents)


def extra_bits(model: Transformer, peaks: Peaks, frames: list[NDArray[Any]]) -> dict[str, int]:
    """For each tensor, how much wider than the others it must be for its errors to matter no more.

    A norm magnifies the errors of a nearly constant row, for one, and a sharp softmax those of its
    keys. So each tensor in turn is shaken by a rounding's worth, on batches of `frames`.
    """
    steps = {
        name: np.array([2.0 ** -word_for(name, peak, _TRIAL_BITS).frac_bits for peak in channels])
        for name, channels in peaks.items()
    }

    def results(shaken: str, step: Floats) -> Floats:
        random = RandomState(0)  # NumPy never changes its stream, so formats repeat.

        def shake(name: str, x: Floats, alike: bool) -> Floats:
            return x + step * random.uniform(-0.5, 0.5, x.shape) if name == shaken else x

        outputs = [model.in_floats(batch, shake) for batch in frames]
        return np.concatenate([output.reshape(-1, output.shape[-1]) for output in outputs])

    exact = results(OUTPUT, 0 * steps[OUTPUT])
    usual = np.maximum(np.median(abs(exact), axis=0), max(np.median(abs(exact)), SMALLEST_PEAK))

    @cache
    def error(name: str, extra: int) -> float:
        return float((abs(results(name, steps[name] / 2**extra) - exact) / usual).max())

    def needed(name: str, margin: int) -> int:
        extra = 0
        while extra < MOST_EXTRA_BITS and (moved := error(name, extra - margin)) > _TRIAL_ERROR:
            extra = int(min(extra + np.ceil(np.log2(moved / _TRIAL_ERROR)), MOST_EXTRA_BITS))
        return extra

    is_touchy = any(needed(name, 0) >= _TOUCHY_BITS for name in peaks if name != OUTPUT)
    return {name: needed(name, _MARGIN_BITS * (is_touchy and name != OUTPUT)) for name in peaks}


def trial_frames(
    model: Transformer, calibration: NDArray[Any] | None, peaks: Peaks
) -> list[NDArray[Any]]:
    """Batches of frames, short and long: from the calibration data, or else drawn."""
    kinds = 0 if model.embedding is None else len(model.embedding)
    # Every token if there is time, as one alone may be an outlier. Each tensor takes a few passes.
    work = len(peaks) * sum(map(len, peaks.values()))
    tokens = min(max(_TRIAL_TOKENS // len(model.layers), kinds), _TRIAL_WORK // work + 1)
    if calibration is not None:
        count = max(1, tokens // min(calibration.shape[1], _TRIAL_LENGTH))
        return [calibration[:: max(1, len(calibration) // count), :_TRIAL_LENGTH]]
    random = RandomState(0)
    longest = 8 if model.positions is None else min(len(model.positions), _TRIAL_LENGTH)
    batches: list[NDArray[Any]] = []
    for length in (min(2, longest), longest):
        shape = (tokens // length + 4, length)
        if kinds:
            batches.append(np.resize(random.permutation(max(tokens, kinds)) % kinds, shape))
            continue
        rows = random.uniform(-1, 1, (*shape, model.width))
        # A quarter of the frames are of nearly constant rows, and half of those are near 0.
        rows[::4] *= 2.0 ** -random.randint(1, 12, (len(rows[::4]), 1, 1))
        rows[::8] += random.uniform(-0.5, 0.5, (len(rows[::8]), length, 1))
        batches.append(rows * peaks[INPUT])
    return batches
