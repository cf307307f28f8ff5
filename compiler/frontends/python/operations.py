"""The functions that make s-ops from s-ops. Each also works on vectors, element by element."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypeVar, get_args, overload

from raspwire.compiler import limits
from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.names import tracr_bindings
from raspwire.compiler.frontends.python.sops import (
    Scalar,
    SOp,
    Vector,
    atom_of,
    lift,
    make,
    node_of,
    operation,
    packed,
)
from raspwire.compiler.frontends.tracr import TracrImporter
from raspwire.compiler.graph.nodes import Format, Node, Op, Reduction

Value = TypeVar("Value", SOp, Vector)
Predicate: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="] | Callable[[Any, Any], object]
ReductionName: TypeAlias = Literal["mean", "sum", "max", "min", "argmax", "leftmost", "rightmost"]
Rounding: TypeAlias = Literal["half_up", "half_even", "floor"]

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_REDUCTIONS = {reduction.name.lower(): reduction for reduction in Reduction}
_CONVERSIONS = ((int, Op.TO_INT), (float, Op.TO_FLOAT), (bool, Op.TO_BOOL), (str, Op.TO_STR))


def key(sop: Value) -> Value:
    """`sop` read at the key of each pair. Any other s-op among pairs is read at the query."""
    result: Value = lift(lambda node: make(Op.KEY, _position(node, "the operand of key")), sop)
    return result


def select(keys: Scalar, queries: Scalar, predicate: Predicate) -> SOp:
    """The selector in which query i takes key j when `predicate(keys[j], queries[i])` holds."""
    at_key = key(SOp(_position(node_of(keys), "the keys of select")))
    at_query = SOp(_position(node_of(queries), "the queries of select"))
    if isinstance(predicate, str):
        predicate = _choice(predicate, _COMPARISONS, "comparison")
    if any(predicate is comparison for comparison in _COMPARISONS.values()):
        return SOp(node_of(predicate(at_key, at_query)))
    check_function(predicate, 2)
    return map(lambda k, q: bool(predicate(k, q)), at_key, at_query)


def selector_width(selector: SOp | bool) -> SOp:
    """How many keys each query selects."""
    return SOp(make(Op.WIDTH, node_of(selector)))


@overload
def aggregate(
    selector: SOp | bool,
    value: Scalar,
    default: Scalar = 0,
    *,
    reduction: ReductionName = "mean",
    score: SOp | None = None,
) -> SOp: ...
@overload
def aggregate(
    selector: SOp | bool,
    value: Vector,
    default: "Scalar | Vector" = 0,
    *,
    reduction: ReductionName = "mean",
    score: SOp | None = None,
) -> Vector: ...
def aggregate(
    selector: SOp | bool,
    value: "Scalar | Vector",
    default: "Scalar | Vector" = 0,
    *,
    reduction: ReductionName = "mean",
    score: SOp | None = None,
) -> Any:
    """For each query, `value` reduced over the selected keys, or `default` if there are none.

    "argmax" takes the value at the largest `score`. An s-op value or score is read at the key.
    """
    kind = _choice(reduction, _REDUCTIONS, "reduction")
    if (kind is Reduction.ARGMAX) != (score is not None):
        raise misuse('a score goes with the reduction "argmax"', "give both, or neither")
    selected = node_of(selector)
    scores = [] if score is None else [_pair(node_of(score))]

    def reduce(value: Node, default: Node) -> Node:
        default = _position(default, "the default of aggregate")
        return make(Op.AGGREGATE, selected, _pair(value), default, *scores, attr=kind)

    return lift(reduce, value, default)


@overload
def where(test: SOp, then: Scalar, otherwise: Scalar) -> SOp: ...
@overload
def where(test: SOp | Vector, then: Vector, otherwise: "Scalar | Vector") -> Vector: ...
@overload
def where(test: SOp | Vector, then: Scalar, otherwise: Vector) -> Vector: ...
@overload
def where(test: Vector, then: Scalar, otherwise: Scalar) -> Vector: ...
def where(test: SOp | Vector, then: "Scalar | Vector", otherwise: "Scalar | Vector") -> Any:
    """`then` where `test` is true, else `otherwise`. Both are computed everywhere."""
    return lift(operation(Op.IF), test, then, otherwise)


def require(test: SOp, value: Value) -> Value:
    """`value`, in a frame that is flagged if `test` is false anywhere."""
    result: Value = lift(operation(Op.REQUIRE), test, value)
    return result


def map(function: Callable[..., object], *sops: "Scalar | Vector") -> SOp:
    """Any pure Python function, position by position. A frame where it raises is flagged.

    It sees fractions as floats and a vector as one tuple. In a circuit it becomes logic or a table.
    """
    check_function(function, len(sops))
    operands = [packed(sop) for sop in sops]
    for conversion, op in _CONVERSIONS:
        if function is conversion and len(operands) == 1:
            return SOp(make(op, *operands))
    return SOp(make(Op.CALL, *operands, attr=function))


def lookup(table: Sequence[Any] | Mapping[Any, Any], index: Value) -> Value:
    """`table[index]`, for a list, string or dict of constants. A miss flags the frame."""
    entries: object
    if isinstance(table, Mapping):
        entries = {atom_of(name): atom_of(entry) for name, entry in table.items()}
    else:
        entries = atom_of(list(table) if isinstance(table, range) else table)
    if not isinstance(entries, dict | tuple | str):
        raise misuse(f"{table!r:.40} is not a table", "give a list, a string or a dict")
    result: Value = lift(operation(Op.LOOKUP, entries), index)
    return result


def bit_and(a: "Value | Scalar", b: "Value | Scalar") -> Value:
    """Python's `a & b` on ints, where `&` on s-ops is logical."""
    result: Value = lift(operation(Op.BIT_AND), a, b)
    return result


def bit_or(a: "Value | Scalar", b: "Value | Scalar") -> Value:
    """Python's `a | b` on ints, where `|` on s-ops is logical."""
    result: Value = lift(operation(Op.BIT_OR), a, b)
    return result


def bit_xor(a: "Value | Scalar", b: "Value | Scalar") -> Value:
    """Python's `a ^ b` on ints."""
    result: Value = lift(operation(Op.BIT_XOR), a, b)
    return result


def bit_not(sop: Value) -> Value:
    """Python's `~` on ints: -1 - sop. Mask it with `bit_and` for a word of so many bits."""
    return sop ^ -1


def floor(sop: Value) -> Value:
    """The largest int that is not greater."""
    result: Value = lift(operation(Op.FLOOR), sop)
    return result


def round(sop: Value) -> Value:
    """The nearest int, halves to the even one."""
    result: Value = lift(operation(Op.ROUND), sop)
    return result


def fixed(
    sop: Value, frac_bits: int, *, bits: int | None = None, rounding: Rounding = "half_up"
) -> Value:
    """Rounded to a multiple of 2^-frac_bits. Outside a signed word of `bits`, it is flagged."""
    grid = Format(
        whole_number(frac_bits, "frac_bits", 0, limits.WORD_BITS),
        None if bits is None else whole_number(bits, "bits", 1, limits.WORD_BITS),
        _choice(rounding, {name: name for name in get_args(Rounding)}, "rounding"),
    )
    result: Value = lift(operation(Op.FIXED, grid), sop)
    return result


def exp(sop: Value) -> Value:
    """e to this power, as float64 gives it. Round it with `fixed` before computing with it."""
    result: Value = lift(operation(Op.EXP), sop)
    return result


def from_tracr(expression: object, *, causal: bool = False) -> SOp:
    """A Tracr s-op or selector. With `causal`, as Tracr's causal evaluator reads it."""
    return SOp(TracrImporter(causal, tracr_bindings(), caller()).imported(expression))


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise misuse(f"{name} is {value!r:.40}", f"give an int from {low} to {high}")
    return int(value)


def _pair(node: Node) -> Node:
    return node if node.is_pair else make(Op.KEY, node)


def _position(node: Node, what: str) -> Node:
    if node.is_pair:
        raise misuse(
            f"{what} cannot be a selector or another expression over pairs",
            "make an s-op of it with aggregate or selector_width",
        )
    return node


def _choice(name: object, choices: Mapping[str, Any], what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise misuse(f"unknown {what} {name!r:.40}", f"use one of {', '.join(choices)}")
    return choices[name]


def check_function(function: Any, operands: int) -> None:
    """Otherwise the mistake would show only as flagged frames."""
    if not callable(function):
        raise misuse(f"{function!r:.40} is not a function", "give a function or a lambda")
    try:
        inspect.signature(function).bind(*range(operands))
    except ValueError:  # Many built-in functions have no signature.
        return
    except TypeError as error:
        raise misuse(
            f"the function cannot be called with {operands} values: {error}",
            "give it one parameter for each s-op",
        ) from None
