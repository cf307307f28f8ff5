"""Maps scheduled streams onto cells that an FPGA has."""

from dataclasses import replace

from raspwire.compiler.cells.cell import LUT_INPUTS
from raspwire.compiler.cells.logic import addressed, table_logic
from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, negated
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.netlist.cells import is_wiring, respell
from raspwire.compiler.netlist.comparisons import map_comparison
from raspwire.compiler.netlist.covering import cover_gates
from raspwire.compiler.netlist.parities import share_parities
from raspwire.compiler.netlist.products import map_products
from raspwire.compiler.netlist.trees import map_trees
from raspwire.compiler.schedule.streams import Streams
from raspwire.compiler.schedule.streams import output as joint
from raspwire.compiler.target.chips import Target
from raspwire.compiler.traversal import post_order


def map_cells(b: Builder, streams: Streams, target: Target, dsps: int | None) -> Streams:
    """`dsps` is the most DSP blocks to use."""
    if streams.writes:
        joined = replace(streams, output=joint(b, *streams.writes, streams.output), writes=())
        *writes, output = map_cells(b, joined, target, dsps).output.args
        return replace(streams, output=output, writes=tuple(writes))
    output = map_products(b, streams, target.dsp_bits, dsps)
    (output,) = b.rewrite([output], lambda word, args: _logic(b, respell(b, word, args)))
    output = map_trees(b, share_parities(b, output), target.lut_inputs)
    if streams.shape.is_widened:
        output = cover_gates(b, output, target.lut_inputs)
    return replace(streams, output=output)


def _logic(b: Builder, word: Word) -> Word:
    if word.op is WordOp.NARROW and word.args[0].op in (WordOp.MUL, WordOp.DIV, WordOp.REM):
        return respell(b, word, [_logic(b, word.args[0])])
    if is_wiring(word) and not _compares_two_words(word):
        return word
    if word.samples is not None and _is_better_as_table(word):
        return b.make(WordOp.TABLE, word.source, attr=tuple(word.samples))
    if word.op in (WordOp.BELOW, WordOp.EQUALS):
        return map_comparison(b, word)
    if word.op is WordOp.MUX and (inverse := negated(word.args[0])):
        return respell(b, word, [inverse, word.args[2], word.args[1]])
    return word


def _compares_two_words(word: Word) -> bool:
    """Such a test can do without the difference that is its operand."""
    return word.op in (WordOp.BELOW, WordOp.EQUALS) and len(form(word.args[0])[0]) == 2


def _is_a_gate_on_wires(word: Word) -> bool:
    def is_end(part: Word) -> bool:
        return part is word.source or part.is_const or part.op is WordOp.XOR

    cone = post_order([word], lambda part: () if is_end(part) else part.args)
    return all(is_end(part) or part.op is WordOp.AND or is_wiring(part) for part in cone)


def _is_better_as_table(word: Word) -> bool:
    assert word.samples is not None
    is_gate = word.op in (WordOp.AND, WordOp.XOR) and _is_a_gate_on_wires(word)
    if is_gate or (_compares_two_words(word) and word.source is word.args[0]):
        return False
    if word.source.size <= 1 << LUT_INPUTS or word.op in (WordOp.MUL, WordOp.DIV, WordOp.REM):
        return True
    luts, levels = table_logic(addressed(word.source.low, list(word.samples)))
    return levels <= 2 and luts <= max(word.width, word.args[0].width) + 1
