"""The nodes of a program graph, and the exact meaning of each.

A node has one atom per position (an s-op) or, once it depends on a `KEY`, one per (query, key)
pair. An s-op among pairs is read at the query. A selector is a node of bools, so
`select(k, q, <)` is `LT(KEY(k), q)`, and selectors combine with the ordinary `AND`, `OR` and `NOT`.

An operation *fails* where Python would raise. Every operand is always computed, and a failure at
any position fails the frame. Among pairs, a failure in a selector counts at every pair, and a
failure in an aggregated value or score counts only at selected pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from itertools import count
from typing import Any, Literal

from raspwire.compiler.errors import Location


class Op(Enum):
    TOKEN = auto()
    """The input token as it is; for rows, the element numbered `attr`."""
    INDEX = auto()
    LENGTH = auto()
    CONST = auto()
    """The atom `attr`."""
    PARAMETER = auto()
    """`attr` is (a `Parameter`, a row-major offset into it). An int if it has no fraction bits."""
    KEY = auto()
    """Its operand, an s-op, read at the key of a pair."""

    # As in Python, on exact numbers. DIV gives a Fraction; POW gives one for a negative exponent
    # or any Fraction operand, and goes through `from_float` if the exponent is not whole. ADD joins
    # strings and tuples, MUL repeats them, and MOD is for numbers only.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MOD = auto()
    POW = auto()
    EQ = auto()
    LT = auto()
    LE = auto()
    ROUND = auto()
    """To the nearest int, halves to the even one."""
    FLOOR = auto()
    TO_STR = auto()
    """Python's `str` of `to_python`. TO_INT, TO_FLOAT and TO_BOOL follow Python too."""
    TO_INT = auto()
    TO_FLOAT = auto()
    TO_BOOL = auto()

    # As in Python, on ints and bools, but always giving an int. A negative count fails.
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()

    # These give bools, from the truth of any atoms.
    AND = auto()
    OR = auto()
    NOT = auto()
    IF = auto()
    """(test, then, otherwise)."""
    REQUIRE = auto()
    """(test, value): the value; fails where the test is false, for the cause in `attr`, if any."""

    LOOKUP = auto()
    """`attr[operand]`, where `attr` is a tuple of atoms, a str or a dict of atoms."""
    PICK = auto()
    """(index, *options): fails unless the index is an int or bool in 0..len(options)-1."""
    CALL = auto()
    """`from_python(attr(*map(to_python, operands)))`; fails where that raises."""
    PACK = auto()
    """The tuple of its operands: a vector."""

    DOT = auto()
    """The sum of its operands, each times its weight in `attr`: one row of a matrix product."""
    ARGMAX = auto()
    """The place of the largest of its operands, which are numbers. Of equal ones, the first."""

    FIXED = auto()
    """A number rounded as the `Format` in `attr` says, as a Fraction."""
    EXP = auto()
    """`from_float(math.exp(x))`."""

    WIDTH = auto()
    """(selector): how many keys each query selects, as an int."""
    AGGREGATE = auto()
    """(selector, value, default), and a score for ARGMAX. `attr` is a `Reduction`.

    The value and score are pair nodes, usually `KEY(s)`. The default is an s-op.
    """

    SCAN = auto()
    """`attr` is (a `Recurrence`, which of its states). Its operands are those of the recurrence."""
    STATE = auto()
    """Only inside a `Recurrence`: a state, as the position before left it."""
    EMIT = auto()
    """Only ever a program's output. (value, test) keeps the positions where the test is true, and
    (value) the last."""


BITWISE = frozenset({Op.BIT_AND, Op.BIT_OR, Op.BIT_XOR, Op.SHIFT_LEFT, Op.SHIFT_RIGHT})


class Reduction(Enum):
    """What an aggregate makes of the selected values. With none selected, it is the default."""

    MEAN = auto()
    """One value is passed on untouched. Several must be numbers, and give a Fraction."""
    SUM = auto()
    """Of numbers: a Fraction if any selected value is one, else an int."""
    MAX = auto()
    """Of numbers, and typed like SUM."""
    MIN = auto()
    LEFTMOST = auto()
    """Of any atoms, untouched."""
    RIGHTMOST = auto()
    ARGMAX = auto()
    """The value, untouched, with the largest score (a number); the leftmost wins a tie."""


@dataclass(frozen=True, slots=True)
class Format:
    """A fixed-point grid of multiples of 2^-frac_bits."""

    frac_bits: int
    bits: int | None = None
    """The signed word that the result must fit, or else it fails. None takes what it needs."""
    rounding: Literal["half_up", "half_even", "floor"] = "half_up"


@dataclass(frozen=True, slots=True)
class Coefficients:
    """Constant numbers over one denominator. A model has too many to make a node of each."""

    numerators: tuple[int, ...]
    denominator: int = 1
    is_whole: bool = False
    """Whether they are ints, and not Fractions."""

    @staticmethod
    def of(numbers: Sequence[int | Fraction]) -> "Coefficients":
        below = math.lcm(*(number.denominator for number in numbers))
        above = tuple(number.numerator * (below // number.denominator) for number in numbers)
        return Coefficients(above, below, all(isinstance(number, int) for number in numbers))

    @property
    def atoms(self) -> list[int | Fraction]:
        return [x if self.is_whole else Fraction(x, self.denominator) for x in self.numerators]


@dataclass(frozen=True, slots=True)
class Parameter:
    """An array that is loaded between frames. Its elements are `low..high` over 2^frac_bits."""

    name: str
    shape: tuple[int, ...]
    low: int
    high: int
    frac_bits: int = 0


_serials = count()


class Node:
    """One operation. Nodes are compared by identity and, but for `name`, never change."""

    __slots__ = ("args", "attr", "is_pair", "location", "name", "op", "serial")

    def __init__(
        self, op: Op, *args: "Node", attr: Any = None, location: Location | None = None
    ) -> None:
        self.op = op
        self.args = args
        self.attr = attr
        self.location = location
        self.serial = next(_serials)
        """Grows with each node made, and so orders the channels of a tensor as the source did."""
        self.name: str | None = None
        """The first variable that held it, for waveforms and reports."""
        self.is_pair: bool = op is Op.KEY or (
            op not in (Op.WIDTH, Op.AGGREGATE) and any(arg.is_pair for arg in args)
        )

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.name or hex(id(self))}>"


class Approximation(Node):
    """A number that stands in for `ideal`. Only the float model looks past the stand-in."""

    __slots__ = ("ideal",)

    def __init__(self, stand_in: Node, ideal: Node) -> None:
        super().__init__(Op.TO_FLOAT, stand_in, location=stand_in.location)
        self.ideal = ideal
