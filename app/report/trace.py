"""Every named value of a program on one frame."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import to_python
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import (
    Frame,
    Generation,
    Loop,
    Outcome,
    ParameterValues,
    Program,
)
from raspwire.compiler.reference import evaluate, feedback, node_values
from raspwire.compiler.traversal import post_order
from raspwire.flags import Flag
from raspwire.frames import Answer
from raspwire.report.page import trace_fragment
from raspwire.report.samples import Sample, Shown, sample_of
from raspwire.report.statements import BUILT_IN, printable

_MOST_ROUNDS = 12
"""In a notebook."""


@dataclass(frozen=True, eq=False, repr=False)
class NamedValues(Mapping[str, Any]):
    """By name, a value for each position; for a selector, a row of keys for each query.

    What fails, and what is computed from that, is None in place of the whole list.
    """

    _frame: Frame
    _shown: Mapping[str, Shown]
    _notes: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        _, is_pair, atoms = self._shown[name]
        if atoms is None:
            return None
        return [list(map(to_python, x)) if is_pair else to_python(x) for x in atoms]

    def __iter__(self) -> Iterator[str]:
        return iter(self._shown)

    def __len__(self) -> int:
        return len(self._shown)

    def __repr__(self) -> str:
        sample = self._sample()
        rows = [[label, *cells] for label, cells in sample.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for label, *cells in rows
        ]
        for heat_map in sample.heat_maps:
            lines.append(f"{heat_map.label}, a row for each query:")
            marks = (" ".join(".#"[cell[0] > 0] for cell in row) for row in heat_map.cells)
            lines += [f"  {row}" for row in marks]
        return "\n".join([*lines, *sample.notes])

    def _sample(self) -> Sample:
        return sample_of(self._frame, list(self._shown.values()), self._notes)


@dataclass(frozen=True, eq=False, repr=False)
class FrameTrace(NamedValues):
    answer: Answer
    rounds: Sequence[NamedValues]
    """Each pass of a loop; or a generation's last step, whose positions are all the steps."""

    @property
    def output(self) -> Any:
        return self.answer.output

    @property
    def flag(self) -> Flag | None:
        return self.answer.flag

    @property
    def _verdict(self) -> str:
        if self.answer.flag is not None:
            return printable(f"Flagged: {self.answer.flag}", 400)
        limit = ", having run out of steps" * (self.answer.status == "limit")
        return f"Gives {printable(repr(self.output))}{limit}"

    def __repr__(self) -> str:
        rounds = [f"Round {at}:\n{values!r}" for at, values in enumerate(self.rounds)]
        return "\n".join([super().__repr__(), *rounds, self._verdict])

    def _repr_html_(self) -> str:
        samples = [values._sample() for values in (self, *self.rounds[:_MOST_ROUNDS])]
        return trace_fragment(self._verdict, samples, len(self.rounds[_MOST_ROUNDS:]))


def traced(
    program: Program, frame: Frame, parameters: ParameterValues | None, answer: Answer
) -> FrameTrace:
    if not program.problem.admits(frame):
        return FrameTrace(frame, {"tokens": Shown("tokens", False, list(frame))}, [], answer, [])
    start = replace(program, feedback=None)
    rounds = [
        NamedValues(state, *_values(body, state, parameters))
        for body, state in _rounds(program, evaluate(start, [frame], parameters), parameters)
    ]
    # The variables of a source that --generate repeats are those of its step.
    is_shared = program.feedback and program.feedback.programs[0].variables is program.variables
    own = replace(start, variables={}) if is_shared else start
    return FrameTrace(frame, *_values(own, frame, parameters), answer, rounds)


def _rounds(
    program: Program, starts: list[Outcome], parameters: ParameterValues | None
) -> list[tuple[Program, Frame]]:
    seen: list[tuple[Program, Frame]] = []

    def run(body: Program, frames: Sequence[Frame]) -> list[Outcome]:
        if program.feedback and body is program.feedback.programs[0]:
            seen.extend((body, list(frame)) for frame in frames if body.problem.admits(frame))
        return evaluate(body, frames, parameters)

    match program.feedback:
        case Generation() as generation:
            feedback.generate(generation, starts, run)
            return seen[-1:]
        case Loop() as loop:
            feedback.repeat(loop, starts, run)
    return seen


def _values(
    program: Program, frame: Frame, parameters: ParameterValues | None
) -> tuple[dict[str, Shown], list[str]]:
    named, notes = _named(program), []
    try:
        values = node_values(program, frame, list(named.values()), parameters)
    except LimitError:
        named = {name: node for name, node in named.items() if not node.is_pair}
        values = node_values(program, frame, list(named.values()), parameters)
        notes.append("The frame is too long for its selectors to be kept.")
    pairs = zip(named.items(), values, strict=True)
    shown = {name: Shown(printable(name), node.is_pair, atoms) for (name, node), atoms in pairs}
    return {"tokens": Shown("tokens", False, list(frame))} | shown, notes


def _named(program: Program) -> dict[str, Node]:
    """Operands first. A name that several s-ops had goes to the variable that still has it, or else
    to the last; the others are `name#1` and so on."""
    unknown: set[Node] = set()
    nodes = post_order([*program.variables.values(), program.output], lambda node: node.args)
    for node in nodes:
        is_unloaded = node.op is Op.PARAMETER and node.attr[0] not in program.parameters
        if is_unloaded or not unknown.isdisjoint(node.args):
            unknown.add(node)
    variables = {name: node for name, node in program.variables.items() if node not in unknown}
    elements = {x for node in variables.values() if node.op is Op.PACK for x in node.args}
    held = {node for node in variables.values() if node.name in variables} | elements
    others = [node for node in nodes if node.name and node not in held and node not in unknown]
    others = [node for node in others if not BUILT_IN.fullmatch(str(node.name))]
    found = {str(node.name): node for node in others} | variables
    counts = Counter[str]()
    for node in others:
        if found[name := str(node.name)] is not node:
            counts[name] += 1
            found[f"{name}#{counts[name]}"] = node
    place = {node: at for at, node in enumerate(nodes)}
    return dict(sorted(found.items(), key=lambda item: place[item[1]]))
