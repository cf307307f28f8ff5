"""The rules that all streams keep. A breach is a fault in the compiler, not in the program."""

from collections.abc import Mapping

from raspwire.compiler.cells.cell import Cell
from raspwire.compiler.cells.logic import Rom
from raspwire.compiler.cells.state import Collect, Output, Ram, Spread, StreamCell, Tap
from raspwire.compiler.cells.stores import StoreCell
from raspwire.compiler.ir.verifier import check_words, operand_breach
from raspwire.compiler.ir.words import ELEMENTWISE, Word, WordOp
from raspwire.compiler.schedule.streams import Streams

_LEGAL = ELEMENTWISE - {WordOp.SAME} | {WordOp.CONST, WordOp.INPUT, WordOp.PARAMETER}


def verify_streams(streams: Streams) -> None:
    periods = streams.periods()

    def breach(word: Word) -> str | None:
        if isinstance(word.op, Output) != (word is streams.output):
            return "is not the one output"
        if isinstance(word.op, StreamCell | StoreCell | Rom):
            return _cell_breach(word, word.op) or _pace_breach(word, periods, streams.shape.clocks)
        if word.op not in _LEGAL:
            return "belongs to another stage"
        return operand_breach(word) or _pace_breach(word, periods, streams.shape.clocks)

    check_words(periods, breach)
    if not all(bit.is_bit for bit in streams.output.args[: 3 + streams.keeps]):
        raise AssertionError("a word is output in place of valid, last, error or keep")


def _cell_breach(word: Word, cell: Cell) -> str | None:
    if len(word.args) != len(cell.reads(1)):
        return "has the wrong number of operands"
    if not all(control.is_bit for control in word.args[: cell.controls]):
        return "takes a word for a bit"
    if isinstance(cell, Ram) and any(at.low < 0 or at.high >= cell.words for at in word.args[1::2]):
        return "has an address outside it"
    return None


def _pace_breach(word: Word, periods: Mapping[Word, int], fold: int) -> str | None:
    """A value is good for one clock only, so streams of different periods meet in few cells."""
    cell, period = word.op, periods[word]
    if fold % period or (isinstance(cell, Tap) and cell.clocks % period):
        return "falls between two steps"
    varying = [(at, periods[arg]) for at, arg in enumerate(word.args) if not arg.is_steady]
    for at, pace in varying:
        per_token = isinstance(cell, Spread | Output) or (isinstance(cell, Ram) and at < 3)
        if pace != (fold if per_token else period) and not isinstance(cell, Collect):
            return "mixes tokens with substeps"
    return None
