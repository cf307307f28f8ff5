"""A core seen from outside, and the beats that carry frames through its ports."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, get_args

from raspwire.compiler.graph.encoding import (
    Encoding,
    bits_for,
    encoding_from_json,
    encoding_to_json,
    join_word,
    split_word,
)
from raspwire.compiler.graph.nodes import Parameter
from raspwire.compiler.graph.program import (
    FLAGGED,
    Emit,
    Frame,
    Outcome,
    ParameterValues,
    Problem,
    max_len_from_json,
    max_len_to_json,
)
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.shape import StreamShape

USER_ERROR = 1
USER_LIMIT = 2


class Beat(NamedTuple):
    """One transfer on a stream."""

    data: int
    last: bool
    keep: int = 1
    user: int = 0


@dataclass(frozen=True)
class Interface:
    problem: Problem
    hardware: Hardware
    result: Encoding
    latency: int
    """Clocks from a beat going in to its result coming out, when nothing stalls. For a generating
    core, from a prompt's last beat to the first result; for a looping one, the most for a frame
    that is alone."""
    design_id: str
    """16 hex digits."""
    parameters: tuple[Parameter, ...] = ()
    max_generated: int | None = None
    """For a generating core, the most beats in a result. Otherwise each beat gives one beat."""
    clocks_per_step: int | None = None
    """For a generating core, from one result to the next."""
    max_passes: int = 1
    """The most times that a frame must go through the layer of a looping core."""
    can_halt: bool = False
    """Whether the data decide how many passes a frame takes, so that it can reach the limit."""
    emit: Emit | None = None
    """Which positions give a result, if not all do. The latency is then that of the last beat."""

    @cached_property
    def shape(self) -> StreamShape:
        return self.hardware.shape(self.problem)

    @property
    def lanes(self) -> int:
        return self.shape.lanes

    @property
    def has_keep(self) -> bool:
        lengths_vary = self.problem.min_len < self.problem.max_len
        return self.shape.is_widened or (self.shape.is_wide and lengths_vary)

    @property
    def output_lanes(self) -> int:
        return 1 if self.emit == "last" else self.lanes

    @property
    def has_output_keep(self) -> bool:
        """Whether the output has a bit of keep for each lane, as `has_keep` says of the input."""
        return self.has_keep if self.emit is None else self.emit == "some"

    def result_beats(self, beats_in: int) -> range:
        """How many beats may answer a frame of so many."""
        if self.max_generated is not None:
            return range(1, self.max_generated + 1)
        return range(1 if self.emit else beats_in, (1 if self.emit == "last" else beats_in) + 1)

    @property
    def input_width(self) -> int:
        return self.lanes * self.problem.vocabulary.encoding.width

    @property
    def output_width(self) -> int:
        return self.output_lanes * self.result.width

    @property
    def user_width(self) -> int:
        return 2 if self.can_halt or self.max_generated is not None else 1

    @property
    def capacity(self) -> int:
        """For a single pipeline, a bound on the beats inside it. With several lanes, it also bounds
        the tokens that may be held back until a beat is full."""
        return self.latency // self.shape.clocks + 4 + 2 * self.lanes * self.shape.is_widened

    def in_whole_steps(self, clocks: int) -> int:
        """Rounded up: a folded pipeline takes a beat only every `fold` clocks."""
        return -(-clocks // self.shape.clocks) * self.shape.clocks

    @cached_property
    def parameter_width(self) -> int:
        """Of `c_axis_tdata`, which carries one element a beat; 0 if there is no such port."""
        return max((bits_for(p.low, p.high) for p in self.parameters), default=0)

    @property
    def parameter_count(self) -> int:
        return sum(prod(parameter.shape) for parameter in self.parameters)

    def frame_beats(self, frame: Frame) -> list[Beat] | None:
        """None for a frame outside the problem that the core could not be shown, or would miss."""
        vocabulary = self.problem.vocabulary
        codes = map(vocabulary.encode, frame)
        padded = [vocabulary.spare_word if code is None else code for code in codes]
        words = [word for word in padded if word is not None]
        if not words or len(words) < len(frame):
            return None
        if not self.hardware.checked and not self.problem.admits(frame):
            return None
        if self.shape.is_serial and not self.shape.is_wide:
            return [Beat(word, at == len(words) - 1) for at, word in enumerate(words)]
        lanes, width = self.lanes, vocabulary.encoding.width
        if (len(words) > lanes and not self.shape.is_serial) or (
            len(words) < lanes and not self.has_keep
        ):
            return None
        parts = [words[at : at + lanes] for at in range(0, len(words), lanes)]
        return [
            Beat(join_word(part, [width] * len(part)), part is parts[-1], (1 << len(part)) - 1)
            for part in parts
        ]

    def parameter_beats(self, values: ParameterValues) -> list[Beat]:
        words = [int(word) for p in self.parameters for word in values[p.name].flat]
        size = 1 << self.parameter_width
        return [Beat(word % size, at == len(words) - 1) for at, word in enumerate(words)]

    def outcome(self, beats: Sequence[Beat]) -> Outcome:
        """Decodes one frame of output. Raises ValueError for a word that stands for nothing."""
        if beats[-1].user & USER_ERROR:
            return FLAGGED
        values = [self.result.decode(word) for word in self.result_words(beats)]
        return Outcome("limit" if beats[-1].user & USER_LIMIT else "ok", values)

    def is_partial(self, result: Beat) -> bool:
        return self.has_output_keep and result.keep != (1 << self.output_lanes) - 1

    def result_words(self, beats: Sequence[Beat]) -> list[int]:
        """Of the lanes that hold a result."""
        words = []
        for beat in beats:
            count = beat.keep.bit_length() if self.has_output_keep else self.output_lanes
            words += split_word(beat.data, [self.result.width] * count)
        return words

    def to_json(self) -> dict[str, Any]:
        return {
            "design_id": self.design_id,
            "vocabulary": self.problem.vocabulary.to_json(),
            "min_len": self.problem.min_len,
            "max_len": max_len_to_json(self.problem.max_len),
            "max_generated": self.max_generated,
            "clocks_per_step": self.clocks_per_step,
            "max_passes": self.max_passes,
            "can_halt": self.can_halt,
            "hardware": asdict(self.hardware),
            "token": encoding_to_json(self.problem.vocabulary.encoding),
            "result": encoding_to_json(self.result),
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "latency": self.latency,
            "tokens_per_clock": self.lanes / (self.shape.clocks * self.max_passes),
            **({"emit": self.emit} if self.emit else {}),
        }

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Interface":
        if (emit := data.get("emit")) not in (None, *get_args(Emit)):
            raise ValueError(f"it emits {emit!r:.40}")
        vocabulary = Vocabulary.from_json(data["vocabulary"])
        return Interface(
            Problem(vocabulary, max_len_from_json(data["max_len"]), data["min_len"]),
            Hardware(**data["hardware"]),
            encoding_from_json(data["result"]),
            data["latency"],
            data["design_id"],
            tuple(Parameter(**p | {"shape": tuple(p["shape"])}) for p in data["parameters"]),
            data["max_generated"],
            data["clocks_per_step"],
            data["max_passes"],
            data["can_halt"],
            emit,
        )
