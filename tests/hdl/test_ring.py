from random import Random

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.compiler.graph.program import FLAGGED, Outcome
from raspwire.sim.core.random_inputs import random_values
from raspwire.sim.core.verify import ParameterLoad
from support.feedback import beat_times, simulated

SCHEDULES = [
    {},
    {"fold": 3},
    {"lanes": "all"},
    {"family": "ice40", "clock_mhz": 5, "optimise": False},
]
LAYERS = {
    "elementwise": lambda x: (3 * x + 1) % 11,
    "causal": lambda x: rw.aggregate(rw.key(rw.indices) <= rw.indices, x, reduction="sum") % 11,
    "next": lambda x: rw.aggregate(rw.select(rw.indices, rw.indices + 1, "=="), x),
    "whole": lambda x: rw.selector_width(rw.select(x, x, "<")) + x // 2,
}


def digits(max_len=5, min_len=1):
    return rw.program(rw.tokens, vocab="0..10", max_len=max_len, min_len=min_len)


def countdown(times=4):
    return rw.loop(digits(), lambda x: x - 1, times=times, until=lambda x: x <= 2)


@pytest.mark.parametrize("hardware", SCHEDULES, ids=str)
def test_halting_limits_and_bad_frames_keep_their_order(hardware):
    cases = [
        ([6, 5], Outcome("ok", [2, 1])),
        ([1], Outcome("ok", [0])),  # Another pass would fail.
        ([9, 8, 7], Outcome("limit", [5, 4, 3])),
        ([6, 1], FLAGGED),  # -1 is no state.
        ([3] * 23, FLAGGED),
        ([3, 3, 3, 3, 3], Outcome("ok", [2] * 5)),
        ([11], FLAGGED),
        ([4], Outcome("ok", [2])),
    ]
    frames, expected = zip(*cases, strict=True)
    assert simulated(countdown(), frames * 2, **hardware) == list(expected * 2)


def busy_cases():
    for name in LAYERS:
        for hardware in SCHEDULES:
            marks = pytest.mark.slow if hardware else ()
            yield pytest.param(name, hardware, marks=marks, id=f"{name}-{hardware}")


@pytest.mark.parametrize("until", [None, lambda x: x < 5], ids=["times", "until"])
@pytest.mark.parametrize(("name", "hardware"), list(busy_cases()))
def test_any_traffic_gets_through(name, hardware, until):
    # With frames of up to 5, the queue of a layer that looks ahead has no word to spare.
    program = rw.loop(digits(), LAYERS[name], times=3, until=until, result=LAYERS["whole"])
    frames = [*random_values(program, 30, 0), [1] * 12, *[[7] * 5] * 4, *[[2]] * 12]
    outcomes = simulated(program, frames, **hardware)
    assert sum(outcome.status == "error" for outcome in outcomes) == 1


@pytest.mark.parametrize(("times", "max_len", "min_len"), [(1, 3, 1), (2, 1, 1), (2, 3, 3)])
def test_the_smallest_loops(times, max_len, min_len):
    program = rw.loop(digits(max_len, min_len), lambda x: x + rw.length, times=times)
    outcomes = simulated(program, [[0] * max_len, [0] * 4, [0, 0], [10] * max_len, [1] * max_len])
    assert outcomes[0] == Outcome("ok", [times * max_len] * max_len)
    assert outcomes[1] == outcomes[3] == FLAGGED


@pytest.mark.parametrize("name", LAYERS)
def test_the_layer_is_never_idle_whatever_the_lengths(name):
    design = compile_design(rw.loop(digits(), LAYERS[name], times=3), rw.Hardware())
    random = Random(0)
    frames = [[1] * random.choice((1, 1, 2, 5, 5)) for _ in range(100)]
    taken, _ = beat_times(design, frames)
    assert 2.5 * len(taken) < taken[-1] <= 3 * len(taken)
    assert design.interface.to_json()["tokens_per_clock"] == 1 / 3


@pytest.mark.parametrize("until", [None, lambda x: x < 0], ids=["times", "until"])
@pytest.mark.parametrize("fold", [1, 3])
def test_the_latency_is_that_of_a_longest_frame(fold, until):
    program = rw.loop(digits(), LAYERS["whole"], times=3, until=until)
    design = compile_design(program, rw.Hardware(fold=fold))
    taken, given = beat_times(design, [[1] * 5])
    assert given[0] - taken[0] == design.interface.latency


def test_each_part_gets_its_own_parameters():
    a, b, c = (rw.parameter(name, (2,), 0, 3) for name in ("z", "y", "x"))
    start = rw.program(rw.tokens + a[1], vocab="0..3", max_len=2)
    program = rw.loop(
        start, lambda x: x + b[0], times=2, state="0..15", result=lambda x: x * c[1] + a[0]
    )
    values = {"z": np.array([3, 1]), "y": np.array([2, 0]), "x": np.array([0, 2])}
    again = ParameterLoad(values | {"y": np.array([1, 3])})
    outcomes = simulated(program, [[0], ParameterLoad(values), *[[0, 1]] * 9, again, [0]])
    assert [o.values for o in outcomes] == [None, *[[13, 15]] * 9, [9]]


def test_the_parts_share_one_budget_of_multipliers():
    def square(x):
        return x * (x + 1) % 256

    start = rw.program(square(rw.tokens), vocab="0..255", max_len=2)
    program = rw.loop(start, lambda x: x * LAYERS["next"](x) % 256, times=2, result=square)
    for budget in (0, 1, 2):
        circuit = rw.compile(program, rw.Hardware(multipliers=budget))
        assert circuit.estimate.dsps == circuit.interface.hardware.multipliers == budget


def test_a_loop_needs_flow_control():
    with pytest.raises(rw.RaspwireError, match="must stall its input"):
        rw.compile(countdown(), rw.Hardware(lanes="all", flow_control=False))


@pytest.mark.parametrize("lanes", [1, "all"])
def test_what_the_layer_makes_constant_is_not_stored(lanes):
    start = rw.program(rw.Vector([rw.tokens] * 3), vocab="-4..3", max_len=2)
    shift = rw.loop(start, lambda x: rw.Vector([x[1], -3, x[0]]), times=2)
    assert compile_design(shift, rw.Hardware()).controller.stored_bits == 6
    assert simulated(shift, [[1, -4]], lanes=lanes) == [Outcome("ok", [(-3, -3, 1), (-3, -3, -4)])]
    fill = rw.loop(digits(), lambda x: 7, times=2)
    assert simulated(fill, [[1, 2]], lanes=lanes) == [Outcome("ok", [7, 7])]
