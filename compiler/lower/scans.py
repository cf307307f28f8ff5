"""Lowers a scan: its function, on states that are words like any other, and then the loop."""

from collections.abc import Callable, Sequence

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.recurrence import Recurrence
from raspwire.compiler.ir import recurrences
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.ports import code_range, member_of, write_member
from raspwire.compiler.lower.values import Value


def lower_scan(
    ctx: Context,
    recurrence: Recurrence,
    operands: Sequence[Value],
    lower: Callable[[Node, list[Value]], Value],
) -> list[Value]:
    b, vocabularies = ctx.b, recurrence.vocabularies
    states = [recurrences.state(b, *code_range(vocabulary)) for vocabulary in vocabularies]
    values: dict[Node, Value] = dict(zip(recurrence.operands, operands, strict=True))
    for node, word, vocabulary in zip(recurrence.states, states, vocabularies, strict=True):
        values[node] = member_of(ctx, word, vocabulary)
    for node in recurrence.steps:
        try:
            values[node] = lower(node, [values[arg] for arg in node.args])
        except LimitError as error:
            raise LimitError(error.message, error.remedy, node.location) from None

    following, initial = [], []
    for node, own, first, vocabulary in zip(
        recurrence.following, states, recurrence.initial, vocabularies, strict=True
    ):
        word, is_member = write_member(ctx, values[node], vocabulary)
        ctx.fail(b.not_(is_member), "the state of a scan leaves its range")
        following.append(b.assume(ctx.bits.flattened(word), own.low, own.high))
        initial.append(own.wrapped(vocabulary.encode(first) or 0))
    checks = ctx.take_checks()
    wanted = [*following, *(check.failed for check in checks)]
    words = recurrences.closed(b, states, initial, following, wanted)
    for check, failed in zip(checks, words[len(states) :], strict=True):
        ctx.fail(failed, check.reason)
    return [
        member_of(ctx, b.assume(word, *code_range(vocabulary)), vocabulary)
        for word, vocabulary in zip(words, vocabularies, strict=False)
    ]
