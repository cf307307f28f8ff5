"""Packets that span datagrams: the board joins the parts of a request, and cuts its replies.

Every part but the last fills its datagram. Each later one repeats the *heading* of the first, which
is the peer and the packet's header, with its own number in place of the kind.
"""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.target.storage import Style
from raspwire.hdl.ethernet.headers import MAX_PAYLOAD, PEER_BYTES
from raspwire.hdl.link.format import FIRST_PART, HEADER, LATER_PART, MAX_PARTS, REPLY, Kind
from raspwire.hdl.memories import Write, ram
from raspwire.hdl.stream import delayed, tentative, words

_HEADING_BYTES = PEER_BYTES + HEADER.size
_FULL_BYTES = PEER_BYTES + MAX_PAYLOAD


class _Datagram:
    """Follows a datagram through each `byte` that `steps`, until it `ends`."""

    def __init__(self, m: Module, byte: Value, steps: Value, ends: Value, flags: int) -> None:
        self._m = m
        self.is_later, self._number = Signal(), Signal(range(MAX_PARTS))
        self.in_heading, self.is_full = Signal(init=1), Signal()
        self.at_kind, self.at_heading_end, self.at_brim = Signal(), Signal(), Signal()
        offset = Signal(range(_FULL_BYTES + 1))
        with m.If(ends):
            places = offset, self.at_kind, self.at_heading_end, self.at_brim, self.is_full
            m.d.sync += [self.in_heading.eq(1), *(place.eq(0) for place in places)]
        with m.Elif(steps):
            m.d.sync += [
                offset.eq(offset + 1),
                self.at_kind.eq(offset == PEER_BYTES - 1),
                self.at_heading_end.eq(offset == _HEADING_BYTES - 2),
                self.in_heading.eq(self.in_heading & ~self.at_heading_end),
                self.at_brim.eq(offset == _FULL_BYTES - 2),
                self.is_full.eq(self.at_brim),
            ]

        address = offset[: _HEADING_BYTES.bit_length()]
        is_kept = steps & self.in_heading & ~self.is_later
        write = Write(*(delayed(m, value) for value in (is_kept, address, byte)))
        first = ram(m, 1 << len(address), 8, Style.LUT_RAM, write, address)
        self.heading = Mux(self.at_kind, self._number | flags | LATER_PART, first)
        """The byte that a later part has here."""

    def follow(self, goes_on: Value) -> None:
        """Takes the next datagram for the next part, or else for a new packet."""
        number = Mux(goes_on, self._number + 1, 0)
        self._m.d.sync += [self.is_later.eq(goes_on), self._number.eq(number)]


class Joiner(wiring.Component):
    """Ends a request only after its last part, so the engine still takes all of it or nothing.

    Traffic for others may come between two parts. Any other datagram is `dropped`, along with the
    request that it interrupts. At `i`, an `end` is at least four clocks from any byte.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(tentative(8)), "o": Out(tentative(8)), "dropped": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        part = _Datagram(m, self.i.payload, self.i.valid, self.i.end, flags=0)
        is_compared = delayed(m, self.i.valid & part.in_heading & part.is_later)
        early_byte = delayed(m, self.i.payload)
        differs = delayed(m, is_compared & (early_byte != delayed(m, part.heading)))

        # All else waits for that comparison.
        byte = delayed(m, early_byte)
        valid, end, good, at_kind, in_heading, is_full = (
            delayed(m, value, 2)
            for value in (
                *(self.i.valid, self.i.end, self.i.good),
                *(part.at_kind, part.in_heading, part.is_full),
            )
        )
        matches, spans = Signal(init=1), Signal()
        m.d.sync += matches.eq(end | matches & ~differs)
        with m.If(at_kind & ~part.is_later):
            m.d.sync += spans.eq((byte & FIRST_PART).any())

        belongs = ~part.is_later | matches & ~in_heading
        goes_on = belongs & good & delayed(m, spans & is_full)
        matters = end & (belongs | good)
        with m.If(matters):
            part.follow(goes_on)
        m.d.sync += [
            self.o.payload.eq(Mux(at_kind, byte & ~FIRST_PART, byte)),
            self.o.valid.eq(valid & belongs),
            self.o.end.eq(matters & ~goes_on),
            self.o.good.eq(belongs & good),
            self.dropped.eq(matters & ~belongs),
        ]
        return m


class Cutter(wiring.Component):
    """A reply's length is not known at its start, so all but INFO's open as a first part.

    `o.ready` must be low for a clock after each `last`.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(words(8)), "o": Out(words(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte, last = self.i.payload.data, self.i.payload.last
        steps = self.o.valid & self.o.ready
        ends = delayed(m, steps & self.o.payload.last)
        part = _Datagram(m, byte, steps, ends, flags=REPLY)

        repeats, is_spent, was_last = Signal(), Signal(), delayed(m, last)
        with m.If(ends):
            part.follow(part.is_full)
            m.d.sync += [repeats.eq(part.is_full), is_spent.eq(was_last)]
        with m.Elif(part.at_heading_end & self.o.ready):
            m.d.sync += repeats.eq(0)

        may_span = part.at_kind & (byte[: max(Kind).bit_length()] != Kind.INFO)
        m.d.comb += [
            self.i.ready.eq(self.o.ready & ~repeats),
            self.o.valid.eq(self.i.valid | repeats),
            self.o.payload.data.eq(Mux(repeats, part.heading, byte | Mux(may_span, FIRST_PART, 0))),
            self.o.payload.last.eq(
                Mux(repeats, is_spent & part.at_heading_end, last | part.at_brim)
            ),
        ]
        return m
