"""Maps comparisons onto LUT trees, equality tests and carry chains."""

from raspwire.compiler.cells.cell import LUT_INPUTS
from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp

WIDEST_IN_LUTS = 10
"""Up to here a tree of LUTs is smaller than a carry chain, and can be cut into stages."""


def map_comparison(b: Builder, word: Word) -> Word:
    terms, constant = form(b.sub(word.args[0], word.attr))
    left = b.linear((term, c) for term, c in terms.items() if c > 0)
    right = b.linear((term, -c) for term, c in terms.items() if c < 0)
    if word.op is WordOp.EQUALS:
        return b.make(WordOp.SAME, left, b.sub(right, constant))
    if right.is_const and (small := _below_a_small_constant(b, left, -constant)):
        return small
    if constant == -1 and not right.is_const:  # left <= right, with no constant to add
        return b.not_(_less(b, right, left))
    if constant:
        return b.make(WordOp.BELOW, b.linear(terms.items(), constant), attr=0)
    return _less(b, left, right)


def _below_a_small_constant(b: Builder, word: Word, bound: int) -> Word | None:
    """If the bound has few significant bits: zeros above them, and one LUT for those."""
    start, end = (bound & -bound).bit_length() - 1, (bound - 1).bit_length()
    if word.op is WordOp.LINEAR or word.low < 0 or bound <= 0 or end - start > LUT_INPUTS:
        return None
    above = b.div(word, 1 << end)
    tests = [b.make(WordOp.SAME, above, b.false)]
    if start < end:
        digit = b.bits(word, start, end - start)
        entries = tuple(int(at < bound >> start) for at in range(digit.low, digit.high + 1))
        tests.append(b.make(WordOp.TABLE, digit, attr=entries))
    return b.all(tests)


def _less(b: Builder, left: Word, right: Word) -> Word:
    both = left, right
    signed = any(side.low < 0 for side in both)
    width = max(side.width + (signed and side.low >= 0) for side in both)
    if width > WIDEST_IN_LUTS or any(side.op in (WordOp.LINEAR, WordOp.CONST) for side in both):
        difference = b.sub(left, right)
        if difference.low >= 0 or difference.high < 0:
            return b.const(int(difference.high < 0))
        return b.make(WordOp.BELOW, difference, attr=0)

    def compare_digit(start: int) -> tuple[Word, Word]:
        """(less, less or equal)."""
        size = 1 << min(2, width - start)
        sign = size // 2 if signed and start + 2 >= width else 0
        x, y = (b.seal(b.bits(side, start, min(2, width - start))) for side in both)
        index = b.make(WordOp.LINEAR, x, y, attr=((size, 1), 0))
        gaps = [(at // size ^ sign) - (at % size ^ sign) for at in range(index.low, index.high + 1)]
        less, at_most = (tuple(int(gap < bound) for gap in gaps) for bound in (0, 1))
        return b.make(WordOp.TABLE, index, attr=less), b.make(WordOp.TABLE, index, attr=at_most)

    level = [compare_digit(start) for start in range(0, width, 2)]
    while len(level) > 1:
        joined = [
            (b.mux(low[0], high[1], high[0]), b.mux(low[1], high[1], high[0]))
            for low, high in zip(level[::2], level[1::2], strict=False)
        ]
        level = joined + level[2 * len(joined) :]
    return level[0][0]
