import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.frontends.model.layout import error_table, layer_errors
from raspwire.compiler.frontends.model.ranges import proven_peaks, seen_peaks
from support.models import FOLDER, SETTINGS, SMALL, load_model, pytorch_results


@pytest.mark.parametrize("name", SETTINGS)
def test_the_float_model_is_pytorchs(name):
    inputs, outputs = pytorch_results(name)
    ours = load_model(name).layout.floats(inputs.tolist())["output"]
    assert abs(ours - outputs).max() < 1e-12


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(
    ("formats", "tolerance"), [({}, 0.03), ({"bits": 20, "weight_bits": 20}, 1e-4)]
)
def test_fixed_point_follows_pytorch(name, formats, tolerance):
    inputs, outputs = pytorch_results(name)
    ours = rw.run(load_model(name, formats), inputs).outputs
    assert abs(ours - outputs).max() < tolerance * abs(outputs).max()


def test_the_trained_encoder_keeps_its_predictions():
    stored = np.load(FOLDER / "reverser_predictions.npz")
    program = load_model("reverser.safetensors", SMALL, output="argmax")
    outputs = rw.run(program, stored["inputs"]).outputs
    kept = [a == b for a, b in zip(outputs, stored["predictions"].tolist(), strict=True)]
    assert np.mean(kept) >= 0.99


def test_a_causal_model_answers_a_prefix_as_it_does_the_whole():
    inputs, _ = pytorch_results("decoder.safetensors")
    program = load_model("decoder.safetensors")
    whole = rw.run(program, inputs).outputs
    assert rw.run(program, inputs[:, :3]).outputs == [frame[:3] for frame in whole]


@pytest.mark.parametrize("vocab", ["vwxyz", "3..7", "[9, 2, 4, 0, 7]"])
def test_the_argmax_is_a_token_of_the_vocabulary(vocab):
    inputs, _ = pytorch_results("decoder.safetensors")
    logits = rw.run(load_model("decoder.safetensors", {"bits": 5}), inputs).outputs
    program = load_model("decoder.safetensors", {"bits": 5}, output="argmax", vocab=vocab)
    tokens = np.array(program.problem.vocabulary.values)
    assert rw.run(program, tokens[inputs]).outputs == tokens[np.argmax(logits, 2)].tolist()


def test_a_long_embedding_is_looked_up_before_it_is_multiplied(tmp_path):
    random = np.random.default_rng(0)
    tensors = dict(np.load(FOLDER / "attention.npz"))
    np.savez(tmp_path / "long.npz", **tensors, embedding=random.normal(size=(300, 4)))
    program = rw.load(tmp_path / "long.npz", max_len=3, settings={"heads": 2, "causal": 0})
    output = layer_errors(program, random.integers(300, size=(50, 3)))[-1]
    assert output.max_error < 0.01 * output.peak


@pytest.mark.parametrize("name", SETTINGS)
def test_range_analysis_bounds_every_tensor(name):
    model, random = load_model(name).layout.model, np.random.default_rng(0)
    if model.embedding is None:
        inputs = random.choice([-1.0, 1.0], (3000, 2, model.width))
    else:
        inputs = random.integers(len(model.embedding), size=(3000, 6))
    proven, seen = proven_peaks(model, 1), seen_peaks(model, inputs)
    assert all((seen[tensor] <= peak * (1 + 1e-12)).all() for tensor, peak in proven.items())
    assert all(seen[tensor].max() > peak.max() / 16 for tensor, peak in proven.items())


def test_calibration_gains_precision_and_flags_what_it_did_not_see(tmp_path):
    inputs, _ = pytorch_results("attention.npz")
    np.save(tmp_path / "quiet.npy", inputs / 16)
    proven = load_model("attention.npz")
    calibrated = load_model("attention.npz", {"calibration": tmp_path / "quiet.npy"})
    fine, coarse = (layer_errors(program, inputs / 16)[-1] for program in (calibrated, proven))
    assert fine.frac_bits > coarse.frac_bits
    assert fine.rms_error < coarse.rms_error
    assert set(rw.run(calibrated, inputs).status) == {"error"}
    assert "overflows" in error_table(layer_errors(calibrated, inputs))
    assert "overflows" not in error_table(layer_errors(proven, inputs))


def test_rows_outside_the_input_range_or_of_the_wrong_size_are_flagged():
    frames = [[[1, -1, 0.3, 0]], [[1.01, 0, 0, 0]], [[0, 0, 0]], [0], [["a", 0, 0, 0]]]
    assert rw.run(load_model("attention.npz"), frames).status == ["ok"] + ["error"] * 4


def test_the_error_of_a_layer_is_that_of_its_tensor():
    inputs, outputs = pytorch_results("gelu_layer.npz")
    program = load_model("gelu_layer.npz", {"bits": 8})
    errors = {error.tensor: error for error in layer_errors(program, [*inputs, [[9] * 6]])}
    difference = rw.run(program, inputs).outputs - outputs
    assert errors["output"].max_error == pytest.approx(abs(difference).max())
    assert errors["output"].rms_error == pytest.approx(np.sqrt((difference**2).mean()))
    assert errors["output"].peak == pytest.approx(abs(outputs).max())

    inner = load_model("gelu_layer.npz", {"bits": 8}, output="layer0.norm1")
    difference = rw.run(inner, inputs).outputs - inner.layout.floats(list(inputs))["layer0.norm1"]
    assert errors["layer0.norm1"].max_error == pytest.approx(abs(difference).max())
