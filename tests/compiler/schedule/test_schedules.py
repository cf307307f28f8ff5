"""Every kernel, in every schedule, as Verilog under cocotb."""

import random
from itertools import product

import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.compiler.errors import LimitError
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.schedule.all_lanes import merge_exchange
from support.circuits import assert_verilog_is_right, design_of, frames_for
from support.conformance import NAMES, load_case

x, i, n = rw.tokens, rw.indices, rw.length
select, aggregate, width = rw.select, rw.aggregate, rw.selector_width
earlier, so_far = select(i, i, "<"), select(i, i, "<=")
KEPT = select(x, 2, ">")
RANK = width(select(x % 4, x % 4, "<") | select(x % 4, x % 4, "==") & earlier)

CAUSAL = rw.Vector(
    [
        aggregate(so_far, x - 9, reduction="sum"),
        aggregate(so_far & KEPT, x, reduction="min"),
        aggregate(so_far & KEPT, x, reduction="leftmost"),
        aggregate(earlier & KEPT, x, reduction="rightmost"),
        aggregate(select(i, i - 2, "=="), x),
        aggregate(select(i, i - 9, "=="), x),
        aggregate(select(i, x, "==") & so_far, x),
        aggregate(select(i, 3, "==") & so_far, x),
        width(select(x, x, "<") & earlier),
        aggregate(select(x, x, ">") & so_far, i, reduction="leftmost"),
    ]
)
LOOKS_AHEAD = rw.Vector(
    [
        n,
        aggregate(True, x - 9, reduction="max"),
        aggregate(select(i, i + 2, "=="), x),
        aggregate(select(i, i + x % 3 - 1, "=="), x),
        aggregate(select(i, 4, "=="), x),
        aggregate(select(i, n - 1 - i, "=="), x),
        aggregate(select(RANK, i, "=="), x),
        aggregate(KEPT & select(width(KEPT & earlier), i, "=="), x),
        aggregate(select(x, x, ">"), rw.key(x) - x, reduction="rightmost"),
    ]
)
SCHEDULES = [{}, {"fold": 3}, {"fold": 12}, {"lanes": "all"}, {"family": "ice40", "clock_mhz": 90}]


@pytest.mark.parametrize("hardware", SCHEDULES, ids=str)
@pytest.mark.parametrize("output", [CAUSAL, LOOKS_AHEAD], ids=["causal", "looks ahead"])
def test_kernels_among_illegal_frames(output, hardware):
    design = design_of(output, "-3..11", max_len=11, min_len=2, **hardware)
    frames = frames_for(design, 8)
    frames[3:3] = [frames[0] * 3, [1], [*frames[0], 1], [1, "stranger", 2]]
    result = assert_verilog_is_right(design, frames)
    assert [outcome.status for outcome in result.outcomes].count("error") == 4
    if "fold" not in hardware:
        assert result.latency == design.interface.latency


@pytest.mark.parametrize(("max_len", "fold"), [(15, 2), (16, 3), (31, 5)])
@pytest.mark.parametrize("keys", [True, so_far], ids=["looks ahead", "causal"])
def test_folded_comparators_keep_their_keys_among_frames_of_any_length(keys, max_len, fold):
    total = aggregate(select(x, x, "<=") & keys, x, reduction="sum")
    design, generator = design_of(total, "0..255", max_len, fold=fold), random.Random(0)
    lengths = [n for short in range(1, max_len + 4) for n in (max_len, short, short, short)]
    assert_verilog_is_right(design, [generator.choices(range(256), k=n) for n in lengths])


def test_folded_comparators_do_not_each_keep_every_key():
    design = design_of(width(select(x, x, "<")), "0..255", max_len=255, fold=4)
    assert sum(cell.stored_words() for cell in design.netlist.cells.values()) < 16 * 255


def test_a_causal_program_does_not_wait():
    assert design_of(CAUSAL, max_len=100).interface.latency < 20
    assert design_of(aggregate(select(i, i + 2, "=="), x), max_len=100).interface.latency < 10


@pytest.mark.parametrize("max_len", [1, 2, 64, 300])
def test_reversal_at_any_length(max_len):
    output = aggregate(select(i, n - 1 - i, "=="), x)
    design = design_of(output, "0..255", max_len=max_len)
    assert_verilog_is_right(design, frames_for(design, 6))


def test_all_lanes_wires_a_fixed_permutation():
    output = aggregate(select(i, 5 * i % 12, "=="), x)
    design = design_of(output, min_len=12, lanes="all", flow_control=False)
    assert (design.estimate.luts, design.interface.latency) == (0, 2)
    assert_verilog_is_right(design)


def test_all_lanes_compares_each_pair_once():
    design = design_of(width(select(x, x, "==")), "0..31", 16, 16, lanes="all")
    assert sum(cell.op is WordOp.SAME for cell in design.netlist.cells) == 16 * 15 // 2


def test_all_lanes_latency_grows_as_the_logarithm():
    total = aggregate(so_far, x, reduction="sum")
    small, large = (design_of(total, max_len=size, lanes="all", clock_mhz=300) for size in (8, 64))
    assert large.interface.latency <= small.interface.latency + 4


@pytest.mark.parametrize("size", range(1, 11))
def test_the_network_sorts_every_pattern_of_bits(size):
    for bits in map(list, product((0, 1), repeat=size)):
        for low, high in merge_exchange(size):
            bits[low], bits[high] = sorted((bits[low], bits[high]))
        assert bits == sorted(bits)


@pytest.mark.parametrize("lanes", [1, "all"])
def test_a_million_comparators_are_refused(lanes):
    with pytest.raises(LimitError, match="over the limit"):
        design_of(width(select(x, x, "<")), range(1 << 24), max_len=1_000_000, lanes=lanes)


@pytest.mark.slow
@pytest.mark.parametrize("hardware", [{"optimise": False}, {"lanes": "all"}, {"fold": 4}], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_conformance_in_the_other_schedules(name, hardware):
    program, frames, _ = load_case(name)
    assert_verilog_is_right(compile_design(program, rw.Hardware(**hardware)), frames)
