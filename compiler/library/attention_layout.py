"""How the matrices of an attention layer become the tokens of `lib:attention`, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Arrays, Frame, Layout, Problem

Floats: TypeAlias = NDArray[np.float64]

_FORM = 'give {"X": n x d, "A": heads x d x d, "V": heads x d x dv}'


class Order(NamedTuple):
    """The fields are named as the settings are."""

    n: int
    d: int
    dv: int
    heads: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        n, d, dv, heads = self
        return {"X": (n, d), "A": (heads, d, d), "V": (heads, d, dv)}

    @property
    def frame_length(self) -> int:
        """Room for the row count and the matrices, and for each result on the way."""
        given = 1 + sum(map(math.prod, self.shapes.values()))
        return max(given, self.heads * self.n * max(self.n, self.d, self.dv))


@dataclass(frozen=True)
class AttentionLayout(Layout):
    """A smaller layer goes in the top left corners, with zeros elsewhere."""

    order: Order

    is_by_position = False

    def tokens(self, value: Any, problem: Problem) -> Frame:
        """An entry out of range is left so, and flags its frame."""
        matrices, own = _read(value)
        for name, size, most in zip(Order._fields, own, self.order, strict=True):
            if size > most:
                raise RaspwireError(
                    f"these matrices have {name} = {size}, and the circuit takes up to {most}",
                    f"give --set {name}={size}",
                )
        one = problem.vocabulary.denominator
        steps = [own.n]
        for name, shape in self.order.shapes.items():
            padded = np.zeros(shape)
            padded[tuple(map(slice, matrices[name].shape))] = matrices[name]
            steps += [math.floor(Fraction(entry) * one + Fraction(1, 2)) for entry in padded.flat]
        steps += [0] * (problem.max_len - len(steps))
        return [Fraction(step, one) for step in steps]

    def result(self, value: Any, results: Frame) -> Any:
        _, own = _read(value)
        shape = self.order.heads, self.order.n, self.order.dv
        whole = np.array(results[: math.prod(shape)], np.float64).reshape(shape)
        return whole[: own.heads, : own.n, : own.dv].tolist()

    def random_value(self, random: Random, problem: Problem) -> Any:
        """Half are of the full order."""
        own = self.order
        if random.random() < 0.5:
            own = Order(*(random.randint(1, size) for size in own))
        limit = len(problem.vocabulary.values) // 2 / problem.vocabulary.denominator
        numbers = np.random.default_rng(random.getrandbits(64))
        return {
            name: numbers.uniform(-limit, limit, at).tolist() for name, at in own.shapes.items()
        }

    def float_result(self, value: Any, arrays: Arrays | None) -> Any:
        """From the matrices as given, so that their rounding counts as error too."""
        matrices, _ = _read(value)
        x, a, v = (matrices[name] for name in "XAV")
        scores = x @ a @ x.T
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (weights / weights.sum(axis=-1, keepdims=True) @ x @ v).tolist()


def _read(value: Any) -> tuple[dict[str, Floats], Order]:
    if not isinstance(value, Mapping) or set(value) != set("XAV"):
        found = f"the keys {list(value)}" if isinstance(value, Mapping) else f"{value!r:.60}"
        raise RaspwireError(f"a frame is three matrices, not {found}", _FORM)
    matrices = {name: _array(name, value[name], 2 if name == "X" else 3) for name in "XAV"}
    (n, d), (heads, _, dv) = matrices["X"].shape, matrices["V"].shape
    own = Order(n, d, dv, heads)
    if any(matrices[name].shape != shape for name, shape in own.shapes.items()):
        shapes = ", ".join(f"{name} is {matrix.shape}" for name, matrix in matrices.items())
        raise RaspwireError(f"the shapes do not agree: {shapes}", _FORM)
    return matrices, own


def _array(name: str, value: Any, dimensions: int) -> Floats:
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError
        array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise RaspwireError(f"{name} is not a rectangular array of numbers", _FORM) from None
    if array.ndim != dimensions or not array.size:
        raise RaspwireError(f"{name} has the shape {array.shape}", _FORM)
    if not np.isfinite(array).all():
        raise RaspwireError(f"{name} has an entry that is no finite number", "replace it")
    return array
