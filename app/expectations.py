"""`--expect`: the reference against a user's own outputs."""

import json
import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.program import Arrays, Generation, Problem, Program
from raspwire.inputs.arrays import read_arrays, to_lists
from raspwire.inputs.text import TextReader
from raspwire.running import reference_answers

_DEFAULT_SHARE = 0.02
_HOW_TO_SAVE = (
    "save `inputs` and `outputs`, each with an item for each frame, as a JSON object or with "
    "numpy.savez(FILE, inputs=x, outputs=y)"
)
_HINT = "check the source and its options, or give a larger --tolerance"
_MODEL_HINT = (
    "compare the architecture that was read with your model, and its outputs after model.eval(). "
    "If they agree, raise --set bits and weight_bits; `sim` shows the error of each tensor"
)


@dataclass(frozen=True)
class Tolerance:
    amount: float
    is_share: bool = False
    """Of the largest expected output."""

    @staticmethod
    def parse(text: str) -> "Tolerance":
        number, percent, rest = text.strip().partition("%")
        try:
            amount = float(number)
        except ValueError:
            amount = math.nan
        if rest or not 0 <= amount < math.inf:
            raise RaspwireError(
                f"cannot read --tolerance {text:.40}",
                "give an absolute error, such as 0.05, or a share of the largest output, as 5%",
            )
        return Tolerance(amount / 100, is_share=True) if percent else Tolerance(amount)


@dataclass(frozen=True)
class Agreement:
    error: float | None
    """The largest, absolute. None if some result differs in more than its numbers."""
    tolerance: float
    summary: str
    failure: CheckFailed | None


@dataclass(frozen=True)
class Expectations:
    path: Path
    inputs: Any
    """A list, or an array, whose short floats stand for tokens of some vocabulary."""
    outputs: list[Any]
    """None is for a frame that is to be flagged."""
    settings: Mapping[str, str]
    """Those of the source, if the file has them."""

    @staticmethod
    def read(path: Path) -> "Expectations":
        is_npz = path.suffix.lower() == ".npz"
        try:
            data: Any = read_arrays(path) if is_npz else read_json(read_text(path))
            if not isinstance(data, dict) or not data.keys() >= {"inputs", "outputs"}:
                raise ValueError("it does not have both `inputs` and `outputs`")
            lists = [data["inputs"], data["outputs"]]
            inputs, outputs = [to_lists(x, None, path) for x in lists] if is_npz else lists
            if not (isinstance(inputs, list) and isinstance(outputs, list) and inputs):
                raise ValueError("`inputs` and `outputs` are not lists of one frame or more")
            if len(inputs) != len(outputs):
                raise ValueError(f"it has {len(inputs)} inputs, but {len(outputs)} outputs")
            if not all(map(math.isfinite, _numbers(outputs))):
                raise ValueError("an output is not finite")
            settings = {} if is_npz else data.get("settings", {})
            if not isinstance(settings, dict):
                raise ValueError("its `settings` are not an object")
        except (ValueError, OverflowError, RecursionError) as error:
            raise RaspwireError(f"cannot expect {path}: {error}", _HOW_TO_SAVE) from None
        return Expectations(path, data["inputs"], outputs, {k: str(v) for k, v in settings.items()})

    def values(self, problem: Problem | None, takes_text: bool = False) -> list[Any]:
        """The value of each frame."""
        vocabulary, items = None if problem is None else problem.vocabulary, self.inputs
        if not isinstance(items, list):
            items = to_lists(items, vocabulary, self.path)
        return list(map(TextReader(vocabulary, takes_text).json_frame, items))

    def compare(
        self, program: Program, arrays: Arrays | None, tolerance: Tolerance | None = None
    ) -> Agreement:
        from raspwire.compiler.frontends.model.layout import ARGMAX, ModelLayout

        layout, are_names = program.layout, isinstance(program.feedback, Generation)
        hint = _MODEL_HINT if isinstance(layout, ModelLayout) else _HINT
        if isinstance(layout, ModelLayout) and layout.output == ARGMAX:
            results = self.outputs if layout.framing.is_one else chain(*map(_listed, self.outputs))
            are_names = not any(isinstance(result, list) for result in results)
            program = program if are_names else layout.scores(program)
        # A predicted token is a name, and the next number is no nearer to it than any other.
        tolerance = tolerance or Tolerance(0 if are_names else _DEFAULT_SHARE, is_share=True)
        peak = float(max(map(abs, _numbers(self.outputs)), default=0))
        allowed = tolerance.amount * (peak if tolerance.is_share else 1)

        worst, place = 0.0, ""
        answers = reference_answers(
            program, self.values(program.problem, layout.takes_text), arrays
        )
        for frame, (answer, expected) in enumerate(zip(answers, self.outputs, strict=True)):
            error, at, got, wanted = _worst(answer.output, expected)
            if error > worst:
                found = f"flags it ({answer.reason})" if answer.reason else f"has {_shown(got)}"
                worst, place = error, f"at outputs[{frame}]{at} the reference {found}"
                place += f" where the file has {_shown(wanted)}"
        if math.isinf(worst):
            failure = CheckFailed(f"the results are not those of {self.path}: {place}", hint)
            return Agreement(None, allowed, "", failure)
        share = f" ({worst / peak:.2%} of the largest output)" if peak else ""
        summary = f"against {self.path} is {worst:.3g}{share}"
        if worst <= allowed:
            return Agreement(worst, allowed, f"The error {summary}, within {allowed:.3g}", None)
        message = f"the error {summary}, over the tolerance of {allowed:.3g}: {place}"
        return Agreement(worst, allowed, "", CheckFailed(message, hint))


def _worst(got: Any, wanted: Any) -> tuple[float, str, Any, Any]:
    """The largest difference, its subscripts, and the two values there. What is not a number is
    equal or infinitely far."""
    if _is_number(got) and _is_number(wanted):
        error = abs(got - wanted if type(got) is type(wanted) else Fraction(got) - Fraction(wanted))
        return float(min(error, sys.float_info.max)), "", got, wanted
    ours = _listed(got)
    if ours and isinstance(wanted, str):  # Text stands for its characters, or its bytes.
        wanted = list(wanted if isinstance(ours[0], str) else wanted.encode(errors="replace"))
    if not ours or len(ours) != len(_listed(wanted)):
        return 0 if got == wanted else math.inf, "", got, wanted
    parts = list(map(_worst, ours, wanted))
    index = max(range(len(parts)), key=lambda index: parts[index][0])
    error, at, got, wanted = parts[index]
    return error, f"[{index}]{at}", got, wanted


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Fraction)


def _numbers(value: Any) -> Iterator[Any]:
    if _is_number(value):
        yield value
    for item in _listed(value):
        yield from _numbers(item)


def _shown(value: Any) -> str:
    if items := _listed(value):
        return f"a list of {len(items)}"
    return f"{value:.6g}" if isinstance(value, float) else f"{json.dumps(value, default=str):.40}"
