"""Arithmetic on words, kept in a normal form so that equal values become the same word."""

from collections.abc import Iterable
from copy import copy
from math import gcd
from typing import Self, TypeAlias

from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.ir.pool import Pool
from raspwire.compiler.ir.words import Word, WordOp

Operand: TypeAlias = Word | int
Terms: TypeAlias = dict[Word, int]

_FLATTENED_TERMS = 64
"""A longer sum stays one term of the sums that use it, so that chains take linear time."""


def form(word: Operand) -> tuple[Terms, int]:
    """`word` as a sum of multiples of other words, and a constant."""
    if isinstance(word, int):
        return {}, word
    if word.op is WordOp.CONST:
        return {}, word.low
    if word.op is WordOp.LINEAR and len(word.args) <= _FLATTENED_TERMS:
        return dict(zip(word.args, word.attr[0], strict=True)), word.attr[1]
    return {word: 1}, 0


def content(word: Word) -> int:
    """A number that is known to divide `word`."""
    terms, constant = form(word)
    return gcd(constant, *terms.values())


class Algebra(Pool):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self._take(problem)

    def over(self, problem: Problem) -> Self:
        """A builder for other positions, which shares this one's words."""
        other = copy(self)
        other._take(problem)
        return other

    def _take(self, problem: Problem) -> None:
        self.problem = problem
        self.false, self.true = self.const(0), self.const(1)
        self.index = self.make(WordOp.INDEX, within=(0, problem.max_len - 1))
        self.length = self.make(WordOp.LENGTH, within=(problem.min_len, problem.max_len))
        self.key_index = self.make(WordOp.KEY, self.index, within=(0, problem.max_len - 1))

    def word(self, value: Operand) -> Word:
        return self.const(value) if isinstance(value, int) else value

    def linear(self, parts: Iterable[tuple[Operand, int]], constant: int = 0) -> Word:
        """The sum of each operand times its coefficient."""
        total: Terms = {}
        for operand, factor in parts:
            terms, offset = form(operand)
            constant += factor * offset
            for term, coefficient in terms.items():
                total[term] = total.get(term, 0) + factor * coefficient
        args = sorted((term for term in total if total[term]), key=lambda term: term.number)
        if not args:
            return self.const(constant)
        if len(args) == 1 and total[args[0]] == 1 and not constant:
            return args[0]
        within = self.range_of(total, constant) if self.length in total else None
        attr = tuple(total[term] for term in args), constant
        return self.make(WordOp.LINEAR, *args, attr=attr, within=within)

    def range_of(self, terms: Terms, constant: int) -> tuple[int, int]:
        """Knows that positions lie below the length, so `length - 1 - index` is never negative."""
        lows, highs = [], []
        for length in {self.problem.min_len, self.problem.max_len}:
            low = high = constant
            for term, coefficient in terms.items():
                ends = (term.low, term.high)
                if term is self.length:
                    ends = (length, length)
                elif term is self.index or term is self.key_index:
                    ends = (0, length - 1)
                low += min(coefficient * end for end in ends)
                high += max(coefficient * end for end in ends)
            lows.append(low)
            highs.append(high)
        return min(lows), max(highs)

    def add(self, *operands: Operand) -> Word:
        return self.linear((operand, 1) for operand in operands)

    def sub(self, a: Operand, b: Operand) -> Word:
        return self.linear([(a, 1), (b, -1)])

    def scale(self, word: Operand, factor: int) -> Word:
        return self.linear([(word, factor)])

    def unscale(self, word: Word, divisor: int) -> Word:
        """`word` over a divisor of its `content`."""
        terms, constant = form(word)
        return self.linear(((t, c // divisor) for t, c in terms.items()), constant // divisor)

    def affine(self, word: Word) -> tuple[int, Word, int]:
        """(factor, core, offset). All words that differ only by scale and offset share a core."""
        terms, offset = form(word)
        if not terms:
            return 1, self.false, offset
        factor = gcd(*terms.values()) * (1 if next(iter(terms.values())) > 0 else -1)
        if factor == 1 and not offset:
            return 1, word, 0
        return factor, self.linear((t, c // factor) for t, c in terms.items()), offset

    def assume(self, word: Word, low: int, high: int) -> Word:
        """`word`, wherever it lies in `low..high`."""
        if low <= word.low and word.high <= high:
            return word
        ends = min(max(low, word.low), high), max(min(high, word.high), low)
        return self.make(
            WordOp.NARROW, word.args[0] if word.op is WordOp.NARROW else word, attr=ends
        )

    def narrow(self, word: Word, low: int, high: int) -> Word:
        """Like `assume`, but only if that saves a bit, since it hides the form of a sum."""
        if bits_for(max(low, word.low), min(high, word.high)) < word.width or word.low < 0 <= low:
            return self.assume(word, low, high)
        return word

    def seal(self, word: Word) -> Word:
        """`word`, computed once instead of being merged into the sums that use it."""
        if word.op is not WordOp.LINEAR:
            return word
        return self.make(WordOp.NARROW, word, attr=(word.low, word.high))

    def div(self, a: Word, b: Operand, within: tuple[int, int] | None = None) -> Word:
        """Floor division by a positive number. `within` is what is assumed of the quotient."""
        return self._divide(WordOp.DIV, a, self.word(b), within)

    def rem(self, a: Word, b: Operand, within: tuple[int, int] | None = None) -> Word:
        return self._divide(WordOp.REM, a, self.word(b), within)

    def _divide(self, op: WordOp, a: Word, b: Word, within: tuple[int, int] | None) -> Word:
        assert b.low > 0
        if (common := gcd(content(a), content(b))) > 1:
            reduced = self._divide(op, self.unscale(a, common), self.unscale(b, common), within)
            return reduced if op is WordOp.DIV else self.scale(reduced, common)
        corners = [x // y for x in (a.low, a.high) for y in (b.low, b.high)]
        low, high = min(corners), max(corners)
        quotient = self.const(low) if low == high else self.true if a is b else None
        if quotient is not None:
            return quotient if op is WordOp.DIV else self.linear([(a, 1), (b, -quotient.low)])
        if not b.is_const:
            if within:
                low, high = max(low, within[0]), min(high, within[1])
            return self.make(op, a, b, attr=(low, max(low, high)))
        terms, constant = form(a)
        whole = self.linear(((t, c // b.low) for t, c in terms.items() if c % b.low == 0))
        rest = self.linear([(a, 1), (whole, -b.low)])
        # Multiples of the divisor drop out of a remainder, and unpack from a quotient.
        if rest is not a and op is WordOp.REM:
            return self.rem(rest, b)
        if op is WordOp.DIV and rest.low // b.low == rest.high // b.low:
            return self.add(whole, rest.low // b.low)
        if op is WordOp.REM and abs(constant) >= b.low:
            return self.rem(self.linear(terms.items(), constant % b.low), b)
        result = self.make(op, a, b, attr=(low, high))
        return self.narrow(result, *within) if within and op is WordOp.DIV else result
