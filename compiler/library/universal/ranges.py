"""How large the values in a machine can grow, and so how wide its words must be."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from raspwire.compiler.errors import LimitError
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.library.universal.machine import WIDEST_WORD, Machine
from raspwire.compiler.library.universal.stack import Embedding, StackLayer, paths
from raspwire.compiler.library.universal.weights import fixed_weights


class Peak(NamedTuple):
    size: float
    where: str


class _Span(NamedTuple):
    """One of the rows, or with `is_dense` any sum of them with coefficients in [-1, 1].

    Attention takes means of such terms, which never leave their range.
    """

    rows: Floats
    is_dense: bool


def peak(machine: Machine, embedding: Embedding) -> Peak:
    """A bound, but for rounding, on every word of the loaded machine for every input."""
    scale = 1 if machine.tokens else machine.input_max
    terms = [_Span(embedding.inputs * scale, not machine.tokens)]
    if embedding.positions is not None:
        terms.append(_Span(embedding.positions, False))
    read_out = Peak(float(np.abs(embedding.read_out).max()), "the read-out")
    return max(read_out, *_peaks(fixed_weights(machine).layers, terms))


def bits_to_hold(machine: Machine, size: float) -> int:
    return machine.frac_bits + 1 + int(max(size, 1) + 2.0**-machine.frac_bits).bit_length()


@lru_cache(maxsize=4)
def word_bits(machine: Machine) -> int:
    if machine.bits:
        return machine.bits
    weights, d = fixed_weights(machine), machine.d
    # No target with weights in [-1, 1] has larger paths than the one whose weights are all 1.
    ones = np.ones((machine.heads, d, machine.k))
    skip = np.eye(d) if machine.residual else None
    largest = StackLayer(ones, ones, ones @ ones.transpose(0, 2, 1), skip)
    reach = paths([largest] * machine.layers, np.eye(d)).sum(axis=0)
    reach *= machine.input_max + machine.positions
    terms = [_Span(reach[:, None] * weights.placement, True)]
    bits = bits_to_hold(machine, max(_peaks(weights.layers, terms)).size)
    if bits > WIDEST_WORD:
        raise LimitError(
            f"to hold every target of this class takes {bits}-bit words, over {WIDEST_WORD}",
            "give --set bits: a target that does not fit them is refused when it is loaded",
        )
    return bits


def _peaks(layers: Sequence[StackLayer], terms: list[_Span]) -> list[Peak]:
    peaks = []

    def note(sizes: Floats, where: str) -> None:
        peaks.append(Peak(float(sizes.max()), where))

    note(_sizes(terms), "the embedded input")
    for depth, layer in enumerate(layers, 1):
        for weights in (*layer.query, *layer.key):
            note(_sizes(_times(terms, [weights])), f"a query or key of layer {depth}")
        branches = [*layer.value] if layer.skip is None else [*layer.value, layer.skip]
        terms = _times(terms, branches)
        sizes = _sizes(terms)
        note(sizes, f"the result of layer {depth}")
        normalised = np.full_like(sizes, math.sqrt(len(sizes)))
        if layer.norm:
            note(sizes := normalised, "a LayerNorm")
        if layer.mlp is not None:
            hidden = sizes @ np.abs(layer.mlp[0])
            sizes = sizes + hidden @ np.abs(layer.mlp[1])
            note(np.append(hidden, sizes), f"the MLP of layer {depth}")
        if layer.norm or layer.mlp is not None:
            terms = [_Span(np.diag(normalised if layer.norm else sizes), True)]
    return peaks


def _times(terms: list[_Span], branches: list[Floats]) -> list[_Span]:
    """Dense terms stay apart too: two heads may attend to different rows."""
    return [_Span(term.rows @ branch, term.is_dense) for term in terms for branch in branches]


def _sizes(terms: list[_Span]) -> Floats:
    """For each column."""
    parts = [(np.sum if term.is_dense else np.max)(np.abs(term.rows), axis=0) for term in terms]
    return np.asarray(np.sum(parts, axis=0))
