"""What every word of a beat shares: which lanes hold a token, and the ways to other beats."""

from collections.abc import Callable, Sequence
from functools import cached_property

from raspwire.compiler.graph.program import Problem
from raspwire.compiler.ir import recurrences
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.optimise.gathers import gather

Lanes = list[Word]


class WideBeat:
    def __init__(self, tokens: Builder, size: int) -> None:
        self.tokens, self.size, problem = tokens, size, tokens.problem
        beats = (-(-length // size) for length in (problem.max_len, problem.min_len))
        self.b = b = tokens.over(
            Problem(problem.vocabulary, problem.max_len)
            if problem.is_endless
            else Problem(problem.vocabulary, *beats)
        )
        data = size * problem.vocabulary.encoding.width
        self.keep = [b.make(WordOp.INPUT, attr=data + at, within=(0, 1)) for at in range(size)]
        """As it comes in, after the tokens."""
        self.live = [
            b.false if at >= problem.max_len else self.keep[at] if at else b.true
            for at in range(size)
        ]
        self.indices = [b.linear([(b.index, size)], at) for at in range(size)]

    @cached_property
    def last_lane(self) -> Word:
        """The last that is kept. Those before it are kept too, so each bit is a parity."""
        b, steps = self.b, (1 << at for at in range(self.size.bit_length() - 1))
        return b.seal(b.linear((b.seal(b.xor(self.keep[step::step])), step) for step in steps))

    @cached_property
    def is_first(self) -> Word:
        """Of the beat. It costs one flip-flop, where a test of the index costs a counter."""
        return self.carried([(0, 1)], [1], lambda _: [self.b.false])[0]

    def exists(self, offset: int) -> Word:
        """Whether the frame has the token so many places after this beat's first."""
        b, (beats, lane) = self.b, divmod(offset, self.size)
        has_beat = b.less(b.add(b.index, beats), b.length) if beats else b.true
        return b.all([has_beat, self.shifted(self.live[lane], beats)])

    def shifted(self, word: Word, beats: int) -> Word:
        b = self.b
        if abs(beats) >= b.problem.max_len:
            return b.const(word.low)  # no frame has such a beat
        return gather(b, word, b.add(b.index, beats), beats, beats)

    def carried(
        self,
        ranges: Sequence[tuple[int, int]],
        initial: Sequence[int],
        step: Callable[[list[Word]], Sequence[Word]],
    ) -> list[Word]:
        """What `step` made of them at the beat before, or in the first beat `initial`."""
        b = self.b
        if b.problem.max_len == 1:
            return [*map(b.const, initial)]
        states = [recurrences.state(b, *each) for each in ranges]
        following = [b.assume(x, *each) for x, each in zip(step(states), ranges, strict=True)]
        return recurrences.closed(b, states, initial, following, states)
