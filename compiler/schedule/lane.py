"""The ways to reach other tokens of a frame when they come one per step."""

from raspwire.compiler.cells.state import Ram, RunningSum, SortCell, StepCounter
from raspwire.compiler.cells.tables import Merge
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.pool import check_kernel
from raspwire.compiler.ir.waits import NEAR_THE_END
from raspwire.compiler.ir.words import Word
from raspwire.compiler.schedule.streams import Series, control, counter, hold, passing, place, tap

_LONGEST_REGISTER_CHAIN = 8
_MOST_MULTIPLEXED_TAPS = 4


class Lane:
    """A `wait` says how far behind the input a word is needed. Counters are not shared between
    waits, since a second counter costs less than a delay line."""

    def __init__(self, b: Builder, fold: int, gapless: bool) -> None:
        self.b = b
        self.fold = fold
        self.gapless = gapless
        self.max_len = b.problem.max_len
        self.valid = control(b, "valid")
        self.end = control(b, "end")
        """Set on a frame's last token, and on the bubbles between frames."""
        self.first = self.ahead(self.end, -1)
        # With no bubble inside a frame, what bubbles do to the state is never seen.
        self.frame = Series(b, b.true if gapless else self.valid, self.first, fold)
        self._earlier: dict[Word, list[Word]] = {}
        self._has_earlier = [b.true]

    def index(self, wait: int) -> Word:
        return self.frame.count(self.max_len, wait)

    def ahead(self, word: Word, steps: int) -> Word:
        return tap(self.b, word, steps * self.fold)

    def shifted(self, word: Word, tokens: int) -> Word:
        """`word` at another token of the frame."""
        if self.gapless or not tokens:
            return self.ahead(word, tokens)
        chain = self._earlier.setdefault(word, [word])
        while len(chain) <= -tokens:
            chain.append(self.ahead(hold(self.b, self.valid, chain[-1]), -1))
        return chain[-tokens]

    def has_earlier(self, tokens: int) -> Word:
        """Whether this many tokens of the frame came before this one."""
        b, chain = self.b, self._has_earlier
        while len(chain) <= tokens:
            chain.append(b.seal(b.all([b.not_(self.first), self.shifted(chain[-1], -1)])))
        return chain[tokens]

    def at_start(self, word: Word, index: int, wait: int) -> Word:
        """`word` at a fixed index, for the whole frame."""
        return hold(self.b, self.first, self.ahead(word, index), wait)

    def ends_within(self, tokens: int) -> Word:
        """Whether one of this many tokens, from this one on, is the frame's last."""
        b = self.b
        if tokens <= NEAR_THE_END:
            return b.any(self.ahead(self.end, step) for step in range(tokens))
        return self.ahead(b.seal(b.less(self.index(0), tokens)), tokens)

    def remaining(self, most: int) -> Word:
        """How many tokens of the frame follow, up to `most`: by doubling."""
        b, count, known = self.b, self.b.not_(self.end), 1
        while known < most:
            step = min(known, most - known)
            further = b.add(self.ahead(count, step), step)
            count, known = b.mux(b.equal(count, known), further, count), known + step
        return count

    def final(self, word: Word, settled: int, wait: int) -> Word:
        """Each token overwrites the cell of its frame's first slot, so the last one stays."""
        b = self.b
        if settled < b.problem.min_len:
            return self.at_start(word, settled, wait)
        now = self.now(settled + 2, wait)
        start = hold(b, self.first, now, wait)
        writes = (
            b.true
            if settled == self.max_len - 1
            else b.at_most(self.index(wait - settled), settled)
        )
        return hold(b, self.first, self.ram(word, writes, start, now, settled), wait)

    def gather(
        self, word: Word, address: Word, reach: tuple[int, int], lag: int, wait: int
    ) -> Word:
        """`reach` bounds address - index; the address is known `lag` tokens after the word."""
        b = self.b
        nearest, farthest = reach
        distance = b.sub(address, self.index(wait))
        if address.is_const and farthest >= address.low:
            return self.at_start(word, address.low, wait)
        if address.is_const and farthest <= 0:
            return hold(b, b.all([self.frame.enable, b.equal(distance, 0)]), word, wait)
        in_registers = self.gapless or nearest >= -_LONGEST_REGISTER_CHAIN
        if in_registers and farthest - nearest < _MOST_MULTIPLEXED_TAPS:
            taps = [self.shifted(word, at) for at in range(nearest, farthest + 1)]
            return b.pick(b.narrow(b.sub(distance, nearest), 0, len(taps) - 1), taps)
        if farthest < 0 and not lag and 2 * -nearest >= self.max_len and nearest != farthest:
            # Nothing is read that has not been written in this frame, so no ring is needed.
            size = 1 << b.index.width
            return self.sized_ram(size, word, self.frame.enable, self.index(wait), address, -1)
        ahead = max(farthest, lag, 0)
        now = self.now(ahead - nearest + 2, wait)
        at = b.add(now, nearest if nearest == farthest else distance)
        return self.ram(word, self.frame.enable, self.now(now.size, wait - lag), at, ahead)

    def scatter(self, mask: Word, word: Word, address: Word, wait: int) -> Word:
        b = self.b
        now = self.now(2 * self.max_len, wait)
        # Cut to its width, even the address in a bad frame cannot reach an earlier frame.
        bounded = b.seal(b.assume(address, 0, self.max_len - 1))
        to = b.add(b.sub(now, self.index(wait)), bounded)
        return self.ram(word, mask, to, now, self.max_len - 1)

    def recall(
        self, mask: Word, key: Word, word: Word, query: Word, size: int, within: tuple[int, int]
    ) -> Word:
        """A write lands one slot late, so that the one which could meet a read is forwarded."""
        b, writes = self.b, self.b.all([self.frame.enable, mask])
        writes, key, word = (self.ahead(part, -1) for part in (writes, key, word))
        stored = place(b, Ram(size), writes, key, word, query, within=within)
        return b.mux(b.all([writes, b.equal(key, query)]), word, stored)

    def total(self, word: Word, slot: Word, reach: int, wait: int) -> Word:
        """Each token overwrites the cell of its group's first slot, and reads it `reach` later."""
        b, index = self.b, self.index(wait)
        now = self.now(2 * reach + 2, wait)
        at = b.seal(b.rem(b.add(b.sub(now, index), slot), now.size))
        # In a bad frame a slot may be any bits, and a later one would wrap round to an older frame.
        return self.sized_ram(now.size, word, b.at_most(slot, index), at, at, reach)

    def chain(self, word: Word, ignored_bits: int, cells: int, end: Word) -> Word:
        """Brings the largest words up to each `end` to the last places, one for each cell."""
        b = self.b
        check_kernel(2 * cells, b.origin)  # a cell and a tap for each
        for _ in range(cells):
            # A cell gives up a slot's word when it has seen the next slot.
            word = passing(b, word, SortCell(ignored_bits), end, self.ahead(word, 1))
        return word

    def merge_sort(self, word: Word, ignored_bits: int, run: int, wait: int) -> Word:
        """Runs start with the frame, so each stage delays by its run, whatever the data."""
        b = self.b

        def place_in(size: int, wait: int) -> Word:
            # A counter of its own wraps with the runs, even in a frame that is too long.
            return self.frame.count(size, wait)

        run_ends = b.any([self.end, b.equal(place_in(run, wait), run - 1)])
        word, wait = self.chain(word, ignored_bits, run - 1, run_ends), wait + 2 * run
        while run < self.max_len:
            cell, arriving = Merge(run, ignored_bits), place_in(2 * run, wait)
            leaving = b.rem(place_in(4 * run, wait + run), 2 * run)
            marks = self.valid, b.div(arriving, run), b.equal(arriving, 0)
            early = [self.ahead(part, cell.lead) for part in (*marks, word)]
            word = passing(b, word, cell, *early[:3], self.valid, b.equal(leaving, 0), early[3])
            run, wait = 2 * run, wait + run
        return word

    def now(self, cells: int, wait: int) -> Word:
        """Counts tokens round a ring of at least this many cells."""
        b = self.b
        size = 1 << (cells - 1).bit_length()
        if self.gapless:
            return counter(b, size, self.fold)
        return Series(b, self.valid, b.false, self.fold).count(size, wait)

    def ram(self, word: Word, enable: Word, write_at: Word, read_at: Word, ahead: int) -> Word:
        """A read sees what the next `ahead` slots write. One of the addresses counts the ring."""
        size = min(
            at.size for at in (write_at, read_at) if isinstance(at.op, StepCounter | RunningSum)
        )
        return self.sized_ram(size, word, enable, write_at, read_at, ahead)

    def sized_ram(
        self, size: int, word: Word, enable: Word, write_at: Word, read_at: Word, ahead: int
    ) -> Word:
        b = self.b
        written = [self.ahead(part, ahead + 1) for part in (enable, b.rem(write_at, size), word)]
        return passing(b, word, Ram(size), *written, b.rem(read_at, size))
