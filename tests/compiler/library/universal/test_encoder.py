"""The constructions in float64, and what the encoder refuses."""

from dataclasses import replace

import numpy as np
import pytest

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.library.universal.loading import parameters_from
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.ranges import word_bits
from raspwire.compiler.library.universal.stack import Embedding
from raspwire.compiler.library.universal.weights import WORST_CONDITION, fixed_weights, loaded
from support.universal import (
    CASES,
    case_name,
    inputs_of,
    machine_of,
    random_target,
    relative_error,
    target_of,
    transformer,
)

VARIANTS = [
    {"weights": weights, "tied": tied}
    for weights in ("sparse", "gaussian", "signs")
    for tied in (False, True)
]
X = np.random.default_rng(0).uniform(-1, 1, (5, 2))


def running(machine, target):
    return loaded(machine, Embedding.of(parameters_from(machine, target)))


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_the_sparse_embedding_is_the_published_one(case):
    embedding = parameters_from(machine_of(case), target_of(case))["E"]
    assert np.array_equal(embedding * case["E_denominator"], case["E_numerators"])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_variant_computes_every_target(variant):
    for case in CASES:
        model = running(machine_of(case, **variant), target_of(case))
        for x, expected in zip(inputs_of(case), case["outputs_T"], strict=True):
            assert relative_error(model(x), expected) < 1e-9, case_name(case)


@pytest.mark.parametrize("tied", [False, True])
def test_sparse_weights_are_wires(tied):
    layers = fixed_weights(Machine(heads=2, layers=3, residual=True, tied=tied)).layers
    for layer in layers:
        for matrix in (*layer.query, *layer.key, *layer.value, layer.skip):
            assert set(matrix.flat) == {0, 1}
            assert matrix.sum(axis=0).max() == 1
    assert all(np.array_equal(layer.value, layers[0].value) for layer in layers) == tied


def test_signs_need_no_multiplier_and_are_well_conditioned():
    weights = fixed_weights(Machine(heads=2, weights="signs"))
    assert 1 < weights.condition <= WORST_CONDITION
    for layer in weights.layers:
        assert set(np.abs([layer.query, layer.key]).flat) == {1 / 8}
        assert (np.abs(layer.value).sum(axis=1) == 1).all()


def test_a_seed_always_gives_the_same_weights():
    """Stored embeddings depend on it: a change here needs a new format."""
    query = fixed_weights(Machine(weights="signs", seed=1)).layers[0].query
    assert (query[0, :4].ravel() * 4).tolist() == [1, 1, -1, -1, 1, 1, 1, 1]


def test_a_random_machine_that_cannot_be_solved_is_refused():
    with pytest.raises(RaspwireError, match=r"needs full rank.*\n.*raise --set width"):
        fixed_weights(Machine(heads=2, layers=4, weights="signs", width=152))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_smaller_class_runs_on_a_larger_machine(variant):
    target = random_target(1, layers=1, k=1)
    machine = Machine(heads=2, layers=2, k=3, residual=True, **variant)
    model = running(machine, target | {"residual": np.array(0)})
    assert relative_error(model(X), transformer(target, X)) < 1e-9


def test_a_target_may_have_tokens_positions_and_a_read_out():
    random, target = np.random.default_rng(2), random_target(2, d=3)
    shapes = {"WE": (4, 3), "WP": (9, 3), "WU": (3, 2)}
    ends = {name: random.uniform(-0.5, 0.5, shape) for name, shape in shapes.items()}
    model = running(Machine(tokens=5, positions=True), target | ends)
    frame = [3, 0, 0, 2]
    expected = transformer(target, ends["WE"][frame] + ends["WP"][:4]) @ ends["WU"]
    assert relative_error(model(np.eye(5)[frame]), expected) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_default_words_hold_the_largest_target(variant):
    machine = Machine(heads=2, d=3, residual=True, **variant)
    largest = {name: np.ones_like(w) for name, w in random_target(0, heads=2, d=3).items()}
    x = np.ones((2, 3))
    assert np.allclose(running(machine, largest)(x), 13**2)
    if machine.weights == "sparse":
        with pytest.raises(RaspwireError, match="can reach 169"):
            parameters_from(replace(machine, bits=word_bits(machine) - 1), largest)


GOOD = random_target(0)


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (random_target(0, heads=2), "it has heads=2, and the machine heads=1"),
        (random_target(0, layers=3), "it has layers=3"),
        (random_target(0, layers=1), "it has layers=1"),
        (random_target(0, k=3), "it has k=3"),
        (random_target(0, d=3), "it has d=3"),
        (random_target(0, d=1), "it has d=1"),
        (GOOD | {"residual": np.array(True)}, "it has residual=1"),
        (GOOD | {"causal": np.array(1)}, "it has causal=1"),
        (GOOD | {"WP": np.zeros((8, 2))}, "it has positions=1"),
        (GOOD | {"WU": np.ones((2, 3))}, "it has outputs=3"),
        (GOOD | {"bias": np.ones(2)}, "it has an array 'bias'"),
        ({"WQ": GOOD["WQ"]}, "no array WK"),
        (GOOD | {"WQ": GOOD["WQ"][0]}, r"WQ has shape \(1, 2, 2\)"),
        (GOOD | {"WO": np.ones((2, 1, 3, 2))}, "give WO as 2 x 1 x 2 x 2"),
        (GOOD | {"WK": GOOD["WK"] * np.nan}, "WK holds NaN"),
        (GOOD | {"WV": GOOD["WV"] * 1j}, "WV is not an array of real numbers"),
        (GOOD | {"WV": GOOD["WV"].astype(str)}, "WV is not an array of real numbers"),
        (GOOD | {"WV": GOOD["WV"] * 100}, r"does not fit.* can reach.*\n.*--set bits="),
        (GOOD | {"WV": GOOD["WV"] * 1e200}, "overflow float64"),
        ({name: w * 1e-7 for name, w in GOOD.items()}, "rounds to 0"),
    ],
)
def test_a_target_is_refused_with_the_reason(target, reason):
    with pytest.raises(RaspwireError, match=reason):
        parameters_from(Machine(), target)


def test_layer_norm_has_no_encoder():
    with pytest.raises(RaspwireError, match="LayerNorm and MLPs have no encoder"):
        parameters_from(Machine(norm=True), GOOD)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"heads": 0}, "cannot have heads=0"),
        ({"weights": "dense"}, "use sparse, gaussian, signs"),
        ({"bits": 17}, "cannot hold 1"),
        ({"precision": 3}, "precision is 3"),
        ({"max_len": 0}, "frames of 0 tokens"),
        ({"width": 40}, "follows from its class"),
        ({"weights": "signs", "width": 9}, "width=10 or more"),
    ],
)
def test_impossible_settings_are_refused(settings, reason):
    with pytest.raises(RaspwireError, match=reason):
        Machine(**settings)


def test_limits_are_stated():
    with pytest.raises(LimitError, match="heads\\^layers"):
        Machine(heads=8, layers=64)
    with pytest.raises(LimitError, match="give --set bits"):
        word_bits(Machine(layers=30))
