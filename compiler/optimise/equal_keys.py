"""Recognises selectors of equal keys, however they are spelled, and fits `Groups` to them."""

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, as_interval
from raspwire.compiler.ir.combining import combined_range, neutral
from raspwire.compiler.ir.keys import at_key, at_position
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.trends import trend
from raspwire.compiler.ir.words import Combiner, Word
from raspwire.compiler.optimise.groups import Groups, is_presence
from raspwire.compiler.optimise.prices import Prices
from raspwire.compiler.optimise.segments import marked_segments, runs_of

_WIDEST_KEY = 20


def sides(b: Builder, test: Word) -> tuple[Word, Word] | None:
    """A word read at the key and one read at the query, whose difference `test` looks at."""
    if (interval := as_interval(test)) is None:
        return None
    keyed = b.linear((term, c) for term, c in form(interval.core)[0].items() if term.is_pair)
    return (at_position(b, keyed), b.sub(keyed, interval.core)) if keyed.is_key_only else None


def equated(b: Builder, test: Word) -> tuple[Word, Word] | None:
    """The key and the query, if `test` says that they are equal."""
    interval, found = as_interval(test), sides(b, test)
    if not interval or not found or interval.low != interval.high:
        return None
    key, query = found[0], b.add(found[1], interval.low)
    factor, core, _ = b.affine(key)
    if key is query:
        return core, core
    return (key, query) if factor > 0 else (b.scale(key, -1), b.scale(query, -1))


def by_equal_keys(
    b: Builder, prices: Prices, how: Combiner, selection: Selection, pair: Word
) -> list[Word]:
    """The ways to reduce with a table or a segmented scan."""
    last = b.problem.max_len - 1
    pairs = [found for test in selection.rest if (found := _equated_there(b, test, selection))]
    if len(pairs) < len(selection.rest) or not pair.is_key_only:
        return []
    sorted_keys = [key for key, query in pairs if key is query and trend(b, key) is not None]
    others = [(key, query) for key, query in pairs if key is not query or key not in sorted_keys]
    cuts, nearest = [runs_of(b, key) for key in sorted_keys], selection.nearest
    if not selection.is_window:
        if not (marked := marked_segments(b, selection)):
            return []
        cuts, nearest = [*cuts, marked], -last
    key, query, stored, asked = _addresses(b, others)
    if not (cuts or others) or key.width > _WIDEST_KEY:
        return []
    mask = b.all(
        [stored, *(cut.is_inside for cut in cuts), at_position(b, b.all(selection.of_key))]
    )
    groups = Groups(b, prices, b.any(cut.restart for cut in cuts), key, query, mask)
    value, reach = at_position(b, pair), min([last, *(cut.longest - 1 for cut in cuts)])
    results = _in_window(groups, how, value, nearest, selection.farthest, reach)
    if how in (Combiner.FIRST, Combiner.LAST):
        return [result for result in results if result]
    empty = neutral(how, combined_range(b, how, value, never_empty=False)[0])
    return [b.mux(b.all([asked, *selection.of_query]), x, empty) for x in results if x]


def _equated_there(b: Builder, test: Word, selection: Selection) -> tuple[Word, Word] | None:
    """An earlier key that never decreases is no larger, so to be no smaller is to be equal."""
    key, query = sides(b, test) or (b.false, b.true)
    direction = trend(b, key) if key is query else None
    if direction and (selection.farthest <= 0 or selection.nearest >= 0):
        gap = b.scale(
            b.sub(at_key(b, key), key), direction if selection.farthest <= 0 else -direction
        )
        test = b.all([test, b.at_most(gap, 0)])
    return equated(b, test)


def _in_window(
    groups: Groups, how: Combiner, value: Word, nearest: int, farthest: int, reach: int
) -> list[Word | None]:
    b, last = groups.b, groups.b.problem.max_len - 1
    if nearest <= -last:
        if farthest <= 0:
            return [groups.earlier(how, value, -farthest)]
        return [groups.whole(how, value, reach)] if farthest >= last else []
    if farthest >= last:
        options = [groups.later(how, value, nearest)] if nearest >= 0 else []
        whole = groups.whole(how, value, reach) if nearest <= 1 else None
    elif farthest <= 0:
        options, whole = [], groups.earlier(how, value, -farthest)
    else:
        return []
    # What is left is a longer stretch, less the positions before `nearest`.
    if whole is None or how is Combiner.LAST:  # the last is the same, where there is one
        return [*options, whole]
    if how is Combiner.SUM and (before := groups.earlier(how, value, 1 - nearest)):
        within = combined_range(b, how, value, never_empty=False)
        options.append(b.assume(b.sub(whole, before), *within))
    if is_presence(how, value):
        (position,) = _in_window(groups, Combiner.LAST, b.index, -last, farthest, reach)
        options.append(position and b.all([whole, b.at_most(b.add(b.index, nearest), position)]))
    return options


def _addresses(b: Builder, pairs: list[tuple[Word, Word]]) -> tuple[Word, Word, Word, Word]:
    """The keys side by side, and the queries; then whether each lies where they can be equal."""
    keys, queries, stored, asked, size = [], [], [], [], 1
    for pair in pairs:
        key, query = _renumbered(b, *pair)
        low, high = max(key.low, query.low), min(key.high, query.high)
        values = 1 << max(high - low, 1).bit_length()
        keys.append((b.seal(b.rem(b.seal(key), values)), size))
        queries.append((b.seal(b.rem(b.seal(query), values)), size))
        stored.append(b.between(key, low, high))
        asked.append(b.between(query, low, high))
        size *= values
    key, query = (b.seal(b.linear(parts)) for parts in (keys, queries))
    if key.is_const or query.is_const:  # then the other side is only tested, and needs no table
        (asked if key.is_const else stored).append(b.equal(key, query))
        key = query = b.false
    return key, query, b.all(stored), b.all(asked)


def _renumbered(b: Builder, key: Word, query: Word) -> tuple[Word, Word]:
    """A wide function of a small word has few values, and only their equality matters."""
    keys, queries = key.samples, query.samples
    if keys is None or queries is None or 4 * len(keys) > min(key.size, query.size):
        return key, query
    if key is query and len(set(keys)) == len(keys):
        return key.source, key.source
    codes = {value: code for code, value in enumerate(dict.fromkeys(keys))}
    asked = [codes.get(value, -1) for value in queries]
    return b.table(key.source, [codes[value] for value in keys]), b.table(query.source, asked)
