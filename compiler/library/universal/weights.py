"""The fixed weights of a machine: wiring, or a seeded random draw."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, product

import numpy as np
from numpy.random import RandomState

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.stack import Embedding, Stack, StackLayer, paths

WORST_CONDITION = 100
"""E outgrows the target's weights by up to the condition number, which costs integer bits."""

WEIGHT_FRAC_BITS = 64
"""Fixed weights are short binary fractions, and this grid rounds none of them."""

_DRAWS = 32
_GAUSSIAN_STEPS = 8
"""In one standard deviation."""


@dataclass(frozen=True)
class Weights:
    layers: tuple[StackLayer, ...]
    result: Floats
    """columns x d: takes an encoded target's result from the last layer."""

    @cached_property
    def condition(self) -> float:
        """Of the system that the encoder solves. Infinite unless it has full rank."""
        columns = paths(self.layers, self.result)
        if np.linalg.matrix_rank(columns) < columns.shape[1]:
            return math.inf
        return float(np.linalg.cond(columns))

    @cached_property
    def placement(self) -> Floats:
        """Takes a target's paths to the E that gives the machine the same ones."""
        columns = paths(self.layers, self.result)
        # Unlike a pseudo-inverse by singular values, this is exact for wiring.
        return np.asarray(np.linalg.solve(columns.T @ columns, columns.T), np.float64)


@lru_cache(maxsize=4)
def fixed_weights(machine: Machine) -> Weights:
    # A stored embedding needs the very same draw, and NumPy never changes RandomState's stream.
    random = RandomState(machine.seed)
    if machine.weights == "sparse":
        layers = [_tied_wiring(machine)] * machine.layers if machine.tied else _wiring(machine)
        weights = Weights(tuple(layers), np.eye(machine.columns, machine.d))
    else:
        weights = _well_conditioned(machine, random)
    if machine.is_attention_only:
        return weights
    mlps = [_mlp(machine, random) for _ in weights.layers]
    layers = [
        replace(layer, mlp=mlps[0 if machine.tied else depth], norm=machine.norm)
        for depth, layer in enumerate(weights.layers)
    ]
    return Weights(tuple(layers), weights.result)


def loaded(machine: Machine, embedding: Embedding) -> Stack:
    return Stack(embedding, fixed_weights(machine).layers, machine.causal)


def _wire(weights: Floats, source: int, destination: int, count: int) -> None:
    weights[source : source + count, destination : destination + count] = np.eye(count)


def _unwired(machine: Machine, skip: Floats | None) -> StackLayer:
    return StackLayer.of_zeros(machine.heads, machine.columns, machine.k, skip)


def _wiring(machine: Machine) -> list[StackLayer]:
    """Each head finds its query, its key and all that later layers need side by side."""
    layers, k, needed = [], machine.k, machine.d
    for _ in range(machine.layers):
        layer = _unwired(machine, np.eye(machine.columns) if machine.residual else None)
        at = needed if machine.residual else 0
        for head in range(machine.heads):
            _wire(layer.query[head], at, 0, k)
            _wire(layer.key[head], at + k, 0, k)
            _wire(layer.value[head], at + 2 * k, 0, needed)
            at += 2 * k + needed
        layers.append(layer)
        needed = at
    return layers[::-1]


def _tied_wiring(machine: Machine) -> StackLayer:
    """Branch b moves the slot of the path (b, *rest) to that of `rest`.

    The skip is one more such branch: as the identity, it would leave each layer the same queries.
    """
    k, columns = machine.k, machine.columns
    lengths = range(machine.layers + 1)
    routes = [route for n in lengths for route in product(range(machine.branches), repeat=n)]
    widths = [machine.d if len(route) == machine.layers else machine.slot_width for route in routes]
    starts = dict(zip(routes, accumulate(widths, initial=0), strict=False))
    layer = _unwired(machine, np.zeros((columns, columns)) if machine.residual else None)
    for head in range(machine.heads):
        _wire(layer.query[head], 2 * k * head, 0, k)
        _wire(layer.key[head], 2 * k * head + k, 0, k)
    moves = [*layer.value] if layer.skip is None else [*layer.value, layer.skip]
    for route, width in zip(routes[1:], widths[1:], strict=True):
        _wire(moves[route[0]], starts[route], starts[route[1:]], width)
    return layer


def _well_conditioned(machine: Machine, random: RandomState) -> Weights:
    best = math.inf
    for _ in range(_DRAWS):
        if machine.tied:
            layers = (_random_layer(machine, random),) * machine.layers
        else:
            layers = tuple(_random_layer(machine, random) for _ in range(machine.layers))
        weights = Weights(layers, _projection(machine, random, machine.d))
        if weights.condition <= WORST_CONDITION:
            return weights
        best = min(best, weights.condition)
    fault = "has full rank" if math.isinf(best) else f"has a condition number under {best:.0f}"
    raise RaspwireError(
        f"none of {_DRAWS} draws of {machine.weights} weights of width {machine.columns} {fault}, "
        f"and the encoder needs full rank and at most {WORST_CONDITION}",
        "raise --set width, or try another --set seed",
    )


def _random_layer(machine: Machine, random: RandomState) -> StackLayer:
    heads = range(machine.heads)
    query, key = (np.array([_projection(machine, random, machine.k) for _ in heads]) for _ in "qk")
    value = np.array([_mixing(machine, random) for _ in heads])
    if not machine.residual:
        return StackLayer(query, key, value)
    skip = _mixing(machine, random) if machine.tied else np.eye(machine.columns)
    return StackLayer(query, key, value, skip)


def _projection(machine: Machine, random: RandomState, count: int) -> Floats:
    if machine.weights == "signs":
        return _signs(random, machine.columns, count)
    steps = np.round(random.standard_normal((machine.columns, count)) * _GAUSSIAN_STEPS)
    return steps / _GAUSSIAN_STEPS * _unit(machine.columns)


def _mixing(machine: Machine, random: RandomState) -> Floats:
    width = machine.columns
    if machine.weights == "signs":
        shuffle: Floats = np.eye(width)[random.permutation(width)]
        return shuffle * np.array(random.choice((-1.0, 1.0), width), np.float64)
    return _projection(machine, random, width)


def _mlp(machine: Machine, random: RandomState) -> tuple[Floats, Floats] | None:
    width, hidden = machine.columns, machine.mlp
    return (_signs(random, width, hidden), _signs(random, hidden, width)) if hidden else None


def _signs(random: RandomState, rows: int, columns: int) -> Floats:
    return np.array(random.choice((-1.0, 1.0), (rows, columns)) * _unit(rows), np.float64)


def _unit(rows: int) -> float:
    """A power of two near 1/sqrt(rows), so that a product keeps the size of its input."""
    return 1 / (1 << rows.bit_length() // 2)
