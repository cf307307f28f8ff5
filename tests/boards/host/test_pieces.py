"""The driver and an endless core, whose running sum shows any token fed twice or not at all."""

import random
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest

from raspwire.boards.host.driver import Driver
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.limits import ENDLESS
from raspwire.hdl.link.format import Kind
from support.link import EndlessBoard, interface

DESIGN = interface(max_len=ENDLESS)


def random_frames(*lengths):
    rng = random.Random(1)
    return [list(rng.randbytes(length)) for length in lengths]


def answers(driver, frames):
    return [outcome.values for outcome in driver.run(frames)]


def sums(frames, offset=0, emit=None):
    totals = [[total % 256 for total in accumulate(t + offset for t in frame)] for frame in frames]
    if emit == "some":
        return [[total for total in each if total % 2] for each in totals]
    return [each[-1:] for each in totals] if emit else totals


def resetting_at(moment):
    return lambda board, packet: len(board.kinds) == moment and board.reset()


@pytest.mark.parametrize("emit", [None, "last", "some"])
@pytest.mark.parametrize(("noise", "reorder"), [(0, 0), (0.001, 0), (0.0005, 0.3)])
def test_each_token_is_fed_once_on_any_line(emit, noise, reorder):
    design = interface(max_len=ENDLESS, emit=emit)
    frames = random_frames(1, 12_000, *[1, 2, 89, 90] * 20, 3000)
    driver = Driver(board := EndlessBoard(design, noise=noise, reorder=reorder), design)
    assert answers(driver, frames) == sums(frames, emit=emit)
    assert board.fed == sum(map(len, frames))
    assert (driver.traffic.resent > 5) == (noise > 0)
    assert board.most_requests > 1


def test_repeated_and_late_requests_and_replies_feed_nothing_twice():
    board, rng, late = EndlessBoard(DESIGN), random.Random(0), []
    send = board.send

    def repeat(packet):
        send(packet)
        if packet[0] >= Kind.PIECE:
            late.append(packet)
            for old in rng.choices(late[-8:], k=rng.randrange(3)):
                send(old)

    board.send, frames = repeat, random_frames(5000, 5000)
    assert answers(Driver(board, DESIGN), frames) == sums(frames)
    assert board.fed == 10_000


def test_a_reset_inside_a_frame_is_an_error_and_the_next_stream_starts_afresh():
    driver = Driver(EndlessBoard(DESIGN, before=resetting_at(9)), DESIGN)
    with pytest.raises(RaspwireError, match="lost its state in the middle of an endless frame"):
        answers(driver, random_frames(5000))
    assert answers(driver, [[1, 2]]) == [[1, 3]]


@pytest.mark.parametrize("moment", range(10))
def test_a_reset_between_frames_is_mended(moment):
    design, frames = interface(max_len=ENDLESS, words=2), random_frames(*[89] * 8)
    driver = Driver(EndlessBoard(design, before=resetting_at(moment)), design)
    driver.load({"w": np.array([1, 2])})
    assert answers(driver, frames) == sums(frames, 3)


def test_a_frame_that_was_left_open_is_cleared_and_a_finished_one_is_not():
    board = EndlessBoard(DESIGN)
    driver = Driver(board, DESIGN)
    next(driver.run([[1] * 700] * 100))
    for each in driver, Driver(board, DESIGN):
        assert answers(each, [[2, 2]]) + answers(each, [[5]]) == [[2, 4], [5]]
    assert board.kinds.count(Kind.CLEAR) == 3


def test_a_missing_result_is_an_error():
    board = EndlessBoard(DESIGN)
    feed = board._feed
    board._feed = lambda body, kind: feed(body, kind)[2:]
    with pytest.raises(CheckFailed, match="2 results came back for 3 tokens"):
        answers(Driver(board, DESIGN), [[1, 2, 3]])


@pytest.mark.parametrize("emit", [None, "last", "some"])
def test_a_stream_is_read_only_a_little_ahead_of_its_results(emit):
    design, stretches = interface(max_len=ENDLESS, emit=emit), random_frames(*[1, 0, 300] * 30)
    board, taken = EndlessBoard(design, noise=0.0005), []

    def reading():
        for stretch in stretches:
            taken.extend(stretch)
            assert len(taken) - board.fed < 1000
            yield stretch

    outcomes = list(Driver(board, design).stream(reading()))
    assert [[value for outcome in outcomes for value in outcome.values]] == sums([taken], emit=emit)


@pytest.mark.parametrize("stretches", [[], [[1] * 900, [256], [1]], [[1], [1]]])
def test_a_stream_outside_the_problem_is_flagged_and_harms_no_other(stretches):
    design = replace(DESIGN, problem=replace(DESIGN.problem, min_len=3))
    driver = Driver(EndlessBoard(design), design)
    assert list(driver.stream(stretches))[-1].status == "error"
    assert answers(driver, [[1, 2, 3]]) == [[1, 3, 6]]


def test_a_word_that_stands_for_nothing_is_a_fault_unless_its_frame_is_flagged():
    design = replace(DESIGN, result=Integers(0, 200))
    driver, stretches = Driver(EndlessBoard(design), design), [[255, 1], *[[0] * 100] * 9]
    with pytest.raises(CheckFailed, match=r"255 is outside 0\.\.200"):
        list(driver.stream(stretches))
    assert list(driver.stream([*stretches, [256]]))[-1].status == "error"
