"""The general kernel for one lane: each query meets every key that it might select."""

from collections.abc import Callable
from typing import TypeAlias

from raspwire.compiler.cells.state import Collect, Spread
from raspwire.compiler.ir.combining import Masked, combined, replicated
from raspwire.compiler.ir.keys import Reader, at_index, with_keys
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import POSITION, Combiner, Word
from raspwire.compiler.schedule.lane import Lane
from raspwire.compiler.schedule.streams import Series, counter, passing, tap

Scheduled: TypeAlias = Callable[[Word, int], Word]
"""Gives the stream of a position word, as needed at some wait."""


class Pairwise:
    def __init__(self, lane: Lane, scheduled: Scheduled, word: Word, wait: int) -> None:
        self.lane, self.b = lane, lane.b
        self.scheduled = scheduled
        self.word = word
        self.wait = wait
        self.selection = analyse(self.b, word.args[0])
        self.causal = self.selection.farthest <= 0
        self.key_wait = wait if self.causal else wait - (lane.max_len - 1)

    def build(self) -> Word:
        keys, fold = self.lane.max_len, self.lane.fold
        divisors = (count for count in range(1, fold + 1) if fold % count == 0)
        substeps = min(divisors, key=lambda count: -(-keys // count))
        if substeps > 1:
            return self._swept(substeps)
        items = self._window() if self.causal else self._bank()
        return combined(self.b, self.word.attr, items, self.word.low).value

    def _query(self, word: Word) -> Word:
        return self.scheduled(word, self.wait)

    def _pair(self, live: Word, key: Reader, query: Reader) -> Masked:
        def read(word: Word) -> Word:
            return key(word) if word.depends & POSITION else query(word)

        mask, value = (with_keys(self.b, arg, read, query) for arg in self.word.args)
        return Masked(self.b.all([live, mask]), value)

    def _window(self) -> list[Masked]:
        """Earlier keys slide past in a shift register."""
        b, lane = self.b, self.lane

        def at_distance(distance: int) -> Masked:
            index = b.add(lane.index(self.wait), distance)

            def key(word: Word) -> Word:
                return index if word is b.index else lane.shifted(self._query(word), distance)

            return self._pair(lane.has_earlier(-distance), key, self._query)

        distances = range(self.selection.farthest, self.selection.nearest - 1, -1)
        return replicated(at_distance, distances, self.word.origin)[::-1]

    def _bank(self) -> list[Masked]:
        """Once a frame has arrived, its keys are copied into a bank while its queries pass."""
        b, lane = self.b, self.lane

        def at_key(index: int) -> Masked:
            def key(word: Word) -> Word:
                if word.is_positional:
                    return at_index(b, word, b.const(index))
                return lane.at_start(self.scheduled(word, self.key_wait), index, self.wait)

            return self._pair(b.less(index, self._query(b.length)), key, self._query)

        return replicated(at_key, range(lane.max_len), self.word.origin)

    def _swept(self, substeps: int) -> Word:
        """Keys stay in RAM. Each comparator takes several of them in turn, one per substep."""
        b, lane, how = self.b, self.lane, self.word.attr
        period = lane.fold // substeps
        substep = counter(b, substeps, period)
        ahead = 0 if self.causal else lane.max_len - 1
        now = lane.now(ahead + lane.max_len + 1, self.wait)

        def spread(word: Word) -> Word:
            return passing(b, word, Spread(period), word)

        def query(word: Word) -> Word:
            return spread(self._query(word))

        start = spread(b.rem(b.sub(now, lane.index(self.wait)), now.size))
        count = b.add(query(b.index), 1) if self.causal else query(b.length)

        def stored(stream: Word, first_key: int, index: Word) -> Word:
            # The frames that reach these keys start `apart` or more slots from each other, so a
            # comparator needs only one row of its own keys for each such stretch of the ring.
            row = 1 << (substeps - 1).bit_length()
            apart = 1 << ((first_key + 1).bit_length() - 1)
            if apart <= row:
                return lane.ram(stream, lane.frame.enable, now, b.add(start, index), ahead)

            def address(frame_start: Word, at: Word) -> Word:
                return b.linear([(b.div(frame_start, apart), row), (b.rem(at, row), 1)])

            arriving = lane.index(self.key_wait)
            is_own = b.all([lane.frame.enable, b.between(arriving, first_key, first_key + row - 1)])
            write_at = address(b.rem(b.sub(now, arriving), now.size), arriving)
            size = now.size // apart * row
            return lane.sized_ram(size, stream, is_own, write_at, address(start, index), ahead)

        def unit(first_key: int) -> Masked:
            index = b.add(substep, first_key)

            def key(word: Word) -> Word:
                if word.is_positional:
                    return at_index(b, word, index)
                return stored(self.scheduled(word, self.key_wait), first_key, index)

            return self._pair(b.less(index, count), key, query)

        series = Series(b, b.true, b.equal(substep, 0), period)
        within = self.word.low, self.word.high

        def swept(first_key: int) -> Masked:
            item = unit(first_key)
            found = series.scan(Combiner.MAX, Masked(b.true, item.mask), (0, 1))
            partial = [found, series.scan(how, item, within)]
            last = [tap(b, part, lane.fold - period) for part in partial]
            found, value = (passing(b, part, Collect(), part) for part in last)
            return Masked(found if how in (Combiner.FIRST, Combiner.LAST) else b.true, value)

        items = replicated(swept, range(0, lane.max_len, substeps), self.word.origin)
        return combined(b, how, items, self.word.low).value
