"""The three arithmetics agree on an arrangement that no front end makes."""

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.frontends.tensors.blocks import Attention, Dense, Mlp, Norm, Softmax
from raspwire.compiler.frontends.tensors.bounds import BoundArithmetic
from raspwire.compiler.frontends.tensors.circuits import CircuitArithmetic, OneWord
from raspwire.compiler.frontends.tensors.floats import FloatArithmetic
from raspwire.compiler.graph.nodes import Format

FRAMES = np.random.default_rng(0).integers(-2, 3, (40, 3, 4))


def side_by_side(a, softmax, kind):
    """Attention and an MLP read one norm, and values are wider than keys."""
    random = np.random.default_rng(1)

    def dense(outputs, inputs):
        return Dense(random.uniform(-0.5, 0.5, (outputs, inputs)), random.uniform(-1, 1, outputs))

    attention = Attention(dense(2, 4), dense(2, 4), dense(6, 4), softmax, dense(4, 6))
    mlp = Mlp(dense(3, 4), dense(4, 3), "gelu")
    _, x = Norm(kind, 0.01).apply(a, "norm", a.rows(4))
    return a.store("sum", a.add(attention.apply(a, "attention", x), mlp.apply(a, "mlp", x)))


@pytest.mark.parametrize(
    ("softmax", "kind"), [(Softmax(1, True), "rms"), (Softmax(2, False, base_two=True), "layer")]
)
def test_a_circuit_follows_the_floats_and_they_keep_their_bounds(softmax, kind):
    floats = side_by_side(FloatArithmetic(FRAMES), softmax, kind)
    circuit = side_by_side(CircuitArithmetic(OneWord(Format(14, 18), 14, 16), 3), softmax, kind)
    program = rw.program(circuit.built().vector, vocab="-2..2", max_len=3)
    assert abs(rw.run(program, FRAMES).outputs - floats).max() < 1e-3

    side_by_side(bounds := BoundArithmetic(4, 2), softmax, kind)
    peaks = abs(floats).max((0, 1))
    assert (peaks <= bounds.peaks["sum"]).all() and (bounds.peaks["sum"] < 8 * peaks).all()
