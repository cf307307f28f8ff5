"""Which cell a mapped word is."""

from collections.abc import Sequence
from typing import TypeAlias

from raspwire.compiler.cells import logic
from raspwire.compiler.cells.cell import Cell, Wiring
from raspwire.compiler.cells.logic import LARGEST_LOGIC_TABLE, LogicCell, addressed, table_logic
from raspwire.compiler.cells.state import InputBits, StreamCell
from raspwire.compiler.cells.stores import StoreCell
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import ELEMENTWISE, Word, WordOp

AnyCell: TypeAlias = LogicCell | StreamCell | StoreCell
_OwnCell: TypeAlias = StreamCell | StoreCell | logic.Product | logic.MergedGates | logic.Rom
"""Those that stand in a word as its operation."""


def cell_of(word: Word) -> AnyCell | None:
    """None for a word that must be mapped further."""
    match word.op:
        case WordOp.LINEAR:
            return _sum_cell(word)
        case WordOp.NARROW:
            return logic.BitSlice(0, constants=0)
        case WordOp.CONST:
            return logic.Constant(word.low)
        case WordOp.MUX:
            return logic.Multiplexer()
        case WordOp.AND:
            return logic.AndGate(len(word.args))
        case WordOp.XOR:
            return logic.XorGate(len(word.args))
        case WordOp.SAME:
            return logic.Equality()
        case WordOp.BELOW if word.attr == 0:
            return logic.SignBit()
        case WordOp.DIV | WordOp.REM if word.args[1].is_const and is_power_of_two(word.args[1].low):
            start = word.args[1].low.bit_length() - 1 if word.op is WordOp.DIV else 0
            return logic.BitSlice(start, constants=1)
        case WordOp.TABLE if len(word.attr) > LARGEST_LOGIC_TABLE:
            return logic.Rom(addressed(word.args[0].low, word.attr), len(word.attr))
        case WordOp.TABLE:
            return logic.LogicTable(addressed(word.args[0].low, word.attr))
        case WordOp.INPUT:
            return InputBits("data", word.attr)
        case WordOp.PARAMETER:
            return logic.Loaded(word.attr)
    return word.op if isinstance(word.op, _OwnCell) else None


def _sum_cell(word: Word) -> AnyCell | None:
    coefficients, constant = word.attr
    if coefficients == (-1,):
        (arg,) = word.args
        fills_ones = arg.low >= 0 and is_power_of_two(constant + 1) and arg.high <= constant
        if constant == -1 or fills_ones:
            return logic.Inverter()
    if is_concatenation(word.args, coefficients, constant):
        return logic.Concatenation(coefficients, constant)
    is_adder = all(is_power_of_two(abs(coefficient)) for coefficient in coefficients)
    return logic.Adder(coefficients, constant) if is_adder else None


def latency(word: Word) -> int:
    cell: Cell | None = cell_of(word)
    return cell.latency if cell else 0


def is_wiring(word: Word) -> bool:
    cell = cell_of(word)
    if isinstance(cell, logic.LogicTable):
        return table_logic(cell.entries)[0] == 0
    return bool(word.args) and isinstance(cell, Wiring)


def is_power_of_two(value: int) -> bool:
    return value > 0 and value & (value - 1) == 0


def is_concatenation(terms: Sequence[Word], coefficients: Sequence[int], constant: int) -> bool:
    """Whether no two parts of a sum have a bit in common."""
    taken = constant
    for term, coefficient in zip(terms, coefficients, strict=True):
        is_sign = term.is_bit and is_power_of_two(-coefficient)
        if not is_sign and not is_power_of_two(coefficient):
            return False
        mask = coefficient * (-1 if term.low < 0 else (1 << term.width) - 1)
        if taken & mask:
            return False
        taken |= mask
    return True


def respell(b: Builder, word: Word, args: Sequence[Word]) -> Word:
    """`word` on other operands, with no simplification to undo what mapping has chosen."""
    if tuple(args) == word.args:
        return word
    if word.op is WordOp.TABLE:
        start = args[0].low - word.args[0].low
        return b.make(WordOp.TABLE, args[0], attr=word.attr[start : start + args[0].size])
    within = None if word.op in ELEMENTWISE else (word.low, word.high)
    return b.assume(b.make(word.op, *args, attr=word.attr, within=within), word.low, word.high)
