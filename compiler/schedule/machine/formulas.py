"""The lanes of a formula. What differs between its cones comes from columns."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import Any

import numpy as np

from raspwire.compiler.cells.stores import LoadedRam
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combined
from raspwire.compiler.ir.terms import Term, TermOp
from raspwire.compiler.ir.words import Combiner, Word
from raspwire.compiler.schedule.machine import roms
from raspwire.compiler.schedule.machine.cones import Cone, LaneFormula
from raspwire.compiler.schedule.machine.control import Columns
from raspwire.compiler.schedule.machine.layout import NONE, Ints
from raspwire.compiler.schedule.streams import Series
from raspwire.compiler.target.chips import Target

_MOST_MULTIPLEXED = 2


class FormulaLane:
    """`items` has the cone of each beat, and `slots` its slot."""

    def __init__(
        self,
        b: Builder,
        columns: Columns,
        cones: Sequence[Cone],
        items: Ints,
        slots: Ints,
        keys_together: int,
        target: Target,
    ) -> None:
        self._b, self._columns, self._target = b, columns, target
        self._items, self._slots, self._keys_together = items, slots, keys_together
        self._cones = {item: cones[item] for item in np.unique(items[items != NONE]).tolist()}
        self._terms: dict[int, Term] = {}
        """Of the step that is being built, by item."""
        self.failures: list[Word] = []

    def build(self, formula: LaneFormula, operands: Sequence[Word]) -> Word:
        b, ports = self._b, iter(operands)
        words: list[Word] = []
        for at, step in enumerate(formula.steps):
            self._terms = {item: cone.terms[at] for item, cone in self._cones.items()}
            terms = list(self._terms.values())
            b.origin = terms[0].origin
            within = min(term.low for term in terms), max(term.high for term in terms)
            args = [words[arg] for arg in step.args]
            word = self._step(step.op, args, within) if step.op else next(ports)
            words.append(b.narrow(word, *within) if within[1] > 1 else b.assume(word, *within))
        return words[-1]

    @cached_property
    def is_active(self) -> Word:
        return self._columns.flag(self._items != NONE)

    def _column(self, number: Callable[[Term], int]) -> Word:
        numbers = {item: number(term) for item, term in self._terms.items()}
        return self._columns.numbers(list(map(numbers.get, self._items.tolist())))

    def _distinct(self, key: Callable[[Term], Any] = lambda term: term.attr) -> list[Any]:
        return list(dict.fromkeys(map(key, self._terms.values())))

    def _one_of(self, build: Callable[[Any], Word]) -> Word:
        """A circuit for each `attr`."""
        attrs = sorted(self._distinct())
        return self._b.pick(self._column(lambda t: attrs.index(t.attr)), list(map(build, attrs)))

    def _step(self, op: TermOp, args: list[Word], within: tuple[int, int]) -> Word:
        b = self._b
        match op:
            case TermOp.CONST:
                return self._column(lambda term: term.attr)
            case TermOp.SLOT_KEY:
                return self._slot_key(args)
            case TermOp.ADD:
                return b.add(*args)
            case TermOp.SCALE:
                return self._scaled(args[0])
            case TermOp.REM:
                return self._one_of(lambda modulus: b.rem(args[0], modulus))
            case TermOp.MUL:
                return b.mul(*args)
            case TermOp.QUOTIENT:
                least = min(self._distinct(lambda term: term.args[1].low))
                return b.div(args[0], b.assume(args[1], least, max(least, args[1].high)), within)
            case TermOp.BELOW:
                return b.less(args[0], self._column(lambda term: term.attr))
            case TermOp.EQUALS:
                return b.equal(args[0], self._column(lambda term: term.attr))
            case TermOp.MUX:
                return b.mux(b.assume(args[0], 0, 1), args[1], args[2])
            case TermOp.TABLE:
                return self._table(args[0])
            case TermOp.PARAMETER:
                first = min(self._distinct(lambda term: term.args[0].low))
                last = max(self._distinct(lambda term: term.args[0].high))
                cell = LoadedRam(first, last)
                return b.make(cell, b.rem(args[0], cell.words), within=within)
            case TermOp.FITS if any(term.can_fail for term in self._terms.values()):
                self.failures.append(b.not_(self._one_of(lambda to: b.fits(args[0], *to))))
            case TermOp.REQUIRE:
                self.failures.append(b.not_(b.assume(args[0], 0, 1)))
        return b.assume(args[-1], *within)

    def _slot_key(self, start: list[Word]) -> Word:
        """In a ring, each bank holds another key of a block, according to the frame's start."""
        b, size = self._b, self._keys_together
        slots = [None if slot == NONE else slot for slot in self._slots.tolist()]
        block = self._columns.numbers([slot and slot // size for slot in slots])
        bank = self._columns.numbers([slot and slot % size for slot in slots])
        turned = b.rem(b.sub(bank, start[0]), size) if start else bank
        return b.seal(b.linear([(b.seal(block), size), (b.seal(turned), 1)]))

    def _scaled(self, x: Word) -> Word:
        b, factors = self._b, self._distinct()

        def times(factor: Fraction) -> Word:
            return b.div(b.scale(x, factor.numerator), factor.denominator)

        if len(factors) <= _MOST_MULTIPLEXED:
            return self._one_of(times)
        largest = max(factors, key=abs)
        if not all(factor and _is_power_of_two(largest / factor) for factor in factors):
            below = lcm(*(factor.denominator for factor in factors))
            return b.div(b.mul(x, self._column(lambda term: int(term.attr * below))), below)
        amount = self._column(lambda term: int(largest / term.attr).bit_length() - 1)
        x = times(largest)
        for stage in reversed(range(amount.width)):
            x = b.mux(b.bits(amount, stage, 1), b.div(x, 1 << (1 << stage)), x)
        return x

    def _table(self, x: Word) -> Word:
        """Each table is addressed by the low bits of its index, which so needs no offset."""
        b = self._b
        tables = self._distinct(lambda term: (term.attr.entries, term.args[0].low))
        size = 1 << max(len(entries) - 1 for entries, _ in tables).bit_length()
        rows: list[int] = []
        for entries, low in tables:
            padded = [*entries, *[entries[-1]] * (size - len(entries))]
            rows += padded[-low % size :] + padded[: -low % size]
        pages = {table: at for at, table in enumerate(tables)}
        page = self._column(lambda term: pages[term.attr.entries, term.args[0].low])
        address = b.linear([(b.seal(page), size), (b.seal(b.rem(b.seal(x), size)), 1)])
        return roms.table(b, b.seal(address), rows, self._target)


def reduced(
    b: Builder, how: TermOp, items: list[Masked], opens: Word, within: tuple[int, int]
) -> Word:
    """Across the lanes, and across the beats since `opens`."""
    combiner = Combiner.SUM if how is TermOp.SUM else Combiner.MAX
    if combiner is Combiner.MAX:
        within = min(x.value.low for x in items), max(x.value.high for x in items)
    beat = combined(b, combiner, items, within[0]).value
    if opens is b.true:
        return beat
    return Series(b, b.true, opens, 1).scan(combiner, Masked(b.true, b.seal(beat)), within)


def _is_power_of_two(x: Fraction) -> bool:
    return x > 0 and x.denominator == 1 and x.numerator.bit_count() == 1
