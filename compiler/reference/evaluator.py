"""The entry points: frames in, atoms out."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import (
    FLAGGED,
    Frame,
    Generation,
    Loop,
    Outcome,
    ParameterValues,
    Program,
)
from raspwire.compiler.reference import elementwise
from raspwire.compiler.reference.batch import LONG_FRAME, FrameBatch, array_elements
from raspwire.compiler.reference.channels import Unlike
from raspwire.compiler.reference.columns import atoms_of
from raspwire.compiler.reference.feedback import continued, generate, repeat
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.plan import PairLayer, Plan, make_plan
from raspwire.compiler.reference.sorted_keys import SORTING
from raspwire.compiler.reference.tensors import TensorFrame, TensorPlan
from raspwire.compiler.traversal import post_order

REPEATED_OPERATIONS = 1 << 36
"""The most that the reference spends on all the steps or passes of one frame, in pairs."""

TRIAL_OPERATIONS = 1 << 30
"""The most that it spends on a frame that would pass that limit by its last step or pass."""

SHOWN_PAIRS = 1 << 22
"""The most values of pair nodes that `node_values` returns."""

# What other work costs, in operations on pairs.
_OPERATIONS_PER_ARRAY = 20_000
_OPERATIONS_PER_TOKEN = 50
_OPERATIONS_PER_ROUND = 100_000


def evaluate(
    program: Program, frames: Sequence[Frame], parameters: ParameterValues | None = None
) -> list[Outcome]:
    """What each frame gives. Without `parameters`, a program that has any flags every frame."""
    if program.parameters and parameters is None:
        return [FLAGGED] * len(frames)
    outcomes = _by_tensors(TensorPlan(program), frames, parameters or {}) or _evaluate(
        program, make_plan(program.results), frames, parameters or {}
    )
    match program.feedback:
        case Generation(step, steps) as generation:
            if (plan := TensorPlan(step)).is_causal and plan.suits([[0]] * len(frames)):
                with suppress(Unlike):
                    start = partial(TensorFrame, plan, parameters or {})
                    return [continued(generation, prompt, start().extend) for prompt in outcomes]
            return generate(generation, outcomes, _Repeater(parameters or {}, step, steps, 1))
        case Loop(layer, _, times) as loop:
            return repeat(loop, outcomes, _Repeater(parameters or {}, layer, times, 0))
    return outcomes


def _by_tensors(
    plan: TensorPlan, frames: Sequence[Frame], parameters: ParameterValues
) -> list[Outcome] | None:
    if plan.suits(frames):
        with suppress(Unlike):
            admits = plan.program.problem.admits
            return [
                TensorFrame(plan, parameters).extend(x) if admits(x) else FLAGGED for x in frames
            ]
    return None


class _Repeater:
    """Evaluates the same few programs many times, and adds up the work for the longest frame."""

    def __init__(
        self, parameters: ParameterValues, body: Program, rounds: int, growth: int
    ) -> None:
        """A frame goes through `body` up to `rounds` times, and gains `growth` tokens each time."""
        self._parameters = parameters
        self._body, self._rounds, self._growth = body, rounds, growth
        self._plans: dict[Node, Plan] = {}
        self._work = 0

    def __call__(self, program: Program, frames: Sequence[Frame]) -> list[Outcome]:
        if program.output not in self._plans:
            self._plans[program.output] = make_plan([program.output])
        plan, length = self._plans[program.output], max(map(len, frames), default=0)
        self._rounds = self._rounds - 1 if program is self._body else 0
        self._work += _round_operations(plan, length)
        # A round costs no less than the middle one on average, so this is a lower bound.
        middle = length + self._growth * self._rounds // 2
        at_the_end = self._work + self._rounds * _round_operations(plan, middle)
        trial = min(TRIAL_OPERATIONS, REPEATED_OPERATIONS)
        if at_the_end > REPEATED_OPERATIONS and self._work > trial:
            raise LimitError(
                "a frame that has not stopped may go round for longer than the reference's limit of"
                f" {REPEATED_OPERATIONS:,} operations",
                "lower the limit on steps or passes",
            )
        return _evaluate(program, plan, frames, self._parameters)


def _round_operations(plan: Plan, length: int) -> int:
    on_positions = len(plan.steps) * (_OPERATIONS_PER_ARRAY + _OPERATIONS_PER_TOKEN * length)
    on_pairs = sum(_layer_operations(layer, length) for layer in plan.layers)
    return _OPERATIONS_PER_ROUND + on_positions + on_pairs


def _layer_operations(layer: PairLayer, length: int) -> int:
    if length < LONG_FRAME:
        return layer.operations(length)
    sorting = 2 * SORTING * length * len(layer.square)
    return min(layer.operations(length), sorting + layer.doubtful.operations(length))


def _evaluate(
    program: Program, plan: Plan, frames: Sequence[Frame], parameters: ParameterValues
) -> list[Outcome]:
    outcomes = [FLAGGED] * len(frames)
    by_length: dict[int, list[int]] = defaultdict(list)
    for number, frame in enumerate(frames):
        if program.problem.min_len <= len(frame) <= program.problem.max_len:
            by_length[len(frame)].append(number)
    for length, numbers in sorted(by_length.items(), reverse=True):  # A refusal comes first.
        size = max(1, array_elements(plan.live) // length)
        for start in range(0, len(numbers), size):
            chunk = numbers[start : start + size]
            batch = FrameBatch(program, [frames[number] for number in chunk], parameters)
            batch.run(plan)
            rows = batch.results()
            for at, (number, row) in enumerate(zip(chunk, rows, strict=True)):
                failure = batch.failures.get(at)
                outcomes[number] = (
                    Outcome("error", None, failure) if failure else Outcome("ok", row)
                )
    return outcomes


def node_values(
    program: Program, frame: Frame, nodes: Sequence[Node], parameters: ParameterValues | None = None
) -> list[list[Any] | None]:
    """For each node its atoms on `frame`; for a pair node, a row of keys for each query.

    An s-op that fails has None in place of its atoms, as has all that reads it. So has a pair.
    """
    if not program.problem.admits(frame):
        raise RaspwireError(
            "the program does not accept this frame", "check it against --vocab and --max-len"
        )
    if program.parameters and parameters is None:
        raise RaspwireError("the program has parameters", "give their values with --load")
    length = len(frame)
    below = post_order(nodes, lambda node: node.args if node.is_pair else ())
    pairs = [node for node in below if node.is_pair]
    if len(pairs) * length**2 > SHOWN_PAIRS:
        raise LimitError(
            f"showing these selectors takes over {SHOWN_PAIRS} values", "use a shorter frame"
        )
    plan = make_plan([node for node in below if not node.is_pair])
    batch = FrameBatch(program, [frame], parameters or {})
    batch.run(plan)
    values = batch.values
    lost = set(batch.failing)
    for node in post_order(nodes, lambda node: node.args) if lost else ():
        lost.update([node] * (not lost.isdisjoint(node.args)))
    failed: dict[Node, Array] = {}
    for node in pairs:
        values[node], own = elementwise.apply(node, [values[arg] for arg in node.args])
        failed[node] = elementwise.anywhere(own, *(failed[x] for x in node.args if x.is_pair))

    def atoms(node: Node) -> Any:
        if not node.is_pair:
            return atoms_of(values[node], (1, length, 1))[0, :, 0].tolist()
        square = atoms_of(values[node], (1, length, length))
        square[np.broadcast_to(failed[node], square.shape)] = None
        return square[0].tolist()

    return [None if node in lost else atoms(node) for node in nodes]
