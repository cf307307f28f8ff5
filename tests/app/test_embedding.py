"""The examples of a core inside somebody else's design."""

import csv
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from amaranth.lib.io import SimulationPort
from amaranth.sim import Simulator

from raspwire.sim.runner import run_bench
from raspwire.sim.simulators import VerilogModel
from support.litex_bench import BAUD

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_core_works_inside_a_users_amaranth_design():
    count_bad_lines = runpy.run_path(str(EXAMPLES / "embed_amaranth.py"))["count_bad_lines"]
    assert count_bad_lines(b"(a)\n\n(()())\n") == 0
    assert count_bad_lines(b")(\n()\n((\n" + b"x" * 90 + b"\n()\n") == 3


def test_a_core_fed_from_pins_misses_no_sample():
    """Each peak is at an end of its frame, so one sample lost or doubled would move it."""
    frames = [Random(top).choices(range(40), k=256) for top in range(4)]
    frames[0][0], frames[1][-1], frames[2][-1], frames[3][0] = 250, 200, 150, 100
    widths = {"clock": ("o", 1), "sample": ("i", 8), "peak": ("o", 8)}
    pins = SimpleNamespace(**{name: SimulationPort(*port) for name, port in widths.items()})
    shown = [0]

    async def converter(context):
        for sample in [*(sample for frame in frames for sample in frame), *[0] * 20]:
            context.set(pins.sample.i, sample)
            await context.posedge(pins.clock.o)
            shown.extend({context.get(pins.peak.o)} - {shown[-1]})

    simulator = Simulator(runpy.run_path(str(EXAMPLES / "embed_pins.py"))["PeakMeter"](pins))
    simulator.add_clock(1 / 12e6)
    simulator.add_testbench(converter)
    simulator.run()
    assert shown == [0, 250, 200, 150, 100]


def run_python(*arguments, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command, environment = [sys.executable, *arguments], os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_top_that_is_fed_from_pins_builds(tmp_path):
    run_python(EXAMPLES / "embed_pins.py", folder=tmp_path)
    assert (tmp_path / "build/top.bin").stat().st_size > 100_000
    assert "PASS at 12.00 MHz" in (tmp_path / "build/top.tim").read_text()


@pytest.mark.slow
def test_a_litex_design_sorts_through_its_registers(tmp_path):
    """In a process of its own, since LiteX takes over logging. Its Verilog hangs Icarus."""
    example = f"runpy.run_path({str(EXAMPLES / 'embed_litex.py')!r})"
    run_python("-c", f"import runpy; {example}['write_design'](baud={BAUD})", folder=tmp_path)
    rows = csv.reader((tmp_path / "build/csr.csv").read_text().splitlines())
    plan = {row[1]: int(row[2], 0) for row in rows if row[0] == "csr_register"}
    plan["frames"] = [[200, 3, 77, 3], [9] * 17, [255]]
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    sources = {path.name: path.read_text() for path in tmp_path.glob("build/*/*.v")}
    run_bench(VerilogModel("top", sources), "support.litex_bench", tmp_path, "verilator")
    assert json.loads((tmp_path / "answers.json").read_text()) == [[3, 3, 77, 200], None, [255]]
