"""Constant tables that are too long or too many to be left as one word each."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from raspwire.compiler.cells.logic import LARGEST_LOGIC_TABLE, Rom, addressed
from raspwire.compiler.cells.stores import Relay
from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, Style, ram_area

WIDEST_WORD = 216
"""Of several fields in one RAM. The widths of block RAMs divide it."""

_BITS_IN_A_LUT = 12
"""Of a table, with the multiplexers above the LUTs."""
_SHORTEST_COMPRESSED = 64
_BLOCK = 4
_THREE_LUTS_DEEP = 64
_LARGEST_WITH_SHORT_WIRES = 10_000


@cache
def table_area(words: int, width: int, target: Target) -> Area:
    """Of the cheaper way: in logic, or in RAMs. A table whose length is no power of two may be cut
    in two pages, and so is one that is too long for a piece of logic."""
    in_ram = _in_ram(words, width, target)
    if words <= LARGEST_LOGIC_TABLE:
        other = Area(words * width / _BITS_IN_A_LUT)
    else:
        page = _first_page(words)
        other = table_area(page, width, target) + table_area(words - page, width, target)
        other += Area(width)
        # Synthesis would put the multiplexer of a deeper RAM right behind its slow outputs.
        if words > _deepest_full_block(target) and other.brams <= in_ram.brams:
            return other
    return min(other, in_ram, key=lambda area: area.share(target))


def _in_ram(words: int, width: int, target: Target) -> Area:
    return ram_area(1 << (words - 1).bit_length(), width, Style.BLOCK, target)


def _deepest_full_block(target: Target) -> int:
    return max(target.block_shapes, key=lambda shape: (shape[0] * shape[1], shape[0]))[0]


def _first_page(words: int) -> int:
    return 1 << (words - 1).bit_length() - 1


def table(b: Builder, address: Word, entries: Sequence[int], target: Target) -> Word:
    """Unspecified past its end."""
    address, within = b.assume(address, 0, len(entries) - 1), (min(entries), max(entries))
    size = len(entries), bits_for(*within), target
    if table_area(*size) == _in_ram(*size) and not address.is_const:
        return b.make(Rom(addressed(0, entries), len(entries)), address, within=within)
    if len(entries) <= (_THREE_LUTS_DEEP if _has_long_wires(target) else LARGEST_LOGIC_TABLE):
        return b.table(address, entries[address.low : address.high + 1])
    page = _first_page(len(entries))
    pages = [table(b, b.rem(address, page), x, target) for x in (entries[page:], entries[:page])]
    if page == _THREE_LUTS_DEEP:  # Synthesis lets every path grow as deep as the deepest.
        pages = [relayed(b, word, target) for word in pages]
    return b.mux(b.div(address, page), *pages)


def _has_long_wires(target: Target) -> bool:
    return target.resources.luts > _LARGEST_WITH_SHORT_WIRES


def relayed(b: Builder, word: Word, target: Target) -> Word:
    return registered(b, word) if _has_long_wires(target) else word


def registered(b: Builder, word: Word) -> Word:
    if word.is_steady or isinstance(word.op, Relay):
        return word
    return b.make(Relay(), b.seal(word), within=(word.low, word.high))


def tables(
    b: Builder, address: Word, columns: Sequence[Sequence[int]], target: Target
) -> list[Word]:
    """Several with one address, side by side in as few RAMs as they fill."""
    ranges = [(min(column), max(column)) for column in columns]
    found: list[Word] = []
    for part in word_groups(ranges):
        rows = [0] * len(columns[0])
        for column, bounds, start in zip(columns[part], ranges[part], _starts(ranges[part])):  # noqa: B905
            mask = (1 << _width(bounds)) - 1
            rows = [row | (x & mask) << start for row, x in zip(rows, column, strict=True)]
        width = sum(map(_width, ranges[part]))
        if width and table_area(len(rows), width, target).brams:
            found += unpacked(b, table(b, address, rows, target), ranges[part])
        else:
            found += [table(b, address, column, target) for column in columns[part]]
    return found


def repetitive(b: Builder, address: Word, entries: Sequence[int], target: Target) -> Word:
    """A table that is mostly runs and repeats: one of its blocks, and one of which comes when."""
    padded = [*entries, *[entries[-1]] * (-len(entries) % _BLOCK)]
    blocks: dict[tuple[int, ...], int] = {}
    starts = range(0, len(padded), _BLOCK)
    order = [blocks.setdefault(tuple(padded[at : at + _BLOCK]), len(blocks)) for at in starts]
    if len(entries) <= _SHORTEST_COMPRESSED or 2 * len(blocks) > len(order):
        return table(b, address, entries, target)
    which = repetitive(b, b.div(address, _BLOCK), order, target)
    place = b.linear([(b.seal(which), _BLOCK), (b.rem(address, _BLOCK), 1)])
    return table(b, b.seal(place), [entry for block in blocks for entry in block], target)


def word_groups(ranges: Sequence[tuple[int, int]]) -> list[slice]:
    """Which fields share a word."""
    groups, start, width = [], 0, 0
    for at, bounds in enumerate(ranges):
        if width and width + _width(bounds) > WIDEST_WORD:
            groups.append(slice(start, at))
            start, width = at, 0
        width += _width(bounds)
    return [*groups, slice(start, len(ranges))]


def packed(b: Builder, fields: Sequence[Word], ranges: Sequence[tuple[int, int]]) -> Word:
    parts = zip(fields, ranges, _starts(ranges), strict=False)
    bits = ((b.seal(b.rem(b.seal(x), 1 << _width(r))), 1 << start) for x, r, start in parts)
    return b.seal(b.linear(bits))


def unpacked(b: Builder, word: Word, ranges: Sequence[tuple[int, int]]) -> list[Word]:
    def field(start: int, low: int, high: int) -> Word:
        if low == high:
            return b.const(low)
        return b.assume(b.sliced(word, start, bits_for(low, high), low < 0), low, high)

    return [field(start, *bounds) for start, bounds in zip(_starts(ranges), ranges, strict=False)]


def total_width(ranges: Sequence[tuple[int, int]]) -> int:
    return sum(map(_width, ranges))


def _width(bounds: tuple[int, int]) -> int:
    return 0 if bounds[0] == bounds[1] else bits_for(*bounds)


def _starts(ranges: Sequence[tuple[int, int]]) -> list[int]:
    return list(accumulate(map(_width, ranges), initial=0))
