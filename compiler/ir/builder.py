"""Builds words: comparisons, logic and choice on top of the arithmetic."""

from collections.abc import Callable, Iterable, Sequence
from math import gcd
from typing import NamedTuple

from raspwire.compiler.ir.algebra import Algebra, Operand, content, form
from raspwire.compiler.ir.words import ELEMENTWISE, Word, WordOp, reachable

_FLATTENED_PARITY = 64
"""A longer one stays one term of those that use it."""


class Interval(NamedTuple):
    """What a comparison says: that `core` lies in `low..high`."""

    core: Word
    low: int
    high: int


def negated(bit: Word) -> Word | None:
    """`x`, if `bit` is `not x`."""
    is_not = bit.op is WordOp.LINEAR and bit.attr == ((-1,), 1) and bit.args[0].is_bit
    return bit.args[0] if is_not else None


def bare(bit: Word) -> Word:
    """Without the seals round it."""
    while bit.op is WordOp.NARROW and bit.args[0].is_bit:
        bit = bit.args[0]
    return bit


def conjuncts(bit: Word) -> tuple[Word, ...]:
    return bit.args if bit.op is WordOp.AND else () if bit.low == 1 else (bit,)


def as_interval(bit: Word) -> Interval | None:
    test = negated(bit) or bit
    if test.op not in (WordOp.BELOW, WordOp.EQUALS):
        return None
    core, at = test.args[0], test.attr
    if test.op is WordOp.BELOW:
        return Interval(core, core.low, at - 1) if test is bit else Interval(core, at, core.high)
    if test is bit:
        return Interval(core, at, at)
    if at == core.low:
        return Interval(core, at + 1, core.high)
    return Interval(core, core.low, at - 1) if at == core.high else None


class Builder(Algebra):
    def between(self, word: Word, low: int | None, high: int | None) -> Word:
        """Whether `word` lies in `low..high`. Every comparison is made here, in one form."""
        low = word.low if low is None else max(low, word.low)
        high = word.high if high is None else min(high, word.high)
        if low > high or (low, high) == (word.low, word.high):
            return self.const(int(low <= high))
        factor, core, offset = self.affine(word)
        if factor < 0:
            factor, low, high, offset = -factor, -high, -low, -offset
        low, high = max(-((offset - low) // factor), core.low), (high - offset) // factor
        tests = self._tests(Interval(core, low, min(high, core.high)), set())
        return tests[0] if len(tests) == 1 else self.all(tests)

    def fits(self, word: Word, low: int, high: int) -> Word:
        """As `between`. The range of a signed word needs no comparator: the bits above it must only
        agree."""
        if low == ~high and high & (high + 1) == 0:
            return self.between(self.div(word, high + 1), -1, 0)
        return self.between(word, low, high)

    def _tests(self, interval: Interval, holes: set[int]) -> list[Word]:
        core, low, high = interval
        while low in holes:
            low += 1
        while high in holes:
            high -= 1
        if low > high:
            return [self.false]
        if low == high:
            return [self._equals(core, low)]
        tests = [self.not_(self._equals(core, at)) for at in sorted(holes) if low < at < high]
        if low > core.low:
            tests.append(self.not_(self._below(core, low)))
        if high < core.high:
            tests.append(self._below(core, high + 1))
        return tests

    def _below(self, core: Word, bound: int) -> Word:
        if bound == core.low + 1:
            return self._equals(core, core.low)
        if bound == core.high:
            return self.not_(self._equals(core, core.high))
        return self.make(WordOp.BELOW, core, attr=bound)

    def _equals(self, core: Word, value: int) -> Word:
        if core.is_bit:
            return core if value else self.not_(core)
        return self.make(WordOp.EQUALS, core, attr=value)

    def less(self, a: Operand, b: Operand) -> Word:
        return self.between(self.sub(a, b), None, -1)

    def at_most(self, a: Operand, b: Operand) -> Word:
        return self.between(self.sub(a, b), None, 0)

    def equal(self, a: Operand, b: Operand) -> Word:
        return self.between(self.sub(a, b), 0, 0)

    def not_(self, bit: Word) -> Word:
        if bit.op is WordOp.LINEAR and len(bit.args) > 1:
            bit = self.seal(bit)
        return self.sub(1, bit)

    def all(self, bits: Iterable[Word]) -> Word:
        """Merges the tests of one word, so that `a < b or a == b` is `a <= b`."""
        parts = dict.fromkeys(part for bit in bits for part in conjuncts(bit))
        intervals: dict[Word, Interval] = {}
        holes: dict[Word, set[int]] = {}
        kept = []
        for part in parts:
            inverse = negated(part)
            if part.high == 0 or inverse in parts:
                return self.false
            if interval := as_interval(part):
                _, low, high = intervals.get(interval.core, interval)
                intervals[interval.core] = Interval(
                    interval.core, max(low, interval.low), min(high, interval.high)
                )
            elif inverse and inverse.op is WordOp.EQUALS:
                core = inverse.args[0]
                intervals.setdefault(core, Interval(core, core.low, core.high))
                holes.setdefault(core, set()).add(inverse.attr)
            else:
                kept.append(part)
        for core, interval in intervals.items():
            kept += self._tests(interval, holes.get(core, set()))
        if self.false in kept:
            return self.false
        args = sorted({bit for bit in kept if bit is not self.true}, key=lambda bit: bit.number)
        return self.make(WordOp.AND, *args) if len(args) > 1 else args[0] if args else self.true

    def any(self, bits: Iterable[Word]) -> Word:
        return self.not_(self.all(map(self.not_, bits)))

    def xor(self, bits: Iterable[Word]) -> Word:
        """Flat, and with any negation outside."""
        odd: set[Word] = set()
        is_flipped = False
        for bit in map(bare, bits):
            while inverse := negated(bit):
                bit, is_flipped = bare(inverse), not is_flipped
            if bit.is_const:
                is_flipped ^= bit.low == 1
            else:
                is_flat = bit.op is WordOp.XOR and len(bit.args) <= _FLATTENED_PARITY
                odd.symmetric_difference_update(bit.args if is_flat else [bit])
        args = sorted(odd, key=lambda bit: bit.number)
        parity = self.make(WordOp.XOR, *args) if len(args) > 1 else args[0] if args else self.false
        return self.not_(parity) if is_flipped else parity

    def mux(self, test: Word, if_set: Operand, if_clear: Operand) -> Word:
        a, b = self.word(if_set), self.word(if_clear)
        if test.is_const or a is b:
            return a if test.low else b
        if inverse := negated(test):
            return self.mux(inverse, b, a)
        if a.is_const and b.is_const:
            return self.linear([(test, a.low - b.low)], b.low)
        if a.is_bit and b.is_bit and (a.is_const or b.is_const):
            applies, other, fixed = (self.not_(test), b, a) if a.is_const else (test, a, b)
            join = self.any([self.not_(applies), other]) if fixed.low else None
            return join or self.all([applies, other])
        if (common := gcd(content(a), content(b))) > 1:
            return self.scale(self.mux(test, *(self.unscale(x, common) for x in (a, b))), common)
        lows, highs = zip(self.given(a, test), self.given(b, self.not_(test)), strict=True)
        return self.make(WordOp.MUX, test, a, b, within=(min(lows), max(highs)))

    def given(self, word: Word, test: Word) -> tuple[int, int]:
        """The range of `word` where `test` holds. This is what keeps min, max and ReLU tight."""
        low, high = word.low, word.high
        terms, constant = form(word)
        for core, first, last in filter(None, map(as_interval, conjuncts(test))):
            core_terms, _ = form(core)
            shared = next((term for term in core_terms if term in terms), None)
            if shared is None or terms[shared] % core_terms[shared]:
                continue
            times = terms[shared] // core_terms[shared]
            rest = terms | {t: terms.get(t, 0) - times * c for t, c in core_terms.items()}
            rest_low, rest_high = self.range_of(rest, constant)
            low = max(low, rest_low + min(times * first, times * last))
            high = min(high, rest_high + max(times * first, times * last))
        return low, high

    def maximum(self, a: Operand, b: Operand) -> Word:
        a, b = self.word(a), self.word(b)
        if a.is_bit and b.is_bit:
            return self.any([a, b])
        if self.sub(a, b).high <= 0:
            return b
        return self.mux(self.less(a, b), b, a)

    def minimum(self, a: Operand, b: Operand) -> Word:
        return self.word(a) if self.sub(a, b).high <= 0 else self.mux(self.less(a, b), a, b)

    def mul(self, *factors: Operand) -> Word:
        product = self.true
        for factor in map(self.word, factors):
            product = self._mul(product, factor)
        return product

    def _mul(self, a: Word, b: Word) -> Word:
        for x, y in ((a, b), (b, a)):
            if x.is_const:
                return self.scale(y, x.low)
        for x, y in ((a, b), (b, a)):
            factor, core, offset = self.affine(x)
            if core.is_bit:
                return self.mux(core, self.scale(y, factor + offset), self.scale(y, offset))
            if not offset and factor != 1 and (factor != -1 or core.op is not WordOp.LINEAR):
                return self.scale(self._mul(core, y), factor)
        return self.make(WordOp.MUL, *sorted((a, b), key=lambda word: word.number))

    def table(self, index: Word, entries: Sequence[int]) -> Word:
        """`entries` has one for each value in the range of `index`."""
        if index.is_const:
            return self.const(entries[0])
        if index.op is WordOp.TABLE:
            reached = (min(max(at, index.low), index.high) for at in index.attr)  # no other occurs
            return self.table(index.args[0], [entries[at - index.low] for at in reached])
        step = entries[1] - entries[0]
        if all(entry == entries[0] + step * at for at, entry in enumerate(entries)):
            return self.linear([(index, step)], entries[0] - step * index.low)
        return self.make(WordOp.TABLE, index, attr=tuple(entries))

    def bits(self, word: Word, start: int, count: int) -> Word:
        """A slice of the two's complement, as an unsigned word."""
        return self.rem(self.div(word, 1 << start), 1 << count)

    def sliced(self, word: Word, start: int, count: int, signed: bool) -> Word:
        if not signed:
            return self.bits(word, start, count)
        sign = self.bits(word, start + count - 1, 1)
        return self.seal(
            self.linear([(self.bits(word, start, count - 1), 1), (sign, -1 << count - 1)])
        )

    def pick(self, index: Word, options: Sequence[Word]) -> Word:
        """`options[index]`, unspecified outside them."""
        level = {
            at: options[at] for at in range(max(index.low, 0), min(index.high + 1, len(options)))
        }
        place = 0
        while len(level) > 1:
            bit = self.bits(index, place, 1)
            level = {
                at: self.mux(bit, level[2 * at + 1], level[2 * at])
                if 2 * at in level and 2 * at + 1 in level
                else level.get(2 * at) or level[2 * at + 1]
                for at in dict.fromkeys(at // 2 for at in level)
            }
            place += 1
        return next(iter(level.values()), options[0])

    def copy(self, word: Word, args: Sequence[Word]) -> Word:
        """The operation of `word` on other operands, which stand for the same values."""
        if tuple(args) == word.args:
            return word
        if word.op not in ELEMENTWISE:
            return self.make(word.op, *args, attr=word.attr, within=(word.low, word.high))
        return self.narrow(self._apply(word, args), word.low, word.high)

    def _apply(self, word: Word, args: Sequence[Word]) -> Word:
        match word.op:
            case WordOp.LINEAR if negated(word):
                return self.not_(args[0])
            case WordOp.LINEAR:
                return self.linear(zip(args, word.attr[0], strict=True), word.attr[1])
            case WordOp.MUL:
                return self.mul(*args)
            case WordOp.DIV | WordOp.REM:
                divisor = self.assume(args[1], word.args[1].low, word.args[1].high)
                return self._divide(word.op, args[0], divisor, word.attr)
            case WordOp.BELOW:
                return self.between(args[0], None, word.attr - 1)
            case WordOp.EQUALS:
                return self.between(args[0], word.attr, word.attr)
            case WordOp.AND:
                return self.all(args)
            case WordOp.XOR:
                return self.xor(args)
            case WordOp.MUX:
                return self.mux(*args)
            case WordOp.TABLE:
                old = word.args[0]
                index = self.assume(args[0], old.low, old.high)
                return self.table(index, word.attr[index.low - old.low : index.high - old.low + 1])
        assert word.op is WordOp.NARROW
        return self.seal(self.assume(args[0], word.low, word.high))

    def rewrite(
        self, roots: Sequence[Word], visit: Callable[[Word, list[Word]], Word]
    ) -> list[Word]:
        """Replaces each word by `visit(word, its replaced operands)`, keeping names and origins."""
        new: dict[Word, Word] = {}
        for word in reachable(roots):
            self.origin = word.origin
            new[word] = inherit_name(visit(word, [new[arg] for arg in word.args]), word)
        return [new[root] for root in roots]


def inherit_name(new: Word, old: Word) -> Word:
    new.name = new.name or old.name
    return new
