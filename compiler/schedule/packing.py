"""Packs the kept results of wide beats, so that only a frame's last beat is partial.

A frame's last beat may complete one beat of output and start another, which *spills* into the next
slot. That slot's own beat is then a slot late too, and so on until one gives none. No frame spills
before it has had such a slot, so the output is never more than one late, and nothing stalls.
"""

from collections.abc import Sequence
from typing import NamedTuple

from raspwire.compiler.cells.state import RunningMax, RunningSum
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import prefixes
from raspwire.compiler.ir.words import Word
from raspwire.compiler.schedule.lane import Lane
from raspwire.compiler.schedule.streams import hold, place


class _Item(NamedTuple):
    is_kept: Word
    goes_to: Word
    fields: Sequence[Word]


def packed(lane: Lane, error: Word, kept: Sequence[Word], fields: Sequence[Word]) -> list[Word]:
    """The last, error, keep and fields of the output, which may come in the slot after a beat."""
    b, size, count = lane.b, len(kept), len(fields) // len(kept)
    counts = prefixes(list(kept), lambda x, y: b.seal(b.add(x, y)))
    frame, arriving = lane.frame, counts[-1]
    so_far = place(
        b, RunningSum(), frame.enable, frame.first, arriving, arriving, within=(0, size - 1)
    )
    filled = b.mux(frame.first, 0, lane.ahead(so_far, -1))
    total = b.seal(b.add(filled, arriving))
    items = [
        _Item(bit, b.rem(b.add(filled, before), size), fields[at * count : (at + 1) * count])
        for at, (bit, before) in enumerate(zip(kept, [b.false, *counts], strict=False))
    ]

    gives = b.all([lane.valid, b.any([lane.end, b.at_most(size, total)])])
    is_over = b.less(size, total)
    spills = b.all([lane.valid, lane.end, is_over])
    is_late = lane.ahead(place(b, RunningMax(), b.true, b.not_(gives), spills, within=(0, 1)), -1)

    def shown(if_late: Word, otherwise: Word) -> Word:
        return b.mux(is_late, lane.ahead(if_late, -1), otherwise)

    left = b.assume(b.mux(is_over, b.sub(total, size), total), 0, size)
    lanes = shown(left, b.mux(gives, b.minimum(total, size), 0))
    last = shown(lane.end, b.all([gives, lane.end, b.not_(is_over)]))
    values = []
    for at, item in enumerate(_routed(b, items)):
        is_old, is_written = b.any([is_late, b.less(at, filled)]), b.all([lane.valid, item.is_kept])
        values += [b.mux(is_old, lane.ahead(hold(b, is_written, x), -1), x) for x in item.fields]
    return [last, shown(error, error), *(b.less(at, lanes) for at in range(size)), *values]


def _routed(b: Builder, items: list[_Item]) -> list[_Item]:
    """A butterfly, lowest bit first. Items that go to consecutive lanes never meet in it."""

    def arriving(at: int, bit: int) -> _Item:
        own, other = items[at], items[at ^ 1 << bit]
        stays, comes = (
            b.all([x.is_kept, b.equal(b.bits(x.goes_to, bit, 1), at >> bit & 1)])
            for x in (own, other)
        )
        fields = [b.mux(stays, x, y) for x, y in zip(own.fields, other.fields, strict=True)]
        return _Item(b.any([stays, comes]), b.mux(stays, own.goes_to, other.goes_to), fields)

    for bit in range(len(items).bit_length() - 1):
        items = [arriving(at, bit) for at in range(len(items))]
    return items
