"""Sorting the keys against going through all pairs, which is the general case."""

import random
from fractions import Fraction
from pathlib import Path

import pytest

import raspwire as rw
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import batch, evaluate, sorted_keys
from raspwire.compiler.reference.plan import PairLayer
from support.sops import typed, values

JOBS = Path(__file__).parents[3] / "benchmarks" / "jobs"
TOKEN, INDEX, LENGTH = Node(Op.TOKEN), Node(Op.INDEX), Node(Op.LENGTH)
EARLIER = rw.select(rw.indices, rw.indices, "<")
FUNCTIONS = [lambda k, q: k == q, lambda k, q: (k + q) % 3, lambda k, q: q // k, max]


def const(atom):
    return Node(Op.CONST, attr=atom)


class Draw:
    """Programs of a few layers, whose selectors mix every kind of test."""

    def __init__(self, generator):
        self.random = generator
        rising = Node(Op.FLOOR, Node(Op.DIV, INDEX, const(3)))
        everywhere = Node(Op.AGGREGATE, const(True), Node(Op.KEY, TOKEN), INDEX, attr=Reduction.MAX)
        self.numbers = [TOKEN, INDEX, TOKEN, INDEX, LENGTH, const(2), rising, everywhere]
        self.numbers += [Node(Op.SUB, LENGTH, INDEX), Node(Op.ADD, INDEX, const(-3))]
        self.numbers += [Node(Op.MOD, TOKEN, const(3)), Node(Op.MUL, TOKEN, const(2**61))]
        self.numbers += [Node(Op.DIV, TOKEN, Node(Op.ADD, INDEX, const(1)))]
        self.numbers += [Node(Op.LT, TOKEN, const(3)), Node(Op.DIV, INDEX, const(2))]
        tables = ["abcabcab", (1, True, Fraction(1), 2, 2, 0, 1, "a"), (*range(7), None)]
        tables += [tuple((n % 2, "ab"[n // 4]) for n in range(8)), ((), (1,), ("a",), 1) * 2]
        self.others = [Node(Op.LOOKUP, TOKEN, attr=table) for table in tables]

    def sop(self):
        if self.random.random() < 0.08:
            return self.random.choice(self.others)
        return self.random.choice(self.numbers[-2:] if self.random.random() < 0.2 else self.numbers)

    def key(self, sop=None):
        key = Node(Op.KEY, sop or self.sop())
        if self.random.random() < 0.05:
            return Node(Op.DIV, const(6), Node(Op.SUB, key, const(7)))  # fails for one token
        return key

    def term(self, depth):
        op = self.random.choice([Op.ADD, Op.SUB, Op.SUB, Op.MUL, Op.IF, Op.LT, None])
        if depth == 0 or op is None:
            return self.random.choice([self.key, self.sop])()
        if op is Op.MUL:
            return Node(
                op, const(self.random.choice([-1, 2, Fraction(1, 2)])), self.term(depth - 1)
            )
        first = self.selector(0) if op is Op.IF else self.key()
        return Node(op, first, *(self.term(depth - 1) for _ in range(1 + (op is Op.IF))))

    def selector(self, depth):
        choice = self.random.choice
        if depth:
            op = choice([Op.AND, Op.AND, Op.AND, Op.OR, Op.OR, Op.NOT, Op.IF, Op.EQ])
            parts = range({Op.NOT: 1, Op.IF: 3}.get(op, 2))
            return Node(op, *(self.selector(self.random.randrange(depth)) for _ in parts))
        op, sop = choice([Op.EQ, Op.LT, Op.LE]), self.sop()
        match choice(["same", "same", "two", "two", "key", "query", "sum", "call", "product"]):
            case "same" | "two" as kind:
                sides = [self.key(sop), sop if kind == "same" else self.sop()]
                return Node(op, *self.random.sample(sides, 2))
            case "key":
                return choice([self.key(), Node(op, self.key(), const(3))])
            case "query":
                return sop
            case "sum":
                return Node(op, self.term(2), self.term(1))
            case "call":
                return Node(Op.CALL, self.key(), sop, attr=choice(FUNCTIONS))
        return Node(op, Node(Op.MUL, self.key(), sop), self.key())

    def value(self):
        """One that reads the query is a near miss."""
        return self.key() if self.random.random() < 0.8 else self.term(self.random.randrange(2))

    def program(self):
        for _ in range(self.random.randint(1, 3)):
            selector = self.selector(self.random.randint(0, 3))
            for reduction in self.random.sample([*Reduction, None], 2):
                value = self.value()
                score = [self.value()] if reduction is Reduction.ARGMAX else []
                self.numbers.append(
                    Node(Op.AGGREGATE, selector, value, self.sop(), *score, attr=reduction)
                    if reduction
                    else Node(Op.WIDTH, selector)
                )
        output = Node(Op.PACK, *self.numbers[-2:])
        problem = Problem(Vocabulary(range(8)), 40)
        return Program(output, problem, strict_kinds=self.random.random() < 0.3)


def outputs(program, frames):
    return typed([outcome.values for outcome in evaluate(program, frames)])


@pytest.mark.parametrize(
    ("seed", "programs"), [(0, 150), (1, 150), pytest.param(2, 2000, marks=pytest.mark.slow)]
)
def test_random_programs_agree_with_the_general_case(seed, programs, monkeypatch):
    monkeypatch.setattr(PairLayer, "operations", lambda layer, length: 1 << 26)
    if seed == 1:
        monkeypatch.setattr(sorted_keys, "_SHORT_SPAN", 2)
        monkeypatch.setattr(sorted_keys, "_MOST_PARTS", 1)
        monkeypatch.setattr(sorted_keys, "_HELD_ELEMENTS", 2000)
    sorted_layers = []
    run_sorted = batch.FrameBatch._run_sorted
    monkeypatch.setattr(
        batch.FrameBatch, "_run_sorted", lambda *given: sorted_layers.append(run_sorted(*given))
    )
    generator, flagged = random.Random(seed), []
    for _ in range(programs):
        program = Draw(generator).program()
        # The tokens from 7 up make operations fail, or are not in the vocabulary.
        frames = [
            generator.choices(range(most), k=length)
            for length in (generator.choice([1, 2, 5]), generator.choice([16, 23, 37]))
            for most in (2, 7, 7, generator.choice([8, 9]))
        ]
        monkeypatch.setattr(batch, "LONG_FRAME", 1000)
        try:
            expected = outputs(program, frames)
        except LimitError:  # A string was repeated 2^61 times.
            continue
        monkeypatch.setattr(batch, "LONG_FRAME", 1)
        assert outputs(program, frames) == expected
        flagged += [row == typed(None) for row in expected]
    assert len(sorted_layers) > 1.5 * programs
    assert 0.1 < sum(flagged) / len(flagged) < 0.6


@pytest.fixture
def no_pairs(monkeypatch):
    """The general case may serve only what is the same for every query."""
    run_layer = batch.FrameBatch._run_layer

    def checked(frames, layer):
        assert not layer.square
        run_layer(frames, layer)

    monkeypatch.setattr(batch.FrameBatch, "_run_layer", checked)


@pytest.mark.parametrize("job", sorted(path.stem for path in JOBS.glob("*.rasp")))
def test_the_packet_sized_jobs_need_no_pairs(job, monkeypatch, request):
    program = rw.load(JOBS / f"{job}.rasp", max_len=1500)
    generator = random.Random(job)
    frames = [generator.choices([10, 17, 34, 40, 41, 44, 69, 92, 200], k=1500) for _ in range(2)]
    with monkeypatch.context() as general:
        general.setattr(batch, "LONG_FRAME", 2000)
        expected = outputs(program, frames)
    request.getfixturevalue("no_pairs")
    assert outputs(program, frames) == expected


@pytest.mark.parametrize(
    ("selector", "holds"),
    [
        (rw.select(rw.tokens, rw.tokens, "<") & EARLIER, lambda k, q, a, b: a < b and k < q),
        (abs(rw.key(rw.indices) - rw.indices) <= 70, lambda k, q, a, b: abs(k - q) <= 70),
        (
            rw.select(rw.tokens % 3, rw.tokens % 3, "==") & ~rw.select(rw.tokens, -rw.tokens, "=="),
            lambda k, q, a, b: a % 3 == b % 3 and a != -b,
        ),
        (
            rw.select(rw.tokens, rw.tokens, lambda a, b: a * b > 50) | EARLIER,
            lambda k, q, a, b: a * b > 50 or k < q,
        ),
    ],
    ids=["two orders", "a window", "two keys", "a function"],
)
def test_a_frame_far_past_the_limit_on_pairs(selector, holds, no_pairs):
    frame = random.Random(0).choices(range(-20, 21), k=140_001)
    sums = values(rw.aggregate(selector, rw.indices, reduction="sum"), frame)
    for query in (0, 77_777, 140_000):
        keys = (key for key, token in enumerate(frame) if holds(key, query, token, frame[query]))
        assert sums[query] == sum(keys)


@pytest.mark.parametrize(("query", "stranger"), [(1, "a"), ("a", 1), (1, None), ("a", (1,))])
def test_one_key_that_has_no_order_flags_its_frame_alone(query, stranger, no_pairs):
    queries = rw.map(lambda index: query, rw.indices)
    smaller = rw.selector_width(rw.select(rw.tokens, queries, "<="))
    program = rw.program(smaller, vocab=[query, stranger], max_len=2000)
    outcomes = evaluate(program, [[query] * 1999 + [last] for last in (stranger, query)])
    assert [outcome.values for outcome in outcomes] == [None, [2000] * 2000]


def test_what_needs_all_its_pairs_is_refused_before_any_is_computed(no_pairs):
    sop = rw.tokens
    for _ in range(9):
        sop = rw.selector_width(rw.key(rw.indices + sop) * rw.indices < 1000)
    with pytest.raises(LimitError, match="a frame of 30000 tokens"):
        values(sop, [1] * 30_000)
