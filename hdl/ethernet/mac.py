"""Frames to and from GMII: preamble, padding, frame check sequence and gap."""

from amaranth.hdl import Cat, Const, DomainRenamer, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.fifo import AsyncFIFO
from amaranth.lib.wiring import In, Out

from raspwire.hdl.ethernet.headers import FCS_BYTES, GAP_BYTES, MAX_FRAME, MIN_FRAME, PREAMBLE
from raspwire.hdl.stream import delayed, tentative

RECEIVE_DOMAIN = "phy"
"""Runs on the clock that the PHY recovers from the wire, and needs no reset."""

GMII = wiring.Signature({"data": Out(8), "valid": Out(1), "error": Out(1)})


class MacReceiver(wiring.Component):
    """Checks frames in RECEIVE_DOMAIN and gives them in `sync`, from the destination to the pad."""

    def __init__(self) -> None:
        super().__init__({"i": In(GMII), "o": Out(tentative(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        phy = m.d[RECEIVE_DOMAIN]

        def later(value: Value, clocks: int = 1) -> Value:
            return delayed(m, value, clocks, RECEIVE_DOMAIN)

        data, valid, error = later(self.i.data), later(self.i.valid), later(self.i.error)
        at_delimiter = later(self.i.valid & (self.i.data == PREAMBLE[-1]))
        in_frame = Signal()
        phy += in_frame.eq(self.i.valid & (in_frame | at_delimiter))

        crc = CRC32_ETHERNET(data_width=8).create()
        m.submodules.crc = DomainRenamer(RECEIVE_DOMAIN)(ResetInserter(~in_frame)(crc))
        m.d.comb += [crc.data.eq(data), crc.valid.eq(in_frame)]

        count = Signal(range(MAX_FRAME + 1))
        long_enough, too_long, damaged = Signal(), Signal(), Signal()
        # The last four bytes of a frame are known only when it ends, so bytes wait that long.
        waiting = Signal(FCS_BYTES)
        phy += [
            count.eq(Mux(in_frame, count + 1, 0)),
            long_enough.eq(in_frame & (long_enough | (count == MIN_FRAME - 1))),
            too_long.eq(in_frame & (too_long | (count == MAX_FRAME))),
            damaged.eq(valid & (damaged | error)),
            waiting.eq(Mux(in_frame, Cat(1, waiting), 0)),
        ]
        end = later(later(valid) & ~valid, 2)
        good = later(later(crc.match_detected) & later(long_enough & ~too_long & ~damaged))

        # The clocks differ by at most 200 ppm, which is under a byte in the longest frame, and
        # the queue empties in every gap. Cutting off a longer frame keeps that true.
        m.submodules.crossing = crossing = AsyncFIFO(
            width=10, depth=16, w_domain=RECEIVE_DOMAIN, r_domain="sync"
        )
        m.d.comb += [
            crossing.w_data.eq(Cat(later(data, FCS_BYTES + 1), end, good)),
            crossing.w_en.eq(later(in_frame & waiting[-1] & ~too_long) | end),
            crossing.r_en.eq(1),
            self.o.payload.eq(delayed(m, crossing.r_data[:8])),
            self.o.valid.eq(delayed(m, crossing.r_rdy & ~crossing.r_data[8])),
            self.o.end.eq(delayed(m, crossing.r_rdy & crossing.r_data[8])),
            self.o.good.eq(delayed(m, crossing.r_data[9])),
        ]
        return m


class MacTransmitter(wiring.Component):
    """Sends a frame for each run of `valid`, which may start `notice` clocks after `free`."""

    def __init__(self, notice: int) -> None:
        self._notice = notice
        super().__init__({"data": In(8), "valid": In(1), "free": Out(1, init=1), "o": Out(GMII)})

    def elaborate(self, platform: object) -> Module:
        m = Module()

        count = Signal(range(MIN_FRAME))
        is_short, in_frame = Signal(), Signal()
        starts = self.valid & ~in_frame
        m.d.sync += [
            count.eq(Mux(is_short, count + 1, 1)),
            is_short.eq(starts | is_short & (count != MIN_FRAME - FCS_BYTES - 1)),
            in_frame.eq(self.valid | is_short),
        ]
        padded = delayed(m, Mux(self.valid, self.data, 0))

        # Bytes pass through a line that holds the preamble whenever a frame starts.
        line = Signal(8 * len(PREAMBLE), reset_less=True)
        history = Signal(len(PREAMBLE) + FCS_BYTES + GAP_BYTES - self._notice)
        preamble = Const(int.from_bytes(PREAMBLE, "little"), len(line))
        in_body = history[len(PREAMBLE) - 1]
        is_idle = Signal(init=1)
        m.d.sync += [
            history.eq(Cat(in_frame, history)),
            is_idle.eq(~(self.valid | in_frame | history[len(PREAMBLE) - 2])),
            line.eq(Mux(is_idle, preamble, Cat(line[8:], padded))),
        ]

        crc = CRC32_ETHERNET(data_width=8).create()
        m.submodules.crc = ResetInserter(~in_body)(crc)
        m.d.comb += [crc.data.eq(line[:8]), crc.valid.eq(in_body)]

        # The sequence is ready a clock after the last byte, just as that byte leaves `tail`.
        tail = Signal(8 * FCS_BYTES, reset_less=True)
        with m.If(delayed(m, in_body & ~history[len(PREAMBLE) - 2])):
            m.d.sync += tail.eq(crc.crc)
        with m.Elif(in_frame | in_body):
            m.d.sync += tail.eq(line[:8])
        with m.Else():
            m.d.sync += tail.eq(tail[8:])
        on_wire = in_frame | in_body | history[len(PREAMBLE) + FCS_BYTES - 1]
        m.d.comb += [
            self.o.data.eq(delayed(m, tail[:8])),
            self.o.valid.eq(delayed(m, on_wire, 2)),
        ]

        with m.If(self.valid):
            m.d.sync += self.free.eq(0)
        with m.Elif(history[-2] & ~history[-3]):
            m.d.sync += self.free.eq(1)
        return m
