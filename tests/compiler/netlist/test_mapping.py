import pytest

import raspwire as rw
from raspwire.compiler.cells.state import RunningSum
from raspwire.compiler.netlist import pipeline
from raspwire.compiler.target.storage import Style
from support.circuits import assert_verilog_is_right, design_of

x, i = rw.tokens, rw.indices


def back(tokens):
    return rw.aggregate(rw.select(i, i - tokens, "=="), x)


y, z = back(1), back(2)
PRODUCTS = x * y + y * z - z * (x + 1) + (x - y) * z


@pytest.mark.parametrize(
    ("hardware", "blocks"),
    [
        ({}, 4),
        ({"multipliers": 1}, 1),
        ({"fold": 2}, 2),
        ({"fold": 4}, 1),
        ({"family": "ice40"}, 0),
    ],
    ids=str,
)
def test_products_keep_to_the_budget_and_share_when_folded(hardware, blocks):
    design = design_of(PRODUCTS, "-300..300", max_len=4, **hardware)
    assert design.estimate.dsps == blocks
    assert_verilog_is_right(design)


def test_a_wide_product_is_made_of_several_blocks():
    design = design_of(x * y, range(-(1 << 29), 1 << 29), max_len=3)
    assert design.estimate.dsps == 4
    assert_verilog_is_right(design, [[-(1 << 29), (1 << 29) - 1, -123_456_789], [987_654, -1]])


@pytest.mark.parametrize("vocab", ["-4..3", "-20..100", "0..600", "-3000..3000"])
def test_comparisons_and_division_at_each_width(vocab):
    results = [x < y, x <= y, x == y + 1, x // 7, x % 7, x // (abs(y) + 1), x % (abs(y) + 1)]
    assert_verilog_is_right(design_of(rw.Vector(results), vocab, max_len=8))


def test_a_large_table_is_a_rom():
    design = design_of(rw.map(lambda value: pow(3, value + 500, 251), x), "-500..500", max_len=8)
    assert design.estimate.brams == 1
    assert_verilog_is_right(design)


def test_only_the_bits_that_are_read_are_kept():
    parity = rw.aggregate(rw.select(i, i, "<="), x, reduction="sum") % 2
    netlist = design_of(parity, "0..255", max_len=1000, checked=False).netlist
    sums = [word for word in netlist.cells if isinstance(word.op, RunningSum)]
    assert [netlist.sites[word].width for word in sums] == [1]


@pytest.mark.parametrize(
    ("family", "tokens", "style"),
    [("ecp5", 2, Style.REGISTERS), ("ecp5", 30, Style.LUT_RAM), ("ice40", 30, Style.BLOCK)],
)
def test_a_delay_line_goes_where_it_costs_least(family, tokens, style):
    ahead = rw.aggregate(rw.select(i, i + tokens, "=="), x)
    design = design_of(x + ahead, "0..65535", max_len=32, min_len=32, family=family)
    netlist = design.netlist
    largest = max(netlist.delays, key=lambda d: d.length * d.width)
    assert largest.style is style
    assert_verilog_is_right(design)


def test_a_faster_clock_takes_more_stages_and_both_meet_their_target():
    output = x // (y + 1)
    slow, fast = (design_of(output, "0..255", clock_mhz=mhz) for mhz in (60, 160))
    assert slow.interface.latency < fast.interface.latency
    assert slow.estimate.mhz >= 60 and fast.estimate.mhz >= 160


def test_the_greedy_sweep_is_right_but_no_better_than_the_linear_program(monkeypatch):
    output = x // (y + 1) + i * i + rw.length
    best = design_of(output, "0..255")
    monkeypatch.setattr(pipeline, "_LARGEST_PROGRAM", 0)
    greedy = design_of(output, "0..255")
    assert best.estimate.ffs <= greedy.estimate.ffs
    assert_verilog_is_right(greedy)
