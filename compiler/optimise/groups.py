"""Reductions over the positions with one key, whose state is a word for each key: in a RAM that
the key addresses or, where a key never comes back, in one register.

No table is ever cleared, since a frame of one token may follow a full one at once, and a reset must
forget everything too. So a word is believed only if its key is known to have come in this frame:

- For a few keys, by a flip-flop for each.
- For more, by rows of such bits in a RAM. The rows are a smaller table of the same kind.
- Or by two RAMs that confirm each other: one has the position at which each key was last seen, and
  the other the key at each position of the frame. Both may start with any junk.
"""

from dataclasses import dataclass, replace

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combined, combined_range, neutral
from raspwire.compiler.ir.words import Combiner, Word, WordOp
from raspwire.compiler.optimise.gathers import gather, mirrored, shifted
from raspwire.compiler.optimise.prices import Prices
from raspwire.compiler.optimise.scans import scan

_MOST_FLAGS = 64
_ROW = 16


@dataclass(frozen=True)
class Groups:
    """A query selects the masked positions of its own segment whose key equals it."""

    b: Builder
    prices: Prices
    restart: Word
    """Set where a new segment starts."""
    key: Word
    query: Word
    """Both are addresses. They are constant if segments alone make the groups."""
    mask: Word

    def earlier(self, how: Combiner, value: Word, distance: int) -> Word | None:
        """Of the positions at least `distance` before the query."""
        b = self.b
        if distance > 1 and self.restart is b.false:
            mask = b.all([b.at_most(distance, b.index), shifted(b, self.mask, -distance)])
            key = b.mux(mask, shifted(b, self.key, -distance), self.key.low)
            moved = b.mux(mask, shifted(b, value, -distance), value.low)
            if moved.is_const and not value.is_const:  # it would be taken for a test of presence
                return None
            return replace(self, key=key, mask=mask).earlier(how, moved, 0)
        if distance > 1:
            return None
        own = Masked(b.all([self.mask, b.equal(self.key, self.query)]), value)
        within = combined_range(b, how, value, never_empty=False)
        if self.key is self.query and how is not Combiner.LAST and not is_presence(how, value):
            running = self._running(how, value)
            if not distance or how is Combiner.FIRST:
                return running
            if how is Combiner.SUM:
                return b.narrow(b.sub(running, b.mux(self.mask, value, 0)), *within)
        before = self._before(how, value)
        if how is Combiner.FIRST:
            return before.value if distance else b.mux(before.mask, before.value, value)
        items = [before] if distance else [before, own]
        return b.assume(combined(b, how, items, within[0]).value, *within)

    def whole(self, how: Combiner, value: Word, reach: int) -> Word:
        """Of the whole frame. A group spans at most `reach` positions after its first."""
        b = self.b
        if self.key is not self.query:
            return self._both_ways(how, value)
        running = self.earlier(how, value, 0)
        assert running is not None
        slot = replace(self, mask=b.true)._running(Combiner.FIRST, b.index)
        return b.make(WordOp.TOTAL, running, slot, attr=reach, within=(running.low, running.high))

    def later(self, how: Combiner, value: Word, distance: int) -> Word | None:
        """Of the positions at least `distance` after the query: `earlier`, between two mirrors."""
        b = self.b
        ends = b.false
        if self.restart is not b.false:
            ends = b.all([b.less(0, b.index), shifted(b, mirrored(b, self.restart), -1)])
        key, query, mask = (mirrored(b, word) for word in (self.key, self.query, self.mask))
        opposite = {Combiner.FIRST: Combiner.LAST, Combiner.LAST: Combiner.FIRST}.get(how, how)
        backwards = replace(self, restart=ends, key=key, query=query, mask=mask)
        found = backwards.earlier(opposite, mirrored(b, value), distance)
        return found and mirrored(b, found)

    def _latest(self) -> Masked:
        """The last selected position before the query."""
        b, size = self.b, 1 << self.b.index.width
        position = self._recall(self.mask, b.index, (0, size - 1))
        entry, wanted = self.key, self.query
        if self.mask is not b.true:
            marked = (self.key, self.mask), (self.query, b.true)
            entry, wanted = (b.seal(b.linear([(x, 2), (bit, 1)])) for x, bit in marked)
        confirmed = gather(b, entry, position, -b.problem.max_len, -1)
        tests = [b.less(position, b.index), b.equal(confirmed, wanted)]
        if self.restart is not b.false:
            starts = b.any([self.restart, b.equal(b.index, 0)])
            tests.append(b.at_most(scan(b, Combiner.LAST, starts, b.index), position))
        return Masked(b.all(tests), position)

    def _both_ways(self, how: Combiner, value: Word) -> Word:
        b, items = self.b, []
        for half, distance in ((self.earlier, 0), (self.later, 1)):
            found = half(Combiner.MAX, b.true, distance)
            result = half(how, value, distance)
            assert found and result
            items.append(Masked(found, result))
        within = combined_range(b, how, value, never_empty=False)
        if how in (Combiner.SUM, Combiner.MAX):
            items = [Masked(b.true, item.value) for item in items]
        return b.assume(combined(b, how, items, within[0]).value, *within)

    def _found(self) -> Word:
        """Whether any earlier position is selected."""
        b = self.b
        if self._has_one_key:
            return self._in_segment_before(self._running(Combiner.MAX, b.true))
        options = [] if b.problem.is_endless else [self._latest().mask]
        if self._words <= _MOST_FLAGS:
            options.append(self._found_in_flags())
        if self._words > _ROW:
            options.append(self._found_in_rows())
        return min(options, key=self.prices.of)

    def _found_in_flags(self) -> Word:
        b = self.b
        was_set, key = self._in_segment_before(self.mask), shifted(b, self.key, -1)
        marks = (b.all([was_set, b.equal(key, code)]) for code in range(self._words))
        flags = [self._in_segment(Combiner.MAX, mark, b.true) for mark in marks]
        return b.pick(self.query, flags)

    def _found_in_rows(self) -> Word:
        b, column = self.b, self.b.rem(self.key, _ROW)
        key, query = (b.seal(b.div(word, _ROW)) for word in (self.key, self.query))
        mark = b.table(column, [1 << at for at in range(column.low, column.high + 1)])
        own_row = replace(self, key=key, query=key, mask=b.true)
        operands = b.not_(own_row._found()), key, b.mux(self.mask, mark, 0)
        within = 0, (1 << _ROW) - 1
        marks = b.make(WordOp.TALLY, *operands, attr=Combiner.UNION, within=within)
        asked = replace(own_row, query=query)
        row = asked._recall(b.true, marks, within)
        bits = [b.bits(row, at, 1) for at in range(_ROW)]
        return b.all([asked._found(), b.pick(b.rem(self.query, _ROW), bits)])

    def _in_segment(self, how: Combiner, mask: Word, value: Word) -> Word:
        b = self.b
        if self.restart is b.false or mask is b.false:
            return scan(b, how, mask, value)
        within = combined_range(b, how, value, never_empty=mask is b.true)
        return b.make(WordOp.SEGMENT_SCAN, self.restart, mask, value, attr=how, within=within)

    def _in_segment_before(self, bit: Word) -> Word:
        b = self.b
        return b.all([b.less(0, b.index), b.not_(self.restart), shifted(b, bit, -1)])

    def _before(self, how: Combiner, value: Word) -> Masked:
        """Of the positions before the query; specified only where there are some."""
        b = self.b
        if is_presence(how, value):
            return Masked(self._found(), b.true)
        if self._has_one_key:
            return Masked(self._found(), shifted(b, self._running(how, value), -1))
        if how is Combiner.LAST and value is b.index:
            return Masked(self._found(), b.assume(self._latest().value, value.low, value.high))
        if how is not Combiner.LAST:
            value = self._running(how, value)
        return Masked(self._found(), self._recall(self.mask, value, (value.low, value.high)))

    def _running(self, how: Combiner, value: Word) -> Word:
        """Of this position and the earlier ones with its key."""
        b = self.b
        if self.key.is_const:
            return self._in_segment(how, self.mask, value)
        within = combined_range(b, how, value, never_empty=self.mask is b.true)
        # Positions that are not selected take part too, where they can add nothing.
        counted = replace(self, query=self.key, mask=self.mask if how is Combiner.FIRST else b.true)
        step = value if how is Combiner.FIRST else b.mux(self.mask, value, neutral(how, within[0]))
        operands = b.not_(counted._found()), self.key, step
        return b.make(WordOp.TALLY, *operands, attr=how, within=within)

    def _recall(self, mask: Word, value: Word, within: tuple[int, int]) -> Word:
        operands = mask, self.key, value, self.query
        return self.b.make(WordOp.RECALL, *operands, attr=self._words, within=within)

    @property
    def _has_one_key(self) -> bool:
        return self.key.is_const and self.key is self.query

    @property
    def _words(self) -> int:
        return 1 << max(self.key.width, self.query.width)


def is_presence(how: Combiner, value: Word) -> bool:
    """Whether a reduction only asks if anything is selected."""
    return how is Combiner.MAX and value.is_const
