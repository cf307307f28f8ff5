"""Lowers the bit operations on integers."""

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Number


def lower_bitwise(ctx: Context, op: Op, x: Number, y: Number) -> Number:
    b = ctx.b
    ctx.fail(b.any([x.is_float, y.is_float]), "an operand of a bit operation is no integer")
    left, right = numbers.floored(b, x), numbers.floored(b, y)
    if op in (Op.SHIFT_LEFT, Op.SHIFT_RIGHT):
        ctx.fail(b.less(right, 0), "a shift is by a negative count")
        count = b.assume(right, 0, max(right.high, 0))
        shift = _shifted_left if op is Op.SHIFT_LEFT else _shifted_right
        return numbers.integer(b, shift(b, left, count))
    is_signed = left.low < 0 or right.low < 0
    width = max(word.width + (is_signed and word.low >= 0) for word in (left, right))
    gate = {Op.BIT_AND: b.all, Op.BIT_OR: b.any, Op.BIT_XOR: b.xor}[op]
    pairs = zip(ctx.bits.of(left, width), ctx.bits.of(right, width), strict=True)
    return numbers.integer(b, ctx.bits.word([gate(pair) for pair in pairs], is_signed))


def _shifted_left(b: Builder, word: Word, count: Word) -> Word:
    if count.high > limits.WORD_BITS:
        raise LimitError(
            f"a shift by up to {count.high} is over the limit of {limits.WORD_BITS} bits",
            "bound the count first, with % or min",
        )
    ends = [end << by for end in (word.low, word.high) for by in (count.low, count.high)]
    word = b.scale(b.seal(word), 1 << count.low)
    for step, applies in _stages(b, count):
        word = b.narrow(b.mux(applies, b.scale(word, 1 << step), word), min(ends), max(ends))
    return word


def _shifted_right(b: Builder, word: Word, count: Word) -> Word:
    count, word = b.minimum(count, word.width), b.seal(word)
    word = b.div(word, 1 << count.low)
    for step, applies in _stages(b, count):
        word = b.mux(applies, b.div(b.seal(word), 1 << step), word)
    return word


def _stages(b: Builder, count: Word) -> list[tuple[int, Word]]:
    """Of a barrel shifter, for what `count` has over its least value."""
    rest = b.seal(b.sub(count, count.low))
    return [(1 << at, b.bits(rest, at, 1)) for at in range(rest.high.bit_length())]
