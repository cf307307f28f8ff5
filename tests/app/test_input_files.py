import io
import json
from itertools import islice

import numpy as np
import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Layout, Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.inputs import json_files
from raspwire.inputs.arrays import read_arrays
from raspwire.inputs.files import read_frames

NUMBERS = "[-2, 0.1, 1.5, 3, 12]"
FRAMES = [[3, 1.5, -2], [12], [0.1, 3]]
CLEAN = {
    "frames.jsonl": "[3, 1.5, -2]\n[12]\n[0.1, 3]\n",
    "frames.json": "[\n[3, 1.5, -2],\n[12],\n[0.1, 3]\n]\n",
    "frames.txt": "3 1.5 -2\n12\n0.1, 3\n",
    "frames.CSV": "3,1.5,-2\n12\n0.1,3\n",
}
SAVINGS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, vocabulary=NUMBERS, notes=None):
        path = tmp_path / f"mes données {name}"
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        if isinstance(vocabulary, str):
            vocabulary = Vocabulary.parse(vocabulary)
        problem = vocabulary and Problem(vocabulary, 8)
        return list(read_frames(path, problem, Layout(), ([] if notes is None else notes).append))

    return read


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("saving", SAVINGS)
def test_however_a_file_is_saved_it_gives_the_same_frames(read, name, saving):
    assert read(name, SAVINGS[saving](CLEAN[name])) == FRAMES


@pytest.mark.parametrize("vocabulary", [NUMBERS, None])
@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("x0,x1,x2\n3,1.5,-2\n12,,\n0.1,3,\n,,\n", 1),
        ("Results, 2nd run\n\na,b,c\n3,1.5,-2\n12\n0.1,3\n", 2),
        ("sep=;\n3;1,5;-2\n12;;\n0,1;3;\n", 1),
        ("3\t1,5\t-2\n12\n0,1\t3\n", 0),
        ('"3","1,5","-2"\n"12"\n"0,1","3.00"\n', 0),
    ],
)
def test_tables_as_spreadsheets_save_them(read, vocabulary, text, headings):
    notes = []
    assert read("t.csv", text, vocabulary, notes) == FRAMES
    assert len(notes) == headings


def test_tables_of_symbols(read):
    assert read("t.csv", 'first,second\né,";"\n;,x\n', "é;") == [["é", ";"], [";", "x"]]
    assert read("t.csv", "input\n(())\n)(\n", "()") == ["(())", ")("]
    assert read("t.csv", "65\n66\n", "bytes") == [[65], [66]]


def test_a_first_row_out_of_range_is_data_and_not_a_heading(read):
    assert read("t.csv", "77,88\n1,2\n", "0..9") == [[77, 88], [1, 2]]


@pytest.mark.parametrize(
    ("document", "vocabulary", "frames"),
    [
        ([3, 1], "0..9", [[3, 1]]),
        (["a", "b"], "ab", [["a", "b"]]),
        (["ab", "b"], "ab", ["ab", "b"]),
        (["a", "b"], "bytes", ["a", "b"]),
        ("ab", "bytes", ["ab"]),
        ({"X": [[1]]}, "0..9", [{"X": [[1]]}]),
        ([[1, 2], [3, 4]], Vocabulary(range(9), features=2), [[[1, 2], [3, 4]]]),
        ([[[1, 2]], [[3, 4]]], Vocabulary(range(9), features=2), [[[1, 2]], [[3, 4]]]),
    ],
)
def test_a_json_document_is_one_frame_or_a_list_of_them(read, document, vocabulary, frames):
    assert read("d.json", json.dumps(document), vocabulary) == frames


@pytest.mark.parametrize("chunk", range(1, 12))
def test_json_may_be_cut_anywhere(monkeypatch, chunk):
    monkeypatch.setattr(json_files, "_CHUNK", chunk)
    items = [12345, -1.5e-7, 1e-7, 'a"],', [1, [2]], {"k": None}, True, 0.25]
    assert list(json_files.json_items(io.StringIO(json.dumps(items)), None)) == items


def test_json_is_read_only_as_far_as_needed():
    file = io.StringIO(json.dumps([[1, 2, 3]] * 100_000))
    assert list(islice(json_files.json_items(file, None), 2)) == [[1, 2, 3]] * 2
    assert file.tell() < 100_000


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f4", "float64"])
def test_floats_of_any_size_are_the_tokens_that_were_meant(read, dtype):
    frames = [[0.1, 1 / 3], [1.5, 0.1]]
    array = np.asfortranarray(np.array(frames, dtype))
    assert read("a.npy", array, Vocabulary.parse([0.1, 1 / 3, 1.5])) == frames


def test_float32_keeps_every_bit_of_a_fixed_point_token(read):
    frame = [1 + 2**-12, -(2**-12)]
    grid = Vocabulary(range(-8192, 8192), denominator=4096)
    assert read("a.npy", np.array(frame, "float32"), grid) == [frame]


def test_an_npz_file_is_one_frame(read):
    np.savez(archive := io.BytesIO(), X=np.eye(2, dtype="float32"))
    assert read("a.npz", archive.getvalue()) == [{"X": [[1, 0], [0, 1]]}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.jsonl", "[3]\n[3,\n", r"jsonl:2:4: this line is not one JSON value"),
        ("f.json", "[3]\n[3]\n", r"line 2.*trailing garbage"),
        ("f.json", "[[3],\n[3", r"not valid JSON at line 2"),
        ("f.txt", "3\ncafé\n".encode("cp1252"), r"not UTF-8 text near .*caf"),
        ("f.txt", "3\n1,5 3\n", r"txt:2:1: .*decimal comma"),
        ("f.csv", "3,3\n3,,3\n", r"csv:2:1: cell 2 is empty"),
        ("f.csv", ",3,3\n0,3,3\n", r"numbers the rows"),
        ("f.json", '{"X": [1], "X": [2]}', r"'X' is given twice"),
        ("f.jsonl", '{"X": [1], "X": [2]}', r"'X' is given twice"),
        ("f.json", "[" * 100, r"limit of 64 levels"),
        ("f.json", "[1e99999999999999999999]", r"not valid JSON at line 1"),
        ("f.txt", "ж 3\n".encode("utf-16-le"), r"binary, not text"),
        ("f.csv", "3,3\nTotal,6\n", r"'Total' is not a number"),
        ("f.csv", "a,b\nc,d\n", r"no row near the top"),
        ("f.xlsx", b"PK\3\4...", r"workbook"),
        ("f.npy", b"3,1,2", r"not an \.npy file"),
        ("f.npy", np.array([{}], dtype=object), r"not an \.npy file of plain arrays"),
        ("f.npy", np.array([1j]), r"other than plain numbers"),
        ("f.npz", b"", r"not an \.npz file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(RaspwireError, match=cause):
        read(name, content)


def test_parameters_come_from_npz_or_json_and_never_from_a_pickle(tmp_path):
    np.savez(tmp_path / "w.npz", W=[[1, 2.5]])
    (tmp_path / "w.json").write_text('{"W": [[1, 2.5]]}', encoding="utf-16")
    for name in ("w.npz", "w.json"):
        assert read_arrays(tmp_path / name)["W"].tolist() == [[1, 2.5]]
    np.savez(tmp_path / "objects.npz", W=np.array([{}], dtype=object))
    (tmp_path / "ragged.json").write_text('{"W": [[1], [1, 2]]}')
    for name in ("objects.npz", "ragged.json", "absent.npz"):
        with pytest.raises(RaspwireError, match=name):
            read_arrays(tmp_path / name)
