import csv
import json

import numpy as np
import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.encoding import Integers
from raspwire.frames import Answer
from raspwire.long_lists import LongList
from raspwire.saving import ResultFile
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire

REVERSE = ("lib:reverse", "--vocab", "0..15")


@pytest.fixture
def save(tmp_path):
    def save(name, outputs):
        answers = (Answer("ok" if x is not None else "error", x, "why") for x in outputs)
        ResultFile(tmp_path / name, True, lambda: Integers(-5, 300)).write(answers)
        return tmp_path / name

    return save


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["a.jsonl", "a.CSV", "a.npy", "new/a.bin"])
def test_saved_results_read_back_as_inputs(tmp_path, name):
    done = raspwire("run", *SMALL_SORT, "3,1,2", "15,0,9", "--save", tmp_path / name)
    assert done.stdout.startswith(f"Wrote {tmp_path / name}") and "2 frames" in done.stdout
    again = raspwire("run", *REVERSE, "--inputs", tmp_path / name, "--frame-len", 3, "--json")
    assert again.json["outputs"] == [[3, 2, 1], [15, 9, 0]]


def test_sim_and_send_save_what_run_does(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    built(tmp_path / "out", *SMALL_SORT)
    for command in (
        ("run", *SMALL_SORT),
        ("sim", *SMALL_SORT),
        ("send", tmp_path / "out", "--virtual"),
    ):
        path = tmp_path / f"{command[0]}.jsonl"
        report = raspwire(*command, "3,1,2", "1,2,3,4,5", "--save", path, "--json").json
        assert path.read_text() == "[1, 2, 3]\nnull\n"
        assert (report["saved"], report["outputs"]) == (str(path), [[1, 2, 3], None])
        again = raspwire(*command, "1,0", "--save", path)
        assert (again.status, "--force" in again.stderr) == (2, True)
        assert path.read_text() == "[1, 2, 3]\nnull\n"


def test_a_file_is_replaced_only_by_force_and_only_whole(tmp_path):
    (path := tmp_path / "a.npy").write_text("mine")
    failed = raspwire("run", *SMALL_SORT, "1,0", "3,2,1", "--save", path, "--force")
    assert (failed.status, path.read_text(), list(tmp_path.iterdir())) == (2, "mine", [path])
    assert "frame 1 have the shape (3,) and those before (2,)" in failed.stderr
    assert raspwire("run", *SMALL_SORT, "1,0", "--save", path, "--force").status == 0
    assert np.load(path).tolist() == [[0, 1]]


def test_the_name_must_give_a_format(tmp_path):
    done = raspwire("run", *SMALL_SORT, "1,0", "--save", tmp_path / "a.xlsx")
    assert (done.status, ".jsonl, .csv, .npy or .bin" in done.stderr) == (2, True)


def test_text_stays_text_in_a_spreadsheet(save):
    risky = ["=1+1", "+A", "-A", "@A", " =A", "\tA", "\uff1dA", "007", "MAR1", "true", "#N/A", "'"]
    plain = ["the", "(", "a;=A", 'a,"b"\n', "\u00e9"]
    path = save("a.csv", [risky, plain, [-1, 0.5, 10**30, (1, 2)], None, []])
    numbers = ["-1", "0.5", str(10**30), "1", "2"]
    assert rows(path) == [[f"'{text}" for text in risky], plain, numbers, ["#N/A"], []]
    assert '"a;=A"' in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("outputs", "dtype"),
    [
        ([[1, -2], [3, True]], "int64"),
        ([[1 << 63]], "uint64"),
        ([[True], [False]], "bool"),
        ([[1], [0.5]], "float64"),
        ([["a"], ["long"]], "<U4"),
        ([[[1, 2], [3, 4]]], "int64"),
        ([[], []], "int64"),
    ],
)
def test_an_array_holds_every_result_exactly(save, outputs, dtype):
    array = np.load(save("a.npy", outputs))
    assert (array.tolist(), array.dtype) == (outputs, np.dtype(dtype))


def test_a_flagged_frame_is_a_row_of_nan(save):
    array = np.load(save("a.npy", [None, [1, None], None]))
    np.testing.assert_equal(array, [[np.nan] * 2, [1, np.nan], [np.nan] * 2])


@pytest.mark.parametrize(
    ("name", "outputs", "message"),
    [
        ("a.npy", [[1 << 64]], "too large"),
        ("a.npy", [[(1 << 53) + 1], None], "too large"),
        ("a.npy", [[1, "a"]], "both text and numbers"),
        ("a.npy", [["a\0"]], "NUL"),
        ("a.npy", [[(1, 2), 3]], "differ in shape"),
        ("a.bin", [[1], None], "frame 1 is flagged: why"),
    ],
)
def test_what_a_format_would_change_is_refused(save, name, outputs, message):
    with pytest.raises(RaspwireError, match=message):
        save(name, outputs)


def test_the_program_and_not_the_data_sets_the_words_of_binary(tmp_path):
    def saved(vocab, frame):
        path, problem = tmp_path / "a.bin", ("--vocab", vocab, "--max-len", 3)
        done = raspwire("run", "lib:reverse", *problem, frame, "--save", path, "--force")
        return path.read_bytes() if done.status == 0 else done.stderr

    assert saved("-1..4095", "1,-1") == b"\xff\xff\1\0"
    assert saved("ab\u00e9", "ab\u00e9") == "\u00e9ba".encode()
    assert "these results may be neither" in saved("[1, 1.5]", "[1]")
    assert "these results may be neither" in saved('["a", "ab"]', "a")


def test_a_long_list_is_saved_as_a_short_one_is(save):
    pieces = [[1, -2], [300], [4, 5]]
    for name in "a.jsonl", "a.csv", "a.npy", "a.bin":
        short = save(name, [[1, -2, 300, 4, 5]] * 2).read_bytes()
        assert save(name, [LongList(pieces)] * 2).read_bytes() == short
    assert json.loads(save("a.jsonl", [LongList()]).read_text()) == []
