import numpy as np
import pytest

import raspwire as rw
from raspwire import toolkit
from raspwire.compiler.frontends.tensors.fixed_point import LOG2_E

CAUSAL = rw.key(rw.indices) <= rw.indices


def each(function, steps, scale):
    """`function` of each of `steps` over `scale`, or None where it is flagged."""
    vocab = range(int(min(steps)), int(max(steps)) + 1)
    program = rw.program(function(rw.tokens / scale), vocab=vocab, max_len=1)
    return [output and output[0] for output in rw.run(program, [[step] for step in steps]).outputs]


@pytest.mark.parametrize("precision", range(4, 21))
def test_exp_is_within_three_steps(precision):
    scale, random = 4 << precision, np.random.default_rng(precision)
    steps = -np.r_[0, random.integers(2 * scale, size=1500), random.integers(40 * scale, size=500)]
    results = each(lambda x: toolkit.exp(x, precision), steps, scale)
    assert results[0] == 1
    assert abs(results - np.exp(steps / scale)).max() <= 3 * 2.0**-precision


def test_exp_flags_a_positive_power():
    assert each(toolkit.exp, [0, 1], 4096) == [1, None]


def test_exp_takes_no_multiplier_or_block_ram():
    program = rw.program(toolkit.exp(rw.tokens / 1024), vocab="-32768..0", max_len=1)
    estimate = rw.compile(program).estimate
    assert (estimate.dsps, estimate.brams) == (0, 0)
    assert estimate.luts < 400


def test_reciprocal_rounds_to_the_nearest_step():
    assert each(lambda x: toolkit.reciprocal(x, 4), [3, -3, 0, 32], 1) == [
        5 / 16,
        -5 / 16,
        None,
        1 / 16,
    ]


@pytest.mark.parametrize("top", [64, -64, 37])
def test_divide_is_within_one_step(top):
    bottoms = np.r_[-300:0, 1:300]
    results = each(lambda x: toolkit.divide(x * 0 + top, x, 8, top_bits=6), bottoms, 16)
    assert abs(results - top / (bottoms / 16)).max() <= 2**-8


def attention(length, selector=CAUSAL, **options):
    x = rw.features(4) / 16
    query = x[0] * LOG2_E if options.get("base_two") else x[0]
    mixed = toolkit.softmax_attention(selector, query * rw.key(x[1]), x[2:] / 8, **options)
    return rw.program(mixed, vocab="-128..127", max_len=length)


@pytest.mark.parametrize("base_two", [False, True])
@pytest.mark.parametrize("precision", [6, 10, 16])
def test_softmax_attention_follows_its_precision(precision, base_two):
    """The scores reach 64, so this also needs the maximum to be subtracted."""
    frames = np.random.default_rng(0).integers(-128, 128, (100, 8, 4))
    frames[50:, :, 0] //= 32
    x = frames / 16
    weights = np.tril(np.exp(x[:, :, :1] * x[:, None, :, 1]))
    expected = weights / weights.sum(-1, keepdims=True) @ x[:, :, 2:] / 8
    results = rw.run(attention(8, precision=precision, base_two=base_two), frames).outputs
    assert abs(results - expected).max() <= 4 * 2.0**-precision


def test_softmax_attention_of_a_scalar_flags_an_empty_selection():
    mean = toolkit.softmax_attention(rw.key(rw.tokens) > 1, rw.tokens * 0, rw.tokens)
    program = rw.program(mean, vocab="0..7", max_len=3)
    assert rw.run(program, [[0, 2, 7], [0, 1]]).outputs == [[4.5] * 3, None]


@pytest.mark.parametrize(("selector", "fold"), [(CAUSAL, 1), (True, 3)], ids=["causal", "folded"])
def test_softmax_attention_in_a_circuit(selector, fold):
    circuit = rw.compile(attention(3, selector), rw.Hardware(fold=fold, clock_mhz=50))
    result = rw.simulate(circuit, random=20, simulator="icarus")
    assert result.ok
    assert set(result.status) == {"ok"}


@pytest.mark.parametrize("precision", [3, 21, 8.5])
def test_a_precision_out_of_range_is_refused(precision):
    with pytest.raises(rw.RaspwireError, match="give an int from 4 to 20"):
        toolkit.exp(rw.tokens, precision)
