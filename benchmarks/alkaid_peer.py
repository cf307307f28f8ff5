"""raspwire beside alkaid: each side's Verilog is checked, and judged at its best setting."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from alkaid.codegen import RTLModel
from alkaid.trace.pipeline import to_pipeline
from flow import checked, markdown, note, route, score

import raspwire as rw

PEER = "alkaid 0.8.2"

BENCH = """
module bench;
  reg clk = 0; reg [{width}-1:0] vectors [0:{count}-1]; integer at = 0;
  peer dut(.clk(clk), .model_inp(vectors[at % {count}]), .model_out());
  initial $readmemh("vectors.hex", vectors);
  always #1 clk = !clk;
  always @(posedge clk) begin
    $display("out %h", dut.model_out); at <= at + 1;
    if (at > {count} + 100) $finish;
  end
endmodule
"""


def _packed(values, formats):
    """`formats` has alkaid's rows of sign, integer and fraction bits."""
    word, start = 0, 0
    for value, (sign, whole, fraction) in zip(values.flat, formats.T.tolist(), strict=True):
        width = sign + whole + fraction
        word |= int(value * 2.0**fraction) % (1 << width) << start
        start += width
    return word


def peer_verilog(logic, inputs, outputs, stages):
    """Once it has given `outputs`, one each clock, under Icarus."""
    # The flow puts a register on each port, so alkaid need not pay for its own.
    pipeline = to_pipeline(logic, stages, verbose=False, reg_inp=False, reg_out=False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        RTLModel(pipeline, folder, "peer", ternary_fuse=False).write()
        verilog = "\n".join(path.read_text() for path in sorted((folder / "src").rglob("*.v")))
        vectors = "\n".join(f"{_packed(frame, logic.inp_kifs):x}" for frame in inputs)
        bench = BENCH.format(width=logic.inp_kifs.sum(), count=len(inputs))
        (folder / "vectors.hex").write_text(vectors)
        (folder / "bench.v").write_text(verilog + bench)
        subprocess.run(["iverilog", "-g2012", "-s", "bench", "bench.v"], cwd=folder, check=True)
        log = subprocess.check_output(["vvp", "-n", "a.out"], cwd=folder, text=True)
    words = " ".join(re.findall(r"out 0*(\w+)", log))
    if " ".join(f"{_packed(frame, logic.out_kifs):x}" for frame in outputs) not in words:
        sys.exit("alkaid's circuit is wrong")
    return verilog


def peer_designs(logic, inputs, outputs, stage_counts):
    return {
        f"`n_stages={stages}`": peer_verilog(logic, inputs, outputs, stages)
        for stages in stage_counts
    }


def our_designs(program, clocks):
    def verilog(mhz):
        hardware = rw.Hardware(
            "all", clock_mhz=mhz, checked=False, flow_control=False, multipliers=0
        )
        return checked(program, hardware, "ours").verilog

    return {f"`--clock {mhz}`": verilog(mhz) for mhz in clocks}


def _best(designs, top, seeds):
    """The first seed picks the setting, which is then routed with all."""
    scores = {}
    for setting, verilog in designs.items():
        design = route(verilog, top, seeds=seeds[:1], dsps=False)
        scores[setting] = score(design)
        note(f"{setting}: {design}, score {scores[setting]:.2f}")
    setting = max(scores, key=scores.get)
    return setting, route(designs[setting], top, seeds=seeds, dsps=False)


def compared(work, tokens, theirs, ours, seeds=(1,)):
    """A row for each side. `theirs` and `ours` hold Verilog by setting, of `tokens` each clock."""
    sides = {PEER: _best(theirs, "peer", seeds), "raspwire": _best(ours, "ours", seeds)}
    rows = []
    for who, (setting, design) in sides.items():
        ratio = score(design) / score(sides[PEER][1])
        figures = f"{design.mhz:.0f}", f"{tokens * score(design):.1f}", f"{ratio:.2f}x"
        rows.append([work, who, setting, design.luts, design.ffs, design.brams, *figures])
    return rows


def comparison_table(rows):
    header = ["work", "design", "best setting", "LUT", "FF", "block RAM", "MHz"]
    return markdown([*header, "Gtokens/s per chip", "ratio"], rows)
