"""Each form of selector gets its kernel, however it is spelled, and a near miss does not."""

import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from support.circuits import (
    assert_ir_is_right,
    assert_verilog_is_right,
    design_of,
    kernels,
    words_of,
)
from support.rasp import program_of

x, i, n = rw.tokens, rw.indices, rw.length
select, aggregate, width = rw.select, rw.aggregate, rw.selector_width
earlier, later, so_far = select(i, i, "<"), select(i, i, ">"), select(i, i, "<=")


def rank(key, order="<", ties=earlier):
    return width(select(key, key, order) | select(key, key, "==") & ties)


def placed(place, value=x):
    return aggregate(select(place, i, "=="), value)


KEPT = select(x, 100, ">")
CASES = {
    "shift": (aggregate(select(i, i - 2, "=="), x), {"gather"}),
    "shift, solved": (aggregate(select(i + 3, i, "=="), x), {"gather"}),
    "stride": (aggregate(select(2 * i + 1, i, "=="), x), {"gather"}),
    "window": (aggregate(select(i, i - 2, ">=") & select(i, i + 1, "<="), x), {"gather"}),
    "reverse": (aggregate(select(n - 1 - i, i, "=="), x), {"gather"}),
    "transpose": (aggregate(select(i % 4 * 3 + i // 4, i, "=="), x), {"gather"}),
    "rows": (aggregate(select(i // 3, i // 3, "=="), x, reduction="max"), {"gather"}),
    "pointer": (aggregate(select(i, x % 29 / 2, "=="), x), {"gather"}),
    "last": (aggregate(select(i, n - 1, "=="), x), {"final"}),
    "prefix": (width(so_far & KEPT), {"scan"}),
    "prefix, negated": (aggregate(~later, x), {"scan"}),
    "strict prefix": (aggregate(earlier, x, reduction="sum"), {"scan"}),
    "latest": (aggregate(earlier & KEPT, x, reduction="rightmost"), {"scan", "gather"}),
    "earliest": (aggregate(KEPT, i, reduction="leftmost"), {"scan", "final"}),
    "suffix": (width(later & KEPT), {"scan", "final"}),
    "any later": (width(later & KEPT) > 0, {"scan", "final"}),
    "stretch": (aggregate(select(i, x % 9, ">=") & so_far, x, reduction="sum"), {"scan", "gather"}),
    "whole": (aggregate(True, x, reduction="min"), {"scan", "final"}),
    "count of a prefix": (width(so_far), set()),
    "sort": (placed(rank(x)), {"sort"}),
    "sort, as two counts": (
        placed(width(select(x, x, "<")) + width(select(x, x, "==") & so_far) - 1),
        {"sort"},
    ),
    "sort, from the far end": (placed(n - 1 - rank(x, ">", later)), {"sort"}),
    "sort, by a fraction": (placed(width(select(x + i / 12, x + i / 12, "<"))), {"sort"}),
    "sort, by a tabulated fraction": (
        placed(width(select(*[rw.map(lambda v, at: v + at / 12, x, i)] * 2, "<"))),
        {"sort"},
    ),
    "sort, descending with a payload": (placed(rank(x % 7, ">"), x), {"sort"}),
    "sort, latest first": (placed(rank(x % 7, "<", later), i), {"sort"}),
    "sort, with a wide payload": (placed(rank(x % 7), x * x + i), {"reduce", "scatter"}),
    "pack": (
        aggregate(KEPT & select(width(KEPT & earlier), i, "=="), x),
        {"scan", "final", "scatter"},
    ),
    "pack, with -1 for the rest": (
        placed(rw.where(x > 100, width(KEPT & so_far) - 1, -1)),
        {"scan", "final", "scatter"},
    ),
    "pack, by a product": (
        placed(width(KEPT & so_far) * (x > 100) - 1),
        {"scan", "final", "scatter"},
    ),
    "pack, with the rest past the end": (
        placed(rw.where(x <= 100, 12, width(KEPT & earlier))),
        {"scan", "final", "scatter"},
    ),
    "pack, with the rest at the end": (
        placed(rw.where(x <= 100, 11, width(KEPT & earlier))),
        {"scan", "reduce"},
    ),
    "no tie-break": (placed(width(select(x, x, "<"))), {"reduce"}),
    "one off": (placed(rank(x) + 1), {"reduce"}),
    "counts itself": (placed(rank(x, ties=so_far)), {"reduce", "scan", "final"}),
    "too large a fraction": (placed(width(select(x + i / 5, x + i / 5, "<"))), {"reduce"}),
    "pack, of other keys": (placed(width(KEPT & earlier)), {"scan", "reduce"}),
    "histogram": (width(select(x, x, "==")), {"reduce"}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_selector_gets_its_kernel(case):
    output, expected = CASES[case]
    for vocab in ("96..107", "0..255"):
        design = design_of(output, vocab)
        assert_ir_is_right(design, 12)
    assert set(kernels(design)) == expected


@pytest.mark.parametrize("case", CASES)
def test_with_no_optimiser_every_selector_is_pairwise(case):
    design = design_of(CASES[case][0], "96..107", optimise=False)
    assert set(kernels(design)) == {"reduce"}
    assert_ir_is_right(design, 6)


@pytest.mark.parametrize("name", ["tokens_int", "tokens"])  # as strings, "10" comes before "9"
def test_the_library_sort_is_a_sorter(name):
    program = program_of(f"result = sort({name}, {name});", list(range(20)))
    assert kernels(compile_design(program, rw.Hardware())) == {"sort": 1}


@pytest.mark.parametrize(
    "output",
    [
        width(select(x, x, "==")),
        width(select(x, x, "<") & later),
        aggregate(select(x, x, "==") & earlier, i, reduction="rightmost"),
        aggregate(select(x, x, "!=") & so_far, i, reduction="max"),
    ],
)
def test_keys_from_a_small_domain_get_a_slot_each(output):
    design = design_of(output, "0..2", max_len=40)
    assert "reduce" not in kernels(design)
    assert_ir_is_right(design, 8)


@pytest.mark.parametrize(
    "output",
    [
        aggregate(later, x, reduction="max"),
        aggregate(~earlier & KEPT, x, -1, reduction="min"),
        aggregate(later & KEPT, i, reduction="leftmost"),
        aggregate(select(i, x % 50 - 5, ">=") & (x > 30), x, reduction="max"),
        aggregate(select(i, i - 3, ">") & KEPT, x, reduction="leftmost"),
    ],
)
@pytest.mark.parametrize("compiled", [words_of, pytest.param(design_of, marks=pytest.mark.slow)])
def test_the_extreme_of_a_long_suffix_is_a_mirrored_scan(output, compiled):
    for problem in ({}, {"min_len": 48, "lanes": "all"}):
        design = compiled(output, "0..255", max_len=48, **problem)
        assert "reduce" not in kernels(design)
        assert_ir_is_right(design, 8)
    assert_verilog_is_right(design_of(output, "0..255", max_len=48))
    assert "reduce" in kernels(compiled(output, "0..255", max_len=48, lanes="all"))


def test_a_count_that_is_only_compared_with_zero_is_one_bit():
    design = design_of(aggregate(so_far, rw.where(x == 3, 1, 0)) > 0, max_len=1000)
    assert max(word.width for word in design.module.words) == 3


def test_equal_selectors_are_one_kernel():
    twice = width(select(x, x, "<")) + width(~select(x, x, ">="))
    assert kernels(design_of(twice, "0..255")) == {"reduce": 1}
