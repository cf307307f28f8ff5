import math
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.program import FLAGGED
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import evaluate, node_values, parameter_values
from support.sops import typed, values

PREFIX = rw.select(rw.indices, rw.indices, "<=")


def test_frames_outside_the_problem_are_flagged_and_their_neighbours_are_not():
    program = rw.program(rw.tokens + 1, vocab="0..3", min_len=2, max_len=3)
    frames = [[], [1], [1, 2], [1, 4], [3, 0], ["a", 1], [0] * 4, [None] * 3]
    outcomes = evaluate(program, frames)
    assert [outcome.values for outcome in outcomes] == [None, None, [2, 3], None, [4, 1]] + [
        None
    ] * 3
    assert outcomes[0] == FLAGGED
    assert evaluate(program, []) == []


def test_a_token_becomes_the_member_that_it_equals():
    assert typed(values(rw.tokens, [True, 2.0], range(3))) == typed([1, 2])
    assert typed(values(rw.tokens, [1], Vocabulary(range(9), denominator=4))) == typed(
        [Fraction(1)]
    )


def test_rows_of_the_wrong_shape_are_flagged():
    program = rw.program(rw.features(2).sum(), vocab="0..3", max_len=1)
    outcomes = evaluate(program, [[(1, 2)], [(1,)], [1], [(1, 9)]])
    assert [outcome.values for outcome in outcomes] == [[3], None, None, None]


def test_a_mean_of_means_outgrows_int64_and_stays_exact():
    frame = [position * 7 % 11 for position in range(100)]

    def means(numbers):
        return [Fraction(total) / count for count, total in enumerate(accumulate(numbers), 1)]

    result = values(rw.aggregate(PREFIX, rw.aggregate(PREFIX, rw.tokens)), frame)
    assert result == means(means(frame))
    assert result[-1].denominator > 2**64


def test_a_value_fails_only_where_it_is_selected_and_a_selector_anywhere():
    inverse = 1 / (rw.key(rw.indices) - rw.indices)
    earlier = rw.key(rw.indices) < rw.indices
    assert values(rw.aggregate(earlier, inverse, reduction="sum"), [0, 0]) == [0, -1]
    assert values(rw.aggregate(PREFIX, inverse, reduction="sum"), [0, 0]) is None
    assert values(rw.selector_width(earlier & (inverse < 0)), [0, 0]) is None


def test_strict_kinds():
    def strictly(output, frame):
        program = replace(rw.program(output, vocab="0..3", max_len=4), strict_kinds=True)
        return evaluate(program, [frame])[0].values

    mixture = rw.where(rw.tokens > 0, "a", 0)
    assert strictly(mixture, [1, 2]) == ["a", "a"]
    assert strictly(mixture == 0, [1, 0]) is None
    mean = rw.aggregate(True, rw.where(rw.tokens > 0, True, 0))
    assert strictly(mean, [1]) == [True]
    assert strictly(mean, [1, 0]) == [Fraction(1, 2)] * 2
    assert strictly(mean, [1, 1]) is None


def test_a_function_is_called_once_for_each_combination_in_a_batch():
    calls = []
    output = rw.map(lambda *pair: calls.append(pair), rw.tokens, rw.indices % 2)
    evaluate(rw.program(output, vocab="abc", max_len=4), [list("abab"), list("aaaa")] * 500)
    assert sorted(calls) == [("a", 0), ("a", 1), ("b", 1)]


def test_a_function_of_positions_is_not_called_again_for_each_frame():
    calls = []
    selector = rw.select(rw.indices, rw.indices, lambda k, q: calls.append(k) or k == q - 1)
    program = rw.program(rw.aggregate(selector, rw.tokens), vocab="0..9", max_len=150)
    outcomes = evaluate(program, [[token] * 150 for token in range(10)] * 3)
    assert [outcome.values for outcome in outcomes] == [[0] + [t] * 149 for t in range(10)] * 3
    assert len(calls) == 150**2


def test_thousands_of_layers_need_no_recursion():
    sop = rw.tokens
    for _ in range(1500):
        sop = rw.aggregate(PREFIX, sop + 1, reduction="max")
    assert values(sop, [2, 0, 5]) == [1502, 1502, 1505]


def test_a_long_frame():
    frame = np.random.default_rng(0).integers(0, 20, 3000).tolist()
    rank = rw.selector_width(
        rw.select(rw.tokens * 3000 + rw.indices, rw.tokens * 3000 + rw.indices, "<")
    )
    assert values(rw.aggregate(rw.select(rank, rw.indices, "=="), rw.tokens), frame) == sorted(
        frame
    )


def test_too_many_pairs_are_refused_but_a_broadcast_is_not():
    frame = [1] * 200_000
    with pytest.raises(LimitError, match="a frame of 200000 tokens"):
        values(rw.aggregate(PREFIX, rw.key(rw.tokens) * rw.indices, reduction="sum"), frame)
    assert values(rw.aggregate(True, rw.tokens, reduction="sum"), frame) == [200_000] * 200_000


def squared(times):
    sop = rw.tokens
    for _ in range(times):
        sop = sop * sop
    return sop


@pytest.mark.parametrize(
    "output",
    [rw.tokens ** (9**9), squared(60), "ab" * rw.tokens**12],
    ids=["power", "square", "string"],
)
def test_absurd_values_are_refused_with_their_line(output):
    with pytest.raises(LimitError, match="grows past the limit") as raised:
        values(output, [9])
    assert raised.value.location.file == __file__


def test_node_values_include_selectors():
    same = rw.select(rw.tokens, rw.tokens, "==") & PREFIX
    program = rw.program(rw.selector_width(same), vocab="ab", max_len=3)
    width, selector = node_values(program, "aba", [program.output, program.output.args[0]])
    assert width == [1, 1, 2]
    assert selector == [[True, False, False], [False, True, False], [True, False, True]]
    with pytest.raises(rw.RaspwireError, match="does not accept"):
        node_values(program, "abc", [program.output])


SCALED = rw.program(rw.parameter("w", (2,), -1, 1, frac_bits=2)[rw.tokens], vocab="0..1", max_len=2)


def test_parameters_are_rounded_and_needed():
    loaded = parameter_values(SCALED, {"w": np.array([0.375, -0.375], np.float32), "other": 0})
    assert loaded["w"].tolist() == [2, -1]
    assert evaluate(SCALED, [[1, 0]], loaded)[0].values == [Fraction(-1, 4), Fraction(1, 2)]
    assert evaluate(SCALED, [[1, 0]]) == [FLAGGED]


def test_parameters_go_through_the_encoder():
    program = replace(SCALED, encode_parameters=lambda arrays: {"w": -arrays["v"]})
    assert parameter_values(program, {"v": np.array([1, 0])})["w"].tolist() == [-4, 0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"v": [0, 0]}, r"no array 'w' among \['v'\]"),
        ({"w": [[0, 0]]}, r"has shape \(1, 2\)"),
        ({"w": [0, 1.2]}, r"w\[1\] is 1.2, outside -1..1"),
        ({"w": [math.nan, 0]}, "finite number"),
        ({"w": ["a", 0]}, "finite number"),
    ],
)
def test_bad_parameter_arrays(arrays, message):
    with pytest.raises(rw.RaspwireError, match=message):
        parameter_values(SCALED, arrays)
