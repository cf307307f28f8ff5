"""Products, activations and norms in fixed point, over the Python API."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raspwire.compiler.errors import LimitError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.operations import Value
from raspwire.compiler.frontends.python.sops import make, node_of
from raspwire.compiler.frontends.tensors.blocks import Activation, Floats, NormKind
from raspwire.compiler.graph.nodes import Coefficients, Format, Op

SMALLEST_PEAK, _LARGEST_PEAK = 2.0**-24, 2.0**32

_DIRECT_TABLE_BITS = 10
"""One block RAM. A function of a wider argument is interpolated."""


def word_for(name: str, peak: float, bits: int, headroom: float = 1.25) -> Format:
    """`headroom` is for rounding, and for inputs that calibration did not see."""
    if not peak <= _LARGEST_PEAK:
        raise LimitError(
            f"{name} can reach {peak:.3g}, over the limit of {_LARGEST_PEAK:.3g}",
            "scale the model down, or measure its ranges with --set calibration=FILE",
        )
    return Format(bits - 1 - math.ceil(math.log2(headroom * max(peak, SMALLEST_PEAK))), bits)


def on_grid(value: float, frac_bits: int) -> Fraction:
    """The nearest multiple of 2^-frac_bits, exactly."""
    return round(math.ldexp(value, frac_bits)) / Fraction(2) ** frac_bits


def cast(x: Value, word: Format) -> Value:
    """`fixed`, for a grid that may be coarser than the integers."""
    if word.frac_bits >= 0:
        return rw.fixed(x, word.frac_bits, bits=word.bits, rounding=word.rounding)
    step = 1 << -word.frac_bits
    return rw.fixed(x / step, 0, bits=word.bits, rounding=word.rounding) * step


def scaled(x: SOp, factor: Fraction) -> SOp:
    """Most factors of a sparse machine are 1, and the reference would compute each product."""
    return x if factor == 1 else x * factor


def product(weight: Floats, x: Vector, frac_bits: ArrayLike) -> Vector:
    """`weight @ x`, exact but for the rounding of the weights. It takes only shifts and adders."""

    nodes = list(map(node_of, x))

    def dot(row: Floats, grid: NDArray[np.int64]) -> SOp | int:
        steps = np.rint(np.ldexp(row, grid))
        if not (used := np.flatnonzero(steps).tolist()):
            return 0
        if len(used) == 1:
            return scaled(x[used[0]], on_grid(row[used[0]], int(grid[used[0]])))
        finest, terms = max(0, int(grid.max())), zip(steps[used], grid[used].tolist(), strict=True)
        above = [int(step) << finest - bits for step, bits in terms]
        common = math.gcd(1 << finest, *above)
        weights = Coefficients(tuple(step // common for step in above), (1 << finest) // common)
        return SOp(make(Op.DOT, *(nodes[at] for at in used), attr=weights))

    return Vector(map(dot, weight, np.broadcast_to(frac_bits, weight.shape)))


def activate(x: SOp, activation: Activation, frac_bits: int) -> SOp:
    """`x` and the result are multiples of 2^-frac_bits. GELU is the exact one, within a step."""
    positive = rw.where(x < 0, 0, x)
    if activation == "relu":
        return positive
    frac_bits = max(frac_bits, 0)
    reach = next(size for size in count(1) if _gelu_dip(size) < 2.0 ** -(frac_bits + 1))
    size = rw.where(x < 0, -x, x)
    size = rw.where(size < reach, size, reach)
    return positive - _tabulated(_gelu_dip, size, frac_bits, reach, frac_bits)


def _gelu_dip(size: float) -> float:
    """How far GELU lies below ReLU, at this distance from 0 on either side."""
    return size * math.erfc(size / math.sqrt(2)) / 2


def normalise(x: Vector, word: Format, frac_bits: int, kind: NormKind, eps: float) -> Vector:
    """x / sqrt(mean square + eps), with no gain or bias, as multiples of 2^-frac_bits.

    `x` is first cast to `word`, which must have a width. LayerNorm then takes its mean from it.
    """
    assert word.bits is not None
    size, step = len(x), Fraction(2) ** -word.frac_bits
    whole = cast(x, word) / step
    share = on_grid(1 / size, word.bits + size.bit_length() + 1)
    centred = whole - rw.fixed(whole.sum() * share, 0) if kind == "layer" else whole
    floor = round(size * eps / step**2)
    squares = Vector(element * element for element in centred).sum() + floor
    # The mean square of a signed word is under the square of its reach.
    highest = size * (4 ** (word.bits - 1) + 1) + floor
    scale = _over_root(math.sqrt(size), squares, highest, frac_bits + (size.bit_length() + 1) // 2)
    return rw.fixed(centred * scale, frac_bits, bits=frac_bits + normalised_bits(size))


def normalised_bits(size: int) -> int:
    """The sign and integer bits of a normalised element, which is at most sqrt(size)."""
    return 1 + math.isqrt(size + size // 2).bit_length()


def argmax(scores: Vector) -> SOp:
    """Of equal scores, the first."""
    return SOp(make(Op.ARGMAX, *map(node_of, scores)))


def _over_root(top: float, whole: SOp, highest: int, precision: int) -> SOp:
    """top / sqrt(whole), to `precision` bits, for a whole number up to `highest`. Finite at 0."""
    digits = (highest.bit_length() + 1) // 2
    fraction = rw.require((whole >= 0) & (whole < 4**digits), whole) / 4**digits
    shifts, spare = [], digits - 1
    while spare:
        shift = (spare + 1) // 2
        is_small = fraction < Fraction(1, 4**shift)
        fraction = rw.where(is_small, fraction * 4**shift, fraction)
        shifts.append((is_small, shift))
        spare -= shift
    exponent = math.floor(math.log2(top))
    mantissa = top / 2**exponent
    result = _tabulated(
        lambda f: mantissa / math.sqrt(max(f, 0.25)), fraction, precision, 1, precision - 1
    )
    for is_small, shift in reversed(shifts):
        result = rw.where(is_small, result * 2**shift, result)
    return result * Fraction(2) ** (exponent - digits)


def _tabulated(
    function: Callable[[float], float], x: SOp, x_frac_bits: int, reach: int, frac_bits: int
) -> SOp:
    """A smooth function of `x` in 0..reach, of which `x_frac_bits` matter."""
    x = rw.fixed(x, x_frac_bits)
    if reach << x_frac_bits <= 1 << _DIRECT_TABLE_BITS:
        return rw.fixed(rw.map(function, x), frac_bits)
    knot_bits = x_frac_bits // 2 + 2
    step = Fraction(1, 1 << knot_bits)
    knot = rw.fixed(x, knot_bits, rounding="floor")
    rest = rw.require((x - knot >= 0) & (x - knot < step), x - knot)
    value = rw.fixed(rw.map(function, knot), frac_bits + 2)
    slope = rw.map(lambda at: (function(at + float(step)) - function(at)) / float(step), knot)
    return rw.fixed(value + rw.fixed(slope, frac_bits + 2 - knot_bits) * rest, frac_bits)
