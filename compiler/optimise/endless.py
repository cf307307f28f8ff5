"""Makes the state of a program on endless frames finite, or refuses it.

The index and every running sum *grow*: their ranges are those of a frame of 2^62 tokens. Two things
can be known of such a word with a few bits, and nothing else may be asked of it:

- its remainder by a constant, from a counter that wraps. A difference that is known to be small,
  such as the sum of a window, is its own remainder;
- how a count compares with a bounded word, from a counter that stops. The distance back to a marked
  token is a count too.
"""

from dataclasses import replace
from typing import NoReturn

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.ir import recurrences
from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.keys import unsealed
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import Check, Combiner, Module, Word, WordOp
from raspwire.compiler.optimise.gathers import shifted
from raspwire.compiler.traversal import post_order

_WIDEST_BOUNDED = 48
"""A function of a growing word is taken to be bounded if its proven range has so few bits."""
_MOST_CASES = 256
_RUNNING = WordOp.SCAN, WordOp.SEGMENT_SCAN
_TESTS = WordOp.BELOW, WordOp.EQUALS


def with_finite_state(b: Builder, module: Module, checked: bool, place: Location | None) -> Module:
    """`place` is blamed where no statement can be."""
    if checked and b.problem.min_len > 1:
        ends_early = b.all(
            [b.equal(b.index, b.sub(b.length, 1)), b.less(b.index, b.problem.min_len - 1)]
        )
        module = replace(
            module, checks=(*module.checks, Check(ends_early, "the frame is too short", None))
        )
    finite = _Finite(b, module, place)
    return replace(module.with_roots(finite.roots()), remarks=module.remarks)


class _Finite:
    def __init__(self, b: Builder, module: Module, place: Location | None) -> None:
        self.b, self._roots, self._place = b, module.roots, place
        self._waits = Waits(b)
        self._words = post_order(module.roots, self._waits.operands)
        self._growth: dict[Word, bool] = {}
        self._residues: dict[tuple[Word, int], Word] = {}
        self._counters: dict[tuple[Word, Word, int, bool], tuple[Word, Word]] = {}
        self._cases = 0
        limits = (w.attr for w in self._words if w.op in _TESTS and w.args[0] is b.index)
        self._last_index = max(limits, default=0) + 1
        """One counter of positions, which stops here, serves all their tests."""

    def roots(self) -> list[Word]:
        b, new = self.b, dict[Word, Word]()
        for word in self._words:
            b.origin = word.origin
            self._place = word.origin.location or self._place
            if self._waits.of(word):
                self._refuse_looking_ahead(word)
            if self._waits.tests_the_end(word):
                new[word] = word
            else:
                # As it is spelled: the builder would simplify it into words that nothing visits.
                args, within = [new[arg] for arg in word.args], (word.low, word.high)
                is_same = tuple(args) == word.args
                copy = word if is_same else b.make(word.op, *args, attr=word.attr, within=within)
                new[word] = inherit_name(b.assume(self._finite(copy), *within), word)
        for root in self._roots:
            if self._grows(new[root]):
                self._place = root.origin.location or self._place
                self._refuse(new[root])
        return [new[root] for root in self._roots]

    def _grows(self, root: Word) -> bool:
        def unknown(word: Word) -> tuple[Word, ...]:
            return word.args if word not in self._growth and word.width > _WIDEST_BOUNDED else ()

        for word in post_order([root], unknown):
            if word not in self._growth:
                is_sum = word.attr is Combiner.SUM and word.op is not WordOp.REDUCE
                self._growth[word] = word.width > _WIDEST_BOUNDED and (
                    is_sum or word is self.b.index or any(self._growth[x] for x in word.args)
                )
        return self._growth[root]

    def _finite(self, word: Word) -> Word:
        """A word that either grows, or can be computed with no operand that does."""
        b = self.b
        if word.op is WordOp.REDUCE:
            return self._in_a_window(word)
        if word.op is WordOp.GATHER:
            return self._gather(word)
        if word.is_pair or self._grows(word) or not any(map(self._grows, word.args)):
            return word
        match word.op, word.args:
            case WordOp.BELOW, [core]:
                return self._between(core, None, word.attr - 1)
            case WordOp.EQUALS, [core]:
                return self._between(core, word.attr, word.attr)
            case WordOp.REM, [whole, by] if by.is_const:
                return self._residue(whole, by.low)
            case WordOp.NARROW | WordOp.MUX | WordOp.LINEAR | WordOp.DIV, _:
                size = 1 << (word.size - 1).bit_length()
                above = b.rem(b.sub(self._rebuilt_residue(word, size), word.low), size)
                return b.add(above, word.low)
        self._refuse(next(filter(self._grows, word.args)))

    def _gather(self, word: Word) -> Word:
        b, (value, address) = self.b, word.args
        if address.is_const:
            here = self._between(b.index, address.low, address.low)
            within = word.low, word.high
            return b.make(WordOp.SCAN, here, value, attr=Combiner.LAST, within=within)
        if word.attr[0] <= -b.index.high // 2:
            self._refuse(word)
        if word.attr[0] == word.attr[1]:
            return word
        distance = self._finite(b.assume(b.sub(unsealed(b, address), b.index), *word.attr))
        return b.copy(word, [value, b.add(b.index, distance)])

    def _in_a_window(self, word: Word) -> Word:
        """The general kernel keeps a window of keys, and knows how far back each one is."""
        b = self.b
        if analyse(b, word.args[0]).nearest <= -b.index.high // 2:
            self._refuse(word)
        for pair in post_order(word.args, lambda w: w.args if w.is_pair else ()):
            terms = form(pair)[0] if pair.op is WordOp.LINEAR else dict.fromkeys(pair.args, 1)
            if terms.get(b.index, 0) + terms.get(b.key_index, 0) == 0:
                terms = {x: c for x, c in terms.items() if x not in (b.index, b.key_index)}
            growing = [
                x for x in terms if self._grows(x) and not (x.op is WordOp.LINEAR and x.is_pair)
            ]
            if growing and pair.is_pair and pair is not b.key_index:
                self._refuse(growing[0])
        if self._grows(word.args[1]):
            self._refuse(word.args[1])
        return word

    def _residue(self, word: Word, modulus: int) -> Word:
        if not self._grows(word):
            return self.b.rem(word, modulus)
        if (word, modulus) not in self._residues:
            self._residues[word, modulus] = self._rebuilt_residue(word, modulus)
        return self._residues[word, modulus]

    def _rebuilt_residue(self, word: Word, modulus: int) -> Word:
        b = self.b

        def small(part: Word) -> Word:
            return self._residue(part, modulus) if self._grows(part) else part

        def moved(*args: Word) -> Word:
            return b.make(word.op, *args, attr=word.attr, within=(0, modulus - 1))

        is_wiring = modulus.bit_count() == 1  # only the low bits of a counter are ever built
        match word.op, word.args:
            case WordOp.INDEX, _ if is_wiring:
                return b.rem(word, modulus)
            case WordOp.INDEX, _:
                return self._counter(b.false, b.true, modulus, True)[0]
            case WordOp.NARROW, [inner]:
                return self._residue(inner, modulus)
            case WordOp.LINEAR, terms:
                parts = zip(map(small, terms), word.attr[0], strict=True)
                return b.rem(b.linear(parts, word.attr[1]), modulus)
            case WordOp.MUL, factors:
                return b.rem(b.mul(*map(small, factors)), modulus)
            case WordOp.MUX, [test, *arms]:
                return b.mux(test, *(self._residue(arm, modulus) for arm in arms))
            case WordOp.DIV, [whole, by] if by.is_const:
                return b.div(self._residue(whole, modulus * by.low), by)
            case WordOp.GATHER, [value, address]:
                return moved(self._residue(value, modulus), address)
            case op, [*restart, mask, value] if op in _RUNNING and word.attr is Combiner.SUM:
                if is_wiring:
                    return b.rem(b.copy(word, [*restart, mask, small(value)]), modulus)
                step = b.mux(mask, self._residue(value, modulus), 0)
                return self._counter(b.any(restart), step, modulus, True)[1]
            case op, [*restart, mask, value] if op in _RUNNING and word.attr is not Combiner.MAX:
                return moved(*restart, mask, self._residue(value, modulus))
            case WordOp.TALLY, [fresh, key, value] if word.attr is Combiner.SUM and is_wiring:
                return b.rem(b.copy(word, [fresh, key, small(value)]), modulus)
            case WordOp.RECALL, [mask, key, value, query]:
                return moved(mask, key, self._residue(value, modulus), query)
            case WordOp.SCAN, _ if marks := self._marks(word):
                latest = b.make(
                    WordOp.SCAN,
                    marks[0],
                    small(b.index),
                    attr=Combiner.LAST,
                    within=(0, modulus - 1),
                )
                return b.mux(self._any(marks[0]), latest, marks[1] % modulus)
        self._refuse(word)

    def _between(self, word: Word, low: int | None, high: int | None) -> Word:
        b = self.b
        terms, constant = form(word)
        growing = {term: c for term, c in terms.items() if self._grows(term)}
        if not growing:
            return b.between(word, low, high)

        def with_(term: Word, other: Word) -> Word:
            return self._between(
                b.linear([(word, 1), (term, -terms[term]), (other, terms[term])]), low, high
            )

        for term in growing:
            if term.op is WordOp.NARROW:
                return with_(term, term.args[0])
            if term.op is WordOp.MUX and self._cases < _MOST_CASES * len(self._words):
                self._cases += 1
                return b.mux(term.args[0], *(with_(term, arm) for arm in term.args[1:]))
            if (
                term.op is WordOp.SCAN
                and term.attr is Combiner.MAX
                and (marks := self._marks(term))
            ):
                within = 0, b.index.high
                latest = b.make(WordOp.SCAN, marks[0], b.index, attr=Combiner.LAST, within=within)
                return with_(term, b.mux(self._any(marks[0]), latest, marks[1]))
        factor, count, _ = b.affine(b.linear(growing.items()))
        if form(count)[0].get(b.index) == -1:
            factor, count = -factor, b.scale(count, -1)
        rest = b.linear(((t, c) for t, c in terms.items() if t not in growing), constant)
        ends = [
            abs(end - x) for end in (low, high) if end is not None for x in (rest.low, rest.high)
        ]
        stopped = self._stopped(count, max(ends) // abs(factor) + 1)
        return b.between(b.linear([(stopped, factor), (rest, 1)]), low, high)

    def _stopped(self, count: Word, most: int) -> Word:
        """`count` if that is less than `most`, and else no less than `most`."""
        b = self.b
        if count is b.index:
            return self._counter(b.false, b.true, max(most, self._last_index), False)[0]
        back = b.sub(b.index, count)
        match count.op, count.args:
            case op, [*restart, mask, x] if op in _RUNNING and count.attr is Combiner.SUM:
                if x.low >= 0 and not self._grows(x):
                    return self._counter(b.any(restart), b.mux(mask, x, 0), most, False)[1]
            case WordOp.GATHER, [value, address]:
                return self._gathered(count, self._stopped(value, most), address)
        match back.op, back.args:
            case WordOp.SCAN, [mask, b.index] if back.attr is Combiner.LAST:
                return self._counter(mask, b.not_(mask), most, False)[1]
            case WordOp.GATHER, [value, address] if back.attr[0] == back.attr[1]:
                earlier = self._stopped(b.sub(b.index, value), most)
                return b.sub(shifted(b, earlier, back.attr[0]), back.attr[0])
        self._refuse(count)

    def _gathered(self, like: Word, value: Word, address: Word) -> Word:
        within = value.low, value.high
        return self.b.make(WordOp.GATHER, value, address, attr=like.attr, within=within)

    def _marks(self, scan: Word) -> tuple[Word, int] | None:
        """If a MAX is the position of the latest marked token: the marks, and its value before."""
        b, (mask, value) = self.b, scan.args
        if value is b.index:
            return mask, scan.low
        if value.op is WordOp.MUX and mask is b.true:
            test, if_set, if_clear = value.args
            mark, other = (test, if_clear) if if_set is b.index else (b.not_(test), if_set)
            if b.index in (if_set, if_clear) and other.is_const and other.low <= 0:
                return mark, other.low
        return None

    def _any(self, bit: Word) -> Word:
        return self.b.make(WordOp.SCAN, bit, self.b.true, attr=Combiner.MAX, within=(0, 1))

    def _counter(self, restart: Word, step: Word, size: int, wraps: bool) -> tuple[Word, Word]:
        """The sum of the steps since `restart`: before this position's, and with it. At `size` it
        wraps round, or else stops."""
        b, most, key = self.b, size - wraps, (restart, step, size, wraps)
        if key not in self._counters:
            state = recurrences.state(b, 0, most)
            total = b.add(b.mux(restart, 0, state), step)
            over = b.sub(total, size) if wraps else b.const(most)
            following = b.assume(b.mux(b.at_most(total, most), total, over), 0, most)
            before, after = (
                recurrences.closed(b, [state], [0], [following], [wanted])[0]
                for wanted in (state, following)
            )
            self._counters[key] = before, after
        return self._counters[key]

    def _refuse(self, word: Word) -> NoReturn:
        keeps_keys = word.op in (WordOp.REDUCE, WordOp.GATHER, WordOp.RECALL)
        what = "keep every earlier token" if keeps_keys else "count without bound"
        raise RaspwireError(
            f"on an endless frame, this would have to {what}",
            "select a fixed window of positions, or carry a state with scan; or give --max-len N"
            if keeps_keys
            else "take its remainder by a constant, or only compare it with one; or carry a state"
            " with scan; or give --max-len N",
            word.origin.location or self._place,
        )

    def _refuse_looking_ahead(self, word: Word) -> NoReturn:
        if word.op is WordOp.LENGTH:
            users = (w for w in self._words[self._words.index(word) :] if w.origin.location)
            self._place = next((user.origin.location for user in users), self._place)
        how = "depends on the length" if word.op is WordOp.LENGTH else "may read a later token"
        raise RaspwireError(
            f"a program on endless frames cannot look ahead, and this {how}",
            "select only keys at or before the query; for one verdict on the whole frame, give"
            " --emit last; or give --max-len N",
            self._place,
        )
