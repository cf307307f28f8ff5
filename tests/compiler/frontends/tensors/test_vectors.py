import math

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.frontends.tensors import vectors
from raspwire.compiler.frontends.tensors.blocks import Dense
from raspwire.compiler.graph.nodes import Format


def on_rows(build, rows, bits):
    """The program of `build` over rows of `bits`-wide integers, and its results as an array."""
    half = 1 << bits - 1
    program = rw.program(build(rw.features(rows.shape[1])), vocab=range(-half, half), max_len=1)
    results = rw.run(program, [[row] for row in rows.tolist()])
    assert set(results.status) == {"ok"}
    return program, np.array(results.outputs, dtype=float)[:, 0]


def normalised(x, eps, kind="layer"):
    if kind == "rms":
        return x / np.sqrt((x**2).mean(1, keepdims=True) + eps)
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


@pytest.mark.parametrize(
    ("size", "bits", "frac_bits", "eps"),
    [(8, 8, 5, 1e-5), (3, 12, 8, 1e-5), (6, 16, 13, 1e-5), (16, 10, 6, 0.5), (2, 20, 16, 1e-3)],
)
@pytest.mark.parametrize("kind", ["layer", "rms"])
def test_a_norm_is_accurate_at_every_scale(kind, size, bits, frac_bits, eps):
    random, half = np.random.default_rng(0), 1 << bits - 1
    rows = np.concatenate([random.integers(-(1 << k), 1 << k, (40, size)) for k in range(bits)])
    extremes = np.where(random.random((60, size)) < 0.5, -half, half - 1)
    rows = np.concatenate([rows, extremes, np.eye(size, dtype=int) * (half - 1)])
    word = Format(bits - 3, bits)
    step = 2.0**-word.frac_bits
    _, got = on_rows(
        lambda x: vectors.normalise(x / 2**word.frac_bits, word, frac_bits, kind, eps), rows, bits
    )
    # The mean is rounded to the input's grid, which tells only when the spread is a few steps.
    allowed = 2.0 ** (1 - frac_bits) + 1 / np.sqrt(rows.var(1, keepdims=True) + eps / step**2)
    assert (abs(got - normalised(rows * step, eps, kind)) <= allowed).all()


def test_layer_norm_of_equal_elements_is_zero():
    rows = np.repeat(np.arange(-128, 128)[:, None], 7, axis=1)
    _, got = on_rows(lambda x: vectors.normalise(x, Format(0, 8), 6, "layer", 1e-5), rows, 8)
    assert not got.any()


@pytest.mark.parametrize("frac_bits", [0, 3, 7, 12])
def test_gelu_is_within_a_step(frac_bits):
    bits, steps = frac_bits + 4, 2**frac_bits
    rows = np.arange(-8 * steps, 8 * steps, 1 + steps // 300)[:, None]
    _, got = on_rows(lambda x: vectors.activate(x[0] / steps, "gelu", frac_bits), rows, bits)
    assert abs(got - gelu(rows[:, 0] / steps)).max() <= 1 / steps


def test_a_cast_can_be_coarser_than_the_integers():
    _, got = on_rows(lambda x: vectors.cast(x, Format(-2, 5)), np.array([[-7, 5, 6, 61]]), 8)
    assert got.tolist() == [[-8, 4, 8, 60]]


@pytest.mark.parametrize(("activation", "frac_bits"), [("relu", 6), ("gelu", 6), ("gelu", 11)])
def test_a_normalised_mlp_follows_float64_and_its_circuit_is_exact(activation, frac_bits):
    random = np.random.default_rng(1)
    first = Dense(random.uniform(-1, 1, (2, 3)), random.uniform(-1, 1, 2))
    second = Dense(random.uniform(-1, 1, (3, 2)), random.uniform(-1, 1, 3))
    word = Format(frac_bits, frac_bits + 4)

    def linear(x, layer):
        bias = rw.Vector(vectors.on_grid(value, frac_bits + 2) for value in layer.bias)
        return vectors.cast(vectors.product(layer.weight, x, frac_bits + 2) + bias, word)

    def build(x):
        x = vectors.normalise(x, Format(frac_bits - 2, frac_bits + 4), frac_bits, "layer", 1e-5)
        hidden = rw.Vector(vectors.activate(one, activation, frac_bits) for one in linear(x, first))
        return linear(hidden, second)

    rows = random.integers(-32, 32, (50, 3))
    program, got = on_rows(build, rows, 6)
    hidden = normalised(rows, 1e-5) @ first.weight.T + first.bias
    hidden = np.maximum(hidden, 0) if activation == "relu" else gelu(hidden)
    assert abs(got - (hidden @ second.weight.T + second.bias)).max() < 4 * 2.0**-frac_bits
    assert rw.simulate(rw.compile(program), random=60, simulator="icarus").ok
