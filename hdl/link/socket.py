"""Fits a core's Verilog module to a link, so that a board runs the very text that was verified."""

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.link.format import STATUS_EMPTY
from raspwire.hdl.stream import words


def result_stream(interface: Interface) -> stream.Signature:
    """`user` is the status of a `last` word, which may say that it is no result."""
    may_be_empty = interface.emit == "some" or interface.problem.is_endless
    user_width = STATUS_EMPTY.bit_length() if may_be_empty else interface.user_width
    fields = {"data": interface.result.width, "last": 1, "user": user_width}
    return stream.Signature(data.StructLayout(fields))


def core_signature(interface: Interface) -> wiring.Signature:
    """A core as its link sees it: one token a beat however many lanes it has, and a reset."""
    members = {
        "i": Out(words(interface.problem.vocabulary.encoding.width)),
        "o": In(result_stream(interface)),
        "clear": Out(1),
    }
    if interface.parameters:
        members["c"] = Out(words(interface.parameter_width))
    return wiring.Signature(members)


class CoreSocket(wiring.Component):
    def __init__(self, interface: Interface, module: str) -> None:
        super().__init__(core_signature(interface).flip())
        self._interface = interface
        self._module = module

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports = verilog_ports(self._interface)
        pins = {port.name: Signal(port.width, name=f"core_{port.name}") for port in ports}
        connections = [(port.direction[0], port.name, pins[port.name]) for port in ports]
        m.submodules.core = Instance(self._module, *connections)
        m.d.comb += [pins["clk"].eq(ClockSignal()), pins["rst"].eq(ResetSignal() | self.clear)]

        if self._interface.parameters:
            _drive(m, self.c, pins, "c_axis")
        if self._interface.shape.is_widened:
            self._gather_beats(m, pins)
            self._scatter_beats(m, pins)
            return m
        m.d.comb += self.o.payload.user.eq(self._status(pins))
        if self._interface.shape.is_wide:
            self._gather_and_scatter(m, pins)
            return m
        _drive(m, self.i, pins, "s_axis")
        m.d.comb += [
            self.o.valid.eq(pins["m_axis_tvalid"]),
            self.o.payload.data.eq(pins["m_axis_tdata"]),
            self.o.payload.last.eq(pins["m_axis_tlast"]),
            pins["m_axis_tready"].eq(self.o.ready),
        ]
        return m

    def _gather_beats(self, m: Module, pins: dict[str, Signal]) -> None:
        """A token every clock, even while a full beat is being taken."""
        token, lanes = self.i.payload, self._interface.lanes
        data, keep, last, valid = (pins[f"s_axis_t{x}"] for x in ("data", "keep", "last", "valid"))
        turn = Signal(lanes, init=1)
        m.d.comb += self.i.ready.eq(~valid | pins["s_axis_tready"])
        with m.If(self.i.ready):
            m.d.sync += [valid.eq(self.i.valid & (token.last | turn[-1])), last.eq(token.last)]
            with m.If(self.i.valid):
                m.d.sync += keep.eq(Mux(turn[0], 1, Cat(1, keep)))
                m.d.sync += turn.eq(Mux(token.last, 1, turn.rotate_left(1)))
            for at in range(lanes):
                with m.If(turn[at]):
                    m.d.sync += data.word_select(at, len(token.data)).eq(token.data)

    def _scatter_beats(self, m: Module, pins: dict[str, Signal]) -> None:
        """A beat is shifted out of a register, and the next is taken as its last result goes."""
        width = self._interface.result.width
        data = Signal.like(pins["m_axis_tdata"], reset_less=True)
        keep = Signal(self._interface.output_lanes + 1, reset_less=True)
        last, status = Signal(reset_less=True), Signal.like(self.o.payload.user, reset_less=True)
        m.d.comb += [
            self.o.payload.data.eq(data[:width]),
            self.o.payload.last.eq(last & ~keep[1]),
            self.o.payload.user.eq(status),
            pins["m_axis_tready"].eq(~self.o.valid | (self.o.ready & ~keep[1])),
        ]
        with m.If(pins["m_axis_tready"]):
            m.d.sync += [
                self.o.valid.eq(pins["m_axis_tvalid"]),
                data.eq(pins["m_axis_tdata"]),
                keep.eq(pins.get("m_axis_tkeep", 1)),
                last.eq(pins["m_axis_tlast"]),
                status.eq(self._status(pins)),
            ]
        with m.Elif(self.o.ready):
            m.d.sync += [data.eq(data[width:]), keep.eq(keep[1:])]

    def _status(self, pins: dict[str, Signal]) -> Value:
        if self._interface.emit != "some":
            return pins["m_axis_tuser"]
        return pins["m_axis_tuser"] | Mux(pins["m_axis_tkeep"][0], 0, STATUS_EMPTY)

    def _gather_and_scatter(self, m: Module, pins: dict[str, Signal]) -> None:
        """One frame at a time: a link is far slower than a core that takes one every clock."""
        lanes, result_width = self._interface.lanes, self._interface.result.width
        token = self.i.payload.data
        position = Signal(range(lanes))
        final = Signal.like(position)
        keep = pins.get("s_axis_tkeep", Signal(lanes))
        is_last = position == final
        if self._interface.emit:
            # What a core keeps lies in its first lanes.
            is_last = ~pins.get("m_axis_tkeep", Const(1))[1:].bit_select(position, 1)
        m.d.comb += [
            pins["s_axis_tlast"].eq(1),
            self.o.payload.data.eq(pins["m_axis_tdata"].word_select(position, result_width)),
            self.o.payload.last.eq(is_last),
        ]
        with m.FSM():
            with m.State("gather"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [
                        pins["s_axis_tdata"].word_select(position, len(token)).eq(token),
                        keep.eq(Cat(1, keep)),
                        position.eq(position + 1),
                    ]
                    with m.If(self.i.payload.last):
                        m.d.sync += [final.eq(position), position.eq(0)]
                        m.next = "offer"
            with m.State("offer"):
                m.d.comb += pins["s_axis_tvalid"].eq(1)
                with m.If(pins["s_axis_tready"]):
                    m.next = "scatter"
            with m.State("scatter"):
                m.d.comb += self.o.valid.eq(pins["m_axis_tvalid"])
                with m.If(self.o.valid & self.o.ready):
                    m.d.sync += position.eq(position + 1)
                    with m.If(self.o.payload.last):
                        m.next = "release"
            with m.State("release"):
                m.d.comb += pins["m_axis_tready"].eq(1)
                m.d.sync += [position.eq(0), keep.eq(0)]
                m.next = "gather"


def _drive(m: Module, source: wiring.PureInterface, pins: dict[str, Signal], bus: str) -> None:
    m.d.comb += [
        pins[f"{bus}_tvalid"].eq(source.valid),
        pins[f"{bus}_tdata"].eq(source.payload.data),
        pins[f"{bus}_tlast"].eq(source.payload.last),
        source.ready.eq(pins[f"{bus}_tready"]),
    ]
