"""A compiled design as an Amaranth component."""

from itertools import chain
from typing import Any, TypeAlias

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring

from raspwire.compiler.cells.logic import Loaded
from raspwire.compiler.design import Design
from raspwire.compiler.feedback.decoder import Decoder
from raspwire.compiler.feedback.ring import Ring
from raspwire.hdl.decoder import DecoderCore
from raspwire.hdl.parameters import LoadedWords, Parameters, load_port, places_in_the_load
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
        parameters = self._parameters() if self.interface.parameters else None
        m.submodules.pipeline = shell = self._datapath(parameters)
        wiring.connect(m, wiring.flipped(self.i), shell.i)
        wiring.connect(m, shell.o, wiring.flipped(self.o))
        if parameters:
            m.submodules.parameters = parameters
            wiring.connect(m, wiring.flipped(self.c), parameters.c)
            self._load_between_frames(m, shell, parameters)
        return m

    def _parameters(self) -> Parameters:
        in_registers = [self.interface.parameter_count]
        for pipeline in self._design.pipelines:
            places = list(chain(*places_in_the_load(pipeline.interface.parameters, self.interface)))
            cells = pipeline.netlist.cells.values()
            in_registers += [places[cell.place] for cell in cells if isinstance(cell, Loaded)]
        return Parameters(self.interface, min(in_registers))

    def _datapath(self, parameters: Parameters | None) -> _Datapath:
        shells: list[Shell] = []
        for pipeline in self._design.pipelines:
            places = places_in_the_load(pipeline.interface.parameters, self.interface)
            # Its controller takes each answer before it gives the next token.
            is_step = isinstance(self._design.controller, Decoder) and bool(shells)
            never_stalls = is_step and bool(pipeline.timetables)
            words = LoadedWords(parameters, places)
            shells.append(Shell(pipeline.netlist, pipeline.interface, words, never_stalls))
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
