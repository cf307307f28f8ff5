"""What training tools leave in a state dict."""

import json
import struct

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import raspwire as rw
from raspwire.compiler.frontends.model.files import read_tensors
from support.models import FOLDER, SETTINGS, pytorch_results

NAME = "reverser.safetensors"
WEIGHT = "encoder.layers.0.linear1.weight"


def renamed(tensors, old, new):
    return {name.replace(old, new, 1): x for name, x in tensors.items()}


def separate(tensors):
    result = {}
    for name, x in tensors.items():
        parts = zip("qkv", np.split(x, 3), strict=True) if "in_proj" in name else [("", x)]
        result |= {name.replace("in_proj_", f"{part}_proj."): x for part, x in parts}
    # A bias on the keys moves all of a query's scores alike.
    return {name: x for name, x in result.items() if not name.endswith("k_proj.bias")}


def pruned(tensors):
    mask = (tensors[WEIGHT] > 0).astype(np.float32)
    first = renamed(tensors, WEIGHT, f"{WEIGHT}_orig") | {f"{WEIGHT}_mask": mask}
    return first, tensors | {WEIGHT: tensors[WEIGHT] * mask}


def floats(folder, tensors, **settings):
    save_file(tensors, folder / "m.safetensors")
    settings = SETTINGS[NAME] | {"scales": "tensor"} | settings
    layout = rw.load(folder / "m.safetensors", settings=settings).layout
    return layout.floats(pytorch_results(NAME)[0][:4].tolist())["output"]


@pytest.mark.parametrize(
    "forms",
    [
        lambda t: (renamed(t, "", "_orig_mod."), t),
        lambda t: (renamed(renamed(t, "layers.0.", "layers.0._orig_mod."), "", "module."), t),
        lambda t: (separate(t), t),
        lambda t: (t | {"mask": ~np.tri(8, dtype=bool)}, t),
        lambda t: (t | {"encoder.layers.0.self_attn.bias": np.tri(8, dtype="f4")[None, None]}, t),
        lambda t: (t | {"mask": np.where(np.tri(8), 0, -np.inf)}, t),
        lambda t: (t | {WEIGHT: t[WEIGHT] * 4, f"{WEIGHT}_scale": np.array(0.25)}, t),
        pruned,
    ],
)
def test_a_saved_form_gives_the_plain_ones_result(tmp_path, forms):
    saved, plain = (floats(tmp_path, x, causal=1) for x in forms(load_file(FOLDER / NAME)))
    assert abs(saved - plain).max() < 1e-9


def test_dropout_in_a_sequential_is_skipped_with_a_warning(tmp_path):
    tensors = load_file(FOLDER / NAME)
    saved = renamed(renamed(tensors, "layers.1.", "layers.2."), "readout.", "readout.1.")
    with pytest.warns(UserWarning, match="encoder.layers.1, readout.0, taken to be Dropout"):
        assert (floats(tmp_path, saved) == floats(tmp_path, tensors)).all()


def test_a_mask_must_be_what_the_settings_say(tmp_path):
    tensors = load_file(FOLDER / NAME)
    with pytest.warns(UserWarning, match="causal=0 leaves unused"):
        floats(tmp_path, tensors | {"mask": np.tri(8)})
    with pytest.raises(rw.RaspwireError, match=r"(?s)no place for mask.*torch\.onnx\.export"):
        floats(tmp_path, tensors | {"mask": np.tri(8) - np.tri(8, k=-3)}, causal=1)


def test_other_names_get_the_lines_that_export_onnx(tmp_path):
    with pytest.raises(rw.RaspwireError, match=r"torch\.onnx\.export"):
        floats(tmp_path, {"h.0.attn.c_attn.weight": np.ones((8, 24))})


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("F8_E4M3", [0, 2**-9, 1, 448, -1.5, np.nan]),
        ("F8_E5M2", [0, 2**-16, 0.5, np.nan, -1, np.nan]),
    ],
)
def test_floats_of_eight_bits(tmp_path, kind, values):
    header = json.dumps({"x": {"dtype": kind, "shape": [6], "data_offsets": [0, 6]}}).encode()
    codes = bytes([0x00, 0x01, 0x38, 0x7E, 0xBC, 0xFF])
    (tmp_path / "m.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + codes)
    np.testing.assert_array_equal(read_tensors(tmp_path / "m.safetensors")["x"], values)


def test_a_scale_for_each_row_serves_a_state_dict_too(tmp_path):
    inputs, wanted = pytorch_results(NAME)
    program = rw.load(FOLDER / NAME, settings=SETTINGS[NAME] | {"scales": "row"})
    got = rw.run(program, inputs[:8].tolist()).outputs
    assert abs(got - wanted[:8]).max() < 0.02 * abs(wanted).max()
