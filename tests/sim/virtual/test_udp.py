"""The unchanged host driver, over loopback UDP, against a board top under cocotb."""

import random

import pytest

import raspwire as rw
from raspwire.boards.host.driver import Driver
from raspwire.compiler.reference import evaluate, parameter_values
from raspwire.hdl.link.format import Counters
from raspwire.sim.virtual.board import virtual_board
from support.ethernet import unrouted_build

PATIENCE = 600


def random_frames(program, count):
    rng, problem = random.Random(0), program.problem
    lengths = [rng.randint(problem.min_len, problem.max_len) for _ in range(count)]
    return [rng.choices(problem.vocabulary.values, k=length) for length in lengths]


def check_through_a_board(program, frames, arrays=None, simulator="icarus", **hardware):
    build = unrouted_build(program, **hardware)
    values = None if arrays is None else parameter_values(program, arrays)
    with virtual_board(build, simulator=simulator) as transport:
        driver = Driver(transport, build.interface, PATIENCE)
        if values is not None:
            driver.load(values)
        outcomes = list(driver.run(frames))
        counters = driver.counters()
    assert outcomes == evaluate(program, frames, values)
    flagged = sum(outcome.status == "error" for outcome in outcomes)
    assert (counters, driver.traffic.resent) == (Counters(len(frames), flagged, 0), 0)


def test_wide_tokens_lengths_and_results_with_parameters_and_flagged_frames():
    scaled = rw.tokens * 4 + rw.parameter("bias", (), -70_000, 70_000)
    program = rw.program(rw.require(rw.tokens != 5, scaled), vocab="0..299", max_len=260)
    frames = [*random_frames(program, 4), [5], [299] * 260]
    check_through_a_board(program, frames, {"bias": -69_999})


@pytest.mark.slow
def test_frames_and_results_that_span_datagrams():
    program = rw.program(
        rw.aggregate(rw.select(rw.indices, rw.length - 1 - rw.indices, "=="), rw.tokens, 0) * 3,
        vocab="bytes",
        max_len=1518,
    )
    lengths = [1518, 1, 731, 1461, 1462, 60, 1518]
    check_through_a_board(program, [list(random.Random(n).randbytes(n)) for n in lengths])


@pytest.mark.slow
@pytest.mark.parametrize("emit", ["last", "high"])
@pytest.mark.parametrize("problem", [{"max_len": 1518}, {"max_len": 5, "lanes": "all"}], ids=str)
def test_kept_results(tmp_path, emit, problem):
    (source := tmp_path / "a.rasp").write_text("high = tokens_int > 99; y = 600 / tokens_int;")
    program = rw.load(source, vocab="bytes", max_len=problem["max_len"], emit=emit)
    frames = [[1], [200], [200, 1], [1, 200], [0], [200] * problem["max_len"]]
    frames += random_frames(program, 3)
    check_through_a_board(program, frames, lanes=problem.get("lanes", 1))


@pytest.mark.slow
@pytest.mark.parametrize("hardware", [{"lanes": "all"}, {"fold": 3}], ids=str)
def test_other_schedules(hardware):
    program = rw.load("lib:sort", vocab="0..15", max_len=5)
    check_through_a_board(program, random_frames(program, 500), **hardware)


@pytest.mark.slow
def test_credits_hold_back_a_host_that_is_faster_than_the_core():
    program = rw.load("lib:reverse", vocab="0..255", max_len=64)
    check_through_a_board(program, random_frames(program, 2000), simulator="verilator", fold=4)


@pytest.mark.slow
def test_a_generating_core():
    program = rw.load("lib:turing", max_len=4, settings={"rules": "1RB1LB_1LA1RH", "steps": "10"})
    check_through_a_board(program, random_frames(program, 40))
