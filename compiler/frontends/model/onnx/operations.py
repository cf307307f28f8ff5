"""ONNX's operations, for operands of which some depend on the input."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from raspwire.compiler.frontends.model.onnx import attention, reductions
from raspwire.compiler.frontends.model.onnx.algebra import ChannelAlgebra
from raspwire.compiler.frontends.model.onnx.attention import Scores
from raspwire.compiler.frontends.model.onnx.places import Array, Placed, Sheet, Unsupported
from raspwire.compiler.frontends.tensors.blocks import Channels, Curve, NormKind
from raspwire.compiler.frontends.tensors.tensor import Tensor

Operand: TypeAlias = Array | Placed | Scores
Attributes: TypeAlias = Mapping[str, Any]

_FLOAT_TYPES = 1, 10, 11, 16
_CURVES: dict[str, Curve] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
_LOGITS = "export it without its last softmax, which changes no class; pool by mean or class token"


def elements(x: Operand) -> Array:
    return x if isinstance(x, np.ndarray) else x.ids


def moved(x: Operand, move: Callable[[Array], Array]) -> Any:
    return move(x) if isinstance(x, np.ndarray) else replace(x, ids=move(x.ids))


def _placed(x: Operand) -> Placed:
    if not isinstance(x, Placed):
        raise Unsupported("it is not one of the steps from the scores of attention to its result")
    return x


def _constant(x: Operand) -> Array:
    if not isinstance(x, np.ndarray):
        raise Unsupported("an operand that must be a constant depends on the input")
    return x


def _along(axes: Sequence[int], rule: Callable[[Any], Operand], x: Operand) -> Any:
    """Applies a rule for the last axis to these axes together. They stay, or each becomes 1."""
    ends = range(-len(axes), 0)
    shape = np.moveaxis(elements(x), axes, ends).shape
    outer = shape[: -len(axes)]
    result = rule(moved(x, lambda a: np.moveaxis(a, axes, ends).reshape(*outer, -1)))
    inner = (1,) * len(axes) if elements(result).shape[-1] == 1 else shape[-len(axes) :]
    return moved(result, lambda a: np.moveaxis(a.reshape(*outer, *inner), ends, axes))


class Operations:
    """Each rule takes a node's attributes and then its operands."""

    def __init__(self, sheet: Sheet, opset: int, lead: int) -> None:
        self.sheet, self.algebra, self._opset, self._lead = (
            sheet,
            ChannelAlgebra(sheet),
            opset,
            lead,
        )
        self.token: int | None = None
        """The channel that stands for the input, if that is of tokens."""
        algebra = self.algebra
        self.rules: dict[str, Callable[..., Operand]] = {
            "Add": lambda _, x, y: self._plus(x, y),
            "Sub": lambda _, x, y: self._plus(x, self._times(y, np.array(-1.0))),
            "Mul": lambda _, x, y: self._times(x, y),
            "Div": lambda _, x, y: self._times(x, self._power(y, -1)),
            "Neg": lambda _, x: self._times(x, np.array(-1.0)),
            "Pow": lambda _, x, y: self._power(x, _constant(y).item()),
            "Sqrt": lambda _, x: self._power(x, 0.5),
            "Reciprocal": lambda _, x: self._power(x, -1),
            "Erf": lambda _, x: algebra.erf(_placed(x)),
            **{name: partial(self._activate, curve) for name, curve in _CURVES.items()},
            "Gelu": self._gelu,
            "LeakyRelu": self._leaky_relu,
            "Identity": lambda _, x: x,
            "Dropout": self._dropout,
            "Cast": self._cast,
            "CastLike": lambda _, x, like: x,
            "IsNaN": lambda _, x: np.zeros(x.ids.shape, bool),
            "Where": self._where,
            "Concat": self._concat,
            "Gather": self._embedding,
            "MatMul": lambda _, x, y: self._matmul(x, y),
            "Gemm": self._gemm,
            "Einsum": self._einsum,
            "Conv": self._conv,
            "Softmax": self._softmax,
            "LogSoftmax": lambda _, x: self._softmax({}, _placed(x)),
            "LayerNormalization": partial(self._norm, "layer"),
            "RMSNormalization": partial(self._norm, "rms"),
            "BatchNormalization": self._batch_norm,
            **{f"Reduce{kind}": partial(self._reduce, kind) for kind in ("Mean", "Sum", "Max")},
            "GlobalAveragePool": lambda _, x: self._reduce(
                "Mean", {"axes": range(2, x.ids.ndim)}, x
            ),
        }

    def _plus(self, x: Operand, y: Operand) -> Operand:
        if isinstance(x, np.ndarray):
            return np.asarray(x + y) if isinstance(y, np.ndarray) else self._plus(y, x)
        if isinstance(x, Scores):
            return x.plus(_constant(y))
        return self.algebra.plus(x, y if isinstance(y, np.ndarray) else _placed(y))

    def _times(self, x: Operand, y: Operand) -> Operand:
        if isinstance(x, np.ndarray):
            return np.asarray(x * y) if isinstance(y, np.ndarray) else self._times(y, x)
        if isinstance(x, Scores):
            return x.times(_constant(y))
        return self.algebra.times(x, y if isinstance(y, np.ndarray) else _placed(y))

    def _power(self, x: Operand, exponent: float) -> Operand:
        if isinstance(x, np.ndarray):
            return np.asarray(x.astype(np.float64) ** exponent)
        return self.algebra.power(_placed(x), exponent)

    def _activate(self, curve: Curve, attributes: Attributes, x: Operand) -> Operand:
        return self.algebra.activate(_placed(x), curve)

    def _gelu(self, attributes: Attributes, x: Operand) -> Operand:
        is_tanh = attributes.get("approximate") == b"tanh"
        return self._activate("gelu_tanh" if is_tanh else "gelu", attributes, x)

    def _leaky_relu(self, attributes: Attributes, x: Operand) -> Operand:
        leak, positive = np.array(attributes.get("alpha", 0.01)), self._activate("relu", {}, x)
        return self._plus(self._times(x, leak), self._times(positive, np.array(1 - leak)))

    def _dropout(self, _: Attributes, x: Operand, ratio: Any = None, trains: Any = None) -> Operand:
        if trains is not None and _constant(trains).any():
            raise Unsupported("it drops values at random", "call model.eval() before the export")
        return x

    def _cast(self, attributes: Attributes, x: Placed | Scores) -> Operand:
        if attributes["to"] not in _FLOAT_TYPES and not (
            attributes["to"] in (6, 7) and self.are_tokens(x)
        ):
            raise Unsupported("it makes integers or truth values of the model's numbers")
        return x

    def _where(self, _: Attributes, test: Operand, x: Operand, y: Operand) -> Operand:
        is_first = _constant(test)
        if isinstance(x, Scores):
            return x.masked(is_first, _constant(y))
        if isinstance(y, Scores):
            return y.masked(~is_first, _constant(x))
        return self._plus(self._times(x, is_first), self._times(y, np.asarray(~is_first)))

    def _concat(self, attributes: Attributes, *parts: Operand) -> Operand:
        axis = attributes["axis"]
        last = [moved(x, lambda a: np.moveaxis(a, axis, -1)) for x in parts]
        last = [x if isinstance(x, np.ndarray) else _placed(x) for x in last]
        whole = reductions.joined(self.algebra, last, self._lead)
        return Placed(np.moveaxis(whole.ids, -1, axis))

    def are_tokens(self, x: Operand) -> bool:
        return isinstance(x, Placed) and bool((x.ids // self.sheet.sites == self.token).all())

    def _embedding(self, attributes: Attributes, table: Operand, index: Operand) -> Operand:
        if attributes.get("axis", 0) or _constant(table).ndim != 2 or not self.are_tokens(index):
            raise Unsupported("it is not an embedding of the input's tokens")
        channels = self.sheet.add(Tensor.of_tokens(_constant(table)))
        return self.sheet.placed(channels, elements(index)[..., None] % self.sheet.sites)

    def _matmul(self, x: Operand, y: Operand) -> Operand:
        if elements(y).ndim == 1:
            product = self._matmul(x, moved(y, lambda a: a[:, None]))
            return moved(product, lambda a: a[..., 0])  # type: ignore[no-any-return]
        if isinstance(x, np.ndarray):
            turn = partial(moved, move=lambda a: np.swapaxes(a, -1, -2))
            return turn(self._matmul(turn(y), turn(x)))  # type: ignore[no-any-return]
        if isinstance(x, Scores):
            return attention.attended(self.sheet, x, _placed(y))
        if not isinstance(y, np.ndarray):
            return attention.scores_of(self.sheet, x, _placed(y))
        weights = y.reshape(-1, *y.shape[-2:])
        if (weights[1:] != weights[0]).any():
            raise Unsupported("it has a different matrix for each head or position")
        product = reductions.linear(self.sheet, x, weights[0].T)
        return Placed(product.ids + np.zeros((*y.shape[:-2], 1, 1)[: y.ndim - (y.ndim == 2)], int))

    def _gemm(self, attributes: Attributes, x: Operand, y: Operand, bias: Any = None) -> Operand:
        x = moved(x, np.transpose) if attributes.get("transA") else x
        y = moved(y, np.transpose) if attributes.get("transB") else y
        product = self._times(self._matmul(x, y), np.array(attributes.get("alpha", 1.0)))
        if bias is None:
            return product
        return self._plus(product, self._times(bias, np.array(attributes.get("beta", 1.0))))

    def _einsum(self, attributes: Attributes, *operands: Operand) -> Operand:
        terms, _, result = attributes["equation"].decode().replace(" ", "").partition("->")
        left, _, right = terms.partition(",")
        shared = [axis for axis in left if axis in right and axis in result]
        summed = [axis for axis in left if axis in right and axis not in result]
        rows, columns = ([a for a in x if a not in y] for x, y in ((left, right), (right, left)))
        made = shared + rows + columns
        if len(operands) != 2 or "." in terms or sorted(made) != sorted(result):
            raise Unsupported("it is not one product of matrices", "write it with @ and transpose")
        sizes = dict(
            zip(left + right, (n for x in operands for n in elements(x).shape), strict=True)
        )

        def matrices(x: Operand, axes: str, down: list[str], across: list[str]) -> Any:
            order = [axes.index(axis) for axis in shared + down + across]
            shape = [math.prod(sizes[a] for a in group) for group in (*shared, down, across)]
            return moved(x, lambda a: a.transpose(order).reshape(shape))

        x, y = (
            matrices(operands[0], left, rows, summed),
            matrices(operands[1], right, summed, columns),
        )
        shape, order = [sizes[axis] for axis in made], list(map(made.index, result))
        product: Operand = moved(self._matmul(x, y), lambda a: a.reshape(shape).transpose(order))
        return product

    def _conv(
        self, attributes: Attributes, x: Operand, weight: Operand, bias: Any = None
    ) -> Operand:
        kernel = _constant(weight)
        axes, steps = tuple(range(2, kernel.ndim)), attributes.get("strides", ())
        is_plain = {attributes.get("group", 1), *attributes.get("dilations", ())} == {1}
        is_padded = (
            any(attributes.get("pads", ())) or attributes.get("auto_pad", b"")[:4] == b"SAME"
        )
        if is_padded or not is_plain:
            raise Unsupported("only a convolution that cuts its input into patches is a matrix")
        windows = sliding_window_view(_placed(x).ids, kernel.shape[2:], axes)
        windows = np.moveaxis(
            windows[:, :, *(slice(None, None, step) for step in steps)], 1, len(axes) + 1
        )
        patches = Placed(windows.reshape(*windows.shape[: len(axes) + 1], -1))
        product = self._matmul(patches, kernel.reshape(len(kernel), -1).T)
        product = product if bias is None else self._plus(product, bias)
        return Placed(np.moveaxis(elements(product), -1, 1))

    def _softmax(self, attributes: Attributes, x: Operand) -> Operand:
        if not isinstance(x, Scores):
            raise Unsupported("it is not the softmax of queries times keys", _LOGITS)
        axis = attributes.get("axis", -1 if self._opset >= 13 else 1) % x.ids.ndim
        axes = [axis] if self._opset >= 13 else range(axis, x.ids.ndim)
        weights: Scores = _along(axes, partial(attention.softmax, self.sheet), x)
        return weights

    def _norm(
        self, kind: NormKind, attributes: Attributes, x: Operand, gain: Operand, bias: Any = None
    ) -> Operand:
        sheet, eps, rank = self.sheet, attributes.get("epsilon", 1e-5), elements(x).ndim
        normalise = Tensor.layer_norm if kind == "layer" else Tensor.rms_norm

        def rule(row: Channels) -> Channels:
            return sheet.add(normalise(sheet.tensor(row), eps))

        axes = range(attributes.get("axis", -1) % rank, rank)
        rows = _along(axes, lambda x: reductions.over_channels(sheet, x, rule), _placed(x))
        scaled = self._times(rows, gain)
        return scaled if bias is None else self._plus(scaled, bias)

    def _batch_norm(self, attributes: Attributes, x: Placed, *constants: Operand) -> Operand:
        if attributes.get("training_mode"):
            raise Unsupported("it measures its batch", "call model.eval() before the export")
        shape = (-1,) + (1,) * (x.ids.ndim - 2)
        gain, bias, mean, variance = (_constant(c).astype(float).reshape(shape) for c in constants)
        gain = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
        return self._plus(self._times(x, gain), bias - mean * gain)

    def _reduce(self, kind: str, attributes: Attributes, x: Operand, given: Any = None) -> Operand:
        shape = _placed(x).ids.shape
        axes = list(attributes.get("axes", ()) if given is None else _constant(given))
        if not axes and attributes.get("noop_with_empty_axes"):
            return x
        axes = axes or list(range(len(shape)))
        result: Operand = _along(
            axes, lambda x: reductions.reduced(self.algebra, x, kind == "Max"), x
        )
        if kind == "Sum":
            result = self._times(result, np.array(math.prod(shape[axis] for axis in axes)))
        if not attributes.get("keepdims", 1):
            result = moved(result, lambda a: a.squeeze(tuple(axes)))
        return result
