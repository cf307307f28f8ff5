"""Rewrites of the pairwise reductions and counts that are left once a program is lowered."""

from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder, as_interval
from raspwire.compiler.ir.combining import Masked, combined, replicated
from raspwire.compiler.ir.keys import at_key, substitute
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Module, Word, WordOp
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.optimise.scans import as_mirrored_scan, scan
from raspwire.compiler.traversal import post_order

_COMPARATORS_PER_MIRROR = {Combiner.MAX: 16, Combiner.FIRST: 48}
"""With one lane, from how many comparators two reversals are smaller, by the area model."""


def optimise(reducer: KernelChooser, module: Module) -> Module:
    b = reducer.b

    def presence(word: Word, args: list[Word]) -> Word:
        is_zero_test = word.op is WordOp.EQUALS and word.attr == 0
        found = _is_nonzero(reducer, args[0]) if is_zero_test else None
        return b.not_(found) if found else b.copy(word, args)

    def fewer_comparators(word: Word, args: list[Word]) -> Word:
        word = b.copy(word, args)
        if word.op is not WordOp.REDUCE:
            return word
        found = _by_bucket(reducer, word) or _by_mirror(b, word, reducer.shape)
        return b.narrow(found, word.low, word.high) if found else word

    for rewrite in (presence, fewer_comparators):
        module = module.with_roots(b.rewrite(module.roots, rewrite))
    return module


def _is_nonzero(reducer: KernelChooser, total: Word) -> Word | None:
    """A sum of values that are never negative need not be added up to be compared with 0."""
    b = reducer.b
    if total.op is WordOp.FINAL and (running := _is_nonzero(reducer, total.args[0])):
        return b.make(WordOp.FINAL, running, within=(running.low, running.high))
    if (
        total.op not in (WordOp.SCAN, WordOp.REDUCE)
        or total.attr is not Combiner.SUM
        or total.low < 0
    ):
        return None
    mask = b.all([total.args[0], b.less(0, total.args[1])])
    return scan(b, Combiner.MAX, mask, b.true) if total.op is WordOp.SCAN else reducer.any(mask)


def _by_mirror(b: Builder, word: Word, shape: StreamShape) -> Word | None:
    length, how = b.problem.max_len, word.attr
    if how not in _COMPARATORS_PER_MIRROR:
        return None
    if not shape.is_serial:
        pays = b.length.is_const  # so that a reversal is only wires
    else:
        pays = length / min(shape.clocks, length) >= _COMPARATORS_PER_MIRROR[how]
    mask, value = word.args
    return as_mirrored_scan(b, how, analyse(b, mask), value) if pays else None


def _by_bucket(reducer: KernelChooser, word: Word) -> Word | None:
    """Where keys come from a small domain, keeps one counter or slot for each value of it."""
    b = reducer.b
    how, (mask, value) = word.attr, word.args
    selection = analyse(b, mask)
    test = b.all(selection.rest)
    cone = post_order([test], lambda w: w.args if w.is_pair and w.op is not WordOp.KEY else ())
    keys = [part for part in cone if part.op is WordOp.KEY]
    sources = {key.args[0].source for key in keys}
    if len(sources) != 1 or not value.is_key_only or (selection.starts and how is not Combiner.SUM):
        return None
    (source,) = sources
    interval = as_interval(test)
    one_bucket = interval and interval.low == interval.high and len(keys) == 1
    one_bucket = one_bucket and keys[0].args[0] is source and keys[0] in test.args[0].args
    if how in (Combiner.FIRST, Combiner.LAST) and not (one_bucket and _is_plain_sum(test.args[0])):
        return None
    if not _buckets_pay(b, word, source, selection.farthest <= 0, reducer.shape):
        return None

    def test_for(code: int) -> Word:
        def at_code(part: Word) -> Word | None:
            if part.op is not WordOp.KEY:
                return None if part.is_pair else part
            samples = part.args[0].samples
            return b.const(code if samples is None else samples[code - source.low])

        return substitute(b, test, at_code)

    others = [*selection.of_query, *selection.of_key, *selection.limits]

    def item(code: int) -> Masked:
        bucket = b.all([*others, at_key(b, b.equal(source, code))])
        return Masked(test_for(code), reducer.reduce(how, bucket, value))

    items = replicated(item, range(source.low, source.high + 1), word.origin)
    return combined(b, how, items, word.low).value


def _is_plain_sum(core: Word) -> bool:
    return core.op is WordOp.LINEAR and sum(term.is_pair for term in core.args) == 1


def _buckets_pay(b: Builder, word: Word, source: Word, causal: bool, shape: StreamShape) -> bool:
    """Compares rough counts of logic cells."""
    length = b.problem.max_len
    if source is b.index or source.size > length:
        return False
    if not shape.is_serial:
        return source.size * word.width <= length
    per_key = (source.width + word.args[1].width) * (2 if causal else 3)
    per_bucket = word.width * (3 if causal else 6) + 3
    return source.size * per_bucket < length * per_key / min(shape.clocks, length)
