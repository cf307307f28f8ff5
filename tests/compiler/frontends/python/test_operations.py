import operator
from fractions import Fraction

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.graph.nodes import Op
from support.sops import typed, values

FRAME = [3, -7, 2, 2, -1]
PREFIX = rw.select(rw.indices, rw.indices, "<=")
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


@pytest.mark.parametrize("name", [*ARITHMETIC, *COMPARISONS.values()])
def test_operators_follow_python(name):
    apply = getattr(operator, name)
    exact = [Fraction(token) for token in FRAME]
    assert values(apply(rw.tokens, 2), FRAME) == [apply(x, 2) for x in exact]
    assert values(apply(np.int64(2), rw.tokens), FRAME) == [apply(Fraction(2), x) for x in exact]
    assert values(apply(rw.Vector([0, rw.tokens]), 2)[1], FRAME) == [apply(x, 2) for x in exact]
    assert values(apply(rw.tokens, rw.Vector([2]))[0], FRAME) == [apply(x, 2) for x in exact]


@pytest.mark.filterwarnings("ignore:. is logical")
def test_unary_and_logical_operators():
    t = rw.tokens
    output = rw.Vector(
        [-t, abs(t), ~t, t & 2, 0 | t, round(t / 2), rw.round(t / 6), rw.floor(t / 2)]
    )
    assert typed(values(output, [-3, 0])) == typed(
        [(3, 3, False, True, True, -2, 0, -2), (0, 0, True, False, False, 0, 0, 0)]
    )


def test_decimal_constants_are_exact():
    assert values(rw.tokens * 0.1 == 0.3, [3]) == [True]


@pytest.mark.parametrize("name", COMPARISONS)
def test_select_puts_keys_first(name):
    holds = getattr(operator, COMPARISONS[name])
    expected = [sum(holds(key, query) for key in FRAME) for query in range(5)]
    for predicate in (name, holds, lambda k, q: [0] * holds(k, q)):
        assert (
            values(rw.selector_width(rw.select(rw.tokens, rw.indices, predicate)), FRAME)
            == expected
        )


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [
        ("mean", [9, 3, -2, Fraction(-2, 3), 0]),
        ("sum", [9, 3, -4, -2, 0]),
        ("max", [9, 3, 3, 3, 3]),
        ("min", [9, 3, -7, -7, -7]),
        ("leftmost", [9, 3, 3, 3, 3]),
        ("rightmost", [9, 3, -7, 2, 2]),
    ],
)
def test_reductions(reduction, expected):
    earlier = rw.key(rw.indices) < rw.indices
    assert values(rw.aggregate(earlier, rw.tokens, 9, reduction=reduction), FRAME) == expected


def test_argmax_finds_the_nearest_other_token_and_the_leftmost_of_a_tie():
    others = rw.select(rw.indices, rw.indices, "!=")
    closeness = -abs(rw.key(rw.tokens) - rw.tokens)
    nearest = rw.aggregate(others, rw.indices, reduction="argmax", score=closeness)
    assert values(nearest, FRAME) == [2, 4, 3, 2, 2]


def test_where_require_map_and_lookup():
    assert values(rw.where(rw.tokens > 0, "up", None), [1, 0]) == ["up", None]
    assert values(rw.require(rw.tokens > 0, rw.indices), [1, 2]) == [0, 1]
    assert values(rw.require(rw.tokens > 0, rw.indices), [1, 0]) is None
    assert values(rw.map(lambda v, x: f"{v}{x}", rw.Vector([rw.tokens, 1]), 0.5), [7]) == [
        "(7, 1)0.5"
    ]
    assert values(rw.map(int, rw.tokens / 2), [-3, 3]) == [-1, 1]
    assert values(rw.lookup("abc", rw.tokens), [0, -1]) == ["a", "c"]
    assert values(rw.lookup({1: 0.5}, rw.tokens), [1]) == [Fraction(1, 2)]
    assert values(rw.lookup([1, 2], rw.tokens), [2]) is None


def test_fixed_point():
    assert values(rw.fixed(rw.tokens / 8, 2) * 4, [1, -1, 3]) == [1, 0, 2]
    assert values(rw.fixed(rw.tokens / 8, 2, rounding="floor") * 4, [1, -1, 3]) == [0, -1, 1]
    assert values(rw.fixed(rw.tokens, 2, bits=4), [-2, 1]) == [-2, 1]
    assert values(rw.fixed(rw.tokens, 2, bits=4), [2]) is None


def test_vector_algebra_follows_numpy():
    generator = np.random.default_rng(0)
    rows, weights = generator.integers(-3, 4, (4, 3)), generator.integers(-2, 3, (3, 2))
    x = rw.features(3)
    for output, expected in [
        (x @ weights, rows @ weights),
        (weights.T @ x, rows @ weights),
        (x @ rw.Matrix(weights.T).T, rows @ weights),
        (np.arange(3) - x * [1, 2, 3], np.arange(3) - rows * [1, 2, 3]),
        (rw.Vector([*x[1:], x.dot(x)]), np.c_[rows[:, 1:], (rows * rows).sum(1)]),
        (rw.where(x > 0, x, 0), np.maximum(rows, 0)),
        (rw.aggregate(PREFIX, x, reduction="sum"), rows.cumsum(0)),
        (x[rw.indices % 3], rows[range(4), [0, 1, 2, 0]]),
    ]:
        assert np.array_equal(values(output, rows), expected)


def test_parameters_of_each_shape():
    table = rw.parameter("table", (3, 2), -4, 4)
    bias, gain = rw.parameter("bias", (2,), 0, 9), rw.parameter("gain", (), 0, 1, frac_bits=1)
    arrays = {"table": [[1, 2], [3, 4], [-4, 0]], "bias": [5, 6], "gain": 0.5}
    output = (table[rw.tokens] + bias) * gain
    assert values(output, [2, 0], **arrays) == [(0.5, 3), (3, 4)]
    assert values(output, [-1], **arrays) is None


def test_softmax_attention_is_select_and_aggregate():
    generator = np.random.default_rng(1)
    rows, weights = generator.integers(-8, 9, (6, 3)), generator.uniform(-1, 1, (3, 3))
    x = rw.features(3) / 8
    score = rw.fixed((x @ rw.parameter("A", (3, 3), -1, 1, frac_bits=14)).dot(rw.key(x)), 12)
    weight = rw.fixed(rw.exp(score - rw.aggregate(PREFIX, score, reduction="max")), 14, bits=16)
    total = rw.aggregate(PREFIX, weight, reduction="sum")
    output = rw.aggregate(PREFIX, weight * rw.key(x), reduction="sum") / total

    powers = np.tril(np.exp(rows @ weights @ rows.T / 64))
    expected = powers / powers.sum(1, keepdims=True) @ rows / 8
    assert np.allclose(np.array(values(output, rows, A=weights), float), expected, atol=1e-3)


def test_a_node_knows_the_expression_that_made_it():
    output = rw.program(
        rw.where(rw.tokens == "é", 0, rw.floor(rw.indices)), vocab="é", max_len=1
    ).output
    location = output.args[2].location
    assert output.args[2].op is Op.FLOOR
    assert location.file == __file__
    assert location.text[location.column - 1 :].startswith("rw.floor")


def test_a_set_of_tokens_has_one_order():
    program = rw.program(rw.tokens, vocab=set("dcba"), max_len=1)
    assert program.problem.vocabulary.values == tuple("abcd")


def tiny(output):
    return rw.program(output, vocab="0..1", max_len=1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rw.tokens and rw.indices, "neither true nor false"),
        (lambda: 0 < rw.tokens < 3, "neither true nor false"),
        (lambda: rw.tokens + float("nan"), "not a finite number"),
        (lambda: rw.tokens + {}, "a dict is not a number"),
        (lambda: rw.tokens * [1, 2], "list stands where a single s-op"),
        (lambda: rw.key(PREFIX), "operand of key cannot be a selector"),
        (lambda: rw.select(PREFIX, 0, "=="), "keys of select cannot be a selector"),
        (lambda: rw.select(rw.features(2), 0, "=="), "Vector stands where a single s-op"),
        (lambda: rw.select(0, 0, "="), "unknown comparison '='"),
        (lambda: rw.aggregate(PREFIX, 1, reduction="avg"), "unknown reduction 'avg'"),
        (lambda: rw.aggregate(PREFIX, 1, reduction="argmax"), "a score goes with"),
        (lambda: rw.aggregate(PREFIX, 1, PREFIX), "default of aggregate cannot be"),
        (lambda: rw.map(rw.tokens, abs), "is not a function"),
        (lambda: rw.map(lambda x: x, rw.tokens, rw.indices), "cannot be called with 2 values"),
        (lambda: rw.lookup(3, rw.tokens), "not a table"),
        (lambda: rw.fixed(rw.tokens, 0.5), "frac_bits is 0.5"),
        (lambda: rw.fixed(rw.tokens, 1, rounding="up"), "unknown rounding"),
        (lambda: rw.features(2) + rw.features(3), r"different sizes: \[2, 3\]"),
        (lambda: rw.features(2)[2], "no item 2 among 2"),
        (lambda: rw.features(2) @ np.ones((3, 2)), "vector of 2 is multiplied by 3"),
        (lambda: rw.features(2) @ [1, 2], "row of a Matrix cannot be made of 1"),
        (lambda: rw.Matrix([[1], [1, 2]]), "differ in length"),
        (lambda: rw.parameter("w", (2, 2, 2), 0, 1), "cannot have the shape"),
        (lambda: rw.parameter("w", (10**4, 10**4), 0, 1), "over the limit"),
        (lambda: rw.parameter("w", (), 1, 0), "no multiple"),
        (lambda: rw.parameter("w", (), 0, 2**70), "cannot bound"),
        (lambda: rw.parameter("w 1", (), 0, 1), "cannot name"),
        (lambda: tiny(rw.parameter("w", (), 0, 1) + rw.parameter("w", (), 0, 2)), "named w"),
        (lambda: tiny(rw.features(2)[0] + rw.tokens), "shape of a token"),
        (lambda: tiny(PREFIX), "output is a selector"),
        (lambda: rw.program(rw.tokens, vocab=3, max_len=1), "not a vocabulary"),
        (lambda: rw.program(rw.tokens, vocab="a", max_len="1"), "not a length"),
        (lambda: rw.max_len(), "not known"),
    ],
)
def test_mistakes_are_refused_at_their_line(mistake, message):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        mistake()
    assert raised.value.location.file == __file__
