"""`prove`: checks a circuit on every frame, where `sim` takes samples."""

import json
from os.path import lexists
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from raspwire import api
from raspwire.cautions import warn_all_flagged
from raspwire.circuit import module_name
from raspwire.cli.framework import Force, command
from raspwire.cli.options import HardwareOptions, OtherVerilog, OutputFolder, ProblemOptions, Top
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import CheckFailed
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.output_kinds import COUNTEREXAMPLE
from raspwire.compiler.outputs import Claim
from raspwire.running import parameters_for

_LONGEST_TIMEOUT = 1_000_000


@command("raspwire prove lib:sort --vocab 0..3 --max-len 5")
def prove(
    problem: ProblemOptions,
    hardware: HardwareOptions,
    terminal: Terminal,
    up_to: Annotated[
        int | None, Option(metavar="N", min=1, help="Cover only the frames of up to N tokens.")
    ] = None,
    method: Annotated[
        Literal["exhaustive", "solver"] | None,
        Option(help="By default, exhaustive where the frames are few enough."),
    ] = None,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, max=_LONGEST_TIMEOUT, help="For the solver.")
    ] = 120,
    simulator: Annotated[
        Literal["icarus", "verilator"] | None, Option(help="By default, the faster for the job.")
    ] = None,
    top: Top = None,
    verilog: OtherVerilog = None,
    folder: OutputFolder = None,
    force: Force = False,
) -> None:
    """Check the circuit on every frame, and say exactly what that covers.

    Where the frames are few enough, each is simulated and compared with the reference. Otherwise a
    solver compares the circuit with its unoptimised form. A failing frame is written to
    DIR/counterexample.jsonl, for `raspwire sim --inputs`.
    """
    from raspwire.sim.prove import proof
    from raspwire.sim.prove.frames import first_frame

    program = problem.recipe().open()
    plan = proof.plan(program, up_to, method)
    parameters = parameters_for(program, problem.arrays())
    text = None if verilog is None else read_text(verilog)
    path = (folder or Path("out", module_name(top, program.name))) / "counterexample.jsonl"
    # Most proofs write nothing, so they must run where nothing can be written.
    if folder is not None or lexists(path):
        Claim({path: COUNTEREXAMPLE}, force)
    terminal.progress(f"Compiling {problem.source}")
    circuit = api.compile(program, hardware.hardware(), top=top)
    result = proof.prove(
        circuit.design,
        plan,
        circuit.verilog if text is None else text,
        circuit.top,
        parameters=parameters,
        simulator=simulator,
        seconds=timeout,
        progress=terminal.progress,
    )
    covered = result.covered
    fields = {
        "verdict": result.verdict,
        "method": plan.method,
        "tool": result.tool,
        "against": "reference" if plan.method == "exhaustive" else "unoptimised",
        "lengths": [covered[0], covered[-1]] if covered else None,
        "frames": result.frames,
        "statement": result.statement,
        "all_flagged": result.all_flagged,
    }
    terminal.report(fields, "Proved. " * (result.verdict == "proved") + result.statement)
    if result.all_flagged:
        which = f"all those of {proof.span(covered)}"
        first = first_frame(program.problem)
        warn_all_flagged(program, first, parameters, which, terminal.progress)
    if result.verdict == "timeout":
        reached = max(covered, plan.few, key=len)
        shorter = f", or settle for --up-to {reached[-1]}" if reached else " or a smaller problem"
        raise CheckFailed(
            f"not proved: the solver ran out of time on frames of length {covered.stop}",
            f"give a longer --timeout{shorter}",
        )
    if result.verdict == "refuted":
        lines = [json.dumps(frame) for frame in result.counterexample]
        Claim({path: COUNTEREXAMPLE}, force).write({path: "".join(f"{line}\n" for line in lines)})
        terminal.report({"counterexample": str(path), "replays": result.replays}, f"Wrote {path}")
        raise CheckFailed(
            f"for the frame {lines[-1]:.400}, {result.fault}",
            f"replay it with `raspwire sim`, the same options and --inputs {path}"
            if result.replays
            else "`raspwire sim` does not fail on it, so the fault needs more history or lies in "
            "the --no-opt circuit: report it",
        )
