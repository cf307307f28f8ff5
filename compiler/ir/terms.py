"""What a TENSORS kernel computes, as integers with proven ranges.

Unlike words, terms are never simplified by their numbers. So the channels of a tensor keep one
spelling, whatever their weights and scales, and one circuit can take them in turn.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from hashlib import sha256
from typing import Any

from raspwire.compiler.ir.words import Origin


class TermOp(Enum):
    CONST = auto()
    INPUT = auto()
    """`attr` is its place among the operands of the kernel."""
    VALID = auto()
    """Whether a step holds a token. The schedule supplies this and the next."""
    START = auto()
    """The place of the frame's first key in a ring of keys."""
    SLOT_KEY = auto()
    """The index of the key of a pair, which may lie past the frame. Its operand, if any, is START.
    A query meets every key once, in any order."""
    KEY = auto()
    """The operand at the key. Lowering leaves none: each becomes part of a SCORE or a MIX."""

    ADD = auto()
    SCALE = auto()
    """The floor of the operand times the Fraction `attr`."""
    REM = auto()
    """Modulo `attr`."""
    MUL = auto()
    QUOTIENT = auto()
    """Floor division by a positive term."""
    BELOW = auto()
    """operand < `attr`."""
    EQUALS = auto()
    MUX = auto()
    TABLE = auto()
    """`attr` is a `Table`, with an entry for each value in the operand's range."""
    PARAMETER = auto()
    """The word of a load at the place that the operand names."""
    ASSUME = auto()
    """The operand, wherever it lies in this term's range."""
    FITS = auto()
    """The operand. It fails outside the range `attr`."""
    REQUIRE = auto()
    """(test, value): the value. It fails where the test is clear."""

    SUM = auto()
    """Of its operands or, if it has one that is a pair, over the keys. So is MAX."""
    MAX = auto()
    DOT = auto()
    """`attr` has a weight for each operand."""
    SCORE = auto()
    """(*queries, *keys): a pair, the dot product of the first half with the second at the key."""
    MIX = auto()
    """(weight, value): the sum over the keys of a pair times the value at the key.

    The `attr` of this and of a SCORE says whether only the keys so far are needed."""


PRODUCTS = frozenset({TermOp.DOT, TermOp.SCORE, TermOp.MIX})
REDUCTIONS = frozenset({TermOp.SUM, TermOp.MAX})
GIVEN = frozenset({TermOp.INPUT, TermOp.VALID, TermOp.START})


@dataclass(frozen=True, eq=False)
class Table:
    """Compared by identity, since many channels share one."""

    entries: tuple[int, ...]


@dataclass(eq=False, slots=True)
class Term:
    op: TermOp
    args: tuple["Term", ...]
    attr: Any
    low: int
    high: int
    is_pair: bool
    rank: int
    """Orders the channels of a tensor as the source did."""
    origin: Origin

    @property
    def can_fail(self) -> bool:
        if self.op is TermOp.FITS:
            return bool(self.args[0].low < self.attr[0] or self.args[0].high > self.attr[1])
        return self.op is TermOp.REQUIRE


class Terms:
    """Shares equal terms."""

    def __init__(self) -> None:
        self.rank, self.origin = 0, Origin()
        """Given to the terms made from now on."""
        self._terms: dict[Hashable, Term] = {}

    def make(self, op: TermOp, *args: Term, attr: Any = None, within: tuple[int, int]) -> Term:
        key = op, args, attr, within
        if (term := self._terms.get(key)) is None:
            is_pair = op in (TermOp.SLOT_KEY, TermOp.KEY, TermOp.SCORE) or (
                op not in REDUCTIONS and op is not TermOp.MIX and any(arg.is_pair for arg in args)
            )
            term = Term(op, args, attr, *within, is_pair, self.rank, self.origin)
            self._terms[key] = term
        return term

    def const(self, value: int) -> Term:
        return self.make(TermOp.CONST, attr=value, within=(value, value))

    @property
    def fallible(self) -> list[Term]:
        return [term for term in self._terms.values() if term.can_fail]


@dataclass(frozen=True, eq=False)
class Tensors:
    """The `attr` of a TENSORS word."""

    terms: tuple[Term, ...]
    """Operands first."""
    results: tuple[Term, ...]
    index: Term
    valid: Term
    start: Term
    max_len: int
    looks_ahead: int
    """How many times in a row it waits for the whole frame."""

    def __repr__(self) -> str:
        """Its digest stands for all of it in a dump, and so in a design's ID."""
        places = {term: at for at, term in enumerate(self.terms)}
        tables = {term.attr: None for term in self.terms if term.op is TermOp.TABLE}
        numbers = {table: at for at, table in enumerate(tables)}
        lines = [
            (t.op.name, [places[arg] for arg in t.args], numbers.get(t.attr, t.attr))
            for t in self.terms
        ]
        meaning = repr([lines, list(tables), [places[term] for term in self.results]])
        return f"{len(self.terms)} terms {sha256(meaning.encode()).hexdigest()[:16]}"


def ring_places(max_len: int) -> int:
    """START counts modulo this, so no ring of keys is longer."""
    return 8 << (max_len - 1).bit_length()
