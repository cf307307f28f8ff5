"""Finds where a selector cuts the frame into segments, of which each query sees only its own."""

from itertools import groupby, pairwise
from typing import NamedTuple

from raspwire.compiler.ir.builder import Builder, conjuncts
from raspwire.compiler.ir.keys import unsealed
from raspwire.compiler.ir.selection import Selection
from raspwire.compiler.ir.trends import along_the_frame
from raspwire.compiler.ir.words import Combiner, Word, WordOp
from raspwire.compiler.optimise.gathers import shifted
from raspwire.compiler.optimise.scans import scan


class Segments(NamedTuple):
    restart: Word
    """Set at the first position of each, though perhaps not at that of the frame."""
    is_inside: Word
    """Clear where a position belongs to none."""
    longest: int


def runs_of(b: Builder, key: Word) -> Segments:
    """The stretches over which `key` stays the same."""
    longest = b.problem.max_len
    if key.is_positional and not b.problem.is_endless:
        longest = max(len(list(run)) for _, run in groupby(along_the_frame(b, key)))
    if key.op is WordOp.SCAN and key.attr is Combiner.SUM:
        changes = b.all([key.args[0], b.not_(b.equal(key.args[1], 0))])
    else:
        changes = b.all([b.less(0, b.index), b.not_(b.equal(key, shifted(b, key, -1)))])
    return Segments(changes, b.true, longest)


def marked_segments(b: Builder, selection: Selection) -> Segments | None:
    """If the selector reaches from the latest marked token up to the query, or the one before."""
    if len(selection.starts) != 1 or selection.farthest not in (0, -1):
        return None
    ends_at_query = all(b.sub(end, b.index).is_const for end in selection.ends)
    (start,) = selection.starts
    if not ends_at_query or selection.is_window:
        return None
    if start.is_positional and not b.problem.is_endless:
        steps = enumerate(pairwise([0, *(max(at, 0) for at in along_the_frame(b, start))]))
        return (
            runs_of(b, b.maximum(start, 0))
            if all(new in (old, at) for at, (old, new) in steps)
            else None
        )
    factor, core, offset = b.affine(unsealed(b, start))
    if factor != 1 or not (found := _latest_mark(b, core)):
        return None
    mark, ahead, unmarked = found
    skipped = offset + ahead
    if unmarked.is_const and unmarked.low == ahead:  # as if the first token were marked
        mark = b.any([mark, b.equal(b.index, 0)])
    elif unmarked.high + offset > 0:
        return None
    is_inside = b.not_(mark) if skipped else b.true
    return Segments(mark, is_inside, b.problem.max_len) if skipped in (0, 1) else None


def _latest_mark(b: Builder, word: Word) -> tuple[Word, int, Word] | None:
    """If `word` is the position of the latest marked token plus a constant: the marks, that
    constant, and what it is before any."""
    if word.op is WordOp.SCAN and word.attr is Combiner.MAX and word.args[0] is b.true:
        choice = word.args[1]
        if choice.op is not WordOp.MUX:
            return None
        test, if_set, if_clear = choice.args
        mark, other = (test, if_clear) if if_set is b.index else (b.not_(test), if_set)
        is_plain = b.index in (if_set, if_clear) and other.is_const and other.low <= 0
        return (mark, 0, other) if is_plain else None
    if word.op is not WordOp.MUX:
        return None
    test, found, default = word.args
    factor, latest, ahead = b.affine(unsealed(b, found))
    is_strict = latest.op is WordOp.GATHER and latest.attr == (-1, -1)
    latest = latest.args[0] if is_strict else latest
    if latest.op is not WordOp.SCAN or latest.attr not in (Combiner.LAST, Combiner.MAX):
        return None
    mark, position = latest.args
    any_mark = scan(b, Combiner.MAX, mark, b.true)
    if is_strict:
        mark, any_mark = (b.all([b.less(0, b.index), shifted(b, x, -1)]) for x in (mark, any_mark))
    is_plain = factor == 1 and position is b.index and conjuncts(test) == conjuncts(any_mark)
    return (mark, ahead - is_strict, default) if is_plain else None


def before_the_run(b: Builder, how: Combiner, key: Word, value: Word) -> Word | None:
    """The latest earlier position with another key than this one's is the one before its run."""
    changes = runs_of(b, key).restart
    changes = b.all([changes, b.less(0, b.index)])
    if how is Combiner.LAST:
        return scan(b, how, changes, shifted(b, value, -1))
    return scan(b, how, changes, value) if how is Combiner.MAX and value is b.true else None
