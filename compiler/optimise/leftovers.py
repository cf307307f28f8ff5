"""Takes the cheapest kernel for each pairwise reduction that is left once a program is lowered.

These kernels wait until then, because a count may yet turn out to be the rank of a sort.
"""

from collections.abc import Iterator

from raspwire.compiler import limits
from raspwire.compiler.ir.combining import Masked, combined
from raspwire.compiler.ir.keys import at_position
from raspwire.compiler.ir.selection import Selection, analyse
from raspwire.compiler.ir.trends import RISES, trend
from raspwire.compiler.ir.words import Combiner, Remark, Word, WordOp, reachable
from raspwire.compiler.optimise.buckets import by_bucket
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.optimise.equal_keys import by_equal_keys
from raspwire.compiler.optimise.obstacles import obstacle
from raspwire.compiler.optimise.prices import Prices
from raspwire.compiler.optimise.scans import as_mirrored_scan
from raspwire.compiler.optimise.segments import before_the_run
from raspwire.compiler.optimise.splits import complement, disjoint_parts, unequal_to_itself

_COMPARATORS_PER_MIRROR = {Combiner.MAX: 16, Combiner.FIRST: 48}
"""With one lane, from how many comparators two reversals are smaller, by the area model."""
_MARGIN = 1.5
"""How much smaller a kernel in RAM must be, to make up for its slower clock and longer wait."""
_FEWEST_KEYS_TO_SPLIT = 32
_DEEPEST_SPLIT = 2


class Leftovers:
    def __init__(self, chooser: KernelChooser, prices: Prices) -> None:
        self.b, self.chooser, self.prices = chooser.b, chooser, prices
        self._best: dict[Word, Word] = {}

    def visit(self, word: Word, args: list[Word]) -> Word:
        word = self.b.copy(word, args)
        if word.op is not WordOp.REDUCE:
            return word
        for arg in args:
            self.prices.pay(arg)
        best = self._cheapest(word, _DEEPEST_SPLIT)
        self.prices.pay(best)
        if best is word:
            why = obstacle(self.b, word, self.chooser.shape)
            self.chooser.remarks.append(Remark(word.origin, "pairwise", why))
        return best

    def _cheapest(self, word: Word, splits: int) -> Word:
        if word.op is not WordOp.REDUCE:
            return word
        if word not in self._best:
            b, selection = self.b, analyse(self.b, word.args[0])
            if b.problem.is_endless and selection.nearest > -limits.FRAME_LENGTH:
                return word  # a table would hold sums from the start of the frame
            options = list(self._in_ram(word, selection, splits))
            if self.chooser.shape.is_widened:
                options = [*filter(_has_a_wide_form, options)]
            known = by_bucket(self.chooser, word, has_rival=bool(options)) or self._mirrored(
                word, selection
            )
            best = known or word
            if options:
                best = self.prices.choose(best, options, _MARGIN)
            self._best[word] = b.narrow(best, word.low, word.high)
        return self._best[word]

    def _mirrored(self, word: Word, selection: Selection) -> Word | None:
        b, shape = self.b, self.chooser.shape
        length, how = b.problem.max_len, word.attr
        if how not in _COMPARATORS_PER_MIRROR:
            return None
        if not shape.is_serial:
            pays = b.length.is_const  # so that a reversal is only wires
        else:
            pays = length / min(shape.clocks, length) >= _COMPARATORS_PER_MIRROR[how]
        return as_mirrored_scan(b, how, selection, word.args[1]) if pays else None

    def _in_ram(self, word: Word, selection: Selection, splits: int) -> Iterator[Word]:
        b, how, value = self.b, word.attr, word.args[1]
        if not self.chooser.shape.is_serial or not value.is_key_only:
            return
        own = at_position(b, value)
        if own.is_const and not value.is_const:  # it would be taken for a test of presence
            return
        yield from by_equal_keys(b, self.prices, how, selection, value)
        if (key := unequal_to_itself(b, selection)) and (found := before_the_run(b, how, key, own)):
            yield found
        if not splits or b.problem.max_len < _FEWEST_KEYS_TO_SPLIT:
            return

        def part(how: Combiner, mask: Word, value: Word) -> Word:
            return self._cheapest(self.chooser.reduce(how, mask, value), splits - 1)

        if how is Combiner.MAX and (direction := trend(b, own)):
            end = Combiner.LAST if direction == RISES else Combiner.FIRST
            found = self._cheapest(self.chooser.reduce(end, selection.mask, value), splits)
            yield b.mux(part(how, selection.mask, b.true), found, word.low)
        can_subtract = how is Combiner.SUM or (how is Combiner.MAX and value.is_const)
        if can_subtract and (masks := complement(b, selection)):
            rest = b.sub(part(Combiner.SUM, masks[0], value), part(Combiner.SUM, masks[1], value))
            yield b.assume(rest, word.low, word.high) if how is Combiner.SUM else b.less(0, rest)
            return
        if not (parts := disjoint_parts(b, selection)):
            return
        if how in (Combiner.SUM, Combiner.MAX):
            items = [Masked(b.true, part(how, mask, value)) for mask in parts]
            yield b.assume(combined(b, how, items, word.low).value, word.low, word.high)
            return
        # The parts interleave, so the value rides below its position and a maximum finds it.
        order = b.key_index if how is Combiner.LAST else b.sub(b.key_index.high, b.key_index)
        size = 1 << (value.size - 1).bit_length()
        packed = b.linear([(order, size), (value, 1)], -value.low)
        items = [Masked(b.true, part(Combiner.MAX, mask, packed)) for mask in parts]
        best = combined(b, Combiner.MAX, items, packed.low).value
        yield b.assume(b.add(b.rem(best, size), value.low), word.low, word.high)


def _has_a_wide_form(word: Word) -> bool:
    """A table in RAM takes one write a clock."""
    tables = WordOp.RECALL, WordOp.TALLY, WordOp.TOTAL
    return not any(part.op in tables for part in reachable([word]))
