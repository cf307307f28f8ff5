"""Selectors of a prefix, a suffix, a stretch or the whole frame become accumulators."""

from functools import reduce

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import combined_range, neutral
from raspwire.compiler.ir.keys import at_position
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.words import POSITION, Combiner, Word, WordOp
from raspwire.compiler.optimise.gathers import gather, mirrored


def scan(b: Builder, how: Combiner, mask: Word, value: Word) -> Word:
    if how is Combiner.SUM and mask is b.true and value.is_const:
        return b.scale(b.add(b.index, 1), value.low)
    if (
        how in (Combiner.MAX, Combiner.LAST)
        and mask is b.true
        and (value.is_const or how is Combiner.LAST)
    ):
        return value
    return b.make(
        WordOp.SCAN, mask, value, attr=how, within=combined_range(b, how, value, mask.low > 0)
    )


def final(b: Builder, value: Word, settled: int) -> Word:
    """`value` at the last position. It does not change after position `settled`."""
    if not value.depends & POSITION:
        return value
    return b.make(WordOp.FINAL, value, attr=settled, within=(value.low, value.high))


def as_scan(b: Builder, how: Combiner, selection: Selection, pair: Word) -> Word | None:
    if selection.rest or not pair.is_key_only:
        return None
    mask, value = at_position(b, b.all(selection.of_key)), at_position(b, pair)
    within = combined_range(b, how, value, never_empty=False)
    empty = neutral(how, within[0])
    if how is Combiner.MAX and selection.starts and within == (0, 1):
        count = as_scan(b, Combiner.SUM, selection, pair)
        return count and b.less(0, count)
    if selection.starts and how not in (Combiner.SUM, Combiner.LAST):
        return None
    running = scan(b, how, mask, value)
    last = b.sub(b.length, 1)

    def up_to(end: Word, farthest: int) -> Word:
        if how is Combiner.SUM and end is b.sub(b.index, 1):
            return b.narrow(b.sub(running, b.mux(mask, value, 0)), *within)
        inside = b.minimum(end, last) if farthest > 0 else end
        found = gather(
            b,
            running,
            inside,
            min(0, b.sub(end, b.index).low) if end is not last else -b.problem.max_len,
            farthest,
        )
        return b.mux(b.less(end, 0), empty, found) if how in (Combiner.SUM, Combiner.MAX) else found

    end = reduce(b.minimum, selection.ends) if selection.ends else last
    result = up_to(end, selection.farthest)
    if selection.starts and how is Combiner.SUM:
        before = b.sub(reduce(b.maximum, selection.starts), 1)
        if selection.ends:
            before = b.minimum(before, end)
        reach = min(selection.farthest, b.sub(before, b.index).high)
        result = b.narrow(b.sub(result, up_to(before, reach)), *within)
    if how in (Combiner.SUM, Combiner.MAX):
        return b.mux(b.all(selection.of_query), result, empty)
    return result


def as_mirrored_scan(b: Builder, how: Combiner, selection: Selection, pair: Word) -> Word | None:
    """The MAX or FIRST of a suffix, as an accumulator between two reversals of the frame."""
    if not selection.starts or selection.ends or selection.rest or not pair.is_key_only:
        return None
    last, reach = b.sub(b.length, 1), b.problem.max_len
    mask, value = (at_position(b, word) for word in (b.all(selection.of_key), pair))
    backwards = Combiner.LAST if how is Combiner.FIRST else how
    running = scan(b, backwards, mirrored(b, mask), mirrored(b, value))
    start = reduce(b.maximum, selection.starts, b.false)
    found = gather(b, running, b.sub(last, start), -reach, reach)
    if how is Combiner.FIRST:
        return found
    empty = neutral(how, combined_range(b, how, value, never_empty=False)[0])
    return b.mux(b.all([*selection.of_query, b.at_most(start, last)]), found, empty)
