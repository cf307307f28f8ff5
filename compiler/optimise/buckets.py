"""Where keys come from a small domain, keeps one counter or slot for each value of it."""

from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder, as_interval
from raspwire.compiler.ir.combining import Masked, combined, replicated
from raspwire.compiler.ir.keys import at_key, substitute
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Word, WordOp
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.traversal import post_order

_MOST_BESIDE_A_TABLE = 32
"""With more values than this, a table in RAM is smaller wherever it can be had."""


def by_bucket(chooser: KernelChooser, word: Word, has_rival: bool) -> Word | None:
    b = chooser.b
    how, (mask, value) = word.attr, word.args
    selection = analyse(b, mask)
    test = b.all(selection.rest)
    cone = post_order([test], lambda w: w.args if w.is_pair and w.op is not WordOp.KEY else ())
    keys = [part for part in cone if part.op is WordOp.KEY]
    sources = {key.args[0].source for key in keys}
    if len(sources) != 1 or not value.is_key_only or (selection.starts and how is not Combiner.SUM):
        return None
    (source,) = sources
    if has_rival and source.size > _MOST_BESIDE_A_TABLE:
        return None
    interval = as_interval(test)
    one_bucket = interval and interval.low == interval.high and len(keys) == 1
    one_bucket = one_bucket and keys[0].args[0] is source and keys[0] in test.args[0].args
    if how in (Combiner.FIRST, Combiner.LAST) and not (one_bucket and _is_plain_sum(test.args[0])):
        return None
    if not _buckets_pay(b, word, source, selection.farthest <= 0, chooser.shape):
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
        return Masked(test_for(code), chooser.reduce(how, bucket, value))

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
