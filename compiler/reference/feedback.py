"""Generation and looping, as repeated evaluation of plain programs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

from raspwire.compiler.graph.atoms import to_python
from raspwire.compiler.graph.program import Failure, Frame, Generation, Loop, Outcome, Program
from raspwire.compiler.graph.record import Record

Evaluate: TypeAlias = Callable[[Program, Sequence[Frame]], list[Outcome]]


def generate(generation: Generation, prompts: Sequence[Outcome], run: Evaluate) -> list[Outcome]:
    frames = _Circulation(prompts, generation.step, run)
    contexts = frames.states
    emitted: dict[int, list[Any]] = {number: [] for number in contexts}
    for step in range(generation.steps):
        for number, rows in frames.advance(generation.step, contexts, step).items():
            token, stops, result = rows[-1]
            emitted[number].append(result)
            contexts[number].append(token)
            if stops or step + 1 == generation.steps:
                frames.outcomes[number] = Outcome("ok" if stops else "limit", emitted[number])
                del contexts[number]
        if not contexts:
            break
    return frames.outcomes


def continued(
    generation: Generation, prompt: Outcome, extend: Callable[[Frame], Outcome]
) -> Outcome:
    """`generate` for one prompt, with a step that remembers the tokens that it has been given."""
    if (new := prompt.values) is None:
        return prompt
    emitted: list[Any] = []
    while (outcome := extend(new)).values is not None:
        token, stops, result = cast(tuple[Any, ...], outcome.values[-1])
        emitted.append(result)
        if stops or len(emitted) == generation.steps:
            return Outcome("ok" if stops else "limit", emitted)
        new = [token]
    return _in_round(outcome, len(emitted), generation.step)


def repeat(loop: Loop, starts: Sequence[Outcome], run: Evaluate) -> list[Outcome]:
    frames = _Circulation(starts, loop.layer, run)
    states, halted = frames.states, {}
    for turn in range(loop.times):
        for number, rows in frames.advance(loop.layer, states, turn).items():
            states[number] = [state for state, _ in rows]
            if all(halts for _, halts in rows):
                halted[number] = states.pop(number)
        if not states:
            break
    for number, values in frames.advance(loop.finish, halted | states, None).items():
        ran_out = loop.can_halt and number in states
        frames.outcomes[number] = Outcome("limit" if ran_out else "ok", values)
    return frames.outcomes


class _Circulation:
    def __init__(self, starts: Sequence[Outcome], body: Program, run: Evaluate) -> None:
        self._body, self._run = body, run
        self.outcomes = list(starts)
        self.states: dict[int, list[Any]] = {
            number: list(start.values)
            for number, start in enumerate(starts)
            if start.values is not None
        }

    def advance(
        self, program: Program, frames: dict[int, list[Any]], turn: int | None
    ) -> dict[int, list[Any]]:
        """The values for each frame, by number. One that is flagged is dropped from `frames`."""
        values = {}
        outcomes = self._run(program, list(frames.values()))
        for number, outcome in zip(list(frames), outcomes, strict=True):
            if outcome.values is None:
                self.outcomes[number] = _in_round(outcome, turn, self._body)
                del frames[number]
            else:
                values[number] = list(outcome.values)
        return values


def _in_round(outcome: Outcome, turn: int | None, body: Program) -> Outcome:
    """A token outside the vocabulary of the state is the fault of whatever made it."""
    if (failure := outcome.failure) is None:
        return outcome
    if failure.node is None:
        maker, token = body.output.args[0], cast(Any, failure.operands[0])
        if isinstance(state := body.problem.vocabulary, Record):
            parts = zip(maker.args, token, state.fields, strict=True)
            maker, token = next((node, atom) for node, atom, field in parts if atom not in field)
        cause = f"{to_python(token)!r:.40} cannot be fed back as {maker.name or 'a token'}"
        failure = Failure(maker, failure.position, cause=cause)
    return Outcome("error", None, replace(failure, round=turn))
