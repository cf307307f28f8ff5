"""The stream shell: handshakes round a pipeline that advances under one registered enable."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.graph.encoding import Tuples, field_widths
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.netlist.delays import Strobe
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.hdl.clocking import Clocking
from raspwire.hdl.emitter import emit
from raspwire.hdl.logic import resized
from raspwire.hdl.parameters import LoadedWords


def stream_ports(interface: Interface) -> dict[str, wiring.Member]:
    keep = {"keep": interface.lanes} if interface.has_keep else {}
    tokens = data.StructLayout({"data": interface.input_width, "last": 1} | keep)
    kept = {"keep": interface.output_lanes} if interface.has_output_keep else {}
    results = data.StructLayout(
        {"data": interface.output_width, "last": 1, "user": interface.user_width} | kept
    )
    return {"i": In(stream.Signature(tokens)), "o": Out(stream.Signature(results))}


def columns(payload: Any, interface: Interface) -> list[Value]:
    """Each element of a result that feeds another pipeline, for all the lanes side by side."""
    assert isinstance(interface.result, Tuples)
    bounds = pairwise(accumulate((part.width for part in interface.result.elements), initial=0))
    lanes = range(0, interface.output_width, interface.result.width)
    return [Cat(payload.data[at + start : at + end] for at in lanes) for start, end in bounds]


def anywhere(bits: Value, payload: Any, interface: Interface) -> Value:
    """Whether the bit of any lane that holds a token is set."""
    return (bits & payload.keep if interface.has_keep else bits).any()


def _early_skid(m: Module, room: Value, value: Value, name: str) -> Value:
    """The input stops a clock after the pipeline does, and what came meanwhile waits here."""
    spare = Signal.like(value, reset_less=True, name=f"{name}_spare")
    with m.If(room):
        m.d.sync += spare.eq(value)
    return Mux(room, value, spare)


class Shell(wiring.Component):
    """Every output comes straight from a register. Bubbles flow between frames, so that results
    drain; inside a frame they flow too, unless the pipeline looks ahead."""

    i: Any
    o: Any

    def __init__(
        self,
        netlist: Netlist,
        interface: Interface,
        parameters: LoadedWords,
        never_stalls: bool = False,
    ) -> None:
        """A pipeline whose sink `never_stalls` it is spared the enable of every register."""
        self._never_stalls = never_stalls
        self._netlist = netlist
        self._interface = interface
        self._parameters = parameters
        super().__init__(stream_ports(interface))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        netlist, fold = self._netlist, self._interface.shape.clocks
        flow_control = self._interface.hardware.flow_control
        is_direct = netlist.streams.is_direct
        room = Signal(name="room", init=is_direct) if flow_control else Const(1)
        enable = Signal(name="enable") if netlist.streams.gapless or netlist.early_skid else room
        # `room` is low for one clock after a reset.
        clocking = Clocking(m, Const(1), first=-1) if self._never_stalls else Clocking(m, enable)

        starved = Signal()  # the input register is empty in the middle of a frame
        due = clocking.strobe(Strobe(fold, fold - 1))
        if not is_direct:
            m.d.comb += self.i.ready.eq(room & (due | starved) if fold > 1 else room)
        ports = self._bare_ports(m) if is_direct else self._input_register(m)

        skid = partial(_early_skid, m, room)
        valid, last, error, *fields = emit(netlist, clocking, ports, self._parameters, skid)
        result = Signal.like(self.o.payload, reset_less=True, name="result")
        keep, fields = fields[: netlist.streams.keeps], fields[netlist.streams.keeps :]
        widths = field_widths(self._interface.result) * self._interface.output_lanes
        m.d.comb += result.data.eq(Cat(map(resized, fields, widths)))
        m.d.comb += [result.last.eq(last), result.user.eq(error)]
        if keep:
            m.d.comb += result.keep.eq(Cat(resized(bit, 1) for bit in keep))
        push = Signal()
        if netlist.streams.spills:
            was_valid = Signal()
            clocking.update(was_valid, valid, netlist.strobe(netlist.streams.output))
            valid |= was_valid
        if netlist.streams.drops:
            valid &= Cat(last, *keep).any()
        m.d.comb += push.eq(clocking.enable(netlist.strobe(netlist.streams.output)) & valid)

        held = Signal.like(result, reset_less=True, name="held")
        m.d.comb += self.o.payload.eq(held)
        if not flow_control:
            m.d.sync += [held.eq(result), self.o.valid.eq(push)]
            return m
        if netlist.early_skid:
            m.d.comb += enable.eq(will_have_room := ~self.o.valid | self.o.ready)
            with m.If(enable):
                m.d.sync += [held.eq(result), self.o.valid.eq(valid)]
        else:
            will_have_room = self._skid_buffer(m, result, push, held)
        m.d.sync += room.eq(will_have_room)
        if is_direct:  # unlike `room`, it is low after a reset, so the first slot is a bubble
            m.d.sync += self.i.ready.eq(will_have_room)
        if netlist.streams.gapless:
            will_starve = Mux(self.i.ready, ~self.i.valid & ~ports["end"], starved)
            m.d.sync += [starved.eq(will_starve), enable.eq(will_have_room & ~will_starve)]
        return m

    def _bare_ports(self, m: Module) -> dict[str, Value]:
        beat, valid, end = self.i.payload, Signal(name="beat_is_valid"), Signal(name="frame_ends")
        has_ended = Signal(init=1, name="frame_ended")
        m.d.comb += [
            valid.eq(self.i.valid & self.i.ready),
            end.eq(Mux(valid, beat.last, has_ended)),
        ]
        m.d.sync += has_ended.eq(end)
        return {"data": beat.data, "keep": beat.keep, "valid": valid, "end": end}

    def _input_register(self, m: Module) -> dict[str, Value]:
        beat = Signal.like(self.i.payload, reset_less=True, name="beat")
        valid, end = Signal(name="beat_is_valid"), Signal(init=1, name="frame_ended")
        with m.If(self.i.ready):
            m.d.sync += [beat.eq(self.i.payload), valid.eq(self.i.valid)]
            with m.If(self.i.valid):
                m.d.sync += end.eq(self.i.payload.last)
        keep = {"keep": beat.keep} if self._interface.has_keep else {}
        return {"data": beat.data, "valid": valid, "end": end} | keep

    def _skid_buffer(self, m: Module, result: Any, push: Value, held: Any) -> Value:
        """A spare register takes the result that is on its way when the sink stops."""
        spare, spare_is_full = Signal.like(result, reset_less=True, name="spare"), Signal()
        moves = ~self.o.valid | self.o.ready
        with m.If(~spare_is_full):
            m.d.sync += spare.eq(result)
        with m.If(moves):
            m.d.sync += held.eq(Mux(spare_is_full, spare, result))
            m.d.sync += self.o.valid.eq(spare_is_full | push)
        will_be_full = Signal()
        m.d.comb += will_be_full.eq(~moves & (spare_is_full | push))
        m.d.sync += spare_is_full.eq(will_be_full)
        return ~will_be_full
