"""Widens each word of a module, and adds the guards of a beat."""

from collections.abc import Callable
from functools import partial

from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.combining import Masked, combined
from raspwire.compiler.ir.keys import at_key, with_keys
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import ELEMENTWISE, Check, Combiner, Module, Origin, Word, WordOp
from raspwire.compiler.optimise.scans import final
from raspwire.compiler.traversal import post_order
from raspwire.compiler.widen.beat import Lanes, WideBeat
from raspwire.compiler.widen.gathers import WideGather
from raspwire.compiler.widen.low_bits import bits_read, copied
from raspwire.compiler.widen.recurrences import wide_recurrence
from raspwire.compiler.widen.scans import WideScan, as_latest

_RUNNING = WordOp.SCAN, WordOp.SEGMENT_SCAN
_MOST_COUNTED_BEATS = 2


def widen(b: Builder, module: Module, lanes: int, checked: bool) -> tuple[Builder, Module]:
    """The module on beats, with the builder whose positions they are. Its fields are a bit of keep
    for each lane and then each lane's fields; or with `--emit last`, only the fields of that."""
    b.origin = Origin()
    beat = WideBeat(b, lanes)
    return beat.b, _Widening(beat, module).module(checked)


class _Widening:
    def __init__(self, beat: WideBeat, module: Module) -> None:
        self._beat, self._b, self._module = beat, beat.b, module
        self._waits, self._bits = Waits(beat.tokens), bits_read(module)
        self._lanes: dict[Word, Lanes] = {}
        self._last: dict[Word, Word] = {}

    def module(self, checked: bool) -> Module:
        b, beat, module = self._b, self._beat, self._module
        for word in post_order(module.roots, self._waits.operands):
            if word.op is WordOp.FINAL:  # in order, so that a chain of them does not recurse
                self.lanes(word)
        checks = [
            Check(b.any(self._where_live(check.failed)), check.reason, check.location)
            for check in module.checks
        ]
        if checked:
            checks.append(Check(self._is_malformed(), "a beat or a length is illegal", None))
        if module.emit == "last":
            fields = [*map(self.last, module.fields)]
        else:
            # A count takes fewer flip-flops than its bits would, on the way to the output.
            keep = [b.at_most(at, beat.last_lane) for at in range(beat.size)]
            columns = [*map(self.lanes, module.fields)]
            fields = self._where_live(module.kept) if module.kept else keep
            fields += [
                b.const(field.low) if live is b.false else column[at]
                for at, live in enumerate(beat.live)
                for field, column in zip(module.fields, columns, strict=True)
            ]
        return Module(tuple(fields), module.encoding, tuple(checks), emit=module.emit)

    def _where_live(self, bit: Word) -> Lanes:
        return [self._b.all(pair) for pair in zip(self._beat.live, self.lanes(bit), strict=True)]

    def _is_malformed(self) -> Word:
        """The schedule counts the beats, so what is left is the lanes."""
        b, beat, problem = self._b, self._beat, self._beat.tokens.problem
        keep, ends = beat.keep, b.equal(b.index, b.sub(b.length, 1))
        faults = [b.not_(keep[0]), b.not_(b.any([ends, keep[-1]]))]
        faults += [b.all([b.not_(keep[at - 1]), keep[at]]) for at in range(1, beat.size)]
        if not problem.is_endless:
            beats, lane = divmod(problem.max_len, beat.size)
            faults.append(b.all([b.equal(b.index, beats), keep[lane]]))
            beats, lane = divmod(problem.min_len - 1, beat.size)
            faults.append(b.all([self._is_beat(beats), b.not_(keep[lane])]) if lane else b.false)
        return b.any(faults)

    def _is_beat(self, number: int) -> Word:
        return self._b.equal(self._b.index, number) if number else self._beat.is_first

    def lanes(self, word: Word) -> Lanes:
        def missing(part: Word) -> list[Word]:
            if part in self._lanes or part.op is WordOp.FINAL:
                return []
            is_shift = part.op is WordOp.GATHER and part.attr[0] == part.attr[1]
            return list(part.args[:1] if is_shift else self._waits.operands(part))

        for part in post_order([word], missing):
            if part not in self._lanes and not part.is_pair:
                self._lanes[part] = self._as(part, partial(self._build, part))
        return self._lanes[word]

    def last(self, word: Word) -> Word:
        """`word` at the beat's last token. What is elementwise is computed once, afterwards."""

        def is_open(part: Word) -> bool:
            is_plain = part.op in ELEMENTWISE and not self._waits.tests_the_end(part)
            return is_plain and part not in self._last

        for part in post_order([word], lambda w: w.args if is_open(w) else ()):
            if part not in self._last:
                build = partial(self._build_last, part, is_open(part))
                (self._last[part],) = self._as(part, build)
        return self._last[word]

    def _as(self, word: Word, build: Callable[[], Lanes]) -> Lanes:
        """With the name, the origin and the proven range of `word`."""
        b, tokens, outer = self._b, self._beat.tokens, self._b.origin
        b.origin = tokens.origin = word.origin
        lanes = build()
        if word not in self._bits and word is not tokens.index:
            lanes = [b.narrow(new, word.low, word.high) for new in lanes]
        b.origin = tokens.origin = outer
        return [inherit_name(new, word) for new in lanes]

    def _build_last(self, word: Word, is_elementwise: bool) -> Lanes:
        b, beat = self._b, self._beat
        if is_elementwise:
            return [copied(b, word, [self._last[arg] for arg in word.args], self._bits.get(word))]
        if word.op in _RUNNING:
            return [self._scan(word).last()]
        if word.op is WordOp.INDEX:
            return [b.add(beat.indices[0], beat.last_lane)]
        return [b.pick(beat.last_lane, self.lanes(word))]

    def _scan(self, word: Word) -> WideScan:
        return WideScan(self._beat, word, [*map(self.lanes, word.args)], self._bits.get(word))

    def _build(self, word: Word) -> Lanes:
        b, beat, places = self._b, self._beat, range(self._beat.size)
        if self._waits.tests_the_end(word):
            goes_on = [beat.exists(at - word.attr) for at in places]
            if word.op is WordOp.BELOW:
                return goes_on
            reaches = (beat.exists(at - word.attr - 1) for at in places)
            return [b.all([x, b.not_(y)]) for x, y in zip(reaches, goes_on, strict=True)]
        match word.op:
            case WordOp.CONST | WordOp.PARAMETER:
                return [word] * beat.size
            case WordOp.INPUT:
                stride, within = b.problem.vocabulary.encoding.width, (word.low, word.high)
                return [
                    b.make(word.op, attr=word.attr + at * stride, within=within) for at in places
                ]
            case WordOp.INDEX:
                return beat.indices
            case WordOp.LENGTH:
                lane = final(b, beat.last_lane, b.problem.max_len - 1)
                return [
                    b.seal(b.linear([(b.length, beat.size), (lane, 1)], 1 - beat.size))
                ] * beat.size
            case WordOp.REMAINING if word.attr <= _MOST_COUNTED_BEATS * beat.size:
                later = (range(at + 1, at + 1 + word.attr) for at in places)
                return [b.seal(b.add(*map(beat.exists, offsets))) for offsets in later]
            case WordOp.REMAINING:
                return self._remaining(word.attr)
            case WordOp.FINAL:
                return [final(b, self.last(word.args[0]), word.attr // beat.size)] * beat.size
            case WordOp.SCAN | WordOp.SEGMENT_SCAN:
                return self._scan(word).lanes()
            case WordOp.MUX if latest := as_latest(beat.tokens, word):
                args = [*map(self.lanes, latest.scan.args)]
                scan = WideScan(beat, latest.scan, args, self._bits.get(word))
                return scan.latest_or(latest.default, latest.is_strict)
            case WordOp.RECUR:
                return wide_recurrence(beat, word.attr, [*map(self.lanes, word.args)])
            case WordOp.GATHER:
                return WideGather(beat, word, self.lanes).lanes()
            case WordOp.REDUCE:
                return [self._reduction(word, at) for at in places]
        assert word.op in ELEMENTWISE, f"{word.op} has no form for several lanes"
        args, bits = [self._lanes[arg] for arg in word.args], self._bits.get(word)
        lanes = [copied(b, word, [lanes[at] for lanes in args], bits) for at in places]
        is_first = b.equal(b.index, 0)
        if is_first.is_const or word.op not in (WordOp.BELOW, WordOp.EQUALS):
            return lanes
        others = {is_first: beat.is_first, b.not_(is_first): b.not_(beat.is_first)}
        return [others.get(new, new) for new in lanes]

    def _remaining(self, most: int) -> Lanes:
        """From the beats that follow, and the last lane of the farthest one that is in reach."""
        b, beat = self._b, self._beat
        reach = min(-(-most // beat.size) + 1, b.problem.max_len - 1)
        beats = b.make(WordOp.REMAINING, attr=reach, within=(0, reach))
        within = beat.last_lane.low, beat.last_lane.high
        address = b.add(b.index, beats)
        lane = b.make(WordOp.GATHER, beat.last_lane, address, attr=(0, reach), within=within)
        after = b.seal(b.linear([(beats, beat.size), (lane, 1)]))
        return [b.minimum(b.sub(after, at), most) for at in range(beat.size)]

    def _reduction(self, word: Word, lane: int) -> Word:
        """The general kernel, whose key is a whole beat."""
        b, beat, tokens = self._b, self._beat, self._beat.tokens
        selection = analyse(tokens, word.args[0])
        is_whole = b.problem.max_len == 1

        def keyed(part: Word) -> Word:
            return part if is_whole else at_key(b, part)

        def pair(key: int) -> Masked:
            sides = (lambda w: keyed(self.lanes(w)[key])), (lambda w: self.lanes(w)[lane])
            mask, value = (with_keys(tokens, arg, *sides) for arg in word.args)
            is_live = keyed(beat.live[key]) if selection.farthest > 0 or key > lane else b.true
            return Masked(b.all([is_live, mask]), value)

        found = combined(b, word.attr, [*map(pair, range(beat.size))], word.low)
        if is_whole:
            return b.seal(found.value)
        ends = ((lane + end) // beat.size for end in (selection.nearest, selection.farthest))
        mask = b.all([b.between(b.sub(b.key_index, b.index), *ends), found.mask])
        if mask is b.false:
            return b.const(0 if word.attr is Combiner.SUM else word.low)
        low, high = word.low, word.high
        value = found.value if word.attr is Combiner.SUM else b.assume(found.value, low, high)
        return b.make(WordOp.REDUCE, mask, value, attr=word.attr, within=(low, high))
