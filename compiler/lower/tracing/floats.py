"""When exact arithmetic is sure to agree with Python's floats, by the ranges of its operands.

A float of a traced function is always the one nearest to an exact value. IEEE arithmetic rounds
correctly, so this stays true through any one operation whose operands were not rounded.
"""

from fractions import Fraction
from math import prod

from raspwire.compiler.lower.values import Number

_MANTISSA = 1 << 53


def is_int(x: Number) -> bool:
    """At every position, counting bools."""
    return x.is_float.high == 0


def is_small(x: Number) -> bool:
    """Whether a float holds every whole number in its range."""
    return _size(x) <= _MANTISSA


def keeps_its_type(x: Number) -> bool:
    """A whole fraction that no float holds reaches a function as an int."""
    return is_int(x) or is_small(x)


def is_unrounded(x: Number) -> bool:
    """Whether a float holds every value."""
    return not x.factors and x.unit.bit_count() == 1 and _size(x) * x.unit <= _MANTISSA


def is_power_of_two(x: Number) -> bool:
    """Scaling by one commutes with rounding."""
    return x.low == x.high and x.low.numerator.bit_count() == x.low.denominator.bit_count() == 1


def keep_their_order(x: Number, y: Number) -> bool:
    """Whether different values of the two stay different as floats."""
    if (is_int(x) or is_unrounded(x)) and (is_int(y) or is_unrounded(y)):
        return True
    return 4 * max(_size(x), _size(y)) * _denominator(x) * _denominator(y) < _MANTISSA


def keeps_its_rounding(x: Number) -> bool:
    """Whether no value becomes a multiple of a half as a float, unless it is one."""
    return is_int(x) or is_unrounded(x) or 8 * (_size(x) + 1) * _denominator(x) < _MANTISSA


def is_recovered(x: Number) -> bool:
    """Whether `from_float` of each value's float is that value again."""
    if is_int(x) or (is_unrounded(x) and x.unit <= 1 << 32):
        return True
    # Far from every other fraction that `from_float` tries, and short enough for it to trust.
    return _size(x) * _denominator(x) < 1 << 19 and _denominator(x) <= 1 << 16


def _size(x: Number) -> Fraction:
    return max(-x.low, x.high)


def _denominator(x: Number) -> int:
    return x.unit * prod(factor.high for factor in x.factors)
