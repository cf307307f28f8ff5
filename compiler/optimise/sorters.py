"""Cheaper sorters for one lane: merge stages for long frames, a short chain for a few places."""

from collections import defaultdict
from collections.abc import Callable

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.trends import last_set
from raspwire.compiler.ir.words import DATA, ELEMENTWISE, POSITION, Module, Word, WordOp
from raspwire.compiler.optimise.gathers import gather, tokens_after
from raspwire.compiler.optimise.prices import Prices

_CHAINED_RUNS = 4, 8, 16, 32
"""How many tokens a chain may sort before the first merge."""
_MARGIN = 2
"""How much smaller merge stages must be, since a chain runs at a higher clock."""


def cheapest_sorters(b: Builder, prices: Prices, module: Module) -> Module:
    last, to_end = b.problem.max_len - 1, tokens_after(b)
    from_start = _needed(b, module, lambda bit: last_set(b, bit), lambda at: at.high)
    from_end = _needed(
        b, module, lambda bit: b.given(to_end, bit)[1], lambda at: b.sub(b.length, at).high - 1
    )

    def visit(old: Word, args: list[Word]) -> Word:
        word = b.copy(old, args)
        if word.op is not WordOp.SORT:
            return word
        prices.pay(word.args[0])
        runs = (run for run in _CHAINED_RUNS if 2 * run < b.problem.max_len)
        merges = [_like(b, word, WordOp.MERGE_SORT, word.args[0], run) for run in runs]
        options = [prices.choose(word, merges, _MARGIN)]
        if from_start[old] + 1 < last:
            options.append(_first_few(b, word, from_start[old] + 1))
        if from_end[old] + 1 < last:
            options.append(_like(b, word, WordOp.BUBBLE, word.args[0], from_end[old] + 1))
        return min(options, key=prices.of)

    return module.with_roots(b.rewrite(module.roots, visit))


def _like(b: Builder, sort: Word, op: WordOp, words: Word, size: int) -> Word:
    return b.make(op, words, attr=(sort.attr, size), within=(words.low, words.high))


def _first_few(b: Builder, sort: Word, count: int) -> Word:
    """A chain carries the largest words to the frame's end, where they are read backwards."""
    (word,), payload_size = sort.args, 1 << sort.attr
    key, payload = b.div(word, payload_size), b.rem(word, payload_size)
    ties = 1 << b.index.width if sort.attr else 1
    earliness = b.sub(b.index.high, b.index) if sort.attr else b.false
    parts = (b.seal(b.sub(key.high, key)), ties), (b.seal(earliness), 1)
    inverse = b.linear([(b.linear(parts), payload_size), (payload, 1)])
    carried = _like(b, sort, WordOp.BUBBLE, b.seal(inverse), count)
    found = gather(b, carried, tokens_after(b), 1 - count, b.index.high)
    restored = b.seal(b.sub(key.high, b.div(found, ties * payload_size)))
    packed = b.linear([(restored, payload_size), (b.rem(found, payload_size), 1)])
    return b.assume(packed, sort.low, sort.high)


def _needed(
    b: Builder, module: Module, where_set: Callable[[Word], int], read_at: Callable[[Word], int]
) -> dict[Word, int]:
    """For each word, how far from one end of the frame its value can make a difference.

    `where_set` says how far a bit can be set, and `read_at` how far an address can lie.
    """
    last = b.problem.max_len - 1
    needed = defaultdict(int, dict.fromkeys(module.roots, last))
    for word in reversed(module.words):
        is_local = word.op in ELEMENTWISE and word.depends & POSITION and not word.is_pair
        bounds = [needed[word] if is_local else last] * len(word.args)
        if word.op is WordOp.MUX and is_local:
            bounds[1:] = map(where_set, (word.args[0], b.not_(word.args[0])))
            bounds = [min(bound, needed[word]) for bound in bounds]
        elif word.op is WordOp.AND and is_local:
            guards = b.all(bit for bit in word.args if not bit.depends & DATA)
            guarded = min(needed[word], where_set(guards))
            bounds = [guarded if bit.depends & DATA else needed[word] for bit in word.args]
        elif word.op is WordOp.SCAN:
            bounds[1] = where_set(word.args[0])
        elif word.op in (WordOp.GATHER, WordOp.FINAL):
            address = word.args[1] if word.op is WordOp.GATHER else b.sub(b.length, 1)
            bounds[0] = min(last, read_at(address))
        for arg, bound in zip(word.args, bounds, strict=True):
            needed[arg] = max(needed[arg], bound)
    return needed
