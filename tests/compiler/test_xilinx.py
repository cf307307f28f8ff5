"""`--family xilinx7`, which can be synthesised and not routed."""

from importlib import import_module
from pathlib import Path

import pytest

import raspwire as rw
from raspwire.compiler.cells.logic import AndGate
from support.builds import SMALL_SORT
from support.command_line import raspwire


def test_gates_take_six_inputs_and_the_core_is_right():
    def before(distance):
        return rw.aggregate(rw.select(rw.indices, rw.indices - distance, "=="), rw.tokens, 0) == 1

    run = before(0) & before(1) & before(2) & before(3) & before(4) & before(5)
    program = rw.program(run, vocab="0..1", max_len=8)
    circuits = [rw.compile(program, rw.Hardware(family=f)) for f in ("ecp5", "xilinx7")]
    cells = [circuit.design.pipelines[0].netlist.cells.values() for circuit in circuits]
    assert [max(c.inputs for c in own if isinstance(c, AndGate)) for own in cells] == [4, 6]
    assert rw.simulate(circuits[1], [[1] * 7, [1, 1, 0, 1, 1, 1, 1, 1]]).ok


def test_it_is_compiled_for_and_no_board_is_built_for_it(tmp_path):
    options = *SMALL_SORT, "--family", "xilinx7", "-o", tmp_path
    assert "Estimated for xilinx7" in raspwire("compile", *options).stdout
    done = raspwire("build", *options, "--board", "icebreaker")
    assert (done.status, "drop --family" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "blocks"),
    [("seen", "RAMB18E1 SRL16E"), ("sort", "RAMB18E1 SRLC32E"), ("microGPT", "RAMB18E1 DSP48E1")],
)
def test_synthesis_infers_the_blocks_and_bears_out_the_estimate(monkeypatch, name, blocks):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    benchmark = import_module("xilinx")
    circuit = benchmark.compiled(name)
    cells = benchmark.synthesised(circuit)
    used = benchmark.resources(cells)
    assert set(blocks.split()) <= cells.keys()
    assert used["luts"] == pytest.approx(circuit.estimate.luts, rel=0.25)
    assert used["brams"] == circuit.estimate.brams
