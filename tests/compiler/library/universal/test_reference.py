"""`lib:universal` in the bit-exact reference."""

import json
from dataclasses import replace

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.library.universal import induction
from raspwire.compiler.library.universal.encoder import encode
from raspwire.compiler.library.universal.loading import (
    read_embedding,
    shipped_embedding,
    write_embedding,
)
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.stack import Embedding
from raspwire.compiler.library.universal.tasks import dyck_strings
from raspwire.compiler.library.universal.weights import loaded
from raspwire.inputs.arrays import read_arrays
from support.command_line import raspwire
from support.universal import (
    CASES,
    VECTORS,
    case_name,
    dyck_answers,
    dyck_frame,
    hop_answers,
    induction_frames,
    inputs_of,
    open_machine,
    random_target,
    relative_error,
    settings_of,
    target_of,
    transformer,
)

DYCK = shipped_embedding("dyck1")
STRINGS = [dyck_frame(case["string"]) for case in VECTORS["dyck1"]["cases"]]
BALANCED = [case["balanced"] for case in VECTORS["dyck1"]["cases"]]


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_published_targets_at_the_default_precision(case):
    results = rw.run(open_machine(**settings_of(case)), inputs_of(case), parameters=target_of(case))
    for outputs, expected in zip(results.outputs, case["outputs_T"], strict=True):
        assert relative_error(outputs, expected) < 0.02


@pytest.mark.parametrize("variant", [{"tied": 1}, {"weights": "signs"}, {"weights": "gaussian"}])
def test_targets_and_inputs_off_the_grid(variant):
    settings = {"residual": True, "causal": True, "input_max": 2}
    program, random = open_machine(**settings, **variant), np.random.default_rng(0)
    for seed in range(3):
        target, x = random_target(seed), random.uniform(-2, 2, (8, 2))
        (outputs,) = rw.run(program, [x], parameters=target).outputs
        assert relative_error(outputs, transformer(target, x, **settings)) < 0.002


def test_the_command_line_takes_rows_and_a_target(tmp_path):
    case = CASES[3]
    np.savez(tmp_path / "T.npz", **target_of(case))
    settings = [f"--set={key}={int(value)}" for key, value in settings_of(case).items()]
    command = ["run", "lib:universal", *settings, "--max-len", 4, "--load", tmp_path / "T.npz"]
    frames = [*(x.tolist() for x in inputs_of(case)), [[0, 0, 0, 1.5]]]
    result = raspwire(*command, "--json", *map(json.dumps, frames)).json
    assert result["status"] == ["ok", "ok", "error", "error"]
    assert relative_error(result["outputs"][1], case["outputs_T"][1]) < 0.02
    for bad in ("[[1, 0]]", "[1, 0, 0, 0]", '[[1, 0, 0, "a"]]'):
        done = raspwire(*command, bad)
        assert done.status == 2 and "row 0 is not a list of 4 numbers" in done.stderr


def test_a_vocabulary_names_the_tokens():
    program = rw.load("lib:universal", vocab="()^$", settings={"preset": "dyck1"})
    outputs = rw.run(program, ["^(())$", "^())($"], parameters=DYCK).outputs
    assert dyck_answers(outputs) == [True, False]
    with pytest.raises(rw.RaspwireError, match="has 2 tokens, and the machine 4"):
        rw.load("lib:universal", vocab="()", settings={"preset": "dyck1"})
    with pytest.raises(rw.RaspwireError, match="dense rows has no vocabulary"):
        rw.load("lib:universal", vocab="0..3")
    with pytest.raises(rw.RaspwireError, match="choose from dyck1, induction1"):
        open_machine(preset="../dyck1")


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_induction(hops):
    name, cases = f"induction{hops}", VECTORS["k_hop"]["cases"]
    for case in cases:
        assert induction.answers(case["tokens"], hops) == case[f"hop{hops}"]
    frames = [case["tokens"] for case in cases] + induction_frames(200, 18)
    outputs = rw.run(open_machine(preset=name), frames, parameters=shipped_embedding(name)).outputs
    assert hop_answers(outputs) == [induction.answers(frame, hops) for frame in frames]


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_shipped_induction_is_the_construction(hops):
    machine, embedding = read_embedding(shipped_embedding(f"induction{hops}"))
    assert machine == induction.smallest_machine(hops)
    made = encode(machine, induction.constructed(hops, machine.max_len))
    np.testing.assert_equal(embedding.arrays(), made.arrays())


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "dyck1"},
        {"preset": "induction1"},
        {"preset": "induction2", "tied": 1},
        {"preset": "dyck1", "weights": "signs", "bits": 24, "frac_bits": 14, "precision": 14},
    ],
    ids=str,
)
def test_a_stored_embedding_runs_on_any_machine_that_includes_its_class(settings):
    outputs = rw.run(open_machine(**settings), STRINGS, parameters=DYCK).outputs
    assert dyck_answers(outputs) == BALANCED


@pytest.mark.slow
def test_dyck_on_every_string():
    strings = dyck_strings()
    balanced = (strings.labels.max(axis=1) == 1).tolist()
    assert (len(balanced), sum(balanced)) == (131_070, 1 + 2 + 5 + 14 + 42 + 132 + 429 + 1430)
    outputs = rw.run(open_machine(preset="dyck1"), strings.frames(), parameters=DYCK).outputs
    assert dyck_answers(outputs) == balanced


@pytest.mark.parametrize(
    ("settings", "arrays", "reason"),
    [
        ({}, DYCK | {"format": np.array(2)}, "has format 2, and this raspwire reads format 1"),
        ({}, DYCK | {"machine": np.array("{}")}, "record of its machine is damaged"),
        ({}, DYCK | {"machine": np.array("{")}, "record of its machine is damaged"),
        ({}, DYCK | {"E": DYCK["E"][:3]}, r"E has shape \(3, 9\)"),
        ({"tokens": 0}, DYCK, "is for tokens"),
        ({"tokens": 3}, DYCK, "it has tokens=4"),
        ({"causal": 0}, DYCK, "it has causal=1"),
        ({"bits": 10}, DYCK, "--set bits=12"),
        ({"norm": 1}, DYCK, "have no encoder"),
        ({}, shipped_embedding("induction1"), "it has k=3"),
        ({"preset": "induction1", "max_len": 19}, shipped_embedding("induction1"), "18 positions"),
    ],
)
def test_a_stored_embedding_is_refused_with_the_reason(settings, arrays, reason):
    with pytest.raises(rw.RaspwireError, match=reason):
        rw.run(open_machine(**{"preset": "dyck1"} | settings), STRINGS, parameters=arrays)


@pytest.mark.parametrize("extras", [{"norm": True}, {"mlp": 4}, {"norm": True, "mlp": 4}], ids=str)
def test_layer_norm_and_mlps_follow_the_float_model(extras, tmp_path):
    settings = {"tokens": 3, "d": 1, "k": 1, "residual": True, "frac_bits": 12} | extras
    machine, random = replace(Machine(), **settings), np.random.default_rng(0)
    inputs, read_out = (random.uniform(-1, 1, s) for s in ((3, 10), machine.read_out_shape))
    embedding = Embedding(inputs, None, read_out)
    write_embedding(tmp_path / "E.npz", machine, embedding)
    frame, arrays = [2, 0, 1, 1], read_arrays(tmp_path / "E.npz")
    (outputs,) = rw.run(open_machine(**settings), [frame], parameters=arrays).outputs
    assert relative_error(outputs, loaded(machine, embedding)(np.eye(3)[frame])) < 0.01
