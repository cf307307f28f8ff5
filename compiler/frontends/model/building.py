"""`Model`: how a Python program makes s-ops of a `Tensor`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.model import ranges
from raspwire.compiler.frontends.model.capacity import check_weights
from raspwire.compiler.frontends.model.labels import label
from raspwire.compiler.frontends.model.settings import (
    BITS,
    CACHE_BITS,
    ROW_BITS,
    ROW_WEIGHT_BITS,
    WEIGHT_BITS,
)
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.frontends.tensors.blocks import OUTPUT, Floats
from raspwire.compiler.frontends.tensors.network import StepNetwork
from raspwire.compiler.frontends.tensors.rows import RowArithmetic
from raspwire.compiler.frontends.tensors.tensor import Tensor, step_of


class Model:
    """`output` in fixed point, for frames of up to `max_len`: by default, all its positions.

    Ranges are measured on `calibration`, an array of frames, for which random tokens can stand in.
    A frame that goes far beyond them is flagged.
    """

    def __init__(
        self,
        output: Tensor,
        *,
        max_len: int | None = None,
        calibration: ArrayLike | None = None,
        bits: int = ROW_BITS,
        weight_bits: int = ROW_WEIGHT_BITS,
        cache_bits: int = CACHE_BITS,
    ) -> None:
        if not isinstance(output, Tensor):
            raise misuse(f"a model cannot be made of {output!r:.40}", "give a Tensor")
        self._place = caller()
        self._network = network = StepNetwork(step_of(output))
        longest = network.intake.positions
        self._max_len = whole_number(
            max_len or longest or rw.max_len(), "max_len", 1, longest or 1 << 20
        )
        words = (
            whole_number(bits, "bits", BITS[0], BITS[-1]),
            whole_number(weight_bits, "weight_bits", WEIGHT_BITS[0], WEIGHT_BITS[-1]),
            whole_number(cache_bits, "cache_bits", BITS[0], BITS[-1]),
        )
        check_weights("the model", network.weights, words[1])
        if calibration is not None:
            frames = [self._checked(calibration, "the calibration")]
        elif network.intake.tokens is None:
            raise misuse("nothing tells how large a row can be", "give some frames as calibration")
        else:
            frames = ranges.drawn_frames(network, self._max_len)
        self._scales = ranges.row_scales(network, frames, *words)

    def outputs(self, token: SOp = rw.tokens) -> Vector:
        """`token` is the number of a row of the embedding. A model of rows reads `features`."""
        return self._built(token).tensors[OUTPUT].vector

    def argmax(self, token: SOp = rw.tokens) -> SOp:
        """The place of the largest output, the first of equals."""
        return self._built(token).argmax(OUTPUT)

    def in_floats(self, frames: ArrayLike) -> Floats:
        """What the outputs stand for: frames x positions x channels, in float64."""
        return self._network.in_floats(self._checked(frames, "the array"))

    def _built(self, token: SOp) -> RowArithmetic:
        arithmetic = RowArithmetic(self._scales, self._max_len, token)
        self._network.apply(arithmetic)
        if self._place is not None:
            label(arithmetic.tensors, self._place, [node_of(token)])
        return arithmetic

    def _checked(self, frames: ArrayLike, what: str) -> NDArray[Any]:
        return ranges.checked_inputs(self._network.intake, np.asarray(frames), what)
