"""A compiled design as an Amaranth component."""

from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import Any, TypeAlias

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import wiring

from raspwire.compiler.design import Design
from raspwire.compiler.feedback.decoder import Decoder
from raspwire.compiler.feedback.ring import Ring
from raspwire.hdl.decoder import DecoderCore
from raspwire.hdl.parameters import Parameters, load_port
from raspwire.hdl.ring import RingCore
from raspwire.hdl.shell import Shell, stream_ports

_Datapath: TypeAlias = Shell | DecoderCore | RingCore


class Core(wiring.Component):
    """Tokens go in at `i` and results come out at `o`; parameters, if any, go in at `c`."""

    i: Any
    o: Any
    c: Any

    def __init__(self, design: Design) -> None:
        self._design = design
        self.interface = design.interface
        load = {"c": load_port(self.interface)} if self.interface.parameters else {}
        super().__init__(stream_ports(self.interface) | load)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters = Parameters(self.interface) if self.interface.parameters else None
        m.submodules.pipeline = shell = self._datapath(parameters.words if parameters else [])
        wiring.connect(m, wiring.flipped(self.i), shell.i)
        wiring.connect(m, shell.o, wiring.flipped(self.o))
        if parameters:
            m.submodules.parameters = parameters
            wiring.connect(m, wiring.flipped(self.c), parameters.c)
            self._load_between_frames(m, shell, parameters)
        return m

    def _datapath(self, words: Sequence[Value]) -> _Datapath:
        """Each pipeline is given the words of the parameters that it reads."""
        remaining = iter(words)
        arrays = {p: list(islice(remaining, prod(p.shape))) for p in self.interface.parameters}
        shells = []
        for pipeline in self._design.pipelines:
            own = [word for p in pipeline.interface.parameters for word in arrays[p]]
            shells.append(Shell(pipeline.netlist, pipeline.interface, own))
        match self._design.controller:
            case Decoder() as decoder:
                return DecoderCore(decoder, self.interface, *shells)
            case Ring() as ring:
                return RingCore(ring, self.interface, *shells)
        return shells[0]

    def _load_between_frames(self, m: Module, shell: _Datapath, parameters: Parameters) -> None:
        """A load waits for the end of a frame, holds off the next, and lets the others drain."""
        i, o, c = self.i, self.o, self.c
        closed = Signal()
        mid_frame = Signal()
        m.d.comb += [shell.i.valid.eq(i.valid & ~closed), i.ready.eq(shell.i.ready & ~closed)]
        m.d.comb += o.payload.user[0].eq(shell.o.payload.user[0] | ~parameters.loaded)

        enters = i.valid & i.ready
        entered = Signal()
        left = Signal()
        is_last = i.payload.last if self.interface.shape.is_serial else 1
        is_taken = o.ready if self.interface.hardware.flow_control else 1
        in_flight = Signal(range((self._design.controller or self.interface).capacity + 2))
        m.d.sync += [entered.eq(enters & is_last), left.eq(o.valid & is_taken & o.payload.last)]
        m.d.sync += in_flight.eq(in_flight + entered - left)
        with m.If(enters):
            m.d.sync += mid_frame.eq(is_last == 0)

        with m.If(c.valid & c.ready & c.payload.last):
            m.d.sync += [closed.eq(0), parameters.allowed.eq(0)]
        with m.Elif(closed):
            m.d.sync += parameters.allowed.eq((in_flight == 0) & ~entered)
        with m.Elif(c.valid & ((enters & is_last) | (~enters & ~mid_frame))):
            m.d.sync += closed.eq(1)
