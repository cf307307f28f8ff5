"""A user's values through a board, and on request through the reference as well."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice
from typing import Any

from raspwire.boards.folder import Build
from raspwire.boards.host.driver import Driver
from raspwire.bundle import bundled_parameters, bundled_program
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.graph.atoms import to_python
from raspwire.compiler.graph.program import Arrays, Frame, Layout, Outcome, Program
from raspwire.compiler.reference import evaluate, parameter_values
from raspwire.frames import Answer, answer, tokens_of
from raspwire.long_frames import (
    LongOutcome,
    LongValue,
    is_long,
    joined,
    long_answer,
    long_reference,
    token_pieces,
)
from raspwire.long_lists import LongList

_TOKENS_PER_CHECK = 1 << 14


class Sending:
    """Making one finds what is wrong with the folder or the parameters, with no board needed."""

    def __init__(self, build: Build, arrays: Arrays | None = None, check: bool = False) -> None:
        self._build = build
        self._reference = self._program if check else None
        self.problem = build.interface.problem
        self.layout = self._program.layout if build.record.has_own_layout else Layout()
        if arrays is None:
            self._parameters = bundled_parameters(build)
        else:
            self._parameters = parameter_values(self._program, arrays)
        if build.interface.parameters and self._parameters is None:
            raise RaspwireError(
                "this design has run-time parameters, and none were given",
                "give --load FILE, here or to `raspwire build`",
            )
        self.frames = self.tokens = self.mismatches = 0
        self._first_mismatch = ""

    @cached_property
    def _program(self) -> Program:
        return bundled_program(self._build)

    def load(self, driver: Driver) -> None:
        if self._parameters is not None:
            driver.load(self._parameters)

    def lengths(self, values: list[Any]) -> list[int]:
        if self.problem.is_endless and all(isinstance(x, list | LongList) for x in values):
            return list(map(len, values))
        return [len(frame) for _, frame in tokens_of(values, self.problem, self.layout)]

    def answers(
        self, driver: Driver, values: Iterable[Any], on_progress: Callable[[], None] = lambda: None
    ) -> Iterator[Answer]:
        """The board's answers, in bounded memory, whether or not the reference agrees."""
        for are_long, group in groupby(values, lambda x: is_long(x, self.problem, self.layout)):
            if are_long:
                yield from (self._streamed(driver, value, on_progress) for value in group)
                continue
            for each in self._whole(driver, group):
                yield each
                on_progress()

    def _streamed(
        self, driver: Driver, value: LongValue, on_progress: Callable[[], None]
    ) -> Answer:
        def pieces() -> Iterator[Frame]:
            for piece in token_pieces(value, self.problem):
                yield piece
                self.tokens += len(piece)
                on_progress()

        outcome = joined(driver.stream(pieces()), driver.interface.emit)
        if self._reference is not None:
            expected = long_reference(self._reference, value, self._parameters)
            self._count(self.frames, _difference(outcome, expected))
            outcome = expected if outcome.status == expected.status == "error" else outcome
        self.frames += 1
        return long_answer(value, outcome, self.problem)

    def _whole(self, driver: Driver, values: Iterable[Any]) -> Iterator[Answer]:
        flying: deque[tuple[Any, Frame]] = deque()

        def frames() -> Iterator[Frame]:
            for value, frame in tokens_of(values, self.problem, self.layout):
                flying.append((value, frame))
                yield frame

        outcomes = driver.run(frames())
        count = (
            1
            if self._reference is None
            else max(1, _TOKENS_PER_CHECK // self.problem.longest_tried)
        )
        while group := list(islice(outcomes, count)):
            sent = [flying.popleft() for _ in group]
            if self._reference is not None:
                group = self._checked(self._reference, [frame for _, frame in sent], group)
            for (value, frame), outcome in zip(sent, group, strict=True):
                self.frames += 1
                self.tokens += len(frame)
                yield answer(value, frame, outcome, self.problem, self.layout)

    def raise_if_mismatched(self) -> None:
        if self.mismatches:
            raise CheckFailed(
                f"{self.mismatches} of {self.frames} frames differ from the reference; the first "
                f"is {self._first_mismatch}",
                "if `raspwire sim` passes on that frame, build with a lower --clock",
            )

    def _checked(
        self, program: Program, frames: list[Frame], outcomes: list[Outcome]
    ) -> list[Outcome]:
        """`outcomes`, with the reference's causes for the flags that it shares."""
        expected = evaluate(program, frames, self._parameters)
        for index, pair in enumerate(zip(outcomes, expected, strict=True), self.frames):
            self._count(index, _difference(*pair))
        return [b if a == b and b.failure else a for a, b in zip(outcomes, expected, strict=True)]

    def _count(self, index: int, difference: str | None) -> None:
        if difference:
            self.mismatches += 1
            self._first_mismatch = self._first_mismatch or f"frame {index}, {difference}"


def _difference(board: Outcome | LongOutcome, reference: Outcome | LongOutcome) -> str | None:
    if board.status != reference.status:
        return f"whose status is {board.status}, not {reference.status}"
    got, expected = board.values or (), reference.values or ()
    for position, (ours, theirs) in enumerate(zip(got, expected, strict=False)):
        if ours != theirs:
            shown = [json.dumps(to_python(atom), ensure_ascii=False) for atom in (ours, theirs)]
            return f"position {position}: the board gave {shown[0]}, the reference {shown[1]}"
    if len(got) != len(expected):
        return f"which has {len(got)} results, not {len(expected)}"
    return None
