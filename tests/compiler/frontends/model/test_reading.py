"""A file is read as the model that was saved, or else its owner is told."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import raspwire as rw
from support.command_line import raspwire
from support.encoders import LAYER, POST_NORM, PRE_NORM, forward, random_encoder, saved
from support.models import FOLDER, set_flags

FRAMES = np.random.default_rng(0).integers(10, size=(6, 8))
NO_LAST_NORM = PRE_NORM | {"final_norm": "none"}


def fault(name):
    return FOLDER / "faults" / f"{name}.safetensors", FOLDER / "faults" / f"{name}.json"


def run(files, settings):
    model, expect = files
    return raspwire("run", model, "--expect", expect, *set_flags(settings), "--json")


def without(tensors, *endings):
    return {name: tensor for name, tensor in tensors.items() if not name.endswith(endings)}


@pytest.mark.parametrize(
    ("name", "more"),
    [("outlier", {}), ("rms", {"norm": "rms"}), ("bare_norm", {"final_norm": "layer"})],
)
def test_the_float_model_of_these_tests_is_pytorchs(name, more):
    model, expect = fault(name)
    stored = json.loads(expect.read_text())
    ours = forward(load_file(model), stored["inputs"], stored["settings"] | more)
    assert abs(ours - stored["outputs"]).max() < 1e-4


def test_a_tied_read_out_gives_logits():
    report = run(fault("tied"), POST_NORM).json
    assert report["ok"] and np.shape(report["outputs"]) == (1, 8, 10)
    assert report["architecture"]["tied"] == {"readout.weight": "embedding.weight"}


def test_a_layer_that_is_used_twice_runs_twice():
    report = run(fault("twice"), POST_NORM).json
    assert report["ok"] and report["architecture"]["layers"] == 2


@pytest.mark.parametrize(
    "aliases",
    [
        {"embedding.weight": "readout.weight"},
        {name.replace(".0.", ".2."): name for name in random_encoder(0) if LAYER in name},
        {f"{LAYER}norm2.{part}": f"{LAYER}norm1.{part}" for part in ("weight", "bias")},
        {"encoder.norm.weight": f"{LAYER}norm1.weight", "encoder.norm.bias": f"{LAYER}norm1.bias"},
    ],
    ids=["the embedding", "the first layer again", "a norm", "the last norm"],
)
def test_any_tensor_may_be_an_alias(tmp_path, aliases):
    notes = {"format": "pt", "about": "no.such.tensor"}
    files = saved(tmp_path, random_encoder(1, layers=2), FRAMES, POST_NORM, aliases | notes)
    done = run(files, POST_NORM)
    assert done.status == 0, done.stderr
    assert done.json["architecture"]["tied"] == aliases


def test_an_alias_with_no_place_is_refused_with_remedies_that_work(tmp_path):
    aliases = {"head.weight": "embedding.weight"}
    files = saved(tmp_path, random_encoder(1), FRAMES, POST_NORM, aliases)
    done = run(files, POST_NORM)
    assert done.status == 2 and "no place for head.weight" in done.stderr
    assert "--set aliases=0" in done.stderr
    done = run(files, POST_NORM | {"aliases": 0})
    assert done.status == 0 and "head.weight are left out" in done.stderr


@pytest.mark.parametrize("sample", ["stored", "post-norm", "with a last norm"])
def test_a_norm_without_a_bias_may_be_rms(tmp_path, sample):
    files, settings = fault("rms"), NO_LAST_NORM
    if sample != "stored":
        tensors, settings = random_encoder(2, layers=2, biases=False), POST_NORM
        if sample == "with a last norm":
            tensors["encoder.norm.weight"], settings = np.linspace(0.5, 2, 8), PRE_NORM
        files = saved(tmp_path, tensors, FRAMES, settings | {"norm": "rms"})
    done = run(files, settings)
    assert (done.status, done.json["architecture"]["norm"]) == (1, "layer")
    (warning,) = done.json["architecture"]["warnings"]
    assert "--set norm=rms" in warning and f"warning: {warning}" in done.stderr

    done = run(files, settings | {"norm": "rms"})
    assert done.status == 0 and "RMSNorm" in done.stderr and "warning" not in done.stderr
    assert "warning" not in run(files, settings | {"norm": "layer"}).stderr


def test_python_hears_of_a_doubt_as_a_warning():
    with pytest.warns(UserWarning, match="--set norm=rms"):
        rw.load(fault("rms")[0], settings=NO_LAST_NORM)


@pytest.mark.parametrize("kind", ["layer", "rms"])
@pytest.mark.parametrize("gone", [("bias",), ("weight", "bias")])
def test_norms_that_pytorch_would_not_make_are_asked_about(tmp_path, gone, kind):
    tensors = without(random_encoder(3), *(f"norm{n}.{part}" for n in "12" for part in gone))
    files = saved(tmp_path, tensors, FRAMES, POST_NORM | {"norm": kind})
    done = run(files, POST_NORM)
    assert done.status == 2 and "--set norm=layer|rms" in done.stderr
    assert run(files, POST_NORM | {"norm": kind}).status == 0


def test_the_last_norm_alone_may_be_rms(tmp_path):
    tensors = random_encoder(4) | {"encoder.norm.weight": np.linspace(0.5, 2, 8)}
    files = saved(tmp_path, tensors, FRAMES, PRE_NORM | {"final_norm": "rms"})
    done = run(files, PRE_NORM)
    assert done.status == 1 and "--set final_norm=rms" in done.stderr
    assert run(files, PRE_NORM | {"final_norm": "rms"}).status == 0
    assert run(files, NO_LAST_NORM).status == 2


@pytest.mark.parametrize(
    ("settings", "kind"), [(None, "layer"), (PRE_NORM, "rms"), (POST_NORM, "layer")]
)
def test_a_last_norm_without_tensors_shows_as_missing_and_can_be_added(tmp_path, settings, kind):
    files = fault("bare_norm")
    if settings is not None:
        files = saved(tmp_path, random_encoder(5), FRAMES, settings | {"final_norm": kind})
    settings = settings or PRE_NORM
    done = run(files, settings)
    assert (done.status, done.json["architecture"]["final_norm"]) == (1, None)
    assert "no last norm" in done.stderr
    assert ("--set final_norm=layer" in done.stderr) == (settings is PRE_NORM)

    done = run(files, settings | {"final_norm": kind})
    assert (done.status, done.json["architecture"]["final_norm"]) == (0, kind)
    assert "warning" not in done.stderr


def test_the_architecture_is_printed_once_and_apart_from_the_results():
    flags = set_flags(POST_NORM | {"causal": 1})
    done = raspwire("run", fault("tied")[0], *flags, "--output=argmax", "--generate=2", "3,1")
    assert done.stdout.startswith("[") and done.stdout.count("\n") == 1
    assert done.stderr.splitlines()[:5] == [
        "Read tied.safetensors as",
        "  Input   10 tokens, embedded in 8 numbers, 8 positions",
        "  Layers  1 x causal attention with heads=2, ReLU MLP of 16, LayerNorm (eps 1e-05) after "
        "each",
        "  Output  no last norm (final_norm=none), a read-out of 10",
        "  Tied    readout.weight = embedding.weight",
    ]
    assert done.stderr.count("Read ") == 1
