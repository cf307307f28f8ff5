"""The interpreter and the verifier of streams notice a wrong schedule, with no simulator."""

from dataclasses import replace

import pytest

import raspwire as rw
from raspwire.compiler.cells.state import Hold, Ram, Spread
from raspwire.compiler.design import compile_module, schedule
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.schedule import streams as stream
from raspwire.compiler.schedule.lane import Lane
from raspwire.compiler.schedule.verifier import verify_streams
from support.streams import check_program

x, i, n = rw.tokens, rw.indices, rw.length
REVERSE = rw.aggregate(rw.select(i, n - 1 - i, "=="), x)
BEFORE = rw.aggregate(rw.select(i, i - 1, "=="), x)
SMALLER = rw.selector_width(rw.select(x, x, "<"))


def program_of(output):
    return rw.program(output, vocab="0..99", max_len=8)


@pytest.mark.parametrize("output", [REVERSE, BEFORE, SMALLER])
@pytest.mark.parametrize("hardware", [{}, {"fold": 4}, {"lanes": "all"}])
def test_a_right_schedule_agrees_among_gaps_and_resets(output, hardware):
    assert check_program(program_of(output), rw.Hardware(**hardware), resets=20) > 40


def small_ring(lane, cells, wait, now=Lane.now):
    return now(lane, max(2, cells // 2), wait)


def early_read(lane, size, *operands, ram=Lane.sized_ram):
    return ram(lane, size, *operands[:-1], operands[-1] - 1)


def shift_on_bubbles(lane, word, tokens):
    return lane.ahead(word, tokens)


def index_that_trusts_a_reset(lane, wait):
    return replace(lane.frame, first=lane.b.all([lane.first, lane.ahead(lane.valid, -1)])).count(
        lane.max_len, wait
    )


@pytest.mark.parametrize(
    ("output", "method", "fault"),
    [
        (REVERSE, "now", small_ring),
        (REVERSE, "sized_ram", early_read),
        (BEFORE, "shifted", shift_on_bubbles),
        (i, "index", index_that_trusts_a_reset),
    ],
)
def test_a_fault_planted_in_a_schedule_is_caught(output, method, fault, monkeypatch):
    monkeypatch.setattr(Lane, method, fault)
    with pytest.raises((AssertionError, ValueError), match=r"Outcome|is outside 0\.\."):
        check_program(program_of(output), rw.Hardware(), resets=20)


@pytest.mark.parametrize(
    ("breach", "make"),
    [
        ("belongs to another stage", lambda b, token: b.length),
        ("takes a word for a bit", lambda b, token: stream.hold(b, token, token)),
        ("wrong number of operands", lambda b, token: stream.passing(b, token, Hold(), token)),
        ("falls between two steps", lambda b, token: stream.tap(b, token, 3)),
        (
            "an address outside it",
            lambda b, token: stream.passing(b, token, Ram(4), b.true, token, token, token),
        ),
        (
            "mixes tokens with substeps",
            lambda b, token: b.add(token, stream.passing(b, token, Spread(1), token)),
        ),
    ],
)
def test_the_verifier_names_each_breach(breach, make):
    program, hardware = program_of(x), rw.Hardware(fold=2)
    b = Builder(program.problem)
    streams = schedule(b, compile_module(b, program, hardware), hardware)
    *controls, token = streams.output.args
    with pytest.raises(AssertionError, match=breach):
        verify_streams(replace(streams, output=stream.output(b, *controls, make(b, token))))
