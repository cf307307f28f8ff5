"""Runs a module on one frame, and checks every proven range on the way."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import or_

import numpy as np

from raspwire.compiler.graph.encoding import field_widths, join_word
from raspwire.compiler.ir.semantics import compute, in_range, integers, one_step
from raspwire.compiler.ir.words import (
    ELEMENTWISE,
    Combiner,
    Module,
    Update,
    Values,
    Word,
    WordOp,
    reachable,
)


def run(module: Module, tokens: Sequence[int], parameters: Sequence[int] = ()) -> list[int] | None:
    """From the words of a frame of legal length to those of its result, or None if flagged."""
    values = evaluate(module.roots, len(tokens), tokens, parameters)
    if any(values[check.failed].any() for check in module.checks):
        return None
    columns = [_column(values[field], len(tokens)) for field in module.fields]
    widths = field_widths(module.encoding)
    words = [join_word(row, widths) for row in zip(*columns, strict=True)]
    if module.kept:
        return list(compress(words, _column(values[module.kept], len(tokens))))
    return words[-1:] if module.emit else words


def evaluate(
    roots: Sequence[Word], length: int, tokens: Sequence[int] = (), parameters: Sequence[int] = ()
) -> Mapping[Word, Values]:
    """Each value is indexed by [query, key], and has size 1 along an axis that it ignores."""
    values: dict[Word, Values] = {}
    for word in reachable(roots):
        operands = [values[arg] for arg in word.args]
        if word.op in ELEMENTWISE:
            value = compute(word.op, word.args, word.attr, operands)
        elif word.op is WordOp.RECUR:
            columns = [_column(operand, length) for operand in operands]
            value = np.array([*_recurring(word.attr, columns, length)], dtype=object).reshape(-1, 1)
        elif word.op is WordOp.KEY:
            value = operands[0].T
        else:
            results = _kernel(word, operands, length) if operands else None
            results = results or _leaf(word, length, tokens, parameters)
            value = np.array(results, dtype=object).reshape(-1, 1)
        assert word.low <= value.min() and value.max() <= word.high, f"{word} left its range"
        values[word] = integers(value)
    return values


def _column(value: Values, length: int) -> list[int]:
    return list(np.broadcast_to(value, (length, 1))[:, 0])


def _leaf(word: Word, length: int, tokens: Sequence[int], parameters: Sequence[int]) -> list[int]:
    match word.op:
        case WordOp.INPUT:
            return [((token >> word.attr) - word.low) % word.size + word.low for token in tokens]
        case WordOp.PARAMETER:
            return [parameters[word.attr]]
        case WordOp.INDEX:
            return list(range(length))
        case WordOp.LENGTH:
            return [length]
        case WordOp.REMAINING:
            return [min(length - 1 - at, word.attr) for at in range(length)]
    return [word.low]


def _kernel(word: Word, operands: list[Values], length: int) -> list[int]:
    unspecified = word.high
    if word.op is WordOp.REDUCE:
        masks, rows = (np.broadcast_to(operand, (length, length)) for operand in operands)
        return [_combined(word, row[mask == 1]) for mask, row in zip(masks, rows, strict=True)]
    first, *others = (_column(operand, length) for operand in operands)
    match word.op:
        case WordOp.SCAN:
            pairs = list(zip(first, others[0], strict=True))
            return [_combined(word, [v for m, v in pairs[: at + 1] if m]) for at in range(length)]
        case WordOp.FINAL:
            return [first[min(word.attr, length - 1)]]
        case WordOp.GATHER:
            nearest, farthest = word.attr
            return [
                first[to] if 0 <= to < length and nearest <= to - at <= farthest else unspecified
                for at, to in enumerate(others[0])
            ]
        case WordOp.SCATTER:
            sent = {to: value for mask, value, to in zip(first, *others, strict=True) if mask}
            return [sent.get(at, unspecified) for at in range(length)]
        case WordOp.SORT:
            return sorted(first, key=lambda value: value >> word.attr)
        case WordOp.MERGE_SORT | WordOp.BUBBLE:
            unsorted = max(0, length - word.attr[1]) if word.op is WordOp.BUBBLE else 0
            ordered = sorted(first, key=lambda value: value >> word.attr[0])
            return [unspecified] * unsorted + ordered[unsorted:]
        case WordOp.TOTAL:
            totals = dict(zip(others[0], first, strict=True))
            return [totals[slot] for slot in others[0]]
    return list(_with_state(word, zip(first, *others, strict=True)))


def _recurring(update: Update, columns: list[list[int]], length: int) -> Iterator[int]:
    states = list(update.initial)
    for at in range(length):
        pairs = zip(update.operands, columns, strict=True)
        operands = [min(max(column[at], leaf.low), leaf.high) for leaf, column in pairs]
        states, shown = one_step(update, [*states, *operands], in_range)
        yield shown


def _with_state(word: Word, positions: Iterable[tuple[int, ...]]) -> Iterator[int]:
    groups: dict[int, list[int]] = {}
    for bit, *others in positions:
        match word.op, others:
            case WordOp.RECALL, [key, value, query]:
                yield groups.get(query, [word.high])[0]
                groups |= {key: [value]} if bit else {}
            case WordOp.SEGMENT_SCAN, [mask, value]:
                groups[0] = ([] if bit else groups.get(0, [])) + [value] * mask
                yield _combined(word, groups[0])
            case WordOp.TALLY, [key, value] if bit or key in groups:
                groups[key] = ([] if bit else groups[key]) + [value]
                yield _combined(word, groups[key])
            case _:
                yield word.high


def _combined(word: Word, selected: Sequence[int] | Values) -> int:
    if word.attr is Combiner.SUM:
        return sum(selected)
    if word.attr is Combiner.UNION:
        return int(reduce(or_, selected))
    if word.attr is Combiner.MAX:
        return max(selected, default=word.low)
    return selected[0 if word.attr is Combiner.FIRST else -1] if len(selected) else word.high
