from fractions import Fraction

import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.encoding import Either, Integers, Ratio, Symbols
from raspwire.compiler.ir import interpreter
from raspwire.compiler.ir.words import WordOp
from support.circuits import assert_ir_is_right, assert_verilog_is_right, count, design_of
from support.conformance import NAMES, agrees, load_case

x, i = rw.tokens, rw.indices
so_far = rw.select(i, i, "<=")
twins = rw.select(x, x, "==")
before = rw.aggregate(rw.select(i, i - 1, "=="), x)


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_the_ir_conforms(name, optimise):
    program, frames, expected = load_case(name)
    module = compile_design(program, rw.Hardware(optimise=optimise)).module
    for frame, values in zip(frames[::3], expected[::3], strict=True):
        words = interpreter.run(module, [*map(program.problem.vocabulary.encode, frame)])
        assert agrees([module.encoding.decode(word) for word in words], values)


@pytest.mark.parametrize(
    "output",
    [
        round(rw.aggregate(so_far, x) * (i + 1)),
        round(rw.aggregate(True, x) * rw.length),
        round(1 / rw.aggregate(True, rw.where(i == 0, 1, 0))),
        round(1 / rw.aggregate(twins | rw.select(i, 0, "=="), rw.where(i == 0, 1, 0))),
        round(rw.aggregate(rw.select(x, x, "<"), x) * rw.selector_width(rw.select(x, x, "<"))),
        rw.aggregate(so_far, x) < rw.aggregate(True, x),
    ],
)
def test_means_cancel_with_no_divider(output):
    design = design_of(output)
    assert count(design, WordOp.DIV) == count(design, WordOp.REM) == 0
    assert_ir_is_right(design)


@pytest.mark.parametrize(
    "output",
    [
        round(x / 2),
        round(x / (before + 9)),
        round(x / (2 * before - 1)),
        rw.floor(x / (2 * before - 1)),
        rw.map(int, x / (before + 9)),
        x % (2 * before - 1),
        (x / 3) % (before / 2 + Fraction(1, 4)),
        (x / 2) ** 3 + (before + 9) ** -2,
        rw.fixed(x / (before + 9), 3, rounding="half_even"),
        rw.fixed(x * before / 7, 1, bits=5),
        rw.aggregate(so_far, rw.aggregate(so_far, x)),
        rw.selector_width(rw.select(x / (i + 1), rw.aggregate(so_far, x), "<=")),
        rw.aggregate(twins, i, reduction="argmax", score=-before),
    ],
)
def test_arithmetic_is_exact(output):
    assert_ir_is_right(design_of(output, vocab="-8..7", max_len=6))


@pytest.mark.parametrize(
    "output",
    [
        rw.aggregate(True, 1 / x, reduction="max"),
        rw.aggregate(so_far, (before - 99) / x, reduction="min"),
        rw.aggregate(so_far, i, reduction="argmax", score=before / x),
        rw.aggregate(True, x**0.5) > 11,
        x**65 % 251,
    ],
)
def test_what_needs_no_common_denominator_or_wide_word_gets_none(output):
    assert_ir_is_right(design_of(output, vocab="1..255", max_len=5), 10)


def test_a_mean_of_positions_used_as_a_position_stays_narrow():
    where = i
    for _ in range(12):
        where = rw.aggregate(rw.select(i, rw.aggregate(twins, where), "=="), i)
    design = design_of(where, max_len=16)
    assert max(word.width for word in design.module.words) <= 16
    assert_ir_is_right(design, 6)


def test_folding_keeps_a_check():
    design = design_of(0 * (1 / x))
    assert [check.reason for check in design.module.checks] == ["division by zero"]
    result = assert_verilog_is_right(design, [[1, 2], [3, 0, 1], [5]])
    assert [outcome.status for outcome in result.outcomes] == ["ok", "error", "ok"]


def test_a_check_that_cannot_fail_is_left_out():
    assert design_of(1 / (x + 1)).module.checks == ()


def test_a_pair_that_is_not_selected_cannot_fail():
    design = design_of(rw.aggregate(rw.key(x) > x, 1 / (rw.key(x) - x), reduction="max"), max_len=5)
    assert interpreter.run(design.module, [3, 3, 5]) is not None
    assert_ir_is_right(design)


def test_several_strings_flag_the_frame():
    design = design_of(rw.aggregate(twins, x), vocab="abc")
    assert interpreter.run(design.module, [0, 1, 2]) == [0, 1, 2]
    assert interpreter.run(design.module, [0, 1, 0]) is None


def test_a_word_that_nothing_selected_does_not_reach_a_table():
    previous = rw.aggregate(rw.select(i, i - 1, "=="), x, None)
    doubled = rw.map(lambda value: None if value is None else value * 2, previous)
    assert_verilog_is_right(design_of(doubled, vocab="1..5", max_len=6), [[1], [5, 2], [3]])


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (x - 3, Integers),
        (x > 3, Symbols),
        (rw.aggregate(so_far, x), Ratio),
        (rw.where(x > 3, "big", before), Either),
    ],
)
def test_each_kind_of_result_has_its_encoding(output, kind):
    design = design_of(output)
    assert isinstance(design.interface.result, kind)
    assert_ir_is_right(design)


def test_a_huge_table_is_refused_at_its_line():
    with pytest.raises(LimitError, match="table of 16,777,216 entries") as refusal:
        design_of(rw.map(pow, x, before), vocab="0..4095")
    assert "rw.map(pow" in refusal.value.location.text
    assert "smaller --vocab" in refusal.value.remedy


def test_a_sparse_word_needs_only_a_small_table():
    assert_ir_is_right(design_of(rw.map(str, x + before), vocab=[0, 10**6, 10**9], max_len=3))


@pytest.mark.parametrize(
    ("table", "index"),
    [
        ({0: "zero", 70_000: "far", -3: "below", "a": "never"}, x - 3),
        ({0: 5, 0.5: 6, 1: 7}, x / (before + 2)),
        (["a", "b", "c"], x - 3),
        ("abc", rw.where(x == 4, 1.0, x % 5 + (x > 9) * x)),
    ],
)
def test_a_wide_index_needs_only_the_entries_of_its_table(table, index):
    design = design_of(rw.lookup(table, index), vocab=f"0..{10**6}", max_len=2)
    tokens = [0, 1, 2, 3, 4, 5, 6, 70_003, 2**19 + 3]
    result = assert_verilog_is_right(design, [[a, b] for a in tokens for b in (a, 1, 2)])
    assert any(outcome.status == "error" for outcome in result.outcomes)


def test_a_value_too_wide_to_be_exact_is_refused_with_a_cast():
    with pytest.raises(LimitError, match="over the limit of 256") as refusal:
        design_of((x + before) ** 40, vocab="0..255")
    assert "fixed(" in refusal.value.remedy
