import json

import numpy as np
import pytest

from support.builds import SMALL_SORT, skip_routing
from support.command_line import raspwire
from support.models import FOLDER, SETTINGS, set_flags

REVERSER = [FOLDER / "reverser.safetensors", *set_flags(SETTINGS["reverser.safetensors"])]


@pytest.fixture
def expect(tmp_path):
    def write(inputs, outputs, **more):
        path = tmp_path / "expected.json"
        path.write_text(json.dumps({"inputs": inputs, "outputs": outputs, **more}))
        return "--expect", path, "--json"

    return write


@pytest.mark.parametrize("command", ["run", "sim", "compile", "build"])
def test_each_command_reports_the_error_and_stops_past_the_tolerance(
    command, expect, tmp_path, monkeypatch
):
    skip_routing(monkeypatch)
    out = tmp_path / "out"
    more = {"compile": ["-o", out], "build": ["-o", out, "--board", "icebreaker"]}.get(command, [])
    done = raspwire(command, *SMALL_SORT, *more, *expect([[10, 1]], [[1.25, 10]]))
    assert (done.status, done.json["expected_error"], done.json["tolerance"]) == (1, 0.25, 0.2)
    assert "at outputs[0][0] the reference has 1 where the file has 1.25" in done.stderr
    assert not out.exists()

    done = raspwire(command, *SMALL_SORT, *more, *expect([[10, 1]], [[1.125, 10]]))
    assert (done.status, done.json["expected_error"]) == (0, 0.125)
    assert out.exists() if more else done.json["outputs"] == [[1, 10]]


@pytest.mark.parametrize(
    ("tolerance", "status"),
    [("1", 0), ("0.99", 1), ("10%", 0), ("9 %", 1), ("-1", 2), ("nan", 2), ("1%%", 2), ("", 2)],
)
def test_a_tolerance_is_absolute_or_a_share(expect, tolerance, status):
    options = *expect([[10, 1]], [[2, 10]]), "--tolerance", tolerance
    assert raspwire("run", *SMALL_SORT, *options).status == status


def test_a_tolerance_needs_something_to_expect():
    assert raspwire("run", *SMALL_SORT, "--tolerance", 1, "1,2").status == 2


def test_other_inputs_are_run_and_options_inferred_from_both(expect, tmp_path):
    (source := tmp_path / "same.rasp").write_text("same = tokens;")
    done = raspwire("run", source, *expect(["abc"], ["abc"]), "xy")
    assert (done.status, done.json["outputs"], done.json["expected_error"]) == (0, [["x", "y"]], 0)


@pytest.mark.parametrize(
    ("frame", "output", "cause"),
    [
        ([2, 1], [1, 2, 3], "has a list of 2 where the file has a list of 3"),
        ([2, 1], [[1], [2]], "has 1 where the file has a list of 1"),
        ([2, 1], ["1", "2"], 'has 1 where the file has "1"'),
        ([2, 1], None, "where the file has null"),
        ([2, 99], [2, 99], "flags it (99 at position 1 is not in the vocabulary)"),
    ],
)
def test_a_result_of_another_kind_is_past_any_tolerance(expect, frame, output, cause):
    done = raspwire("run", *SMALL_SORT, *expect([[1], frame], [[1], output]), "--tolerance=1e9")
    assert (done.status, done.json["expected_error"]) == (1, None)
    assert "outputs[1]" in done.stderr and cause in done.stderr


def test_a_flag_can_be_expected(expect):
    assert raspwire("run", *SMALL_SORT, *expect([[99]], [None])).status == 0


def test_large_integers_are_compared_exactly(expect, tmp_path):
    (source := tmp_path / "big.py").write_text("import raspwire\nbig = raspwire.tokens + 2**60")
    done = raspwire("run", source, *expect([[0]], [[2**60 + 1]]), "--tolerance=0")
    assert (done.status, done.json["expected_error"]) == (1, 1)


def test_parameters_and_frames_of_matrices_are_taken(expect):
    frame = {"X": [[1, 0]], "A": [[[1, 0], [0, 1]]], "V": [[[0.5], [-1]]]}
    assert raspwire("run", "lib:attention", *expect([frame], [[[[0.5]]]])).status == 0
    machine = "lib:universal", "--set=preset=dyck1", "--load=lib:dyck1"
    outputs = raspwire("run", *machine, "--json", "2,0,1,3").json["outputs"]
    assert raspwire("run", *machine, *expect([[2, 0, 1, 3]], outputs)).json["expected_error"] == 0


def test_arrays_of_float32_rows_are_taken(tmp_path):
    arrays = np.load(FOLDER / "attention_outputs.npz")
    np.savez(tmp_path / "e.npz", **{name: x.astype(np.float32) for name, x in arrays.items()})
    model = FOLDER / "attention.npz", *set_flags(SETTINGS["attention.npz"])
    report = raspwire("run", *model, "--expect", tmp_path / "e.npz", "--json").json
    error = abs(report["outputs"] - arrays["outputs"]).max()
    assert report["ok"] and report["expected_error"] == pytest.approx(error, rel=1e-3)


def test_an_argmax_is_held_to_logits_or_exactly_to_predictions(expect):
    logits = "--expect", FOLDER / "reverser_outputs.npz", "--json"
    report = raspwire("run", *REVERSER, "--output=argmax", *logits).json
    assert report["expected_error"] == raspwire("run", *REVERSER, *logits).json["expected_error"]

    model, frame = [*REVERSER, "--output=argmax", "--vocab=100..103"], [100] * 7 + [101]
    assert raspwire("run", *model, *expect([frame], [frame[::-1]])).status == 0
    assert raspwire("run", *model, *expect([frame], [frame])).status == 1


def test_settings_in_the_file_give_way_to_those_that_are_set():
    tied = FOLDER / "faults/tied.safetensors", "--expect", FOLDER / "faults/tied.json"
    done = raspwire("run", *tied)
    assert done.status == 0 and "Taking --set heads=2" in done.stderr
    assert raspwire("run", *tied, "--set=causal=1").status == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1", "cannot expect"),
        ('{"inputs": [[1]]}', "both `inputs` and `outputs`"),
        ('{"inputs": [], "outputs": []}', "one frame or more"),
        ('{"inputs": [[1], [2]], "outputs": [[1]]}', "2 inputs, but 1 outputs"),
        ('{"inputs": [[1]], "outputs": [[NaN]]}', "not finite"),
        ('{"inputs": [2, 1], "outputs": [1, 2]}', "is not a frame"),
        ('{"inputs": [[1]], "outputs": [[1]], "settings": 3}', "`settings`"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (path := tmp_path / "e.json").write_text(text)
    done = raspwire("run", *SMALL_SORT, "--expect", path)
    assert done.status == 2 and cause in done.stderr
