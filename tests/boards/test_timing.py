"""The reported clock counts what nextpnr leaves untimed."""

import json
import re
import subprocess

import pytest

from raspwire.boards.families import flow_of
from raspwire.boards.folder import Build
from raspwire.boards.routing import REPORT, route_core
from support.builds import built


def sdf(cells, wires):
    """Each register has 0.5 ns from its clock and 0.25 of setup, and each wire takes 1 ns."""
    lines = [f"(INTERCONNECT {a} {b} (1:2:1000) (1:2:1000))" for a, b in map(str.split, wires)]
    for name, kind in cells.items():
        lines += [f'(CELLTYPE "{kind}")', f"(INSTANCE {name})"]
        if kind == "DFF":
            lines.append("(IOPATH CLK Q (1:2:500) (1:2:500))")
            lines.append("(SETUPHOLD (posedge D) (posedge CLK) (1:2:250) (0:0:900))")
    return "\n".join(lines).encode()


@pytest.mark.parametrize(
    ("kind", "into", "out_of", "ns"),
    [
        ("MULT18X18", "A3", "DOUT7", 0.5 + 1 + 4.8 + 1 + 0.25),
        ("LUT4", "I3", "F", 0.5 + 1 + 0.625 + 1 + 0.25),
        ("DP", "ADB4", "DOB0", 3.46 + 1 + 0.25),
    ],
)
def test_gowin_cells_that_nextpnr_gives_no_delay_are_timed(kind, into, out_of, ns):
    cells = {"a\\$1": "DFF", "block": kind, "b": "DFF"}
    files = {"delays.sdf": sdf(cells, [f"a\\$1/Q block/{into}", f"block/{out_of} b/D"])}
    assert flow_of("gowin").retiming.least_period(files, []) == pytest.approx(1.25 * ns)


@pytest.mark.parametrize(
    ("kind", "mode", "speed", "mhz"),
    [
        ("DP16KD", "NORMAL", "6", 212),
        ("DP16KD", "NORMAL", "8", 271),
        ("DP16KD", "READBEFOREWRITE", "6", 155),
        ("MULT18X18D", "NORMAL", "6", 287),
    ],
)
def test_an_ecp5s_hard_blocks_cap_its_clock(kind, mode, speed, mhz):
    cells = {"block": {"type": kind, "parameters": {"WRITEMODE_B": mode}}}
    files = {"blocks.json": json.dumps({"modules": {"top": {"cells": cells}}}).encode()}
    assert round(1000 / flow_of("ecp5").retiming.least_period(files, ["--speed", speed])) == mhz


@pytest.mark.slow
def test_a_multiplier_with_both_its_registers_is_not_reported_at_500_mhz():
    pins = [f".{p}{at}({p.lower()}[{at}])" for p in "ABP" for at in range(4)]
    registers = [f'.REG_{name}_CLK("CLK0")' for name in ("INPUTA", "INPUTB", "OUTPUT")]
    verilog = f"""module core(input clk, input [3:0] a, b, output [3:0] p);
      MULT18X18D #({", ".join(registers)}) block (.CLK0(clk), .CE0(1'b1), {", ".join(pins)});
    endmodule"""
    routed = route_core(verilog, "core", "ecp5")
    (nextpnrs,) = json.loads(routed.files[REPORT])["fmax"].values()
    assert round(routed.fmax_mhz) == 287 < nextpnrs["achieved"]


@pytest.mark.slow
@pytest.mark.parametrize("result", ["x * y + x", "x * y // 4096 * (x - 2000)"])
def test_an_ice40s_clock_is_no_higher_than_icetimes(tmp_path, result):
    (tmp_path / "a.py").write_text(
        "import raspwire as rw\n"
        'x = rw.tokens\ny = rw.aggregate(rw.select(rw.indices, rw.indices - 1, "=="), x)\n'
        f'result = rw.program({result}, vocab="0..4095", max_len=4)\n'
    )
    built(tmp_path / "out", tmp_path / "a.py", "--clock", 36)
    record = Build.open(tmp_path / "out").record
    subprocess.run(["icepack", "-u", "out/top.bin", "top.asc"], cwd=tmp_path, check=True)
    said = subprocess.check_output(["icetime", "-d", "up5k", "-P", "sg48", "top.asc"], cwd=tmp_path)
    icetimes = float(re.search(rb"\(([\d.]+) MHz\)", said)[1])
    assert record.resources.dsps and 0.9 * icetimes < record.fmax_mhz <= icetimes
