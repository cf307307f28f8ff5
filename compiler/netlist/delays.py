"""Lays out the delay lines: which share a RAM, and of what kind it is."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from raspwire.compiler.cells.state import VALID
from raspwire.compiler.ir.words import Word
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, Style, delay_area, ring_bits, styles

_SHORTEST_RING = 6
_LONGEST_BALANCED = 64
"""A longer line is too large to be put in whatever the rest of the core happens to leave over."""


class Strobe(NamedTuple):
    """The clocks that leave this remainder."""

    period: int
    phase: int


class Stretch(NamedTuple):
    """The registers of a cell's delay line from one tap to the next."""

    source: Word
    start: int
    end: int


@dataclass(frozen=True)
class Delay:
    """Stretches of the same length, which can share a RAM."""

    stretches: list[Stretch]
    length: int
    width: int
    strobe: Strobe
    style: Style

    def area(self, target: Target) -> Area:
        if self.style is not Style.REGISTERS:
            return delay_area(self.length, self.width, self.style, target)
        # No LUT can be a shift register that a reset clears.
        cleared = sum(stretch.source.op == VALID for stretch in self.stretches)
        others = delay_area(self.length, self.width - cleared, self.style, target)
        return others + Area(ffs=cleared * self.length)


def lay_out(
    stretches: Iterable[tuple[Stretch, Strobe]],
    width_of: Callable[[Word], int],
    rest: Area,
    target: Target,
) -> list[Delay]:
    """Each line goes where it does least to fill the chip, the largest choosing first."""
    by_strobe: dict[Strobe, list[Stretch]] = defaultdict(list)
    for stretch, strobe in stretches:
        by_strobe[strobe].append(stretch)
    lines = [
        Delay(group, length, sum(width_of(s.source) for s in group), strobe, Style.REGISTERS)
        for strobe, together in by_strobe.items()
        for length, group in _Rings(width_of, target).shared(together).items()
    ]
    total, delays = rest, []
    for line in sorted(lines, key=lambda d: (d.length >= _SHORTEST_RING, -d.length * d.width)):
        others = total if line.length <= _LONGEST_BALANCED else Area()
        options = [
            Delay(line.stretches, line.length, line.width, line.strobe, style)
            for style in _styles(line.length, target)
        ]
        delays.append(min(options, key=lambda d: (others + d.area(target)).price(target)))
        total += delays[-1].area(target)
    return delays


def _styles(length: int, target: Target) -> list[Style]:
    return styles(target) if length >= _SHORTEST_RING else [Style.REGISTERS]


class _Rings:
    """A RAM has bits to spare, so a line is often cheapest as a series of those already there."""

    def __init__(self, width_of: Callable[[Word], int], target: Target) -> None:
        self._width_of, self._target = width_of, target
        self._lines: dict[int, list[Stretch]] = defaultdict(list)
        self._widths: dict[int, int] = defaultdict(int)

    def shared(self, stretches: list[Stretch]) -> dict[int, list[Stretch]]:
        by_length: dict[int, list[Stretch]] = defaultdict(list)
        for stretch in stretches:
            by_length[stretch.end - stretch.start].append(stretch)
        for length, group in sorted(by_length.items()):
            width = sum(self._width_of(stretch.source) for stretch in group)
            pieces = min(self._cuts(length), key=lambda cut: self._extra(cut, width))
            for source, start, _ in group:
                for piece in pieces:
                    self._lines[piece].append(Stretch(source, start, start + piece))
                    self._widths[piece] += self._width_of(source)
                    start += piece
        return self._lines

    def _cuts(self, length: int) -> list[list[int]]:
        """Whole; just short of doubling its RAM; or along the longest rings that there are."""
        if length < 2 * _SHORTEST_RING:
            return [[length]]
        fitting = (1 << ring_bits(length) - 1) + 1
        reused, left = [], length
        for ring in sorted(self._widths, reverse=True):
            if _SHORTEST_RING <= ring <= left:
                reused.append(ring)
                left -= ring
        cuts = (
            [length],
            [fitting, length - fitting],
            [*reused[:1], length - sum(reused[:1])],
            [*reused, left],
        )
        return [[piece for piece in cut if piece] for cut in cuts]

    def _extra(self, pieces: list[int], width: int) -> float:
        def price(length: int, width: int) -> float:
            areas = (
                delay_area(length, width, s, self._target) for s in _styles(length, self._target)
            )
            return min(area.price(self._target) for area in areas) if width else 0

        there = [self._widths.get(piece, 0) for piece in pieces]
        # Rounded, so that a cut which saves nothing does not win by an error in the last place.
        return round(
            sum(
                price(n, bits + width) - price(n, bits)
                for n, bits in zip(pieces, there, strict=True)
            ),
            12,
        )
