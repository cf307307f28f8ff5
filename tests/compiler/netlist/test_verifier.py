import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design, compile_module, schedule
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.netlist.verifier import verify_netlist
from raspwire.compiler.target.chips import default_target, find_target
from support.circuits import design_of

x, i = rw.tokens, rw.indices


def test_a_word_that_is_no_cell_is_refused_and_never_free():
    program, hardware = rw.program(x * (x + i), vocab="0..999", max_len=9), rw.Hardware()
    b = Builder(program.problem)
    streams = schedule(b, compile_module(b, program, hardware), hardware)
    with pytest.raises(AssertionError, match="was not mapped onto a cell"):
        Netlist(streams, hardware, default_target("ecp5"))


def test_a_cell_cannot_run_before_its_operands():
    netlist = design_of(x * (x + i), "0..999").netlist
    netlist.times[netlist.streams.output] -= 1
    with pytest.raises(AssertionError, match="before it is there"):
        verify_netlist(netlist)


def test_two_products_cannot_take_one_turn():
    netlist = design_of(x * (x + i) + x * (x - i), "0..999", fold=2).netlist
    ((first, _),) = netlist.multipliers
    netlist.multipliers[0][1] = first
    with pytest.raises(AssertionError, match="the same turn"):
        verify_netlist(netlist)


def test_each_chip_has_its_own_prices():
    """Of the two, the HX1K has more block RAM for each LUT."""
    chips = map(find_target, ("iCE40HX1K", "iCE40HX8K"))
    rich, poor = chips
    brams = []
    for length in range(8, 40, 2):
        program = rw.program(
            rw.aggregate(rw.select(i, i + length, "=="), x), vocab="0..1", max_len=64
        )
        hardware = rw.Hardware(family="ice40")
        brams.append(
            [compile_design(program, hardware, chip).estimate.brams for chip in (rich, poor)]
        )
    assert all(more >= fewer for more, fewer in brams)
    assert any(more > fewer for more, fewer in brams)
