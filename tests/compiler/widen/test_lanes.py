"""Several tokens a beat: each form that a kernel has for them, and the rules of the ports."""

import random
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.cells.loops import Recurring
from raspwire.compiler.cells.state import Ram
from raspwire.compiler.design import compile_design, compile_module, schedule
from raspwire.compiler.interface.ports import USER_ERROR, Beat
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.schedule.interpreter import StreamInterpreter
from raspwire.sim.core.verify import ParameterLoad, verify
from support import conformance
from support.circuits import assert_verilog_is_right, design_of
from support.command_line import raspwire
from support.streams import check_program

JOBS = Path(__file__).parents[3] / "benchmarks" / "jobs"
x, i, n = rw.tokens, rw.indices, rw.length
SO_FAR = rw.key(i) <= i
LINE = rw.selector_width(SO_FAR & rw.key(x == 0))
LATEST = rw.aggregate((rw.key(i) < i) & rw.key(x > 5), x, 3, reduction="rightmost")
FORMS = {
    "scans": rw.Vector(rw.aggregate(SO_FAR, x - 2, reduction=how) for how in ("sum", "min")),
    "low bits": rw.aggregate(SO_FAR, x * i, reduction="sum") // 2 % 4,
    "the latest, or a default": LATEST,
    "the latest, or an s-op": rw.aggregate(SO_FAR & rw.key(x > 5), x, i, reduction="rightmost"),
    "a segmented scan": rw.aggregate(SO_FAR & (rw.key(LINE) == LINE), x, reduction="sum"),
    "shifts": rw.Vector(rw.aggregate(rw.key(i) == i + by, x, -1) for by in (-21, -1, 3, 17)),
    "a window": rw.aggregate(SO_FAR & (rw.key(i) > i - 11), x, reduction="max"),
    "a fixed position": rw.aggregate(rw.key(i) == 13, x),
    "a bounded gather": rw.aggregate(rw.key(i) == i - x + 2, x),
    "a gather from anywhere": rw.aggregate(rw.key(i) == x * 5, x),
    "reversal": rw.aggregate(rw.key(i) == n - 1 - i, x),
    "a shift by data": rw.aggregate(rw.key(i) == i + 5 * rw.aggregate(rw.key(i) == 0, x), x),
    "whole-frame values": rw.aggregate(True, x) + n,
    "the end of the frame": rw.where(n - i < 12, n - i, 0),
    "the general kernel": rw.selector_width(rw.key(x * i) < x + i),
}


def cells(design, kind):
    return [cell for cell in design.netlist.cells.values() if isinstance(cell, kind)]


@pytest.mark.parametrize("lanes", [2, 8])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_agrees_with_the_reference(name, lanes):
    max_len = 19 if name == "the general kernel" else 43
    program = rw.program(FORMS[name], vocab="0..7", max_len=max_len)
    assert check_program(program, rw.Hardware(lanes=lanes), resets=1)


def test_a_reversal_reads_each_lane_once_and_a_gather_from_anywhere_needs_copies():
    def stored_bits(output):
        netlist = design_of(output, "0..255", max_len=1024, lanes=8).netlist
        rams = (w for w, cell in netlist.cells.items() if isinstance(cell, Ram) and w.width >= 8)
        return sum(word.op.words * word.width for word in rams)

    assert stored_bits(FORMS["reversal"]) < 3 * 1024 * 8
    assert stored_bits(FORMS["a gather from anywhere"]) >= 8 * 1024 * 8


def automaton(states, token):
    """Three letters that may repeat, any number of times over."""
    a, b, c = states
    return [(c | (token == 0)) & (token < 3), a & (token != 4), (a | b) & (token > 1)]


RECURRENCES = {
    "forgets": rw.scan(lambda s, v: (v, s[0] * v % 50), x, [1, 2], state="0..49")[1],
    "linear": rw.scan(lambda s, v: s >> 1 ^ 0xB400 * rw.bit_and(s, 1) ^ v, x, 1, state="0..65535"),
    "few values": rw.scan(lambda s, v: (s * s + v) % 5, x, state="0..4"),
    "passes bits on": rw.scan(automaton, x, [0] * 3, state="0..1")[2],
    "none of those": rw.scan(lambda s, v: (s * 3 + v) % 1000, x, state="0..999"),
}


@pytest.mark.parametrize("name", RECURRENCES)
def test_a_loop_does_not_hold_a_step_for_each_lane(name):
    design = design_of(RECURRENCES[name], max_len=27, lanes=8)
    assert check_program(design.program, rw.Hardware(lanes=8), resets=0)
    assert cells(design, Recurring)
    assert (min(design.netlist.loop_mhz.values()) > 156) == (name != "none of those")


@pytest.mark.slow
def test_the_library_crc_is_zlibs_with_every_length_of_last_beat():
    frames = [list(random.Random(length).randbytes(length)) for length in range(1, 19)]
    design = compile_design(rw.load("lib:crc32", emit="last"), rw.Hardware(lanes=8))
    result = assert_verilog_is_right(design, frames)
    assert [list(o.values) for o in result.outcomes] == [[zlib.crc32(bytes(f))] for f in frames]


@pytest.mark.parametrize("fold", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_kept_results_are_packed_with_no_stall(fold):
    """The bench refuses a partial beat that is not the last."""
    spilling, full = [1, 0, 1, 1, 1, 1, 1], [1] * 4
    frames = [spilling, full, full * 2, [1], spilling, spilling, [0] * 9, [*full, 0], spilling]
    design = design_of(i * x, max_len=12, emit=x == 1, lanes=4, fold=fold)
    assert_verilog_is_right(design, frames)


@pytest.mark.parametrize(
    ("keeps", "is_flagged"),
    [
        ([0b1111, 0b0011], False),
        ([0b1111, 0b0101], True),
        ([0b1111, 0b0110], True),
        ([0b1111, 0b0000], True),
        ([0b0111, 0b0011], True),
        ([0b1111, 0b0001], True),
        ([0b1111, 0b1111, 0b0011], False),
        ([0b1111, 0b1111, 0b0111], True),
        ([0b1111] * 4, True),
    ],
)
def test_a_hole_in_tkeep_or_a_wrong_length_flags_only_its_frame(keeps, is_flagged):
    program, hardware = rw.program(x, vocab="0..7", max_len=10, min_len=6), rw.Hardware(lanes=4)
    b = Builder(program.problem)
    streams = schedule(b, compile_module(b, program, hardware), hardware)
    beats = [Beat(0, at == len(keeps), keep) for at, keep in enumerate(keeps, 1)]
    good = [Beat(0, False, 0b1111), Beat(0, True, 0b0111)]
    results = StreamInterpreter(streams, [3], random.Random(0)).run([*beats, *good])
    assert [beat.user & USER_ERROR for beat in results if beat.last] == [is_flagged, 0]


def test_a_wide_result_of_a_narrow_class_has_its_skid_buffer_early():
    design = compile_design(rw.load(JOBS / "depth.rasp", max_len=20), rw.Hardware(lanes=8))
    assert design.netlist.early_skid
    assert_verilog_is_right(design, [list(b"(()(x))(((()"[:length]) for length in range(1, 13)])


def test_what_goes_round_refuses_them():
    prompt = rw.program(x, vocab="0..7", max_len=3)
    with pytest.raises(rw.RaspwireError, match="one token at a time"):
        rw.compile(rw.generate(prompt, lambda token: token, steps=2), rw.Hardware(lanes=2))
    with pytest.raises(rw.RaspwireError, match="goes round a loop"):
        rw.compile(rw.loop(prompt, lambda state: state, times=2), rw.Hardware(lanes=2))
    with pytest.raises(rw.RaspwireError, match="no schedule of 3 lanes"):
        rw.Hardware(lanes=3)


def test_explain_says_what_the_general_kernel_costs():
    report = raspwire("explain", "lib:sort", "--max-len", "8", "--lanes", "4")
    assert "4 tokens every clock" in report.stdout
    assert "takes 32 comparators" in " ".join(report.stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exhaustive", "solver"])
@pytest.mark.parametrize("emit", [[], ["--emit", "last"], ["--emit", "odd"]])
def test_both_methods_of_proof_follow(method, emit, tmp_path):
    (source := tmp_path / "p.rasp").write_text(
        "odd = tokens_int % 2 == 1; y = aggregate_sum(select(indices, indices, <=), tokens_int);"
    )
    options = "--vocab", "0..2", "--max-len", "5", "--lanes", "2", "--method", method
    assert raspwire("prove", source, *options, *emit, "--json").json["verdict"] == "proved"


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [2, 8])
@pytest.mark.parametrize("name", conformance.NAMES)
def test_a_conformance_program_agrees_under_cocotb_with_every_length_of_last_beat(name, lanes):
    program, frames, expected = conformance.load_case(name)
    problem, longest = program.problem, max(frames, key=len) * program.problem.max_len
    lengths = range(problem.min_len, problem.max_len + 1)[-lanes:]
    design = compile_design(program, rw.Hardware(lanes=lanes))
    result = assert_verilog_is_right(design, [*frames, *(longest[:length] for length in lengths)])
    for outcome, values in zip(result.outcomes, expected, strict=False):
        assert conformance.agrees(outcome.values, values)


def test_a_frame_straight_after_a_load_sees_all_of_it():
    offset = rw.parameter("offset", (2,), low=0, high=7)
    design = design_of(x < offset[0], max_len=9, lanes=2)
    loads = (ParameterLoad({"offset": np.array(values)}) for values in ([1, 2], [7, 0], [0, 7]))
    assert verify(design, [step for load in loads for step in (load, [1, 2, 3], [4])]).ok


def test_unknown_bits_outside_tkeep_and_tvalid_do_not_spread(tmp_path):
    """As a four-state simulator sees a source that drives only what it must."""
    program = rw.program(LINE % 4, vocab="0..6", max_len=9, emit=(x > 1) & (LATEST != 7))
    frame = [3, 0, 2, 6, 0, 5]
    beats = "".join(
        f"#2 {{valid, last, keep, data}} = 18'b{bits};"
        for bits in (
            "0" + "x" * 17,
            "101111110010000011",
            "0" + "x" * 17,
            "110011xxxxxx101000",
            "0",
        )
    )
    bench = f"""module bench;
        reg clk = 0, rst = 1, valid = 0, last; reg [3:0] keep; reg [11:0] data;
        wire [7:0] result; wire [3:0] kept; wire gives, ends, error;
        core dut(.clk(clk), .rst(rst), .s_axis_tdata(data), .s_axis_tkeep(keep),
          .s_axis_tlast(last), .m_axis_tlast(ends),
          .s_axis_tvalid(valid), .m_axis_tdata(result), .m_axis_tkeep(kept),
          .m_axis_tuser(error), .m_axis_tvalid(gives), .m_axis_tready(1'b1));
        always #1 clk = !clk;
        always @(posedge clk) if (gives !== 0) $display("%b %b %b %b", result, kept, ends, error);
        initial begin #4 rst = 0; #4; {beats} #60 $finish; end endmodule"""
    (tmp_path / "all.v").write_text(rw.compile(program, rw.Hardware(lanes=4)).verilog + bench)
    subprocess.run(["iverilog", "-g2012", "-s", "bench", "all.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "-n", "a.out"], cwd=tmp_path, text=True)
    (values,) = rw.run(program, [frame]).outputs
    assert printed.splitlines()[0] == f"{''.join(f'{v:02b}' for v in values[::-1])} 1111 1 0"
