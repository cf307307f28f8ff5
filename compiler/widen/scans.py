"""A scan is a prefix network within the beat, and one carry from the beats before."""

from collections.abc import Sequence
from typing import NamedTuple

from raspwire.compiler.ir.bits import BitView
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combine, neutral, prefixes, prepared
from raspwire.compiler.ir.words import Combiner, Word, WordOp
from raspwire.compiler.optimise.gathers import shifted
from raspwire.compiler.optimise.scans import scan as running
from raspwire.compiler.widen.beat import Lanes, WideBeat
from raspwire.compiler.widen.low_bits import cut


class _Run(NamedTuple):
    """Some positions in a row: whether a segment starts among them, and what the last holds."""

    restarts: Word
    item: Masked


class WideScan:
    """Of a SCAN or a SEGMENT_SCAN, of which `bits` are read, or else all."""

    def __init__(self, beat: WideBeat, word: Word, args: Sequence[Lanes], bits: int | None) -> None:
        self._beat, self._b, self._word, self._how = beat, beat.b, word, word.attr
        self._bits = None if word.attr is Combiner.MAX else bits
        *restarts, self._masks, self._values = args
        self._restarts = restarts[0] if restarts else [beat.b.false] * beat.size

    def lanes(self) -> Lanes:
        spans = prefixes(self._spans(self._restarts, self._masks), self._joined)
        before = self._carry(spans[-1])
        return [self._joined(before, span).item.value for span in spans]

    def latest_or(self, default: int, is_strict: bool) -> Lanes:
        """Of a LAST: `default` until something is selected. If strict, of the lane before."""
        spans = prefixes(self._spans(self._restarts, self._masks), self._joined)
        before = self._carry(spans[-1], cut(self._b, self._b.const(default), self._bits).low)
        lanes = [self._joined(before, span).item.value for span in spans]
        return [before.item.value, *lanes[:-1]] if is_strict else lanes

    def last(self) -> Word:
        """At the last live lane. A dead one adds nothing, so no lane has to be chosen."""
        b, live = self._b, self._beat.live
        restarts, masks = (
            [b.all(pair) for pair in zip(bits, live, strict=True)]
            for bits in (self._restarts, self._masks)
        )
        spans = self._spans(restarts, masks)
        if self._how is Combiner.SUM and all(span.restarts is b.false for span in spans):
            total = b.seal(cut(b, b.add(*(span.item.value for span in spans)), self._bits))
            whole = _Run(b.false, Masked(b.true, total))
        else:
            whole = prefixes(spans, self._joined)[-1]
        return self._joined(self._carry(whole), whole).item.value

    def _spans(self, restarts: Lanes, masks: Lanes) -> list[_Run]:
        values = (_in_gates(self._b, cut(self._b, value, self._bits)) for value in self._values)
        items = prepared(self._b, self._how, [*map(Masked, masks, values)], self._word.low)
        return [*map(_Run, restarts, items)]

    def _joined(self, earlier: _Run, later: _Run) -> _Run:
        b, how, (mask, value) = self._b, self._how, earlier.item
        if how in (Combiner.SUM, Combiner.MAX):
            value = b.mux(later.restarts, neutral(how, self._word.low), value)
        else:
            mask = b.all([mask, b.not_(later.restarts)])
        mask, value = combine(b, how, Masked(mask, value), later.item)
        restarts = b.any([earlier.restarts, later.restarts])
        return _Run(restarts, Masked(mask, cut(b, value, self._bits)))

    def _carry(self, whole: _Run, default: int | None = None) -> _Run:
        b, how, word, value = self._b, self._how, self._word, whole.item.value
        has_neutral = how in (Combiner.SUM, Combiner.MAX)
        first = neutral(how, word.low) if has_neutral else value.low if default is None else default
        ends = (word.low, word.high) if has_neutral else (value.low, value.high)
        if how is Combiner.SUM and self._bits:
            ends = 0, (1 << self._bits) - 1
        ranges = [(min(first, *ends), max(first, *ends)), *[(0, 1)] * (how is Combiner.FIRST)]

        def span(states: Sequence[Word]) -> _Run:
            return _Run(b.false, Masked(states[1] if how is Combiner.FIRST else b.true, states[0]))

        def step(states: list[Word]) -> Sequence[Word]:
            mask, value = self._joined(span(states), whole).item
            if value.op is WordOp.MUX and all(part.is_bit for part in value.args):
                # Synthesis would make the choice a clock enable, two LUTs further from its tests.
                test, if_set, if_clear = value.args
                value = b.any([b.all([test, if_set]), b.all([b.not_(test), if_clear])])
            if how is Combiner.SUM and self._bits:
                value = b.rem(value, 1 << self._bits)
            return [value, mask][: len(states)]

        return span(self._beat.carried(ranges, [first, 0][: len(ranges)], step))


def _in_gates(b: Builder, value: Word) -> Word:
    """A sum of two tests, such as a bracket's step, as gates that can merge with those tests."""
    if value.op is not WordOp.LINEAR or [term.is_bit for term in value.args] != [True, True]:
        return value
    (x, y), ((of_x, of_y), constant) = value.args, value.attr
    sums = [constant, constant + of_x, constant + of_y, constant + of_x + of_y]

    def bit(at: int) -> Word:
        neither, only_x, only_y, both = (total >> at & 1 for total in sums)
        return b.mux(y, b.mux(x, both, only_y), b.mux(x, only_x, neither))

    word = BitView(b).word([*map(bit, range(value.width))], value.low < 0)
    return b.make(WordOp.NARROW, word, attr=(value.low, value.high))


class Latest(NamedTuple):
    scan: Word
    default: int
    is_strict: bool


def as_latest(tokens: Builder, choice: Word) -> Latest | None:
    """If a MUX is a LAST where anything has been selected, and else a constant. The carry can then
    start from that constant, and no scan has to ask whether anything was."""
    test, scan, default = choice.args
    is_strict = scan.op is WordOp.GATHER and scan.attr == (-1, -1)
    scan = scan.args[0] if is_strict else scan
    if not default.is_const or scan.op is not WordOp.SCAN or scan.attr is not Combiner.LAST:
        return None
    found = running(tokens, Combiner.MAX, scan.args[0], tokens.true)
    if is_strict:
        found = tokens.all([tokens.less(0, tokens.index), shifted(tokens, found, -1)])
    return Latest(scan, default.low, is_strict) if found is test else None
