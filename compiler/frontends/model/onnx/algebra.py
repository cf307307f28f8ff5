"""Arithmetic on the channels of one position.

An exporter may spell a norm or an activation in many small operations, some of which mean nothing
to a circuit by themselves. So each result comes with what is known of it, and becomes the whole
operation as soon as it amounts to one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raspwire.compiler.frontends.model.onnx.places import (
    Aligned,
    Array,
    Placed,
    Sheet,
    Unsupported,
    is_same_in_all,
)
from raspwire.compiler.frontends.tensors.blocks import Channels, Curve, Floats
from raspwire.compiler.frontends.tensors.floats import activated
from raspwire.compiler.frontends.tensors.tensor import Tensor

_PROBES = np.linspace(-12, 12, 97)
_SPELLED_OUT: tuple[Curve, ...] = "gelu", "gelu_tanh", "silu"
_NEGLIGIBLE = 2e-5
"""An eps that is added after the root is taken for its square before it, up to this size."""
_NO_NORM = "it is not part of a LayerNorm, RMSNorm or GELU"

Samples = dict[Tensor, Floats]
"""For each tensor of which another is one function in all channels: its values at _PROBES."""


class _Spread(NamedTuple):
    """(share * the mean square of `of` + eps) ^ power."""

    of: Tensor
    share: float
    eps: float = 0
    power: float = 1


class ChannelAlgebra:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._samples: dict[Tensor, Samples] = {}
        self._spreads: dict[Tensor, _Spread] = {}
        self._mean_of: dict[Tensor, Tensor] = {}
        self._square_of: dict[Tensor, Tensor] = {}
        self._centred: dict[Tensor, Channels] = {}
        self._centred_of: dict[Tensor, Tensor] = {}

    def plus(self, x: Placed, y: Placed | Array) -> Placed:
        return self._elementwise(self._plus, np.add, x, y)

    def times(self, x: Placed, y: Placed | Array) -> Placed:
        return self._elementwise(self._times, np.multiply, x, y)

    def power(self, x: Placed, exponent: float) -> Placed:
        return self._elementwise(lambda _, x: self._power(x, exponent), lambda x: x**exponent, x)

    def activate(self, x: Placed, curve: Curve) -> Placed:
        def rule(sites: Channels, x: Channels) -> Channels:
            return self.sheet.add(self.sheet.tensor(x).activate(curve))

        return self._elementwise(rule, lambda x: activated(x, curve), x)

    def erf(self, x: Placed) -> Placed:
        def rule(sites: Channels, x: Channels) -> Channels:
            return self.sheet.add_unfinished(len(x), _NO_NORM)

        return self._elementwise(rule, np.vectorize(math.erf), x)

    def mean(self, x: Channels) -> Channels:
        """One channel."""
        tensor = self.sheet.tensor(x)
        if tensor in self._square_of:
            return self._spread(_Spread(self._square_of[tensor], 1))
        mean = self.sheet.add(tensor.linear(np.full((1, len(x)), 1 / len(x))))
        self._mean_of[self.sheet.bare(mean)] = tensor
        return mean

    def _elementwise(
        self,
        rule: Callable[..., Channels],
        function: Callable[..., Floats],
        *operands: Placed | Array,
    ) -> Placed:
        aligned = Aligned(self.sheet, operands)
        result = rule(aligned.sites, *aligned.operands)
        samples = self._sampled(function, aligned.operands)
        for source, values in samples.items():
            for curve in _SPELLED_OUT:
                if np.allclose(values, activated(_PROBES, curve), rtol=1e-6, atol=1e-6):
                    return aligned.placed(self.sheet.add(source.activate(curve)))
        self._samples.setdefault(self.sheet.tensor(result), samples)
        return aligned.placed(result)

    def _sampled(self, function: Callable[..., Floats], operands: list[Array]) -> Samples:
        if any(x.ndim == 2 and np.ptp(x) for x in operands):
            return {}
        tensors = [self.sheet.tensor(x) for x in operands if x.ndim == 1]
        known = [{**self._samples.get(tensor, {}), tensor: _PROBES} for tensor in tensors]
        constants = [x[0, 0] for x in operands if x.ndim == 2]
        shared = [source for source in known[0] if source in known[-1]][-len(_PROBES) :]
        return {source: function(*(x[source] for x in known), *constants) for source in shared}

    def _plus(self, sites: Channels, x: Channels, y: Array) -> Channels:
        sheet = self.sheet
        if y.ndim == 1:
            mean, gain = self._sole(y)
            if self._mean_of.get(mean) is sheet.tensor(x) and math.isclose(gain, -1, rel_tol=1e-6):
                return self._centre(sheet.tensor(x))
            return sheet.add(sheet.tensor(x) + sheet.tensor(y))
        if not y.any():
            return x
        if not is_same_in_all(y, 0):
            return sheet.add(sheet.tensor(x) + sheet.by_position(y, sites))
        source, gain = self._sole(x)
        spread, eps = self._spreads.get(source), y[0, 0] / gain
        if (
            spread
            and len(x) == 1
            and 0 < eps < {1: math.inf, 0.5: _NEGLIGIBLE}.get(spread.power, 0)
        ):
            spread = spread._replace(eps=spread.eps + eps ** (1 / spread.power))
            return sheet.scaled(self._spread(spread), gain)
        return sheet.add(sheet.tensor(x) + y[0])

    def _centre(self, x: Tensor) -> Channels:
        if x not in self._centred:
            self._centred[x] = self.sheet.add(x.linear(np.eye(len(x)) - 1 / len(x)))
            self._centred_of[self.sheet.bare(self._centred[x])] = x
        return self._centred[x]

    def _times(self, sites: Channels, x: Channels, y: Array) -> Channels:
        sheet = self.sheet
        if y.ndim == 2 and is_same_in_all(y, 0):
            return sheet.scaled(x, y[0])
        if y.ndim == 2:
            return sheet.add(sheet.bare(x) * sheet.by_position(y * sheet.gains(x), sites))
        for rows, scale in ((x, y), (y, x)):
            if (normalised := self._normalised(rows, scale)) is not None:
                return normalised
        if (tensor := sheet.tensor(x)) is sheet.tensor(y):
            square = sheet.add(tensor * tensor)
            self._square_of[sheet.bare(square)] = tensor
            return square
        product = sheet.add(sheet.bare(x) * sheet.bare(y))
        return sheet.scaled(product, sheet.gains(x) * sheet.gains(y))

    def _normalised(self, x: Channels, scale: Channels) -> Channels | None:
        sheet, (source, gain) = self.sheet, self._sole(scale)
        spread = self._spreads.get(source)
        if not spread or spread.power != -0.5 or spread.of not in (sheet.tensor(x), sheet.bare(x)):
            return None
        eps, uncentred = spread.eps / spread.share, self._centred_of.get(spread.of)
        norm = spread.of.rms_norm(eps) if uncentred is None else uncentred.layer_norm(eps)
        gains = 1 if spread.of is sheet.tensor(x) else sheet.gains(x)
        return sheet.scaled(sheet.add(norm), gains * gain / math.sqrt(spread.share))

    def _power(self, x: Channels, exponent: float) -> Channels:
        source, gain = self._sole(x)
        if (spread := self._spreads.get(source)) and gain > 0:
            raised = self._spread(spread._replace(power=spread.power * exponent))
            return self.sheet.scaled(raised.repeat(len(x)), gain**exponent)
        if exponent not in (1, 2, 3, 4):
            raise Unsupported(_NO_NORM)
        return x if exponent == 1 else self._times(x, x, self._power(x, exponent - 1))

    def _spread(self, spread: _Spread) -> Channels:
        channel = self.sheet.add_unfinished(1, _NO_NORM)
        self._spreads[self.sheet.bare(channel)] = spread
        return channel

    def _sole(self, x: Channels) -> tuple[Tensor, float]:
        """The one channel that `x` repeats, and its gain; or else all of `x`."""
        if np.ptp(x):
            return self.sheet.tensor(x), 1
        return self.sheet.bare(x[:1]), float(self.sheet.gains(x)[0])
