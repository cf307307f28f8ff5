"""What a build adds to a report: the use of the chip, and the critical path in source lines."""

import json
import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from raspwire.boards.folder import Build
from raspwire.boards.routing import REPORT, PathStep, critical_path
from raspwire.compiler.target.chips import RESOURCE_NAMES
from raspwire.hdl.naming import signal_name, without_stage
from raspwire.report.explanation import Explanation
from raspwire.report.statements import Statement, printable

_IN_CORE = "socket.core."


@dataclass(frozen=True)
class Segment:
    """Neighbouring steps of the critical path that belong to the same thing."""

    owner: str
    statements: tuple[Statement, ...]
    """Those after which its signals may be named."""
    signal: str
    logic_ns: float = 0
    routing_ns: float = 0


@dataclass(frozen=True)
class RoutedFigures:
    board: str
    clock_mhz: float
    fmax_mhz: float
    chip: dict[str, tuple[int, int]]
    """For each resource, (used, available), the link included."""
    path: list[Segment]

    def to_json(self) -> dict[str, Any]:
        return {
            "board": self.board,
            "clock_mhz": self.clock_mhz,
            "fmax_mhz": self.fmax_mhz,
            "resources": {kind: used for kind, (used, _) in self.chip.items()},
            "available": {kind: available for kind, (_, available) in self.chip.items()},
            "critical_path": [
                {
                    "owner": segment.owner,
                    "places": [statement.place for statement in segment.statements],
                    "signal": segment.signal,
                    "logic_ns": round(segment.logic_ns, 3),
                    "routing_ns": round(segment.routing_ns, 3),
                }
                for segment in self.path
            ],
        }


def routed_figures(build: Build, explanation: Explanation) -> RoutedFigures:
    record, board = build.record, build.board()
    used, available = asdict(record.resources), asdict(board.part.resources)
    chip = {kind: (used[kind], available[kind]) for kind in RESOURCE_NAMES}
    path = trace(critical_path(json.loads(build.read(REPORT))), explanation)
    return RoutedFigures(board.name, record.clock_mhz, record.fmax_mhz, chip, path)


def trace(steps: list[PathStep], explanation: Explanation) -> list[Segment]:
    """By name: synthesis names each cell after a signal beside it, and we name the signals."""
    names = _signal_owners(explanation)
    path: list[Segment] = []
    for step in steps:
        segment = _segment(step.name, names)
        # nextpnr's own cells lead into and out of the carry chain that they follow.
        is_glue = step.name.startswith("$nextpnr")
        if path and (is_glue or _same_owner(path[-1], segment)):
            segment = path.pop()
        if step.kind == "routing":
            path.append(replace(segment, routing_ns=segment.routing_ns + step.nanoseconds))
        else:
            path.append(replace(segment, logic_ns=segment.logic_ns + step.nanoseconds))
    return path


def _same_owner(a: Segment, b: Segment) -> bool:
    return (a.owner, a.statements) == (b.owner, b.statements)


def _signal_owners(explanation: Explanation) -> dict[str, dict[Statement, None]]:
    names: dict[str, dict[Statement, None]] = {}
    for stage in explanation.stages:
        for cell in stage.pipeline.netlist.cells:
            owners = names.setdefault(signal_name(cell), {})
            if statement := stage.outline.owners.get(cell.origin):
                owners[statement] = None
    return names


def _segment(cell: str, names: dict[str, dict[Statement, None]]) -> Segment:
    # What synthesis appends starts with "$", "[" or the name of a primitive.
    signal = re.split(r"(?<!^)(?<!\.)\$|\[|_(?:SB|TRELLIS|CCU2C|LUT4|DP16KD|MULT18X18D)_", cell)[0]
    if not signal.startswith(_IN_CORE):
        owner = "link" if signal.startswith(("link.", "socket.")) else "unnamed logic"
        return Segment(owner, (), printable(signal, 60))
    leaf = signal.rpartition(".")[2]
    owners = names.get(leaf) or names.get(without_stage(leaf))
    if not owners:
        return Segment("ports, control or memory", (), printable(leaf, 60))
    label = " or ".join(dict.fromkeys(statement.label for statement in owners))
    return Segment(printable(label, 60), tuple(owners), leaf)
