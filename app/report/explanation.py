"""Everything that a report says of a design, in no particular format."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from raspwire.compiler.design import Design
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.lower.program import lowered_values
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.report.advice import advice
from raspwire.report.costs import StatementCost, Usage, costs
from raspwire.report.machines import MachineReport
from raspwire.report.ranges import Range, proven_range
from raspwire.report.statements import Outline, Statement, outline, stage_titles
from raspwire.report.tensors import TensorRow, spans_in, tensor_rows


@dataclass(frozen=True)
class Entry:
    statement: Statement
    range: Range
    cost: StatementCost
    kernel: str

    @property
    def kind(self) -> str:
        if not self.statement.is_pair:
            return "s-op"
        return "selector" if self.range.text == "bool" else "pair values"

    @property
    def latency(self) -> int | None:
        return None if self.cost.clocks is None else self.cost.clocks[1] - self.cost.clocks[0]

    def to_json(self) -> dict[str, Any]:
        statement = self.statement
        return {
            "name": statement.label,
            "kind": self.kind,
            "file": statement.file or None,
            "line": statement.line or None,
            "source": statement.text,
            "range": self.range.text,
            "bits": self.range.bits,
            "elements": self.range.elements,
            "kernel": self.kernel,
            "obstacles": list(self.cost.obstacles),
            "loop_mhz": self.cost.loop_mhz,
            "clocks": self.cost.clocks,
            "latency": self.latency,
            "estimated": _rounded(self.cost.usage),
        }


@dataclass(frozen=True)
class Stage:
    """One pipeline. A design without feedback has one, with no title."""

    title: str
    pipeline: Design
    outline: Outline
    entries: list[Entry]
    overhead: Usage


@dataclass(frozen=True)
class Explanation:
    design: Design

    @cached_property
    def stages(self) -> list[Stage]:
        return list(map(_stage, stage_titles(self.design.program), self.design.pipelines))

    @cached_property
    def overhead(self) -> Usage:
        """The ports, guards and flow control, and whatever joins the pipelines."""
        usage = Usage()
        for stage in self.stages:
            usage.add(stage.overhead)
        if self.design.controller:
            usage.add(self.design.controller.area)
        return usage

    @cached_property
    def shares(self) -> dict[Statement, float]:
        """Of the whole core."""
        target = self.design.netlist.target
        weights = {entry.statement: entry.cost.usage.weight(target) for entry in self._entries()}
        total = sum(weights.values(), self.overhead.weight(target))
        return {statement: weight / total for statement, weight in weights.items()}

    @cached_property
    def costliest(self) -> Entry | None:
        """None if the program is no more than wires."""
        written = [e for e in self._entries() if e.statement.file and self.shares[e.statement]]
        return max(written, key=lambda entry: self.shares[entry.statement], default=None)

    @property
    def advice(self) -> list[str]:
        hardware = self.design.interface.hardware
        found = (
            advice(self.costliest.cost, hardware, self.design.netlist.target)
            if self.costliest
            else []
        )
        if found and not self.machines and (rest := 1 - sum(self.shares.values())) > 0.5:
            found.append(f"Ports, guards and control take {rest:.0%}, which no line changes much.")
        return found

    @property
    def obstructed(self) -> list[Entry]:
        """The statements that fell to the pairwise kernel."""
        return [entry for entry in self._entries() if entry.cost.obstacles]

    @property
    def loops(self) -> list[str]:
        """A sentence for each statement that has a recurrence."""
        return [
            f"The loop of {entry.statement.label} at {entry.statement.place} must close in one "
            f"clock, and by estimate allows {mhz:.0f} MHz."
            for entry in self._entries()
            if (mhz := entry.cost.loop_mhz) and entry.statement.file
        ]

    @cached_property
    def tensors(self) -> list[TensorRow]:
        """Of a model file."""
        stage = self.stages[-1]
        spans = [span for table in stage.pipeline.timetables for span in spans_in(table)]
        for entry in stage.entries:
            is_in_space = entry.cost.kernels.keys() - {"array", "in time"}
            if entry.cost.clocks and (is_in_space or not stage.pipeline.timetables):
                spans.append((entry.statement.text, *entry.cost.clocks))
        return tensor_rows(stage.pipeline.program, spans)

    @cached_property
    def machines(self) -> list[MachineReport]:
        return [
            MachineReport(table, stage.outline.owners)
            for stage in self.stages
            for table in stage.pipeline.timetables
        ]

    @property
    def rate(self) -> str:
        interface = self.design.interface
        beat = "a token" if interface.shape.is_serial else "a frame"
        beat = f"{interface.lanes} tokens" if interface.shape.is_widened else beat
        clocks = interface.clocks_per_step or interface.shape.clocks * interface.max_passes
        period = "clock" if clocks == 1 else f"{clocks} clocks"
        return f"{beat} every {period}{' or sooner' * interface.can_halt}"

    def _entries(self) -> Iterator[Entry]:
        return (entry for stage in self.stages for entry in stage.entries)

    def to_json(self) -> dict[str, Any]:
        return {
            "design_id": self.design.interface.design_id,
            "latency": self.design.interface.latency,
            "estimated": asdict(self.design.estimate),
            "statements": [
                entry.to_json() | {"stage": stage.title or None}
                for stage in self.stages
                for entry in stage.entries
            ],
            "overhead": _rounded(self.overhead),
            "machines": [machine.to_json() for machine in self.machines],
            "costliest": self.costliest and self.costliest.to_json(),
            "advice": self.advice,
            **({"tensors": [row.to_json() for row in self.tensors]} if self.tensors else {}),
        }


def _stage(title: str, pipeline: Design) -> Stage:
    program = pipeline.program
    parts = outline(program)
    cost = costs(pipeline, parts)
    netlist = pipeline.netlist
    reducer = KernelChooser(Builder(program.problem), netlist.hardware, netlist.target)
    values = lowered_values(program, reducer, in_time=bool(pipeline.timetables))
    users: dict[Statement, list[Statement]] = {statement: [] for statement in parts.statements}
    for statement in parts.statements:
        for operand in statement.operands:
            users[operand].append(statement)
    ranges = (proven_range(filter(None, map(values.get, s.results))) for s in parts.statements)
    pairs = zip(parts.statements, ranges, strict=True)
    entries = [Entry(s, within, cost[s], _kernel(s, users, cost)) for s, within in pairs]
    return Stage(title, pipeline, parts, entries, cost[None].usage)


def _kernel(
    statement: Statement,
    users: dict[Statement, list[Statement]],
    cost: dict[Statement | None, StatementCost],
) -> str:
    """A selector has no kernel of its own, so it is shown with the nearest one that it feeds."""
    own = cost[statement]
    if own.kernels:
        return _listed(own)
    if not statement.file:
        return "built in"
    if all(node.op is Op.TOKEN for node in statement.results):
        return "wires"
    has_logic = own.usage != Usage()
    if has_logic and not statement.is_pair:
        return "logic"
    reached = [statement]
    for operand in reached:
        for user in users[operand]:
            if cost[user].kernels or (cost[user].usage != Usage() and not user.is_pair):
                return f"{_listed(cost[user]) or 'logic'}, in {user.label}"
            if user not in reached:
                reached.append(user)
    return "logic" if has_logic else "wires"


def _listed(cost: StatementCost) -> str:
    counted = sorted(cost.kernels.items())
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in counted)


def _rounded(usage: Usage) -> dict[str, float]:
    return {kind: round(amount, 2) for kind, amount in asdict(usage).items()}
