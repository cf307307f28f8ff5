"""The cells that have state. Each drives and returns `result`, a register."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth.hdl import Const, Mux, Shape, Signal, Value

from raspwire.compiler.netlist.delays import Strobe
from raspwire.hdl.clocking import Clocking
from raspwire.hdl.logic import resized


def condition(enable: Value) -> Value | None:
    return None if isinstance(enable, Const) and enable.value else enable


def is_less(a: Value, b: Value) -> Value:
    # A bare carry chain: for `<`, Yosys adds an equality test.
    return (a - b)[-1]


def running_sum(clocking: Clocking, result: Signal, args: Sequence[Value], when: Strobe) -> Signal:
    enable, first, start, step = args
    following = Mux(first, start, (result + step)[: len(result)])
    clocking.update(result, following, when, condition(enable))
    return result


def running_max(clocking: Clocking, result: Signal, args: Sequence[Value], when: Strobe) -> Signal:
    enable, first, value = args
    only = condition(enable)
    if len(result) == 1 and not result.shape().signed:
        clocking.update(result, value | (result & ~first), when, only)
    else:
        takes = first | is_less(result, value)
        clocking.update(result, value, when, takes if only is None else only & takes)
    return result


def sort_cell(
    clocking: Clocking, result: Signal, ignored_bits: int, args: Sequence[Value], when: Strobe
) -> Signal:
    first, word = args[0], resized(args[1], len(result))
    kept = Signal.like(result, name="kept")
    swap = Signal()
    clocking.m.d.comb += swap.eq(first | ~is_less(word[ignored_bits:], kept[ignored_bits:]))
    clocking.update(kept, word, when, swap)
    clocking.update(result, Mux(swap, kept, word), when)
    return result


def multiplier(clocking: Clocking, turns: Sequence[tuple[Strobe, Sequence[Value]]]) -> Value:
    """One DSP block with registers on both sides. Each pair of operands has it on its own clock."""
    operands = []
    for side in (0, 1):
        values = [pair[side] for _, pair in turns]
        signed = any(value.shape().signed for value in values)
        width = max(len(value) + (signed and not value.shape().signed) for value in values)
        options = [resized(value, width) for value in values]
        if len(turns) > 1:
            options = [
                Mux(clocking.strobe(when), x, 0)
                for (when, _), x in zip(turns, options, strict=True)
            ]
        while len(options) > 1:
            options = [reduce(or_, options[at : at + 2]) for at in range(0, len(options), 2)]
        operands.append(Signal(Shape(width, signed), reset_less=True, name="factor"))
        clocking.update(operands[-1], options[0])
    product = operands[0] * operands[1]
    result = Signal(product.shape(), reset_less=True, name="product")
    clocking.update(result, product)
    return result
