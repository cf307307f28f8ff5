"""The ways to reach other tokens of a frame when they come one per step."""

from raspwire.compiler.cells.state import Ram, RunningSum, SortCell, StepCounter
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.pool import check_kernel
from raspwire.compiler.ir.words import Word
from raspwire.compiler.schedule.streams import Series, control, counter, hold, passing, tap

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
        return self.b.any(self.ahead(self.end, step) for step in range(tokens))

    def final(self, word: Word, wait: int) -> Word:
        """Each token overwrites the cell of its frame's first slot, so the last one stays."""
        b = self.b
        if b.length.is_const or self.max_len <= 1:
            return self.at_start(word, self.max_len - 1, wait)
        now = self.now(self.max_len + 1, wait)
        start = hold(b, self.first, now, wait)
        return hold(b, self.first, self.ram(word, b.true, start, now, self.max_len - 1), wait)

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

    def sort(self, word: Word, ignored_bits: int) -> Word:
        b = self.b
        check_kernel(2 * self.max_len, b.origin)  # a cell and a tap for each token
        for _ in range(self.max_len - 1):
            # A cell gives up a slot's word when it has seen the next slot.
            word = passing(b, word, SortCell(ignored_bits), self.end, self.ahead(word, 1))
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
