"""All that differs between the beats of a unit, as functions of the clock within the step.

Each request is a column, with a number for each beat. Columns that never disagree become one.
Addresses are counted, so what a unit needs at one clock is one of a few symbols, and their order is
a table full of repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.cells.state import RunningSum, Spread
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import LaterOp, Word
from raspwire.compiler.schedule.machine import roms
from raspwire.compiler.schedule.machine.layout import NONE, Ints
from raspwire.compiler.schedule.streams import counter, hold, passing, place
from raspwire.compiler.target.chips import Target

_MOST_PATTERNS = 40
"""A column with more runs of three different numbers is read from a ROM."""


class Columns(Protocol):
    def numbers(self, values: Sequence[int | None]) -> Word:
        """One for each beat, or None where any will do."""

    def flag(self, values: NDArray[np.bool_]) -> Word:
        """Clear between beats."""


@dataclass(frozen=True, eq=False)
class Requested(LaterOp):
    """Stands for a column until all are known."""


@dataclass
class _Column:
    values: Ints
    """Never negative, but for NONE."""
    modulus: int = 0
    """If it is counted, a power of two."""
    stride: int = 0
    """What it gains with each step."""
    words: list[Word] = field(default_factory=list)

    def overlap(self, other: "_Column") -> int:
        """How many beats they both care for; -1 if they cannot be one."""
        both = (self.values != NONE) & (other.values != NONE)
        is_alike = bool(self.modulus) == bool(other.modulus) and self.stride == other.stride
        agree = is_alike and np.array_equal(self.values[both], other.values[both])
        return int(both.sum()) if agree else -1


class Control:
    def __init__(self, b: Builder, clocks: Ints, fold: int, copy: int, target: Target) -> None:
        self._b, self._fold, self._copy, self._target = b, fold, copy, target
        self._phases = clocks % fold
        self._order = np.argsort(self._phases)
        self._columns: list[_Column] = []
        self._flags: dict[bytes, tuple[NDArray[np.bool_], Word]] = {}
        self._listed: dict[tuple[int | None, ...], Word] = {}
        self._stored: list[tuple[Sequence[int | None], Word]] = []

    def flag(self, values: NDArray[np.bool_]) -> Word:
        if not values.any():
            return self._b.false
        if (key := values.tobytes()) not in self._flags:
            self._flags[key] = values, self._requested(0, 1)
        return self._flags[key][1]

    def choice(self, values: Ints) -> Word:
        """A small number."""
        cared = values[values != NONE]
        if cared.min() == cared.max():
            return self._b.const(int(cared[0]))
        return self._merged(_Column(values.copy()), int(cared.max()))

    def address(self, values: Ints, size: int, stride: int = 0) -> Word:
        """Modulo `size`, a power of two. It gains `stride` with each step."""
        cared = values[values != NONE] % size
        if cared.min() == cared.max() and not stride % size:
            return self._b.const(int(cared[0]))
        return self._merged(_Column(values.copy(), size, stride if stride % size else 0), size - 1)

    def numbers(self, values: Sequence[int | None]) -> Word:
        if (key := tuple(values)) not in self._listed:
            self._listed[key] = self._numbers(values)
        return self._listed[key]

    def _numbers(self, values: Sequence[int | None]) -> Word:
        b, distinct = self._b, sorted({value for value in values if value is not None})
        if len(distinct) <= 1:
            return b.const(distinct[0] if distinct else 0)
        low, high = distinct[0], distinct[-1]
        places = {value: at for at, value in enumerate(distinct)}
        codes = np.array([NONE if value is None else places[value] for value in values])
        in_order = codes[self._order][codes[self._order] != NONE]
        if high - low < 1 << 30:
            steps = np.diff(np.array([value - low for value in distinct])[in_order])
            if 4 * _patterns(steps) < _patterns(in_order) and _patterns(steps) <= _MOST_PATTERNS:
                base = min(low, 0)
                counted = np.array([NONE if value is None else value - base for value in values])
                word = self.address(counted, 1 << (high - base).bit_length())
                return b.assume(b.add(word, base), low, high)
        if _patterns(in_order) <= _MOST_PATTERNS:
            number = roms.table(b, self.choice(codes), distinct, self._target)
            return (
                number if high - low + 1 == len(distinct) else roms.relayed(b, number, self._target)
            )
        self._stored.append((values, self._requested(low, high)))
        return self._stored[-1][1]

    def row(self, is_read: NDArray[np.bool_]) -> tuple[Word, Ints]:
        """The address of a ROM with a row for each of these beats, and the beat of each row."""
        beats = self._order[is_read[self._order]]
        rows = np.full(len(is_read), NONE)
        rows[beats] = np.arange(len(beats))
        return self.address(rows, 1 << (len(beats) - 1).bit_length()), beats

    def _requested(self, low: int, high: int) -> Word:
        return self._b.make(Requested(), within=(low, high))

    def _merged(self, column: _Column, high: int) -> Word:
        overlaps = [column.overlap(other) for other in self._columns]
        if max(overlaps, default=-1) < 0:
            self._columns.append(known := column)
        else:
            known = self._columns[overlaps.index(max(overlaps))]
            known.values = np.maximum(known.values, column.values)
            known.modulus = max(known.modulus, column.modulus)
        word = next((word for word in known.words if word.high == high), None)
        if word is None:
            known.words.append(word := self._requested(0, high))
        return word

    def built(self) -> dict[Word, Word]:
        """What each request stands for. That may be made of other requests."""
        b, found = self._b, self._from_roms()
        clock = hold(b, b.true, counter(b, self._fold, 1), self._copy)
        flags = [self._by_clock(values) for values, _ in self._flags.values()]
        coded = [self._coded(column) for column in self._columns]
        is_first = np.arange(self._fold) == 0
        symbols: dict[tuple[int, ...], int] = {}
        rows = np.array([is_first, *flags, *coded]).T.tolist()
        order = [symbols.setdefault(tuple(row), len(symbols)) for row in rows]
        symbol = roms.repetitive(b, clock, order, self._target)
        symbol = roms.registered(b, symbol)
        first, *words = (roms.table(b, symbol, x, self._target) for x in zip(*symbols, strict=True))
        words[: len(flags)] = (roms.relayed(b, word, self._target) for word in words[: len(flags)])
        found |= {word: bit for (_, word), bit in zip(self._flags.values(), words, strict=False)}
        for column, word in zip(self._columns, words[len(flags) :], strict=True):
            if column.modulus:
                operands = b.true, first, self._start(column), word
                word = place(b, RunningSum(), *operands, within=(0, column.modulus - 1))
            word = roms.relayed(b, word, self._target)
            for asked in column.words:
                part = b.rem(word, asked.size) if column.modulus else word
                found[asked] = b.assume(part, 0, asked.high)
        return found

    def _from_roms(self) -> dict[Word, Word]:
        if not self._stored:
            return {}
        cares = [[value is not None for value in values] for values, _ in self._stored]
        address, beats = self.row(np.count_nonzero(cares, axis=0) > 0)
        columns = [
            [word.low if (value := values[beat]) is None else value for beat in beats]
            for values, word in self._stored
        ]
        words = roms.tables(self._b, address, columns, self._target)
        pairs = zip(self._stored, words, strict=True)
        return {asked: roms.relayed(self._b, word, self._target) for (_, asked), word in pairs}

    def _by_clock(self, values: NDArray[np.bool_] | Ints, between: int = 0) -> Ints:
        spread = np.full(self._fold, between)
        spread[self._phases] = values
        return spread

    def _held(self, column: _Column) -> Ints:
        """At each clock. It keeps its value where any will do."""
        values = self._by_clock(column.values, NONE)
        cared = np.flatnonzero(values != NONE)
        latest = np.searchsorted(cared, np.arange(self._fold), side="right") - 1
        held: Ints = values[cared[np.maximum(latest, 0)]]
        return held

    def _coded(self, column: _Column) -> Ints:
        if not column.modulus:
            return self._by_clock(np.maximum(column.values, 0))
        held = self._held(column)
        return np.diff(held, prepend=held[0]) % column.modulus

    def _start(self, column: _Column) -> Word:
        b, size = self._b, column.modulus
        first = int(self._held(column)[0]) % size
        if not column.stride:
            return b.const(first)
        steps = counter(b, size // column.stride, self._fold)
        return b.rem(b.linear([(passing(b, steps, Spread(1), steps), column.stride)], first), size)


def _patterns(values: Ints) -> int:
    return len(set(zip(values.tolist(), values[1:].tolist(), values[2:].tolist(), strict=False)))
