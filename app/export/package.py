"""The files that go beside a core's Verilog."""

from importlib import metadata
from importlib.resources import files

from raspwire.circuit import Circuit
from raspwire.compiler.graph.program import Arrays
from raspwire.compiler.output_kinds import BENCH, FUSESOC_CORE, WAIVERS
from raspwire.export.vectors import vectors_text
from raspwire.frames import tokens_of
from raspwire.running import parameters_for
from raspwire.sim.core.random_inputs import random_parameters, random_values

_RANDOM_FRAMES = 64

_CORE_FILE = """\
CAPI=2:
name: "raspwire:cores:{top}:{version}"
description: "An AXI4-Stream core, design {design_id}. See design.json."

filesets:
  rtl:
    files: ["{top}.v"]
    file_type: verilogSource
  waivers:
    files: ["{top}.vlt"]
    file_type: vlt
  bench:
    files:
      - "{top}.v": {{copyto: .}}
      - "{top}_bench.py": {{copyto: .}}
      - "{top}_vectors.json": {{copyto: .}}
    file_type: user

# The bench runs itself, since Edalize's cocotb flow ignores the verdict.
scripts:
  bench:
    cmd: [python3, "{top}_bench.py"]

targets:
  default:
    filesets: ["tool_verilator? (waivers)", rtl]
    toplevel: "{top}"
  lint:
    flow: lint
    flow_options: {{tool: verilator, verilator_options: [-Wall]}}
    filesets: [waivers, rtl]
    toplevel: "{top}"
  sim:
    default_tool: icarus
    filesets: [rtl, bench]
    hooks: {{post_run: [bench]}}
    toplevel: "{top}"
"""


def ip_files(circuit: Circuit, arrays: Arrays | None = None) -> dict[str, str]:
    """By name. The bench loads `arrays` into a core with parameters, or else random ones."""
    top, program = circuit.top, circuit.design.program
    parameters = (
        random_parameters(program, 0) if arrays is None else parameters_for(program, arrays)
    )
    values = random_values(program, _RANDOM_FRAMES, 0)
    frames = [frame for _, frame in tokens_of(values, program.problem, program.layout)]
    if not program.problem.is_endless:
        frames.insert(len(frames) // 2, [frames[0][0]] * (program.problem.max_len + 1))
    version, design_id = metadata.version("raspwire"), circuit.interface.design_id
    texts = [
        FUSESOC_CORE.seal(_CORE_FILE.format(top=top, version=version, design_id=design_id)),
        WAIVERS.seal(_shipped("waivers.vlt").replace("TOP.v", f"{top}.v")),
        BENCH.seal(_shipped("bench.py")),
        vectors_text(circuit, frames, parameters),
    ]
    return dict(zip(ip_names(top), texts, strict=True))


def ip_names(top: str) -> list[str]:
    return [f"{top}.core", f"{top}.vlt", f"{top}_bench.py", f"{top}_vectors.json"]


def _shipped(name: str) -> str:
    return files("raspwire.export").joinpath(name).read_text(encoding="utf-8")
