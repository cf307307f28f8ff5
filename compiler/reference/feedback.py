"""Generation and looping, as repeated evaluation of plain programs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from raspwire.compiler.graph.program import FLAGGED, Frame, Generation, Loop, Outcome, Program

Evaluate: TypeAlias = Callable[[Program, Sequence[Frame]], list[Outcome]]


def generate(generation: Generation, prompts: Sequence[Outcome], run: Evaluate) -> list[Outcome]:
    outcomes = [FLAGGED] * len(prompts)
    contexts = _unflagged(prompts)
    emitted: dict[int, list[Any]] = {number: [] for number in contexts}
    while contexts:
        for number, rows in _advance(generation.step, contexts, run).items():
            token, stops, result = rows[-1]
            emitted[number].append(result)
            contexts[number].append(token)
            if stops or len(emitted[number]) == generation.steps:
                outcomes[number] = Outcome("ok" if stops else "limit", emitted[number])
                del contexts[number]
    return outcomes


def continued(
    generation: Generation, prompt: Outcome, extend: Callable[[Frame], Outcome]
) -> Outcome:
    """`generate` for one prompt, with a step that remembers the tokens that it has been given."""
    emitted: list[Any] = []
    new = prompt.values
    while new is not None and (rows := extend(new).values) is not None:
        token, stops, result = cast(tuple[Any, ...], rows[-1])
        emitted.append(result)
        if stops or len(emitted) == generation.steps:
            return Outcome("ok" if stops else "limit", emitted)
        new = [token]
    return FLAGGED


def repeat(loop: Loop, starts: Sequence[Outcome], run: Evaluate) -> list[Outcome]:
    states, halted = _unflagged(starts), {}
    for _ in range(loop.times):
        for number, rows in _advance(loop.layer, states, run).items():
            states[number] = [state for state, _ in rows]
            if all(halts for _, halts in rows):
                halted[number] = states.pop(number)
        if not states:
            break
    outcomes = [FLAGGED] * len(starts)
    for number, values in _advance(loop.finish, halted | states, run).items():
        ran_out = loop.can_halt and number in states
        outcomes[number] = Outcome("limit" if ran_out else "ok", values)
    return outcomes


def _unflagged(outcomes: Sequence[Outcome]) -> dict[int, list[Any]]:
    return {at: list(found.values) for at, found in enumerate(outcomes) if found.values is not None}


def _advance(program: Program, frames: dict[int, list[Any]], run: Evaluate) -> dict[int, list[Any]]:
    """The values for each frame, by number. A frame that is flagged is dropped from `frames`."""
    values = {}
    for number, outcome in zip(list(frames), run(program, list(frames.values())), strict=True):
        if outcome.values is None:
            del frames[number]
        else:
            values[number] = list(outcome.values)
    return values
