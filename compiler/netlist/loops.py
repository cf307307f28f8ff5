"""Maps the logic inside each recurrence, where there can be no register, ROM or DSP block."""

from dataclasses import replace

from raspwire.compiler.cells.logic import LARGEST_LOGIC_TABLE
from raspwire.compiler.cells.loops import Recurring
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.netlist.cells import respell
from raspwire.compiler.netlist.mapping import map_cells
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.netlist.verifier import verify_netlist
from raspwire.compiler.schedule.streams import Streams, output
from raspwire.compiler.target.chips import Target


def map_loops(b: Builder, streams: Streams, hardware: Hardware, target: Target) -> Streams:
    def visit(word: Word, args: list[Word]) -> Word:
        if not isinstance(cell := word.op, Recurring):
            return respell(b, word, args)
        inner = Builder(b.problem)
        inner.origin = word.origin
        body = Streams(
            _copied(inner, cell), replace(streams.shape, clocks=1), keeps=0, gapless=False
        )
        logic = Netlist(map_cells(inner, body, target, 0), hardware, target, is_pipelined=False)
        verify_netlist(logic)
        return b.make(replace(cell, logic=logic), *args, within=(word.low, word.high))

    if not any(isinstance(word.op, Recurring) for word in streams.words):
        return streams
    return replace(streams, output=b.rewrite([streams.output], visit)[0])


def _copied(b: Builder, cell: Recurring) -> Word:
    new: dict[Word, Word] = {}
    for word in cell.update.words:
        if word.args:
            found = _in_logic(b, b.copy(word, [new[arg] for arg in word.args]))
        else:
            found = b.make(WordOp.INPUT, attr=word.attr, within=(word.low, word.high))
        new[word] = inherit_name(found, word)
    return output(b, *(new[word] for word in (*cell.update.following, *cell.update.shown)))


def _in_logic(b: Builder, word: Word) -> Word:
    """A table that would be a ROM, as a choice among smaller ones."""
    size = LARGEST_LOGIC_TABLE
    if word.op is WordOp.NARROW:
        return b.copy(word, [_in_logic(b, word.args[0])])
    if word.op is not WordOp.TABLE or len(word.attr) <= size:
        return word
    place = b.seal(b.sub(word.args[0], word.args[0].low))
    entries = [*word.attr, *word.attr[-1:] * size]
    pages = (entries[start : start + size] for start in range(0, len(word.attr), size))
    return b.pick(b.div(place, size), [b.table(b.rem(place, size), page) for page in pages])
