"""How a word moves from each position of a frame to the next: the order in its range."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, as_interval, conjuncts
from raspwire.compiler.ir.interpreter import evaluate
from raspwire.compiler.ir.keys import unsealed
from raspwire.compiler.ir.words import ELEMENTWISE, POSITION, Combiner, Word, WordOp
from raspwire.compiler.traversal import post_order

RISES, STAYS, FALLS = 1, 0, -1
_DEEPEST = 12


def trend(b: Builder, word: Word) -> int | None:
    """RISES if it never falls within a frame, FALLS if it never rises, and None if unknown."""
    return _Trends(b).of(word, frozenset(), _DEEPEST)


def _agreed(trends: Iterable[int | None]) -> int | None:
    found = set(trends) - {STAYS}
    return found.pop() if len(found) == 1 else None if found else STAYS


def _slope(values: Sequence[int]) -> int | None:
    return _agreed((y > x) - (y < x) for x, y in pairwise(values))


def along_the_frame(b: Builder, positional: Word) -> list[int]:
    length = b.problem.max_len
    return list(np.broadcast_to(evaluate([positional], length)[positional].ravel(), length))


def _times(found: int | None, factor: int) -> int | None:
    return None if found is None else found * ((factor > 0) - (factor < 0))


class _Trends:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._known: dict[tuple[Word, frozenset[Word]], int | None] = {}

    def of(self, word: Word, given: frozenset[Word], depth: int) -> int | None:
        """Over the positions at which all the bits `given` are set, which are consecutive."""
        if not word.depends & POSITION or word is self.b.index:
            return RISES if word is self.b.index else STAYS
        if word.is_positional and not self.b.problem.is_endless:
            return _slope(along_the_frame(self.b, word))
        if (word, given) not in self._known:
            self._known[word, given] = self._derive(word, given, depth - 1) if depth else None
        return self._known[word, given]

    def _derive(self, word: Word, given: frozenset[Word], depth: int) -> int | None:
        b, first = self.b, word.args[0] if word.args else word
        match word.op:
            case WordOp.LINEAR:
                return self._of_sum(word, given, depth)
            case WordOp.NARROW:
                return self.of(first, given, depth)
            case WordOp.DIV if not word.args[1].depends & POSITION:
                return self.of(first, given, depth)
            case WordOp.MUL if all(factor.low >= 0 for factor in word.args):
                return _agreed(self.of(factor, given, depth) for factor in word.args)
            case WordOp.BELOW:
                return _times(self.of(first, given, depth), -1)
            case WordOp.EQUALS if word.attr in (first.low, first.high):
                return _times(self.of(first, given, depth), 1 if word.attr == first.high else -1)
            case WordOp.TABLE:
                slope = _slope(word.attr)
                return None if slope is None else _times(self.of(first, given, depth), slope)
            case WordOp.AND:
                guards = [bit for bit in word.args if bit.is_positional]
                inner = given | frozenset(guards)
                return _agreed(
                    self.of(x, given if x in guards else inner, depth) for x in word.args
                )
            case WordOp.MUX:
                return self._of_choice(word, given, depth)
            case WordOp.SCAN:
                return self._of_scan(word, given, depth)
            case WordOp.GATHER if word.attr[0] == word.attr[1] < 0:
                if b.given(b.index, b.all(given))[0] < -word.attr[0]:
                    return None
                moved = (
                    bit.args[0] for bit in given if bit.op is word.op and bit.attr == word.attr
                )
                return self.of(first, frozenset(moved), depth)
        return None

    def _of_sum(self, word: Word, given: frozenset[Word], depth: int) -> int | None:
        """A running sum less its latest step is that sum one position earlier."""
        b = self.b
        terms, _ = form(word)
        found = _agreed(_times(self.of(term, given, depth), c) for term, c in terms.items())
        for term, c in form(unsealed(b, word))[0].items() if found is None else ():
            if term.op is WordOp.SCAN and term.attr is Combiner.SUM:
                rest = unsealed(
                    b, b.linear([(word, 1), (term, -c), (b.mux(term.args[0], term.args[1], 0), c)])
                )
                own = _times(self.of(term, given, depth), c)
                found = found or _agreed([own, self.of(rest, given, depth // 2)])
        return found

    def _of_choice(self, word: Word, given: frozenset[Word], depth: int) -> int | None:
        """A test that changes once splits the frame in two."""
        b, (test, late, early) = self.b, word.args
        change = self.of(test, given, depth)
        if change == FALLS:
            test, late, early = b.not_(test), early, late
        elif change is None:
            return None
        after = self.of(late, given | frozenset(conjuncts(test)), depth)
        before = self.of(early, given, depth)
        low, high = b.given(late, test)
        lowest, highest = b.given(early, b.not_(test))
        jump = RISES if highest <= low else FALLS if high <= lowest else None
        return _agreed([before, after, jump if change else STAYS])

    def _of_scan(self, word: Word, given: frozenset[Word], depth: int) -> int | None:
        mask, value = word.args
        if word.attr is Combiner.SUM:
            return RISES if value.low >= 0 else FALLS if value.high <= 0 else None
        if word.attr is Combiner.MAX:
            return RISES
        found = (mask, self.b.true)
        if not mask.low and not any(x.op is WordOp.SCAN and x.args == found for x in given):
            return None  # it is unspecified until something is selected
        return STAYS if word.attr is Combiner.FIRST else self.of(value, frozenset(), depth)


def last_set(b: Builder, bit: Word) -> int:
    """A position after which `bit` is never set."""
    last = b.problem.max_len - 1
    for core, low, high in filter(None, map(as_interval, conjuncts(bit))):
        if factor := form(core)[0].get(b.index):
            others = b.linear([(core, 1), (b.index, -factor)])
            bound = high - others.low if factor > 0 else others.high - low
            last = min(last, bound // abs(factor))
    return max(last, 0)


def settles(b: Builder, root: Word) -> int:
    """A position after which `root` stays as it is."""
    last = b.problem.max_len - 1
    found: dict[Word, int] = {}

    def operands(word: Word) -> tuple[Word, ...]:
        return word.args if word.depends & POSITION and word.op in ELEMENTWISE else ()

    for word in post_order([root], operands):
        if not word.depends & POSITION:
            found[word] = 0
        elif word.op is WordOp.SCAN:
            found[word] = last_set(b, word.args[0])
        elif word.op in ELEMENTWISE:
            found[word] = max(found[arg] for arg in word.args)
            terms, _ = form(word.args[0])
            if word.op in (WordOp.BELOW, WordOp.EQUALS) and terms.pop(b.index, 0):
                # Once the index has outrun the other terms, a comparison goes one way. They must
                # have settled too, since only their last values are sure to be in range.
                outrun = 1 + min(last_set(b, bit) for bit in (word, b.not_(word)))
                found[word] = min(last, max([outrun, *(found[term] for term in terms)]))
        else:
            found[word] = last
    return found[root]
