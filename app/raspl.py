"""The primitives of RASP-L (Zhou et al., arXiv 2310.16028), over s-ops in place of arrays.

Selection is causal unless asked otherwise, and every result is cut to an int, towards zero.
"""

from collections.abc import Callable
from typing import Any, Literal

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.python.operations import Predicate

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

_Reduction = Literal["mean", "max", "min"]


def full(x: rw.SOp, const: float) -> rw.SOp:
    """`const` at every position."""
    return rw.map(int, const)


def indices(x: rw.SOp) -> rw.SOp:
    return rw.indices


def tok_map(x: rw.SOp, func: Callable[[Any], object]) -> rw.SOp:
    return rw.map(int, rw.map(func, x))


def seq_map(x: rw.SOp, y: rw.SOp, func: Callable[[Any, Any], object]) -> rw.SOp:
    return rw.map(int, rw.map(func, x, y))


def select(k: rw.SOp, q: rw.SOp, pred: Predicate, causal: bool = True) -> rw.SOp:
    """`pred` is a function of key and query, or a comparison such as "<=". It sees every pair."""
    selector = rw.select(k, q, pred)
    return selector & rw.select(rw.indices, rw.indices, "<=") if causal else selector


def sel_width(A: rw.SOp) -> rw.SOp:
    return rw.selector_width(A)


def aggr(A: rw.SOp, v: rw.SOp, default: int = 0, reduction: _Reduction = "mean") -> rw.SOp:
    if reduction not in ("mean", "max", "min"):
        raise misuse(f"RASP-L has no reduction {reduction!r:.40}", "use mean, max or min")
    return rw.map(int, rw.aggregate(A, v, default, reduction=reduction))


def aggr_mean(A: rw.SOp, v: rw.SOp, default: int = 0) -> rw.SOp:
    return aggr(A, v, default, "mean")


def aggr_max(A: rw.SOp, v: rw.SOp, default: int = 0) -> rw.SOp:
    return aggr(A, v, default, "max")


def aggr_min(A: rw.SOp, v: rw.SOp, default: int = 0) -> rw.SOp:
    return aggr(A, v, default, "min")


def kqv(
    k: rw.SOp,
    q: rw.SOp,
    v: rw.SOp,
    pred: Predicate,
    default: int = 0,
    reduction: _Reduction = "mean",
    causal: bool = True,
) -> rw.SOp:
    """One attention head."""
    return aggr(select(k, q, pred, causal), v, default, reduction)
