"""A program: one output s-op, and the inputs on which it is to be evaluated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Final, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.graph.atoms import Atom, from_python, to_python
from raspwire.compiler.graph.nodes import Node, Op, Parameter
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.traversal import post_order

Frame: TypeAlias = Sequence[Atom]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]
ParameterValues: TypeAlias = Mapping[str, NDArray[np.int64]]
"""For each `Parameter`, by name, its elements times 2^frac_bits."""

Emit: TypeAlias = Literal["last", "some"]
LAST: Final = "last"

_NO_EMIT = "leave out --emit"
_LONGEST_TRIED = 300


@dataclass(frozen=True, slots=True)
class Failure:
    """The first operation that failed in a frame, at the first position where it did."""

    node: Node | None
    """None for a token outside the vocabulary, which is then the one operand."""
    position: int
    key: int | None = None
    """Among pairs. Of an aggregate, the key whose value is no number: its one operand."""
    operands: tuple[Atom, ...] = ()
    """Those of a scan start with its state."""
    cause: str | None = None
    """Where the operands do not show it."""
    round: int | None = None
    """The pass of a loop or the step of a generation, from 0."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one frame gave."""

    status: Literal["ok", "error", "limit"]
    values: Frame | None
    """None when the status is "error"."""
    failure: Failure | None = field(default=None, compare=False)
    """Only the reference can tell it."""


FLAGGED = Outcome("error", None)


@dataclass(frozen=True)
class Problem:
    """The frames that a program accepts. Any other frame is flagged."""

    vocabulary: Vocabulary
    max_len: int
    min_len: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.min_len <= self.max_len:
            raise RaspwireError(
                f"no frame has at least {self.min_len} and at most {self.max_len} tokens",
                "choose 1 <= --min-len <= --max-len",
            )
        if self.min_len > limits.FRAME_LENGTH and self.is_endless:
            raise LimitError(
                f"--min-len {self.min_len} is over the limit of {limits.FRAME_LENGTH} tokens",
                "lower it",
            )
        if self.max_len > limits.FRAME_LENGTH and not self.is_endless:
            raise LimitError(
                f"--max-len {self.max_len} is over the limit of {limits.FRAME_LENGTH} tokens",
                "cut the input into shorter frames, or give --max-len endless",
            )

    @property
    def is_endless(self) -> bool:
        return self.max_len == limits.ENDLESS

    @property
    def longest_tried(self) -> int:
        """Of the frames that a test makes up."""
        return max(self.min_len, _LONGEST_TRIED) if self.is_endless else self.max_len

    def admits(self, frame: Frame) -> bool:
        return self.min_len <= len(frame) <= self.max_len and all(
            token in self.vocabulary for token in frame
        )


def max_len_to_json(max_len: int | None) -> int | str | None:
    return "endless" if max_len == limits.ENDLESS else max_len


def max_len_from_json(value: Any) -> Any:
    return limits.ENDLESS if value == "endless" else value


class Layout:
    """How a user's value for one frame becomes tokens, and the results a value again.

    By default they are the same thing. Programs over matrices scale, pad and crop here.
    """

    is_by_position: ClassVar[bool] = True
    """Whether `result` has an item for each result that it is given, however many."""

    @property
    def takes_text(self) -> bool:
        """Whether it makes tokens of any text, in its own way."""
        return False

    def tokens(self, value: Any, problem: Problem) -> Frame:
        if isinstance(value, str) and problem.vocabulary.is_bytes:
            value = value.encode()
        try:
            return [from_python(item) for item in value]
        except (TypeError, ValueError) as error:
            raise RaspwireError(
                f"{value!r:.60} is not a frame: {error}", "give a string or a list of tokens"
            ) from None

    def result(self, value: Any, results: Frame) -> Any:
        """The JSON value for `results`, which the frame `value` gave."""
        return [to_python(result) for result in results]

    def continuation(self, value: Any, results: Frame) -> Any:
        """The JSON value for the tokens that were generated from the prompt `value`."""
        return [to_python(result) for result in results]


@dataclass(frozen=True)
class Generation:
    """A frame grows by what `step` gives at its last position, until that says stop."""

    step: "Program"
    """Causal. Gives (the next token, whether to stop, the result to emit). The token must be in
    the step's own vocabulary only if it is fed back, which the last one never is."""
    steps: int
    """The most results. A frame that has not stopped by then has the status "limit"."""

    @property
    def programs(self) -> tuple["Program", ...]:
        return (self.step,)


def context_length(max_len: int, steps: int) -> int:
    """The most tokens that a step reads: the last one generated is not fed back."""
    if steps < 1:
        raise RaspwireError(f"cannot generate {steps} tokens", "give a step limit of 1 or more")
    if max_len == limits.ENDLESS:
        raise RaspwireError("a prompt cannot be endless", "give --max-len N")
    if max_len + steps - 1 > limits.FRAME_LENGTH:
        raise LimitError(
            f"a prompt of {max_len} tokens and {steps} steps are over the limit of"
            f" {limits.FRAME_LENGTH} tokens",
            "lower the step limit or --max-len",
        )
    return max_len + steps - 1


@dataclass(frozen=True)
class Loop:
    """A frame is replaced by what `layer` gives, `times` times or until it halts everywhere."""

    layer: "Program"
    """Gives (a PACK of the next state, whether this position halts). Its tokens are the states."""
    finish: "Program"
    """From the last state to the result."""
    times: int
    can_halt: bool
    """If so, a frame that does not halt has the status "limit"."""

    @property
    def programs(self) -> tuple["Program", ...]:
        return self.layer, self.finish


@dataclass(frozen=True, eq=False)
class Program:
    output: Node
    problem: Problem
    name: str = "core"
    strict_kinds: bool = False
    """RASP's two rules: no s-op mixes strings and numbers within a frame, and no mean is taken of
    several values of an s-op that holds only bools in that frame."""
    layout: Layout = field(default_factory=Layout)
    encode_parameters: Callable[[Arrays], Arrays] = dict
    """From the arrays of a `--load` file to the real value of each parameter, by name."""
    feedback: Generation | Loop | None = None
    """If set, `output` is not the result, but the frame with which this starts."""
    variables: Mapping[str, Node] = field(default_factory=dict)
    """Those at the top level of its source, whether or not the output depends on them."""

    def __post_init__(self) -> None:
        if self.problem.is_endless and self.feedback is not None:
            raise RaspwireError("a frame that goes round cannot be endless", "give --max-len N")

    @property
    def emit(self) -> Emit | None:
        """Which positions give a result, if not all do."""
        if self.output.op is not Op.EMIT:
            return None
        return "some" if len(self.output.args) > 1 else LAST

    @property
    def results(self) -> tuple[Node, ...]:
        """The s-op of the values, and then that which chooses among them, if there is one."""
        return self.output.args if self.emit else (self.output,)

    def emitting(self, kept: Node | Literal["last"]) -> "Program":
        """With results only at these positions, whichever it kept before."""
        if self.feedback is not None:
            raise RaspwireError("a program that generates or loops keeps every result", _NO_EMIT)
        if not self.layout.is_by_position:
            raise RaspwireError("this program's results make one array, with no gaps", _NO_EMIT)
        tests = [kept] if isinstance(kept, Node) else []
        return replace(self, output=Node(Op.EMIT, self.results[0], *tests))

    @cached_property
    def nodes(self) -> list[Node]:
        """Everything that the output depends on, operands first."""
        return post_order([self.output], lambda node: node.args)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the order in which they are loaded."""
        used = {node.attr[0] for node in self.nodes if node.op is Op.PARAMETER}
        for later in self.feedback.programs if self.feedback else ():
            used.update(later.parameters)
        return tuple(sorted(used, key=lambda parameter: parameter.name))
