"""Tensors in time: each design is built with its link, and its Verilog is simulated under cocotb.

python benchmarks/tensors.py [--models FOLDER] [NAME ...]

FOLDER holds stories260K.bin and microgpt_weights.json. Without it, those two are left out.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from flow import markdown, note

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.sim.core.random_inputs import random_parameters, random_values
from raspwire.sim.core.verify import ParameterLoad, verify

ROOT = Path(__file__).parents[1]
ULX3S = "ulx3s-85f"
HEADINGS = [
    "design", "board", "`--fold`", "LUTs / flip-flops / block RAMs / DSPs", "clock (Fmax), MHz",
    "clocks a token", "tokens/s",
]  # fmt: skip


def universal(max_len=None, **settings):
    return lambda models: rw.load("lib:universal", max_len=max_len, settings=settings)


def microgpt(models):
    weights = models / "microgpt_weights.json"
    return rw.load(ROOT / "examples" / "microgpt.py", settings={"weights": weights})


def stories(models):
    settings = {"calibration": ROOT / "benchmarks" / "stories_frames" / "calibration.npy"}
    checkpoint = models / "stories260K.bin"
    return rw.load(checkpoint, output="argmax", max_len=1, generate=128, settings=settings)


DESIGNS = {
    "universal": (
        "`lib:universal`, 2 heads, 3 layers, d = k = 4, 32 rows",
        universal(32, heads=2, layers=3, d=4, k=4), ULX3S, 470, None,
    ),
    "induction": ("`lib:universal`, `induction1`", universal(preset="induction1"), ULX3S, 3, None),
    "looped": (
        "The looped machine, 2 heads, 3 passes, 8 rows",
        universal(8, heads=2, layers=3, tied=1, looped=1), ULX3S, 40, None,
    ),
    "microgpt": ("microGPT, generating 16", microgpt, ULX3S, 256, [[26], [4]]),
    "microgpt-small": ("microGPT, generating 16", microgpt, "icebreaker", "auto", [[26], [4]]),
    "stories": ("stories260K, generating 128", stories, ULX3S, "auto", [[1]]),
}  # fmt: skip
"""The title, the source, the board, the fold, and the prompts if it generates."""


def simulated(program, built, fold, prompts):
    """The clocks a token, once the circuit that was built has agreed with the reference."""
    hardware = replace(built.interface.hardware, fold=fold)
    design = compile_design(program, hardware, built.board().part)
    interface, stimulus = design.interface, list(prompts or [])
    for seed in range(0 if prompts else 2):
        values = random_values(program, 3, seed)
        frames = [program.layout.tokens(value, program.problem) for value in values]
        stimulus += [ParameterLoad(_small(random_parameters(program, seed))), *frames]
    assert interface.design_id == built.interface.design_id
    verilog = (built.folder / "core.v").read_text()
    result = verify(design, stimulus, "verilator", verilog=verilog, progress=note)
    assert result.ok, (result.violation, result.mismatches[:1])
    assert all(outcome.status != "error" for outcome in result.outcomes)
    note(f"first results: {result.outcomes[0].values[:8]}")
    assert result.latency == interface.latency
    return interface.clocks_per_step or interface.shape.clocks * interface.max_passes


def _small(parameters):
    """So that no frame overflows."""
    return {name: values // 4 for name, values in parameters.items()}


def row(name, models):
    title, source, board, fold, prompts = DESIGNS[name]
    program = source(models)
    with tempfile.TemporaryDirectory() as folder:
        built = rw.build(program, board, folder, rw.Hardware(fold=fold), progress=note)
        record = built.record
        used = " / ".join(f"{count:,}" for count in vars(record.resources).values())
        note(f"{name}: {used}, {record.clock_mhz} MHz, Fmax {record.fmax_mhz}")
        clocks = simulated(program, built, fold, prompts)
    speeds = f"{record.clock_mhz:.4g} ({record.fmax_mhz:.1f})"
    return [title, f"`{board}`", fold, used, speeds, clocks, round(record.clock_mhz * 1e6 / clocks)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(DESIGNS))
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    names = options.names or [x for x, (*_, text) in DESIGNS.items() if options.models or not text]
    print(markdown(HEADINGS, [row(name, options.models) for name in names]))
