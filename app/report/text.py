"""A report for the terminal."""

import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING

from raspwire.compiler.target.chips import RESOURCE_NAMES
from raspwire.report.costs import Usage
from raspwire.report.explanation import Entry, Explanation
from raspwire.report.statements import printable
from raspwire.report.tensors import TENSOR_HEADINGS, TensorRow

if TYPE_CHECKING:
    from raspwire.report.routed import RoutedFigures

_WIDTH, _BAR = 100, 20
_HEADINGS = ["name", "kind", "range", "bits", "kernel", "latency", "LUTs", "FFs", "BRAMs", "DSPs"]
_WORD_COLUMNS = {0, 1, 2, 4}


def as_text(explanation: Explanation, routed: "RoutedFigures | None" = None) -> str:
    design = explanation.design
    interface, estimate = design.interface, design.estimate
    lines = [
        f"{printable(design.program.name)}, design {interface.design_id}: {explanation.rate}, "
        f"latency {interface.latency} clocks",
        f"Estimated for {interface.hardware.family}, before synthesis: {estimate.mhz:.0f} MHz",
        "",
        *_table(explanation),
    ]
    lines += ["", *_tensors(explanation.tensors)] if explanation.tensors else []
    lines += ["", *explanation.loops] if explanation.loops else []
    lines += [line for machine in explanation.machines for line in ("", *machine.lines())]
    if entry := explanation.costliest:
        statement = entry.statement
        share = explanation.shares[statement]
        lines += ["", f"Costliest: {statement.label} at {statement.place}, {share:.0%} of the core"]
        lines += _points(explanation.advice)
    for entry in explanation.obstructed:
        lines += ["", f"Why {entry.statement.label} at {entry.statement.place} is pairwise:"]
        lines += _points(entry.cost.obstacles)
    return "\n".join([*lines, *(_routed(routed) if routed else [])])


def _points(sentences: Iterable[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False
    )
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence, 400))]


def amounts(usage: Usage) -> list[str]:
    """LUTs, flip-flops, block RAMs and DSP blocks, with a dash for none."""
    luts, ffs, brams, dsps = astuple(usage)
    whole = [f"{amount:,.0f}" for amount in (luts, ffs)]
    shown = [*whole, *(f"{round(amount, 1):g}" for amount in (brams, dsps))]
    return ["-" if text == "0" else text for text in shown]


def width_text(entry: Entry) -> str:
    bits, elements = entry.range.bits, entry.range.elements
    return f"{elements} x {bits}" if elements > 1 else str(bits)


def _table(explanation: Explanation) -> Iterator[str]:
    """Each source line stands above the rows that it gives."""
    rows: list[list[str] | str] = [_HEADINGS]
    for stage in explanation.stages:
        rows += [f"[{stage.title}]"] if stage.title else []
        heading = ""
        for entry in stage.entries:
            statement = entry.statement
            previous, heading = heading, f"{statement.place}: {statement.text}"
            if statement.file and heading != previous:
                rows.append(printable(heading, _WIDTH - 3))
            latency = "-" if entry.latency is None else str(entry.latency)
            facts = [entry.kind, entry.range.text, width_text(entry), entry.kernel, latency]
            name = printable(statement.label, 28)
            rows.append([f"  {name}", *facts, *amounts(entry.cost.usage)])
    estimate, blank = explanation.design.estimate, [""] * 5
    total = Usage(estimate.luts, estimate.ffs, estimate.brams, estimate.dsps)
    shared = "array, ports, control" if explanation.machines else "ports, control"
    rows.append([shared, *blank, *amounts(explanation.overhead)])
    rows.append(["total", *blank, *amounts(total)])
    widths = [max(map(len, c)) for c in zip(*(r for r in rows if isinstance(r, list)), strict=True)]
    for row in rows:
        yield row if isinstance(row, str) else _aligned(row, widths)


def _tensors(tensors: Sequence[TensorRow]) -> Iterator[str]:
    rows = [TENSOR_HEADINGS, *([printable(x.error.tensor, 36), *x.cells] for x in tensors)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    bars = ["1e-6 to 10%", *("#" * round(_BAR * x.length) for x in tensors)]
    for row, bar in zip(rows, bars, strict=True):
        yield f"{_aligned(row, widths, {0})}  {bar}".rstrip()


def _aligned(
    row: Sequence[str], widths: Sequence[int], words: Container[int] = _WORD_COLUMNS
) -> str:
    return "  ".join(
        cell.ljust(width) if column in words else cell.rjust(width)
        for column, (cell, width) in enumerate(zip(row, widths, strict=True))
    )


def _routed(routed: "RoutedFigures") -> Iterator[str]:
    yield ""
    yield (
        f"Routed for {routed.board}, link included: clock {routed.clock_mhz:.4g} MHz, "
        f"Fmax {routed.fmax_mhz:.1f} MHz"
    )
    for kind, (used, available) in routed.chip.items():
        if available:
            yield f"  {used:,} of {available:,} {RESOURCE_NAMES[kind]} ({used / available:.0%})"
    yield "Critical path, traced by the names of its signals:"
    for segment in routed.path:
        where = ", ".join(filter(None, (statement.place for statement in segment.statements)))
        total = segment.logic_ns + segment.routing_ns
        yield f"  {total:5.2f} ns  {segment.owner}{where and ' at '}{where} ({segment.signal})"
