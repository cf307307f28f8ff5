"""A circuit that gives two cores the same frame, and says whether their results agree."""

from typing import NamedTuple

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.compiler.interface.ports import Interface
from raspwire.sim.prove.meaning import Encoded, is_member, same


class _Result(NamedTuple):
    is_whole: Value
    """Whether exactly one result has come out, of the frame's length."""
    is_flagged: Value
    word: Encoded


class Miter(wiring.Component):  # type: ignore[misc]
    """Resets the cores on its first clock, on which it also reads `frame` and `position`.

    Only the results at that position are compared, so a solver is to choose it freely.
    `cores` are Verilog modules, by name.
    """

    frame: Signal
    length: Signal
    position: Signal
    agree: Signal
    flagged: Signal
    """Whether the first core flags the frame, or it is none of the problem's."""

    def __init__(self, cores: dict[str, Interface], longest: int) -> None:
        self._cores = cores
        self._longest = longest
        self._vocabulary = next(iter(cores.values())).problem.vocabulary
        self._width = self._vocabulary.encoding.width
        count = range(longest + 2)
        inputs = {"frame": In(longest * self._width), "length": In(count), "position": In(count)}
        super().__init__(inputs | {"agree": Out(1), "flagged": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        started, frame, position = Signal(), Signal.like(self.frame), Signal.like(self.position)
        with m.If(~started):
            m.d.sync += [started.eq(1), frame.eq(self.frame), position.eq(self.position)]
        tokens = (frame.word_select(at, self._width) for at in range(self._longest))
        is_legal = Cat(is_member(self._vocabulary, token) for token in tokens).all()
        a, b = (self._feed(m, name, started, frame, position) for name in self._cores)
        are_same = (a.is_flagged == b.is_flagged) & (a.is_flagged | same(a.word, b.word))
        is_asked = is_legal & (position < self.length)
        m.d.comb += self.agree.eq(~is_asked | (a.is_whole & b.is_whole & are_same))
        m.d.comb += self.flagged.eq(~is_legal | a.is_flagged)
        return m

    def _feed(self, m: Module, name: str, started: Value, frame: Value, position: Value) -> _Result:
        interface = self._cores[name]
        ports = [port for port in verilog_ports(interface) if port.name != "clk"]
        pins = {port.name: Signal(port.width, name=port.name) for port in ports}
        wires = {f"{port.direction[0]}_{port.name}": pins[port.name] for port in ports}
        m.submodules += Instance(name, i_clk=ClockSignal(), **wires)

        is_serial = interface.lanes == 1
        beats = self.length if is_serial else Const(1)
        keep = Cat(self.length > at for at in range(self._longest))
        sent, received = Signal.like(self.length), Signal.like(self.length)
        m.d.comb += [
            pins["rst"].eq(~started),
            pins["s_axis_tvalid"].eq(started & (sent < beats)),
            pins["s_axis_tdata"].eq(frame.word_select(sent, self._width) if is_serial else frame),
            pins["s_axis_tlast"].eq(sent + 1 == beats),
            pins["m_axis_tready"].eq(1),
        ]
        m.d.sync += sent.eq(sent + (pins["s_axis_tvalid"] & pins["s_axis_tready"]))

        word, is_flagged, is_misshapen = Signal(interface.result.width), Signal(), Signal()
        data, error = pins["m_axis_tdata"], pins["m_axis_tuser"][0]
        misfit = (received >= beats) | (pins["m_axis_tlast"] != (received + 1 == beats))
        if interface.has_keep:
            m.d.comb += pins["s_axis_tkeep"].eq(keep)
            misfit |= ~error & (pins["m_axis_tkeep"] != keep)
        with m.If(started & pins["m_axis_tvalid"]):
            m.d.sync += [received.eq(received + 1), is_flagged.eq(error)]
            m.d.sync += is_misshapen.eq(is_misshapen | misfit)
            if is_serial:
                m.d.sync += word.eq(Mux(received == position, data, word))
            else:
                m.d.sync += word.eq(data.word_select(position, len(word)))
        is_whole = (received == beats) & ~is_misshapen
        return _Result(is_whole, is_flagged, Encoded(interface.result, word))


def clocks_for(interface: Interface, length: int) -> int:
    """Enough for the reset, the wait for the first step, the frame and its result."""
    beats = length if interface.lanes == 1 else 1
    return interface.latency + interface.hardware.fold * (beats + 1) + 4
