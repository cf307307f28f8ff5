"""The RAMs of tensors in time. Their two ports are cells of their own, so they can close loops."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import final

from raspwire.compiler.cells.cell import EVERY_BIT, Cell, Site, Timing
from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, Style, cheapest_ram

_ACROSS_A_MACHINE = 3
"""The wire from one unit to another, in delays of a LUT."""


@dataclass(frozen=True, eq=False)
class Store:
    """A read sees the writes of earlier clocks, and gives junk for a word that is being written.

    The pipeliner keeps its two ports on one clock. So a loop through it must have a tap as long as
    the pipeline that it passes.
    """

    words: int
    low: int
    high: int
    writer: Hashable
    latency: int
    """The unit that writes it, and the tap that it was given."""

    def __repr__(self) -> str:
        return f"{self.words} x {self.width}"

    @property
    def width(self) -> int:
        return bits_for(self.low, self.high)

    def style(self, target: Target) -> Style:
        return cheapest_ram(self.words, self.width, target)


class _ReadPort(Cell):
    """(address), with a word each clock."""

    latency = 1
    is_truncatable = False

    def reads(self, width: int) -> Sequence[int]:
        return (EVERY_BIT,)

    def period(self, fastest_operand: int, fold: int) -> int:
        return 1

    def timing(self, site: Site) -> Timing:
        words = self.stored_words()
        return site.read_timing(words, site.ram_style(words))

    def area(self, site: Site) -> Area:
        return site.ram_area(self.stored_words())


@final
@dataclass(frozen=True)
class StoreRead(_ReadPort):
    store: Store

    def stored_words(self) -> int:
        return self.store.words


@final
@dataclass(frozen=True)
class LoadedRam(_ReadPort):
    """A copy of the words `first..last` of a load, each at the low bits of its place."""

    first: int
    last: int

    @property
    def words(self) -> int:
        return 1 << (self.last - self.first).bit_length()

    def stored_words(self) -> int:
        return self.words


@final
@dataclass(frozen=True)
class StoreWrite(Cell):
    """(enable, address, data). It has no result."""

    store: Store

    latency = 0
    controls = 1

    def reads(self, width: int) -> Sequence[int]:
        return 1, EVERY_BIT, self.store.width

    def period(self, fastest_operand: int, fold: int) -> int:
        return 1

    def timing(self, site: Site) -> Timing:
        return Timing(_ACROSS_A_MACHINE * site.target.delays.lut)

    def area(self, site: Site) -> Area:
        return Area()


@final
@dataclass(frozen=True)
class Relay(Cell):
    """A register that drives a long wire, or many lanes, so that little logic can follow it."""

    latency = 1

    def reads(self, width: int) -> Sequence[int]:
        return (width,)

    def timing(self, site: Site) -> Timing:
        return Timing(0, _ACROSS_A_MACHINE * site.target.delays.lut)

    def area(self, site: Site) -> Area:
        return Area(ffs=site.width)


StoreCell = Relay | StoreRead | StoreWrite | LoadedRam
