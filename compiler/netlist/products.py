"""Maps multiplication onto DSP blocks or adders, and division onto subtractions."""

from collections import Counter

from raspwire.compiler.cells.logic import LARGEST_LOGIC_TABLE, Product
from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.netlist.cells import is_wiring
from raspwire.compiler.schedule.streams import Streams

_NARROWEST_ON_DSP = 4
"""A narrower operand makes so few partial products that a DSP block would be wasted."""


def map_products(b: Builder, streams: Streams, dsp_bits: int, dsps: int | None) -> Word:
    on_dsp = _worth_a_dsp(streams.periods(), dsp_bits, dsps)

    def visit(word: Word, args: list[Word]) -> Word:
        if (
            word.op not in (WordOp.MUL, WordOp.DIV, WordOp.REM)
            or is_wiring(word)
            or _is_tabulated(word)
        ):
            return b.copy(word, args)
        if word.op is WordOp.MUL:
            product = _multiply(b, args[0], args[1], dsp_bits if word in on_dsp else 0)
            return b.seal(b.narrow(product, word.low, word.high))
        quotient, remainder = _divide(b, args[0], args[1], *word.attr)
        return b.narrow(quotient if word.op is WordOp.DIV else remainder, word.low, word.high)

    return b.rewrite([streams.output], visit)[0]


def _is_tabulated(word: Word) -> bool:
    limit = LARGEST_LOGIC_TABLE // 4
    return word.samples is not None and (word.source.size <= limit or word.width <= 4)


def _signed_width(word: Word) -> int:
    return bits_for(min(word.low, -1), word.high)


def dsp_blocks(x: int, y: int, dsp_bits: int) -> int:
    """How many DSP products `_multiply` makes of operands of these signed widths."""
    narrow, wide = sorted((x, y))
    if narrow <= _NARROWEST_ON_DSP:
        return 0
    if wide <= dsp_bits:
        return 1
    return dsp_blocks(narrow, dsp_bits, dsp_bits) + dsp_blocks(
        narrow, wide - dsp_bits + 1, dsp_bits
    )


def _worth_a_dsp(period: dict[Word, int], dsp_bits: int, dsps: int | None) -> set[Word]:
    """The largest products that the budget allows. A block makes one product each clock."""
    products = [word for word in period if word.op is WordOp.MUL and not _is_tabulated(word)]
    chosen, slots = set(), Counter[int]()
    for word in sorted(products, key=lambda w: -w.args[0].width * w.args[1].width * period[w]):
        x, y = map(_signed_width, word.args)
        wanted = slots + Counter({period[word]: dsp_blocks(x, y, dsp_bits)})
        if dsps is None or sum(-(-count // clocks) for clocks, count in wanted.items()) <= dsps:
            chosen.add(word)
            slots = wanted
    return chosen


def _multiply(b: Builder, x: Word, y: Word, dsp_bits: int) -> Word:
    narrow, wide = sorted((x, y), key=_signed_width)
    if narrow.is_const or wide.is_const:
        return b.mul(x, y)
    if not dsp_bits or _signed_width(narrow) <= _NARROWEST_ON_DSP:
        weights = [1 << at for at in range(narrow.width)]
        weights[-1] *= -1 if narrow.low < 0 else 1
        narrow, wide = b.seal(narrow), b.seal(wide)
        rows = (b.seal(b.mux(b.bits(narrow, at, 1), wide, 0)) for at in range(narrow.width))
        return b.linear(zip(rows, weights, strict=True))
    if _signed_width(wide) <= dsp_bits:
        corners = [p * q for p in (x.low, x.high) for q in (y.low, y.high)]
        return b.make(Product(), narrow, wide, within=(min(corners), max(corners)))
    limb, wide = 1 << dsp_bits - 1, b.seal(wide)
    halves = ((b.rem(wide, limb), 1), (b.div(wide, limb), limb))
    return b.linear((_multiply(b, narrow, half, dsp_bits), weight) for half, weight in halves)


def _divide(b: Builder, top: Word, bottom: Word, low: int, high: int) -> tuple[Word, Word]:
    """Restoring division, with a stage for each bit of a quotient in `low..high`."""
    bias = 1 << (~low).bit_length() if low < 0 else 0
    stages = (high + bias).bit_length()
    bottom = b.seal(bottom)
    top = b.linear([(top, 1), (bottom, bias)])
    top = b.seal(b.assume(top, 0, (bottom.high << stages) - 1))
    rest, bits = b.div(top, 1 << stages), []
    for place in reversed(range(stages)):
        grown = b.seal(b.linear([(rest, 2), (b.bits(top, place, 1), 1)]))
        reduced = b.seal(b.sub(grown, bottom))
        fits = b.at_most(0, reduced)
        rest = b.seal(b.assume(b.mux(fits, reduced, grown), 0, bottom.high - 1))
        bits.append((b.seal(fits), 1 << place))
    return b.seal(b.linear(bits, -bias)), rest
