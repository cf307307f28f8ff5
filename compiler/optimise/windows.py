"""The maximum or the leftmost of a window, by doubling: log w steps, whose halves may overlap."""

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combined_range, prepared
from raspwire.compiler.ir.keys import at_position
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.words import Combiner, Word
from raspwire.compiler.optimise.gathers import shifted

_NARROWEST = 4


def by_doubling(b: Builder, how: Combiner, selection: Selection, pair: Word) -> Word | None:
    nearest, farthest, last = selection.nearest, selection.farthest, b.problem.max_len - 1
    if how not in (Combiner.MAX, Combiner.FIRST) or selection.rest or not pair.is_key_only:
        return None
    if not selection.is_window or farthest - nearest < _NARROWEST or nearest <= -last:
        return None
    lowest = combined_range(b, how, pair, never_empty=False)[0]
    own = Masked(at_position(b, b.all(selection.of_key)), at_position(b, pair))
    (own,) = prepared(b, how, [own], lowest)

    def moved(item: Masked, distance: int) -> Masked:
        address = b.add(b.index, distance)
        exists = b.at_most(0, address) if distance <= 0 else b.less(address, b.length)
        mask, value = (shifted(b, word, distance) for word in item)
        return Masked(b.all([exists, mask]), value)

    def joined(here: Masked, other: Masked, other_is_earlier: bool) -> Masked:
        if how is Combiner.MAX:
            wins = b.all([other.mask, b.less(here.value, other.value)])
        else:
            wins = other.mask if other_is_earlier else b.not_(here.mask)
        return Masked(b.any([here.mask, other.mask]), b.mux(wins, other.value, here.value))

    def stretch(size: int, direction: int) -> Masked:
        item, covered = own, 1
        while covered < size:
            step = min(covered, size - covered)
            item, covered = (
                joined(item, moved(item, direction * step), direction < 0),
                covered + step,
            )
        return item

    if farthest <= 0:
        item = moved(stretch(farthest - nearest + 1, -1), farthest)
    elif nearest >= 0:
        item = moved(stretch(farthest - nearest + 1, 1), nearest)
    else:
        item = joined(stretch(farthest + 1, 1), stretch(1 - nearest, -1), other_is_earlier=True)
    if how is Combiner.FIRST:
        return item.value
    return b.mux(b.all([item.mask, *selection.of_query]), item.value, lowest)
