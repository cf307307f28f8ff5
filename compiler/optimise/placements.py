"""Selectors in which each key names the query that it goes to, and no two name the same one."""

from dataclasses import dataclass

from raspwire.compiler import limits
from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, as_interval
from raspwire.compiler.ir.keys import at_position, substitute, unsealed
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.words import ELEMENTWISE, POSITION, Combiner, Word, WordOp
from raspwire.compiler.optimise.gathers import gather
from raspwire.compiler.optimise.ranks import SortKey, sort_keys
from raspwire.compiler.optimise.scans import scan
from raspwire.compiler.traversal import post_order

_WIDEST_CARRIED_PAYLOAD = 12
"""Every cell of a sorter holds its payload; beyond this, ranking and a RAM cost less."""
_LONGEST_RANKED_FRAME = 64
"""Past this, with one lane, a sorter keeps its words in RAM and carries any payload."""


@dataclass(frozen=True)
class Placement:
    """Either a sort, or a packing of the masked positions to the left."""

    b: Builder
    place: Word
    mask: Word
    keys: list[SortKey] | None

    @property
    def filled(self) -> Word:
        """Whether any key comes to this position."""
        b = self.b
        running = scan(b, Combiner.SUM, self.mask, b.true)
        reach = b.problem.max_len
        return b.less(b.index, gather(b, running, b.sub(b.length, 1), -reach, reach))

    def move(self, value: Word, is_serial: bool) -> Word:
        b = self.b
        if not value.depends & POSITION:
            return value
        in_ram = is_serial and b.problem.max_len > _LONGEST_RANKED_FRAME
        widest = limits.WORD_BITS // 2 if in_ram else _WIDEST_CARRIED_PAYLOAD
        if self.keys is not None and (carried := _sorted(b, self.keys, value, widest)):
            return b.narrow(carried, value.low, value.high)
        place = b.narrow(self.place, 0, b.problem.max_len - 1)
        return b.make(WordOp.SCATTER, self.mask, value, place, within=(value.low, value.high))


def as_placement(b: Builder, selection: Selection) -> tuple[Placement, list[Word]] | None:
    """The placement, and the other tests of the selector."""
    for test in selection.rest:
        interval = as_interval(test)
        if not interval or interval.low != interval.high:
            continue
        sign = -form(interval.core)[0].get(b.index, 0)
        keyed = b.linear([(interval.core, sign), (b.index, 1)], -sign * interval.low)
        if abs(sign) != 1 or not keyed.is_key_only:
            continue
        place = at_position(b, keyed)
        others = [*selection.of_query, *selection.limits, *selection.rest]
        others.remove(test)
        if keys := sort_keys(b, place):
            return Placement(b, place, b.true, keys), [*others, *selection.of_key]
        place, is_placed = _unguarded(b, place)
        mask = b.all([is_placed, at_position(b, b.all(selection.of_key))])
        if _packs(b, place, mask):
            return Placement(b, place, mask, None), others
    return None


def _unguarded(b: Builder, place: Word) -> tuple[Word, Word]:
    """Splits `place if test else -1`, or any other place that no query has, into its parts."""
    factor, core, offset = b.affine(place)
    if core.op is WordOp.MUX:
        test, *arms = core.args
        if_set, if_clear = (b.linear([(arm, factor)], offset) for arm in arms)
        for kept, other, guard in ((if_set, if_clear, test), (if_clear, if_set, b.not_(test))):
            if other.high < 0 or other.low >= b.problem.max_len:
                return kept, guard
    return place, b.true


def _packs(b: Builder, place: Word, mask: Word) -> bool:
    """Whether, where `mask` holds, `place` is the number of earlier positions where it does."""
    surplus = unsealed(b, b.sub(place, scan(b, Combiner.SUM, mask, b.true)))
    return surplus is b.const(-1) or surplus is unsealed(b, b.scale(mask, -1))


def _sorted(b: Builder, keys: list[SortKey], value: Word, widest_payload: int) -> Word | None:
    if keys[-1].direction > 0:
        keys = keys[:-1]  # the sorter is stable
    parts = [b.sub(w, w.low) if direction > 0 else b.sub(w.high, w) for w, direction in keys]
    words = [key.word for key in keys]
    from_keys = _is_function_of(value, words)
    payload = [] if from_keys else [b.sub(value, value.low)]
    if payload and payload[0].width > widest_payload:
        return None
    parts += payload
    starts = [sum(part.width for part in parts[at + 1 :]) for at in range(len(parts))]
    packed = b.linear((b.seal(part), 1 << at) for part, at in zip(parts, starts, strict=True))
    ignored = payload[0].width if payload else 0
    moved = b.make(WordOp.SORT, packed, attr=ignored, within=(packed.low, packed.high))
    fields = [
        b.narrow(b.bits(moved, start, part.width), part.low, part.high)
        for part, start in zip(parts, starts, strict=True)
    ]
    if payload:
        return b.add(fields[-1], value.low)
    restored = {
        word: b.add(part, word.low) if direction > 0 else b.sub(word.high, part)
        for (word, direction), part in zip(keys, fields, strict=True)
    }
    return substitute(b, value, lambda w: restored.get(w) if w.depends & POSITION else w)


def _is_function_of(value: Word, words: list[Word]) -> bool:
    def is_leaf(word: Word) -> bool:
        return word in words or not word.depends & POSITION

    cone = post_order([value], lambda w: () if is_leaf(w) or w.op not in ELEMENTWISE else w.args)
    return all(is_leaf(word) or word.op in ELEMENTWISE for word in cone)
