"""Checks the shape of each request as it arrives, so that nothing later meets a malformed one."""

from amaranth.hdl import Cat, Elaboratable, Module, ResetInserter, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.link.format import STAMP_BYTES, Kind, WireFormat
from raspwire.hdl.stream import delayed, tentative


class Ends(enum.IntEnum, shape=2):  # type: ignore[call-arg]
    """The largest thing that a byte ends. It ends the smaller ones too."""

    NOTHING = 0
    FIELD = 1
    """The sender's address, a field of the header, a token or a parameter."""
    FRAME = 2
    REQUEST = 3


REQUEST_BYTE = data.StructLayout({"data": 8, "ends": Ends})
"""With these marks, and with the lengths of frames taken out, nothing later counts bytes."""


class Screen(wiring.Component):
    """Takes a byte a clock. Each request follows `address_bytes` that name its sender."""

    def __init__(self, wire: WireFormat, address_bytes: int) -> None:
        super().__init__({"i": In(tentative(8)), "o": Out(tentative(REQUEST_BYTE))})
        self._wire, self._address_bytes = wire, address_bytes

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        # Which byte ends the request is known only at `end`, so each is held until the next.
        held, is_held, may_end = Signal(REQUEST_BYTE, reset_less=True), Signal(), Signal()
        m.d.comb += [
            self.o.valid.eq(is_held & (self.i.valid | self.i.end)),
            self.o.payload.eq(held),
            self.o.end.eq(delayed(m, self.i.end)),
            self.o.good.eq(delayed(m, self.i.good & may_end)),
        ]
        with m.If(self.i.end):
            m.d.comb += self.o.payload.ends.eq(Ends.REQUEST)
        with m.If(self.i.valid):
            m.d.sync += [held.data.eq(self.i.payload), is_held.eq(1), may_end.eq(0)]
            self._parse(m, held.ends, is_held, may_end)
        return ResetInserter(self.i.end)(m)

    def _parse(self, m: Module, ends: Signal, is_held: Signal, may_end: Signal) -> None:
        wire, byte = self._wire, self.i.payload
        sizes = self._address_bytes, STAMP_BYTES, wire.token_bytes, wire.parameter_bytes
        index = Signal(range(max(sizes)))
        kind = Signal(range(len(Kind)), reset_less=True)
        remaining = Signal(8 * wire.length_bytes, reset_less=True)

        def field_ends(size: int) -> Value:
            """Counts off this byte of a field, and marks it if it is the last."""
            is_last = Value.cast(index == size - 1 if size > 1 else 1)
            m.d.sync += [index.eq(index + 1), ends.eq(is_last)]
            with m.If(is_last):
                m.d.sync += index.eq(0)
            return is_last

        m.d.sync += ends.eq(Ends.FIELD)
        with m.FSM():
            if self._address_bytes:
                with m.State("address"), m.If(field_ends(self._address_bytes)):
                    m.next = "kind"
            with m.State("kind"):
                m.d.sync += kind.eq(byte)
                with m.If(byte.matches(*wire.kinds)):
                    m.next = "stamp"
                with m.Else():
                    m.next = "junk"
            with m.State("stamp"), m.If(field_ends(STAMP_BYTES)):
                m.next = "tag"
            with m.State("tag"), m.If(field_ends(STAMP_BYTES)):
                with m.If(kind.matches(Kind.INFO, Kind.CLEAR)):
                    m.d.sync += may_end.eq(1)
                    m.next = "junk"
                if wire.interface.parameters:
                    with m.Elif(kind < Kind.PIECE if wire.is_endless else kind != Kind.RUN):
                        m.next = "parameter"
                with m.Else():
                    m.next = "length"
            with m.State("length"):
                length = Cat(remaining[8:], byte)
                m.d.sync += [remaining.eq(length), is_held.eq(0)]
                with m.If(field_ends(wire.length_bytes)):
                    with m.If((length >= wire.lengths[0]) & (length <= wire.lengths[-1])):
                        m.next = "token"
                    with m.Else():
                        m.next = "junk"
            with m.State("token"), m.If(field_ends(wire.token_bytes)):
                m.d.sync += remaining.eq(remaining - 1)
                with m.If(remaining == 1):
                    m.d.sync += [ends.eq(Ends.FRAME), may_end.eq(1)]
                    m.next = "length"
            if wire.interface.parameters:
                with m.State("parameter"):
                    m.d.sync += may_end.eq(field_ends(wire.parameter_bytes))
            with m.State("junk"):
                pass
