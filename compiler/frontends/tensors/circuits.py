"""Blocks as s-ops in fixed point."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.tensors import vectors
from raspwire.compiler.frontends.tensors.blocks import (
    INPUT,
    Activation,
    Dense,
    Floats,
    NormKind,
    Softmax,
)
from raspwire.compiler.frontends.tensors.fixed_point import softmax_attention
from raspwire.compiler.graph.nodes import Format

_GUARD_BITS = 2
"""Constants and table entries are this much finer than the sum that they go into."""
_LONGEST_MULTIPLIED_TABLE = 64
"""Up to here, a table of each product is smaller than the adders of a matrix."""


class SoftmaxWords(NamedTuple):
    precision: int
    """The fraction bits of scores, of weights, and of values over their reach."""
    reach: list[Fraction]
    """For each channel of the values, a power of two."""
    results: list[Format]


class Formats(Protocol):
    """Every choice of a scale or a width, by the name of a tensor."""

    def words(self, name: str, size: int) -> list[Format]:
        """For each channel."""

    def norm_word(self, name: str, size: int) -> Format: ...
    def table_word(self, table: Floats) -> Format: ...
    def softmax_words(self, name: str, values: list[Format]) -> SoftmaxWords: ...
    def sizes(self, name: str, size: int) -> Floats:
        """How large each channel gets."""

    def grid(self, name: str, matrix: Floats, sizes: Floats) -> ArrayLike:
        """The fraction bits of all weights or of each, from channels of `sizes` into `name`."""


@dataclass(frozen=True)
class OneWord:
    """The `Formats` in which all tensors are alike. The results of heads keep their precision."""

    word: Format
    precision: int
    weight_frac_bits: int

    def words(self, name: str, size: int) -> list[Format]:
        return [self.word] * size

    def norm_word(self, name: str, size: int) -> Format:
        return self.word

    def table_word(self, table: Floats) -> Format:
        return self.word

    def softmax_words(self, name: str, values: list[Format]) -> SoftmaxWords:
        size = len(values)
        return SoftmaxWords(self.precision, [Fraction(1)] * size, [Format(self.precision)] * size)

    def sizes(self, name: str, size: int) -> Floats:
        return np.ones(size)

    def grid(self, name: str, matrix: Floats, sizes: Floats) -> ArrayLike:
        return self.weight_frac_bits


class Stored(NamedTuple):
    vector: Vector
    words: list[Format]
    """For each channel. They differ in scale, but not in width."""


class _Addend(NamedTuple):
    """`matrix @ source` for a vector, or the column of `matrix` that an s-op picks."""

    source: Vector | SOp
    matrix: Floats
    sizes: Floats
    """The peak of each element of the vector."""


@dataclass(frozen=True)
class Affine:
    """Not built until it is stored, so that gains, residuals and linear layers become one."""

    terms: tuple[_Addend, ...]
    constant: Floats
    stored: Stored | None = None

    @staticmethod
    def of(vector: Vector, sizes: Floats, stored: Stored | None = None) -> "Affine":
        size = len(vector)
        return Affine((_Addend(vector, np.eye(size), sizes),), np.zeros(size), stored)

    def built(self) -> Stored:
        assert self.stored is not None
        return self.stored


class CircuitArithmetic:
    """`token` is the number of a row of the embedding."""

    def __init__(self, formats: Formats, max_len: int, token: SOp = rw.tokens) -> None:
        self.formats, self.max_len, self.token = formats, max_len, token
        self.tensors: dict[str, Stored] = {}

    def argmax(self, name: str) -> SOp:
        return vectors.argmax(self.tensors[name].vector)

    def given(self, vector: Vector) -> Affine:
        """An input that the caller has built."""
        return Affine.of(vector, self.formats.sizes(INPUT, len(vector)))

    def rows(self, width: int) -> Affine:
        return self.given(rw.features(width))

    def of_token(self, table: Floats) -> Affine:
        return self._picked(self.token, table)

    def of_position(self, table: Floats) -> Affine:
        return self._picked(rw.indices, table[: self.max_len])

    def _picked(self, index: SOp, table: Floats) -> Affine:
        count, width = table.shape
        if count <= _LONGEST_MULTIPLIED_TABLE:
            return Affine((_Addend(index, table.T, np.ones(count)),), np.zeros(width))
        frac_bits = [self.formats.table_word(table).frac_bits] * width
        return Affine.of(_looked_up(table.T, index, frac_bits), abs(table).max(0))

    def add(self, x: Affine, y: Affine) -> Affine:
        return Affine(x.terms + y.terms, x.constant + y.constant)

    def linear(self, x: Affine, layer: Dense) -> Affine:
        terms = tuple(term._replace(matrix=layer.weight @ term.matrix) for term in x.terms)
        return Affine(terms, layer.weight @ x.constant + layer.bias)

    def store(self, name: str, x: Affine, *, alike: bool = False) -> Affine:
        words = self.formats.words(name, len(x.constant))
        frac_bits = [word.frac_bits + _GUARD_BITS for word in words]
        parts, constant = [], x.constant
        for source, matrix, sizes in x.terms:
            if isinstance(source, SOp):  # A table holds the constant for nothing.
                parts.append(_looked_up(matrix + constant[:, None], source, frac_bits))
                constant = 0 * constant
            else:
                grid = self.formats.grid(name, matrix, sizes)
                parts.append(vectors.product(matrix, source, grid))
        if constant.any():
            parts.insert(0, Vector(map(vectors.on_grid, constant, frac_bits)))
        return self._named(name, Vector(map(vectors.cast, sum(parts[1:], parts[0]), words)), words)

    def _named(self, name: str, vector: Vector, words: list[Format]) -> Affine:
        self.tensors[name] = Stored(vector, words)
        return Affine.of(vector, self.formats.sizes(name, len(vector)), self.tensors[name])

    def normalise(self, name: str, x: Affine, kind: NormKind, eps: float) -> Affine:
        vector, words = x.built()
        word = self.formats.norm_word(name, len(vector))
        result = vectors.normalise(vector, words[0], word.frac_bits, kind, eps)
        return self._named(name, result, [word] * len(vector))

    def activate(self, x: Affine, activation: Activation) -> Affine:
        pairs = zip(*x.built(), strict=True)
        result = Vector(vectors.activate(one, activation, word.frac_bits) for one, word in pairs)
        return Affine.of(result, x.terms[0].sizes)

    def attend(
        self, name: str, queries: Affine, keys: Affine, values: Affine, softmax: Softmax
    ) -> Affine:
        (q, _), (k, _), (v, value_words) = queries.built(), keys.built(), values.built()
        precision, reach, words = self.formats.softmax_words(name, value_words)
        visible = rw.key(rw.indices) <= rw.indices if softmax.causal else True
        v = Vector(vectors.scaled(x, 1 / size) for x, size in zip(v, reach, strict=True))
        mixed: list[SOp] = []
        heads = zip(*(split_heads(x, softmax.heads) for x in (q, k, v)), strict=True)
        for query, key, value in heads:
            score = vectors.scaled(query.dot(rw.key(key)), Fraction(softmax.scale))
            mixed.extend(
                softmax_attention(
                    visible, score, value, precision, keys=self.max_len, base_two=softmax.base_two
                )
            )
        results = map(vectors.scaled, mixed, reach)
        return self._named(name, Vector(map(vectors.cast, results, words)), words)


def split_heads(x: Vector, count: int) -> list[Vector]:
    size = len(x) // count
    return [x[start : start + size] for start in range(0, len(x), size)]


def _looked_up(columns: Floats, index: SOp, frac_bits: list[int]) -> Vector:
    rows = zip(columns, frac_bits, strict=True)
    return Vector(rw.lookup([vectors.on_grid(x, bits) for x in row], index) for row, bits in rows)
