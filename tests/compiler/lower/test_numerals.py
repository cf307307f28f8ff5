"""`tokens` over integers, which is a string and yet needs no table to be moved or matched."""

import pytest

import raspwire as rw
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.encoding import Symbols
from raspwire.compiler.ir.words import WordOp
from raspwire.report.explanation import Explanation
from support.circuits import assert_ir_is_right, assert_verilog_is_right, count, kernels

PRELUDE = """
so_far = select(indices, indices, <=);
def reverse(s) { return aggregate(select(indices, length - 1 - indices, ==), s); }
"""
STRINGS = 'x = tokens; none = ""; three = "3"; seven = "7";'
SPARSE = "[3, -900, 70000, 7, 3000]"
HUGE = "0..16777215"
INDUCTION = "aggregate_rightmost(so_far and select(shift(x, 1, none), x, ==), x, none)"
MATCHES = [
    "selector_width(so_far and select(x, x, ==))",
    "selector_width(select(x, reverse(x), !=))",
    f"{INDUCTION} == x",
    "aggregate_leftmost(select(x, three, !=), x, none) == shift(x, 2, none)",
    "(x if indices < 3 else seven) == reverse(x)",
    "x in [three, seven]",
]
MOVES = ["x", "reverse(x)", "sort(x, indices % 3)", "shift(x, 1, none)", INDUCTION]


@pytest.fixture
def design(tmp_path):
    def compiled(result, vocab, names=STRINGS):
        (source := tmp_path / "p.rasp").write_text(f"{PRELUDE}{names}\nresult = {result};\n")
        return rw.compile(rw.load(source, vocab=vocab, max_len=8)).design

    return compiled


def integers(filler):
    return f"x = tokens_int; none = {filler}; three = 3; seven = 7;"


@pytest.mark.parametrize("result", MATCHES)
@pytest.mark.parametrize(
    "vocab, spare", [("-128..127", 128), ("1..1000", 1001), (HUGE, 1 << 24), (SPARSE, 70001)]
)
def test_matching_costs_what_it_does_on_integers(design, result, vocab, spare):
    strings = design(result, vocab)
    assert strings.estimate == design(result, vocab, integers(spare)).estimate
    assert count(strings, WordOp.TABLE) == 0
    assert_ir_is_right(strings, 10)


@pytest.mark.parametrize("result", MOVES)
@pytest.mark.parametrize("size", [256, 65536])
def test_moving_costs_what_it_does_on_integers(design, result, size):
    vocab = f"0..{size - 1}"
    strings = design(result, vocab)
    assert strings.estimate == design(result, vocab, integers(size)).estimate
    assert_ir_is_right(strings, 10)


@pytest.mark.parametrize(
    "vocab, values",
    [
        ("-2..1", ("-2", "-1", "0", "1", "")),
        ("9..11", ("9", "10", "11", "")),
        (SPARSE, ("-900", "3", "7", "3000", "70000", "")),
        ("[0, 4096, 8192]", ("0", "4096", "8192", "")),
    ],
)
def test_a_result_numbers_the_tokens_in_order_and_then_the_filler(design, vocab, values):
    shifted = design("shift(x, 1, none)", vocab)
    assert shifted.module.encoding == Symbols(values)
    assert_ir_is_right(shifted)


@pytest.mark.parametrize("vocab", ["-2..11", SPARSE])
@pytest.mark.parametrize(
    "result",
    [
        '[x == 3, x == "03", x == "+3", x == "-0", x == "3.0", x == " 3", x == tokens_int]',
        '[x < "3", x <= reverse(x), selector_width(select(x, x, <))]',
        '[x + reverse(x) == "37", x + x + shift(x, 1, none) == x, x * 2]',
        '[shift(x, 1, "a") == shift(x, 2, "b"), shift(x, 1, "b") == shift(x, 2, "b")]',
        '[shift(x, 1, "12") == x, shift(x, 1, "3") == x, shift(x, 1, "12") == "12"]',
        '[shift(x, 1, "a"), shift(x, 1, "b"), not shift(x, 1, none), shift(x, 1, "!") < x]',
        '["3", "x", "7", ""][indices % 4] == shift(x, 1, "x")',
        '(x if length > 4 else ["3", "x", "7"][indices % 3])',
        "(x if length > 4 else 0) == (x if length > 6 else False)",
        "[(x if length > 4 else 2) == indices, x if length > 4 else indices]",
        "(x if length > 4 else indices) == (reverse(x) if length > 2 else 1)",
        "(x if length > 4 else 2) + 1",
        "shift(x, 1, 0)",
        "aggregate(so_far, x)",
        'aggregate_argmax(so_far, indices % 3, x) + "!"',
    ],
)
def test_they_are_still_strings(design, result, vocab):
    assert_ir_is_right(design(result, vocab), 20)


@pytest.mark.parametrize("vocab", ["0..20", SPARSE, "cab"])
def test_a_sort_by_the_strings_is_still_a_sort(design, vocab):
    ordered = design("sort(x, x)", vocab)
    assert kernels(ordered)["sort"] and not kernels(ordered)["reduce"]
    assert_ir_is_right(ordered)


@pytest.mark.parametrize("vocab", ["[10, 9.5, 2, 0.25, 7]", "hello, world"])
def test_listed_tokens_are_matched_by_their_own_codes(design, vocab):
    induction = design(INDUCTION, vocab)
    assert count(induction, WordOp.TABLE) == 0
    assert_ir_is_right(induction)


def test_the_verilog_gives_strings(design):
    assert_verilog_is_right(design(INDUCTION, "-3..12"))


@pytest.mark.parametrize("result", ["reverse(x)", 'x < "5"'])
def test_too_many_strings_to_list_are_refused(design, result):
    with pytest.raises(LimitError, match="16,777,216 strings") as refusal:
        design(result, HUGE)
    assert "tokens_int" in refusal.value.remedy


def test_explain_counts_the_strings(design):
    shifted = design("before == x", HUGE, STRINGS + "before = shift(x, 1, none);")
    assert "16777217 symbols" in str(Explanation(shifted).to_json())
