"""What every kind of cell must say of itself. A definition that leaves a part out is abstract."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from math import ceil, log, log2
from typing import ClassVar, NamedTuple

from raspwire.compiler.ir.words import LaterOp, Word
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, Style, cheapest_ram, ram_area

LUT_INPUTS = 4
"""The fewest of any family."""
SOFT_ADDER_BITS = 4
"""Yosys builds an adder this narrow from plain LUTs, and a wider one on a carry chain."""
EVERY_BIT = 1 << 20


class Timing(NamedTuple):
    """In nanoseconds."""

    before: float = 0
    """Through a plain cell, or up to the register of one that has a latency."""
    after: float = 0
    """From that register to the cell's output."""
    inside: float = 0
    """Of the slowest path between its own registers, which no pipelining can shorten."""


class Site(NamedTuple):
    """Where a cell stands in a netlist."""

    word: Word
    width: int
    """How many low bits of the result are built."""
    inputs: int
    """How many bits of varying operands are built."""
    period: int
    """Clocks from one result to the next."""
    target: Target

    def adder_luts(self, width: int, inputs: int) -> float:
        if self.target.carry_overhead is None:
            return max(1, min(width - 1, inputs - width))
        if width <= SOFT_ADDER_BITS:
            return width if inputs <= self.target.lut_inputs else 2 * width - 2
        return width + self.target.carry_overhead

    def adder_delay(self, width: int, inputs: int) -> float:
        delays = self.target.delays
        if width <= SOFT_ADDER_BITS:
            return delays.lut * (1 if inputs <= self.target.lut_inputs else 2)
        return delays.carry + delays.carry_bit * width

    def tree_delay(self, inputs: int) -> float:
        """Of a tree of LUTs."""
        levels = ceil(log(max(inputs, 1), self.target.lut_inputs) - 1e-9)
        return self.target.delays.lut * max(1, levels)

    @property
    def steering_delay(self) -> float:
        """Of one signal that selects or enables all the bits of the result."""
        return self.target.delays.lut + self.target.delays.fanout * log2(self.width)

    def ram_style(self, words: int, marks: int = 0) -> Style:
        """For words as wide as the result, and `marks` bits more."""
        return cheapest_ram(words, self.width + marks, self.target)

    def ram_area(self, words: int, marks: int = 0) -> Area:
        return ram_area(words, self.width + marks, self.ram_style(words, marks), self.target)

    def read_timing(self, words: int, style: Style) -> Timing:
        """Of a RAM's registered read port."""
        delays = self.target.delays
        if style is Style.BLOCK:
            return Timing(delays.lut, delays.block_ram)
        bank = self.target.lut_ram if style is Style.LUT_RAM else None
        banks = words // bank.words if bank else words
        choice = self.tree_delay(2 * banks) + delays.fanout * log2(banks) if banks > 1 else 0
        return Timing(delays.lut_ram * (style is Style.LUT_RAM) + choice)


class Cell(LaterOp, ABC):
    """A kind of cell is a frozen dataclass, whose fields are its settings.

    It is `@final`, so that mypy names a part that is left out, whether or not one is ever made.
    """

    is_timed: ClassVar[bool] = True
    """If not, its value can be had at any clock with no delay line."""
    holds: ClassVar[bool] = False
    """Whether its result is a register that stays for a whole period, and not for one clock."""
    controls: ClassVar[int] = 0
    """How many of its first operands must be bits."""

    @property
    @abstractmethod
    def latency(self) -> int:
        """Clocks from the operands to the result."""

    @abstractmethod
    def reads(self, width: int) -> Sequence[int]:
        """For each operand, how many of its low bits decide this many of the result."""

    @abstractmethod
    def timing(self, site: Site) -> Timing: ...

    @abstractmethod
    def area(self, site: Site) -> Area:
        """After synthesis. Delay lines and DSP blocks are shared, and so are counted apart."""

    @property
    def is_truncatable(self) -> bool:
        """Whether the low bits of its result can be built without the high ones."""
        return True

    def stored_words(self) -> int:
        """In RAM."""
        return 0

    def period(self, fastest_operand: int, fold: int) -> int:
        return fastest_operand


class Wiring(Cell):
    """No logic, but for inverters, which vanish into neighbouring LUTs."""

    latency = 0

    def timing(self, site: Site) -> Timing:
        return Timing()

    def area(self, site: Site) -> Area:
        return Area()


class Steps(NamedTuple):
    """The time over which a cell is interpreted."""

    clocks: range
    """One for each step. Slot 0 is at clock 0, and starts no token."""
    operands: Sequence[Sequence[int]]
    """Each has a value for each step."""
    fold: int
    wrap: Callable[[int], int]
    """Cuts a value to the width of the result."""
    junk: Callable[[], int]
    """Any bits of that width: what a register or a RAM holds after a reset."""

    def __call__(self) -> Iterator[tuple[int, ...]]:
        """The operands of each step in turn."""
        return zip(*self.operands, strict=True)


class Stepped(Cell):
    """A cell that a schedule places, and that the interpreter of streams can run."""

    @abstractmethod
    def run(self, steps: Steps) -> Iterator[int]:
        """Its meaning: the result of each step, as if it had no latency."""
