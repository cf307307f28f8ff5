"""Blocks as s-ops for an array of multipliers: one scale for each tensor and each row of weights.

Hardware in time has a unit for each distinct formula, so every channel of a tensor gets the same
operations, and every layer the same few formulas.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, NamedTuple

import numpy as np

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.sops import make, node_of
from raspwire.compiler.frontends.tensors import lookups
from raspwire.compiler.frontends.tensors.blocks import (
    CENTRED,
    KEYS,
    QUERIES,
    VALUES,
    Channels,
    Curve,
    Dense,
    Floats,
    NormKind,
    Peaks,
    Pooling,
    Softmax,
)
from raspwire.compiler.frontends.tensors.circuits import Stored, split_heads
from raspwire.compiler.frontends.tensors.fixed_point import LOG2_E
from raspwire.compiler.frontends.tensors.vectors import argmax, cast, normalised_bits, word_for
from raspwire.compiler.graph.nodes import Coefficients, Format, Op

_GUARD_BITS = 2
_ROW_SHIFTS = 8
"""The rows of a matrix have at most this many scales, which keeps the array's shifter small."""
_OUTLYING_BITS, _MOST_LIFT = 5, 16
_SPREAD_ROOM = 4
"""A norm takes rows this many times smaller or larger than any that were measured."""


@dataclass(frozen=True)
class RowScales:
    setting: ClassVar[str] = "row"

    peaks: Peaks
    spreads: Mapping[str, tuple[float, float]]
    """For each norm, the least and the greatest number that it divided by."""
    least_bits: int
    weight_bits: int
    cache_bits: int

    def bits(self, name: str) -> int:
        return self.cache_bits if name.endswith((KEYS, VALUES)) else self.least_bits

    def word(self, name: str) -> Format:
        """Wide words can spare more for the inputs that were not measured."""
        bits = self.bits(name)
        return word_for(
            name, float(self.peaks[name].max()), bits, 4 if bits > 15 else 2 if bits > 11 else 1.25
        )

    def lifts(self, name: str) -> Channels:
        """The further fraction bits of each channel: none, unless outliers set the tensor's scale.

        A channel that was seldom large may yet be, so none is lifted above the median one, but for
        the small keys that may meet outlying queries, and the reverse.
        """
        peaks, (stem, dot, part) = self.peaks[name], name.rpartition(".")
        other = self.peaks.get(stem + {QUERIES: KEYS, KEYS: QUERIES}.get(dot + part, "?"))
        meets_outliers = other is not None and _lifts(other, np.median(other)).any()
        return _lifts(peaks, 0 if meets_outliers else np.median(peaks))

    @property
    def embedding_bits(self) -> int:
        """A block RAM's word has 9 bits, or else 18."""
        return self.weight_bits if self.weight_bits <= 9 else max(self.weight_bits, self.least_bits)

    @property
    def index_bits(self) -> int:
        """A table fills a block RAM at most, unless the words are wider than a multiplier."""
        return max(min(self.least_bits - 4, 10), self.least_bits - 8, 5)


class _Share(NamedTuple):
    """(weights @ vector) * factor, or with one weight for each channel, their plain product."""

    vector: Vector
    weights: Floats
    factor: SOp | Vector | None = None
    word: Format | None = None
    """Of vector * factor, where that is known."""
    lifts: Channels | int = 0
    """For each channel of the vector, its fraction bits beyond the word's."""

    @property
    def is_plain(self) -> bool:
        return self.factor is None and self.weights.ndim == 1 and bool((self.weights == 1).all())


@dataclass(frozen=True)
class Pending:
    """Not built until it is stored."""

    shares: tuple[_Share, ...]
    constant: Floats
    word: Format | None = None
    """Set if it is built, and is just the vector of its one share."""

    @staticmethod
    def of(
        vector: Vector,
        word: Format | None,
        factor: SOp | Vector | None = None,
        lifts: Channels | int = 0,
    ) -> "Pending":
        size = len(vector)
        share = _Share(vector, np.ones(size), factor, word, np.broadcast_to(lifts, size))
        return Pending((share,), np.zeros(size), word if factor is None else None)

    def built(self) -> tuple[Vector, Format]:
        assert self.word is not None
        return self.shares[0].vector, self.word


class RowArithmetic:
    """`token` is the number of a row of the embedding."""

    def __init__(
        self, scales: RowScales, max_len: int, token: SOp = rw.tokens, row: Format | None = None
    ) -> None:
        """`row` is the word of an input row's elements."""
        self.scales, self.max_len, self.token, self.row = scales, max_len, token, row
        self.tensors: dict[str, Stored] = {}
        self._ranked: dict[str, Vector] = {}
        self._columns: dict[tuple[int, lookups.Table], SOp] = {}

    def argmax(self, name: str) -> SOp:
        """It need not wait for a norm, whose scale is positive and changes no order."""
        return argmax(self._ranked.get(name, self.tensors[name].vector))

    def rows(self, width: int) -> Pending:
        return Pending.of(rw.features(width), self.row)

    def of_token(self, table: Floats) -> Pending:
        return self._picked(self.token, table, self.scales.embedding_bits)

    def of_position(self, table: Floats) -> Pending:
        bits = min(self.scales.least_bits, self.scales.index_bits + 3)
        return self._picked(rw.indices, table[: self.max_len], bits)

    def _picked(self, index: SOp, table: Floats, bits: int) -> Pending:
        word = Format(int(_finest_grid(abs(table).max(), bits)), bits)
        keys = [(id(index), lookups.on_a_grid(column, word.frac_bits)) for column in table.T]
        columns = (self._columns.setdefault(key, lookups.looked_up(key[1], index)) for key in keys)
        return Pending.of(Vector(columns), word)

    def add(self, x: Pending, y: Pending) -> Pending:
        return Pending(x.shares + y.shares, x.constant + y.constant)

    def scale(self, x: Pending, gains: Floats, biases: Floats) -> Pending:
        shares = tuple(share._replace(weights=(share.weights.T * gains).T) for share in x.shares)
        return Pending(shares, x.constant * gains + biases)

    def pick(self, x: Pending, channels: Channels) -> Pending:
        def picked(vector: Vector) -> Vector:
            return Vector(vector[channel] for channel in channels.tolist())

        shares = (
            _Share(
                vector if weights.ndim == 2 else picked(vector),
                weights[channels],
                picked(factor) if isinstance(factor, Vector) else factor,
                word,
                lifts if weights.ndim == 2 else np.asarray(lifts)[channels],
            )
            for vector, weights, factor, word, lifts in x.shares
        )
        return replace(x, shares=tuple(shares), constant=x.constant[channels])

    def join(self, parts: Sequence[Pending]) -> Pending:
        return Pending.of(Vector(element for x in parts for element in x.built()[0]), None)

    def multiply(self, x: Pending, y: Pending) -> Pending:
        return Pending.of(x.built()[0], None, y.built()[0])

    def linear(self, x: Pending, layer: Dense) -> Pending:
        matrix, gains = layer.weight, np.diag(layer.weight)
        if np.array_equal(matrix, np.diag(gains)):
            return self.scale(x, gains, layer.bias)
        if len(x.shares) > 1 and all(share.is_plain for share in x.shares):
            first, *rest = (share.vector for share in x.shares)
            x = replace(Pending.of(sum(rest, first), None), constant=x.constant)
        shares = (
            share._replace(weights=matrix @ w if (w := share.weights).ndim == 2 else matrix * w)
            for share in x.shares
        )
        return Pending(tuple(shares), matrix @ x.constant + layer.bias)

    def store(self, name: str, x: Pending, *, alike: bool = False) -> Pending:
        word = self.scales.word(name)
        if x.word is not None and (x.word.bits or 0) <= (word.bits or 0):
            return self._named(name, *x.built(), x.shares[0].lifts)
        lifts = self.scales.lifts(name) * (not alike)
        parts = [self._value(share, lifts) for share in x.shares]
        if x.constant.any():
            bias = Vector(
                lookups.on_a_grid(x.constant, word.frac_bits + int(lifts.max()) + _GUARD_BITS)
            )
            parts.append((bias, None))
        elif len(parts) == 1 and isinstance(parts[0][1], SOp):
            self._ranked[name] = parts[0][0]
        first, *rest = (vector if factor is None else vector * factor for vector, factor in parts)
        return self._named(name, _rounded(sum(rest, first), word, lifts), word, lifts)

    def _value(self, share: _Share, result_lifts: Channels) -> tuple[Vector, SOp | Vector | None]:
        """Two things to multiply."""
        vector, weights, factor, word, lifts = share
        if weights.ndim == 2:
            return _product(weights, vector, lifts, result_lifts, self.scales.weight_bits), factor
        if (weights == 1).all():
            return vector, factor
        if factor is not None and word is not None:  # Both multipliers then have narrow operands.
            vector, factor = _rounded(vector * factor, word, lifts), None
        grid = int(_finest_grid(abs(weights).max(), self.scales.least_bits))
        return vector * Vector(lookups.on_a_grid(weights, grid)), factor

    def _named(self, name: str, vector: Vector, word: Format, lifts: Channels | int = 0) -> Pending:
        self.tensors[name] = Stored(vector, _lifted(word, lifts, len(vector)))
        return Pending.of(vector, word, lifts=lifts)

    def normalise(self, name: str, x: Pending, kind: NormKind, eps: float) -> Pending:
        """The scale is applied after the next matrix, so that the array need not wait for it."""
        vector, word = x.built()
        size, bits = len(vector), self.scales.least_bits
        lifts = x.shares[0].lifts if kind == "rms" else 0
        if kind == "layer":
            word = self.scales.word(name + CENTRED)
            share = lookups.on_a_grid(np.array([1 / size]), bits - 2 + size.bit_length())[0]
            mean = cast(vector.sum() * share, Format(word.frac_bits + _GUARD_BITS))
            vector, _ = self._named(name + CENTRED, cast(vector - mean, word), word).built()
        (floor,) = lookups.on_a_grid(np.array([size * eps]), 2 * word.frac_bits)
        least, most = self.scales.spreads[name]
        least = max(least / _SPREAD_ROOM, math.sqrt(eps), 2.0**-word.frac_bits / size)
        span = size * least**2, size * max(most * _SPREAD_ROOM, least) ** 2
        squares = (vector * vector).sum() + floor
        scale = lookups.inverse_root(squares, 2, math.sqrt(size), span, self.scales.index_bits)
        node_of(scale).name = "norm_scale"
        return Pending.of(vector, Format(bits - normalised_bits(size), bits), scale, lifts)

    def activate(self, x: Pending, activation: Curve) -> Pending:
        vector, word = x.built()
        assert word.bits is not None
        reach_bits = word.bits - 1 - word.frac_bits
        result = lookups.curved(vector, activation, reach_bits, self.scales.index_bits)
        lifts = x.shares[0].lifts
        if activation in ("tanh", "sigmoid"):
            word, lifts = Format(word.bits - 2, word.bits), 0
        result = result if activation == "relu" else _rounded(result, word, lifts)
        return Pending.of(result, word, lifts=lifts)

    def attend(
        self, name: str, queries: Pending, keys: Pending, values: Pending, softmax: Softmax
    ) -> Pending:
        index_bits, word = self.scales.index_bits, self.scales.word(name)
        rate = softmax.scale * (1 if softmax.base_two else LOG2_E)
        visible = rw.key(rw.indices) <= rw.indices if softmax.causal else True
        operands = queries.built()[0], _at_keys(keys.built()[0]), _at_keys(values.built()[0])
        mixed: list[SOp] = []
        for query, key, value in zip(
            *(split_heads(x, softmax.heads) for x in operands), strict=True
        ):
            score = cast((query * key).sum(), Format(lookups.score_bits(rate, index_bits)))
            peak = rw.aggregate(visible, score, reduction="max")
            weight = lookups.decay(peak - score, rate, index_bits)
            # With a constant in it, this is the formula of a norm, and shares its circuit.
            total = rw.aggregate(visible, weight, reduction="sum") + lookups.least_weight(
                index_bits
            )
            scale = lookups.inverse_root(total, 1, 1, (1, self.max_len), index_bits)
            mixed.extend(rw.aggregate(visible, value * weight, reduction="sum") * scale)
        lifts = self.scales.lifts(name)
        return self._named(name, _rounded(Vector(mixed), word, lifts), word, lifts)

    def pool(self, x: Pending, pooling: Pooling) -> Pending:
        vector, word = x.built()
        so_far = rw.key(rw.indices) <= rw.indices
        if pooling == "max":
            return Pending.of(rw.aggregate(so_far, vector, reduction="max"), word)
        if pooling == "first":
            is_first = rw.key(rw.where(rw.indices == 0, 1, 0))
            first = rw.aggregate(so_far, rw.key(vector) * is_first, reduction="sum")
            return Pending.of(first, None)
        shares = lookups.on_a_grid(1 / np.arange(1, self.max_len + 1), self.scales.least_bits - 2)
        total = rw.aggregate(so_far, vector, reduction="sum")
        return Pending.of(total, None, lookups.looked_up(shares, rw.indices))


def _lifts(peaks: Floats, least: float | np.floating) -> Channels:
    usual = np.maximum(peaks, least)
    lifts = np.frexp(peaks.max() / np.where(usual > 0, usual, np.inf))[1] - 1
    return np.where(lifts >= _OUTLYING_BITS, np.minimum(lifts - 1, _MOST_LIFT), 0)


def _lifted(word: Format, lifts: Channels | int, size: int) -> list[Format]:
    return [
        Format(word.frac_bits + lift, word.bits) for lift in np.broadcast_to(lifts, size).tolist()
    ]


def _rounded(x: Vector, word: Format, lifts: Channels | int) -> Vector:
    return Vector(map(cast, x, _lifted(word, lifts, len(x))))


def _at_keys(x: Vector) -> Vector:
    """Heads that share a key share its node, and so its place in the cache."""
    at_key = {node: rw.key(SOp(node)) for node in dict.fromkeys(map(node_of, x))}
    return Vector(at_key[node_of(element)] for element in x)


def _finest_grid(peak: Floats | float, bits: int) -> Channels:
    """The most fraction bits with which `peak` rounds into a signed word."""
    return np.asarray(-np.frexp(np.asarray(peak) / (2 ** (bits - 1) - 0.5))[1])


def _product(
    matrix: Floats, x: Vector, lifts: Channels | int, result_lifts: Channels, bits: int
) -> Vector:
    """The weights that fit `bits` are those of the operands' integers."""
    matrix = np.ldexp(matrix, -np.asarray(lifts))
    peaks = np.ldexp(abs(matrix).max(1), result_lifts)
    grids = (
        _finest_grid(np.maximum(peaks, peaks.max() / 2 ** (_ROW_SHIFTS - 1)), bits) + result_lifts
    )
    steps = np.rint(np.ldexp(matrix, grids[:, None])).astype(int) << lifts
    nodes = list(map(node_of, x))

    def dot(row: list[int], grid: int) -> SOp:
        step = Fraction(2) ** -grid
        weights = Coefficients(tuple(w * step.numerator for w in row), step.denominator)
        return SOp(make(Op.DOT, *nodes, attr=weights))

    return Vector(map(dot, steps.tolist(), grids.tolist()))
