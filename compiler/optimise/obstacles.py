"""Why a reduction was left on the general kernel, in words for the author of the program."""

from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder, as_interval, negated
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Word, WordOp
from raspwire.compiler.optimise.equal_keys import equated, sides
from raspwire.compiler.optimise.splits import WIDEST_ORDERED_KEY
from raspwire.compiler.traversal import post_order

_WIDEST_CHEAP_TABLE = 12
_FEW_KEYS = 128


def obstacle(b: Builder, word: Word, shape: StreamShape) -> str:
    """What stands in the way of a cheaper kernel, and what to write."""
    mask, value = word.args
    selection = analyse(b, mask)
    if not value.is_key_only:
        return (
            "Its value depends on the query as well as on the key, so nothing can be kept for a key"
            " alone. Aggregate the key's part, and bring in the query's afterwards."
        )
    if not shape.is_serial:
        return "With --lanes all there is no time in which to fill a table. Use --lanes 1."
    if shape.is_widened:
        keys = (
            selection.farthest - selection.nearest + 1
            if selection.farthest <= 0
            else b.problem.max_len
        )
        return (
            f"Each of {shape.lanes} lanes meets {keys:,} keys, which takes"
            f" {shape.lanes * -(-keys // shape.clocks):,} comparators. Only --lanes 1 has tables of"
            " keys and sorters. Select a window, a prefix or one position, or use fewer lanes."
        )
    for test in selection.rest:
        if found := _of_test(b, test):
            return found
    pairs = [pair for test in selection.rest if (pair := equated(b, test))]
    bits = sum(_bits(pair) for pair in pairs)
    if bits > _WIDEST_CHEAP_TABLE:
        return (
            f"It matches {_names(b.all(selection.rest))} on {bits} bits, and a table of all their"
            " values would be larger than the comparators. Use a key of fewer bits, or one that"
            " never decreases."
        )
    if not selection.is_window:
        kind = "it also compares keys" if selection.rest else "it takes an extreme or the leftmost"
        return (
            f"Its stretch of positions is no fixed window, and {kind}. Select a fixed window, or"
            " number the stretches with a running count and select equal numbers."
        )
    is_bounded = selection.nearest > -b.index.high or 0 < selection.farthest < b.index.high
    if is_bounded and b.problem.max_len > _FEW_KEYS:
        only_adds = "" if word.attr is Combiner.SUM else ", or take a sum, a count or the rightmost"
        return (
            "It compares keys within a window, and no table of keys is smaller than the window."
            f" Narrow the window, or select all earlier positions{only_adds}."
        )
    return (
        "At this --max-len, comparators are smaller than a table of its keys. Keys of fewer bits"
        " would make the table pay."
    )


def _of_test(b: Builder, test: Word) -> str | None:
    inner, names = negated(test) or test, _names(test)
    if inner.op is WordOp.AND:
        return (
            f"It has an `or` between tests of {names}, whose parts cost more apart than together."
            " If it is a rank, break ties by position and place by it, which makes it a sort."
        )
    pair = equated(b, inner) or sides(b, inner)
    if pair is None:
        return (
            f"Its test of {names} mixes the key with the query. Write it as a comparison of one"
            " s-op, read at the key, with another, read at the query."
        )
    bits = _bits(pair)
    interval = as_interval(inner)
    if interval and interval.low != interval.high and bits > WIDEST_ORDERED_KEY // 2:
        return (
            f"It compares {names} by order, which takes a table for each of {bits} bits. Compare"
            " for equality, use fewer bits or, for a rank, break ties by position and place by it."
        )
    return None


def _bits(pair: tuple[Word, Word]) -> int:
    return min((word.size - 1).bit_length() for word in pair)


def _names(test: Word) -> str:
    cone = post_order([test], lambda word: word.args if word.is_pair else ())
    names = dict.fromkeys(word.name for word in cone if word.name and not word.is_pair)
    return " and ".join(f"`{name}`" for name in list(names)[:3]) or "its keys"
