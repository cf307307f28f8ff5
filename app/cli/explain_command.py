"""`explain`: what each line of a program becomes, and what it costs."""

from dataclasses import replace
from os.path import isdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from raspwire.cli.framework import Force, command
from raspwire.cli.options import HardwareOptions, InputOptions, ProblemOptions
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.files import CONFIG
from raspwire.compiler.graph.program import Frame, Program
from raspwire.compiler.output_kinds import PAGE
from raspwire.compiler.outputs import Claim
from raspwire.frames import sample_frame
from raspwire.running import parameters_for

if TYPE_CHECKING:
    from raspwire.boards.folder import Build
    from raspwire.compiler.design import Design


@command("raspwire explain lib:sort --html out/sort.html 3,1,2")
def explain(
    problem: ProblemOptions,
    hardware: HardwareOptions,
    inputs: InputOptions,
    terminal: Terminal,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page, with graphs and a sample.")
    ] = None,
    force: Force = False,
) -> None:
    """Show the range, kernel, latency and estimated area of each s-op and selector.

    SOURCE may be a build folder, which adds the critical path. The first input is the sample.
    """
    from raspwire.bundle import bundled_parameters, bundled_program
    from raspwire.compiler.design import compile_design
    from raspwire.report.explanation import Explanation
    from raspwire.report.page import page
    from raspwire.report.routed import routed_figures
    from raspwire.report.text import as_text

    if inputs.are_given and html is None:
        raise RaspwireError("only the page shows a sample", "give --html FILE, or drop the input")
    claim = Claim({} if html is None else {html: PAGE.kind}, force)
    is_build = isdir(problem.source) and not Path(problem.source, CONFIG).exists()  # noqa: PTH112
    build = _open_build(problem, hardware) if is_build else None
    program = bundled_program(build) if build else problem.recipe().open()
    parameters = bundled_parameters(build) if build else None
    if (arrays := problem.arrays()) is not None:
        parameters = parameters_for(program, arrays)
    frame = _sample(program, inputs, terminal) if inputs.are_given else None

    terminal.progress(f"Compiling {problem.source}")
    if build:
        design = compile_design(program, build.interface.hardware, build.board().part)
        if any(pipeline.timetables for pipeline in design.pipelines):
            design = _as_built(design, build)
    else:
        design = compile_design(program, hardware.hardware())
    if build and design.interface.design_id != build.interface.design_id:
        terminal.progress(
            f"warning: the source no longer compiles to the design in {build.folder}. The routed"
            " figures are that design's, and the estimates are for a new build"
        )
    explanation = Explanation(design)
    routed = routed_figures(build, explanation) if build else None
    fields = explanation.to_json() | ({"routed": routed.to_json()} if routed else {})
    terminal.report(fields, as_text(explanation, routed))
    if html is not None:
        terminal.progress("Evaluating the sample and laying out the page")
        claim.write({html: PAGE.seal(page(explanation, frame, parameters, routed))})
        terminal.report({"html": str(html)}, f"\nWrote {html}")


def _as_built(design: "Design", build: "Build") -> "Design":
    """A build records the fold that `auto` came to, and a smaller machine may meet that too."""
    from raspwire.compiler.design import compile_design

    if design.interface.design_id == build.interface.design_id:
        return design
    hardware = replace(build.interface.hardware, fold="auto")
    return compile_design(design.program, hardware, build.board().part)


def _open_build(problem: ProblemOptions, hardware: HardwareOptions) -> "Build":
    from raspwire.boards.folder import Build

    is_bare = replace(problem, load=None) == ProblemOptions(source=problem.source)
    if not is_bare or hardware != HardwareOptions():
        raise RaspwireError(
            "a build is explained with the options that made it",
            "drop the problem and hardware options, or name the source file",
        )
    return Build.open(Path(problem.source))


def _sample(program: Program, inputs: InputOptions, terminal: Terminal) -> Frame:
    values = inputs.values(program.problem, program.layout, terminal.progress)
    return sample_frame(next(iter(values)), program)
