"""The nodes of the word IR.

Later stages keep the same nodes, so that they can use its algebra. A schedule replaces the kernels
with cells that have state, and mapping leaves only words that are a single cell each. Each stage
has a verifier that says which operations are legal in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import Location
from raspwire.compiler.graph.encoding import Encoding, bits_for
from raspwire.compiler.graph.program import Emit
from raspwire.compiler.traversal import post_order

Values: TypeAlias = NDArray[np.object_]
"""Python integers, which never overflow."""
Numbers = TypeVar("Numbers", int, Values)


class WordOp(Enum):
    CONST = auto()
    INPUT = auto()
    """`attr` is its first bit in the input's data."""
    PARAMETER = auto()
    """`attr` is its place in a load."""
    INDEX = auto()
    LENGTH = auto()
    REMAINING = auto()
    """How many tokens of the frame come after this one, or `attr` if that is less."""

    STATE = auto()
    """A state of a recurrence, while its function is being built: see `recurrences.py`."""

    # Elementwise. A bit is a word in 0..1, and its negation is the LINEAR 1 - x.
    LINEAR = auto()
    """`attr` is (coefficients, constant). A whole dot product is one node."""
    MUL = auto()
    DIV = auto()
    """Floor division by a positive word. `attr` is the quotient's range, assumed as by NARROW."""
    REM = auto()
    """The remainder of the DIV with the same operands and `attr`."""
    BELOW = auto()
    """operand < `attr`."""
    EQUALS = auto()
    """operand == `attr`."""
    SAME = auto()
    """Whether its two operands are equal: what mapping makes of EQUALS."""
    AND = auto()
    XOR = auto()
    MUX = auto()
    """(bit, if set, if clear)."""
    TABLE = auto()
    """`attr` has an entry for each value in the operand's range."""
    NARROW = auto()
    """The operand, assumed to lie in this word's range. Where it does not, the result is
    unspecified: any bits of its width, even outside the range. A check must fail there, or a MUX
    or an AND discard it."""

    # Kernels, which cross positions. A position outside the frame holds an unspecified value.
    KEY = auto()
    """The operand at the key of a pair. Any other word among pairs is read at the query."""
    REDUCE = auto()
    """(mask, value) over the keys; `attr` is a `Combiner`."""
    SCAN = auto()
    """(mask, value) over this position and those before it; `attr` is a `Combiner`."""
    RECUR = auto()
    """What the `Update` in `attr` shows at each position, from its operands and its states."""
    FINAL = auto()
    """The operand at the last position. It does not change after position `attr`."""
    GATHER = auto()
    """(value, address). `attr` bounds address - index, so a shift is a gather too."""
    SCATTER = auto()
    """(mask, value, address): the value of the one masked position that names this one."""
    SORT = auto()
    """The frame's words in stable ascending order, ignoring their low `attr` bits."""

    # Kernels for long frames, which only the schedule for one lane has.
    SEGMENT_SCAN = auto()
    """(restart, mask, value): a SCAN that starts afresh wherever `restart` is set."""
    RECALL = auto()
    """(mask, key, value, query): the value at the latest earlier masked position whose key is this
    query, or else unspecified. Keys and queries lie below `attr`."""
    TALLY = auto()
    """(fresh, key, value) over the positions with this key, from the latest at which `fresh` is
    set up to this one; unspecified if there is none. `attr` is any `Combiner` but LAST."""
    TOTAL = auto()
    """(value, slot): the value at the last position with this slot. The slot is the first such
    position, and at most `attr` come after it."""
    TENSORS = auto()
    """Whether any term of its `attr`, a `Tensors`, fails. The operands are that one's inputs."""
    CHANNEL = auto()
    """The result numbered `attr` of its operand, a TENSORS."""
    BUBBLE = auto()
    """`attr` is (ignored bits, k): as SORT at the frame's last k positions, else unspecified."""
    MERGE_SORT = auto()
    """`attr` is (ignored bits, r): a SORT, by merging sorted runs of r words."""


class LaterOp:
    """An operation that a later stage defines. It is its own `attr`."""


ELEMENTWISE = frozenset(
    op for op in WordOp if WordOp.LINEAR.value <= op.value <= WordOp.NARROW.value
)
KERNELS = frozenset(op for op in WordOp if WordOp.KEY.value <= op.value <= WordOp.MERGE_SORT.value)


class Combiner(Enum):
    """How masked values combine. Of none, SUM is 0, MAX the lowest value, the rest unspecified."""

    SUM = auto()
    MAX = auto()
    FIRST = auto()
    LAST = auto()
    UNION = auto()
    """Of bits. Only a TALLY takes it."""


# What a word depends on, as bits. Constants and parameters have none of the first three.
POSITION, KEYS, FRAME, DATA = 1, 2, 4, 8


class Origin(NamedTuple):
    """The statement that a word helps to compute."""

    name: str | None = None
    location: Location | None = None


class Word:
    """Made only by a `Builder`, which shares equal words: compare them with `is`."""

    __slots__ = (
        "args", "attr", "depends", "high", "low", "name", "number", "op", "origin", "samples",
        "source",
    )  # fmt: skip

    def __init__(
        self,
        number: int,
        op: WordOp | LaterOp,
        args: tuple["Word", ...],
        attr: Any,
        low: int,
        high: int,
    ) -> None:
        self.number = number
        self.op = op
        self.args = args
        self.attr = attr
        self.low = low
        self.high = high
        self.depends = 0
        self.origin = Origin()
        self.name: str | None = None
        """The s-op whose value this word is."""
        self.source = self
        """The one small word of which this is a function, or else itself."""
        self.samples: Values | None = None
        """This word's value for each value of `source`, if that is another word."""

    def __hash__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        return f"%{self.number}"

    @property
    def width(self) -> int:
        return bits_for(self.low, self.high)

    @property
    def size(self) -> int:
        """How many values are in its range."""
        return self.high - self.low + 1

    def wrapped(self, value: Numbers) -> Numbers:
        """What is left of `value` in a register of this word's width."""
        lowest = -1 << self.width - 1 if self.low < 0 else 0
        kept: Numbers = (value - lowest) % (1 << self.width) + lowest
        return kept

    @property
    def is_const(self) -> bool:
        return self.op is WordOp.CONST

    @property
    def is_bit(self) -> bool:
        return self.low >= 0 and self.high <= 1

    @property
    def is_pair(self) -> bool:
        return bool(self.depends & KEYS)

    @property
    def is_key_only(self) -> bool:
        """Whether every query sees the same values."""
        return not self.depends & POSITION

    @property
    def is_positional(self) -> bool:
        """Whether positions alone decide it."""
        return not self.depends & (DATA | FRAME)

    @property
    def is_steady(self) -> bool:
        """Whether it stays the same from frame to frame, until the next load."""
        return not self.depends & (POSITION | KEYS | FRAME)


@dataclass(frozen=True, eq=False)
class Update:
    """One step of a recurrence, in a pool of its own, whose INPUTs are its states and operands."""

    states: tuple[Word, ...]
    initial: tuple[int, ...]
    following: tuple[Word, ...]
    shown: tuple[Word, ...]
    """Side by side, the first in the low bits, these are the value of the RECUR."""
    widths: tuple[int, ...]
    operands: tuple[Word, ...]

    @cached_property
    def words(self) -> list[Word]:
        return reachable([*self.states, *self.operands, *self.following, *self.shown])


@dataclass(frozen=True)
class Check:
    """A frame is flagged if `failed` is set at any of its positions."""

    failed: Word
    reason: str
    location: Location | None


class Remark(NamedTuple):
    """What the optimiser has to say of a statement, which its words do not show."""

    origin: Origin
    kernel: str
    obstacle: str | None = None
    """What prevented a cheaper kernel, and what to write."""


@dataclass(frozen=True)
class Module:
    fields: tuple[Word, ...]
    """The parts of a result, in the order of `encoding`."""
    encoding: Encoding
    checks: tuple[Check, ...]
    remarks: tuple[Remark, ...] = ()
    emit: Emit | None = None
    kept: Word | None = None
    """If it emits some results: the bit that is set at their positions."""

    @property
    def roots(self) -> list[Word]:
        kept = [self.kept] if self.kept else []
        return [*self.fields, *(check.failed for check in self.checks), *kept]

    @property
    def words(self) -> list[Word]:
        return reachable(self.roots)

    def with_roots(self, roots: list[Word]) -> "Module":
        """Drops the checks that have turned out never to fail."""
        count, kept = len(self.fields), roots[-1] if self.kept else None
        failures = roots[count : -1 if kept else None]
        checks = tuple(
            Check(failed, check.reason, check.location)
            for failed, check in zip(failures, self.checks, strict=True)
            if failed.high
        )
        return Module(tuple(roots[:count]), self.encoding, checks, (), self.emit, kept)


def reachable(roots: Iterable[Word]) -> list[Word]:
    return post_order(roots, lambda word: word.args)
