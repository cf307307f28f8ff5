import sys
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.ir.words import WordOp
from support.circuits import assert_ir_is_right, count

EXAMPLE = Path(__file__).parents[4] / "examples" / "raspl_reverse.py"
FRAMES = np.random.default_rng(0).integers(-2, 4, (20, 7))


@pytest.fixture
def load(tmp_path):
    def loaded(text, **options):
        (path := tmp_path / "program.py").write_text(f"from np_rasp import *\n{text}\n")
        return rw.load(path, **{"vocab": "-2..3", "max_len": 7} | options)

    return loaded


def check(load, expression, expected):
    """On s-ops, in the compiled words, and on real arrays while the file runs."""
    wanted = [np.asarray(expected(frame)).tolist() for frame in FRAMES]
    probe = f"assert f(np.array({FRAMES[0].tolist()})).tolist() == {wanted[0]}"
    program = load(f"def f(x):\n    return {expression}\n{probe}")
    assert repr(rw.run(program, FRAMES).outputs) == repr(wanted)
    assert_ir_is_right(rw.compile(program).design, 10)


@pytest.mark.parametrize(
    "expression",
    [
        "~x + (x & 2 | 8 ^ x)",
        "(x > 0) + (x > 1)",
        "~(x > 0) * 3 - x // 2 + x % 3 + x ** 2",
        "(x / 10 * 3 + 0.7).astype(int)",
        "np.where(x, x > 1, x / 2)",
        "np.cumsum(x > 0) + np.sign(x) * np.clip(x, 0, 1) + np.ones_like(x)",
    ],
)
def test_operators_are_numpys(load, expression):
    check(load, expression, lambda x: eval(expression))


def at_each(function):
    """Of the frame up to each position."""
    return lambda x: [int(function(x[: end + 1].tolist())) for end in range(len(x))]


def last_place(items, item):
    return len(items) - 1 - items[::-1].index(item)


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("shift_right(x, 2, 9)", lambda p: p[-3] if len(p) > 2 else 9),
        ("cumsum(x)", lambda p: len(p) - p.count(0)),
        (
            "mask(x, x > 1, 5) + where(x, 0, 9)",
            lambda p: (p[-1] if p[-1] > 1 else 5) + 9 * (not p[-1]),
        ),
        ("maximum(x) - minimum(x)", lambda p: max(p) - min(p)),
        ("argmax(x) * 9 + argmin(x)", lambda p: last_place(p, max(p)) * 9 + last_place(p, min(p))),
        ("num_prev(x, -x) + has_seen(x, x - 1)", lambda p: p.count(-p[-1]) + (p[-1] - 1 in p)),
        (
            "firsts(x, x) - lasts(x, -x, 9)",
            lambda p: p.index(p[-1]) - (last_place(p, -p[-1]) if -p[-1] in p else 9),
        ),
        ("index_select(x, x, 9)", lambda p: p[p[-1]] if 0 <= p[-1] < len(p) else 9),
        ("first_true(x)", lambda p: p.index(1) if 1 in p else -1),
        ("num_prev(x, mode(x))", lambda p: max(map(p.count, p))),
        ("binary_mode(x)", lambda p: p.count(1) > p.count(0)),
        ("induct(x, x, 1, 9)", lambda p: p[p.index(p[-1]) + 1] if p[-1] in p[:-1] else 9),
        ("induct_prev(x, x, -1, 9)", lambda p: p[p.index(p[-1]) - 1] if p[0] != p[-1] else 9),
        ("kqv(x, x, x, lambda k, q: True)", np.mean),
        ("kqv(x, x, x > 0, geq)", lambda p: p[-1] > 0 and sum(k >= p[-1] for k in p) == 1),
        ("sel_width(select(x, x, lambda k, q: ~(k == q)))", lambda p: len(p) - p.count(p[-1])),
        ("sel_width(select(x, x, leq) & (x > 0))", lambda p: sum(0 < k <= p[-1] for k in p)),
        ("seq_map(x, x, lambda a, b: (a > 0) + (b > 1))", lambda p: p[-1] > 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_function(load, expression, meaning):
    check(load, expression, at_each(meaning))


def test_attention_can_look_ahead(load):
    larger = "kqv(x, x, x, gt, 9, 'min', causal=False) + sel_width(select(x, x, lt, causal=False))"
    check(load, larger, lambda x: [min(x[x > q], default=9) + (x < q).sum() for q in x])


def test_a_change_in_place_shows_through_every_variable(load):
    program = load(
        "def f(x):\n    y = x + 1\n    z, kept = y, y.copy()\n    z *= 10\n    return y + kept"
    )
    assert rw.run(program, [[1]]).outputs == [[22]]


def test_functions_become_logic_unless_numpy_reads_them_otherwise(load):
    def tables(body):
        text = f"def f(x):\n    return seq_map(x, indices(x), lambda a, b: {body})"
        design = rw.compile(load(text, vocab="0..199", max_len=50)).design
        assert_ir_is_right(design, 10)
        return count(design, WordOp.TABLE)

    assert tables("a ^ b if a > b else b + (a == 7)") == 0
    assert tables("(a == 150) + (b == 37) + a * b") > 0


def test_the_last_function_is_the_program_and_its_defaults_are_settings(load):
    text = (
        "import np_rasp.lib\ndef first(x):\n    return np_rasp.lib.cumsum(x)\n"
        "def second(x, step=1):\n    return x + step\n"
        "def helper(a, b):\n    pass\ndef test_it(n):\n    pass\n"
        "if __name__ == '__main__':\n    raise SystemExit"
    )
    options = [{}, {"settings": {"step": 5}}, {"output": "first"}]
    assert [rw.run(load(text, **each), [[3]]).outputs for each in options] == [[[4]], [[8]], [[1]]]
    assert "np_rasp" not in sys.modules


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("np.arange(len(x))", "the length or the elements"),
        ("x[-1]", "the length or the elements"),
        ("x if x else 0", "the length or the elements"),
        ("np.sort(x)", "np.sort is outside RASP-L"),
        ("x.sum()", ".sum is outside RASP-L"),
        ("x + np.arange(7)", "where a sequence or a number is needed"),
        ("x.astype(np.uint8)", "cannot hold uint8"),
        ("-(x > 0)", "TypeError"),
        ("kqv(x, x, x, equals, reduction='sum')", "no reduction 'sum'"),
        ("tok_map(x, equals)", "cannot be called with 1 values"),
    ],
)
def test_what_is_no_raspl_is_refused_at_its_line(load, body, message):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        load(f"def f(x):\n    return {body}")
    assert raised.value.location.line == 3


def test_other_mistakes(load):
    with pytest.raises(rw.RaspwireError, match=r"f gives None(?s:.*)--output, one of: f"):
        load("def f(x):\n    pass")
    with pytest.raises(rw.RaspwireError, match="tokens of RASP-L are integers"):
        load("def f(x):\n    return x", vocab="ab")


def test_the_example_generates_from_source_to_verilog():
    program = rw.load(EXAMPLE, max_len=6, generate=6, stop=[10])
    simulated = rw.simulate(rw.compile(program), [[3, 1, 4, 1, 5, 10], [10]], simulator="icarus")
    assert simulated.ok and simulated.outputs == [[5, 1, 4, 1, 3, 10], [10]]
