"""Turns a netlist into Amaranth: its cells, and the delay lines between them."""

from collections import Counter
from collections.abc import Callable, Mapping

from amaranth.hdl import Cat, Signal, Value

from raspwire.compiler.cells.state import VALID
from raspwire.compiler.ir.words import Word
from raspwire.compiler.netlist.delays import Delay, Stretch
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.schedule.streams import Edge, edge
from raspwire.compiler.target.storage import Style
from raspwire.hdl import memories
from raspwire.hdl.cells import CellEmitter
from raspwire.hdl.clocking import Clocking
from raspwire.hdl.naming import SOP_ATTRIBUTE, signal_name, staged_name
from raspwire.hdl.parameters import LoadedWords


def emit(
    netlist: Netlist,
    clocking: Clocking,
    ports: Mapping[str, Value],
    parameters: LoadedWords,
    skid: Callable[[Value, str], Value],
) -> list[Value]:
    """From the input registers, by port name, to the operands of the netlist's output. Each word
    of `netlist.early_skid` goes through `skid`, with its name, on the way to its delay line."""
    cells = CellEmitter(netlist, clocking, ports, parameters)
    return _Emitter(netlist, clocking, cells, skid).outputs()


class _Emitter:
    def __init__(
        self,
        netlist: Netlist,
        clocking: Clocking,
        cells: CellEmitter,
        skid: Callable[[Value, str], Value],
    ) -> None:
        self.skid, self.skidded = skid, set(netlist.early_skid)
        self.netlist, self.clocking, self.cells = netlist, clocking, cells
        self.taps: dict[tuple[Word, int], Value] = {}
        self.lines: dict[Word, list[tuple[Stretch, Delay]]] = {}
        self.readers = Counter(
            operand.source
            for word, edges in netlist.edges.items()
            for operand in edges
            if netlist.tap(word, operand) == 0
        )
        for delay in netlist.delays:
            for stretch in delay.stretches:
                self.lines.setdefault(stretch.source, []).append((stretch, delay))

    def outputs(self) -> list[Value]:
        *words, output = self.netlist.timed
        for word in words:
            self.taps[word, 0] = self._cell(word)
            if word.name:
                self._show_in_traces(word)
            for stretch, delay in sorted(self.lines.get(word, []), key=lambda line: line[0].start):
                self.taps[word, stretch.end] = self._delayed(stretch, delay)
        for delay in self.netlist.delays:
            if delay.style is not Style.REGISTERS:
                self._ring(delay)
        self.cells.emit_multipliers()
        return self._operands(output)

    def _operands(self, word: Word) -> list[Value]:
        return [self._operand(word, edge(arg)) for arg in word.args]

    def _operand(self, word: Word, operand: Edge) -> Value:
        if self.netlist.cells[operand.source].is_timed:
            return self.taps[operand.source, self.netlist.tap(word, operand)]
        return self.cells.emit(operand.source, [], self.netlist.start(word) - operand.offset)

    def _cell(self, word: Word) -> Value:
        value = self.cells.emit(word, self._operands(word), self.netlist.start(word))
        # Amaranth copies an expression for each use, so only a register's input is left unnamed.
        if self.netlist.cells[word].latency or not (self.readers[word] or word.name):
            return value
        wire = self.cells.wire(word)
        self.clocking.m.d.comb += wire.eq(value)
        return wire

    def _show_in_traces(self, word: Word) -> None:
        sop = Signal(self.cells.shape(word), name=signal_name(word), attrs={SOP_ATTRIBUTE: 1})
        self.clocking.m.d.comb += sop.eq(self.taps[word, 0])

    def _entering(self, source: Word, start: int) -> Value:
        value = self.taps[source, start]
        return (
            self.skid(value, signal_name(source)) if source in self.skidded and not start else value
        )

    def _delayed(self, stretch: Stretch, delay: Delay) -> Value:
        source, start, end = stretch
        stage, period = self.netlist.times[source], delay.strobe.period
        first, last = stage + (start + 1) * period, stage + end * period
        if delay.style is not Style.REGISTERS:
            return Signal(self.cells.shape(source), name=staged_name(source, last))
        value, name = self._entering(source, start), staged_name(source, first, last)
        reset = source.op == VALID
        return self.cells.cast(
            source,
            memories.shift_register(self.clocking, value, delay.length, delay.strobe, name, reset),
        )

    def _ring(self, delay: Delay) -> None:
        inputs = Cat(self._entering(source, start) for source, start, _ in delay.stretches)
        word, is_fresh = memories.ring(
            self.clocking, inputs, delay.length, delay.strobe, delay.style
        )
        at = 0
        for source, _, end in delay.stretches:
            tap = self.taps[source, end]
            assert isinstance(tap, Signal)
            part, at = word[at : at + len(tap)], at + len(tap)
            self.clocking.m.d.comb += tap.eq(part & is_fresh if source.op == VALID else part)
