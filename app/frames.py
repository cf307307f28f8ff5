"""Between a user's values and the frames and outcomes of a program."""

import json
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.atoms import Atom, to_python
from raspwire.compiler.graph.constants import describe, size_in_bits
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import Frame, Layout, Outcome, Problem


class Answer(NamedTuple):
    """What one frame gave, as a user sees it."""

    status: Literal["ok", "error", "limit"]
    output: Any
    """A JSON value: None for a flagged frame."""
    reason: str | None = None
    """Why the frame was flagged."""


def tokens_of(
    values: Iterable[Any], problem: Problem, layout: Layout
) -> Iterator[tuple[Any, Frame]]:
    """Each value with its frame."""
    for index, value in enumerate(values):
        try:
            if isinstance(value, Mapping) and type(layout) is Layout:
                raise RaspwireError(
                    f"this program takes a list of tokens, not an object with keys {list(value)}",
                    "give the list itself, or an .npy file in place of an .npz file",
                )
            frame = layout.tokens(value, problem)
        except RaspwireError as error:
            raise type(error)(f"frame {index}: {error.message}", error.remedy) from None
        except RecursionError:
            raise RaspwireError(
                f"frame {index}: its lists nest too deeply", "give a list of tokens"
            ) from None
        yield value, frame


def answer(value: Any, frame: Frame, outcome: Outcome, problem: Problem, layout: Layout) -> Answer:
    if outcome.values is None:
        return Answer(outcome.status, None, why_flagged(frame, problem, outcome.culprit))
    return Answer(outcome.status, layout.result(value, outcome.values))


def why_flagged(frame: Iterable[Atom], problem: Problem, culprit: Node | None) -> str:
    length = 0
    for length, token in enumerate(frame, 1):
        if token not in problem.vocabulary:
            is_long = isinstance(token, int | Fraction) and size_in_bits(token) > 512
            shown = describe(token) if is_long else json.dumps(to_python(token), ensure_ascii=False)
            return f"{shown:.60} at position {length - 1} is not in the vocabulary"
    if length > problem.max_len:
        return f"the length, {length}, is over --max-len {problem.max_len}"
    if length < problem.min_len:
        return f"the length, {length}, is under --min-len {problem.min_len}"
    if culprit and (place := culprit.location):
        return f"{culprit.op.name.lower()} fails at {place}: {place.text.strip():.80}"
    return "an operation of the program failed, such as a division by zero or arithmetic on strings"
