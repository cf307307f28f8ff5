"""Reductions over keys, as lowering asks for them.

A subclass chooses their kernels. It does so while lowering runs, because what it learns simplifies
what follows: the count of a prefix is `index + 1`, which then cancels against a mean.
"""

from abc import ABC, abstractmethod

from raspwire.compiler import limits
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import combined_range, neutral
from raspwire.compiler.ir.keys import at_index, at_key, at_position, with_keys
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Word, WordOp


class Reducer(ABC):
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._results: dict[tuple[Combiner, Word, Word], Word] = {}

    def count(self, mask: Word) -> Word:
        if self.selects_at_most_one(mask):
            return self.any(mask)
        count = self.reduce(Combiner.SUM, mask, self.b.true)
        return self.b.assume(count, 1, count.high) if self._never_empty(mask) else count

    def any(self, mask: Word) -> Word:
        return (
            self.b.true if self._never_empty(mask) else self.reduce(Combiner.MAX, mask, self.b.true)
        )

    def sum(self, mask: Word, value: Word) -> Word:
        b = self.b
        if not value.is_pair:
            return b.mul(value, self.count(mask))
        factor, core, offset = b.affine(value)
        if core.is_bit and 0 in (offset, factor + offset):
            nonzero = core if factor + offset else b.not_(core)
            return b.scale(self.count(b.all([mask, nonzero])), factor + offset or offset)
        if self.selects_at_most_one(mask):
            return b.mux(self.any(mask), self.choose(Combiner.LAST, mask, value), 0)
        if offset:
            return self.reduce(Combiner.SUM, mask, value)
        return b.scale(self.reduce(Combiner.SUM, mask, b.unscale(value, abs(factor))), abs(factor))

    def choose(self, how: Combiner, mask: Word, value: Word) -> Word:
        """The MAX, FIRST or LAST selected value; unspecified if there is none."""
        b = self.b
        if not value.is_pair:
            return value
        factor, core, offset = b.affine(value)
        if how is Combiner.MAX and factor < 0:
            factor, core = -factor, b.scale(core, -1)
        chosen = b.linear([(self.reduce(how, mask, core), factor)], offset)
        return b.narrow(chosen, value.low, value.high)

    def _never_empty(self, mask: Word) -> bool:
        """Whether every query selects itself, or the first position."""
        b = self.b
        if at_position(b, mask) is b.true:
            return True

        def at_first(word: Word) -> Word:
            return at_index(b, word, b.false) if word.is_positional else at_key(b, word)

        return with_keys(b, mask, at_first) is b.true

    def reduce(self, how: Combiner, mask: Word, value: Word) -> Word:
        """What a REDUCE of these operands would give."""
        if (how, mask, value) not in self._results:
            within = combined_range(self.b, how, value, never_empty=False)
            result = self.b.const(neutral(how, within[0])) if mask is self.b.false else None
            result = result or self.cheaper(how, mask, value, within[0])
            result = result or self.b.make(WordOp.REDUCE, mask, value, attr=how, within=within)
            if how is Combiner.SUM and self.b.problem.is_endless:
                # Only an endless frame needs this: other cores keep the ports that they have had.
                window = analyse(self.b, mask)
                keys = max(0, window.farthest - window.nearest + 1)
                if keys <= limits.FRAME_LENGTH:
                    ends = 0, keys * value.low, keys * value.high
                    result = self.b.assume(result, min(ends), max(ends))
            self._results[how, mask, value] = result
        return self._results[how, mask, value]

    @abstractmethod
    def selects_at_most_one(self, mask: Word) -> bool: ...

    @abstractmethod
    def cheaper(self, how: Combiner, mask: Word, value: Word, lowest: int) -> Word | None:
        """The result of another kernel, if one applies. `lowest` is the MAX of nothing."""
