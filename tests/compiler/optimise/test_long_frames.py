"""At packet sizes each shape gets its kernel, however it is spelled, and a near miss does not.

Each case is also run, as streams, at a length where the same kernel is forced on it.
"""

import random

import pytest

import raspwire as rw
from raspwire.compiler.design import compile_module
from raspwire.compiler.ir.builder import Builder
from support.circuits import assert_verilog_is_right, design_of
from support.fuzzing import drawn_prices
from support.streams import check_program

x, i, n = rw.tokens, rw.indices, rw.length
select, aggregate, width = rw.select, rw.aggregate, rw.selector_width
earlier, later, so_far = select(i, i, "<"), select(i, i, ">"), select(i, i, "<=")
MARK = select(x % 4, 0, "==")
LINE = width(so_far & MARK)
BEFORE = aggregate(select(i, i - 1, "=="), x, -1)


def same(key):
    return select(key, key, "==")


def reduced(how, selector, value=x, default=0):
    return aggregate(selector, value, default, reduction=how)


def back(count):
    return so_far & select(i, i - count, ">")


def sort(key, value=x):
    rank = width(select(key, key, "<") | same(key) & earlier)
    return aggregate(select(rank, i, "=="), value)


def at(place):
    return aggregate(select(i, place, "=="), x)


CASES = {
    "seen": (width(same(x) & so_far), "tally"),
    "seen, spelled otherwise": (width(select(x, x, "<=") & select(x, x, ">=") & ~later), "tally"),
    "seen before": (width(same(x) & earlier) > 0, "recall"),
    "seen long before": (width(same(x) & select(i, i - 3, "<")), "tally"),
    "seen lately": (width(same(x) & back(400)), "tally"),
    "two computed keys": (width(same(x % 5) & same(BEFORE % 7) & so_far), "tally"),
    "mean of a key": (aggregate(same(x // 4) & so_far & MARK, x), "tally"),
    "max of a key": (reduced("max", same(x // 4) & earlier), "tally"),
    "min of a key": (reduced("min", same(x // 4) & so_far), "tally"),
    "first of a key": (reduced("leftmost", same(x // 4) & so_far & MARK), "tally"),
    "induction": (reduced("rightmost", select(BEFORE, x, "==") & so_far), "recall"),
    "a key within a line": (width(same(x) & same(LINE) & so_far), "tally"),
    "histogram": (width(same(x)), "total"),
    "last of a key": (reduced("rightmost", same(x), i), "total"),
    "next of a key": (reduced("leftmost", same(x) & later, i), "recall"),
    "complement": (width(select(x, 255 - x, "==")), "recall"),
    "unequal": (width(select(x, x, "!=") & so_far), "tally"),
    "smaller": (width(select(x, x, "<") & so_far), "tally"),
    "latest larger": (reduced("rightmost", select(x % 32, x % 32, ">") & so_far), "tally"),
    "a line": (width(same(LINE) & so_far & select(x, 9, ">")), "segment_scan"),
    "a line, by order": (reduced("max", select(LINE, LINE, ">=") & so_far), "segment_scan"),
    "a line that ends with its mark": (
        reduced("min", same(width(earlier & MARK)) & earlier),
        "segment_scan",
    ),
    "a line, by its last mark": (
        reduced("sum", same(reduced("rightmost", earlier & MARK, i, -1)) & so_far),
        "segment_scan",
    ),
    "since a mark": (
        reduced("max", select(i, reduced("rightmost", so_far & MARK, i, -1), ">") & so_far),
        "segment_scan",
    ),
    "since a mark, as a running maximum": (
        reduced("max", select(i, reduced("max", so_far, i * (x % 4 == 0)), ">=") & so_far),
        "segment_scan",
    ),
    "since the start of a block": (
        reduced("max", select(i, i - i % 19, ">=") & so_far),
        "segment_scan",
    ),
    "before the run": (reduced("rightmost", select(x // 64, x // 64, "!=") & earlier, i), "scan"),
    "a band": (width(select(x, x - 3, ">=") & select(x, x + 3, "<=") & so_far), "tally"),
    "latest of a key, as a maximum": (reduced("max", same(x) & back(200) & earlier, i), "recall"),
    "a whole line": (width(same(LINE)), "total"),
    "a block": (reduced("sum", same(i // 19)), "total"),
    "a key that can fall": (width(same(LINE % 50) & so_far), "tally"),
    "a sum that can fall": (width(same(reduced("sum", so_far, x % 3 - 1)) & so_far), "tally"),
    "a default above the marks": (
        width(same(reduced("rightmost", so_far & MARK, i, 9)) & so_far),
        "tally",
    ),
    "window": (reduced("max", back(23)), "gather"),
    "window round the query": (
        reduced("min", select(i, i - 9, ">") & select(i, i + 12, "<")),
        "gather",
    ),
    "leftmost of a window": (reduced("leftmost", back(20) & MARK), "gather"),
    "sort": (sort(x), "merge_sort"),
    "sort, with a wide payload": (sort(x % 7, x * x + i), "merge_sort"),
    "top four": (rw.where(i < 4, sort(-x), 0), "bubble"),
    "top four, stable": (rw.where(i <= 3, sort(x % 3, i), 0), "bubble"),
    "last three": (rw.where(i >= n - 3, sort(x), 0), "bubble"),
    "all but four": (rw.where(i < 4, 0, sort(x)), "merge_sort"),
    "pointer": (at(i + x % 9), "remaining"),
    "header": (at(at(0) % 8 + 2) * 256 + at(11), "final"),
    "mixed key and query": (width((rw.key(x + i) * x % 5 == 0) & so_far), "reduce"),
    "wide keys with few values": (width(select(x * x * x, x * x, "==") & so_far), "tally"),
    "wide keys": (width(same(x * x * x + i) & so_far), "reduce"),
    "a stretch that moves back": (reduced("max", select(i, x, ">=") & so_far), "reduce"),
}


def kernels_of(output, max_len):
    program = rw.program(output, vocab="0..255", max_len=max_len)
    module = compile_module(Builder(program.problem), program, rw.Hardware())
    return {word.op.name.lower() for word in module.words}


@pytest.mark.parametrize("case", CASES)
def test_a_shape_gets_its_kernel(case):
    output, kernel = CASES[case]
    found = kernels_of(output, 1000)
    assert kernel in found
    assert ("reduce" in found) == (kernel == "reduce")
    assert kernel != "segment_scan" or not found & {"tally", "recall"}


@pytest.mark.parametrize("case", CASES)
def test_its_streams_agree_with_the_reference(case):
    program = rw.program(CASES[case][0], vocab="0..255", max_len=43)
    for seed in range(3):
        with drawn_prices(seed):
            assert check_program(program, rw.Hardware(fold=1 + seed // 2))


TOTAL = reduced("sum", True)


@pytest.mark.parametrize(
    ("output", "vocab", "frame"),
    [
        (width(select(2 * x, x % 2, "==") & so_far), "0..255", [0, 1, 0, 3]),
        (width(select(x % 2, 2 * x, "==") & so_far), "0..255", [0, 1, 0, 3]),
        (reduced("max", same(x) & select(i, i - 2, "<="), 5 + (i == 63)), "0..255", [7] * 4),
        (n > at(0) % reduced("max", select(i, 0, ">")), "0..20", [20, *[0] * 35, 1]),
        (n > rw.require(TOTAL <= 9, TOTAL), "-3..3", [3] * 5 + [0] * 20 + [-3] * 4),
    ],
    ids=["even keys", "even queries", "nearly constant", "late divisor", "late requirement"],
)
def test_what_turns_constant_or_leaves_its_range_on_the_way_is_right(output, vocab, frame):
    with drawn_prices(0):
        assert_verilog_is_right(design_of(output, vocab, max_len=64), [frame])


IN_VERILOG = ["histogram", "max of a key", "induction", "sort, with a wide payload", "header"]


@pytest.mark.parametrize("case", IN_VERILOG)
@pytest.mark.parametrize("hardware", [{}, {"family": "ice40", "fold": 2}], ids=["ecp5", "ice40"])
def test_its_verilog_agrees_with_the_reference(case, hardware):
    """Few distinct tokens, so that a key often comes again while its word is on the way to RAM."""
    output, kernel = CASES[case]
    design = design_of(output, "0..255", max_len=200, **hardware)
    assert kernel in {word.op.name.lower() for word in design.module.words}
    rng = random.Random(1)
    pools = [rng.sample(range(256), k) for k in (3, 1, 2, 4, 40, 3, 5)]
    lengths = 200, 1, 1, 37, 150, 2, 60
    frames = [rng.choices(pool + pools[0], k=k) for pool, k in zip(pools, lengths, strict=True)]
    assert_verilog_is_right(design, frames)


@pytest.mark.parametrize(
    ("output", "most"),
    [(at(9), 20), (n > 60, 70), (at(i + 30), 40), (at(i + x % 16), 25), (i == n - 1, 5)],
)
def test_a_bounded_index_waits_only_as_far_as_it_reaches(output, most):
    assert design_of(output, "0..255", max_len=1500).interface.latency <= most


def test_a_verdict_on_several_fields_is_stored_as_one_bit():
    total = reduced("sum", select(i, at(0) % 16 * 4, "<"))
    design = design_of((total == 1000) & (at(at(0) % 16 + 2) == 17), "0..255", max_len=1500)
    stored = [word for word in design.module.words if word.op.name in ("FINAL", "LENGTH")]
    assert [word.width for word in stored] == [1]


def test_delay_lines_of_nearly_one_length_share_a_ram():
    design = design_of(reduced("max", True) > 9, "0..199", max_len=1500)
    assert [delay.width for delay in design.netlist.delays if delay.length > 100] == [3]


@pytest.mark.parametrize("family", ["ecp5", "ice40"])
def test_short_frames_keep_their_comparators_and_their_chain(family):
    for output, kernel in ((width(same(x)), "reduce"), (sort(x), "sort")):
        design = design_of(output, "0..255", max_len=16, family=family)
        assert kernel in {word.op.name.lower() for word in design.module.words}
