"""The primitives. Given real arrays, as by a file that tries its own program, they give arrays."""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.python.operations import check_function
from raspwire.compiler.frontends.python.raspl.arrays import (
    TracedArray,
    as_array,
    cast,
    converted,
    plain,
)
from raspwire.compiler.frontends.python.sops import SOp, node_of
from raspwire.compiler.graph.functions import OnNumpyScalars
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import node_values

__all__ = [
    "aggr",
    "aggr_max",
    "aggr_mean",
    "aggr_min",
    "full",
    "indices",
    "kqv",
    "sel_width",
    "select",
    "seq_map",
    "tok_map",
]

_COMPARISONS = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge


def _also_on_arrays(primitive: Callable[..., TracedArray]) -> Callable[..., Any]:
    @wraps(primitive)
    def either(*args: Any, **keywords: Any) -> Any:
        given = [*args, *keywords.values()]
        lengths = [len(x) for x in given if isinstance(x, list | tuple | np.ndarray)]
        if not lengths or any(isinstance(x, SOp) for x in given):
            return primitive(*args, **keywords)
        result = primitive(*map(_listed, args), **{k: _listed(x) for k, x in keywords.items()})
        program = Program(node_of(result), Problem(Vocabulary(range(1)), min(lengths)))
        (values,) = node_values(program, [0] * min(lengths), [program.output])
        if values is None:
            raise misuse(f"{primitive.__name__} fails on these arrays", "check its function")
        return np.array(values, result.kind)

    return either


def _listed(value: object) -> object:
    if not isinstance(value, list | tuple | np.ndarray):
        return value
    array = np.asarray(value)
    place = rw.indices if array.ndim == 1 else rw.indices * len(array) + rw.key(rw.indices)
    return TracedArray(rw.lookup(array.ravel().tolist(), place), as_array(array.flat[0]).kind)


def _on_elements(function: Callable[..., Any], operands: int) -> Callable[..., Any]:
    check_function(function, operands)
    return function if function in _COMPARISONS else OnNumpyScalars(function)


def _mapped(function: Callable[..., Any], *sequences: object) -> TracedArray:
    return converted(rw.map(_on_elements(function, len(sequences)), *map(as_array, sequences)), int)


@_also_on_arrays
def full(x: object, const: object) -> TracedArray:
    return cast(as_array(const), int)


@_also_on_arrays
def indices(x: object) -> TracedArray:
    return TracedArray(rw.indices, int)


@_also_on_arrays
def tok_map(x: object, func: Callable[[Any], object]) -> TracedArray:
    return _mapped(func, x)


@_also_on_arrays
def seq_map(x: object, y: object, func: Callable[[Any, Any], object]) -> TracedArray:
    return _mapped(func, x, y)


@_also_on_arrays
def select(
    k: object, q: object, pred: Callable[[Any, Any], object], causal: bool = True
) -> TracedArray:
    selector = rw.select(as_array(k), as_array(q), _on_elements(pred, 2))
    return TracedArray(
        selector & rw.select(rw.indices, rw.indices, "<=") if causal else selector, bool
    )


@_also_on_arrays
def sel_width(A: object) -> TracedArray:
    return TracedArray(rw.selector_width(as_array(A)), int)


@_also_on_arrays
def aggr(A: object, v: object, default: object = 0, reduction: Any = "mean") -> TracedArray:
    if reduction not in ("mean", "max", "min"):
        raise misuse(f"RASP-L has no reduction {reduction!r:.40}", "use mean, max or min")
    selector, values, otherwise = as_array(A), as_array(v), as_array(default)
    if values.kind is bool and reduction == "mean":
        # NumPy's sum of products of bools is their `or`, which one key's share rounds to 0.
        width = rw.selector_width(selector)
        only = (width == 1) & (rw.selector_width(plain(selector) & rw.key(plain(values))) == 1)
        return converted(rw.where(width == 0, otherwise, only), int)
    if reduction != "mean":
        otherwise = cast(otherwise, values.kind)
    return converted(rw.aggregate(selector, values, otherwise, reduction=reduction), int)


def aggr_mean(A: Any, v: Any, default: Any = 0) -> Any:
    return aggr(A, v, default, "mean")


def aggr_max(A: Any, v: Any, default: Any = 0) -> Any:
    return aggr(A, v, default, "max")


def aggr_min(A: Any, v: Any, default: Any = 0) -> Any:
    return aggr(A, v, default, "min")


def kqv(
    k: Any,
    q: Any,
    v: Any,
    pred: Any,
    default: Any = 0,
    reduction: str = "mean",
    causal: bool = True,
) -> Any:
    return aggr(select(k, q, pred, causal), v, default, reduction)
