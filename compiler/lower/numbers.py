"""Exact arithmetic. Denominators cancel where they can, and nothing divides until it must."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor, gcd, lcm, prod

from raspwire.compiler.ir.algebra import content
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Move, Number

_LARGEST_TABULATED_FACTOR = 1024


def integer(b: Builder, word: Word) -> Number:
    return Number(word, 1, (), Fraction(word.low), Fraction(word.high), b.false, b.false)


def boolean(b: Builder, bit: Word) -> Number:
    return replace(integer(b, bit), is_bool=b.true)


def ratio(
    b: Builder,
    numerator: Word,
    unit: int,
    factors: tuple[Word, ...],
    is_float: Word,
    within: tuple[Fraction, Fraction] | None = None,
) -> Number:
    """In lowest terms, as far as the form of the words shows, and no wider than `within` needs."""
    kept = []
    for factor in factors:
        unit *= content(factor)
        factor = b.unscale(factor, content(factor))
        if (rest := _cancelled(b, numerator, factor)) is not None:
            numerator = rest
        elif not factor.is_const:
            kept.append(b.assume(factor, 1, factor.high))
    common = gcd(content(numerator), unit)
    numerator, unit = b.unscale(numerator, common), unit // common
    if numerator is b.false:
        kept = []
    below = unit * prod(f.low for f in kept), unit * prod(f.high for f in kept)
    corners = [Fraction(top, bottom) for top in (numerator.low, numerator.high) for bottom in below]
    low, high = min(corners), max(corners)
    if within:
        low, high = max(low, within[0]), max(min(high, within[1]), low, within[0])
        top = ceil(min(low * d for d in below)), floor(max(high * d for d in below))
        numerator = b.narrow(numerator, top[0], max(top))
    return Number(numerator, unit, tuple(kept), low, high, is_float, b.false)


def _cancelled(b: Builder, numerator: Word, factor: Word) -> Word | None:
    if factor.is_const or not (multiple := content(numerator)):
        return None
    for sign in (1, -1):
        core = b.unscale(numerator, sign * multiple)
        if core is factor:
            return b.const(sign * multiple)
        if core.op is WordOp.MUL and factor in core.args:
            return b.scale(core.args[1 - core.args.index(factor)], sign * multiple)
    return None


def denominator(b: Builder, x: Number) -> Word:
    return b.mul(x.unit, *x.factors)


def moved(b: Builder, x: Number, move: Move) -> Number:
    factors = tuple(b.assume(move(factor), 1, factor.high) for factor in x.factors)
    result = ratio(b, move(x.numerator), x.unit, factors, move(x.is_float), (x.low, x.high))
    return replace(result, is_bool=move(x.is_bool))


def fixed_unit(ctx: Context, x: Number) -> int | None:
    """A constant that every denominator of `x` divides."""
    if any(factor.size > _LARGEST_TABULATED_FACTOR for factor in x.factors):
        return None
    return x.unit * prod(lcm(*ctx.value_sets.of(factor) or ()) for factor in x.factors)


def over_constant(ctx: Context, x: Number) -> Number | None:
    """The same number with no variable denominator: sums of many of these need that."""
    b = ctx.b
    if not x.factors or (unit := fixed_unit(ctx, x)) is None:
        return None if x.factors else x
    numerator = x.numerator
    for factor in x.factors:
        multiple = lcm(*ctx.value_sets.of(factor) or ())
        quotients = [multiple // value for value in range(factor.low, factor.high + 1)]
        numerator = b.mul(numerator, b.table(factor, quotients))
    return replace(ratio(b, numerator, unit, (), x.is_float, (x.low, x.high)), is_bool=x.is_bool)


def _aligned(ctx: Context, x: Number, y: Number) -> tuple[Word, Word, int, tuple[Word, ...]]:
    """Both numerators over one denominator, and its unit and factors."""
    b = ctx.b
    shared = Counter(x.factors) | Counter(y.factors)
    if shared.total() > 2 and (x_unit := fixed_unit(ctx, x)) and (y_unit := fixed_unit(ctx, y)):
        widest = lcm(x.unit, y.unit) * prod(factor.high for factor in shared.elements())
        if lcm(x_unit, y_unit) < widest:
            x, y, shared = over_constant(ctx, x) or x, over_constant(ctx, y) or y, Counter()
    unit = lcm(x.unit, y.unit)
    left, right = (
        b.mul(z.numerator, unit // z.unit, *(shared - Counter(z.factors)).elements())
        for z in (x, y)
    )
    return left, right, unit, tuple(shared.elements())


def add(ctx: Context, x: Number, y: Number) -> Number:
    b = ctx.b
    left, right, unit, factors = _aligned(ctx, x, y)
    is_float = b.any([x.is_float, y.is_float])
    return ratio(b, b.add(left, right), unit, factors, is_float, (x.low + y.low, x.high + y.high))


def negative(b: Builder, x: Number) -> Number:
    return replace(x, numerator=b.scale(x.numerator, -1), low=-x.high, high=-x.low, is_bool=b.false)


def subtract(ctx: Context, x: Number, y: Number) -> Number:
    return add(ctx, x, negative(ctx.b, y))


def difference(ctx: Context, x: Number, y: Number) -> Word:
    """A word with the sign of x - y."""
    b = ctx.b
    if x.high < y.low or y.high < x.low:
        return b.const(-1 if x.high < y.low else 1)
    if (x.factors or y.factors) and _meet_as_key_and_query(x, y):
        # Distinct values are at least 1/scale apart, so this keeps their order, and takes a
        # divider per position in place of multipliers per pair.
        scale = 1 << (denominator(b, x).high * denominator(b, y).high - 1).bit_length()
        left, right = (floored(b, multiply(ctx, z, integer(b, b.const(scale)))) for z in (x, y))
    else:
        left, right, _, _ = _aligned(ctx, x, y)
    return b.sub(left, right)


def _meet_as_key_and_query(x: Number, y: Number) -> bool:
    def is_key(z: Number) -> bool:
        return all(word.is_key_only for word in (z.numerator, *z.factors)) and not is_query(z)

    def is_query(z: Number) -> bool:
        return not any(word.is_pair for word in (z.numerator, *z.factors))

    return any(is_key(k) and is_query(q) and q.low < q.high for k, q in ((x, y), (y, x)))


def multiply(ctx: Context, x: Number, y: Number) -> Number:
    b = ctx.b
    corners = [p * q for p in (x.low, x.high) for q in (y.low, y.high)]
    low = max(min(corners), Fraction(0)) if x is y else min(corners)
    is_float = b.any([x.is_float, y.is_float])
    (top_x, below_y), (top_y, below_x) = _crossed(b, x, y), _crossed(b, y, x)
    product = b.mul(top_x, top_y)
    return ratio(b, product, x.unit * y.unit, below_x + below_y, is_float, (low, max(corners)))


def _crossed(b: Builder, x: Number, y: Number) -> tuple[Word, tuple[Word, ...]]:
    """The numerator of `x` and the factors of `y`, less what they share."""
    numerator, kept = x.numerator, []
    for factor in y.factors:
        rest = _cancelled(b, numerator, factor)
        if rest is None and y.count and factor is y.factors[-1]:
            rest = _cancelled(b, numerator, y.count)
        if rest is None:
            kept.append(factor)
        numerator = rest or numerator
    return numerator, tuple(kept)


def reciprocal(ctx: Context, x: Number) -> Number:
    b = ctx.b
    top = x.numerator
    if x.low <= 0 <= x.high:
        ctx.fail(b.equal(top, 0), "division by zero")
    is_negative = b.false if x.low >= 0 else b.true if x.high <= 0 else b.less(top, 0)
    size = _magnitude(b, top, is_negative)
    within = (1 / x.high, 1 / x.low) if x.low * x.high > 0 else None
    return ratio(b, _flipped(b, denominator(b, x), is_negative), 1, (size,), b.true, within)


def divide(ctx: Context, x: Number, y: Number) -> Number:
    b = ctx.b
    if not y.low < 0 < y.high:
        return multiply(ctx, x, reciprocal(ctx, y))
    # The sign moves to the dividend, since in the reciprocal it would cost a multiplier.
    ctx.fail(b.equal(y.numerator, 0), "division by zero")
    flip = b.less(y.numerator, 0)
    inverse = ratio(b, denominator(b, y), 1, (_magnitude(b, y.numerator, flip),), b.true)
    return multiply(ctx, choose(ctx, flip, negative(b, x), x), inverse)


def _flipped(b: Builder, word: Word, flip: Word) -> Word:
    return b.mux(flip, b.scale(word, -1), word)


def _magnitude(b: Builder, divisor: Word, is_negative: Word) -> Word:
    size = _flipped(b, divisor, is_negative)
    return b.assume(size, 1, max(size.high, 1))


def modulo(ctx: Context, x: Number, y: Number) -> Number:
    b = ctx.b
    ctx.fail(b.equal(y.numerator, 0), "division by zero")
    left, right, unit, factors = _aligned(ctx, x, y)
    flip = b.less(right, 0)
    rest = b.rem(_flipped(b, left, flip), _magnitude(b, right, flip))
    within = min(y.low, Fraction(0)), max(y.high, Fraction(0))
    is_float = b.any([x.is_float, y.is_float])
    return ratio(b, _flipped(b, rest, flip), unit, factors, is_float, within)


def power(ctx: Context, x: Number, exponent: int) -> Number:
    if exponent < 0:
        return power(ctx, reciprocal(ctx, x), -exponent)
    if exponent == 0:
        return replace(integer(ctx.b, ctx.b.true), is_float=x.is_float)
    root = power(ctx, x, exponent // 2)
    square = multiply(ctx, root, root)
    return multiply(ctx, square, x) if exponent % 2 else square


def floored(b: Builder, x: Number) -> Word:
    within = floor(x.low), floor(x.high)
    return b.narrow(b.div(x.numerator, denominator(b, x), within), *within)


def truncated(b: Builder, x: Number) -> Word:
    if x.is_whole:
        return x.numerator
    upward = b.scale(floored(b, negative(b, x)), -1)
    return b.mux(b.less(x.numerator, 0), upward, floored(b, x))


def rounded(b: Builder, x: Number, halves_to_even: bool) -> Word:
    """To the nearest integer. Halves go up, or to the even one."""
    if x.is_whole:
        return x.numerator
    below = denominator(b, x)
    top, bottom = b.linear([(x.numerator, 2), (below, 1)]), b.scale(below, 2)
    within = floor(x.low + Fraction(1, 2)), floor(x.high + Fraction(1, 2))
    nearest = b.narrow(b.div(top, bottom, within), *within)
    if not halves_to_even:
        return nearest
    odd_half = b.all([b.equal(b.rem(top, bottom, within), 0), b.rem(nearest, 2)])
    return b.narrow(b.sub(nearest, odd_half), round(x.low), round(x.high))


def choose(ctx: Context, test: Word, x: Number, y: Number) -> Number:
    b = ctx.b
    shared = Counter(x.factors) & Counter(y.factors)
    unit = lcm(x.unit, y.unit)
    numerator = b.mux(test, *(b.scale(z.numerator, unit // z.unit) for z in (x, y)))
    own = b.mux(test, *(b.mul(*(Counter(z.factors) - shared).elements()) for z in (x, y)))
    within = min(x.low, y.low), max(x.high, y.high)
    is_float = b.mux(test, x.is_float, y.is_float)
    result = ratio(b, numerator, unit, (*shared.elements(), own), is_float, within)
    return replace(result, is_bool=b.mux(test, x.is_bool, y.is_bool))
