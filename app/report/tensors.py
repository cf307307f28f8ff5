"""For each tensor of a model: its format, its error, its memory and its clocks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from raspwire.compiler.frontends.model.layout import LayerError, ModelLayout, layer_errors
from raspwire.compiler.graph.atoms import is_number
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Program
from raspwire.compiler.ir.terms import GIVEN
from raspwire.compiler.schedule.machine.layout import NONE
from raspwire.compiler.schedule.machine.timetable import Timetable
from raspwire.sim.core.random_inputs import random_values

_MOST_FRAMES, _MOST_VALUES = 16, 1 << 18


@dataclass(frozen=True)
class TensorRow:
    error: LayerError
    channels: int
    memory_bits: int
    """Of the weights and tables that make it, and of its own copies as keys."""
    clocks: tuple[int, int] | None
    """From a token's arrival to the start of the work on this tensor, and to its end."""

    @property
    def share(self) -> float | None:
        """The RMS error over the peak."""
        error = self.error
        return None if error.rms_error is None else error.rms_error / (error.peak or 1)

    @property
    def length(self) -> float:
        """Of its bar, from 0 to 1: five decades, up to 10%."""
        return min(max((math.log10(self.share) + 6) / 5, 0), 1) if self.share else 0

    @property
    def cells(self) -> list[str]:
        error = self.error
        errors = ("-" if e is None else f"{e:.3g}" for e in (error.max_error, error.rms_error))
        return [
            f"{self.channels} x {error.bits}",
            str(error.frac_bits),
            f"{self.memory_bits:,}" if self.memory_bits else "-",
            "-" if self.clocks is None else f"{self.clocks[0]} to {self.clocks[1]}",
            f"{error.peak:.3g}{' overflows' * error.overflows}",
            *errors,
            "-" if self.share is None else f"{self.share:.3%}",
        ]

    def to_json(self) -> dict[str, Any]:
        own = {"channels": self.channels, "memory_bits": self.memory_bits, "clocks": self.clocks}
        return asdict(self.error) | own


TENSOR_HEADINGS = [
    "tensor", "bits", "fraction", "memory, bits", "clocks", "peak", "max error", "RMS error",
    "RMS / peak",
]  # fmt: skip


def tensor_rows(program: Program, spans: Iterable[tuple[str, int, int]]) -> list[TensorRow]:
    """Empty unless `program` is a model's. Each of `spans` is some clocks of a tensor, by name."""
    if not isinstance(layout := program.layout, ModelLayout):
        return []
    clocks: dict[str, list[int]] = defaultdict(list)
    for name, *ends in spans:
        clocks[name] += ends
    memory = Counter[str]()
    for name, bits in _memories(program, layout):
        memory[name] += bits
    return [
        TensorRow(
            error,
            len(layout.tensors[error.tensor].vector),
            memory[error.tensor],
            (min(own), max(own)) if (own := clocks[error.tensor]) else None,
        )
        for error in layer_errors(program, _frames(program, layout))
    ]


def spans_in(table: Timetable) -> Iterator[tuple[str, int, int]]:
    """For each value, from the beat that finishes it to its write."""
    for job, clocks in zip(table.layout.jobs, table.clocks, strict=True):
        for values, clock in zip(job.results.tolist(), clocks.tolist(), strict=True):
            for value in values:
                term = None if value == NONE else table.layout.terms[value]
                if term and term.op not in GIVEN and term.origin.location:
                    yield term.origin.location.text, clock, int(table.written[value])


def _frames(program: Program, layout: ModelLayout) -> list[Any]:
    """From the calibration data, if there is some."""
    problem, lead = program.problem, layout.framing.lead
    tokens = _MOST_VALUES // sum(len(stored.vector) for stored in layout.tensors.values())
    length = max(problem.min_len, min(tokens, problem.max_len))
    frames = [frame for frame in layout.examples if len(frame) + lead >= problem.min_len]
    frames = frames or random_values(program, _MOST_FRAMES, 0)
    return [frame[: length - lead] for frame in frames[: max(1, tokens // length)]]


def _memories(program: Program, layout: ModelLayout) -> Iterator[tuple[str, int]]:
    tables: dict[int, Node] = {}
    keys: set[Node] = set()
    for node in program.nodes:
        if node.op is Op.DOT:
            yield _tensor_of(node), _bits(node.attr.numerators)
        elif node.op is Op.LOOKUP and isinstance(node.attr, tuple):
            tables.setdefault(id(node.attr), node)
        elif node.op is Op.KEY and node.args[0].op is not Op.INDEX:
            keys.add(node.args[0])
    for node in tables.values():
        if all(map(is_number, node.attr)):
            below = math.lcm(*(entry.denominator for entry in node.attr))
            yield _tensor_of(node), _bits([int(entry * below) for entry in node.attr])
    words = {name: x.words[0].bits or 0 for name, x in layout.tensors.items()}
    for node in keys:
        kept = node.args[0] if node.op is Op.MUL else node  # A power of two costs nothing.
        yield _tensor_of(kept), words.get(_tensor_of(kept), 0) * program.problem.max_len


def _tensor_of(node: Node) -> str:
    return node.location.text if node.location else ""


def _bits(numbers: Sequence[int]) -> int:
    """In words of one width."""
    widest = max(max(numbers), ~min(numbers))
    return len(numbers) * (widest.bit_length() + (min(numbers) < 0))
