"""The cells whose state is a RAM with a loop round it."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import add, or_
from typing import final

from raspwire.compiler.cells.cell import EVERY_BIT, Site, Stepped, Steps, Timing
from raspwire.compiler.ir.words import Combiner
from raspwire.compiler.target.storage import Area

_SHORTEST_IN_BLOCKS = 32
_COMBINE: dict[Combiner, Callable[[int, int], int]] = {
    Combiner.SUM: add,
    Combiner.MAX: max,
    Combiner.FIRST: lambda old, new: old,
    Combiner.UNION: or_,
}


@final
@dataclass(frozen=True)
class KeyTable(Stepped):
    """(enable, fresh, address, value): the word at the address, with `value` combined into it or,
    if `fresh`, put in its place. The results that are still on their way to RAM are forwarded."""

    how: Combiner
    words: int

    latency = 3
    controls = 2

    @property
    def is_truncatable(self) -> bool:
        return self.how is not Combiner.MAX

    @property
    def _has_adder(self) -> bool:
        return self.how in (Combiner.SUM, Combiner.MAX)

    def reads(self, width: int) -> Sequence[int]:
        return 1, 1, EVERY_BIT, width

    def stored_words(self) -> int:
        return self.words

    def timing(self, site: Site) -> Timing:
        before, after = site.read_timing(self.words, site.ram_style(self.words))[:2]
        combining = site.adder_delay(site.width, 2 * site.width) * self._has_adder
        compares = site.tree_delay(2 * site.word.args[2].width + 1)
        return Timing(max(before, compares), 0, max(after, combining + 2 * site.steering_delay))

    def area(self, site: Site) -> Area:
        width, (_, _, address, value) = site.width, site.word.args
        combining = site.adder_luts(width, 2 * width) * self._has_adder
        luts = (3.5 * width + 2.1 * address.width) * site.target.packing + combining
        held = 4 * width + 3 * address.width + (0 if value.is_const else 2 * value.width) + 10
        return site.ram_area(self.words) + Area(luts, held)

    def run(self, steps: Steps) -> Iterator[int]:
        memory: dict[int, int] = defaultdict(steps.junk)
        for enable, fresh, address, value in steps():
            if not fresh:
                value = steps.wrap(_COMBINE[self.how](memory[address], value))
            if enable:
                memory[address] = value
            yield value


@final
@dataclass(frozen=True)
class Merge(Stepped):
    """(arrives, is second, opens, leaves, begins, word): merges pairs of sorted runs.

    A pair is a run of `length` words and a second one, either of which the end of a frame may cut
    short. Each has a queue. Words arrive `lead` steps before they leave, and `opens` and `begins`
    mark the first of a pair on the two sides. The second run of one pair is gone just when that of
    the next reaches the head of its queue, so only the first queue needs marks.
    """

    length: int
    ignored_bits: int

    latency = 1
    controls = 5
    holds = True
    is_truncatable = False

    @property
    def fetch(self) -> int:
        """Steps from a word's arrival to the head of an empty queue. A long queue is likely to be
        a block RAM, far from the comparator, and has one more register on the way."""
        return 3 if self.length < _SHORTEST_IN_BLOCKS else 4

    @property
    def lead(self) -> int:
        return self.length + self.fetch

    @property
    def depths(self) -> tuple[int, int]:
        """Short frames have only a first run, so that queue may hold all `lead` words."""
        return 2 * self.length, self.length

    def reads(self, width: int) -> Sequence[int]:
        return 1, 1, 1, 1, 1, EVERY_BIT

    def stored_words(self) -> int:
        return sum(self.depths)

    def timing(self, site: Site) -> Timing:
        read = site.read_timing(self.depths[0], site.ram_style(self.depths[0], marks=1))
        loop = site.adder_delay(site.width + 1, 2 * site.width) + 2 * site.steering_delay
        # Its marks enter that loop, so they must come straight from registers.
        return Timing(loop, 0, max(read.before, read.after))

    def area(self, site: Site) -> Area:
        width, (first, second) = site.width, self.depths
        pointers = 2 * (first * second).bit_length() - 2
        logic = site.adder_luts(width - self.ignored_bits, 2 * width) + width
        logic += 22 * site.target.packing + pointers * (site.target.carry_overhead is not None) * 2
        queues = site.ram_area(first, marks=1) + site.ram_area(second)
        return queues + Area(logic, (2 * self.fetch - 3) * (width + 1) + pointers + 3)

    def run(self, steps: Steps) -> Iterator[int]:
        first, second = (
            deque[tuple[int, int, int]](maxlen=size + self.fetch - 1) for size in self.depths
        )
        is_new = 0
        for step, (arrives, is_second, opens, leaves, begins, word) in enumerate(steps()):
            left, right = (q[0] if q and q[0][0] <= step else None for q in (first, second))
            is_new |= begins
            if left and left[2] and not is_new:
                left = None
            ignored = self.ignored_bits
            if right and (not left or right[1] >> ignored < left[1] >> ignored):
                yield second.popleft()[1]
            else:
                is_new = 0
                yield first.popleft()[1] if left and leaves else steps.junk()
            if arrives:
                (second if is_second else first).append((step + self.fetch, word, opens))
