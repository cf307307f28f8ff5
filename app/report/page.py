"""A report as HTML, with no script and nothing to fetch. Jinja escapes all that goes into it."""

from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from raspwire.compiler.graph.program import Frame, ParameterValues, Program
from raspwire.compiler.target.chips import RESOURCE_NAMES
from raspwire.report.explanation import Entry, Explanation
from raspwire.report.graph import MOST_STATEMENTS, Drawing, draw
from raspwire.report.samples import Sample, default_frame, samples
from raspwire.report.statements import Outline, Statement, outline, printable, stage_titles
from raspwire.report.tensors import TENSOR_HEADINGS
from raspwire.report.text import amounts, width_text
from raspwire.sim.core.random_inputs import random_parameters

if TYPE_CHECKING:
    from raspwire.report.routed import RoutedFigures

_MOST_TICKS = 12


@dataclass(frozen=True)
class _Section:
    title: str
    outline: Outline
    drawing: Drawing | None
    sample: Sample | None


def page(
    explanation: Explanation,
    frame: Frame | None = None,
    parameters: ParameterValues | None = None,
    routed: "RoutedFigures | None" = None,
) -> str:
    """A whole document. Without `frame` or `parameters`, random ones are shown."""
    program = explanation.design.program
    return _render("page.html", program, explanation, frame, parameters, routed)


def design_fragment(
    explanation: Explanation, frame: Frame | None = None, parameters: ParameterValues | None = None
) -> str:
    return _render("report.html", explanation.design.program, explanation, frame, parameters)


def trace_fragment(verdict: str, samples: list[Sample], left_out: int) -> str:
    """The first sample is of the frame, and each other of a round."""
    template = _environment().get_template("trace.html")
    return template.render(verdict=verdict, samples=samples, left_out=left_out)


def program_fragment(program: Program) -> str:
    """Compiles nothing."""
    return _render("report.html", program, None)


def _render(
    template: str,
    program: Program,
    explanation: Explanation | None,
    frame: Frame | None = None,
    parameters: ParameterValues | None = None,
    routed: "RoutedFigures | None" = None,
) -> str:
    captions: dict[Statement, str] = {}
    if explanation:
        outlines = [stage.outline for stage in explanation.stages]
        captions = {e.statement: _caption(e) for s in explanation.stages for e in s.entries}
    else:
        later = program.feedback.programs if program.feedback else ()
        outlines = [outline(part) for part in (program, *later)]
    are_random = bool(program.parameters) and parameters is None
    if are_random:
        parameters = random_parameters(program, 0)
    shown = default_frame(program, parameters) if frame is None else frame
    values = samples(program, outlines, shown, parameters)
    sections = [
        _Section(title, parts, draw(parts, captions), sample)
        for title, parts, sample in zip_longest(stage_titles(program), outlines, values)
    ]
    context: dict[str, Any] = {
        "name": printable(program.name),
        "problem": program.problem,
        "sections": sections,
        "explanation": explanation,
        "routed": routed,
        "parameters_are_random": are_random,
    }
    return _environment().get_template(template).render(context)


def _caption(entry: Entry) -> str:
    if entry.cost.kernels:
        return entry.kernel
    return entry.kind if entry.statement.is_pair else entry.range.text


def _ticks(clocks: int) -> range:
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    return range(0, clocks + 1, next(step for step in steps if clocks <= step * _MOST_TICKS))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("raspwire.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "amounts": amounts,
        "ticks": _ticks,
        "width_text": width_text,
        "TENSOR_HEADINGS": TENSOR_HEADINGS,
        "MOST_STATEMENTS": MOST_STATEMENTS,
        "RESOURCE_NAMES": RESOURCE_NAMES,
    }
    return environment
