"""Files of arrays, for frames and for `--load`."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import registry
from raspwire.compiler.frontends.numpy_files import read_npy, read_npz
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.program import Arrays
from raspwire.compiler.graph.vocabulary import Vocabulary

_ELEMENTS_AT_ONCE = 1 << 16
_LARGEST_ARCHIVE = 1 << 28
_FLOAT_INTEGERS = 1 << 53
_REACH = 1 << 128
"""No float32 is larger."""


def read_arrays(path: Path) -> Arrays:
    """The named arrays of an .npz file, a JSON object of nested lists, or a shipped embedding."""
    if str(path).startswith(registry.PREFIX):
        from raspwire.compiler.library.universal.loading import shipped_embedding

        return shipped_embedding(str(path).removeprefix(registry.PREFIX))
    if path.suffix.lower() == ".json":
        return _json_arrays(path)
    return read_npz(path, _LARGEST_ARCHIVE)


def npy_items(path: Path, vocabulary: Vocabulary | None) -> Iterator[Any]:
    """Along the first axis, as Python values."""
    array = np.atleast_1d(read_npy(path))
    step = max(1, _ELEMENTS_AT_ONCE * len(array) // max(1, array.size))
    for start in range(0, len(array), step):
        yield from to_lists(array[start : start + step], vocabulary, path)


def to_lists(array: NDArray[Any], vocabulary: Vocabulary | None, path: Path) -> Any:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufUS":
        raise RaspwireError(
            f"{path} holds something other than plain numbers or strings",
            "save arrays of integers, floats or strings",
        )
    if array.dtype.kind == "S":
        return np.strings.decode(array, "utf-8", "replace").tolist()
    if array.dtype.kind != "f" or array.dtype.itemsize == 8:
        return array.tolist()
    if array.dtype.itemsize < 8:
        return _widened(array, vocabulary).tolist()
    return np.asarray(np.frompyfunc(_narrowed, 1, 1)(array)).tolist()


def _narrowed(value: np.longdouble) -> float | Fraction:
    return Fraction(int(value)) if value.is_integer() and value != float(value) else float(value)


def _widened(array: NDArray[Any], vocabulary: Vocabulary | None) -> NDArray[np.float64]:
    """A short float is the nearest token that rounds to it. If there is none, it is itself if it is
    whole, or else its shortest decimal, such as 0.1."""
    distinct, places = np.unique(array, return_inverse=True)
    exact = distinct.astype(np.float64)
    wide = np.where(exact == np.floor(exact), exact, distinct.astype(str).astype(np.float64))
    if vocabulary is not None and (tokens := _nearest_tokens(exact, vocabulary)) is not None:
        with np.errstate(over="ignore"):
            wide = np.where(tokens.astype(array.dtype) == distinct, tokens, wide)
    result: NDArray[np.float64] = wide[places].reshape(array.shape)
    return result


def _nearest_tokens(
    values: NDArray[np.float64], vocabulary: Vocabulary
) -> NDArray[np.float64] | None:
    if isinstance(vocabulary.values, range):
        return np.round(values * vocabulary.denominator) / vocabulary.denominator
    numbers = (token for token in vocabulary.values if isinstance(token, int | Fraction))
    tokens = np.unique([float(token) for token in numbers if -_REACH < token < _REACH])
    if not tokens.size:
        return None
    return tokens[np.searchsorted((tokens[:-1] + tokens[1:]) / 2, values)]


def _json_arrays(path: Path) -> Arrays:
    remedy = 'write an object of arrays of numbers, such as {"W": [[1, 0], [0, 1]]}'
    try:
        data = read_json(read_text(path))
        if not isinstance(data, dict):
            raise ValueError("it is not an object")
        return {name: _json_array(value) for name, value in data.items()}
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise RaspwireError(f"cannot read arrays from {path}: {error}", remedy) from None


def _json_array(value: Any) -> NDArray[Any]:
    """Of floats, unless they would round an integer."""
    if isinstance(value, str):
        return np.array(value)
    floats = np.array(value, np.float64)
    return np.array(value, object) if (abs(floats) >= _FLOAT_INTEGERS).any() else floats
