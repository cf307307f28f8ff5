"""`Tensor` and `Model`, and the tables under them."""

from fractions import Fraction
from typing import get_args

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.frontends.tensors import lookups
from raspwire.compiler.frontends.tensors.blocks import Curve
from raspwire.compiler.frontends.tensors.floats import activated
from raspwire.compiler.graph.nodes import Op
from raspwire.toolkit import Model, Tensor

TABLE = np.random.default_rng(0).normal(size=(5, 4))
X = Tensor.of_tokens(TABLE)


def values_of(function, numbers):
    program = rw.program(function(rw.tokens), vocab=range(-(1 << 40), 1 << 40), max_len=1)
    return [None if y is None else y[0] for y in rw.run(program, [[x] for x in numbers]).outputs]


@pytest.mark.parametrize(("root", "span"), [(1, (1, 128)), (2, (300, 5e6)), (2, (2, 1e11))])
def test_an_inverse_root_holds_over_its_span_and_flags_far_outside(root, span):
    numbers = np.rint(np.geomspace(*span, 400)).astype(int).tolist()
    *got, low, high = values_of(
        lambda x: lookups.inverse_root(x, root, 3, span, 10), [*numbers, 0, (1 << 40) - 1]
    )
    assert abs(got * np.power(numbers, 1 / root) / 3 - 1).max() < 0.0025
    assert low is None and (high is None or span[1] > 1e10)


@pytest.mark.parametrize("rate", [1, 0.51, 0.001, 30])
@pytest.mark.parametrize(("bits", "share"), [(8, 0), (10, 0.007), (12, 0.002)])
def test_a_weight_starts_at_one_and_ends_at_zero(rate, bits, share):
    """Where a score is scaled into an index, both the factor and the index are rounded."""
    step = Fraction(2) ** -lookups.score_bits(rate, bits)
    numbers = [*range(0, 5 << bits, 7), 1 << 30]
    got = values_of(lambda x: lookups.decay(x * step, rate, bits), numbers)
    assert (got[0], got[-1]) == (1, 0)
    wanted = 2 ** (-rate * float(step) * np.array(numbers))
    assert (abs(got - wanted) <= share * wanted + 2.0 ** -(bits + 2 + (share == 0))).all()


@pytest.mark.parametrize("curve", get_args(Curve))
def test_a_curve_is_close_everywhere(curve):
    numbers = np.arange(-20_000, 20_000, 37)
    got = values_of(
        lambda x: lookups.curved(rw.Vector([x / 1000]), curve, 5, 10)[0], numbers.tolist()
    )
    assert abs(got - activated(numbers / 1000, curve)).max() < 0.003


def test_a_matrix_is_computed_once_however_it_is_read():
    y = X.linear(TABLE[:4])
    model = Model(y + y.layer_norm().linear(TABLE[1:]) - y * y, max_len=3)
    program, frames = rw.program(model.outputs(), vocab=range(5), max_len=3), [[4, 0, 2]]
    assert sum(node.op is Op.DOT for node in program.nodes) == 8
    assert {"linear_0", "norm_centred_3", "output_0"} <= {node.name for node in program.nodes}
    wanted = model.in_floats(frames)
    assert abs(rw.run(program, frames).outputs - wanted).max() < 0.02 * abs(wanted).max()


def test_a_bias_counts_in_the_argmax():
    model = Model((X * 100).rms_norm().linear(TABLE, [0, 0, 0, 30, 0]), max_len=5)
    program = rw.program(model.argmax(), vocab=range(5), max_len=5)
    assert rw.run(program, [range(5)]).outputs == [[3] * 5]


def test_rows_beyond_the_calibration_are_flagged():
    model = Model(Tensor.of_rows(4).linear(TABLE), max_len=1, calibration=TABLE[:, None])
    program = rw.program(model.outputs(), vocab=range(-99, 100), max_len=1)
    assert rw.run(program, [[[1, 0, 1, 0]], [[99, 0, 0, 0]]]).status == ["ok", "error"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: X.linear(TABLE.T), "the weight is 4 x 5, not N x 4"),
        (lambda: X.linear([["a"]]), "not an array of numbers"),
        (lambda: X + X[:2], "4 and 2 channels"),
        (lambda: X * [1, 2], "is 2, not 4"),
        (lambda: X[7], "picks none"),
        (lambda: X.activate("elu"), "unknown activation"),
        (lambda: X.rotate(3, 8), "cannot rotate"),
        (lambda: X.attend(X[:1], X, heads=2, causal=True), "do not make 2 heads"),
        (lambda: Model(X + Tensor.of_rows(4)), "either tokens or rows"),
        (lambda: Model(Tensor.of_rows(4), max_len=2), "calibration"),
        (lambda: Model(X + Tensor.of_positions(TABLE), max_len=6), "from 1 to 5"),
    ],
)
def test_a_mistake_is_refused_at_its_line(make, message):
    with pytest.raises(rw.RaspwireError, match=message) as refusal:
        make()
    assert refusal.value.location.file == __file__
