import pytest

from raspwire.compiler.errors import LimitError
from raspwire.compiler.frontends.rasp import limits
from raspwire.compiler.frontends.sources import open_source
from raspwire.compiler.graph import constants
from support.rasp import constant, options_for, program_of, run

DEEP_LISTS = "a = [1]; b = [1]; for k in range(999) { a = [a]; b = [b]; }"


def assert_refused(text, limit):
    with pytest.raises(LimitError, match=f"limit of {limit} ") as caught:
        program_of(text)
    assert caught.value.location is not None


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x = range(10^9);", limits.LIST_ITEMS),
        ("x = range(10^99);", limits.LIST_ITEMS),
        ("x = [0] * 10^99;", limits.LIST_ITEMS),
        ("x = [0]; for k in range(99) { x = x + x; }", limits.LIST_ITEMS),
        ("x = 9^(9^9);", constants.NUMBER_BITS),
        ("x = 3; for k in range(99) { x = x * x; }", constants.NUMBER_BITS),
        ('x = "a" * 10^9;', constants.SEQUENCE_ITEMS),
        pytest.param(f"x = {'9' * 9999};", 2457, id="long literal"),
        ("def f(x) { return f(x); } y = f(1);", limits.CALL_DEPTH),
        ("def f(x) { return f(x - 1) if x else 0; } y = f(indices);", limits.CALL_DEPTH),
        ("def f(x) { return " + "-" * 50 + "f(x); } y = f(1);", limits.EXPRESSION_DEPTH),
        ("for a in range(9999) { for b in range(9999) { x = a; } }", limits.STEPS),
        ("for k in range(9999) { x = [0] * 10^6; }", limits.STEPS),
        ("for k in range(9999) { x = indices in range(999); }", limits.NODES),
        (DEEP_LISTS + "x = a == b;", limits.NESTING),
        (DEEP_LISTS + "x = aggregate(full_s, a);", limits.NESTING),
        ("x = " + "[" * 99 + "1" + " for k in [1]]" * 99 + ";", limits.NESTING),
    ],
)
def test_a_refusal_names_the_limit(text, limit):
    assert_refused(text, limit)


@pytest.mark.parametrize(
    "text",
    [
        "def f(n) { return f(n - 1) + f(n - 1) if n else 1; } x = f(99);",
        "a = [1]; b = [1]; for k in range(60) { a = [a, a]; b = [b, b]; } x = a == b;",
        "a = [[]]; for k in range(60) { a = [a, a]; } x = aggregate(full_s, a);",
    ],
)
def test_exponential_work_is_counted(text, monkeypatch):
    monkeypatch.setattr(limits, "STEPS", 10_000)
    assert_refused(text, 10_000)


def test_source_size(monkeypatch):
    with pytest.raises(LimitError, match=f"limit of {limits.SOURCE_BYTES} bytes"):
        program_of("#" * (limits.SOURCE_BYTES + 1))
    monkeypatch.setattr(limits, "SOURCE_TOKENS", 100)
    assert_refused("x = 1;" * 26, 100)


def test_a_long_chain_of_loads(tmp_path):
    for k in range(99):
        (tmp_path / f"{k}.rasp").write_text(f'load "{k + 1}";')
    with pytest.raises(LimitError, match=f"limit of {limits.NESTING} levels"):
        open_source(tmp_path / "0.rasp", options_for())


@pytest.mark.parametrize(
    "text",
    [
        "x = indices" + " + 1" * 4000 + ";",
        "x = " + "1 + (" * 4000 + "indices" + ")" * 4000 + ";",
        "x = indices; for k in range(4000) { x = x + 1; }",
        "def f(n) { return f(n - 1) + 1 if n else indices; } x = f(4000);",
    ],
    ids=["chain", "brackets", "loop", "recursion"],
)
def test_depth_is_no_trouble(text):
    assert run(text, "ab") == [4000, 4001]


def test_long_constant_conditionals_are_no_trouble():
    assert constant("7" + " if True else 0" * 4000) == 7
