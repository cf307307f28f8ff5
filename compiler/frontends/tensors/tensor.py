"""`Tensor`: the operations from which a program or an importer puts a model together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from raspwire.compiler.frontends.python.locations import misuse
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.frontends.tensors.blocks import (
    KEYS,
    QUERIES,
    VALUES,
    Curve,
    Dense,
    Floats,
    FullArithmetic,
    NormKind,
    Pooling,
    Softmax,
    T,
)
from raspwire.compiler.frontends.tensors.network import Held, Intake, Step

_LARGEST = 1 << 20


class Tensor:
    """A vector of real numbers at each position. `Model` turns it into s-ops in fixed point."""

    __array_ufunc__ = None  # Makes a NumPy operand on the left hand the operation over to us.

    def __init__(self, step: Step) -> None:
        self._step = step

    def __len__(self) -> int:
        return self._step.width

    def __repr__(self) -> str:
        return f"<tensor of {len(self)} channels>"

    @staticmethod
    def of_rows(width: int) -> "Tensor":
        """The input of a model that takes rows of numbers."""
        width = whole_number(width, "the width of a row", 1, _LARGEST)
        return _leaf("rows", lambda a, name: a.rows(width), Intake(width))

    @staticmethod
    def of_tokens(table: ArrayLike) -> "Tensor":
        """The token's row of an embedding."""
        rows = _floats(table, "an embedding", None, None)
        return _leaf("tokens", lambda a, name: a.of_token(rows), Intake(rows.shape[1], len(rows)))

    @staticmethod
    def of_positions(table: ArrayLike) -> "Tensor":
        """The position's row of a table."""
        rows = _floats(table, "a table of positions", None, None)
        intake = Intake(rows.shape[1], positions=len(rows))
        return _leaf("positions", lambda a, name: a.of_position(rows), intake)

    @staticmethod
    def join(parts: Sequence["Tensor"]) -> "Tensor":
        """Their channels, one after another."""
        steps, width = [part._step for part in parts], sum(map(len, parts))
        return Tensor(Step("join", width, lambda a, name, *xs: a.join(xs), steps, Held.WORDS))

    def named(self, name: str) -> "Tensor":
        """For reports and waveforms."""
        return Tensor(replace(self._step, name=name))

    def __getitem__(self, channels: slice | Sequence[int] | Any) -> "Tensor":
        try:
            picked = np.atleast_1d(np.arange(len(self))[channels])
        except IndexError:
            picked = np.arange(0)
        if picked.ndim != 1 or not picked.size:
            raise misuse(
                f"{channels!r:.40} picks none of {len(self)} channels", "give a slice or a list"
            )
        if np.array_equal(picked, np.arange(len(self))):
            return self
        return self._lazily("part", len(picked), lambda a, name, x: a.pick(x, picked), Held.WORDS)

    def __add__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if not isinstance(other, Tensor):
            return self._affine(1, other)
        return Tensor(Step("sum", len(self), lambda a, name, x, y: a.add(x, y), self._with(other)))

    def __mul__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if not isinstance(other, Tensor):
            return self._affine(other, 0)
        both = self._with(other)
        return Tensor(
            Step("product", len(self), lambda a, name, x, y: a.multiply(x, y), both, Held.WORDS)
        )

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Tensor | ArrayLike") -> "Tensor":
        return self + (other * -1 if isinstance(other, Tensor) else np.negative(other))

    def linear(self, weight: ArrayLike, bias: ArrayLike = 0) -> "Tensor":
        """As in PyTorch, `weight` has a row for each output."""
        matrix = _floats(weight, "the weight", None, len(self))
        layer = Dense(matrix, _per_channel(bias, "the bias", len(matrix)))
        step = Step("linear", len(matrix), lambda a, name, x: a.linear(x, layer), [self._step])
        return Tensor(replace(step, takes=Held.SCALED, weights=matrix.size))

    def rms_norm(self, eps: float = 1e-5) -> "Tensor":
        """With no gain: multiply the result by one."""
        return self._normalised("rms", eps)

    def layer_norm(self, eps: float = 1e-5) -> "Tensor":
        """With no gain or bias."""
        return self._normalised("layer", eps)

    def activate(self, curve: Curve) -> "Tensor":
        if curve not in (curves := get_args(Curve)):
            raise misuse(f"unknown activation {curve!r:.40}", f"use one of {', '.join(curves)}")
        return self._of_words(curve, lambda a, name, x: a.activate(x, curve), Held.WORDS)

    def rotate(
        self,
        head_size: int,
        positions: int,
        *,
        base: float = 10_000,
        pairs: Literal["neighbours", "halves"] = "neighbours",
    ) -> "Tensor":
        """Rotary positions. llama2.c pairs neighbouring channels, and Hugging Face two halves."""
        size = whole_number(head_size, "head_size", 2, len(self))
        if size % 2 or len(self) % size or pairs not in ("neighbours", "halves") or not base > 0:
            raise misuse(
                f"cannot rotate {len(self)} channels as {pairs} in heads of {size}, to base {base}",
                "give an even head_size that divides them, neighbours or halves, and a base over 0",
            )
        count = whole_number(positions, "positions", 1, _LARGEST)
        cos, sin = _rotary_tables(size, count, float(base))
        channels = np.arange(len(self))
        if pairs == "neighbours":
            pair, is_second, gap = channels % size // 2, channels % 2, 1
        else:
            pair, is_second, gap = channels % (size // 2), channels % size // (size // 2), size // 2
        partners = self[channels + gap * (1 - 2 * is_second)]
        return self * cos[pair] + partners * sin[pair + is_second * (size // 2)]

    def attend(
        self,
        keys: "Tensor",
        values: "Tensor",
        *,
        heads: int,
        causal: bool,
        scale: float | None = None,
    ) -> "Tensor":
        """Softmax attention of these queries. With fewer keys, neighbouring heads share theirs."""
        size, rest = divmod(len(self), whole_number(heads, "heads", 1, len(self)))
        groups = len(keys) // size
        if rest or len(keys) % size or heads % groups or len(values) % groups:
            raise misuse(
                f"{len(self)} queries, {len(keys)} keys and {len(values)} values do not make"
                f" {heads} heads",
                "give keys for every head, or for equal groups of heads, and values likewise",
            )
        if scale is not None and not 0 < scale < math.inf:
            raise misuse(f"the scale of the scores is {scale}", "give a positive number")
        softmax = Softmax(heads, bool(causal), scale=scale or 1 / math.sqrt(size))

        def for_each_head(width: int) -> Any:
            return np.arange(width).reshape(groups, -1).repeat(heads // groups, axis=0).ravel()

        def rule(a: FullArithmetic[T], name: str, q: T, k: T, v: T) -> T:
            q = a.store(name + QUERIES, q)
            k = a.pick(a.store(name + KEYS, k), for_each_head(len(keys)))
            v = a.pick(a.store(name + VALUES, v), for_each_head(len(values)))
            return a.attend(f"{name}.heads", q, k, v, softmax)

        operands, width = [self._step, keys._step, values._step], len(values) // groups * heads
        step = Step("attention", width, rule, operands, gives=Held.WORDS)
        return Tensor(replace(step, is_causal=softmax.causal, has_parts=True))

    def pool(self, pooling: Pooling) -> "Tensor":
        """Over the positions so far, so that the last position has the frame's result."""
        if pooling not in (kinds := get_args(Pooling)):
            raise misuse(f"unknown pooling {pooling!r:.40}", f"use one of {', '.join(kinds)}")
        pooled = self._of_words(pooling, lambda a, name, x: a.pool(x, pooling), Held.SUM)
        return Tensor(replace(pooled._step, is_causal=False))

    def _normalised(self, kind: NormKind, eps: float) -> "Tensor":
        if not 0 <= eps < math.inf:
            raise misuse(f"a norm cannot have eps {eps}", "give a small positive number")

        def rule(a: FullArithmetic[T], name: str, x: T) -> T:
            return a.normalise(name, x, kind, eps)

        return Tensor(replace(self._of_words("norm", rule, Held.SCALED)._step, has_parts=True))

    def _affine(self, gain: ArrayLike, bias: ArrayLike) -> "Tensor":
        gains, biases = (_per_channel(x, "a constant operand", len(self)) for x in (gain, bias))
        if (gains == 1).all() and not biases.any():
            return self
        return self._lazily(
            "scaled", len(self), lambda a, name, x: a.scale(x, gains, biases), Held.SCALED
        )

    def _lazily(self, kind: str, width: int, rule: Any, gives: Held) -> "Tensor":
        return Tensor(Step(kind, width, rule, [self._step], gives=gives, is_lazy=True))

    def _of_words(self, kind: str, rule: Any, gives: Held) -> "Tensor":
        return Tensor(Step(kind, len(self), rule, [self._step], Held.WORDS, gives))

    def _with(self, other: "Tensor") -> list[Step]:
        if len(self) != len(other):
            raise misuse(
                f"the tensors have {len(self)} and {len(other)} channels", "make the sizes agree"
            )
        return [self._step, other._step]


def step_of(tensor: Tensor) -> Step:
    return tensor._step


def _leaf(kind: str, rule: Any, intake: Intake) -> Tensor:
    return Tensor(Step(kind, intake.width, rule, gives=Held.WORDS, intake=intake))


@lru_cache(maxsize=1)
def _rotary_tables(size: int, positions: int, base: float) -> tuple[Tensor, Tensor]:
    """The cosine for each pair; and minus the sine for each pair, then the sine."""
    angles = np.outer(np.arange(positions), base ** (-np.arange(0, size, 2) / size))
    sines = np.hstack([-np.sin(angles), np.sin(angles)])
    return Tensor.of_positions(np.cos(angles)), Tensor.of_positions(sines)


def _per_channel(value: ArrayLike, what: str, size: int) -> Floats:
    shape = () if np.ndim(value) == 0 else (size,)
    return np.broadcast_to(_floats(value, what, *shape), size)


def _floats(value: ArrayLike, what: str, *shape: int | None) -> Floats:
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise misuse(f"{what} is not an array of numbers", "give an array or a list") from None
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(a not in (None, b) for a, b in sizes):
        found = " x ".join(map(str, array.shape)) or "a scalar"
        wanted = " x ".join(str(size or "N") for size in shape)
        raise misuse(f"{what} is {found}, not {wanted}", "check its shape, or transpose it")
    if not np.isfinite(array).all():
        raise misuse(f"{what} is not finite", "use a checkpoint from before training diverged")
    return array
