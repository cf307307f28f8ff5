"""`run`, `compile` and `sim`: the commands that need no board."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from raspwire import api
from raspwire.cautions import warn_if_no_chip_fits
from raspwire.circuit import Circuit, claim_core_folder, core_files, module_name
from raspwire.cli.framework import Force, command
from raspwire.cli.opening import ExpectOptions, open_checked
from raspwire.cli.options import (
    ExportOptions,
    HardwareOptions,
    InputOptions,
    OtherVerilog,
    OutputFolder,
    ProblemOptions,
    SaveOption,
    Top,
)
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.frontends.options import NoMaxLen, NoVocabulary
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.graph.program import Layout, Problem, Program
from raspwire.compiler.interface.manifest import FILE_NAME, Manifest
from raspwire.compiler.output_kinds import IR_DUMP, WAVES, own_manifest
from raspwire.compiler.outputs import Claim
from raspwire.inputs.inference import Reading, infer_max_len, infer_vocabulary
from raspwire.recipe import Recipe
from raspwire.running import parameters_for, reference_answers

_MOST_RANDOM_FRAMES = 1_000_000
_MISMATCHES_IN_JSON = 20


@command("raspwire run lib:sort 3,1,2")
def run(
    problem: ProblemOptions,
    inputs: InputOptions,
    expect: ExpectOptions,
    save: SaveOption,
    terminal: Terminal,
    force: Force = False,
) -> None:
    """Evaluate a program with the exact NumPy reference.

    Without --vocab or --max-len, they come from the source or else from the inputs.
    """
    recipe, expected = expect.completed(problem.recipe(), terminal), expect.expected
    are_given = inputs.are_given or expected is None

    def read(problem: Problem | None) -> Iterator[Any]:
        if are_given:
            yield from inputs.values(problem, Layout(), lambda message: None)
        if expected is not None:
            yield from expected.values(problem)

    program = _open_for_inputs(recipe, None if inputs.is_stream else read, terminal)
    values: Iterable[Any] = read(program.problem)
    if are_given:
        values = inputs.values(program.problem, program.layout, terminal.progress)
    arrays = problem.arrays()
    file = save.claimed(force, lambda: api.compile(program).interface.result)
    terminal.answers(reference_answers(program, values, arrays), file)
    expect.check(program, arrays, terminal)


def _open_for_inputs(recipe: Recipe, read: Reading | None, terminal: Terminal) -> Program:
    """Infers an option only once the source has asked for it, since that reads all the inputs."""
    try:
        return recipe.open()
    except (NoVocabulary, NoMaxLen) as error:
        options = recipe.options
        if read is None:
            raise
        if options.vocabulary is None and isinstance(error, NoVocabulary):
            vocabulary = infer_vocabulary(read)
            terminal.progress(f"Taking the vocabulary from the inputs: {vocabulary.values!s:.200}")
            options = replace(options, vocabulary=vocabulary)
        elif options.max_len is None and isinstance(error, NoMaxLen):
            longest = max(infer_max_len(read, options.vocabulary), options.min_len or 1)
            terminal.progress(f"Taking --max-len {longest} from the inputs")
            options = replace(options, max_len=longest)
        else:
            raise
    return _open_for_inputs(replace(recipe, options=options), read, terminal)


@command("raspwire compile lib:sort --vocab 0..255 --max-len 32 -o out/sort")
def compile(
    problem: ProblemOptions,
    hardware: HardwareOptions,
    export: ExportOptions,
    expect: ExpectOptions,
    terminal: Terminal,
    top: Top = None,
    folder: OutputFolder = None,
    dump_ir: Annotated[bool, Option("--dump-ir", help="Also write the IR, as NAME.ir.")] = False,
    force: Force = False,
) -> None:
    """Write a program as Verilog (NAME.v), with its description (design.json)."""
    from raspwire.export.package import ip_files, ip_names
    from raspwire.report.explanation import Explanation

    choices = hardware.hardware()
    recipe, program, arrays = open_checked(problem, expect, terminal)
    if arrays is not None:
        parameters_for(program, arrays)  # only checked: a load never changes the circuit
    top = module_name(top, program.name)
    folder = folder or Path("out", top)
    ir_name, ip = f"{top}.ir", ip_names(top) if export.ip else []
    claim_core_folder(folder, top, [ir_name] * dump_ir + ip, force)
    earlier = own_manifest(folder)

    terminal.progress(f"Compiling {recipe.source}")
    circuit = api.compile(program, choices, top=top)
    circuit = circuit.with_ports(aresetn=export.aresetn, pad_bytes=export.pad_bytes)
    files, extras = {}, ip_files(circuit, arrays) if export.ip else {}
    if dump_ir:
        files["ir"], extras[ir_name] = folder / ir_name, IR_DUMP.seal(circuit.design.dump())
    files["verilog"] = circuit.write(folder, recipe, extras, force=force)
    files["manifest"] = folder / FILE_NAME
    ip = [str(folder / name) for name in ip]

    interface, estimate = circuit.interface, circuit.estimate
    rate = Explanation(circuit.design).rate
    paths = {name: str(path) for name, path in files.items()}
    terminal.report(
        paths | ({"ip": ip} if ip else {}) | circuit.manifest.to_json(),
        f"Wrote {', '.join([*paths.values(), *ip])}\n"
        f"Design {interface.design_id}: {rate}, latency {interface.latency} clocks\n"
        f"Estimated for {choices.family}, before synthesis: {estimate.luts} LUTs, "
        f"{estimate.ffs} flip-flops, {estimate.brams} block RAMs, {estimate.dsps} DSPs, "
        f"{estimate.mhz:.0f} MHz",
    )
    if earlier is not None:
        _warn_of_leftovers(earlier, circuit, folder, [f"{top}.v", *extras], terminal)
    warn_if_no_chip_fits(estimate, choices.family, terminal.progress)


def _warn_of_leftovers(
    earlier: Manifest, circuit: Circuit, folder: Path, written: list[str], terminal: Terminal
) -> None:
    """They are kept, since one folder may gather the cores of a project."""
    if replace(earlier, source=None).to_json() == circuit.manifest.to_json():
        return
    names = [name for name in core_files(earlier.top) if name not in written]
    if left := [name for name in names if (folder / name).exists()]:
        terminal.progress(f"warning: {FILE_NAME} no longer describes {', '.join(left)}")


@command("raspwire sim lib:sort --vocab 0..15 --max-len 8 --random 100")
def sim(
    problem: ProblemOptions,
    hardware: HardwareOptions,
    inputs: InputOptions,
    expect: ExpectOptions,
    save: SaveOption,
    terminal: Terminal,
    random: Annotated[
        int | None,
        Option(metavar="K", min=1, max=_MOST_RANDOM_FRAMES, help="Send K random frames."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For random frames, gaps and stalls.")] = 0,
    simulator: Annotated[
        Literal["icarus", "verilator", "amaranth"] | None,
        Option(help="By default icarus, or verilator for a long run."),
    ] = None,
    top: Top = None,
    verilog: OtherVerilog = None,
    waves: Annotated[bool, Option("--waves", help="Write a trace, as DIR/NAME.vcd.")] = False,
    folder: OutputFolder = None,
    force: Force = False,
) -> None:
    """Simulate the circuit, and compare every token and flag with the reference."""
    if random is None and not inputs.are_given and expect.expected is None:
        raise RaspwireError("there is no input", "give frames, --inputs FILE or --random 100")
    _, program, arrays = open_checked(problem, expect, terminal)
    given = []
    if inputs.are_given:
        given = list(inputs.values(program.problem, program.layout, terminal.progress))
    elif random is None and expect.expected is not None:
        given = expect.expected.values(program.problem)
    text = None if verilog is None else read_text(verilog)
    top = module_name(top, program.name)
    trace = (folder or Path("out", top)) / f"{top}.vcd" if waves else None
    if trace is not None:
        Claim({trace: WAVES}, force)  # a refusal should not wait for the compiler
    circuit = cache(partial(api.compile, program, hardware.hardware(), top=top))
    file = save.claimed(force, lambda: circuit().interface.result)
    terminal.progress(f"Compiling {problem.source}")
    result = api.simulate(
        circuit(),
        given,
        random=random or 0,
        seed=seed,
        parameters=arrays,
        simulator=simulator,
        verilog=text,
        waves=trace,
        force=force,
        progress=terminal.progress,
    )
    shows_all = terminal.as_json or file is not None
    terminal.answers(result.answers if shows_all else result.answers[: len(given)], file)
    if random is not None:
        terminal.report({"inputs": result.inputs}, "")
    if trace is not None:
        terminal.report({"waves": str(trace)}, f"Wrote {trace}")
    _report_verification(result, seed, terminal)
    _report_accuracy(program, result, terminal)


def _report_accuracy(program: Program, result: api.Simulated, terminal: Terminal) -> None:
    from raspwire.compiler.frontends.model.layout import error_table, layer_errors

    if (overall := result.float_error) is not None:
        terminal.report({"float_error": asdict(overall)}, str(overall))
    if errors := layer_errors(program, result.inputs):
        terminal.report({"layer_errors": [asdict(error) for error in errors]}, error_table(errors))


def _report_verification(result: api.Simulated, seed: int, terminal: Terminal) -> None:
    found = result.verification
    names = ("simulator", "latency", "stalls", "clocks", "unsent", "violation")
    details = ("frame", "position", "reference", "circuit")
    mismatches = found.mismatches[:_MISMATCHES_IN_JSON]
    fields = {name: getattr(found, name) for name in names}
    fields["mismatches"] = [{name: getattr(m, name) for name in details} for m in mismatches]
    terminal.report(fields, "")
    total, sent = len(result.answers), len(result.answers) - len(found.unsent)
    if found.unsent:
        terminal.progress(
            f"{len(found.unsent)} of {total} frames were not sent and count as errors, because "
            f"this core's ports cannot carry or flag them. The first is frame {found.unsent[0]}."
        )
    if not found.ok:
        faults = [str(mismatch) for mismatch in found.mismatches[:1]]
        if len(found.mismatches) > 1:
            faults.append(f"  {len(found.mismatches)} of {sent} frames differ")
        faults += filter(None, [found.violation])
        raise CheckFailed(
            "\n".join(faults),
            f"look with --waves --seed {seed}; unless you changed the Verilog, report this fault",
        )
    if sent:
        flagged = result.status.count("error") - len(found.unsent)
        terminal.report(
            {},
            f"Frames that match the reference: {sent} of {sent} ({flagged} flagged). "
            f"Simulated with {found.simulator}: latency {found.latency} clocks, "
            f"{found.stalls} input stalls",
        )
