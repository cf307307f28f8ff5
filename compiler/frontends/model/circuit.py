"""The model as s-ops in fixed point."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.model.floats import INPUT
from raspwire.compiler.frontends.model.formats import TensorScales, format_for
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.graph.nodes import Format
from raspwire.compiler.library import layers
from raspwire.compiler.library.fixed_point import FINEST_PRECISION, softmax_attention
from raspwire.compiler.library.layers import Activation, Dense, Floats, NormKind

_GUARD_BITS = 2
"""Constants and table entries are this much finer than the sum that they go into."""
_LONGEST_MULTIPLIED_TABLE = 64
"""Up to here, a table of each product is smaller than the adders of a matrix."""


class Stored(NamedTuple):
    vector: Vector
    words: list[Format]
    """For each channel. They differ in scale, but not in width."""


def fixed_tensors(
    model: Transformer, token: SOp, scales: TensorScales, max_len: int
) -> Mapping[str, Stored]:
    """Each named tensor. `token` is the number of a row of the embedding, if there is one."""
    arithmetic = _Fixed(model.width, token, scales, max_len)
    model.apply(arithmetic)
    return arithmetic.tensors


def argmax(scores: Vector) -> SOp:
    """Of equal scores, the first."""

    def best(first: int, count: int) -> tuple[SOp, SOp]:
        if count == 1:
            return scores[first], SOp(node_of(first))
        half = 1 << (count - 1).bit_length() - 1
        (left, left_at), (right, right_at) = best(first, half), best(first + half, count - half)
        is_right = left < right
        return rw.where(is_right, right, left), rw.where(is_right, right_at, left_at)

    return best(0, len(scores))[1]


class _Term(NamedTuple):
    """`matrix @ source` for a vector, or the column of `matrix` that an s-op picks."""

    source: Vector | SOp
    matrix: Floats
    sizes: Floats
    """The peak of each element of the vector."""


@dataclass(frozen=True)
class _Sum:
    """Not built until it is stored, so that gains, residuals and linear layers become one."""

    terms: tuple[_Term, ...]
    constant: Floats
    name: str | None = None
    """Of the stored tensor that it is."""

    @staticmethod
    def of(vector: Vector, sizes: Floats, name: str | None = None) -> "_Sum":
        return _Sum((_Term(vector, np.eye(len(vector)), sizes),), np.zeros(len(vector)), name)


class _Fixed:
    def __init__(self, width: int, token: SOp, scales: TensorScales, max_len: int) -> None:
        self.width, self.token, self.scales, self.max_len = width, token, scales, max_len
        self.tensors: dict[str, Stored] = {}

    def rows(self) -> _Sum:
        return _Sum.of(rw.features(self.width), self.scales.peaks[INPUT])

    def of_token(self, table: Floats) -> _Sum:
        return self._picked(self.token, table)

    def of_position(self, table: Floats) -> _Sum:
        return self._picked(rw.indices, table[: self.max_len])

    def _picked(self, index: SOp, table: Floats) -> _Sum:
        if len(table) <= _LONGEST_MULTIPLIED_TABLE:
            return _Sum((_Term(index, table.T, np.ones(len(table))),), np.zeros(self.width))
        word = format_for("an embedding", float(abs(table).max()), self.scales.bits(INPUT))
        return _Sum.of(_looked_up(table.T, index, [word.frac_bits] * self.width), abs(table).max(0))

    def add(self, x: _Sum, y: _Sum) -> _Sum:
        return _Sum(x.terms + y.terms, x.constant + y.constant)

    def linear(self, x: _Sum, layer: Dense) -> _Sum:
        terms = tuple(term._replace(matrix=layer.weight @ term.matrix) for term in x.terms)
        return _Sum(terms, layer.weight @ x.constant + layer.bias)

    def store(self, name: str, x: _Sum, *, alike: bool = False) -> _Sum:
        words = self.scales.words(name)
        frac_bits = [word.frac_bits + _GUARD_BITS for word in words]
        parts, constant = [], x.constant
        for source, matrix, sizes in x.terms:
            if isinstance(source, SOp):  # A table holds the constant for nothing.
                parts.append(_looked_up(matrix + constant[:, None], source, frac_bits))
                constant = 0 * constant
            else:
                parts.append(layers.product(matrix, source, self.scales.grid(name, matrix, sizes)))
        return self._cast(name, sum(parts, Vector(map(layers.on_grid, constant, frac_bits))))

    def _cast(self, name: str, x: Vector) -> _Sum:
        words = self.scales.words(name)
        return self._named(name, Vector(map(layers.cast, x, words)), words)

    def _named(self, name: str, vector: Vector, words: list[Format]) -> _Sum:
        self.tensors[name] = Stored(vector, words)
        return _Sum.of(vector, self.scales.peaks[name], name)

    def _stored(self, x: _Sum) -> Stored:
        assert x.name is not None
        return self.tensors[x.name]

    def normalise(self, name: str, x: _Sum, kind: NormKind, eps: float) -> _Sum:
        (vector, words), bits = self._stored(x), self.scales.bits(name)
        frac_bits = bits - layers.normalised_bits(len(vector))
        result = layers.normalise(vector, words[0], frac_bits, kind, eps)
        return self._named(name, result, [Format(frac_bits, bits)] * len(vector))

    def activate(self, x: _Sum, activation: Activation) -> _Sum:
        pairs = zip(*self._stored(x), strict=True)
        result = Vector(layers.activate(one, activation, word.frac_bits) for one, word in pairs)
        return _Sum.of(result, x.terms[0].sizes)

    def attend(
        self, name: str, queries: _Sum, keys: _Sum, values: _Sum, heads: int, causal: bool
    ) -> _Sum:
        (q, _), (k, _), (v, words) = map(self._stored, (queries, keys, values))
        assert values.name is not None
        bits = self.scales.bits(values.name)
        precision = min(max(bits, self.scales.bits(name)) - 1, FINEST_PRECISION)
        # Softmax wants values within -1..1.
        reach = Vector(Fraction(2) ** (bits - 1 - word.frac_bits) for word in words)
        selector = rw.key(rw.indices) <= rw.indices if causal else True
        size = len(v) // heads
        mixed: list[SOp] = []
        for head in (slice(start, start + size) for start in range(0, len(v), size)):
            score = q[head].dot(rw.key(k[head]))
            result = softmax_attention(
                selector, score, v[head] / reach[head], precision, keys=self.max_len, base_two=True
            )
            mixed.extend(result)
        return self._cast(name, Vector(mixed) * reach)


def _looked_up(columns: Floats, index: SOp, frac_bits: list[int]) -> Vector:
    rows = zip(columns, frac_bits, strict=True)
    return Vector(rw.lookup([layers.on_grid(x, bits) for x in row], index) for row, bits in rows)
