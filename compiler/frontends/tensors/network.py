"""A model as a graph of whole tensors, for those that no fixed arrangement of blocks describes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.tensors.blocks import INPUT, OUTPUT, Floats, FullArithmetic, T
from raspwire.compiler.frontends.tensors.floats import FloatArithmetic
from raspwire.compiler.traversal import post_order


class Intake(NamedTuple):
    """What a model takes."""

    width: int
    """Of a row, or of an embedded token."""
    tokens: int | None = None
    """None if it takes rows."""
    positions: int | None = None
    """The most that it has a table for."""


class Network(ABC):
    @property
    @abstractmethod
    def intake(self) -> Intake: ...

    @property
    @abstractmethod
    def weights(self) -> int:
        """How many its matrices have."""

    @abstractmethod
    def apply(self, a: FullArithmetic[T]) -> T:
        """The forward pass. Its result is stored as OUTPUT."""

    def in_floats(
        self,
        inputs: NDArray[Any],
        keep: Callable[[str, Floats, bool], Floats] = lambda name, x, alike: x,
        note_spread: Callable[[str, Floats, Floats], object] = lambda name, x, spread: None,
    ) -> Floats:
        """`inputs` are frames of rows, or of their numbers in the embedding."""
        inputs = inputs if self.intake.tokens is None else inputs[..., None]
        with np.errstate(all="ignore"):  # What overflows is refused when formats are chosen.
            output: Floats = self.apply(FloatArithmetic(inputs, keep=keep, note_spread=note_spread))
        return output


class Held(IntEnum):
    """How much of a tensor is still to be worked out. A circuit rounds only where it must."""

    WORDS = 0
    SCALED = 1
    """Words, but for gains and a bias that a matrix can take in."""
    SUM = 2


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    width: int
    rule: Callable[..., Any]
    """Takes an arithmetic, the step's name and the values of its operands."""
    operands: Sequence["Step"] = ()
    takes: Held = Held.SUM
    """An operand beyond this is stored first."""
    gives: Held = Held.SUM
    is_lazy: bool = False
    """Whether what is left to do for its operand is left to do for its result too."""
    is_causal: bool = True
    """Whether the result at each position is final."""
    has_parts: bool = False
    """Whether its rule names tensors itself."""
    intake: Intake | None = None
    weights: int = 0
    name: str | None = None


@dataclass(frozen=True)
class StepNetwork(Network):
    output: Step

    @cached_property
    def steps(self) -> list[Step]:
        return post_order([self.output], lambda step: step.operands)

    @property
    def intake(self) -> Intake:
        intakes = [step.intake for step in self.steps if step.intake]
        inputs = [intake for intake in intakes if intake.positions is None]
        if len({intake.tokens or -intake.width for intake in inputs}) != 1:
            raise misuse(
                "a model must read either tokens or rows, of one size throughout",
                "start from one Tensor.of_tokens or Tensor.of_rows",
            )
        longest = min((intake.positions for intake in intakes if intake.positions), default=None)
        return inputs[0]._replace(positions=longest)

    @property
    def weights(self) -> int:
        return sum(step.weights for step in self.steps)

    @cached_property
    def _stored(self) -> set[Step]:
        """All that read a tensor then read its words, so that it is computed once."""
        taken = dict.fromkeys(self.steps, Held.SUM)
        for step in self.steps:
            taken |= {operand: min(taken[operand], step.takes) for operand in step.operands}
        forms, stored = dict[Step, Held](), set()
        for step in self.steps:
            forms[step] = max([step.gives, *(forms[x] for x in step.operands if step.is_lazy)])
            if forms[step] > taken[step]:
                forms[step] = Held.WORDS
                stored.add(step)
        return stored

    @cached_property
    def _names(self) -> dict[Step, str]:
        """Each step's own, or else its kind, with a number if that is taken."""
        counts: dict[str, int] = {INPUT: 1, OUTPUT: 1}
        names, stems = {}, dict[Step, str]()
        for step in self.steps:
            stem = stems[step.operands[0]] if step.is_lazy else step.kind
            stem = stems[step] = step.name or stem
            if step in self._stored or step.has_parts:
                counts[stem] = counts.get(stem, 0) + 1
            names[step] = stem if counts.get(stem, 1) == 1 else f"{stem}#{counts[stem]}"
        return names

    def apply(self, a: FullArithmetic[T]) -> T:
        last_reader = {operand: step for step in self.steps for operand in step.operands}
        values: dict[Step, T] = {}
        for step, name in self._names.items():
            value = step.rule(a, name, *(values[operand] for operand in step.operands))
            values[step] = a.store(name, value) if step in self._stored else value
            for operand in {x for x in step.operands if last_reader[x] is step}:
                del values[operand]
        return a.store(OUTPUT, values[self.output], alike=True)
