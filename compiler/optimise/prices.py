"""Rough prices of kernels on the target, for one lane. They only have to rank the choices."""

from collections.abc import Iterable

from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import ELEMENTWISE, Combiner, Word, WordOp
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, cheapest_ram, ram_area
from raspwire.compiler.traversal import post_order

_BITS_PER_LUT_OF_RAM = 8
"""Where a fold keeps keys in RAM, counters and multiplexers included."""


class Prices:
    def __init__(self, b: Builder, shape: StreamShape, target: Target) -> None:
        self._b, self._fold, self._target = b, shape.clocks, target
        self._length = b.problem.max_len
        self._paid: set[Word] = set()

    def pay(self, word: Word) -> None:
        """From now on, `word` and all that it needs are there for nothing."""
        self._paid.update(self._unpaid(word))

    def of(self, word: Word) -> float:
        areas = (self._area(part) for part in self._unpaid(word) if not part.is_pair)
        return sum(areas, Area()).price(self._target)

    def choose(self, usual: Word, others: Iterable[Word], margin: float) -> Word:
        """`usual`, unless it costs `margin` times as much as another."""
        return min(
            [usual, *others], key=lambda word: self.of(word) / (margin if word is usual else 1)
        )

    def _unpaid(self, root: Word) -> list[Word]:
        cone = post_order([root], lambda word: () if word in self._paid else word.args)
        return [word for word in cone if word not in self._paid]

    def _area(self, word: Word) -> Area:
        width, length = word.width, self._length
        match word.op:
            case WordOp.REDUCE:
                return self._comparators(word)
            case WordOp.SCAN | WordOp.SEGMENT_SCAN:
                return Area(width if word.attr in (Combiner.SUM, Combiner.MAX) else 1, width)
            case WordOp.LENGTH:
                return self._ring(length, width)
            case WordOp.FINAL:
                bits = word.attr.bit_length()  # several share a RAM and its counters
                return self._ram(1 << bits, width) + Area(0, width)
            case WordOp.GATHER if word.args[1].is_const:
                return Area(1, width)
            case WordOp.GATHER:
                span = max(word.attr[1], 0) - word.attr[0]
                options = Area(ffs=span * width), self._ring(span, width)
                is_shift = word.attr[0] == word.attr[1]
                return min(options, key=lambda a: a.price(self._target)) if is_shift else options[1]
            case WordOp.SCATTER:
                return self._ring(2 * length, width)
            case WordOp.RECALL:
                key = word.args[1].width
                return self._ram(word.attr, width) + Area(width + key, 3 * (width + key))
            case WordOp.TALLY:
                key = word.args[1].width
                return self._ram(1 << key, width) + Area(4 * width + 2 * key, 6 * width + 3 * key)
            case WordOp.TOTAL:
                slots = word.attr + 1
                return self._ring(2 * slots, width) + self._ring(slots, slots.bit_length())
            case WordOp.SORT:
                return self._chain(length - 1, width)
            case WordOp.BUBBLE:
                return self._chain(word.attr[1], width)
            case WordOp.MERGE_SORT:
                return self._merges(word.attr[1], width)
        luts = _luts(word) if word.op in ELEMENTWISE else 0
        return Area(luts, luts / 2)

    def _ram(self, words: int, width: int) -> Area:
        return ram_area(words, width, cheapest_ram(words, width, self._target), self._target)

    def _ring(self, words: int, width: int) -> Area:
        bits = max(words - 1, 1).bit_length()
        return self._ram(1 << bits, width) + Area(3 * bits, 3 * bits + width)

    def _chain(self, cells: int, width: int) -> Area:
        return Area(cells * (2 * width + 5), cells * (2 * width + 2))

    def _merges(self, run: int, width: int) -> Area:
        area = self._chain(run - 1, width)
        while run < self._length:
            queues = self._ring(2 * run, width + 1) + self._ring(run, width) + self._ring(run, 2)
            area, run = area + queues + Area(2 * width + 20, 2 * width), 2 * run
        return area

    def _comparators(self, word: Word) -> Area:
        selection = analyse(self._b, word.args[0])
        causal = selection.farthest <= 0
        keys = selection.farthest - selection.nearest + 1 if causal else self._length
        pairs = post_order(word.args, lambda w: w.args if w.is_pair and not w.is_key_only else ())
        stored = sum(w.width for w in pairs if w.is_pair and w.is_key_only and not w.is_positional)
        compares = [w for w in pairs if w.is_pair and not w.is_key_only and not w.is_positional]
        value = word.args[1].width
        logic = sum(map(_luts, compares)) + (2 * value if value > 1 else 1.5)
        if self._fold == 1:
            return Area(keys * logic, keys * (stored * (1 if causal else 2) + value + 1))
        units = -(-keys // self._fold)
        luts = units * (logic + 2 * word.width) + keys * stored / _BITS_PER_LUT_OF_RAM
        return Area(luts, units * (stored + 2 * word.width))


def _luts(word: Word) -> float:
    match word.op:
        case WordOp.LINEAR:
            is_compared = word.is_pair and len(word.args) == 2
            return 0 if is_compared else word.width * (len(word.args) - 1) / 2
        case WordOp.BELOW:
            return word.args[0].width
        case WordOp.EQUALS:
            return word.args[0].width * (0.7 if word.args[0].op is WordOp.LINEAR else 0.2)
        case WordOp.AND | WordOp.XOR:
            return len(word.args) / 3
        case WordOp.MUX:
            return word.width
        case WordOp.TABLE:
            return word.width * len(word.attr) / 12
        case WordOp.NARROW:
            return 0
    divisor = word.args[1]
    is_slice = divisor.is_const and divisor.low.bit_count() == 1
    return 0 if is_slice else word.args[0].width * divisor.width
