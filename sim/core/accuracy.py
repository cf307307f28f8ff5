"""How far a circuit's results are from float64: the price of its fixed-point casts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from raspwire.compiler.graph.program import Arrays, ParameterValues, Program
from raspwire.compiler.reference import evaluate
from raspwire.compiler.reference.unrounded import has_rounding, unrounded


@dataclass(frozen=True)
class FloatError:
    """Absolute, over every number in the results of `frames` frames."""

    max: float
    rms: float
    frames: int

    def __str__(self) -> str:
        frames = f"{self.frames} frame{'s' * (self.frames != 1)}"
        return f"Error against float64, over {frames}: maximum {self.max:.3g}, RMS {self.rms:.3g}"


def float_error(
    program: Program,
    values: Sequence[Any],
    outputs: Sequence[Any],
    parameters: ParameterValues,
    arrays: Arrays | None,
) -> FloatError | None:
    """None if nothing is rounded, or no frame gave numbers both here and in float64.

    `outputs` has a user's value for each of `values`, or None. `parameters` were loaded, from
    `arrays` if they were not random.
    """
    if not has_rounding(program):
        return None
    answered = [pair for pair in zip(values, outputs, strict=True) if pair[1] is not None]
    ideals = _float_results(program, [value for value, _ in answered], parameters, arrays)
    by_frame = [
        list(_differences(output, ideal))
        for (_, output), ideal in zip(answered, ideals, strict=True)
    ]
    errors = [error for frame in by_frame for error in frame]
    if not errors:
        return None
    rms = math.hypot(*errors) / math.sqrt(len(errors))
    return FloatError(max(errors), rms, sum(map(bool, by_frame)))


def _float_results(
    program: Program, values: Sequence[Any], parameters: ParameterValues, arrays: Arrays | None
) -> list[Any]:
    """A layout with `float_result(value, arrays)` has its own model, unless that gives None."""
    layout = program.layout
    if (model := getattr(layout, "float_result", None)) is not None:
        results = [model(value, arrays) for value in values]
        if all(result is not None for result in results):
            is_cut = program.emit == "last" and layout.is_by_position
            return [result[-1:] for result in results] if is_cut else results
    frames = [layout.tokens(value, program.problem) for value in values]
    outcomes = evaluate(unrounded(program, arrays), frames, parameters)
    return [
        None if outcome.values is None else layout.result(value, outcome.values)
        for value, outcome in zip(values, outcomes, strict=True)
    ]


def _differences(output: Any, ideal: Any) -> Iterator[float]:
    if isinstance(output, Real) and isinstance(ideal, Real):
        yield abs(float(output) - float(ideal))
    elif isinstance(output, Mapping) and isinstance(ideal, Mapping):
        yield from _differences(list(output.values()), list(ideal.values()))
    elif isinstance(output, list | tuple) and isinstance(ideal, list | tuple):
        for pair in zip(output, ideal, strict=False):  # Generation may stop sooner in one.
            yield from _differences(*pair)
