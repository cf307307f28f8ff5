"""Raw binary, hex, and `--frame-len`."""

import numpy as np
import pytest

from support.command_line import raspwire


@pytest.fixture
def run(tmp_path):
    def run(name, content, *options, vocab="bytes"):
        (path := tmp_path / name).write_bytes(content)
        (source := tmp_path / "same.rasp").write_text("same = tokens_int;")
        problem = ["--vocab", vocab, "--max-len", 40] if vocab else []
        done = raspwire("run", source, *problem, "--inputs", path, "--json", *options)
        return done.stderr if done.status else done.json["outputs"]

    return run


@pytest.mark.parametrize(
    ("vocab", "dtype", "tokens"),
    [
        ("bytes", "u1", [0, 10, 255]),
        (None, "u1", [0, 10, 255]),
        ("0..4095", "<u2", [1, 4095]),
        ("-2048..2047", "<i2", [-2048, 7]),
        ("0..0xFFFFFF", "<u4", [1 << 23]),
    ],
)
def test_binary_holds_the_words_that_numpy_writes(run, vocab, dtype, tokens):
    assert run("a.bin", np.array(tokens, dtype).tobytes(), vocab=vocab) == [tokens]


@pytest.mark.parametrize(
    "text",
    [
        "45 00 3c",
        "45003C",
        "4500 3c // header",
        "0x45, 0x0, 0x3c,",
        "45:00:3c",
        "45-00-3c",
        r"\x45\x00\x3c",
        "\ufeff# one frame\r\n\r\n45_00_3c\r\n",
    ],
)
def test_hex_as_tools_print_it(run, text):
    assert run("a.hex", text.encode()) == [[0x45, 0, 0x3C]]


def test_wide_hex_words_read_high_digit_first(run):
    assert run("a.hex", b"abc 1\n0abc0001\n", vocab="0..4095") == [[0xABC, 1]] * 2
    assert run("a.hex", b"fffe 7", vocab="-2048..2047") == [[-2, 7]]


@pytest.mark.parametrize(
    ("name", "content", "vocab", "message"),
    [
        ("a.bin", b"abc", "0..4095", "ends inside a token, each of which is 2 bytes"),
        ("a.bin", bytes(41), "bytes", "--frame-len N"),
        ("a.bin", b"", "bytes", "holds no frames"),
        ("a.bin", b"ab", "[0.5, 1]", "this program's tokens are not such"),
        ("a.hex", b"45\n4g", "bytes", "a.hex:2:1: '4g' is not hexadecimal"),
        ("a.hex", b"45003", "bytes", "not a whole number of tokens"),
        ("a.hex", b"05 -3", "-8..7", "minus sign"),
        ("a.hex", b":0300300002337A1E", "bytes", "has an address"),
        ("a.hex", b"00000000: 4500 003c", "bytes", "has an address"),
        ("a.hex", b"00000010: 1011 1213", "bytes", "has an address"),
        ("a.hex", b"0010  45 00 3c", "bytes", "has an address"),
        ("a.hex", b"0000   45 00 00 3c", "bytes", "has an address"),
        ("a.hex", b"@10\n45", "bytes", "has an address"),
    ],
)
def test_what_would_be_misread_is_refused(run, name, content, vocab, message):
    assert message in run(name, content, vocab=vocab)


def test_to_a_program_of_characters_they_are_still_text(tmp_path):
    (path := tmp_path / "a.hex").write_text("cafe")
    done = raspwire("run", "lib:reverse", "--vocab", "acef", "--inputs", path, "--json")
    assert done.json["outputs"] == [list("efac")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.bin", b"\1\2\3"),
        ("a.hex", b"01\n02\n03"),
        ("a.csv", b"x\n1\n2\n3"),
        ("a.json", b"[[1], [2, 3]]"),
    ],
)
def test_any_file_can_be_cut_anew(run, name, content):
    assert run(name, content, "--frame-len", 2, vocab="0..99") == [[1, 2], [3]]
    assert run(name, content, "--frame-len", "all", vocab="0..99") == [[1, 2, 3]]


@pytest.mark.parametrize("length", ["0", "-1", "many", "", "9" * 5000])
def test_a_frame_length_is_a_number_or_all(run, length):
    assert "is not the length of a frame" in run("a.bin", b"a", "--frame-len", length)


def test_a_word_on_each_line_draws_a_note(tmp_path):
    (path := tmp_path / "memory.hex").write_text("01\n02\n")
    assert "--frame-len all" in raspwire("run", "lib:sort", "--inputs", path).stderr


@pytest.mark.parametrize(("table", "is_noted"), [("t,x\n0,5\n1,7", True), ("x\n5\n7", False)])
def test_joining_several_columns_draws_a_note(tmp_path, table, is_noted):
    (path := tmp_path / "log.csv").write_text(table)
    done = raspwire("run", "lib:sort", "--inputs", path, "--frame-len", "all")
    assert (done.status, "with all its columns" in done.stderr) == (0, is_noted)
