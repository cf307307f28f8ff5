"""Lowers aggregation. A mean is kept as a sum and a count."""

from dataclasses import replace

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.nodes import Reduction
from raspwire.compiler.ir.words import Combiner, Word
from raspwire.compiler.lower import kinds, numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Coded, Number, Value

_WIDEST_COMPARED_UNIT = 64
"""Past this, a divider finds the largest fraction more cheaply than a common denominator."""


def lower_aggregate(
    ctx: Context, how: Reduction, mask: Word, value: Value, default: Value, score: Value | None
) -> Value:
    match how:
        case Reduction.MEAN:
            return _mean(ctx, mask, value, default)
        case Reduction.LEFTMOST | Reduction.RIGHTMOST:
            result = _one(
                ctx, Combiner.FIRST if how is Reduction.LEFTMOST else Combiner.LAST, mask, value
            )
        case Reduction.ARGMAX:
            assert score is not None
            result = _argmax(ctx, mask, value, score)
        case Reduction.SUM:
            result = _numeric(ctx, how, mask, _summable(ctx, _numbers_only(ctx, mask, value)))
        case _:
            result = _extreme(ctx, how, mask, _numbers_only(ctx, mask, value))
    return _or_default(ctx, mask, result, default)


def _or_default(ctx: Context, mask: Word, result: Value, default: Value) -> Value:
    return kinds.choose(ctx, ctx.reducer.any(mask), result, default)


def _is_zero(x: Value) -> bool:
    return isinstance(x, Coded) and x.atoms == (0,)


def _one(ctx: Context, how: Combiner, mask: Word, value: Value) -> Value:
    return kinds.moved(ctx.b, value, lambda word: ctx.reducer.choose(how, mask, word))


def _any_selected(ctx: Context, mask: Word, bit: Word) -> Word:
    return ctx.reducer.any(ctx.b.all([mask, bit]))


def _numbers_only(ctx: Context, mask: Word, value: Value) -> Number:
    b = ctx.b
    ctx.fail(_any_selected(ctx, mask, kinds.is_symbol(b, value)), "a selected value is no number")
    return _number_or_zero(ctx, value) or numbers.integer(b, b.false)


def _number_or_zero(ctx: Context, value: Value) -> Number | None:
    """A running sum takes in keys that a query leaves out again, so all must be in range."""
    b = ctx.b
    number, is_symbol = kinds.number_part(b, value), kinds.is_symbol(b, value)
    if number is None or is_symbol is b.false:
        return number
    return numbers.choose(ctx, is_symbol, numbers.integer(b, b.false), number)


def _summable(ctx: Context, x: Number) -> Number:
    """With a denominator that is the same for every key."""
    varying = tuple(factor for factor in x.factors if factor.is_pair)
    if not varying:
        return x
    shared = tuple(factor for factor in x.factors if not factor.is_pair)
    level = numbers.over_constant(
        ctx, numbers.ratio(ctx.b, x.numerator, x.unit, varying, x.is_float)
    )
    if level is None:
        raise LimitError(
            "these values have too many different denominators to be aggregated exactly",
            "round them first, with fixed(x, frac_bits) or round(x)",
            ctx.b.origin.location,
        )
    result = numbers.ratio(ctx.b, level.numerator, level.unit, shared, x.is_float, (x.low, x.high))
    return replace(result, is_bool=x.is_bool)


def _numeric(ctx: Context, how: Reduction, mask: Word, x: Number) -> Number:
    b, reducer = ctx.b, ctx.reducer
    is_float = x.is_float if x.is_float.is_const else _any_selected(ctx, mask, x.is_float)
    if how is Reduction.SUM:
        most = reducer.count(mask).high
        within = min(x.low * most, x.low * 0), max(x.high * most, x.high * 0)
        return numbers.ratio(b, reducer.sum(mask, x.numerator), x.unit, x.factors, is_float, within)
    sign = 1 if how is Reduction.MAX else -1
    best = b.scale(reducer.choose(Combiner.MAX, mask, b.scale(x.numerator, sign)), sign)
    return numbers.ratio(b, best, x.unit, x.factors, is_float, (x.low, x.high))


def _has_small_unit(ctx: Context, x: Number) -> bool:
    varying = tuple(factor for factor in x.factors if factor.is_pair)
    unit = numbers.fixed_unit(ctx, replace(x, unit=1, factors=varying))
    return unit is not None and unit.bit_length() <= _WIDEST_COMPARED_UNIT


def _extreme(ctx: Context, how: Reduction, mask: Word, x: Number) -> Value:
    if _has_small_unit(ctx, x):
        return _numeric(ctx, how, mask, _summable(ctx, x))
    is_float = x.is_float if x.is_float.is_const else _any_selected(ctx, mask, x.is_float)
    best = _argmax(ctx, mask, x, x if how is Reduction.MAX else numbers.negative(ctx.b, x))
    assert isinstance(best, Number)
    return replace(best, is_float=is_float, is_bool=ctx.b.false)


def _points(ctx: Context, x: Number) -> Word:
    """An integer in the same order as `x` among the keys, whatever their denominators."""
    b = ctx.b
    if _has_small_unit(ctx, x):
        return _summable(ctx, x).numerator
    below = b.mul(*(factor for factor in x.factors if factor.is_pair))
    return b.div(b.scale(x.numerator, 1 << (below.high**2 - 1).bit_length()), below)


def _argmax(ctx: Context, mask: Word, value: Value, score: Value) -> Value:
    """The value rides below the score and the position, so one maximum finds all three."""
    b = ctx.b
    points = _points(ctx, _numbers_only(ctx, mask, score))
    earliness = b.sub(b.key_index.high, b.key_index)
    order = b.linear(
        [(b.affine(points)[1], _sign(b.affine(points)[0]) << earliness.width), (earliness, 1)]
    )

    def best(word: Word) -> Word:
        if not word.is_pair:
            return word
        payload = b.seal(b.sub(word, word.low))
        packed = b.linear([(order, 1 << payload.width), (payload, 1)])
        found = b.rem(ctx.reducer.choose(Combiner.MAX, mask, packed), 1 << payload.width)
        return b.assume(b.add(found, word.low), word.low, word.high)

    return kinds.moved(b, value, best)


def _sign(value: int) -> int:
    return 1 if value > 0 else -1


def _mean(ctx: Context, mask: Word, value: Value, default: Value) -> Value:
    b, reducer = ctx.b, ctx.reducer
    count = reducer.count(mask)
    several = b.less(1, count)
    if several is b.false:
        return _or_default(ctx, mask, _one(ctx, Combiner.LAST, mask, value), default)
    is_symbol = kinds.is_symbol(b, value)
    any_symbol = is_symbol if is_symbol.is_const else _any_selected(ctx, mask, is_symbol)
    ctx.fail(b.all([several, any_symbol]), "several values are selected, and not all are numbers")
    number = _number_or_zero(ctx, value)
    if number and ctx.strict_kinds:
        only_bools = b.not_(reducer.any(b.any([b.not_(number.is_bool), is_symbol])))
        ctx.fail(b.all([several, only_bools]), "a mean is taken of bools")
        number = None if only_bools is b.true else number
    if number is None:
        return _or_default(ctx, mask, _one(ctx, Combiner.LAST, mask, value), default)

    mean = _mean_of(ctx, mask, _summable(ctx, number), count)
    symbol = kinds.symbol_part(ctx, value)
    if symbol is None and count.low == 0 and _is_zero(default):
        zero = kinds.number_part(b, default)
        assert zero is not None
        found = reducer.any(mask)  # the sum of nothing is 0 already: only the type needs choosing
        return replace(
            mean,
            is_float=b.mux(found, mean.is_float, zero.is_float),
            is_bool=b.mux(found, mean.is_bool, zero.is_bool),
        )
    result = (
        mean
        if symbol is None
        else kinds.choose(ctx, any_symbol, _one(ctx, Combiner.LAST, mask, symbol), mean)
    )
    return _or_default(ctx, mask, result, default)


def _mean_of(ctx: Context, mask: Word, x: Number, count: Word) -> Number:
    """0 where nothing is selected."""
    b, reducer = ctx.b, ctx.reducer
    several = b.less(1, count)
    divisor = b.maximum(count, 1)
    is_float = b.any([several, reducer.choose(Combiner.LAST, mask, x.is_float)])
    is_bool = b.all([b.not_(several), reducer.choose(Combiner.LAST, mask, x.is_bool)])
    within = (x.low, x.high) if count.low else (min(x.low, x.low * 0), max(x.high, x.high * 0))
    if not x.numerator.is_pair:
        total = b.mux(reducer.any(mask), x.numerator, 0)
        return replace(
            numbers.ratio(b, total, x.unit, x.factors, is_float, within), is_bool=is_bool
        )
    total = reducer.sum(mask, x.numerator)
    mean = numbers.ratio(b, total, x.unit, (*x.factors, divisor), is_float, within)
    cancels = mean.factors[-1:] == (divisor,) and divisor is not count
    return replace(mean, is_bool=is_bool, count=count if cancels else None)
