"""Shares out a pipeline's kernels, clocks and estimated area among the statements."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from raspwire.compiler.cells.logic import Rom
from raspwire.compiler.design import Design
from raspwire.compiler.ir.terms import PRODUCTS
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.netlist.cells import cell_of, is_wiring
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.schedule.streams import edge
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area
from raspwire.report.statements import Outline, Statement

_KERNELS: dict[object, str] = {
    WordOp.REDUCE: "pairwise",
    WordOp.SORT: "sort",
    WordOp.MERGE_SORT: "merge sort",
    WordOp.BUBBLE: "partial sort",
    WordOp.TALLY: "key table",
    WordOp.RECALL: "key table",
    WordOp.TOTAL: "group total",
    WordOp.SEGMENT_SCAN: "segmented scan",
    WordOp.SCATTER: "scatter",
    WordOp.GATHER: "gather",
    WordOp.SCAN: "scan",
    WordOp.RECUR: "recurrence (outside RASP)",
    WordOp.FINAL: "frame value",
    WordOp.DIV: "divider",
    WordOp.REM: "divider",
    WordOp.MUL: "multiplier",
    WordOp.TABLE: "ROM",
    WordOp.PARAMETER: "parameter",
}
_PARTS = {
    "key table": ("scan", "segmented scan", "shift", "gather"),
    "partial sort": ("gather",),
    "array": ("in time",),
    "window": ("shift", "gather"),
}
"""What each of these is built with, and so goes without saying."""


@dataclass
class Usage:
    """A RAM or a DSP block that statements share is split between them."""

    luts: float = 0
    ffs: float = 0
    brams: float = 0
    dsps: float = 0

    def add(self, area: "Area | Usage", share: float = 1) -> None:
        self.luts += share * area.luts
        self.ffs += share * area.ffs
        self.brams += share * area.brams
        self.dsps += share * area.dsps

    def weight(self, target: Target) -> float:
        """In LUTs: a block RAM takes its share of the chip, a DSP block the logic it replaces."""
        has = target.resources
        blocks = self.brams * has.luts / has.brams + self.dsps * target.dsp_bits**2
        return self.luts + self.ffs + blocks


@dataclass
class StatementCost:
    kernels: Counter[str] = field(default_factory=Counter)
    obstacles: dict[str, None] = field(default_factory=dict)
    """Why it has the pairwise kernel and not a cheaper one."""
    usage: Usage = field(default_factory=Usage)
    waiting: Usage = field(default_factory=Usage)
    """The part of `usage` that is delay lines."""
    loop_mhz: float | None = None
    """The clock that its slowest recurrence allows."""
    clocks: tuple[int, int] | None = None
    """After a token has gone in: when the operands are there, and when the result is."""


def costs(pipeline: Design, program: Outline) -> dict[Statement | None, StatementCost]:
    """Under None is what no statement owns: the ports, guards and flow control."""
    netlist = pipeline.netlist
    found: dict[Statement | None, StatementCost] = {
        key: StatementCost() for key in [*program.statements, None]
    }
    owner = {word: program.owners.get(word.origin) for word in netlist.cells}
    for word in pipeline.module.words:
        if kernel := _kernel(word):
            found[program.owners.get(word.origin)].kernels[kernel] += 1
    for table in pipeline.timetables:
        for term in table.layout.work.tensors.terms:
            if term.args:
                kernel = "array" if term.op in PRODUCTS else "in time"
                found[program.owners.get(term.origin)].kernels[kernel] = 1
    for origin, kernel, obstacle in pipeline.module.remarks:
        cost = found[program.owners.get(origin)]
        if obstacle is None and cost.kernels:
            cost.kernels[kernel] = 1
        elif obstacle and kernel in cost.kernels:
            cost.obstacles[obstacle] = None
    for cost in found.values():
        for kernel in _PARTS.keys() & cost.kernels.keys():
            cost.kernels[kernel] = 1
            for part in _PARTS[kernel]:
                cost.kernels.pop(part, None)

    for word, mhz in sorted(netlist.loop_mhz.items(), key=lambda loop: -loop[1]):
        found[owner[word]].loop_mhz = round(mhz, 1)

    found[None].usage.add(netlist.shell_area)
    for word, area in netlist.cell_areas.items():
        found[owner[word]].usage.add(area)
    for products in netlist.multipliers:
        for product in products:
            found[owner[product]].usage.add(Area(dsps=1), 1 / len(products))

    # A delay line is there for whoever reads its end.
    readers: dict[Word, dict[int, Statement | None]] = defaultdict(dict)
    for cell, edges in netlist.edges.items():
        for operand in edges:
            taps, tap = readers[operand.source], netlist.tap(cell, operand)
            taps[tap] = taps.get(tap) or owner[cell] or owner[operand.source]
    for delay in netlist.delays:
        area = delay.area(netlist.target)
        for source, _, end in delay.stretches:
            reader = readers[source][min(tap for tap in readers[source] if tap >= end)]
            cost, share = found[reader], netlist.sites[source].width / delay.width
            cost.usage.add(area, share)
            cost.waiting.add(area, share)

    owned: dict[Statement, list[Word]] = defaultdict(list)
    for word, statement in owner.items():
        if statement and _is_timed(netlist, word):
            owned[statement].append(word)
    for statement, words in owned.items():
        # Whoever reads the length is charged with the wait for it, which no statement owns.
        waits = any(operand.name == "length" for operand in statement.operands)
        operands = [
            arg
            for word in words
            for arg in word.args
            if owner[arg] is not statement and _is_timed(netlist, arg) and (owner[arg] or not waits)
        ]
        found[statement].clocks = _clocks(netlist, words, operands)
    return found


def _kernel(word: Word) -> str | None:
    if is_wiring(word) or (word.op is WordOp.TABLE and not isinstance(cell_of(word), Rom)):
        return None
    if word.op is WordOp.GATHER and word.attr[0] == word.attr[1]:
        return "shift"
    return _KERNELS.get(word.op)


def _is_timed(netlist: Netlist, word: Word) -> bool:
    return edge(word).source in netlist.times


def _clocks(netlist: Netlist, words: list[Word], operands: list[Word]) -> tuple[int, int]:
    def ready(word: Word) -> int:
        source, offset = edge(word)
        return netlist.times[source] + offset

    starts = [netlist.start(word) for word in words if word in netlist.times]
    latest = netlist.times[netlist.streams.output]
    first = max(0, min([max(map(ready, operands), default=0), *starts]))
    last = max(first, *map(ready, words))
    return 1 + min(first, latest), 1 + min(last, latest)  # 1 for the input register
