"""A core behind AXI4-Stream ports."""

from itertools import accumulate
from math import prod
from typing import Any

from amaranth.hdl import Cat, ClockDomain, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory

from raspwire.compiler.design import Design
from raspwire.compiler.interface.port_style import Lanes, PortStyle
from raspwire.hdl.core import Core

_STREAMS = {"s_axis": "i", "m_axis": "o", "c_axis": "c"}


class AxiCore(wiring.Component):
    """Its members are `style.ports`, but for `clk` and `rst`, which Amaranth adds."""

    def __init__(self, design: Design, style: PortStyle) -> None:
        self._design, self._style = design, style
        flows = {"input": wiring.In, "output": wiring.Out}
        ports = [port for port in style.ports(design.interface) if port.name not in ("clk", "rst")]
        super().__init__({port.name: flows[port.direction](port.width) for port in ports})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._style.aresetn:
            m.domains.sync = sync = ClockDomain()
            m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        m.submodules.core = core = Core(self._design)
        buses = self._style.buses(core.interface)
        for bus, lanes in buses.items():
            join = self._send if bus == "m_axis" else self._receive
            join(m, bus, lanes, getattr(core, _STREAMS[bus]))
        user, tokens = core.o.payload.user, buses["s_axis"]
        if core.interface.hardware.checked and (
            tokens.stride > tokens.width or tokens.keep_bits > 1
        ):
            user |= self._flag_frames(m, core, self._is_malformed(tokens))
        if (loads := buses.get("c_axis")) and loads.stride > loads.width:
            user |= self._flag_load(m, core, loads)
        m.d.comb += self.m_axis_tuser.eq(user)
        return m

    def _port(self, bus: str, name: str) -> Any:
        return getattr(self, f"{bus}_t{name}")

    def _receive(self, m: Module, bus: str, lanes: Lanes, stream: Any) -> None:
        slots = _split(self._port(bus, "data"), lanes.stride)
        m.d.comb += [
            stream.payload.data.eq(Cat(slot[: lanes.width] for slot in slots)),
            stream.payload.last.eq(self._port(bus, "last")),
            stream.valid.eq(self._port(bus, "valid")),
            self._port(bus, "ready").eq(stream.ready),
        ]
        if lanes.keep_bits:
            m.d.comb += stream.payload.keep.eq(self._port(bus, "keep")[:: lanes.keep_bits])

    def _send(self, m: Module, bus: str, lanes: Lanes, stream: Any) -> None:
        values = _split(stream.payload.data, lanes.width)
        m.d.comb += [
            self._port(bus, "data").eq(Cat(_padded(value, lanes) for value in values)),
            self._port(bus, "last").eq(stream.payload.last),
            self._port(bus, "valid").eq(stream.valid),
            stream.ready.eq(self._port(bus, "ready")),
        ]
        if lanes.keep_bits:
            keep = Cat(bit.replicate(lanes.keep_bits) for bit in stream.payload.keep)
            m.d.comb += self._port(bus, "keep").eq(keep)

    def _is_malformed(self, lanes: Lanes) -> Value:
        """Whether a token of this beat has wrong padding, or only some of its bytes."""
        slots = _split(self.s_axis_tdata, lanes.stride)
        faults = [slot != _padded(slot[: lanes.width], lanes) for slot in slots]
        if lanes.keep_bits:
            keeps = _split(self.s_axis_tkeep, lanes.keep_bits)
            pairs = zip(faults, keeps, strict=True)
            faults = [keep.any() & (fault | ~keep.all()) for fault, keep in pairs]
        return Cat(faults).any()

    def _flag_frames(self, m: Module, core: Core, is_malformed: Value) -> Value:
        """The core never sees the padding, so a bit for each frame in flight goes round it."""
        design, hardware = self._design, core.interface.hardware
        bits = ((design.controller or core.interface).capacity + 2).bit_length()
        m.submodules.flags = flags = Memory(shape=1, depth=1 << bits, init=[])
        write, read = flags.write_port(), flags.read_port()
        newest = Signal(bits)
        oldest = Signal(bits)
        seen = Signal()
        enters = core.i.valid & core.i.ready
        is_last = core.i.payload.last if core.interface.shape.is_serial else Const(1)
        is_taken = core.o.ready if hardware.flow_control else 1
        m.d.comb += [write.addr.eq(newest), write.data.eq(seen | is_malformed), write.en.eq(enters)]
        with m.If(enters):
            m.d.sync += [seen.eq(write.data & ~is_last), newest.eq(newest + is_last)]
        # A result ends at least two clocks after its frame, which is time enough for the read.
        m.d.comb += read.addr.eq(oldest + (core.o.valid & is_taken & core.o.payload.last))
        m.d.sync += oldest.eq(read.addr)
        return read.data & core.o.payload.last

    def _flag_load(self, m: Module, core: Core, lanes: Lanes) -> Value:
        """Whether the latest load had wrong padding. No frame is in flight during a load."""
        parameters, load = core.interface.parameters, core.c
        starts = list(accumulate((prod(p.shape) for p in parameters), initial=0))
        count = Signal(range(starts[-1]))
        is_wrong = Signal()
        spans = zip(parameters, starts, starts[1:], strict=False)
        is_signed = Cat((count >= start) & (count < end) for p, start, end in spans if p.low < 0)
        filler = is_signed.any() & load.payload.data[-1]
        padding = self.c_axis_tdata[lanes.width :]
        with m.If(load.valid & load.ready):
            m.d.sync += [
                is_wrong.eq(
                    (is_wrong & (count != 0)) | (padding != filler.replicate(len(padding)))
                ),
                count.eq(Mux(load.payload.last, 0, count + 1)),
            ]
        return is_wrong


def _split(value: Value, width: int) -> list[Value]:
    return [value[at : at + width] for at in range(0, len(value), width)]


def _padded(value: Value, lanes: Lanes) -> Value:
    filler = value[-1] if lanes.is_signed else Const(0, 1)
    return Cat(value, filler.replicate(lanes.stride - lanes.width))
