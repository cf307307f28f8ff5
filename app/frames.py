"""Between a user's values and the frames and outcomes of a program."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Frame, Layout, Outcome, Problem, Program
from raspwire.flags import Flag, why_flagged


class Answer(NamedTuple):
    """What one frame gave, as a user sees it."""

    status: Literal["ok", "error", "limit"]
    output: Any
    """A JSON value: None for a flagged frame."""
    flag: Flag | None = None

    @property
    def reason(self) -> str | None:
        return None if self.flag is None else str(self.flag)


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
        return Answer(outcome.status, None, why_flagged(frame, problem, outcome.failure))
    return Answer(outcome.status, layout.result(value, outcome.values))


def sample_frame(value: Any, program: Program) -> Frame:
    """One that a report can show."""
    ((_, frame),) = tokens_of([value], program.problem, program.layout)
    if not program.problem.admits(frame):
        flag = why_flagged(frame, program.problem, None)
        raise RaspwireError(f"the sample cannot be shown: {flag}", "give another frame")
    return frame
