import enum
import functools
import math
import operator
import random

import numpy as np
import pytest
from tracr.rasp import rasp

import raspwire as rw
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.lower.tracing import floats
from support.circuits import assert_ir_is_right, count, design_of, kernels
from support.random_lambdas import draw, function_of, is_traced

x, i = rw.tokens, rw.indices


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 3300), marks=pytest.mark.slow)], ids=len
)
def test_drawn_functions_agree_with_their_tables_on_every_argument(seeds, monkeypatch):
    monkeypatch.setattr("raspwire.compiler.lower.tracing.samples.agrees", lambda *_: True)
    traced = 0
    for source, *kinds in map(draw, seeds):
        print(source, kinds)
        traced += is_traced(function_of(source), *kinds)
    assert traced >= 2 / 3 * len(seeds)  # Of the rest, most raise on every argument.


class Offset:
    def __call__(self, a, b):
        return self.by(a) - b

    def by(self, a, step=3):
        return a + step


def evens(a):
    for step in range(3):
        if (a + step) % 2 == 0:
            yield a + step


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda a, b: a if type(a) is int else -b, "any number"),
        (lambda a, b: a is True or isinstance(b, float), "any number"),
        (lambda a, b: b if a is None else a + b, "optional"),
        (lambda a, b: int(a / 3) == b, "int"),
        (lambda a, b: a / b < 0.1, "int"),
        (lambda a, b: a * 0.1 + b * 0.1 == 0.3, "int"),
        (lambda a, b: a / 2 == b / 2, "huge"),
        (lambda a, b: a + b, "tenth"),
        (lambda a, b: (a, b) <= (b, a), "tuple"),
        (lambda a, b: a.lower() == b.lower() or len(a) > 1, "string"),
        (lambda a, b: sum(evens(a)) - b, "int"),
        (Offset(), "int"),
        (functools.partial(Offset().by), "half"),
        (operator.floordiv, "int"),
        (rasp.Comparison.LEQ, "anything"),
    ],
)
def test_these_are_traced(function, kind):
    assert is_traced(function, kind, kind)


def handled(a, b):
    try:
        return a // b
    except ZeroDivisionError:
        return 0


class Level(enum.IntEnum):
    LOW = 1


@pytest.mark.parametrize(
    "function",
    [
        handled,
        lambda a, b: a is b,
        lambda a, b: id(a) > b,
        lambda a, b: eval("a + b") if a == 3 else 0,
        lambda a, b: math.copysign(1, -(a / 2)),
        lambda a, b: str(a * 0.0) + "x",
        lambda a, b: a * math.inf > b,
        lambda a, b: np.int8(10) * a,
        lambda a, b: Level(a) + b,
    ],
)
def test_these_keep_their_tables(function):
    assert not is_traced(function)


def test_no_term_reaches_the_users_objects():
    seen, last = [], None

    def remember(a, b):
        nonlocal last
        last = a

    assert not is_traced(lambda a, b: seen.append(a))
    assert not is_traced(remember)
    assert (seen, last) == ([], None)


def test_a_function_that_does_not_repeat_itself_is_not_traced():
    generator = random.Random(0)
    assert not is_traced(lambda a, b: a + generator.randrange(9))


def test_samples_catch_a_wrong_rule(monkeypatch):
    monkeypatch.setattr(floats, "is_unrounded", lambda number: True)
    assert not is_traced(lambda a, b: a * 0.1 + b * 0.7)


def _id(output):
    return design_of(output, "0..999", 1000).interface.design_id


@pytest.mark.parametrize(
    ("predicate", "selector"),
    [
        (lambda k, q: q == k + 1, rw.key(i) + 1 == i),
        (lambda k, q: 0 < q - k <= 4, (rw.key(i) < i) & (i - rw.key(i) <= 4)),
        (lambda k, q: abs(k - q) < 3, (rw.key(i) - i > -3) & (rw.key(i) - i < 3)),
        (lambda k, q: k in (q - 1, q - 2), (rw.key(i) < i) & (i - rw.key(i) <= 2)),
        (lambda k, q: not k > q, rw.key(i) <= i),
    ],
)
def test_a_predicate_is_the_circuit_of_its_operators(predicate, selector):
    totals = (rw.aggregate(s, x, reduction="sum") for s in (rw.select(i, i, predicate), selector))
    traced, written = map(_id, totals)
    assert traced == written


def test_the_parts_of_a_tuple_reach_the_kernels():
    pair = rw.map(lambda token, at: (token, at), x, i)
    earlier = rw.select(pair, pair, lambda k, q: (k[0] == 1 or k[0] == 5) and k[1] <= q[1])
    assert kernels(design_of(rw.selector_width(earlier), max_len=600)) == {"scan": 1}
    rank = rw.selector_width(rw.select(pair, pair, lambda k, q: k < q))
    design = design_of(rw.aggregate(rw.select(rank, i, "=="), x), "0..99", 8)
    assert "reduce" not in kernels(design)
    assert_ir_is_right(design)


def test_a_failure_counts_only_on_its_branch_and_at_selected_pairs():
    share = rw.map(lambda a, b: 900 // (a - b) if a > 0 else 1 // (b - 3), rw.key(x), x)
    design = design_of(rw.aggregate(rw.key(i) < i, share, reduction="sum"), "0..9", 4)
    assert count(design, WordOp.TABLE) == 0
    assert_ir_is_right(design, 200)


def test_a_table_stays_where_it_is_smaller():
    design = design_of(rw.map(lambda a: a * a * a % 97 > 40, x), "0..299")
    assert count(design, WordOp.MUL) == 0
    assert_ir_is_right(design)


def test_tables_serve_where_a_trace_would_make_a_later_one_too_large():
    spread = rw.map(lambda a, b: a * 100_003 + b, x, i)
    assert_ir_is_right(design_of(rw.map(lambda a: f"{a}"[-1], spread), "0..89", 90), 4)


def _tracr_programs():
    tokens, indices = rasp.tokens, rasp.indices
    before = rasp.Aggregate(rasp.Select(indices, indices, lambda k, q: q == k + 1), tokens)
    pair = rasp.SequenceMap(lambda token, at: (token, at), tokens, indices)
    window = rasp.Select(pair, pair, lambda k, q: k[0] == q[0] and 0 <= q[1] - k[1] < 4)
    return {
        "shift": before,
        "window": rasp.SelectorWidth(window),
        "piecewise": rasp.SequenceMap(
            lambda a, b: a - b if a > b else 2 * b if b < 100 else min(a, 500), tokens, indices
        ),
        "piecewise after a shift": rasp.Map(lambda a: a // 2 if a % 2 else 3 * a + 1, before),
    }


@pytest.mark.parametrize("name", _tracr_programs())
def test_tracr_programs_are_small_at_real_lengths(name):
    expression = _tracr_programs()[name]
    circuit = rw.compile(rw.program(rw.from_tracr(expression), vocab="0..999", max_len=1000))
    estimate = circuit.design.estimate
    assert estimate.luts <= 400
    assert estimate.brams == 0
    generator = random.Random(0)
    frames = [generator.choices([0, 7, 99, 500, 998, 999], k=size) for size in (1, 2, 130)]
    simulated = rw.simulate(circuit, frames, simulator="icarus")
    assert simulated.outputs == [expression(frame) for frame in frames]
    assert simulated.ok
