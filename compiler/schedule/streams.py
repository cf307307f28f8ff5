"""Streams: words with one slot for each step, a token or a bubble, joined by cells with state."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from raspwire.compiler.cells.cell import Cell
from raspwire.compiler.cells.state import (
    Hold,
    InputBits,
    Output,
    RunningMax,
    RunningSum,
    StepCounter,
    StreamCell,
    Tap,
)
from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, prepared
from raspwire.compiler.ir.words import Combiner, Word, reachable


@dataclass(frozen=True)
class Streams:
    """What a schedule produces."""

    output: Word
    """An `Output` of valid, last and error, then `keeps` bits of keep, then each lane's fields."""
    shape: StreamShape
    keeps: int
    gapless: bool
    """Whether it looks ahead, and so must stand still during a gap inside a frame."""
    drops: bool = False
    """Whether a slot gives a beat only if it is its frame's last, or has a bit of keep set."""
    spills: bool = False
    """Whether the slot after a valid one counts as valid too."""
    writes: tuple[Word, ...] = ()
    """Into the RAMs of tensors in time."""

    @property
    def is_direct(self) -> bool:
        """Whether its first stage reads the ports, with no input register. A wide beat is often
        many times what that stage leaves of it."""
        return self.shape.is_widened and self.shape.clocks == 1 and not self.gapless

    @property
    def words(self) -> list[Word]:
        return reachable([*self.writes, self.output])

    def periods(self) -> dict[Word, int]:
        """For each word, operands first, the clocks from one of its values to the next."""
        fold = self.shape.clocks
        found: dict[Word, int] = {}
        for word in self.words:
            fastest = min((found[arg] for arg in word.args), default=fold)
            found[word] = word.op.period(fastest, fold) if isinstance(word.op, Cell) else fastest
        return found


class Edge(NamedTuple):
    source: Word
    offset: int
    """How many clocks after its own slot the user reads the source."""


def edge(word: Word) -> Edge:
    offset = 0
    while isinstance(cell := word.op, Tap):
        word, offset = word.args[0], offset + cell.clocks
    return Edge(word, offset)


def place(b: Builder, cell: StreamCell, *args: Word, within: tuple[int, int]) -> Word:
    return b.make(cell, *args, within=within)


def passing(b: Builder, value: Word, cell: StreamCell, *args: Word) -> Word:
    """A cell that passes `value` on."""
    return value if value.is_steady else place(b, cell, *args, within=(value.low, value.high))


def control(b: Builder, port: Literal["keep", "valid", "end"], offset: int = 0) -> Word:
    return place(b, InputBits(port, offset), within=(0, 1))


def output(b: Builder, *parts: Word) -> Word:
    return place(b, Output(len(parts)), *parts, within=(0, 1))


def tap(b: Builder, word: Word, clocks: int) -> Word:
    if isinstance(cell := word.op, Tap):
        word, clocks = word.args[0], clocks + cell.clocks
    if not clocks:
        return word
    # Delay the word itself, so that a negated or offset copy shares its delay line.
    factor, core, offset = b.affine(word) if len(word.args) == 1 else (1, word, 0)
    return b.linear([(passing(b, core, Tap(clocks), core), factor)], offset)


def counter(b: Builder, modulus: int, period: int) -> Word:
    return place(b, StepCounter(modulus, period), within=(0, modulus - 1))


def hold(b: Builder, enable: Word, value: Word, copy: int = 0) -> Word:
    return passing(b, value, Hold(copy), enable, value)


@dataclass(frozen=True)
class Series:
    """Slots whose values are combined: a frame's tokens, or the substeps of one token."""

    b: Builder
    enable: Word
    first: Word
    period: int

    def count(self, size: int, copy: int) -> Word:
        """Numbers the slots from 0."""
        b = self.b
        operands = self.enable, self.first, b.false, b.true
        return place(b, RunningSum(copy), *operands, within=(0, size - 1))

    def scan(self, how: Combiner, item: Masked, within: tuple[int, int]) -> Word:
        b = self.b
        if how is Combiner.FIRST:
            seen = tap(b, self.scan(Combiner.MAX, Masked(b.true, item.mask), (0, 1)), -self.period)
            item = Masked(b.all([item.mask, b.any([self.first, b.not_(seen)])]), item.value)
        if how in (Combiner.FIRST, Combiner.LAST):
            return hold(b, b.all([self.enable, item.mask]), item.value)
        step = prepared(b, how, [item], within[0])[0].value
        if how is Combiner.SUM:
            return place(b, RunningSum(), self.enable, self.first, step, step, within=within)
        if step.is_steady:
            return step
        return place(b, RunningMax(), self.enable, self.first, step, within=within)
