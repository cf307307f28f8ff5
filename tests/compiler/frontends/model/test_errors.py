import numpy as np
import pytest
from safetensors.numpy import load_file

import raspwire as rw
from support.models import FOLDER, SETTINGS, load_model

REVERSER = "reverser.safetensors"
BIAS = "encoder.layers.1.linear2.bias"


@pytest.fixture
def tensors():
    return load_file(FOLDER / REVERSER)


def refusal(path, tensors=None):
    if tensors is not None:
        np.savez(path, **tensors)
    with pytest.raises(rw.RaspwireError) as caught:
        rw.load(path, settings=SETTINGS[REVERSER])
    return str(caught.value)


def test_every_missing_tensor_of_a_layer_is_named(tmp_path, tensors):
    for name in [
        name for name in tensors if name.startswith("encoder") or name == "readout.weight"
    ]:
        others = {key: tensor for key, tensor in tensors.items() if key != name}
        assert f"{name} is missing" in refusal(tmp_path / "m.npz", others)


def test_every_misshapen_tensor_is_named(tmp_path, tensors):
    for name, tensor in tensors.items():
        assert f"tensor {name} is " in refusal(
            tmp_path / "m.npz", tensors | {name: tensor[..., 1:]}
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({BIAS: np.array([0, 0, np.nan] + [0] * 5)}, f"{BIAS} holds nan at [2]"),
        ({BIAS: np.full(8, -np.inf)}, f"{BIAS} holds -inf"),
        ({BIAS: np.zeros(8, np.int8)}, f"{BIAS} is not of floats"),
        ({BIAS: np.float32(1)}, f"{BIAS} is a scalar, not 8"),
        ({BIAS: np.full(8, 1e300)}, "layer1.norm2.input can reach 1e+300"),
        ({BIAS: np.array([{}], object)}, f"{BIAS} is not a plain array"),
        ({"encoder.layers.0.self_attn.bias_k": np.zeros(8)}, "no place for encoder.layers.0"),
        ({"encoder.layers.3.norm1.bias": np.zeros(8)}, "layers.3.self_attn.in_proj_weight is miss"),
        ({"other.linear1.weight": np.zeros(8)}, "do not tell the order"),
        (
            {"readout.weight": np.zeros((60000, 8)), "readout.bias": np.zeros(60000)},
            "over the limit",
        ),
    ],
)
def test_a_bad_tensor_is_named(tmp_path, tensors, changes, message):
    assert message in refusal(tmp_path / "m.npz", tensors | changes)


def test_layers_are_taken_in_the_order_of_their_numbers(tmp_path):
    layer = dict(np.load(FOLDER / "attention.npz"))
    stack = {f"{at}.{name}": x / (at + 1) for at in range(11) for name, x in layer.items()}
    np.savez(tmp_path / "m.npz", **stack)
    settings = SETTINGS["attention.npz"] | {"residual": 0}
    layers = rw.load(tmp_path / "m.npz", max_len=2, settings=settings).layout.model.layers
    sizes = [abs(layer.attention.output.bias).max() for layer in layers]
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize(
    ("name", "cause"), [("m.npz", "is not an .npz file"), ("m.safetensors", "cannot read tensors")]
)
def test_a_file_that_holds_no_model_is_refused(tmp_path, name, cause):
    path = tmp_path / name
    assert "there is no file" in refusal(path)
    whole = (FOLDER / (REVERSER if "safe" in name else "attention.npz")).read_bytes()
    for content in (b"", b"text", whole[:-20]):
        path.write_bytes(content)
        assert cause in refusal(path)


def test_other_arrays_and_pickles_are_refused(tmp_path):
    assert "no tensor of a MultiheadAttention" in refusal(tmp_path / "m.npz", {"W": np.eye(2)})
    assert "save_file" in refusal(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("name", "settings", "options", "message"),
    [
        (REVERSER, {"heads": None, "activation": None}, {}, "--set heads=N --set activation=relu"),
        (REVERSER, {"causal": None}, {}, "give --set causal="),
        (REVERSER, {"norm_first": None}, {}, "give --set norm_first="),
        ("residuals.safetensors", {"residual": None}, {}, "give --set residual="),
        ("attention.npz", {"input_range": None}, {}, "give --set input_range="),
        ("attention.npz", {}, {"max_len": None}, "give --max-len"),
        ("decoder.safetensors", {"readout": None}, {}, "no place for lm_head.weight"),
        (REVERSER, {"heads": 3}, {}, "8 cannot be split among 3 heads"),
        (REVERSER, {"heads": "two"}, {}, "give a whole number from 1"),
        (REVERSER, {"bits": 4}, {}, "from 5 to 20"),
        (REVERSER, {"layer_norm_eps": "nan"}, {}, "give a number"),
        (REVERSER, {"activation": "tanh"}, {}, "give relu or gelu"),
        (REVERSER, {"nhead": 2}, {}, "no setting nhead"),
        (REVERSER, {"residual": 0}, {}, "leave out --set residual"),
        (REVERSER, {"input_range": 1}, {}, "takes tokens"),
        (REVERSER, {"positions": "pos"}, {}, "pos.weight is missing"),
        (REVERSER, {"calibration": FOLDER / REVERSER}, {}, "is not an .npy file"),
        (REVERSER, {}, {"vocab": "abc"}, "does not have 4 tokens"),
        (REVERSER, {}, {"max_len": 9}, "has 8 positions"),
        (REVERSER, {}, {"output": "logits"}, "output, argmax"),
        ("attention.npz", {}, {"vocab": "0..3"}, "leave out --vocab"),
        ("attention.npz", {"embedding_scale": 2}, {}, "no embedding"),
    ],
)
def test_what_is_unknown_is_asked_for_and_what_is_wrong_refused(name, settings, options, message):
    with pytest.raises(rw.RaspwireError, match=message):
        load_model(name, settings, **options)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        (REVERSER, np.full((2, 8), 4)),
        (REVERSER, np.zeros((2, 8))),
        (REVERSER, np.zeros((2, 9), int)),
        (REVERSER, np.zeros((0, 8), int)),
        ("attention.npz", np.zeros((2, 3, 5))),
        ("attention.npz", np.full((2, 3, 4), np.nan)),
    ],
)
def test_calibration_data_must_be_inputs_of_the_model(tmp_path, name, array):
    np.save(tmp_path / "data.npy", array)
    with pytest.raises(rw.RaspwireError, match=r"data\.npy"):
        load_model(name, {"calibration": tmp_path / "data.npy"})


def test_calibration_data_has_a_limit(monkeypatch):
    monkeypatch.setattr("raspwire.compiler.frontends.model.ranges.LARGEST_FILE", 100)
    settings = SETTINGS[REVERSER] | {"calibration": FOLDER / "reverser_calibration.npy"}
    with pytest.raises(rw.RaspwireError, match="over the limit of 100 bytes"):
        rw.load(FOLDER / REVERSER, settings=settings)
