"""Matrix algebra as RASP: an entry at each position, moved by select and aggregate.

After Dutta et al., "On the Existence of Universal Simulators of Attention", arXiv 2506.18739.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raspwire.compiler import limits
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector, indices
from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.python.operations import ReductionName, whole_number
from raspwire.compiler.frontends.tensors import fixed_point
from raspwire.compiler.frontends.tensors.fixed_point import PRECISION


@dataclass(frozen=True, eq=False)
class Block:
    """`count` matrices, row-major and end to end in `values` from position `start`.

    An operation puts its result at position 0, with zeros after it, and flags a frame that is too
    short for its operands or its result. A single matrix goes with each matrix of a stack.
    """

    values: SOp
    rows: int
    columns: int
    start: int = 0
    count: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.values, SOp):
            raise misuse(f"{self.values!r:.40} is not an s-op", "for numbers, use constant")
        for name, least in (("rows", 1), ("columns", 1), ("start", 0), ("count", 1)):
            whole_number(getattr(self, name), name, least, limits.FRAME_LENGTH)

    @property
    def end(self) -> int:
        """The position after its last entry."""
        return self.start + self.count * self.rows * self.columns

    def __repr__(self) -> str:
        return " x ".join(map(str, [self.count] * (self.count > 1) + [self.rows, self.columns]))

    @property
    def T(self) -> "Block":
        out = _Place(self.columns, self.rows, self.count)
        return out.holding(out.fetch(self, out.column, out.row))

    def __matmul__(self, other: "Block") -> "Block":
        """Exact, in one layer of two heads for each term of a sum."""
        if self.columns != _operand(other).rows:
            raise misuse(f"cannot multiply {self} by {other}", "make the inner sizes agree")
        out = _Place(self.rows, other.columns, _common_count(self, other))
        terms = Vector(
            out.fetch(self, out.row, t) * out.fetch(other, t, out.column)
            for t in range(self.columns)
        )
        return out.holding(terms.sum())

    def __add__(self, other: "Block") -> "Block":
        return self._plus(other, 1)

    def __sub__(self, other: "Block") -> "Block":
        return self._plus(other, -1)

    def _plus(self, other: "Block", sign: int) -> "Block":
        if (self.rows, self.columns) != (_operand(other).rows, other.columns):
            raise misuse(f"cannot add or subtract {self} and {other}", "make the sizes agree")
        out = _Place(self.rows, self.columns, _common_count(self, other))
        return out.holding(out.entry(self) + sign * out.entry(other))

    def fixed(self, frac_bits: int, *, bits: int | None = None) -> "Block":
        """Rounded to multiples of 2^-frac_bits, halves up. Outside `bits`, an entry is flagged."""
        out = _Place.like(self)
        entries = out.holding(out.entry(self))
        return replace(entries, values=rw.fixed(entries.values, frac_bits, bits=bits))


class _Place:
    """Which entry of a result each position is to hold."""

    def __init__(self, rows: int, columns: int, count: int) -> None:
        self.rows, self.columns, self.count = rows, columns, count
        self.size = count * rows * columns
        self.inside = indices < self.size
        self.position = rw.where(self.inside, indices, 0)
        """Has fewer values than `indices`, so that the compiler can bound each distance exactly."""
        self.matrix = self.position // (rows * columns)
        self.row = self.position // columns % rows
        self.column = self.position % columns

    @staticmethod
    def like(m: Block) -> "_Place":
        return _Place(_operand(m).rows, m.columns, m.count)

    def fetch(self, m: Block, row: SOp | int, column: SOp | int) -> SOp:
        """One head: each position reads the entry of `m` that it names."""
        matrix = self.matrix if m.count > 1 else 0
        address = m.start + (matrix * m.rows + row) * m.columns + column
        # The other positions read themselves, which keeps the circuit's buffer short.
        distance = rw.where(self.inside, address - self.position, 0)
        entry = rw.aggregate(rw.select(indices, indices + distance, "=="), m.values)
        return rw.require(rw.length >= m.end, entry)

    def entry(self, m: Block) -> SOp:
        """The entry of `m` in this row and column."""
        if m.start == 0 and m.count == self.count:
            return m.values
        return self.fetch(m, self.row, self.column)

    def along_row(self, x: SOp, among: SOp | bool, reduction: ReductionName) -> SOp:
        """Reduces up to each position, and reads the row's end: the cost is one row's length."""
        keys = rw.key(indices)
        so_far = (indices - self.column <= keys) & (keys <= indices) & among
        running = Block(rw.aggregate(so_far, x, reduction=reduction), *self._shape)
        return self.fetch(running, self.row, self.columns - 1)

    def holding(self, values: SOp) -> Block:
        values = rw.require(rw.length >= self.size, rw.where(self.inside, values, 0))
        return Block(values, *self._shape)

    @property
    def _shape(self) -> tuple[int, int, int, int]:
        return self.rows, self.columns, 0, self.count


def constant(matrix: Any) -> Block:
    """A matrix of numbers that is built into the circuit."""
    entries = np.asarray(matrix, object)
    if entries.ndim != 2 or not entries.size:
        raise misuse(f"{matrix!r:.40} is not a matrix", "give a list of equally long rows")
    out = _Place(entries.shape[0], entries.shape[1], 1)
    return out.holding(rw.lookup(list(entries.flat), indices % entries.size))


def relu(m: Block) -> Block:
    out = _Place.like(m)
    x = out.entry(m)
    return out.holding(rw.where(x > 0, x, 0))


def maxmin(m: Block) -> Block:
    """Sorts each pair of neighbours in a row, the larger first."""
    out = _Place.like(m)
    if m.columns % 2:
        raise misuse(f"the rows of {m} cannot be cut into pairs", "give an even number of columns")
    is_second = out.column % 2
    own, partner = out.entry(m), out.fetch(m, out.row, out.column + 1 - 2 * is_second)
    return out.holding(rw.where((own < partner) == (is_second == 1), own, partner))


def softmax(m: Block, precision: int = PRECISION, *, live: SOp | None = None) -> Block:
    """Of each row. With `live`, only so many columns take part, and the others give 0."""
    out = _Place.like(m)
    columns = m.columns if live is None else rw.require((live >= 1) & (live <= m.columns), live)
    is_live = out.column < columns
    x = rw.fixed(out.entry(m), fixed_point.checked_precision(precision))
    peak = out.along_row(x, rw.key(is_live), "max")
    weight = fixed_point.exp(rw.where(is_live & out.inside, x - peak, 0), precision)
    weight = rw.where(is_live, weight, 0)
    total = out.along_row(weight, True, "sum")
    total = rw.require(total >= 1, total)  # The peak's own weight is 1.
    return out.holding(rw.fixed(weight / total, precision))


def cofactors(m: Block) -> Block:
    """Of 3 x 3 matrices, exactly. Counting rows and columns round in a circle supplies the sign."""
    out = _Place.like(m)
    if (m.rows, m.columns) != (3, 3):
        raise misuse(f"there are no cofactors for {m}", "give a 3 x 3 matrix")

    def beyond(rows: int, columns: int) -> SOp:
        return out.fetch(m, (out.row + rows) % 3, (out.column + columns) % 3)

    return out.holding(beyond(1, 1) * beyond(2, 2) - beyond(1, 2) * beyond(2, 1))


def determinant(m: Block) -> Block:
    """Of 3 x 3 matrices, exactly: a 1 x 1 matrix for each."""
    own = _Place.like(m)
    terms = own.holding(own.entry(m) * cofactors(m).values)
    out = _Place(1, 1, m.count)
    return out.holding(Vector(out.fetch(terms, 0, column) for column in range(3)).sum())


def inverse(
    m: Block, precision: int = PRECISION, *, largest: float, least_determinant: float = 0
) -> Block:
    """Of 3 x 3 matrices, within one step of 2^-precision.

    A singular matrix flags the frame. So does an entry larger in size than `largest`, or a
    determinant smaller than `least_determinant`: these two bounds set the length of the divider.
    """
    out = _Place.like(m)
    if not 0 < largest < 2**limits.WORD_BITS:
        raise misuse(f"largest is {largest!r:.40}", "give a positive bound on the entries")
    x = out.holding(out.entry(m)).values
    m = out.holding(rw.require((x >= -largest) & (x <= largest), x))
    divisor = rw.where(out.inside, out.fetch(determinant(m), 0, 0), max(1, least_determinant))
    size, adjugate = abs(divisor), cofactors(m).T.values
    quotient = fixed_point.divide(
        rw.where(divisor < 0, -adjugate, adjugate),
        rw.require(size >= least_determinant, size),
        precision,
        top_bits=max(0, math.ceil(2 * math.log2(largest)) + 1),
    )
    return out.holding(quotient)


def _operand(m: Block) -> Block:
    if not isinstance(m, Block):
        raise misuse(f"{m!r:.40} is not a Block", "wrap an s-op in Block, and numbers in constant")
    return m


def _common_count(a: Block, b: Block) -> int:
    if a.count != b.count and 1 not in (a.count, b.count):
        raise misuse(
            f"the stacks {a} and {b} differ in count", "give equal counts, or a count of 1"
        )
    return max(a.count, b.count)
