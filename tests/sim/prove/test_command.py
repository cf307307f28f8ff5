import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire.sim.prove import exhaustive
from support.command_line import raspwire
from support.faulty_core import with_fault

EXAMPLES = Path(__file__).parents[3] / "examples"
SMALL = ("lib:reverse", "--vocab", "0..2", "--max-len", 4)
WIDE = ("lib:reverse", "--vocab", "0..60000", "--max-len", 3)
SCALED = """
import raspwire as rw
scaled = rw.tokens * rw.parameter("gain", (), -3, 3)
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def prove(*arguments, status=0):
    done = raspwire("prove", *arguments, "--json")
    assert done.status == status, done.stderr
    return done.json


def planted(folder, problem, logic="", **overrides):
    """The options that put faulty Verilog in the core's place."""
    source, _, vocab, _, max_len = problem
    design = rw.compile(rw.load(source, vocab=vocab, max_len=max_len)).design
    (folder / "faulty.v").write_text(with_fault(design, "core", logic, **overrides))
    return *problem, "--top", "core", "--verilog", folder / "faulty.v"


def replayed(options, report):
    """The counterexample's frames, once `sim` has failed on them."""
    assert (report["ok"], report["verdict"], report["replays"]) == (False, "refuted", True)
    path = Path(report["counterexample"])
    assert raspwire("sim", *options, "--inputs", path).status == 1
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("hardware", [(), ("--lanes", "all"), ("--fold", 3, "--top", "wire")])
def test_few_frames_are_all_simulated(hardware):
    report = prove(*SMALL, *hardware)
    assert (report["verdict"], report["method"]) == ("proved", "exhaustive")
    assert (report["lengths"], report["frames"]) == ([1, 4], 3 + 9 + 27 + 81)


def test_a_bound_is_stated():
    done = raspwire("prove", "lib:sort", "--vocab", "ab", "--max-len", 9, "--up-to", 3)
    assert done.status == 0
    assert "all 14 frames of 1 to 3 tokens" in done.stdout
    assert "Not covered: frames of 4 to 9 tokens" in done.stdout


def remembering(restart):
    """`shown` holds the results that came out before this one."""
    return f"""
    reg [5:0] shown = 0;
    always @(posedge clk)
      if (rst) shown <= 0;
      else if (m_axis_tvalid && m_axis_tready)
        shown <= {restart} ? 0 : {{shown, inner_m_axis_tdata}};"""


def test_a_fault_in_one_frame_is_found_and_replayed(tmp_path):
    wrong = "inner_m_axis_tdata == 2 && shown == 6'b10_01_00 ? 0 : inner_m_axis_tdata"
    options = planted(tmp_path, SMALL, remembering("m_axis_tlast"), m_axis_tdata=wrong)
    report = prove(*options, "-o", tmp_path, status=1)
    assert replayed(options, report) == [[2, 0, 1, 2]]
    assert report["lengths"] == [1, 3]
    assert (
        "position 3, the reference gives 2, but the circuit gives 0" in report["error"]["message"]
    )


@pytest.mark.slow
def test_a_fault_that_needs_earlier_frames_comes_with_them(tmp_path):
    options = planted(tmp_path, SMALL, remembering(0), m_axis_tuser="shown == 6'b10_10_10")
    frames = replayed(options, prove(*options, "-o", tmp_path, status=1))
    assert len(frames) > 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        slow({"m_axis_tlast": "1"}, "answers 2 beats with 1"),
        ({"m_axis_tvalid": "0"}, "never finishes"),
        slow({"m_axis_tdata": "'bx"}, "X or Z"),
    ],
)
def test_a_broken_stream_is_no_proof(tmp_path, fault, message):
    report = prove(*planted(tmp_path, SMALL, **fault), "-o", tmp_path, status=1)
    assert message in report["error"]["message"]


@pytest.mark.parametrize("hardware", [("--lanes", "all"), slow(()), slow(("--fold", 2))])
def test_many_frames_go_to_the_solver(hardware):
    report = prove(*WIDE, *hardware)
    assert (report["verdict"], report["against"]) == ("proved", "unoptimised")
    assert (report["lengths"], report["frames"]) == ([1, 3], None)


@pytest.mark.parametrize("port", ["m_axis_tdata", slow("m_axis_tuser"), slow("m_axis_tlast")])
def test_the_solver_finds_one_token_in_sixty_thousand(tmp_path, port):
    wrong = f"inner_{port} ^ (inner_m_axis_tdata == 54321 && inner_m_axis_tlast)"
    options = planted(tmp_path, WIDE, **{port: wrong})
    report = prove(*options, "-o", tmp_path, status=1)
    assert replayed(options, report) == [[54321]]
    assert report["lengths"] is None


@pytest.mark.slow
def test_the_solver_reaches_the_last_position_of_the_longest_frame(tmp_path):
    logic = """
    reg [1:0] at = 0;
    always @(posedge clk)
      if (rst) at <= 0; else if (m_axis_tvalid && m_axis_tready) at <= m_axis_tlast ? 0 : at + 1;"""
    wrong = "inner_m_axis_tdata ^ (at == 2 && inner_m_axis_tdata == 777)"
    options = planted(tmp_path, WIDE, logic, m_axis_tdata=wrong)
    report = prove(*options, "-o", tmp_path, status=1)
    [frame] = replayed(options, report)
    assert (len(frame), frame[0], report["lengths"]) == (3, 777, [1, 2])


def test_a_time_out_is_no_proof():
    report = prove("lib:sort", "--vocab", "0..255", "--max-len", 16, "--timeout", 1, status=1)
    assert (report["ok"], report["verdict"]) == (False, "timeout")
    assert "not proved" in report["error"]["message"]


def test_parameters_are_covered_only_as_loaded(tmp_path):
    (tmp_path / "scaled.py").write_text(SCALED)
    np.savez(tmp_path / "gain.npz", gain=-2)
    problem = tmp_path / "scaled.py", "--vocab", "0..3", "--max-len", 3
    assert "--load" in prove(*problem, status=2)["error"]["remedy"]
    problem += "--load", tmp_path / "gain.npz"
    assert "other parameters than those loaded" in prove(*problem)["statement"]
    assert "parameters" in prove(*problem, "--method", "solver", status=2)["error"]["message"]


@pytest.mark.parametrize(("example", "frames"), [("generate_copy", 11 + 121), ("loop_parity", 6)])
def test_feedback_is_simulated(example, frames):
    assert prove(EXAMPLES / f"{example}.py", "--max-len", 2)["frames"] == frames


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((EXAMPLES / "generate_copy.py",), "--up-to 6"),
        ((*WIDE, "--method", "exhaustive"), "limit of 20,000,000 tokens"),
        ((*SMALL, "--min-len", 3, "--up-to", 2), "no frame has 2 tokens"),
        (("lib:reverse", "--vocab", "ab", "--max-len", 1000), "limit of 256"),
        (("lib:attention",), "not plain lists"),
    ],
)
def test_what_cannot_be_covered_is_refused(arguments, words):
    done = raspwire("prove", *arguments)
    assert (done.status, words in done.stderr) == (2, True), done.stderr


def test_without_verilator_a_long_run_says_what_it_needs(tmp_path, monkeypatch):
    circuit = rw.compile(rw.load("lib:sort", vocab="0..3", max_len=11))
    core = circuit.interface, circuit.verilog
    (tmp_path / "iverilog").symlink_to(shutil.which("iverilog"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert exhaustive.fastest_simulator(*core, range(1, 8)) == "icarus"
    with pytest.raises(rw.RaspwireError, match=r"needs Verilator(.|\n)*--simulator icarus"):
        exhaustive.fastest_simulator(*core, range(1, 12))


@pytest.mark.slow
def test_verilator_takes_a_long_run():
    report = prove("lib:sort", "--vocab", "0..3", "--max-len", 8)
    assert (report["tool"], report["frames"]) == ("verilator", 87_380)
