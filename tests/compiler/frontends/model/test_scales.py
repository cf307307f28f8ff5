"""Outliers and nearly constant rows spoil nothing, and the first release's arithmetic stays."""

import json

import numpy as np
import pytest

import raspwire as rw
from raspwire.boards.folder import Build
from raspwire.bundle import bundled_program
from raspwire.compiler.frontends.model.context import models_defaulting_to
from support.builds import built, skip_routing
from support.command_line import raspwire
from support.encoders import LAYER, POST_NORM, PRE_NORM, forward, random_encoder, saved
from support.models import FOLDER, SETTINGS, SMALL, load_model, pytorch_results, set_flags

FRAMES = np.random.default_rng(0).integers(10, size=(20, 8))
LAST_NORM = PRE_NORM | {"final_norm": "layer", "activation": "gelu"}
IN_PROJ, OUT_PROJ = f"{LAYER}self_attn.in_proj_weight", f"{LAYER}self_attn.out_proj.weight"
FIRST, SECOND = f"{LAYER}linear1.weight", f"{LAYER}linear2.weight"


def errors(folder, tensors, frames, settings, more=None):
    """As shares of the peak: by default, and with one scale for each tensor."""
    path, ideal = saved(folder, tensors, frames, settings)[0], forward(tensors, frames, settings)
    for scales in ({}, {"scales": "tensor"}):
        given = settings | (more or {}) | scales
        outputs = rw.run(rw.load(path, settings=given, max_len=8), frames).outputs
        yield abs(outputs - ideal).max() / abs(ideal).max()


@pytest.mark.parametrize(("scales", "status"), [([], 0), (["--set=scales=tensor"], 1)])
def test_the_stored_outlier_is_within_two_percent(scales, status):
    model, expect = FOLDER / "faults/outlier.safetensors", FOLDER / "faults/outlier.json"
    assert raspwire("run", model, "--expect", expect, *scales).status == status


@pytest.mark.parametrize("settings", [POST_NORM, LAST_NORM], ids=["post-norm", "pre-norm"])
@pytest.mark.parametrize(
    ("name", "row", "undone"),
    [
        (FIRST, 2, (SECOND, np.s_[:, 2])),
        (IN_PROJ, 17, (OUT_PROJ, np.s_[:, 1])),
        (IN_PROJ, 1, (IN_PROJ, 9)),
        (FIRST, 2, None),
        (SECOND, 2, None),
        (IN_PROJ, 17, None),
        (OUT_PROJ, 1, None),
        (f"{LAYER}norm1.weight", 1, None),
        ("embedding.weight", 1, None),
    ],
)
def test_one_outlying_row_spoils_nothing(tmp_path, settings, name, row, undone):
    tensors = random_encoder(3)
    tensors[name][row] *= 300
    if undone:
        tensors[undone[0]][undone[1]] /= 300
    now, before = errors(tmp_path, tensors, FRAMES, settings)
    assert now < 0.02 < before
    if undone:
        assert next(errors(tmp_path, tensors, FRAMES, settings, {"scales": "row"})) < 0.02


def test_an_outlier_that_the_next_matrix_undoes_takes_no_wider_words():
    model, expect = FOLDER / "faults/outlier.safetensors", FOLDER / "faults/outlier.json"
    wider = raspwire("run", model, "--expect", expect, "--json").json["architecture"]["wider"]
    assert "layer0.linear1" not in wider


def test_an_outlying_logit_leaves_the_others_their_precision(tmp_path):
    tensors = random_encoder(3)
    tensors["readout.bias"][0] = -1e4
    program = rw.load(saved(tmp_path, tensors, FRAMES, POST_NORM)[0], settings=POST_NORM)
    ideal = forward(tensors, FRAMES, POST_NORM)
    error = abs(rw.run(program, FRAMES).outputs - ideal)
    assert error[..., 1:].max() < 0.02 * abs(ideal[..., 1:]).max()


@pytest.mark.parametrize(
    ("tokens", "rows"), [(10, np.s_[:]), (10, 4), (100, 4)], ids=["all", "one", "one of many"]
)
def test_a_norm_keeps_nearly_constant_embeddings_apart(tmp_path, tokens, rows):
    tensors = random_encoder(6, tokens=tokens, positions=0)
    tensors["embedding.weight"][rows] = 3 + 0.002 * tensors["embedding.weight"][rows]
    now, before = errors(tmp_path, tensors, FRAMES, LAST_NORM)
    assert now < 0.02 < before


@pytest.mark.parametrize("is_calibrated", [False, True])
@pytest.mark.parametrize(("settings", "level"), [(LAST_NORM, 0.7), (POST_NORM, 0)])
def test_a_norm_keeps_nearly_constant_inputs_apart(tmp_path, settings, level, is_calibrated):
    tensors = random_encoder(7, tokens=0, positions=0, biases=False)
    rows = np.random.default_rng(1).uniform(-1, 1, (60, 4, 8))
    rows[10:] = level + 0.003 * rows[10:]
    np.save(tmp_path / "seen.npy", rows[:40])
    ranges = {"calibration": tmp_path / "seen.npy"} if is_calibrated else {"input_range": 1}
    now, before = errors(tmp_path, tensors, rows[40:], settings | {"norm": "layer"}, ranges)
    assert now < 0.02 < before


def test_row_scales_warn_of_nearly_constant_rows(tmp_path):
    tensors = random_encoder(6, positions=0)
    tensors["embedding.weight"] = 30 + 0.002 * tensors["embedding.weight"]
    path = saved(tmp_path, tensors, FRAMES, LAST_NORM)[0]
    with pytest.warns(UserWarning, match="rounding its tensors moves the outputs"):
        rw.load(path, settings=LAST_NORM | {"scales": "row"}, max_len=8)


def test_a_model_that_no_width_can_save_is_warned_of(tmp_path):
    tensors = random_encoder(6, positions=0)
    tensors["embedding.weight"] = 1 + 1e-9 * tensors["embedding.weight"]
    path = saved(tmp_path, tensors, FRAMES, LAST_NORM)[0]
    with pytest.warns(UserWarning, match="magnifies errors"):
        rw.load(path, settings=LAST_NORM | {"layer_norm_eps": 0}, max_len=2)


@pytest.mark.parametrize("name", SETTINGS)
def test_an_ordinary_model_keeps_its_ports(name):
    now, before = (load_model(name, scales) for scales in ({}, {"scales": "tensor"}))
    assert now.problem == before.problem
    assert now.layout.tensors["output"].words == before.layout.tensors["output"].words


def test_scaled_and_widened_words_are_bit_exact_in_the_circuit(tmp_path):
    tensors = random_encoder(8, width=2, hidden=2, tokens=3, positions=2, biases=False)
    tensors["embedding.weight"][1] *= 50
    tensors[IN_PROJ][4] /= 100
    settings = PRE_NORM | {"heads": 1, "norm": "rms", "final_norm": "none"}
    path = saved(tmp_path, tensors, [[0]], settings)[0]
    flags = set_flags(settings | {"bits": 6, "weight_bits": 3})
    report = raspwire("sim", path, *flags, "--random=9", "--clock=10", "--json").json
    assert report["ok"] and set(report["status"]) == {"ok"} and report["architecture"]["wider"]


@pytest.mark.parametrize(
    ("label", "name", "formats"),
    [(name, name, {}) for name in SETTINGS]
    + [("small", "reverser.safetensors", SMALL), ("wide", "gelu_layer.npz", {"bits": 20})],
)
def test_tensor_scales_give_the_bits_of_the_first_release(label, name, formats):
    program = load_model(name, formats | {"scales": "tensor"})
    released = np.load(FOLDER / "first_release_outputs.npz")[label]
    assert np.array_equal(rw.run(program, pytorch_results(name)[0]).outputs, released)


@pytest.mark.parametrize("source", ["m.safetensors", "opens.py"])
def test_a_folder_is_checked_as_it_was_built(tmp_path, monkeypatch, source):
    """A folder of the first release does not say how its model was read."""
    skip_routing(monkeypatch)
    tensors = random_encoder(9, width=2, hidden=2, tokens=3, positions=2)
    tensors[FIRST][0] /= 20
    settings = POST_NORM | {"heads": 1, "bits": 6, "weight_bits": 3}
    del tensors["readout.bias"]
    path, _ = saved(tmp_path, tensors, [[0]], settings, {"readout.weight": "embedding.weight"})
    (tmp_path / "opens.py").write_text(
        f"import raspwire as rw\nmodel = rw.load({str(path)!r}, settings={settings})\n"
    )
    arguments = [tmp_path / source, *set_flags(settings if source == path.name else {})]
    arguments += ["--fold=2", "--clock=12"]

    def reference(folder):
        return rw.run(bundled_program(Build.open(folder)), frames).outputs

    def opened(**more):
        return rw.run(rw.load(path, settings=settings | more), frames).outputs

    frames, first = [[0, 1], [2, 2]], {"scales": "tensor", "aliases": "0"}
    built(folder := tmp_path / "new", *arguments, board="ulx3s-85f")
    manifest = json.loads((folder / "design.json").read_text())
    assert manifest["source"].pop("model_defaults") == {"scales": "channel", "aliases": "1"}
    with models_defaulting_to(first):
        assert reference(folder) == opened(scales="channel", aliases=1) != opened(aliases=1)

    (folder / "design.json").write_text(json.dumps(manifest))
    with pytest.warns(UserWarning, match="readout.weight are left out"):
        assert reference(folder) == opened(**first) != opened(aliases=0)
