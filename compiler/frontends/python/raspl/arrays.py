"""An s-op that behaves as a NumPy array of unknown length; a selector, as a square one."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.python.sops import SOp, node_of
from raspwire.compiler.graph.functions import OnNumpyScalars

Kind = type[bool] | type[int] | type[float]

_KINDS: dict[str, Kind] = {"b": bool, "i": int, "f": float}
_TESTS: dict[np.ufunc, Callable[..., Any]] = {
    np.equal: operator.eq, np.not_equal: operator.ne, np.less: operator.lt,
    np.less_equal: operator.le, np.greater: operator.gt, np.greater_equal: operator.ge,
}  # fmt: skip
_LOGIC: dict[np.ufunc, Callable[..., Any]] = {
    np.logical_and: operator.and_, np.logical_or: operator.or_, np.logical_not: operator.invert,
    np.logical_xor: operator.ne, np.bitwise_and: operator.and_, np.bitwise_or: operator.or_,
    np.invert: operator.invert, np.bitwise_xor: operator.ne,
}  # fmt: skip
"""Where the result is a bool."""
_EXACT: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul,
    np.floor_divide: operator.floordiv, np.remainder: operator.mod, np.negative: operator.neg,
    np.absolute: abs, np.invert: lambda x: -1 - x,
    np.power: lambda x, n: x ** rw.require(n >= 0, n),
    np.minimum: lambda x, y: rw.where(y < x, y, x), np.maximum: lambda x, y: rw.where(x < y, y, x),
}  # fmt: skip
"""Where it is no float."""
_AS_IN_PYTHON: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul,
    np.true_divide: operator.truediv, np.bitwise_and: operator.and_, np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor, np.left_shift: operator.lshift, np.right_shift: operator.rshift,
}  # fmt: skip
"""Python's own can be traced into logic. Any other ufunc becomes a table."""


class TracedArray(NDArrayOperatorsMixin, SOp):
    """Every value is of the type `kind`."""

    __slots__ = ("kind",)
    __hash__ = object.__hash__

    def __init__(self, value: object, kind: Kind) -> None:
        super().__init__(node_of(value))
        self.kind = kind

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.kind)

    def astype(self, dtype: Any) -> "TracedArray":
        return cast(self, _kind_named(dtype))

    def copy(self) -> "TracedArray":
        return TracedArray(self, self.kind)

    def __array_ufunc__(  # type: ignore[override]
        self, ufunc: np.ufunc, method: str, *inputs: object, out: Any = None, **others: object
    ) -> "TracedArray":
        if method != "__call__" or others or ufunc.signature or ufunc.nout > 1:
            raise _not_raspl(f"this use of np.{ufunc.__name__}")
        arrays = list(map(as_array, inputs))
        trial = [
            np.ones(1, a.kind) if isinstance(x, SOp) else x
            for x, a in zip(inputs, arrays, strict=True)
        ]
        with np.errstate(all="ignore"):  # NumPy gives the type of the result, or its own error.
            kind = _KINDS[ufunc(*trial, out=out and np.ones(1, out[0].dtype)).dtype.kind]
        result = _applied(ufunc, _broadcast(arrays), kind)
        if out is None:
            return result
        target: TracedArray = out[0]
        target._node = result._node  # Every variable that holds it sees the change, as in NumPy.
        return target

    def __array_function__(self, function: Any, types: object, args: Any, keywords: Any) -> Any:
        if function not in _FUNCTIONS:
            raise _not_raspl(f"np.{function.__name__}")
        return _FUNCTIONS[function](*args, **keywords)

    def _has_no_elements(self, *args: object, **keywords: object) -> NoReturn:
        raise _not_raspl("taking the length or the elements of a sequence")

    __len__ = __iter__ = __getitem__ = __setitem__ = __array__ = __bool__ = _has_no_elements

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a sequence has no attribute {name!r}")
        raise _not_raspl(f".{name}")


def token_array(tokens: Sequence[object]) -> TracedArray:
    if not isinstance(tokens, range) and any(type(token) is not int for token in tokens):
        raise RaspwireError(
            "the tokens of RASP-L are integers, and those of this vocabulary are not",
            "give --vocab as a range, such as -2..99",
        )
    return TracedArray(rw.tokens, int)


def as_array(value: object) -> TracedArray:
    """A constant, or one of raspwire's own s-ops, which is taken to hold ints."""
    if isinstance(value, TracedArray):
        return value
    if isinstance(value, SOp):
        return TracedArray(value, bool) if node_of(value).is_pair else converted(value, int)
    constant = np.asarray(value)
    if constant.ndim or constant.dtype.kind not in _KINDS:
        raise misuse(
            f"{value!r:.40} stands where a sequence or a number is needed",
            "an input may have any length, so make constants with full, or from indices by tok_map",
        )
    return TracedArray(constant.item(), _KINDS[constant.dtype.kind])


def plain(array: TracedArray) -> SOp:
    """With raspwire's operators."""
    return SOp(node_of(array))


def converted(sop: SOp, kind: Kind) -> TracedArray:
    return TracedArray(rw.map(kind, sop), kind)


def cast(array: TracedArray, kind: Kind) -> TracedArray:
    return array.copy() if array.kind is kind else converted(array, kind)


def _kind_named(dtype: Any) -> Kind:
    if np.dtype(dtype) not in (bool, np.int64, np.float64):
        raise misuse(f"a sequence cannot hold {np.dtype(dtype)}", "use bool, int or float")
    return _KINDS[np.dtype(dtype).kind]


def _broadcast(arrays: Sequence[TracedArray]) -> Sequence[TracedArray]:
    """Beside a square array, a sequence lies along the keys."""
    if not any(node_of(array).is_pair for array in arrays):
        return arrays
    return [x if node_of(x).is_pair else TracedArray(rw.key(plain(x)), x.kind) for x in arrays]


def _applied(ufunc: np.ufunc, arrays: Sequence[TracedArray], kind: Kind) -> TracedArray:
    sops = list(map(plain, arrays))
    if ufunc in _TESTS:
        return cast(TracedArray(_TESTS[ufunc](*sops), bool), kind)
    if ufunc in _LOGIC and kind is bool:
        return TracedArray(_LOGIC[ufunc](*(plain(cast(x, bool)) for x in arrays)), bool)
    if ufunc in _EXACT and kind is not float:
        return converted(_EXACT[ufunc](*sops), kind)
    function = _AS_IN_PYTHON.get(ufunc) or OnNumpyScalars(lambda *values: ufunc(*values))
    return converted(rw.map(function, *sops), kind)


def _where(*operands: object) -> TracedArray:
    if len(operands) != 3:
        raise _not_raspl("np.where with one argument")
    test, *sides = _broadcast(list(map(as_array, operands)))
    kind = _KINDS[np.result_type(*(side.kind for side in sides)).kind]
    return TracedArray(rw.where(test, *(cast(side, kind) for side in sides)), kind)


def _full_like(like: TracedArray, fill_value: object, dtype: Any = None) -> TracedArray:
    return cast(as_array(fill_value), like.kind if dtype is None else _kind_named(dtype))


def _cumsum(array: TracedArray) -> TracedArray:
    so_far = rw.select(rw.indices, rw.indices, "<=")
    if array.kind is float or node_of(array).is_pair:
        raise _not_raspl("np.cumsum of floats or of a selector")
    return TracedArray(rw.aggregate(so_far, array, reduction="sum"), int)


_FUNCTIONS: dict[object, Callable[..., TracedArray]] = {
    np.where: _where,
    np.full_like: _full_like,
    np.zeros_like: lambda like, dtype=None: _full_like(like, 0, dtype),
    np.ones_like: lambda like, dtype=None: _full_like(like, 1, dtype),
    np.cumsum: _cumsum,
    np.copy: TracedArray.copy,
    np.clip: lambda array, low, high: np.minimum(np.maximum(array, low), high),
}


def _not_raspl(what: str) -> RaspwireError:
    return misuse(
        f"{what} is outside RASP-L, whose programs serve sequences of any length",
        "use the functions of `from np_rasp import *`, and return the whole sequence. --output"
        " names the program's function, and --generate N feeds its last result back",
    )
