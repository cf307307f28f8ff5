"""Running the reference over any number of frames, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Arrays, Frame, Outcome, ParameterValues, Program
from raspwire.compiler.reference import evaluate, parameter_values
from raspwire.frames import Answer, answer, tokens_of
from raspwire.long_frames import is_long, long_answer, long_reference

_TOKENS_PER_BATCH = 1 << 16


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
    problem = program.problem
    for are_long, group in groupby(values, lambda value: is_long(value, problem, program.layout)):
        if not are_long:
            yield from _of_whole_frames(program, group, parameters)
            continue
        for value in group:
            yield long_answer(value, long_reference(program, value, parameters), problem)


def _of_whole_frames(
    program: Program, values: Iterable[Any], parameters: ParameterValues | None
) -> Iterator[Answer]:
    problem, layout = program.problem, program.layout
    for batch in _batches(tokens_of(values, problem, layout)):
        outcomes = evaluate(program, [frame for _, frame in batch], parameters)
        for (value, frame), outcome in zip(batch, outcomes, strict=True):
            yield answer(value, frame, outcome, problem, layout)


def with_causes(
    program: Program,
    frames: Sequence[Frame],
    outcomes: Sequence[Outcome],
    parameters: ParameterValues,
) -> list[Outcome]:
    """A circuit's `outcomes`. It only sets a bit, so the reference has to say why."""
    flagged = [at for at, outcome in enumerate(outcomes) if outcome.values is None]
    exact = evaluate(program, [frames[at] for at in flagged], parameters)
    causes = {at: outcome for at, outcome in zip(flagged, exact, strict=True) if outcome.failure}
    return [causes.get(at, outcome) for at, outcome in enumerate(outcomes)]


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
