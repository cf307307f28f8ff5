"""Running the reference over any number of frames, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Arrays, Frame, Layout, ParameterValues, Program
from raspwire.compiler.reference import evaluate, parameter_values
from raspwire.compiler.reference.pieces import evaluate_in_pieces, look_back
from raspwire.frames import Answer, answer, tokens_of, why_flagged
from raspwire.long_lists import LongList, in_pieces

_TOKENS_PER_BATCH = 1 << 16
_TOKENS_PER_PIECE = 1 << 15


def reference_answers(
    program: Program, values: Iterable[Any], arrays: Arrays | None
) -> Iterator[Answer]:
    parameters = parameters_for(program, arrays)
    if not program.problem.is_endless:
        return _of_whole_frames(program, values, parameters)
    from raspwire.compiler.design import check_endless

    check_endless(program)
    return _of_endless_frames(program, values, parameters)


def _of_endless_frames(
    program: Program, values: Iterable[Any], parameters: ParameterValues | None
) -> Iterator[Answer]:
    can_be_cut = type(program.layout) is Layout and look_back(program) is not None
    longest = max(_TOKENS_PER_PIECE, program.problem.min_len)

    def is_cut(value: Any) -> bool:
        return can_be_cut and isinstance(value, list | LongList) and len(value) > longest

    for are_cut, group in groupby(values, is_cut):
        if are_cut:
            yield from (_in_pieces(program, value, parameters) for value in group)
        else:
            yield from _of_whole_frames(program, group, parameters)


def _in_pieces(
    program: Program, value: list[Any] | LongList, parameters: ParameterValues | None
) -> Answer:
    problem, layout = program.problem, program.layout
    pieces = (layout.tokens(piece, problem) for piece in in_pieces(value, _TOKENS_PER_PIECE))
    is_held = isinstance(value, list) or program.emit == "last"
    results: list[Any] | LongList = [] if is_held else LongList()
    for outcome in evaluate_in_pieces(program, pieces, parameters):
        if outcome.values is None:
            tokens = (x for piece in in_pieces(value) for x in layout.tokens(piece, problem))
            return Answer("error", None, why_flagged(tokens, problem, outcome.culprit))
        if program.emit == "last":
            results = []
        results.extend(layout.result(value, outcome.values))
    return Answer("ok", results)


def _of_whole_frames(
    program: Program, values: Iterable[Any], parameters: ParameterValues | None
) -> Iterator[Answer]:
    problem, layout = program.problem, program.layout
    for batch in _batches(tokens_of(values, problem, layout)):
        outcomes = evaluate(program, [frame for _, frame in batch], parameters)
        for (value, frame), outcome in zip(batch, outcomes, strict=True):
            yield answer(value, frame, outcome, problem, layout)


def parameters_for(program: Program, arrays: Arrays | None) -> ParameterValues | None:
    if arrays is not None:
        return parameter_values(program, arrays)
    if program.parameters:
        raise RaspwireError(
            "this program has run-time parameters, and none were given",
            "give --load FILE, or from Python `parameters=`",
        )
    return None


def _batches(pairs: Iterable[tuple[Any, Frame]]) -> Iterator[list[tuple[Any, Frame]]]:
    batch, size = [], 0
    for value, frame in pairs:
        batch.append((value, frame))
        size += 1 + len(frame)
        if size >= _TOKENS_PER_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
