"""Packets over a byte stream: a CRC-32 after each, inside SLIP framing.

A byte takes a UART 80 clocks or more, so the CRC is computed a bit at a time.
"""

from amaranth.hdl import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.wiring import In, Out

from raspwire.hdl.link.format import (
    CRC_BYTES,
    SLIP_END,
    SLIP_ESCAPE,
    SLIP_ESCAPED_END,
    SLIP_ESCAPED_ESCAPE,
)
from raspwire.hdl.link.uart import BYTES, RECEIVED
from raspwire.hdl.stream import tentative, words


class _SerialCrc(wiring.Component):
    """Takes a byte in eight clocks."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(BYTES),
                "restart": In(1),
                "crc": Out(32),
                # Whether the bytes so far end with their own CRC. One clock behind `crc`.
                "matches": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        processor = CRC32_ETHERNET(data_width=1).create()
        m.submodules.processor = ResetInserter(self.restart)(processor)
        bit = Signal(3)
        with m.If(self.i.valid):
            m.d.sync += bit.eq(bit + 1)
        m.d.sync += [self.i.ready.eq(bit == 6), self.matches.eq(processor.match_detected)]
        m.d.comb += [
            processor.data.eq(self.i.payload.bit_select(bit, 1)),
            processor.valid.eq(self.i.valid),
            self.crc.eq(processor.crc),
        ]
        return m


class SlipDecoder(wiring.Component):
    """Bytes must be at least 12 clocks apart."""

    def __init__(self) -> None:
        super().__init__({"i": In(RECEIVED), "o": Out(tentative(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crc = crc = _SerialCrc()
        raw = self.i.payload
        byte = Signal(8, reset_less=True)
        escaped, got_byte, got_end = Signal(), Signal(), Signal()
        m.d.sync += [got_byte.eq(0), got_end.eq(0)]
        with m.If(self.i.valid):
            m.d.sync += [
                byte.eq(Mux(escaped, Mux(raw == SLIP_ESCAPED_END, SLIP_END, SLIP_ESCAPE), raw)),
                escaped.eq(raw == SLIP_ESCAPE),
                got_end.eq(raw == SLIP_END),
                got_byte.eq((raw != SLIP_END) & (raw != SLIP_ESCAPE)),
            ]

        # Which bytes are the CRC is known only when the packet ends, so each waits that long.
        held = Signal(8 * CRC_BYTES, reset_less=True)
        filled = Signal(CRC_BYTES)
        with m.If(got_byte):
            m.d.sync += [held.eq(Cat(held[8:], byte)), filled.eq(Cat(1, filled))]
        with m.If(got_end):
            m.d.sync += filled.eq(0)
        m.d.sync += crc.i.valid.eq(got_byte | crc.i.valid & ~crc.i.ready)
        m.d.comb += [
            crc.i.payload.eq(byte),
            crc.restart.eq(got_end),
            self.o.valid.eq(got_byte & filled[-1]),
            self.o.payload.eq(held[:8]),
            self.o.end.eq(got_end & filled[0]),
            self.o.good.eq(crc.matches),
        ]
        return m


class _CrcAppender(wiring.Component):
    def __init__(self) -> None:
        super().__init__({"i": In(words(8)), "o": Out(words(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crc = crc = _SerialCrc()
        m.d.comb += crc.i.payload.eq(self.i.payload.data)
        index = Signal(range(CRC_BYTES))
        m.d.sync += crc.restart.eq(0)
        with m.FSM():
            with m.State("wait"), m.If(self.i.valid):
                m.d.sync += crc.i.valid.eq(1)
                m.next = "sum"
            with m.State("sum"), m.If(crc.i.ready):
                m.d.sync += crc.i.valid.eq(0)
                m.next = "pass"
            with m.State("pass"):
                m.d.comb += [
                    self.o.valid.eq(1),
                    self.o.payload.data.eq(self.i.payload.data),
                    self.i.ready.eq(self.o.ready),
                ]
                with m.If(self.o.ready & self.i.payload.last):
                    m.next = "append"
                with m.Elif(self.o.ready):
                    m.next = "wait"
            with m.State("append"):
                m.d.comb += [
                    self.o.valid.eq(1),
                    self.o.payload.data.eq(crc.crc.word_select(index, 8)),
                    self.o.payload.last.eq(index == CRC_BYTES - 1),
                ]
                with m.If(self.o.ready):
                    m.d.sync += index.eq(index + 1)
                    with m.If(self.o.payload.last):
                        m.d.sync += crc.restart.eq(1)
                        m.next = "wait"
        return m


class SlipEncoder(wiring.Component):
    def __init__(self) -> None:
        super().__init__({"i": In(words(8)), "o": Out(BYTES)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.appender = appender = _CrcAppender()
        wiring.connect(m, wiring.flipped(self.i), appender.i)
        source = appender.o
        held = Signal.like(source.payload, reset_less=True)
        is_special = Signal()
        m.d.sync += is_special.eq((held.data == SLIP_END) | (held.data == SLIP_ESCAPE))

        def offer(byte: object) -> None:
            m.d.comb += [self.o.valid.eq(1), self.o.payload.eq(byte)]

        with m.FSM():
            with m.State("open"):
                m.d.comb += [self.o.valid.eq(source.valid), self.o.payload.eq(SLIP_END)]
                with m.If(source.valid & self.o.ready):
                    m.next = "fetch"
            with m.State("fetch"):
                m.d.comb += source.ready.eq(1)
                m.d.sync += held.eq(source.payload)
                with m.If(source.valid):
                    m.next = "classify"
            with m.State("classify"):
                m.next = "send"
            with m.State("send"):
                offer(Mux(is_special, SLIP_ESCAPE, held.data))
                with m.If(self.o.ready & is_special):
                    m.next = "escape"
                with m.Elif(self.o.ready):
                    m.next = "sent"
            with m.State("escape"):
                offer(Mux(held.data == SLIP_END, SLIP_ESCAPED_END, SLIP_ESCAPED_ESCAPE))
                with m.If(self.o.ready):
                    m.next = "sent"
            with m.State("sent"):
                with m.If(held.last):
                    m.next = "close"
                with m.Else():
                    m.next = "fetch"
            with m.State("close"):
                offer(SLIP_END)
                with m.If(self.o.ready):
                    m.next = "open"
        return m
