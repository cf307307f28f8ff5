"""S-ops as Python objects: single ones, vectors of them, and matrices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NoReturn, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.tracr import is_tracr_expression
from raspwire.compiler.graph.atoms import Atom, from_python
from raspwire.compiler.graph.nodes import Coefficients, Node, Op

Scalar: TypeAlias = "SOp | bool | int | float | Fraction | str | None"
Row: TypeAlias = "Vector | Sequence[Scalar] | NDArray[Any]"
Rule: TypeAlias = Callable[..., Node]


class Logical(Node):
    """What `&`, `|` or `~` made, which may have been meant for the bits of a number."""

    __slots__ = ()


def make(op: Op, *args: Node, attr: Any = None) -> Node:
    return Node(op, *args, attr=attr, location=caller())


def atom_of(value: object) -> Atom:
    try:
        return from_python(value)
    except ValueError as error:
        remedy = "use an s-op, a finite number, a string or None"
        if is_tracr_expression(value):
            remedy = "convert the Tracr expression with raspwire.from_tracr"
        raise misuse(str(error), remedy) from None


def node_of(value: object) -> Node:
    """The node for an s-op or a constant."""
    if isinstance(value, SOp):
        return value._node
    if isinstance(value, Vector | Matrix) or (_is_row(value) and not isinstance(value, tuple)):
        raise misuse(
            f"a {type(value).__name__} stands where a single s-op is needed",
            "take one element with [], or wrap a list in raspwire.Vector to work on all of them",
        )
    return make(Op.CONST, attr=atom_of(value))


def packed(value: object) -> Node:
    """As `node_of`, but a vector becomes one node of tuples."""
    if isinstance(value, Vector):
        return make(Op.PACK, *map(node_of, value))
    return node_of(value)


def lift(rule: Rule, *operands: Any) -> Any:
    """Applies a rule over nodes to s-ops, or element by element if any operand is a vector."""
    sizes = {len(operand) for operand in operands if isinstance(operand, Vector)}
    if not sizes:
        return SOp(rule(*map(node_of, operands)))
    columns = [Vector(operand) if _is_row(operand) else operand for operand in operands]
    sizes |= {len(column) for column in columns if isinstance(column, Vector)}
    if len(sizes) > 1:
        raise misuse(f"the vectors have different sizes: {sorted(sizes)}", "slice or pad one")
    (size,) = sizes
    nodes = [
        list(map(node_of, column)) if isinstance(column, Vector) else [node_of(column)] * size
        for column in columns
    ]
    return Vector(SOp(rule(*row)) for row in zip(*nodes, strict=True))


def operation(op: Op, attr: Any = None) -> Rule:
    return lambda *args: make(op, *args, attr=attr)


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _floor_divide(a: Node, b: Node) -> Node:
    return make(Op.FLOOR, make(Op.DIV, a, b))


def _absolute(a: Node) -> Node:
    zero = node_of(0)
    return make(Op.IF, make(Op.LT, a, zero), make(Op.SUB, zero, a), make(Op.ADD, zero, a))


def _logical(op: Op) -> Rule:
    return lambda *args: Logical(op, *args, location=caller())


class _Operators:
    """Python's operators, position by position. `&`, `|` and `~` are logical, and give bools."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes a NumPy operand on the left hand the operation over to us.

    def _apply(self, rule: Op | Rule, *operands: object) -> Self:
        if isinstance(self, SOp) and any(isinstance(operand, Vector) for operand in operands):
            return NotImplemented  # type: ignore[no-any-return]
        result: Self = lift(operation(rule) if isinstance(rule, Op) else rule, *operands)
        return result

    def __bool__(self) -> NoReturn:
        raise misuse(
            "an s-op has a value at every position, so it is neither true nor false",
            "write &, | and ~ for and, or and not, and raspwire.where for if",
        )

    def __add__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.ADD, self, other)

    def __radd__(self, other: Scalar) -> Self:
        return self._apply(Op.ADD, other, self)

    def __sub__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.SUB, self, other)

    def __rsub__(self, other: Scalar) -> Self:
        return self._apply(Op.SUB, other, self)

    def __mul__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.MUL, self, other)

    def __rmul__(self, other: Scalar) -> Self:
        return self._apply(Op.MUL, other, self)

    def __truediv__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.DIV, self, other)

    def __rtruediv__(self, other: Scalar) -> Self:
        return self._apply(Op.DIV, other, self)

    def __floordiv__(self, other: "Scalar | Self") -> Self:
        return self._apply(_floor_divide, self, other)

    def __rfloordiv__(self, other: Scalar) -> Self:
        return self._apply(_floor_divide, other, self)

    def __mod__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.MOD, self, other)

    def __rmod__(self, other: Scalar) -> Self:
        return self._apply(Op.MOD, other, self)

    def __pow__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.POW, self, other)

    def __rpow__(self, other: Scalar) -> Self:
        return self._apply(Op.POW, other, self)

    def __and__(self, other: "Scalar | Self") -> Self:
        return self._apply(_logical(Op.AND), self, other)

    def __rand__(self, other: Scalar) -> Self:
        return self._apply(_logical(Op.AND), other, self)

    def __or__(self, other: "Scalar | Self") -> Self:
        return self._apply(_logical(Op.OR), self, other)

    def __ror__(self, other: Scalar) -> Self:
        return self._apply(_logical(Op.OR), other, self)

    def __xor__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.BIT_XOR, self, other)

    def __rxor__(self, other: Scalar) -> Self:
        return self._apply(Op.BIT_XOR, other, self)

    def __lshift__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.SHIFT_LEFT, self, other)

    def __rlshift__(self, other: Scalar) -> Self:
        return self._apply(Op.SHIFT_LEFT, other, self)

    def __rshift__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.SHIFT_RIGHT, self, other)

    def __rrshift__(self, other: Scalar) -> Self:
        return self._apply(Op.SHIFT_RIGHT, other, self)

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return self._apply(Op.EQ, self, other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return self._apply(lambda a, b: make(Op.NOT, make(Op.EQ, a, b)), self, other)

    def __lt__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.LT, self, other)

    def __le__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.LE, self, other)

    def __gt__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.LT, other, self)

    def __ge__(self, other: "Scalar | Self") -> Self:
        return self._apply(Op.LE, other, self)

    def __neg__(self) -> Self:
        return self._apply(Op.SUB, 0, self)

    def __abs__(self) -> Self:
        return self._apply(_absolute, self)

    def __invert__(self) -> Self:
        return self._apply(_logical(Op.NOT), self)

    def __round__(self) -> Self:
        return self._apply(Op.ROUND, self)

    __hash__ = object.__hash__


class SOp(_Operators):
    """One value per position, or per (query, key) pair once it depends on `key`."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __repr__(self) -> str:
        kind = "pair expression" if self._node.is_pair else "s-op"
        return f"<{kind} {self._node.name or self._node.op.name.lower()}>"


class Vector(_Operators):
    """A fixed number of s-ops. A scalar operand applies to every element."""

    __slots__ = ("_elements",)

    def __init__(self, elements: Iterable[Scalar]) -> None:
        self._elements = tuple(
            item if isinstance(item, SOp) else SOp(node_of(item))
            for item in _items(elements, "Vector")
        )

    def __repr__(self) -> str:
        return f"<vector of {len(self)} s-ops>"

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[SOp]:
        return iter(self._elements)

    @overload
    def __getitem__(self, index: int | SOp) -> SOp: ...
    @overload
    def __getitem__(self, index: slice) -> "Vector": ...
    def __getitem__(self, index: int | SOp | slice) -> "SOp | Vector":
        """An s-op index flags the frame unless it is an int in 0..len-1."""
        if isinstance(index, SOp):
            return SOp(make(Op.PICK, node_of(index), *map(node_of, self)))
        found = _subscript(self._elements, index)
        return Vector(found) if isinstance(index, slice) else found

    def sum(self) -> SOp:
        return _total(list(self))

    def dot(self, other: Row) -> SOp:
        """Products with the constant 0 are left out, so sparse weights cost nothing."""
        other = Vector(other)
        if len(other) != len(self):
            raise misuse(
                f"a vector of {len(self)} is multiplied by {len(other)} weights",
                "make the sizes agree",
            )
        pairs = zip(self, other, strict=True)
        return _total([a * b for a, b in pairs if not _is_zero(a) and not _is_zero(b)])

    def __matmul__(self, matrix: "Matrix | Sequence[Row] | NDArray[Any]") -> "Vector":
        if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.size:
            return Vector(map(self._weighted, matrix.T))
        return Vector(map(self._weighted, Matrix(matrix).T))

    def __rmatmul__(self, matrix: "Matrix | Sequence[Row] | NDArray[Any]") -> "Vector":
        if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.size:
            return Vector(map(self._weighted, matrix))
        return Vector(map(self._weighted, Matrix(matrix)))

    def _weighted(self, row: "Vector | NDArray[Any]") -> SOp:
        """`dot`, as one node if the weights are constant numbers."""
        if isinstance(row, Vector):
            atoms = [x._node.attr if x._node.op is Op.CONST else None for x in row]
        else:
            atoms = list(map(atom_of, row.tolist()))
        if len(atoms) != len(self) or not all(type(atom) in (int, Fraction) for atom in atoms):
            return self.dot(row)
        terms = [(x, w) for x, w in zip(self, atoms, strict=True) if w and not _is_zero(x)]
        if len(terms) < 2:
            return _total([x * weight for x, weight in terms])
        weights = Coefficients.of([weight for _, weight in terms])
        return SOp(make(Op.DOT, *(x._node for x, _ in terms), attr=weights))


class Matrix:
    """Equally long vectors, as rows: weights for `@`, or a table that an s-op picks a row from."""

    __slots__ = ("_rows",)

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = tuple(
            row if isinstance(row, Vector) else Vector(_items(row, "row of a Matrix"))
            for row in _items(rows, "Matrix")
        )
        if len(set(map(len, self._rows))) > 1:
            raise misuse("the rows of the matrix differ in length", "pad the short ones")

    def __repr__(self) -> str:
        return f"<matrix of {len(self)} x {len(self._rows[0])} s-ops>"

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Vector]:
        return iter(self._rows)

    @overload
    def __getitem__(self, index: int | SOp) -> Vector: ...
    @overload
    def __getitem__(self, index: slice) -> "Matrix": ...
    def __getitem__(self, index: int | SOp | slice) -> "Vector | Matrix":
        if isinstance(index, SOp):
            return Vector(column[index] for column in self.T)
        found = _subscript(self._rows, index)
        return Matrix(found) if isinstance(index, slice) else found

    @property
    def T(self) -> "Matrix":
        return Matrix(zip(*self._rows, strict=True))


def _items(items: Any, what: str) -> list[Any]:
    if not isinstance(items, Iterable) or not (listed := list(items)):
        raise misuse(f"a {what} cannot be made of {items!r:.40}", "give a list of one item or more")
    return listed


def _subscript(items: tuple[Any, ...], index: int | slice) -> Any:
    try:
        return items[index]
    except (IndexError, TypeError):
        raise misuse(
            f"there is no item {index!r:.40} among {len(items)}",
            f"use an int in 0..{len(items) - 1}, a slice or an s-op",
        ) from None


def _is_zero(sop: SOp) -> bool:
    return sop._node.op is Op.CONST and sop._node.attr == 0


def _total(terms: list[SOp]) -> SOp:
    """Added as a tree, which keeps the circuit shallow."""
    if len(terms) <= 1:
        return terms[0] if terms else SOp(node_of(0))
    half = len(terms) // 2
    return _total(terms[:half]) + _total(terms[half:])
