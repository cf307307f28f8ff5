"""The helpers, under the published names and parameters. All are causal."""

import operator
from typing import Any

import numpy as np

from raspwire.compiler.frontends.python.raspl.core import (
    full,
    indices,
    kqv,
    sel_width,
    select,
)

__all__ = [
    "argmax", "argmin", "binary_mode", "cumsum", "equals", "first_true", "firsts", "geq", "gt",
    "has_seen", "index_select", "induct", "induct_kqv", "induct_prev", "lasts", "leq", "lt", "mask",
    "maximum", "minimum", "mode", "num_prev", "shift_right", "where",
]  # fmt: skip

equals, leq, lt, geq, gt = operator.eq, operator.le, operator.lt, operator.ge, operator.gt


def where(condition: Any, x_if: Any, y_else: Any) -> Any:
    return np.where(condition, x_if, y_else).astype(int)


def mask(x: Any, bool_mask: Any, mask_val: int = 0) -> Any:
    return where(bool_mask, x, mask_val)


def index_select(x: Any, idx: Any, default: int = 0) -> Any:
    """`x[idx]`, where that is no later position."""
    return kqv(indices(x), idx, np.add(x, 0), equals, default)


def shift_right(x: Any, n: int, default: int = 0) -> Any:
    return index_select(x, indices(x) - n, default)


def num_prev(x: Any, queries: Any) -> Any:
    """How often each query has occurred in `x`, up to and including its own position."""
    return sel_width(select(x, queries, equals))


def cumsum(bool_array: Any) -> Any:
    return num_prev(np.not_equal(bool_array, 0), full(bool_array, 1))


def has_seen(x: Any, queries: Any) -> Any:
    return (num_prev(x, queries) > 0).astype(int)


def firsts(x: Any, queries: Any, default: int = -1) -> Any:
    """The position at which each query first occurred in `x`."""
    return kqv(x, queries, indices(x), equals, default, "min")


def lasts(x: Any, queries: Any, default: int = -1) -> Any:
    return kqv(x, queries, indices(x), equals, default, "max")


def first_true(x: Any, default: int = -1) -> Any:
    """Of the first 1."""
    return firsts(x, full(x, 1), default)


def maximum(x: Any) -> Any:
    return kqv(indices(x), indices(x), x, leq, reduction="max")


def minimum(x: Any) -> Any:
    return kqv(indices(x), indices(x), x, leq, reduction="min")


def argmax(x: Any) -> Any:
    """The latest position that holds the maximum so far."""
    return lasts(np.equal(x, maximum(x)), full(x, 1))


def argmin(x: Any) -> Any:
    return lasts(np.equal(x, minimum(x)), full(x, 1))


def mode(x: Any) -> Any:
    """Of the commonest values so far, the last to reach that count."""
    return index_select(x, argmax(num_prev(x, x)))


def binary_mode(x: Any) -> Any:
    ones, zeros = (num_prev(x, full(x, bit)) for bit in (1, 0))
    return (ones > zeros).astype(int)


def induct_kqv(k: Any, q: Any, v: Any, offset: int, default: int = 0, null_val: int = -999) -> Any:
    """`v`, `offset` places after the query's first occurrence in `k`."""
    place = firsts(shift_right(k, offset, null_val), q, null_val)
    return index_select(v, place, default)


def induct(k: Any, q: Any, offset: int, default: int = 0, null_val: int = -999) -> Any:
    return induct_kqv(k, q, k, offset, default, null_val)


def induct_prev(k: Any, q: Any, offset: int, default: int = 0, null_val: int = -999) -> Any:
    """`induct`, for an offset to the left."""
    return index_select(k, firsts(k, q, null_val) + offset, default)
