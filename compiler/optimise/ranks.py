"""Recognises a position computed as a rank, by what it does for each ordering of two keys."""

from collections.abc import Iterator
from itertools import permutations, product
from math import gcd
from typing import NamedTuple

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, as_interval, negated
from raspwire.compiler.ir.keys import at_position, unsealed
from raspwire.compiler.ir.words import Combiner, Word, WordOp

_MOST_SORT_KEYS = 3


class SortKey(NamedTuple):
    word: Word
    direction: int
    """1 for ascending, -1 for descending."""


Signs = dict[Word, int]
"""For each compared word, the sign of its value at the key less its value at the query."""


class _NotAnOrder(Exception):
    pass


def sort_keys(b: Builder, place: Word) -> list[SortKey] | None:
    """If `place` is a rank, the keys of that order, most significant first; the index is last."""
    terms, constant = form(unsealed(b, place))
    everyone = terms.pop(b.length, 0)
    if b.length.is_const:  # then `length - 1 - rank` holds the length in its constant
        everyone = (constant + 1) // b.length.low
        constant -= everyone * b.length.low
    if not terms or not all(_is_count(term) for term in terms):
        return None
    try:
        compared = [w for t in terms for test in _tests(t.args[0]) for w, _ in _compared(b, test)]
        words = [word for word in dict.fromkeys(compared) if word is not b.index]
        if len(words) > _MOST_SORT_KEYS:
            return None

        def weight(signs: Signs) -> int:
            return everyone + sum(c * _holds(b, t.args[0], signs) for t, c in terms.items())

        if weight(dict.fromkeys([*words, b.index], 0)) + constant:
            return None
        cases = [
            dict(zip([*words, b.index], signs, strict=True))
            for signs in product(*[(-1, 0, 1)] * len(words), (-1, 1))
        ]
        weights = [weight(signs) for signs in cases]
    except _NotAnOrder:
        return None
    for order, directions in product(permutations(words), product((1, -1), repeat=len(words) + 1)):
        keys = [SortKey(*key) for key in zip([*order, b.index], directions, strict=True)]
        if weights == [int(_leading_sign(keys, signs) < 0) for signs in cases]:
            return keys
    return None


def _is_count(word: Word) -> bool:
    return (
        word.op is WordOp.REDUCE
        and word.attr is Combiner.SUM
        and word.args[1].low == 1 == word.args[1].high
    )


def _leading_sign(keys: list[SortKey], signs: Signs) -> int:
    return next((signs[word] * direction for word, direction in keys if signs[word]), 0)


def _tests(mask: Word) -> Iterator[Word]:
    if mask.op is WordOp.AND or negated(mask):
        for part in mask.args:
            yield from _tests(part)
    else:
        yield mask


def _compared(b: Builder, test: Word) -> list[SortKey]:
    """The words whose leading sign is that of the difference which `test` looks at."""
    if test.op not in (WordOp.BELOW, WordOp.EQUALS):
        raise _NotAnOrder
    difference = test.args[0]
    terms, _ = form(difference)
    keyed = b.linear((term, c) for term, c in terms.items() if term.is_pair)
    word = at_position(b, keyed)
    if not keyed.is_key_only or b.sub(keyed, word) is not difference:
        raise _NotAnOrder
    terms, _ = form(word)
    tie_break = terms.pop(b.index, 0)
    if not terms:
        return [SortKey(b.index, 1 if tie_break > 0 else -1)]
    # A small multiple of the index added to a key decides nothing but ties.
    splits = tie_break and abs(tie_break) * b.index.high < gcd(*terms.values())
    factor, core, _ = b.affine(b.linear(terms.items()) if splits else word)
    keys = [SortKey(core, 1 if factor > 0 else -1)]
    return [*keys, SortKey(b.index, 1 if tie_break > 0 else -1)] if splits else keys


def _holds(b: Builder, mask: Word, signs: Signs) -> bool:
    if mask.op is WordOp.AND:
        return all(_holds(b, part, signs) for part in mask.args)
    if inverse := negated(mask):
        return not _holds(b, inverse, signs)
    interval = as_interval(mask)
    assert interval is not None
    core, low, high = interval
    first, last = [(core.low, -1), (0, 0), (1, core.high)][
        _leading_sign(_compared(b, mask), signs) + 1
    ]
    if low <= first and last <= high:
        return True
    if last < low or high < first:
        return False
    raise _NotAnOrder
