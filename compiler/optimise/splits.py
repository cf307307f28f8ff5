"""Splits a selector into parts with no key in common, each of which has a cheaper kernel."""

from raspwire.compiler.ir.builder import Builder, as_interval, conjuncts, negated
from raspwire.compiler.ir.keys import at_key
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.optimise.equal_keys import equated, sides

_MOST_ALTERNATIVES = 4
_MOST_TESTS = 3
WIDEST_ORDERED_KEY = 12


def complement(b: Builder, selection: Selection) -> tuple[Word, Word] | None:
    """For unequal keys or a band of keys: the selector without a test, and with its opposite."""
    awkward = [test for test in selection.rest if not equated(b, test)]
    is_band = len(awkward) == 2 and len({sides(b, test) for test in awkward}) == 1
    for test in awkward:
        if is_band or equated(b, b.not_(test)):
            others = b.all(part for part in conjuncts(selection.mask) if part is not test)
            return others, b.all([others, b.not_(test)])
    return None


def unequal_to_itself(b: Builder, selection: Selection) -> Word | None:
    """The key, if the selector takes just the earlier positions at which that is different."""
    is_prefix = selection.nearest <= -b.index.high and selection.farthest in (0, -1)
    if len(selection.rest) != 1 or selection.of_key or selection.of_query:
        return None
    pair = equated(b, b.not_(selection.rest[0]))
    return pair[0] if pair and pair[0] is pair[1] and is_prefix and selection.is_window else None


def disjoint_parts(b: Builder, selection: Selection) -> list[Word] | None:
    awkward = [test for test in selection.rest if not equated(b, test)]
    if len(awkward) != 1 or len(selection.rest) > _MOST_TESTS:
        return None
    (test,) = awkward
    others = b.all(part for part in conjuncts(selection.mask) if part is not test)
    parts = _alternatives(b, test) or _orders(b, test)
    return parts and [b.all([others, part]) for part in parts]


def _alternatives(b: Builder, test: Word) -> list[Word] | None:
    """`p or q` is `p`, and `q and not p`."""
    inner = negated(test)
    if inner is None or inner.op is not WordOp.AND or len(inner.args) > _MOST_ALTERNATIVES:
        return None
    ruled_out = sorted(
        inner.args, key=lambda bit: negated(bit) is not None and as_interval(bit) is None
    )
    return [b.all([*ruled_out[:at], b.not_(bit)]) for at, bit in enumerate(ruled_out)]


def _orders(b: Builder, test: Word) -> list[Word] | None:
    """Two keys that differ have a highest bit in which they do, and are equal above it."""
    unequal = negated(test)
    if unequal and (pair := equated(b, unequal)):
        below, above = _below(b, *pair), _below(b, *(b.scale(word, -1) for word in pair))
        return below and above and below + above
    interval, found = as_interval(test), sides(b, test)
    if not interval or not found:
        return None
    (key, query), (core, low, high) = found, interval
    if low > core.low:
        key, query, high = b.scale(key, -1), b.scale(query, -1), -low
    if key is query and high == 0:
        below = _below(b, key, query)
        return below and [*below, b.equal(at_key(b, key), query)]
    return _below(b, key, b.add(query, high + 1))


def _below(b: Builder, key: Word, query: Word) -> list[Word] | None:
    lowest = min(key.low, query.low)
    key, query = (b.seal(b.sub(word, lowest)) for word in (key, query))
    width = max(key.width, query.width)
    if width > WIDEST_ORDERED_KEY:
        return None
    return [
        b.all(
            [
                b.equal(at_key(b, b.div(key, 2 << at)), b.div(query, 2 << at)),
                at_key(b, b.not_(b.bits(key, at, 1))),
                b.bits(query, at, 1),
            ]
        )
        for at in range(width)
    ]
