from itertools import product

import numpy as np
import pytest

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.interpreter import evaluate
from raspwire.compiler.ir.keys import at_key
from raspwire.compiler.ir.tables import tabulated
from raspwire.compiler.ir.text import dump
from raspwire.compiler.ir.verifier import verify_module
from raspwire.compiler.ir.words import Check, Module, WordOp


@pytest.fixture
def b():
    return Builder(Problem(Vocabulary(range(4)), max_len=10))


def parameter(b, number, low, high):
    return b.make(WordOp.PARAMETER, attr=number, within=(low, high))


def value(word, *parameters):
    return evaluate([word], 1, parameters=parameters)[word].item()


def test_equal_sums_are_one_word(b):
    x, y = parameter(b, 0, 0, 999), parameter(b, 1, 0, 999)
    assert b.sub(b.add(x, y, 3), y) is b.add(3, x)
    assert b.sub(x, x) is b.false


def test_comparisons_have_one_form(b):
    x, y = parameter(b, 0, 0, 999), parameter(b, 1, 0, 999)
    assert b.any([b.less(x, y), b.equal(y, x)]) is b.at_most(x, y) is b.not_(b.less(y, x))
    assert b.all([b.less(x, y), b.less(y, x)]) is b.false
    assert b.equal(b.scale(x, 2), 7) is b.false


@pytest.mark.parametrize(("factor", "low", "high"), [(3, -4, 7), (-2, None, 3), (-3, 1, None)])
def test_an_interval_of_a_multiple_rounds_inwards(b, factor, low, high):
    test = b.between(b.linear([(parameter(b, 0, -9, 9), factor)], 1), low, high)
    for x in range(-9, 10):
        inside = (low is None or low <= factor * x + 1) and (high is None or factor * x + 1 <= high)
        assert value(test, x) == inside


def test_positions_lie_below_the_length(b):
    mirrored = b.sub(b.sub(b.length, 1), b.index)
    assert (mirrored.low, mirrored.high) == (0, 9)
    assert b.less(b.index, b.length) is b.true


def test_a_choice_keeps_what_its_test_implies(b):
    x, y = parameter(b, 0, -5000, 3000), parameter(b, 1, 100, 4000)
    larger, smaller = b.maximum(x, y), b.minimum(x, y)
    assert (larger.low, larger.high, smaller.low, smaller.high) == (100, 4000, -5000, 3000)


def test_a_function_of_one_small_word_has_its_exact_range(b):
    x = parameter(b, 0, 0, 10)
    hump = b.mul(x, b.sub(10, x))
    assert (hump.low, hump.high) == (0, 25)


def test_division_floors_and_unpacks(b):
    x, y = parameter(b, 0, -900, 900), parameter(b, 1, 0, 7)
    packed = b.linear([(x, 8), (y, 1)])
    assert (b.div(packed, 8), b.rem(packed, 8)) == (x, y)
    assert (value(b.div(x, 7), -8), value(b.rem(b.add(x, 30), 7), -38)) == (-2, 6)


def test_a_word_over_the_limit_is_refused(b):
    x = parameter(b, 0, 0, 1 << 200)
    with pytest.raises(LimitError, match="over the limit of 256"):
        b.mul(x, x)


@pytest.mark.parametrize(
    ("function", "has_table"),
    [
        (lambda p, q: 3 * p - 5 * q + 1, False),
        (lambda p, q: int(p < q), False),
        (lambda p, q: int(p == q + 1), False),
        (lambda p, q: (p - q) % 3, True),
        (lambda p, q: p * q % 5, True),
        (lambda p, q: p * p + q, True),
    ],
)
def test_arithmetic_is_found_in_a_table(b, function, has_table):
    x, y = parameter(b, 0, -2, 4), parameter(b, 1, 1, 5)
    entries = np.array([[function(p, q) for q in range(1, 6)] for p in range(-2, 5)], dtype=object)
    word = tabulated(b, [x, y], entries)
    assert all(value(word, p, q) == function(p, q) for p, q in product(range(-2, 5), range(1, 6)))
    assert ("table" in dump(Module((word,), Integers(word.low, word.high), ()))) == has_table


def test_the_dump_shows_ranges_and_checks(b):
    mirrored = b.sub(b.length, b.index)
    module = Module((mirrored,), Integers(1, 10), (Check(b.equal(b.index, 3), "at three", None),))
    assert dump(module).splitlines() == [
        "%0: 0..9 = index",
        "%1: 1..10 = length",
        "%2: 1..10 = -1*%0 + 1*%1",
        "%3: 0..1 = equals[3] %0",
        "check not %3  # at three",
        "result %2",
    ]


def test_the_verifier_finds_what_a_pass_could_break(b):
    faults = {
        "a pair escapes": at_key(b, b.index),
        "takes a word for a bit": b.make(WordOp.AND, b.length, parameter(b, 0, 0, 999)),
        "may divide by zero": b.make(WordOp.DIV, b.length, b.index, attr=(0, 10)),
        "does not fit": parameter(b, 1, 0, 999),
    }
    for message, word in faults.items():
        with pytest.raises(AssertionError, match=message):
            verify_module(Module((word,), Integers(0, 15), ()))
