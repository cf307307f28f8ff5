"""What receiving and sending share: tables by offset, and the checksum of IP and UDP."""

from collections.abc import Mapping

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.stream import delayed

SETTLING_CLOCKS = 4
"""From the last word to the final sum."""


class Checksum(wiring.Component):
    """The ones' complement sum (RFC 1071) of `word`, which is 0 when there is nothing to add."""

    def __init__(self, start: int = 0) -> None:
        self._start = start % 0xFFFF
        super().__init__({"word": In(16), "clear": In(1), "sum": Out(16)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = delayed(m, self.word)
        total = Signal(17, init=self._start)
        # The carry goes round a clock late, as the carry into the next addition.
        m.d.sync += total.eq(Mux(self.clear, self._start, total[:16] + word + total[16]))
        m.d.comb += self.sum.eq(total[:16])
        return m


def byte_as_word(byte: Value, is_odd: Value, counts: Value) -> Value:
    """What a byte at an even or odd offset adds to a sum."""
    return Mux(counts, Mux(is_odd, byte, byte << 8), 0)


def sum_of(data: bytes) -> int:
    """A sum that is worked out before synthesis. Words and whole numbers agree modulo 0xFFFF."""
    return int.from_bytes(data, "big") % 0xFFFF


def look_up(table: Mapping[int, int], index: Value) -> Value:
    """The entry at `index`, or 0. Each bit is a truth table, which maps to the fewest LUTs."""
    width = max(table.values()).bit_length()
    columns = (sum((entry >> bit & 1) << at for at, entry in table.items()) for bit in range(width))
    return Cat(Const(column, 1 << len(index)).bit_select(index, 1) for column in columns)
