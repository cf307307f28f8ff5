"""Exponentials, division and softmax in fixed point.

`precision` is the number of fraction bits of a result, and sets every format on the way to it.
"""

import math
from fractions import Fraction

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp
from raspwire.compiler.frontends.python.operations import Value, whole_number
from raspwire.compiler.frontends.python.sops import lift, node_of
from raspwire.compiler.graph.nodes import Approximation, Node

PRECISION = 10
FINEST_PRECISION = 20
LOG2_E = math.log2(math.e)

_TABLE_GUARD_BITS = 1


def checked_precision(precision: int) -> int:
    return whole_number(precision, "precision", 4, FINEST_PRECISION)


def approximation(stand_in: Value, ideal: Value) -> Value:
    """`stand_in`, which errors against float64 are to take for `ideal`. `ideal` is never built."""
    result: Value = lift(Approximation, stand_in, ideal)
    return result


def exp(x: SOp, precision: int = PRECISION) -> SOp:
    """e^x within 3 steps of 2^-precision, with no multiplier. A positive `x` flags the frame."""
    return _decay(rw.require(x <= 0, -x), checked_precision(precision), base_two=False)


def reciprocal(x: SOp, precision: int = PRECISION) -> SOp:
    """1/x to the nearest step. Zero flags the frame."""
    return rw.fixed(1 / x, precision)


def divide(top: Value, bottom: SOp, precision: int = PRECISION, *, top_bits: int) -> Value:
    """top/bottom within one step wherever |top| <= 2^top_bits. Zero flags the frame.

    All that is divided by one `bottom` shares a divider, and takes a multiplier, which can fold.
    """
    inverse = rw.fixed(1 / bottom, precision + top_bits + 1, rounding="floor")
    return rw.fixed(top * inverse, precision)


def softmax_attention(
    selector: SOp | bool,
    score: SOp,
    values: Value,
    precision: int = PRECISION,
    *,
    keys: int = 32,
    base_two: bool = False,
) -> Value:
    """The mean of the selected `values`, weighted by e^score. Selecting nothing flags the frame.

    Scores and values are read at the key unless they are pair expressions already. The error is a
    few steps, times the size of the values, for queries that select up to `keys` keys. With
    `base_two` the weights are 2^score, which saves adders at each pair: fold LOG2_E into the query.
    """
    precision = checked_precision(precision)
    score = rw.fixed(_at_key(score), precision)
    peak = rw.aggregate(selector, score, reduction="max")
    weight = _decay(peak - score, precision, base_two)
    total = rw.aggregate(selector, weight, reduction="sum")
    total = rw.require(total >= 1, total)  # The peak's own weight is 1.
    mixed = rw.aggregate(selector, _at_key(values) * weight, reduction="sum")
    sum_bits = (whole_number(keys, "keys", 1, 1 << 20) - 1).bit_length()
    return divide(rw.fixed(mixed, precision + 1), total, precision, top_bits=sum_bits)


def _at_key(x: Value) -> Value:
    def rule(node: Node) -> Node:
        return node if node.is_pair else node_of(rw.key(SOp(node)))

    result: Value = lift(rule, x)
    return result


def _decay(x: SOp, precision: int, base_two: bool) -> SOp:
    """e^-x or 2^-x. A negative `x` gives nonsense but no flag, so masked pairs need no check."""
    one = 1 << precision
    # The factor's error grows with x, but the result shrinks faster.
    factor = 1 if base_two else Fraction(round(LOG2_E * one), one)
    steps = rw.floor(x * factor * one + Fraction(1, 2))
    halvings, power = steps // one, _fractional_power(steps % one, precision)
    stages = (precision + _TABLE_GUARD_BITS).bit_length()
    for stage in range(stages):
        shift = 1 << stage
        power = rw.where(halvings // shift % 2 == 1, power // (1 << shift), power)
    power = rw.where(halvings < 1 << stages, power, 0)
    result = rw.fixed(power / (one << _TABLE_GUARD_BITS), precision)
    return approximation(result, rw.exp(-x * (math.log(2) if base_two else 1)))


def _fractional_power(fraction: SOp, precision: int) -> SOp:
    """2^-f for f = fraction / 2^precision, as an int, from two tables of about 2^(2 precision / 3).

    One has the value at the upper bits of f. The other has the fall over the lower bits, for which
    the top few bits give the slope well enough.
    """
    one, scale = 1 << precision, 1 << precision + _TABLE_GUARD_BITS
    run = 1 << (precision + 2) // 3
    segments = run // 4  # enough to keep the slope's error under a step
    values = [round(scale * 2 ** (-start / one)) for start in range(0, one, run)]
    falls = [
        round(scale * 2 ** (-(segment + 0.5) / segments) * (1 - 2 ** (-rest / one)))
        for segment in range(segments)
        for rest in range(run)
    ]
    segment = fraction // (one // segments)
    return rw.lookup(values, fraction // run) - rw.lookup(falls, segment * run + fraction % run)
