"""A model's frames as users give them, and where its fixed point departs from float64."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.tokenizers import Tokenizer
from raspwire.compiler.frontends.python import Vector
from raspwire.compiler.frontends.python.sops import packed
from raspwire.compiler.frontends.tensors.blocks import CENTRED, OUTPUT, Floats
from raspwire.compiler.frontends.tensors.circuits import Stored
from raspwire.compiler.frontends.tensors.network import Network
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Arrays, Frame, Layout, Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import evaluate

ARGMAX = "argmax"

_FRAMES_AT_ONCE = 256


@dataclass(frozen=True)
class ModelLayout(Layout):
    model: Network
    tensors: Mapping[str, Stored]
    vocabulary: Vocabulary
    output: str
    """The name of a tensor, or ARGMAX."""
    framing: Framing
    tokenizer: Tokenizer | None
    always_text: bool
    """Whether predictions are text even for a frame of numbers."""
    examples: list[Any]
    """Some frames of the calibration data."""

    @property
    def takes_text(self) -> bool:
        return self.tokenizer is not None

    def tokens(self, value: Any, problem: Problem) -> Frame:
        """Rows are rounded to the input's grid."""
        if self.tokenizer is not None and isinstance(value, str):
            value = self.tokenizer.encode(value)
        frame = super().tokens(self.framing.rows_of(value), problem)
        steps = problem.vocabulary.denominator

        def rounded(atom: Atom) -> Atom:
            return Fraction(round(atom * steps), steps) if isinstance(atom, Fraction) else atom

        if (width := problem.vocabulary.features) is None:
            return [problem.vocabulary.values[0]] * self.framing.lead + list(frame)
        if width == 1:
            frame = [row if isinstance(row, tuple) else (row,) for row in frame]
        rows = (tuple(map(rounded, row)) if isinstance(row, tuple) else row for row in frame)
        return [*[(0,) * width] * self.framing.lead, *rows]

    def result(self, value: Any, results: Frame) -> Any:
        if self.output == ARGMAX and self._are_tokens and not self.framing.is_one:
            return self.continuation(value, results[self.framing.skipped :])
        return self.framing.shaped(super().result(value, results))

    def continuation(self, value: Any, results: Frame) -> Any:
        numbers = super().result(value, results)
        if self.tokenizer is None or not (self.always_text or isinstance(value, str)):
            return numbers
        before = self.tokenizer.encode(value) if isinstance(value, str) else list(value)
        return self.tokenizer.decode(before, numbers)

    @property
    def _are_tokens(self) -> bool:
        return self.model.intake.tokens == len(self.tensors[OUTPUT].vector)

    def float_result(self, value: Any, arrays: Arrays | None) -> Any:
        """A prediction is a name and not a quantity, so it has no numbers to compare."""
        if self.output == ARGMAX:
            return []
        return self.framing.shaped(self.floats([value])[self.output][0].tolist())

    def floats(self, values: list[Any]) -> dict[str, Floats]:
        """The float model's tensors for valid frames of one length. The inputs are not rounded."""
        if (width := self.vocabulary.features) is not None:
            frames = np.array(list(map(self.framing.rows_of, values)), float)
            inputs = self.framing.padded(frames.reshape(len(values), -1, width))
        else:
            problem, rows = Problem(self.vocabulary, 1), self._rows
            inputs = np.array([[rows[x] for x in self.tokens(value, problem)] for value in values])
        tensors: dict[str, Floats] = {}

        def keep(name: str, x: Floats, alike: bool) -> Floats:
            tensors[name] = np.broadcast_to(x, (*inputs.shape[:2], x.shape[-1]))
            return x

        self.model.in_floats(inputs, keep, lambda name, x, spread: keep(name + CENTRED, x, True))
        return tensors

    def scores(self, program: Program) -> Program:
        """In place of the argmax that `program` gives, what it is taken of."""
        output = packed(self.tensors[OUTPUT].vector)
        output = Node(Op.EMIT, output) if self.framing.is_pooled else output
        return replace(program, output=output, layout=replace(self, output=OUTPUT))

    @cached_property
    def _rows(self) -> dict[Atom, int]:
        return {token: row for row, token in enumerate(self.vocabulary.values)}


class FramedLayout(ModelLayout):
    """Of a model that pools its positions, or adds some of its own."""

    is_by_position = False

    def random_value(self, random: Random, problem: Problem) -> Any:
        length = random.randint(problem.min_len, problem.max_len) - self.framing.lead
        values, width = self.vocabulary.values, self.vocabulary.features
        if width is None:
            return random.choices(values, k=length)
        # The ports have room for more than was ever measured.
        steps = self.vocabulary.denominator * random.choice((1, 4, 4, 16))
        return (
            np.reshape(np.array(random.choices(values, k=width * length)), (-1, width)) / steps
        ).tolist()


@dataclass(frozen=True)
class LayerError:
    """Of one tensor. Its errors include all that went before, and leave out flagged frames."""

    tensor: str
    bits: int
    frac_bits: int
    """Of its coarsest channel."""
    peak: float
    """The largest magnitude in float64, flagged frames included."""
    max_error: float | None
    rms_error: float | None
    """None if every frame was flagged."""
    overflows: bool
    """Whether the peak of some channel is beyond its word."""


def layer_errors(program: Program, values: Iterable[Any]) -> list[LayerError]:
    """The reference against float64, in the order of the forward pass. Empty unless `program` came
    from a model file and accepts some of the frames."""
    layout, problem = program.layout, program.problem
    if not isinstance(layout, ModelLayout):
        return []
    by_length: dict[int, list[Any]] = defaultdict(list)
    for value in values:
        if problem.admits(frame := layout.tokens(value, problem)):
            by_length[len(frame)].append(value)
    if not by_length:
        return []
    batches = [
        _compared(program, layout, same[start : start + _FRAMES_AT_ONCE])
        for same in by_length.values()
        for start in range(0, len(same), _FRAMES_AT_ONCE)
    ]
    peaks, largest, squares, counts = np.stack(batches, axis=-1)
    count, errors, start = counts[0].sum(), [], 0
    for name, (vector, words) in layout.tensors.items():
        part, start = slice(start, start + len(vector)), start + len(vector)
        worst = float(largest[part].max()) if count else None
        rms = float(np.sqrt(squares[part].sum() / counts[part].sum())) if count else None
        bits, frac_bits = words[0].bits, np.array([word.frac_bits for word in words])
        assert bits is not None
        channels = peaks[part].max(1)
        overflows = bool((channels >= 2.0 ** (bits - 1 - frac_bits)).any())
        peak = float(channels.max())
        errors.append(LayerError(name, bits, int(frac_bits.min()), peak, worst, rms, overflows))
    return errors


def _compared(program: Program, layout: ModelLayout, values: list[Any]) -> Floats:
    """For each element of each tensor: its peak, largest error, sum of squared errors and count."""
    problem = program.problem
    everything = Vector(x for stored in layout.tensors.values() for x in stored.vector)
    frames = [layout.tokens(value, problem) for value in values]
    outcomes = evaluate(Program(packed(everything), problem), frames)
    tensors = layout.floats(values)
    ideal = np.concatenate([tensors[name] for name in layout.tensors], axis=-1)
    kept = [at for at, outcome in enumerate(outcomes) if outcome.values is not None]
    got = np.array([outcomes[at].values for at in kept], dtype=np.float64)
    errors = abs(got.reshape(-1, len(everything)) - ideal[kept].reshape(-1, len(everything)))
    counts = np.full(len(everything), len(errors))
    return np.stack([abs(ideal).max((0, 1)), errors.max(0, initial=0), (errors**2).sum(0), counts])


def error_table(errors: list[LayerError]) -> str:
    width = max(len(error.tensor) for error in errors)
    lines = [f"{'Tensor':{width}}  bits  fraction      peak  max error  RMS error"]
    for error in errors:
        figures = ("-" if e is None else f"{e:.3g}" for e in (error.max_error, error.rms_error))
        lines.append(
            f"{error.tensor:{width}}  {error.bits:4}  {error.frac_bits:8}  {error.peak:8.3g}"
            + "".join(f"  {figure:>9}" for figure in figures)
            + "  overflows" * error.overflows
        )
    return "\n".join(lines)
