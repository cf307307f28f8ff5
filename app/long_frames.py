"""An endless frame that is too long to hold, on its way to the reference or a board and back."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias, TypeGuard

from raspwire.compiler.graph.program import (
    Emit,
    Failure,
    Frame,
    Layout,
    Outcome,
    ParameterValues,
    Problem,
    Program,
)
from raspwire.compiler.reference import evaluate
from raspwire.compiler.reference.pieces import evaluate_in_pieces, look_back
from raspwire.flags import why_flagged
from raspwire.frames import Answer
from raspwire.long_lists import LongList, in_pieces

LongValue: TypeAlias = list[Any] | LongList

_TOKENS_PER_PIECE = 1 << 15


class LongOutcome(NamedTuple):
    status: Literal["ok", "error"]
    values: LongValue | None
    failure: Failure | None = None


def is_long(value: Any, problem: Problem, layout: Layout) -> TypeGuard[LongValue]:
    can_be_cut = problem.is_endless and type(layout) is Layout
    longest = max(_TOKENS_PER_PIECE, problem.min_len)
    return can_be_cut and isinstance(value, list | LongList) and len(value) > longest


def token_pieces(value: LongValue, problem: Problem) -> Iterator[Frame]:
    return (Layout().tokens(piece, problem) for piece in in_pieces(value, _TOKENS_PER_PIECE))


def joined(outcomes: Iterable[Outcome], emit: Emit | None) -> LongOutcome:
    """From those of a frame's pieces, of which only the last may be flagged."""
    values: LongValue = [] if emit == "last" else LongList()
    for outcome in outcomes:
        if outcome.values is None:
            return LongOutcome("error", None, outcome.failure)
        if emit == "last" and outcome.values:
            values = []
        values.extend(list(outcome.values))
    return LongOutcome("ok", values)


def long_reference(
    program: Program, value: LongValue, parameters: ParameterValues | None
) -> LongOutcome:
    pieces = token_pieces(value, program.problem)
    if look_back(program) is None:
        return joined(evaluate(program, [list(chain(*pieces))], parameters), program.emit)
    return joined(evaluate_in_pieces(program, pieces, parameters), program.emit)


def long_answer(value: LongValue, outcome: LongOutcome, problem: Problem) -> Answer:
    """Whoever gave a plain list gets one."""
    if outcome.values is None:
        tokens = chain.from_iterable(token_pieces(value, problem))
        return Answer("error", None, why_flagged(tokens, problem, outcome.failure))
    if isinstance(value, list) or len(outcome.values) <= _TOKENS_PER_PIECE:
        return Answer("ok", Layout().result(value, list(outcome.values)))
    pieces = in_pieces(outcome.values, _TOKENS_PER_PIECE)
    return Answer("ok", LongList(Layout().result(value, piece) for piece in pieces))
