"""The reference's values of each statement on one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import Frame, Layout, ParameterValues, Program
from raspwire.compiler.reference import evaluate, node_values
from raspwire.flags import why_flagged
from raspwire.report.statements import Outline, printable, show_atom
from raspwire.sim.core.random_inputs import random_values

_DEFAULT_LENGTH = 8
_CANDIDATES = 8
_MOST_POSITIONS = 40
_MOST_HEAT_MAPS = 12
_MOST_ELEMENTS = 3


class Shown(NamedTuple):
    label: str
    is_pair: bool
    atoms: list[Any] | None
    """As `node_values` gives them."""


@dataclass(frozen=True)
class HeatMap:
    label: str
    cells: list[list[tuple[float, str]]]
    """For each query and key, a strength in 0..1 and the value."""


@dataclass(frozen=True)
class Sample:
    tokens: list[str]
    rows: list[tuple[str, list[str]]]
    heat_maps: list[HeatMap]
    notes: list[str]


def default_frame(program: Program, parameters: ParameterValues | None) -> Frame:
    """A short one with some repeats, which is not flagged if that can be helped."""
    problem, start = program.problem, replace(program, feedback=None)
    values = random_values(program, _CANDIDATES, 0)
    frames = [program.layout.tokens(value, problem) for value in values]
    if type(program.layout) is Layout:
        frames = [frame[: max(problem.min_len, _DEFAULT_LENGTH)] for frame in frames]
    frames.sort(key=lambda frame: (-len(frame), abs(len(set(frame)) - 0.6 * len(frame))))
    good = (f for f in frames if evaluate(start, [f], parameters)[0].status == "ok")
    return next(good, frames[0])


def samples(
    program: Program, outlines: list[Outline], frame: Frame, parameters: ParameterValues | None
) -> list[Sample]:
    """For the first stage and, with feedback, for the first pass through the second."""
    start = replace(program, feedback=None)
    found = [_sample(start, outlines[0], frame, parameters)]
    if program.feedback and (state := evaluate(start, [frame], parameters)[0].values):
        later = program.feedback.programs[0]
        if later.problem.admits(state):
            sample = _sample(later, outlines[1], state, parameters)
            found.append(replace(sample, notes=["This is the first pass.", *sample.notes]))
    return found


def _sample(
    program: Program, parts: Outline, frame: Frame, parameters: ParameterValues | None
) -> Sample:
    # A pipeline's program may wrap the one that is evaluated here.
    known = set(program.nodes)
    shown: list[tuple[str, Node]] = []
    for statement in parts.statements:
        results = [node for node in statement.results if node in known]
        shown += _labelled(statement.label, results)
        inline = [node for node in statement.inline_selectors if node not in results]
        shown += _labelled(f"in {statement.label}", [node for node in inline if node in known])
    pairs = [item for item in shown if item[1].is_pair]
    plain = [item for item in shown if not item[1].is_pair]

    def values_of(items: list[tuple[str, Node]]) -> list[Shown]:
        values = node_values(program, frame, [node for _, node in items], parameters)
        return [Shown(label, x.is_pair, v) for (label, x), v in zip(items, values, strict=True)]

    found, notes = values_of(plain), []
    try:
        found += values_of(pairs[:_MOST_HEAT_MAPS])
        found += [Shown(label, True, None) for label, _ in pairs[_MOST_HEAT_MAPS:]]
    except LimitError:
        notes.append("The frame is too long for heat maps.")
    if (outcome := evaluate(program, [frame], parameters)[0]).status == "error":
        flag = why_flagged(frame, program.problem, outcome.failure)
        notes.append(printable(f"This frame is flagged: {flag}.", 400))
    return sample_of(frame, found, notes)


def sample_of(frame: Frame, shown: Sequence[Shown], notes: Sequence[str]) -> Sample:
    """Cut down to what a page can hold."""
    positions, cuts = min(len(frame), _MOST_POSITIONS), []
    rows = [
        (label, ["?"] * positions if atoms is None else list(map(show_atom, atoms[:positions])))
        for label, is_pair, atoms in shown
        if not is_pair
    ]
    pairs = [item for item in shown if item.is_pair]
    heat_maps = [_heat_map(label, x[:positions]) for label, _, x in pairs[:_MOST_HEAT_MAPS] if x]
    if len(frame) > positions:
        cuts.append(f"Only the first {positions} of {len(frame)} positions are shown.")
    if len(pairs) > _MOST_HEAT_MAPS:
        cuts.append(f"Only the first {_MOST_HEAT_MAPS} of {len(pairs)} selectors are shown.")
    tokens = [show_atom(token, 8).strip('"') for token in frame[:positions]]
    return Sample(tokens, rows, heat_maps, [*cuts, *notes])


def _labelled(label: str, results: list[Node]) -> list[tuple[str, Node]]:
    if len(results) == 1:
        return [(label, results[0])]
    numbered = enumerate(results[:_MOST_ELEMENTS], 1)
    return [(f"{label} {at}/{len(results)}", node) for at, node in numbered]


def _heat_map(label: str, matrix: list[list[Atom]]) -> HeatMap:
    rows = [row[:_MOST_POSITIONS] for row in matrix]
    levels = [[_level(atom) for atom in row] for row in rows]
    low, high = min(0, *map(min, levels)), max(map(max, levels))
    cells = [
        [((_level(atom) - low) / (high - low or 1), show_atom(atom)) for atom in row]
        for row in rows
    ]
    return HeatMap(label, cells)


def _level(atom: Atom) -> float:
    return float(bool(atom) if atom is None or isinstance(atom, str | tuple) else atom)
