import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import raspwire as rw
from raspwire import api
from raspwire.cli.framework import application
from raspwire.compiler.errors import RaspwireError
from support.command_line import conformance_case, raspwire
from support.conformance import FOLDER, NAMES, agrees

SORT = FOLDER / "sort_duplicates.rasp"
REVERSE = FOLDER / "reverse.rasp"
DIGITS = [SORT, "--vocab", "0..9", "--max-len", "4"]


def start(*arguments, **options):
    command = [sys.executable, "-m", "raspwire", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("name", NAMES)
def test_conformance(name):
    problem, frames, expected = conformance_case(name)
    result = raspwire("run", *problem, *frames, "--json")
    assert (result.status, result.json["status"]) == (0, ["ok"] * len(expected))
    assert all(agrees(*pair) for pair in zip(result.json["outputs"], expected, strict=True))


def test_flagged_frames_are_explained_and_are_no_failure():
    arguments = ["run", *DIGITS, "312", "3,12", "12345", ""]
    assert raspwire(*arguments) == (
        0,
        "[1, 2, 3]\n"
        "flagged: 12 at position 1 is not in the vocabulary\n"
        "flagged: the length, 5, is over --max-len 4\n"
        "flagged: the length, 0, is under --min-len 1\n",
        "",
    )
    data = raspwire(*arguments, "--json").json
    assert data["outputs"] == [[1, 2, 3], None, None, None]
    assert data["status"] == ["ok", "error", "error", "error"]


def test_negative_numbers_are_not_options():
    result = raspwire("run", SORT, "-3,-5", "--vocab", "-9..9", "-1", "--max-len=2", "--", "-2")
    assert result.stdout == "[-5, -3]\n[-1]\n[-2]\n"


def test_the_problem_is_inferred_from_the_inputs(tmp_path):
    assert raspwire("run", SORT, "3,10,2", "12").stdout == "[2, 3, 10]\n[12]\n"
    (tmp_path / "words.txt").write_text("né\nabc\n", encoding="utf-8")
    result = raspwire("run", REVERSE, "--inputs", tmp_path / "words.txt", "--json")
    assert result.json["outputs"] == [["é", "n"], ["c", "b", "a"]]
    assert "--max-len 3" in result.stderr
    assert raspwire("run", SORT, "--vocab", "bytes", "é").stdout == "[169, 195]\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "No such command"),
        (["run"], "Missing argument"),
        (["run", *DIGITS, "--vocal", "1"], "--vocab"),
        (["run", *DIGITS, "--max-len", "many"], "--max-len"),
        (["run", *DIGITS], "there is no input"),
        (["run", *DIGITS, "1", "--inputs", "f.txt"], "give only one"),
        (["run", *DIGITS, "--inputs", "absent.csv"], "there is no file absent.csv"),
        (["run", *DIGITS, "--inputs", "empty.txt"], "holds no frames"),
        (["run", *DIGITS, "--inputs", "frame.npz"], "takes a list of tokens"),
        (["run", *DIGITS, "1", "[NaN]"], "frame 1: "),
        (["run", *DIGITS, "1", "--set", "k"], "not KEY=VALUE"),
        (["run", "absent.rasp", "1"], "absent.rasp"),
        (["run", "bad.rasp", "1"], "bad.rasp:1:"),
        (["compile", SORT], "give --vocab"),
        (["compile", *DIGITS, "--lanes", "3"], "--lanes"),
        (["compile", *DIGITS, "--no-flow-control"], "--lanes all"),
        (["compile", *DIGITS, "--top", "a;b"], "cannot name a Verilog module"),
        (["compile", *DIGITS, "-o", "empty.txt/out"], "cannot write"),
        (["sim", *DIGITS], "--random"),
        (["sim", *DIGITS, "--random", "0"], "--random"),
    ],
)
def test_bad_input_exits_2_with_a_remedy(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.txt").touch()
    (tmp_path / "bad.rasp").write_text("x = ;")
    np.savez(tmp_path / "frame.npz", X=[1])
    result = raspwire(*arguments)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr
    data = raspwire(*arguments, "--json").json
    assert data["ok"] is False
    assert f"help: {data['error']['remedy']}" in result.stderr


def test_an_error_far_into_a_file_still_gives_one_object(tmp_path):
    (tmp_path / "f.jsonl").write_text("[2, 1, 4, 3]\n" * 15_000 + "[oops\n")
    result = raspwire("run", *DIGITS, "--inputs", tmp_path / "f.jsonl", "--json")
    assert result.status == 2
    assert result.json["error"]["location"]["line"] == 15_001


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    (tmp_path / "f.txt").write_text("2143\n" * 30_000)
    with start("run", *DIGITS, "--inputs", tmp_path / "f.txt") as process:
        assert process.stdout.readline() == b"[1, 2, 3, 4]\n"
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_an_interrupt_gives_no_traceback():
    with start("run", *DIGITS, "--inputs", "-", "--json", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"2143\n" * 30_000)  # more than a pipe holds, so it has started
        process.send_signal(signal.SIGTERM)
        stdout, stderr = process.communicate()
    assert process.returncode == 130
    assert json.loads(stdout)["error"]["message"] == "interrupted"
    assert b"Traceback" not in stderr


def test_an_ascii_locale_still_reads_utf8_arguments():
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start("run", REVERSE, "--vocab", "aé", "aé", "--json", env=locale) as process:
        assert json.loads(process.communicate()[0])["outputs"] == [["é", "a"]]


def test_run_imports_no_hardware_library():
    script = (
        "import sys; from raspwire.cli import main; main(sys.argv[1:]);"
        "print(sorted({'amaranth', 'cocotb', 'scipy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, "run", *map(str, DIGITS), "21"]
    assert subprocess.check_output(command, text=True) == "[1, 2]\n[]\n"


def test_every_command_has_help_with_an_example():
    assert raspwire().status == 0
    names = [command.name for command in application.registered_commands]
    assert {"run", "compile", "sim", "doctor"} <= set(names)
    for name in names:
        assert f"Example: raspwire {name}" in raspwire(name, "--help").stdout


def test_doctor_says_how_to_get_what_is_missing(tmp_path, monkeypatch):
    assert raspwire("doctor", "--json").json["tools"]["icarus"]["found"]
    monkeypatch.setenv("PATH", str(tmp_path))
    result = raspwire("doctor")
    assert result.status == 0
    assert "apt install iverilog" in result.stdout


def test_run_from_python():
    program = api.load(REVERSE, vocab="abc", max_len=3)
    results = api.run(program, ["abc", ["a", "x"]])
    assert (results.outputs, results.status) == ([["c", "b", "a"], None], ["ok", "error"])
    with pytest.raises(RaspwireError, match="put it in a list"):
        api.run(program, "abc")


def test_a_flagged_frame_names_the_operation_that_failed(tmp_path):
    source = tmp_path / "share.rasp"
    source.write_text("x = tokens_int + 1;\nshare = 6 / (x - 3);\n")
    answers = rw.run(rw.load(source, vocab="0..3", max_len=3), [[0, 1], [1, 2]]).answers
    assert answers[0].reason is None
    assert answers[1].reason.startswith(f"div fails at {source}:2:")
