"""Frames with no longest length: what a finite state can tell, and what is refused."""

import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire import long_frames
from raspwire.compiler.reference import evaluate
from raspwire.compiler.reference.pieces import look_back
from raspwire.long_lists import LongList, in_pieces
from support.circuits import assert_verilog_is_right, design_of
from support.command_line import raspwire
from support.streams import check_program

JOBS = Path(__file__).parents[3] / "benchmarks" / "jobs"
x, i = rw.tokens, rw.indices
SO_FAR = rw.key(i) <= i
WINDOW = SO_FAR & (rw.key(i) > i - 40)
LAST_ZERO = rw.aggregate(SO_FAR & rw.key(x == 0), i, -1, reduction="rightmost")
ZEROS = rw.selector_width(SO_FAR & rw.key(x == 0))
FINITE = {
    "a remainder of the position": i % 5 + i // 3 % 4,
    "a test of the position": rw.where(i < 20, x, 0) + (i == 33),
    "a remainder of a sum": rw.aggregate(SO_FAR, x, reduction="sum") % 7,
    "a test of a count": ZEROS >= 3,
    "a count that stops": rw.where(ZEROS < 6, ZEROS, 6),
    "the distance to a mark": (i - LAST_ZERO > 4) + (i - LAST_ZERO) % 3,
    "a mean over a window": rw.aggregate(WINDOW, x),
    "equal keys in a window": rw.selector_width(WINDOW & (rw.key(x) == x)),
    "a token that has come before": rw.selector_width((rw.key(i) < i) & (rw.key(x) == x)) > 0,
    "a token a few places back": rw.aggregate(rw.key(i) == i - x, x),
    "a scan": rw.scan(
        lambda s, v: (s * 3 + v) % 10, rw.aggregate(WINDOW, x, reduction="max"), state="0..9"
    ),
}


def endless(output, **options):
    return rw.program(output, vocab="0..7", max_len="endless", **options)


@pytest.mark.parametrize("name", FINITE)
def test_a_finite_state_is_found(name):
    program = endless(FINITE[name])
    assert check_program(program, rw.Hardware(), resets=1)
    netlist = rw.compile(program).design.netlist
    assert max(site.width for site in netlist.sites.values()) < 32


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (i + x, "count without bound"),
        (rw.aggregate(SO_FAR, x), "count without bound"),
        (rw.aggregate(SO_FAR, x - 1, reduction="sum") < 0, "count without bound"),
        (i % (x + 1), "count without bound"),
        (rw.aggregate(rw.key(i) == i // 2, x), "keep every earlier token"),
        (rw.aggregate(SO_FAR, rw.key(x) * x, reduction="max"), "keep every earlier token"),
        (rw.aggregate(rw.key(i) == i + 1, x), "cannot look ahead"),
        (rw.length % 2, "depends on the length"),
    ],
)
def test_a_state_that_would_grow_is_refused_at_its_line(output, cause):
    for use in (rw.compile, lambda program: rw.run(program, [[1]])):
        with pytest.raises(rw.RaspwireError, match=cause) as caught:
            use(endless(output))
        assert caught.value.location.file == __file__


def test_a_short_frame_is_flagged():
    design = design_of(i % 3, max_len="endless", min_len=4)
    result = assert_verilog_is_right(design, [[1] * 3, [1] * 4, [1], [1] * 300])
    assert [outcome.status for outcome in result.outcomes] == ["error", "ok", "error", "ok"]


@pytest.mark.parametrize(
    ("job", "emit"), [("peak", None), ("quoted", None), ("depth", None), ("utf8", "last")]
)
def test_a_job_needs_no_change(job, emit):
    program = rw.load(JOBS / f"{job}.rasp", max_len="endless", emit=emit)
    assert check_program(program, rw.Hardware(), resets=0)


@pytest.mark.parametrize("emit", [None, "last", x > 5])
@pytest.mark.parametrize("name", ["a test of the position", "equal keys in a window", "a scan"])
def test_pieces_give_what_the_whole_frame_does(name, emit, monkeypatch):
    monkeypatch.setattr(long_frames, "_TOKENS_PER_PIECE", 25)
    program, frame = endless(FINITE[name], emit=emit), random.Random(0).choices(range(8), k=140)
    assert look_back(program)
    result = rw.run(program, [frame, [*frame, 8]])
    assert result.outputs == [evaluate(program, [frame])[0].values, None]
    assert "position 140" in result.answers[1].reason


def peaks(samples):
    padded = np.concatenate([np.zeros(63, samples.dtype), samples])
    return np.lib.stride_tricks.sliding_window_view(padded, 64).max(axis=1)


@pytest.mark.slow
def test_the_memory_of_run_does_not_grow_with_the_frame():
    program, most = rw.load(JOBS / "peak.rasp", max_len="endless"), []
    for length in (100_000, 1_000_000):
        samples = np.random.default_rng(0).integers(4096, size=length)
        frame = LongList(in_pieces(samples.tolist()))
        tracemalloc.start()
        (output,) = rw.run(program, [frame]).outputs
        most.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert list(output) == peaks(samples).tolist()
    assert most[1] < 1.2 * most[0]


def test_the_commands_take_it(tmp_path):
    options = JOBS / "peak.rasp", "--max-len", "endless", "--json"
    assert raspwire("run", *options, "3,9,4").json["outputs"] == [[3, 9, 9]]
    assert raspwire("compile", *options, "--ip", "-o", tmp_path).json["max_len"] == "endless"
    assert raspwire("sim", *options, "--random", "3").json["ok"]
    assert "--up-to" in raspwire("prove", *options, "--method", "solver").json["error"]["remedy"]
    assert "one beat" in raspwire("compile", *options, "--lanes", "all").json["error"]["message"]
