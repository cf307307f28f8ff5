"""Maps long sums and gates onto trees of cells, taking first what is ready first."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from raspwire.compiler.cells.cell import LUT_INPUTS
from raspwire.compiler.cells.state import Tap
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp, reachable
from raspwire.compiler.netlist.cells import (
    is_concatenation,
    is_power_of_two,
    is_wiring,
    latency,
    respell,
)
from raspwire.compiler.netlist.sharing import Digit, share, signed_digits
from raspwire.compiler.traversal import post_order

_CELLS_PER_CLOCK = 2


class _Shifted(NamedTuple):
    """sign * (word << shift)."""

    word: Word
    shift: int
    sign: int


def map_trees(b: Builder, output: Word, lut_inputs: int) -> Word:
    return _Trees(b, output, lut_inputs).mapped()


class _Trees:
    def __init__(self, b: Builder, output: Word, lut_inputs: int) -> None:
        self.b, self.output, self.lut_inputs = b, output, lut_inputs
        sums = [w for w in reachable([output]) if w.op is WordOp.LINEAR and not is_wiring(w)]
        self.operands = list(dict.fromkeys(term for word in sums for term in word.args))
        numbers = {term: at for at, term in enumerate(self.operands)}
        rows = [
            [
                digit
                for term, coefficient in zip(word.args, word.attr[0], strict=True)
                if not term.is_bit
                for digit in signed_digits(numbers[term], coefficient)
            ]
            for word in sums
        ]
        self.additions, shared = share(rows, [term.width for term in self.operands])
        self.digits = dict(zip(sums, shared, strict=True))
        self.new: dict[Word, Word] = {}
        self.built: dict[int, Word] = {}
        self.ready: dict[Word, int] = {}

    def mapped(self) -> Word:
        return self.b.rewrite([self.output], self._visit)[0]

    def _visit(self, word: Word, args: list[Word]) -> Word:
        if word in self.digits:
            new = self.b.assume(self._sum(word, args), word.low, word.high)
        elif word.op is WordOp.AND:
            new = self._gates(WordOp.AND, set(args))
        elif word.op is WordOp.XOR:
            new = self._gates(WordOp.XOR, [bit for bit in set(args) if args.count(bit) % 2])
        else:
            new = respell(self.b, word, args)
        self.new[word] = new
        return new

    def _ready(self, word: Word) -> int:
        """Roughly when `word` is ready, in cells from the input."""
        for part in post_order([word], lambda w: () if w in self.ready else w.args):
            if part not in self.ready:
                clocks = part.op.clocks if isinstance(part.op, Tap) else latency(part)
                own = _CELLS_PER_CLOCK * clocks + (bool(part.args) and not is_wiring(part))
                self.ready[part] = own + max((self.ready[arg] for arg in part.args), default=0)
        return self.ready[word]

    def _gates(self, op: WordOp, bits: Iterable[Word]) -> Word:
        queue = [(self._ready(bit), bit.number, bit) for bit in bits]
        heapq.heapify(queue)
        size = (len(queue) - 2) % (self.lut_inputs - 1) + 2  # only the first LUT is part empty
        while len(queue) > 1:
            gate = self.b.make(op, *(heapq.heappop(queue)[2] for _ in range(size)))
            heapq.heappush(queue, (self._ready(gate), gate.number, gate))
            size = self.lut_inputs
        return queue[0][2] if queue else self.b.false

    def _part(self, digit: Digit) -> _Shifted:
        first = len(self.operands)

        def parents(operand: int) -> list[int]:
            known = operand < first or operand in self.built
            return [] if known else [d.operand for d in self.additions[operand - first]]

        for operand in post_order([digit.operand], parents):
            if operand < first:
                self.built[operand] = self.new[self.operands[operand]]
            elif operand not in self.built:
                addition = self.additions[operand - first]
                parts = [_Shifted(self.built[d.operand], d.shift, d.sign) for d in addition]
                self.built[operand] = self._cell(parts)
        return _Shifted(self.built[digit.operand], digit.shift, digit.sign)

    def _cell(self, parts: Sequence[_Shifted], constant: int = 0) -> Word:
        constant += sum(p.sign * p.word.low << p.shift for p in parts if p.word.is_const)
        varying = [part for part in parts if not part.word.is_const]
        if not varying:
            return self.b.const(constant)
        coefficients = tuple(part.sign << part.shift for part in varying)
        if coefficients == (1,) and not constant:
            return varying[0].word
        return self.b.make(WordOp.LINEAR, *(p.word for p in varying), attr=(coefficients, constant))

    def _sum(self, word: Word, args: list[Word]) -> Word:
        weights, constant = word.attr
        bits = [
            (bit, c) for old, bit, c in zip(word.args, args, weights, strict=True) if old.is_bit
        ]
        if constant == 1 and sum(weight == 1 for _, weight in bits) > 1:
            bits, constant = [(self.b.true, 1), *bits], 0  # a count takes it in for nothing
        parts = [*map(self._part, self.digits[word]), *self._weighted_bits(bits)]
        return self._adder_tree(self._concatenated(parts), constant)

    def _weighted_bits(self, bits: list[tuple[Word, int]]) -> Iterator[_Shifted]:
        columns: dict[tuple[int, int], list[Word]] = {}
        for bit, weight in bits:
            size, sign = abs(weight), 1 if weight > 0 else -1
            if is_power_of_two(size):
                columns.setdefault((size.bit_length() - 1, sign), []).append(bit)
            else:  # a multiple of a bit is only wiring
                entries = (0, size)[bit.low : bit.high + 1]
                yield _Shifted(self.b.make(WordOp.TABLE, bit, attr=entries), 0, sign)
        for (shift, sign), column in columns.items():
            yield _Shifted(self._count(sorted(column, key=self._ready)), shift, sign)

    def _adder_tree(self, parts: list[_Shifted], constant: int) -> Word:
        """Always adds the two earliest parts, and of those the narrowest."""
        readies = [self._ready(part.word) for part in parts]
        if constant and len(parts) > 1:
            parts = [*parts, _Shifted(self.b.const(abs(constant)), 0, 1 if constant > 0 else -1)]
            readies, constant = [*readies, min(readies)], 0
        order = count()
        queue = sorted(
            (ready, part.word.width + part.shift, next(order), part)
            for ready, part in zip(readies, parts, strict=True)
        )
        while len(queue) > 1:
            pair = sorted((heapq.heappop(queue)[3] for _ in range(2)), key=lambda p: -p.sign)
            shift, sign = min(part.shift for part in pair), pair[0].sign
            total = self._cell([_Shifted(p.word, p.shift - shift, p.sign * sign) for p in pair])
            rank = self._ready(total), total.width + shift, next(order)
            heapq.heappush(queue, (*rank, _Shifted(total, shift, sign)))
        return self._cell([queue[0][3]], constant)

    def _concatenated(self, parts: list[_Shifted]) -> list[_Shifted]:
        """Joins by wiring the positive parts that are ready together and do not overlap."""
        if len(parts) > LUT_INPUTS * 16:
            return parts
        groups: list[list[_Shifted]] = []
        for part in sorted(parts, key=lambda p: p.shift):
            for group in groups:
                joined = [*group, part]
                together = (
                    abs(self._ready(group[0].word) - self._ready(part.word)) <= _CELLS_PER_CLOCK
                )
                terms, weights = [p.word for p in joined], [1 << p.shift for p in joined]
                if together and group[0].sign == part.sign and is_concatenation(terms, weights, 0):
                    group.append(part)
                    break
            else:
                groups.append([part])
        return [
            _Shifted(
                self._cell([_Shifted(p.word, p.shift - g[0].shift, 1) for p in g]),
                g[0].shift,
                g[0].sign,
            )
            for g in groups
        ]

    def _count(self, bits: list[Word]) -> Word:
        """Each adder of a population count takes one more bit as its carry."""
        if len(bits) > LUT_INPUTS:
            half = (len(bits) - 1) // 2
            bits = [self._count(bits[:half]), self._count(bits[half:-1]), bits[-1]]
        return self._cell([_Shifted(bit, 0, 1) for bit in bits])
