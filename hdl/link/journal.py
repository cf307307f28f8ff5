"""The results of an endless core: where a reply to a piece ends, and a copy in case it is lost."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from raspwire.hdl.link.format import PIECES_KEPT, STATUS_CLOSING, Capacity, WireFormat
from raspwire.hdl.link.socket import result_stream
from raspwire.hdl.memories import Write
from raspwire.hdl.stream import delayed, one_hot, sliced_ram

_READ_CLOCKS = 6
"""From the step of the index until its word, and whether that is the final one, are at hand."""


class Journal(wiring.Component):
    """Passes results on, and writes those of each piece on its `page`.

    A mark of 1 ends a piece. Nothing tells how many results it gives, so the closing word goes out
    once the core has been silent for longer than its latency. If the piece `is_refused`, the core
    has had none of it, and the page is read out instead.
    """

    def __init__(self, wire: WireFormat, capacity: Capacity) -> None:
        results = result_stream(wire.interface)
        super().__init__(
            {
                "i": In(results),
                "o": Out(results),
                "marks": In(stream.Signature(1)),
                "page": In(range(PIECES_KEPT)),
                "is_refused": In(1),
            }
        )
        self._silence = wire.interface.capacity * wire.interface.shape.clocks
        self._index_bits = ceil_log2(wire.results_in(capacity.max_reply))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        passing, fetching, giving, done = Signal(init=1), Signal(), Signal(), Signal()
        ends_piece = self.marks.valid & self.marks.payload
        own, is_final = Signal.like(self.o.payload, reset_less=True), Signal(reset_less=True)
        m.d.comb += [
            self.i.ready.eq(passing & self.o.ready),
            self.o.valid.eq(passing & self.i.valid | giving),
            self.o.payload.eq(Mux(passing, self.i.payload, own)),
            self.marks.ready.eq(~self.marks.payload | done),
        ]

        index, moved = Signal(self._index_bits), delayed(m, self.o.valid & self.o.ready)
        with m.If(delayed(m, done)):
            m.d.sync += index.eq(0)
        with m.Elif(moved):
            m.d.sync += index.eq(index + 1)
        address = Cat(index, self.page)
        is_written = moved & ~self.is_refused
        write = Write(is_written, address, delayed(m, self.o.payload))
        stored = delayed(m, sliced_ram(m, 1 << len(address), write, address))
        # Whatever a page holds, it ends.
        is_closing = ~self.is_refused | delayed(m, index.all())
        closing = own.shape().const({"last": 1, "user": STATUS_CLOSING})
        m.d.sync += [
            own.eq(Mux(is_closing, closing, stored)),
            is_final.eq(own.user == STATUS_CLOSING),
        ]

        silent = Signal(range(self._silence + 1))
        is_waiting = passing & ends_piece & ~self.i.valid
        m.d.sync += silent.eq(Mux(is_waiting, silent + 1, 0))
        is_settled = delayed(m, is_waiting & (silent == self._silence))
        fetched = Signal(_READ_CLOCKS + 1)
        m.d.sync += fetched.eq(Mux(fetching, Cat(1, fetched), 0))
        one_hot(
            m,
            (passing, is_settled, fetching),
            (fetching, fetched[-1], giving),
            (giving, self.o.ready & ~is_final, fetching),
            (giving, self.o.ready & is_final, done),
            (done, done, passing),
        )
        return m
