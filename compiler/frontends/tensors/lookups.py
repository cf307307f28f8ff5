"""Smooth functions from one small table each, for circuits in which latency counts.

`index_bits` sets both the length of a table and the precision of its entries. A table is one object
wherever it is used, so that hardware holds it once.
"""

import math
from fractions import Fraction
from functools import cache

import numpy as np

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.operations import Value
from raspwire.compiler.frontends.python.sops import lift, operation
from raspwire.compiler.frontends.tensors.blocks import Curve, Floats
from raspwire.compiler.frontends.tensors.floats import activated
from raspwire.compiler.graph.nodes import Op

Table = tuple[int | Fraction, ...]

_TWO, _HALF = Fraction(2), Fraction(1, 2)
_LONGEST_DECAY = 8
"""Index bits. A longer table would be a block RAM."""
_GUARD_BITS = 2
_FEWEST_STAGES = 3
"""Enough for most norms and sums of weights, which can then share one circuit."""
_SETTLED = {"gelu": 2, "gelu_tanh": 2, "silu": 3, "tanh": 2, "sigmoid": 3}
"""Past 2 to this power, the curve is as good as straight."""


def looked_up(table: Table, index: Value) -> Value:
    result: Value = lift(operation(Op.LOOKUP, table), index)
    return result


def on_a_grid(values: Floats, frac_bits: int) -> Table:
    step = _TWO**-frac_bits
    return tuple(int(steps) * step for steps in np.rint(np.ldexp(values, frac_bits)).tolist())


def inverse_root(x: SOp, root: int, top: float, span: tuple[float, float], index_bits: int) -> SOp:
    """top / x^(1/root). The frame is flagged if `x` is far outside `span`, and never inside it.

    `x` is shifted down by whole powers of 2^root until it indexes the table, and the entry is
    shifted up by what was left.
    """
    first, last = (math.floor(math.log2(end) / root) for end in span)
    stages = max(_FEWEST_STAGES, (last - first).bit_length())
    first -= ((1 << stages) - 1 - (last - first)) // 2
    index = rw.floor(x * _TWO ** (index_bits - root * (first + 1)))
    least = 1 << index_bits - root
    index = rw.require((index >= least) & (index < least << (root << stages)), index)
    shifts = []
    for stage in reversed(range(stages)):
        is_large = index >= least << (root << stage)
        index = rw.where(is_large, index // (1 << (root << stage)), index)
        shifts.append((is_large, stage))
    exponent = math.ceil(math.log2(top))
    result = looked_up(_inverse_roots(root, top / 2**exponent, index_bits), index)
    for is_large, stage in shifts:
        result = rw.where(is_large, result, result * (1 << (1 << stage)))
    return result * _TWO ** (exponent - first - index_bits - ((1 << stages) - 1))


@cache
def _inverse_roots(root: int, top: float, index_bits: int) -> Table:
    size = 1 << index_bits
    middles = (np.arange(size) + 0.5) / (size >> root)
    return tuple(
        np.minimum(np.rint(size * top / middles ** (1 / root)), size - 1).astype(int).tolist()
    )


def score_bits(rate: float, index_bits: int) -> int:
    """The fraction bits of scores, if a difference of 1 halves a weight `rate` times."""
    # Scores that are scaled before they index a table are rounded twice.
    return _index_grid(rate, index_bits) + _GUARD_BITS * (index_bits > _LONGEST_DECAY)


def least_weight(index_bits: int) -> Fraction:
    return _TWO ** -_weight_bits(index_bits)


def _index_grid(rate: float, index_bits: int) -> int:
    return math.floor(math.log2((rate * (1 << index_bits) - rate) / (_weight_bits(index_bits) + 1)))


def decay(gap: SOp, rate: float, index_bits: int) -> SOp:
    """2^(-rate * gap), for a gap on the grid of `score_bits`. The gap must not be negative."""
    size = 1 << index_bits
    if index_bits <= _LONGEST_DECAY:
        index = rw.floor(gap * _TWO ** score_bits(rate, index_bits))
        return looked_up(_decays(rate, index_bits), rw.where(index < size, index % size, size - 1))
    # Whole halvings are shifts, which leaves a short table: attention has one in each lane.
    frac_bits, (mantissa, exponent) = _index_grid(1, index_bits), math.frexp(rate)
    factor = round(math.ldexp(mantissa, index_bits)) * _TWO ** (exponent - index_bits + frac_bits)
    index = rw.floor(gap * factor + _HALF)
    steps = looked_up(_halving(frac_bits, _weight_bits(index_bits) + 1), index % (1 << frac_bits))
    for stage in range(index_bits - frac_bits):
        is_halved = index // (1 << frac_bits + stage) % 2 == 1
        steps = rw.where(is_halved, steps // (1 << (1 << stage)), steps)
    return rw.where(index < size, (steps + 1) // 2, 0) * least_weight(index_bits)


@cache
def _halving(frac_bits: int, bits: int) -> Table:
    return tuple(round(2 ** (bits - at / (1 << frac_bits))) for at in range(1 << frac_bits))


def _weight_bits(index_bits: int) -> int:
    return index_bits + 2


@cache
def _decays(rate: float, index_bits: int) -> Table:
    gaps = np.ldexp(np.arange(1 << index_bits), -score_bits(rate, index_bits))
    table = on_a_grid(2 ** (-rate * gaps[:-1]), _weight_bits(index_bits))
    return (*table, Fraction(0))


def curved(x: Vector, curve: Curve, reach_bits: int, index_bits: int) -> Vector:
    """`x` lies within 2^reach_bits of 0. Each curve is a simple one, less a dip that is the same
    on both sides: so the table spends nothing on the sign, or on where the curve is straight."""
    is_negative = x < 0
    if curve == "relu":
        return rw.where(is_negative, 0, x)
    table, frac_bits = _dips(curve, min(reach_bits, _SETTLED[curve]), index_bits)
    index = rw.floor(rw.where(is_negative, -x, x) * _TWO**frac_bits + _HALF)
    dip = looked_up(table, rw.where(index < len(table), index, len(table) - 1))
    if curve == "sigmoid":
        return rw.where(is_negative, dip, 1 - dip)
    if curve == "tanh":
        return rw.where(is_negative, dip - 1, 1 - dip)
    return rw.where(is_negative, 0, x) - dip


@cache
def _dips(curve: Curve, reach_bits: int, index_bits: int) -> tuple[Table, int]:
    frac_bits = index_bits - reach_bits
    sizes = np.ldexp(np.arange(1 << index_bits), -frac_bits)
    dips = (1 if curve in ("tanh", "sigmoid") else sizes) - activated(sizes, curve)
    return on_a_grid(dips, frac_bits + 3), frac_bits
