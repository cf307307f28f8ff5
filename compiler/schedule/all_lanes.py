"""The schedule that takes a whole frame per step: every position has a lane of its own."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from raspwire.compiler import limits
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.combining import Masked, combine, combined, prefixes, prepared
from raspwire.compiler.ir.keys import with_keys
from raspwire.compiler.ir.pool import check_kernel, too_large
from raspwire.compiler.ir.recurrences import applied
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Module, Origin, Update, Word, WordOp
from raspwire.compiler.schedule.streams import Streams, control, output
from raspwire.compiler.traversal import post_order


def all_lanes(b: Builder, module: Module, hardware: Hardware) -> Streams:
    for word in module.words:
        check_kernel(_least_operations(b, word), word.origin)
    return _AllLanes(b).streams(module, hardware)


def _least_operations(b: Builder, word: Word) -> int:
    lanes = b.problem.max_len
    if word.op is WordOp.SORT:  # a comparator is a difference, its sign and two multiplexers
        return 4 * len(list(islice(merge_exchange(lanes), limits.KERNEL_NODES)))
    if word.op is WordOp.REDUCE:
        selection = analyse(b, word.args[0])
        return lanes * (selection.farthest - selection.nearest) // 2
    if word.op is WordOp.GATHER and not word.args[1].is_positional and not word.args[1].is_key_only:
        return lanes * min(word.attr[1] - word.attr[0], word.args[1].size) // 2
    return lanes * lanes if word.op is WordOp.SCATTER else 0


class _AllLanes:
    def __init__(self, b: Builder) -> None:
        self.b = b
        b.origin = Origin()  # the control streams belong to no statement
        self.positions = range(b.problem.max_len)
        if len(self.positions) > limits.CIRCUIT_NODES // 8:
            raise too_large(Origin())
        self.keep = [] if b.length.is_const else [control(b, "keep", at) for at in self.positions]
        self.live = [b.true if at < b.problem.min_len else self.keep[at] for at in self.positions]
        self.words: dict[Word, list[Word]] = {}

    def streams(self, module: Module, hardware: Hardware) -> Streams:
        b = self.b
        for word in module.words:
            if not word.is_pair:
                self.lanes(word)
        b.origin = Origin()
        failures = [
            b.all([live, failed])
            for check in module.checks
            for live, failed in zip(self.live, self.lanes(check.failed), strict=True)
        ]
        if hardware.checked and self.keep:
            failures += map(b.not_, self.keep[: b.problem.min_len])
            failures += [
                b.all([b.not_(self.keep[at - 1]), self.keep[at]]) for at in self.positions[1:]
            ]
        keep, fields = self._results(module)
        parts = control(b, "valid"), b.true, b.any(failures), *keep, *fields
        return Streams(output(b, *parts), hardware.shape(b.problem), len(keep), gapless=False)

    def _results(self, module: Module) -> tuple[list[Word], list[Word]]:
        """The bits of keep, and each lane's fields. Kept values move down to the first lanes."""
        b, positions = self.b, self.positions
        if module.emit == "last":
            return [], [b.narrow(self._final(x), x.low, x.high) for x in module.fields]
        columns = [self.lanes(field) for field in module.fields]
        if module.kept is None:
            return self.keep, [column[at] for at in positions for column in columns]
        check_kernel(len(positions) ** 2 * len(columns), module.kept.origin)
        kept = [b.all(bits) for bits in zip(self.live, self.lanes(module.kept), strict=True)]
        counts = self._prefixes(Combiner.SUM, [Masked(bit, b.true) for bit in kept], 0)
        places = [b.false, *counts[:-1]]
        fields = [self._scatter(at, kept, column, places) for at in positions for column in columns]
        return [b.less(at, counts[-1]) for at in positions], fields

    def lanes(self, word: Word) -> list[Word]:
        if word not in self.words:
            outer = self.b.origin
            missing = lambda w: [a for a in w.args if not a.is_pair and a not in self.words]  # noqa: E731
            for part in post_order([word], missing):
                self.b.origin = part.origin
                self.words[part] = [
                    inherit_name(self.b.narrow(new, part.low, part.high), part)
                    for new in self._build(part)
                ]
            self.b.origin = outer
        return self.words[word]

    def _build(self, word: Word) -> list[Word]:
        b, positions = self.b, self.positions
        if word.op is WordOp.REDUCE:
            return self._pairwise(word)
        args = [self.lanes(arg) for arg in word.args]
        match word.op:
            case WordOp.INPUT:
                stride, within = b.problem.vocabulary.encoding.width, (word.low, word.high)
                offsets = (word.attr + at * stride for at in positions)
                return [b.make(WordOp.INPUT, attr=at, within=within) for at in offsets]
            case WordOp.INDEX:
                return [b.const(at) for at in positions]
            case WordOp.LENGTH:
                return [b.seal(b.add(*self.live))] * len(positions)
            case WordOp.SCAN:
                return self._prefixes(word.attr, list(map(Masked, *args)), word.low)
            case WordOp.FINAL:
                return [self._final(word.args[0])] * len(positions)
            case WordOp.GATHER:
                return [self._gather(args[0], at, to, word.attr) for at, to in enumerate(args[1])]
            case WordOp.SCATTER:
                return [self._scatter(at, *args) for at in positions]
            case WordOp.SORT:
                return self._sort(args[0], word.args[0], word.attr)
            case WordOp.RECUR:
                return list(self._chain(word.attr, args))
        return [b.copy(word, [lanes[at] for lanes in args]) for at in positions]

    def _chain(self, update: Update, operands: list[list[Word]]) -> Iterator[Word]:
        """Each lane hands its states to the next, so there is no loop."""
        states = [*map(self.b.const, update.initial)]
        for at in self.positions:
            states, shown = applied(self.b, update, states, [lanes[at] for lanes in operands])
            yield shown

    def _pairwise(self, word: Word) -> list[Word]:
        b = self.b
        selection = analyse(b, word.args[0])

        def pair(query: int, key: int) -> Masked:
            sides = (lambda w: self.lanes(w)[key]), (lambda w: self.lanes(w)[query])
            mask = with_keys(b, word.args[0], *sides)
            value = b.false if mask is b.false else with_keys(b, word.args[1], *sides)
            return Masked(b.all([mask, self.live[key] if key > query else b.true]), value)

        def row(query: int) -> Word:
            keys = self.positions[
                max(0, query + selection.nearest) : max(0, query + selection.farthest + 1)
            ]
            items = [pair(query, key) for key in keys]
            return b.seal(combined(b, word.attr, items, word.low).value)

        return [row(query) for query in self.positions]

    def _prefixes(self, how: Combiner, items: list[Masked], lowest: int) -> list[Word]:
        level = prefixes(prepared(self.b, how, items, lowest), partial(combine, self.b, how))
        return [item.value for item in level]

    def _final(self, word: Word) -> Word:
        b = self.b
        if word.op is not WordOp.SCAN:
            return b.pick(b.sub(self.lanes(b.length)[0], 1), self.lanes(word))
        masks, values = map(self.lanes, word.args)
        items = [Masked(b.all(bits), v) for *bits, v in zip(self.live, masks, values, strict=True)]
        return b.seal(combined(b, word.attr, items, word.low).value)

    def _gather(self, values: list[Word], at: int, address: Word, reach: tuple[int, int]) -> Word:
        first = min(max(0, at + reach[0]), len(values) - 1)
        last = max(first, at + reach[1])
        if first == last:
            return values[first]
        return self.b.pick(address, [values[min(max(to, first), last)] for to in self.positions])

    def _scatter(self, at: int, masks: list[Word], values: list[Word], to: list[Word]) -> Word:
        b = self.b
        arrivals = (b.all([self.live[k], masks[k], b.equal(to[k], at)]) for k in self.positions)
        return combined(b, Combiner.LAST, list(map(Masked, arrivals, values)), 0).value

    def _sort(self, lanes: list[Word], source: Word, ignored_bits: int) -> list[Word]:
        """A network is not stable, so a payload's position joins its key. Empty lanes sort last."""
        b = self.b
        tie_bits = b.index.width if ignored_bits else 0
        top = source.width + tie_bits
        words = []
        for at, word in enumerate(lanes):
            key, payload = b.div(word, 1 << ignored_bits), b.rem(word, 1 << ignored_bits)
            parts = [
                (b.not_(self.live[at]), 1 << top),
                (key, 1 << ignored_bits + tie_bits),
                (payload, 1),
            ]
            words.append(b.seal(b.linear(parts, at << ignored_bits if tie_bits else 0)))
        for low, high in merge_exchange(len(words)):
            x, y = words[low], words[high]
            swap = b.less(*(b.div(word, 1 << ignored_bits) for word in (y, x)))
            words[low], words[high] = b.seal(b.mux(swap, y, x)), b.seal(b.mux(swap, x, y))
        keys = (b.bits(w, ignored_bits + tie_bits, source.width - ignored_bits) for w in words)
        return [
            b.linear([(key, 1 << ignored_bits), (b.rem(word, 1 << ignored_bits), 1)])
            for key, word in zip(keys, words, strict=True)
        ]


def merge_exchange(count: int) -> Iterator[tuple[int, int]]:
    """The comparators of Batcher's odd-even merge sort."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
            gap //= 2
        run *= 2
