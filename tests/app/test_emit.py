"""`--emit`: only some positions give a result."""

import json
import subprocess
import sys

import pytest

import raspwire as rw
from raspwire.compiler.interface.manifest import Manifest
from raspwire.compiler.ir.words import WordOp
from support.circuits import count
from support.command_line import raspwire

x, i = rw.tokens, rw.indices
TOTAL = rw.aggregate(True, x, reduction="sum")
FRAMES = [[1, 2, 3], [2], [3], [0, 2, 0, 2], [1, 1, 1, 0], [9]]
FILTER = """# --vocab 0..2 --max-len 4
odd = tokens_int % 2 == 1;
weights = [1, 2];
doubled = tokens_int * 2 + length;
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "filter.rasp").write_text(FILTER)
    return tmp_path / "filter.rasp"


@pytest.mark.parametrize("hardware", [{}, {"fold": 3}, {"lanes": "all"}], ids=str)
@pytest.mark.parametrize(
    ("emit", "outputs"),
    [
        ("last", [[9], [4], [6], [6], [3], None]),
        (x % 2, [[7, 9], [], [6], [], [4, 4, 4], None]),
    ],
    ids=["last", "some"],
)
def test_the_reference_and_the_component_keep_the_same(emit, outputs, hardware):
    program = rw.program(TOTAL + x, vocab="0..4", max_len=4, emit=emit)
    assert rw.run(program, FRAMES).outputs == outputs
    circuit = rw.compile(program, rw.Hardware(**hardware))
    result = rw.simulate(circuit, FRAMES, simulator="amaranth")
    assert result.ok and result.outputs == outputs
    assert result.verification.stalls == 0
    assert result.verification.latency == circuit.interface.latency


@pytest.mark.parametrize(
    ("emit", "lanes", "widths"),
    [
        ("last", 1, {"m_axis_tdata": 2}),
        ("last", "all", {"s_axis_tkeep": 4, "m_axis_tdata": 2}),
        (x > 1, 1, {"m_axis_tdata": 2, "m_axis_tkeep": 1}),
        (x > 1, "all", {"s_axis_tkeep": 4, "m_axis_tdata": 8, "m_axis_tkeep": 4}),
    ],
)
def test_the_ports(emit, lanes, widths):
    circuit = rw.compile(rw.program(x, vocab="0..3", max_len=4, emit=emit), rw.Hardware(lanes))
    ports = {port["name"]: port["width"] for port in circuit.manifest.to_json()["ports"]}
    assert {name: ports[name] for name in ports if "keep" in name or name in widths} == widths


@pytest.mark.parametrize(
    "verdict",
    [
        TOTAL % 7 + rw.length,
        rw.aggregate(True, x) > 3,
        rw.aggregate(rw.select(i, rw.length - 2, "=="), x),
        rw.aggregate(rw.select(i, 900, "=="), x),
        1 / TOTAL > 0.01,
    ],
)
def test_a_verdict_on_the_whole_frame_waits_for_nothing(verdict):
    circuit = rw.compile(rw.program(verdict, vocab="0..7", max_len=1000, emit="last"))
    assert circuit.interface.latency < 16
    assert count(circuit.design, WordOp.FINAL) == circuit.estimate.brams == 0


def test_a_failure_at_a_dropped_position_still_flags_the_frame():
    program = rw.program(6 // x, vocab="0..3", max_len=4, emit=x > 1)
    result = rw.simulate(rw.compile(program), [[0, 2, 1], [2, 1]], simulator="amaranth")
    assert result.ok and result.outputs == [None, [3]]


def test_the_commands_take_a_name(source, tmp_path):
    ran = raspwire("run", source, "--emit", "odd", "--json", "1,2,1", "2,0")
    assert json.loads(ran.stdout)["outputs"] == [[5, 5], []]
    assert rw.run(rw.load(source, emit="last"), [[1, 2]]).outputs == [[6]]
    options = "--emit", "odd", "--ip", "--pad-bytes", "-o", tmp_path / "out"
    assert raspwire("compile", source, *options).status == 0
    assert Manifest.read(tmp_path / "out").interface.emit == "some"
    bench = subprocess.run([sys.executable, "filter_bench.py"], cwd=tmp_path / "out")
    assert bench.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("emit", ["last", "odd"])
@pytest.mark.parametrize("lanes", ["1", "all"])
@pytest.mark.parametrize("method", ["exhaustive", "solver"])
def test_a_proof_covers_what_is_kept(source, tmp_path, emit, lanes, method):
    options = source, "--emit", emit, "--lanes", lanes, "-o", tmp_path
    assert raspwire("prove", *options, "--method", method).status == 0
    wrong = FILTER.replace("== 1", "== 1 or tokens_int + indices == 5").replace("* 2", "* 2 % 4")
    (tmp_path / "wrong.rasp").write_text(wrong.replace("% 4", "% 4 + 4 * (tokens_int == 0)"))
    other = rw.load(tmp_path / "wrong.rasp", emit=emit)
    circuit = rw.compile(other, rw.Hardware(1 if lanes == "1" else "all"), top="filter")
    (tmp_path / "wrong.v").write_text(circuit.verilog)
    refuted = raspwire("prove", *options, "--method", method, "--verilog", tmp_path / "wrong.v")
    assert refuted.status == 1 and "for the frame" in refuted.stderr


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        (None, {"emit": "even"}, "has no such name"),
        (None, {"emit": "weights"}, "is a list of 2"),
        (None, {"emit": "last", "generate": 2}, "keeps every result"),
        ("lib:turing", {"emit": "last"}, "keeps every result"),
        ("lib:attention", {"emit": "last"}, "one array"),
        ("lib:inverse3", {"emit": "nothing"}, "no s-op of that name"),
    ],
)
def test_what_cannot_be_emitted_is_refused(source, name, options, cause):
    with pytest.raises(rw.RaspwireError, match=cause):
        rw.load(name or source, **options)
