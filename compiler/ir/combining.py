"""Combines masked values with elementwise operations."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.pool import check_kernel
from raspwire.compiler.ir.words import Combiner, Origin, Word, reachable

_SAMPLED_ITEMS = 256

Item = TypeVar("Item")


class Masked(NamedTuple):
    mask: Word
    value: Word


def replicated(make: Callable[[int], Masked], places: range, origin: Origin) -> list[Masked]:
    """Refuses as soon as the first items show that all of them would be too large a circuit."""
    items = [make(at) for at in places[: 2 * _SAMPLED_ITEMS]]
    if len(items) < len(places):
        half, whole = (
            len(reachable(word for item in part for word in item))
            for part in (items[:_SAMPLED_ITEMS], items)
        )
        # Combining them takes one more operation for each.
        check_kernel(((whole - half) / _SAMPLED_ITEMS + 1) * len(places), origin)
    return items + [make(at) for at in places[len(items) :]]


def neutral(how: Combiner, lowest: int) -> int:
    """What stands in for a masked value in a SUM or a MAX."""
    return 0 if how is Combiner.SUM else lowest


def combined_range(b: Builder, how: Combiner, value: Word, never_empty: bool) -> tuple[int, int]:
    """The range of the combined values. The MAX of a constant says whether anything is selected."""
    if how is Combiner.SUM:
        counts = (int(never_empty), b.problem.max_len)
        return min(n * value.low for n in counts), max(n * value.high for n in counts)
    return (0, 1) if value.is_const else (value.low, value.high)


def combine(b: Builder, how: Combiner, left: Masked, right: Masked) -> Masked:
    """For a SUM or a MAX, masked values must be `neutral` already."""
    if how is Combiner.SUM:
        return Masked(b.true, b.seal(b.add(left.value, right.value)))
    if how is Combiner.MAX:
        return Masked(b.true, b.maximum(left.value, right.value))
    winner, other = (left, right) if how is Combiner.FIRST else (right, left)
    either = b.any([left.mask, right.mask])
    if other.mask is b.false:
        return Masked(either, winner.value)
    return Masked(either, b.mux(winner.mask, winner.value, other.value))


def prepared(b: Builder, how: Combiner, items: Sequence[Masked], lowest: int) -> list[Masked]:
    if how in (Combiner.FIRST, Combiner.LAST):
        return list(items)
    return [Masked(b.true, b.mux(mask, value, neutral(how, lowest))) for mask, value in items]


def prefixes(items: Sequence[Item], join: Callable[[Item, Item], Item]) -> list[Item]:
    """Sklansky's parallel prefix: log N levels."""
    level, span = list(items), 1
    while span < len(level):
        level = [
            join(level[at - at % span - 1], item) if at & span else item
            for at, item in enumerate(level)
        ]
        span *= 2
    return level


def combined(b: Builder, how: Combiner, items: Sequence[Masked], lowest: int) -> Masked:
    """`lowest` is the MAX of nothing."""
    live = [item for item in items if item.mask is not b.false]
    if not live:
        return Masked(b.false, b.const(neutral(how, lowest)))
    level = prepared(b, how, live, lowest)
    if how is Combiner.SUM:
        return Masked(b.true, b.add(*(item.value for item in level)))
    if how is Combiner.MAX and all(item.value.is_bit for item in level):
        return Masked(b.true, b.any(item.value for item in level))
    while len(level) > 1:
        pairs = [combine(b, how, *level[at : at + 2]) for at in range(0, len(level) - 1, 2)]
        level = pairs + level[2 * len(pairs) :]
    return level[0]
