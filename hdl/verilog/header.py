"""The comment that opens a core: where it comes from, and how to drive it."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from math import prod
from typing import assert_never

from raspwire.compiler.design import Design
from raspwire.compiler.graph.encoding import Either, Encoding, Integers, Ratio, Symbols, Tuples
from raspwire.compiler.interface.port_style import Lanes, PortStyle
from raspwire.compiler.interface.ports import Interface

_COLUMNS, _MARGIN = 100, 17
_MOST_LISTED = 32
# Users' text is shown only in quotes, and only where it can be no macro or end of a comment. A
# line that began with a word such as "synthesis" would be a directive.
_PLAIN_SYMBOL = re.compile(r"[\w.+-]{0,24}|[ !#-\[\]-_a-~]", re.ASCII)


def header(design: Design, style: PortStyle) -> str:
    lines = [f"// raspwire design {design.interface.design_id}"]
    for section in _about(design), _ports(design.interface, style), [_NAMES]:
        lines.append("//")
        for title, text in section:
            first, later = f"// {title:{_MARGIN - 3}}", f"{'//':{_MARGIN}}"
            lines += textwrap.wrap(text, _COLUMNS, initial_indent=first, subsequent_indent=later)
    return "\n".join([*lines, "", ""])


_NAMES = (
    "Nets",
    "NAME_sK holds the s-op NAME at stage K, which is K clocks after the input register. "
    "NAME_operation_sK helps to compute it, and lineN stands in for a name.",
)


def _about(design: Design) -> Iterator[tuple[str, str]]:
    interface, estimate = design.interface, design.estimate
    problem, shape = interface.problem, interface.shape
    yield "Source", f"The program '{_plain(design.program.name)}', compiled by raspwire"
    longest = "or more" if problem.is_endless else f"to {problem.max_len}"
    guards = "Others are flagged" if interface.hardware.checked else "Others must not be sent"
    yield "Frames", f"{problem.min_len} {longest} tokens. {guards}."
    beat = "A token" if shape.lanes == 1 else f"A beat of up to {shape.lanes} tokens"
    rate = f"{beat} every " + ("clock" if shape.clocks == 1 else f"{shape.clocks} clocks")
    if interface.max_generated is not None:
        rate += f", then up to {interface.max_generated} results"
        rate += f", {interface.clocks_per_step} clocks apart"
    yield "Rate", rate + f", for each of {interface.max_passes} passes" * (interface.max_passes > 1)
    span = "a beat to its result"
    if interface.max_generated is not None:
        span = "the last beat of a prompt to the first result"
    elif interface.max_passes > 1 or interface.emit:
        span = "the last beat of a frame to its last result at most"
    yield "Latency", f"{interface.latency} clocks from {span}, when nothing stalls"
    yield (
        "Estimate",
        f"{estimate.luts} LUTs, {estimate.ffs} flip-flops, {estimate.brams} block RAMs and "
        f"{estimate.dsps} DSP blocks at {estimate.mhz:.0f} MHz on {interface.hardware.family}",
    )


def _ports(interface: Interface, style: PortStyle) -> Iterator[tuple[str, str]]:
    clock, reset = ("aclk", "aresetn") if style.aresetn else ("clk", "rst")
    level = "low" if style.aresetn else "high"
    yield f"{clock}, {reset}", f"The reset is synchronous and active {level}. It drops all frames."
    buses = style.buses(interface)
    yield "s_axis", "AXI4-Stream of tokens. A frame is a packet, and ends with tlast."
    yield from _payload(buses["s_axis"], interface.problem.vocabulary.encoding)
    stalls = "" if interface.hardware.flow_control else " It never waits for tready."
    yield "m_axis", f"AXI4-Stream of results: a packet for each frame, in order.{stalls}"
    yield from _payload(buses["m_axis"], interface.result)
    limit = " Bit 1: the step limit was reached." * (interface.user_width > 1)
    yield "  tuser", f"At tlast. Bit 0: the frame is flagged, and its data mean nothing.{limit}"
    if interface.parameters:
        yield "c_axis", "AXI4-Stream of parameters: one packet, an element a beat, row-major."
    for parameter in interface.parameters:
        element = _meaning(Integers(parameter.low, parameter.high, 1 << parameter.frac_bits))
        yield "  tdata", f"'{_plain(parameter.name)}': {prod(parameter.shape)} x {element}"


def _payload(lanes: Lanes, encoding: Encoding) -> Iterator[tuple[str, str]]:
    text = _meaning(encoding)
    if lanes.stride > lanes.width:
        text += f"; {'sign-extended' if lanes.is_signed else 'padded with zeros'} to {lanes.stride}"
    yield "  tdata", f"{lanes.lanes} lanes, the first lowest, each of " * (lanes.lanes > 1) + text
    if lanes.keep_bits:
        yield "  tkeep", f"{_bits(lanes.keep_bits)} for each lane, set if it holds a value"


def _meaning(encoding: Encoding) -> str:
    match encoding:
        case Integers(low, high, denominator):
            text = f"an integer in {low}..{high}" + " in two's complement" * (low < 0)
            text += f", over {denominator}" * (denominator > 1)
        case Symbols(values):
            text = f"one of {len(values)} symbols, numbered as in design.json"
            if len(values) <= _MOST_LISTED and all(_PLAIN_SYMBOL.fullmatch(str(v)) for v in values):
                shown = (f'"{value}"' if isinstance(value, str) else value for value in values)
                text = ", ".join(f"{code} = {value}" for code, value in enumerate(shown))
        case Ratio(numerator, denominator):
            text = f"a numerator ({_meaning(numerator)}), and above it a denominator "
            text += f"({_meaning(denominator)})"
        case Either(number, symbol):
            text = f"from the lowest, a number ({_meaning(number)}), a symbol "
            text += f"({_meaning(symbol)}), and a bit that is set if the symbol is meant"
        case Tuples(elements):
            alike = [f"{len(list(same))} x ({_meaning(e)})" for e, same in groupby(elements)]
            text = f"a vector of {len(elements)} elements, laid out as in design.json"
            text = f"from the lowest, {', '.join(alike)}" if len(alike) <= _MOST_LISTED else text
        case _:
            assert_never(encoding)
    return f"{_bits(encoding.width)}: {text}"


def _bits(count: int) -> str:
    return f"{count} bit" + "s" * (count != 1)


def _plain(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)[:60]
