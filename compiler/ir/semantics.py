"""What each elementwise operation computes, and the range in which its result lies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raspwire.compiler.graph.encoding import join_word
from raspwire.compiler.ir.words import LaterOp, Update, Values, Word, WordOp


def integers(values: Any) -> Values:
    array = np.asarray(values)
    return (array.astype(int) if array.dtype == bool else array).astype(object)


def span(word: Word) -> Values:
    """Every value in the range of `word`."""
    return np.array(range(word.low, word.high + 1), dtype=object)


def compute(
    op: WordOp | LaterOp, args: Sequence[Word], attr: Any, values: Sequence[Values]
) -> Values:
    """`values` broadcast together, and each lies in the range of its word in `args`."""
    result: Any
    match op:
        case WordOp.LINEAR:
            coefficients, constant = attr
            result = sum((c * x for c, x in zip(coefficients, values, strict=True)), constant)
        case WordOp.MUL:
            result = values[0] * values[1]
        case WordOp.DIV:
            result = _clip(values[0] // values[1], *attr)
        case WordOp.REM:
            result = values[0] % values[1]
        case WordOp.BELOW:
            result = values[0] < attr
        case WordOp.EQUALS:
            result = values[0] == attr
        case WordOp.SAME:
            result = values[0] == values[1]
        case WordOp.AND:
            result = values[0]
            for bit in values[1:]:
                result = result * bit
        case WordOp.XOR:
            result = sum(values) % 2
        case WordOp.MUX:
            result = np.where(values[0] == 1, values[1], values[2])
        case WordOp.TABLE:
            result = np.array(attr, dtype=object)[(values[0] - args[0].low).astype(np.intp)]
        case WordOp.NARROW:
            result = _clip(values[0], *attr)
        case _:
            raise AssertionError(f"{op} is not elementwise")
    return integers(result)


def in_range(word: Word, operands: list[Values]) -> Values:
    return compute(word.op, word.args, word.attr, operands)


def in_hardware(word: Word, operands: list[Values]) -> Values:
    """An operand may be any bits of its width, and a range that is only assumed is not kept."""
    match word.op:
        case WordOp.NARROW:
            result = operands[0]
        case WordOp.DIV:
            result = operands[0] // np.maximum(operands[1], 1)
        case WordOp.REM:
            result = operands[0] % np.maximum(operands[1], 1)
        case WordOp.TABLE:
            result = in_range(word, [np.clip(operands[0], word.args[0].low, word.args[0].high)])
        case _:
            result = in_range(word, operands)
    return word.wrapped(integers(result))


def one_step(
    update: Update, inputs: Sequence[int], operate: Callable[[Word, list[Values]], Values]
) -> tuple[list[int], int]:
    """From the states and operands to the next states, and the value of the RECUR."""
    given = dict(zip((*update.states, *update.operands), inputs, strict=True))
    values: dict[Word, Values] = {}
    for word in update.words:
        if word.args:
            values[word] = operate(word, [values[arg] for arg in word.args])
        else:
            values[word] = np.array([word.wrapped(given.get(word, word.low))], dtype=object)
    shown = join_word([values[word][0] for word in update.shown], update.widths)
    return [values[word][0] for word in update.following], shown


def _clip(values: Values, low: int, high: int) -> Values:
    clipped = values.copy()
    clipped[values < low] = low
    clipped[values > high] = high
    return clipped


def bounds(op: WordOp | LaterOp, args: Sequence[Word], attr: Any) -> tuple[int, int]:
    """A range for the result, from the ranges of the operands alone."""
    match op:
        case WordOp.LINEAR:
            low = high = attr[1]
            for coefficient, term in zip(attr[0], args, strict=True):
                ends = (term.low, term.high) if coefficient > 0 else (term.high, term.low)
                low += coefficient * ends[0]
                high += coefficient * ends[1]
            return low, high
        case WordOp.MUL:
            a, b = args
            corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
            return max(0, min(corners)) if a is b else min(corners), max(corners)
        case WordOp.DIV | WordOp.NARROW:
            return attr[0], attr[1]
        case WordOp.REM:
            a, b = args
            return 0, b.high - 1 if a.low < 0 else min(a.high, b.high - 1)
        case WordOp.BELOW | WordOp.EQUALS | WordOp.SAME | WordOp.AND | WordOp.XOR:
            return 0, 1
        case WordOp.MUX:
            return min(args[1].low, args[2].low), max(args[1].high, args[2].high)
        case WordOp.TABLE:
            return min(attr), max(attr)
    raise AssertionError(f"{op} is not elementwise")
