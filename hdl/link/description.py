"""The body of an INFO reply, counters included, kept in a RAM: as logic it costs 200 LUTs more."""

from functools import reduce
from operator import or_

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from raspwire.hdl.link.format import COUNTERS
from raspwire.hdl.stream import delayed, words

_SIZE = 64
_COUNTER_BYTES = 4
_MOST_DUE = 63


class Description(wiring.Component):
    """Goes round and round the counters, at three clocks a byte, and adds to each the events since
    its last turn. When it is `wanted`, one round starts at the fixed bytes and gives all at `o`.

    That round waits for `o`, and must not last for more than 63 events of a kind.
    """

    def __init__(self, fixed: bytes) -> None:
        events = {"frames": In(1), "errors": In(1), "drops": In(2)}
        super().__init__(events | {"wanted": In(1), "o": Out(words(8))})
        self._fixed = fixed

    def elaborate(self, platform: object) -> Module:
        m = Module()
        counters = range(_SIZE - COUNTERS.size, _SIZE, _COUNTER_BYTES)
        start = counters.start - len(self._fixed)
        # Yosys otherwise spends a register on every input, to settle a read during a write.
        m.submodules.memory = memory = Memory(
            shape=8, depth=_SIZE, init=bytes(start) + self._fixed, attrs={"no_rw_check": 1}
        )
        writer, reader = memory.write_port(), memory.read_port(domain="comb")
        address, byte = Signal(range(_SIZE), init=counters.start), Signal(8, reset_less=True)
        reading, adding, writing = Signal(init=1), Signal(), Signal()
        m.d.comb += [
            reader.addr.eq(address),
            writer.addr.eq(address),
            writer.data.eq(byte),
            writer.en.eq(writing),
        ]

        addends = []
        for place, events in zip(counters, (self.frames, self.errors, self.drops), strict=True):
            due, has_turn = Signal(range(_MOST_DUE + 1)), delayed(m, reading & (address == place))
            m.d.sync += due.eq(Mux(has_turn, events, due + events))
            addends.append(Mux(has_turn, due, 0))
        carry, carries_in = Signal(reset_less=True), Signal()
        total = delayed(m, reader.data) + reduce(or_, addends, carries_in)
        with m.If(adding):
            m.d.sync += Cat(byte, carry).eq(total)

        reporting, is_last = Signal(), delayed(m, address.all())
        moves = writing & (self.o.ready | ~reporting)
        m.d.sync += [reading.eq(moves), adding.eq(reading), writing.eq(adding | writing & ~moves)]
        m.d.comb += [self.o.valid.eq(writing & reporting), self.o.payload.eq(Cat(byte, is_last))]
        reports_next = self.wanted & ~reporting
        with m.If(moves):
            m.d.sync += [address.eq(address + 1), carries_in.eq(carry & ~address[:2].all())]
            with m.If(is_last):
                m.d.sync += address.eq(Mux(reports_next, start, counters.start))
                m.d.sync += reporting.eq(reports_next)
        return m
