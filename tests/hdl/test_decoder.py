from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.compiler.graph.program import FLAGGED, Outcome
from raspwire.compiler.interface.ports import Interface
from raspwire.sim.core.random_inputs import random_values
from raspwire.sim.core.verify import ParameterLoad
from support.feedback import beat_times, simulated

PAST = rw.key(rw.indices) <= rw.indices


def back(distance, x):
    return rw.aggregate(rw.select(rw.indices, rw.indices - distance, "=="), x)


def fibonacci(steps=5):
    """Stops at a multiple of 5, and is flagged if it must go on from a number over 20."""
    prompt = rw.program(rw.tokens, vocab="0..20", min_len=2, max_len=3)
    return rw.generate(prompt, lambda x: x + back(1, x), steps=steps, until=lambda x: x % 5 == 0)


@pytest.mark.parametrize(
    "hardware",
    [{}, {"fold": 2}, {"fold": 7}, {"optimise": False}, {"family": "ice40", "clock_mhz": 5}],
    ids=str,
)
def test_stops_limits_and_bad_prompts(hardware):
    cases = [
        ([1, 1], Outcome("ok", [2, 3, 5])),
        ([1, 1, 1, 1] * 9, FLAGGED),
        ([2, 1], Outcome("limit", [3, 4, 7, 11, 18])),
        ([21, 1], FLAGGED),
        ([1, 3], Outcome("limit", [4, 7, 11, 18, 29])),  # The last token is not fed back.
        ([1], FLAGGED),
        ([9, 20, 20], Outcome("ok", [40])),  # Nor is a stop, and nor is what a prompt predicts.
        ([11, 11], FLAGGED),
        ([1, 0], Outcome("ok", [1, 1, 2, 3, 5])),
    ]
    frames, expected = zip(*cases, strict=True)
    assert simulated(fibonacci(), frames, **hardware) == list(expected)


def test_one_step():
    assert simulated(fibonacci(1), [[1, 1], [2, 3]]) == [Outcome("limit", [2]), Outcome("ok", [5])]


@pytest.mark.parametrize("fold", [1, 2, 5])
def test_the_interface_gives_the_true_timing(fold):
    design = compile_design(fibonacci(), rw.Hardware(fold=fold))
    interface = design.interface
    taken, given = beat_times(design, [[2, 1]])
    assert {late - early for early, late in pairwise(given)} == {interface.clocks_per_step}
    assert given[0] - taken[-1] == interface.latency
    assert Interface.from_json(interface.to_json()) == interface


def test_a_failure_in_a_step_flags_only_its_frame():
    prompt = rw.program(rw.tokens, vocab="0..12", max_len=2)
    program = rw.generate(prompt, lambda x: 12 // x - 2, steps=3)
    outcomes = simulated(program, [[6], [0, 2], [2]])
    assert outcomes == [FLAGGED, FLAGGED, Outcome("limit", [4, 1, 10])]


def test_an_encoder_looks_ahead_and_the_decoder_attends_to_it():
    rank = rw.selector_width(rw.select(rw.tokens, rw.tokens, ">"))
    encoder = rw.program(rw.Vector([True, rank, rw.tokens]), vocab="abcde", max_len=4)

    def step(token):
        is_encoded, rank, letter = token
        wanted = rw.selector_width(PAST & ~rw.key(is_encoded))
        cross = PAST & rw.key(is_encoded) & (rw.key(rank) == wanted)
        return rw.Vector([False, 0, rw.aggregate(cross, letter, "$", reduction="leftmost")])

    program = rw.generate(
        encoder,
        step,
        steps=5,
        state=[[False, True], range(4), "abcde"],
        until=lambda token: token[2] == "$",
        result=lambda token: token[2],
    )
    outcomes = simulated(program, ["bdac", "e", "abcdea", "ae", *random_values(program, 10, 0)])
    assert [o.values and "".join(o.values) for o in outcomes[:4]] == ["dcba$", "e$", None, "ea$"]


@pytest.mark.parametrize(
    ("vocab", "step"),
    [
        ([-7, 2, 9], lambda x: x + rw.where(rw.indices % 2, -7, 7)),
        ("-4..3", lambda x: x / 2 - 1),
        ([0.5, 1, 2], lambda x: rw.aggregate(PAST, x)),
        ("0..3", lambda x: rw.where(x == 3, "no", x + rw.indices)),
        (["a", 1, None], lambda x: rw.lookup({"a": 1.0, 1: None, None: "b"}, x)),
        ([(0, 1), (1, 1)], lambda x: rw.map(lambda pair: pair[::-1], x)),
    ],
)
def test_tokens_of_every_kind_are_fed_back_or_flagged(vocab, step):
    program = rw.generate(rw.program(rw.tokens, vocab=vocab, max_len=2), step, steps=3)
    outcomes = simulated(program, random_values(program, 30, 0), "amaranth")
    assert {outcome.status for outcome in outcomes} == {"limit", "error"}


def test_a_load_waits_for_generation_to_end():
    offset, gain = rw.parameter("offset", (), 0, 3), rw.parameter("gain", (), 0, 1, frac_bits=1)
    prompt = rw.program(rw.tokens + offset, vocab="0..3", max_len=2)
    program = rw.generate(
        prompt, lambda x: x * gain, steps=3, state=[Fraction(n, 4) for n in range(25)]
    )
    first, second = (
        ParameterLoad({"offset": np.array(offset), "gain": np.array(gain)})
        for offset, gain in ((1, 1), (3, 2))
    )
    outcomes = simulated(program, [[1], first, [3], [0, 1], second, [3]])
    assert [o.values for o in outcomes] == [None, [2, 1, 0.5], [1, 0.5, 0.25], [6, 6, 6]]


def test_the_design_covers_every_part():
    designs = [compile_design(fibonacci(steps), rw.Hardware()) for steps in (5, 6)]
    assert len({design.interface.design_id for design in designs}) == 2
    parts = designs[0].pipelines
    assert designs[0].estimate.luts > sum(part.estimate.luts for part in parts)
    assert all(part.dump() in designs[0].dump() for part in parts)


def test_all_lanes_cannot_generate():
    with pytest.raises(rw.RaspwireError, match="one token at a time"):
        rw.compile(fibonacci(), rw.Hardware(lanes="all"))
