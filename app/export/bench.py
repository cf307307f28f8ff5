"""A cocotb bench for a core that raspwire compiled. It needs cocotb 2 and a simulator only.

    python NAME_bench.py            SIM picks the simulator (icarus), and WAVES=1 writes a trace

It sends the frames of NAME_vectors.json, first back to back and then with gaps and stalls, and
compares what comes out with the reference's results. The exit status is 0 only if all agree.
"""

import json
import os
import sys
from collections import deque
from fractions import Fraction
from pathlib import Path
from random import Random
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

HERE = Path(__file__).absolute()
VECTORS = HERE.with_name(HERE.stem.removesuffix("_bench") + "_vectors.json")
FORMAT_VERSION = 1

Json = dict[str, Any]
Beat = dict[str, int]
"""The ports of one bus in one transfer, by the end of their names."""


def read_vectors() -> Json:
    vectors: Json = json.loads(VECTORS.read_bytes())
    assert vectors["format_version"] == FORMAT_VERSION, f"{VECTORS} is for another bench"
    assert vectors["frames"], f"{VECTORS} holds no frames"
    return vectors


def decode(encoding: Json, word: int) -> Any:
    """The value in the low bits of `word`, for an encoding as design.json gives it."""
    word &= (1 << encoding["width"]) - 1
    match encoding["kind"]:
        case "integers":
            if encoding["low"] < 0 and word >> (encoding["width"] - 1):
                word -= 1 << encoding["width"]
            return Fraction(word, encoding["denominator"])
        case "symbols":
            return exact(encoding["values"][word])
        case "ratio":
            above, below = encoding["numerator"], encoding["denominator"]
            return decode(above, word) / decode(below, word >> above["width"])
        case "either" if word >> (encoding["width"] - 1):
            return decode(encoding["symbol"], word >> encoding["number"]["width"])
        case "either":
            return decode(encoding["number"], word)
    elements = []
    for element in encoding["elements"]:
        elements.append(decode(element, word))
        word >>= element["width"]
    return elements


def exact(value: Any) -> Any:
    if isinstance(value, dict):
        return Fraction(*value["fraction"])
    return [exact(item) for item in value] if isinstance(value, list) else value


def check_frame(design: Json, number: int, frame: Json, beats: list[Beat]) -> None:
    user = beats[-1]["tuser"]
    status = "error" if user & 1 else "limit" if user & 2 else "ok"
    assert status == frame["status"], f"frame {number}: status {status}, not {frame['status']}"
    if status == "error":
        return  # its data are unspecified
    bus, results = design["buses"]["m_axis"], []
    for beat in beats:
        count = beat["tkeep"].bit_count() // bus["keep_bits"] if bus["keep_bits"] else bus["lanes"]
        if bus["keep_bits"]:
            assert beat["tkeep"] == (1 << count * bus["keep_bits"]) - 1, f"frame {number}: tkeep"
        for lane in range(count):
            word = (beat["tdata"] >> lane * bus["stride"]) & ((1 << bus["stride"]) - 1)
            is_negative = bus["is_signed"] and (word >> (bus["width"] - 1)) & 1
            padding = (1 << bus["stride"] - bus["width"]) - 1 if is_negative else 0
            assert word >> bus["width"] == padding, f"frame {number}: wrong padding in {word:#x}"
            results.append(decode(design["result"], word))
    expected = exact(frame["results"])
    assert results == expected, f"frame {number}: got {show(results)}, not {show(expected)}"


def show(value: Any) -> str:
    return f"[{', '.join(map(show, value))}]" if isinstance(value, list) else str(value)


def read(dut: Any, port: str) -> int:
    return int(str(getattr(dut, port).value), 2)  # an X raises, whatever cocotb's settings


def drive(dut: Any, bus: str, beat: Beat) -> None:
    for name, value in beat.items():
        getattr(dut, f"{bus}_{name}").value = value


async def start(dut: Any, design: Json) -> Any:
    """Resets the core, and returns its clock."""
    if any(port["name"] == dut._name for port in design["ports"]):
        list(dut)  # asked for such a port by name, Icarus 11 gives the module
    for port in design["ports"]:
        assert len(getattr(dut, port["name"])) == port["width"], f"the width of {port['name']}"
        if port["direction"] == "input" and "_axis_" in port["name"]:
            getattr(dut, port["name"]).value = 0
    is_low = design["port_style"]["aresetn"]
    clock, reset = (dut.aclk, dut.aresetn) if is_low else (dut.clk, dut.rst)
    reset.value = int(not is_low)
    Clock(clock, 10, "ns").start(start_high=False)
    await ClockCycles(clock, 2)
    reset.value = int(is_low)
    return clock


@cocotb.test()
@cocotb.parametrize(idle_share=[0.0, 0.4])
async def frames_match_the_reference(dut: Any, idle_share: float) -> None:
    vectors, random = read_vectors(), Random(0)
    design, frames = vectors["design"], vectors["frames"]
    clock = await start(dut, design)
    pending = deque(("c_axis", beat) for beat in vectors["load"])
    pending += (("s_axis", beat) for frame in frames for beat in frame["beats"])
    fields = ["tdata", "tlast", "tuser"] + ["tkeep"] * bool(design["buses"]["m_axis"]["keep_bits"])
    offered, stalled, done, quiet = None, None, 0, 0
    beats: list[Beat] = []

    while quiet <= vectors["patience"]:
        if offered is None and pending and random.random() >= idle_share:
            offered, beat = pending.popleft()
            drive(dut, offered, beat | {"tvalid": 1})
        is_ready = random.random() >= idle_share or not design["hardware"]["flow_control"]
        dut.m_axis_tready.value = int(is_ready)
        await RisingEdge(clock)
        quiet += 1
        if offered is not None and read(dut, f"{offered}_tready"):
            drive(dut, offered, {"tvalid": 0})
            offered, quiet = None, 0
        output = None
        if read(dut, "m_axis_tvalid"):
            output = {name: read(dut, f"m_axis_{name}") for name in fields}
        assert stalled in (None, output), f"frame {done}: the output changed while stalled"
        stalled = None if is_ready else output
        if output is not None and is_ready:
            assert done < len(frames), "a beat came out after the last frame"
            beats.append(output)
            quiet = 0
            longest = max(len(frames[done]["beats"]), design["max_generated"] or 0)
            assert len(beats) <= longest, f"frame {done}: the result does not end"
            if output["tlast"]:
                check_frame(design, done, frames[done], beats)
                beats, done = [], done + 1
    assert done == len(frames), f"the core has hung after {done} of {len(frames)} frames"


def main() -> int:
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    top, simulator = read_vectors()["design"]["top"], os.environ.get("SIM", "icarus")
    runner = get_runner(simulator)
    runner.build(
        sources=[HERE.with_name(f"{top}.v")],
        hdl_toplevel=top,
        build_args=["-Wno-lint"] if simulator == "verilator" else [],
        timescale=("1ns", "1ps"),
        always=True,
    )
    tests, failures = get_results(runner.test(test_module=HERE.stem, hdl_toplevel=top))
    return int(failures > 0 or tests == 0)


if __name__ == "__main__":
    sys.exit(main())
