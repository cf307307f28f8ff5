import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.design import compile_design
from raspwire.compiler.graph.program import FLAGGED, Outcome
from raspwire.sim.core.random_inputs import random_values
from raspwire.sim.core.verify import ParameterLoad, verify
from support.faulty_core import with_fault

SIMULATORS = ["icarus", "amaranth", pytest.param("verilator", marks=pytest.mark.slow)]
REVERSE = rw.load("lib:reverse", vocab="0..5", max_len=4)
FRAMES = random_values(REVERSE, 40, seed=0)


@pytest.fixture(scope="module")
def design():
    return compile_design(REVERSE, rw.Hardware())


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize(
    "hardware",
    [{}, {"fold": 3}, {"lanes": "all"}, {"lanes": "all", "flow_control": False}],
    ids=str,
)
def test_every_schedule_is_served(simulator, hardware):
    design = compile_design(REVERSE, rw.Hardware(**hardware))
    found = verify(design, [*FRAMES, [1, 7], [1] * 5, [2, 3]], simulator)
    assert (found.mismatches, found.violation, found.stalls) == ([], None, 0)
    assert [list(outcome.values) for outcome in found.outcomes[:40]] == [f[::-1] for f in FRAMES]
    assert found.outcomes[40:] == [FLAGGED, FLAGGED, Outcome("ok", [3, 2])]
    assert found.unsent == ([41] if "lanes" in hardware else [])
    assert found.latency == design.interface.latency


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("lanes", [1, "all"])
def test_parameters_can_be_reloaded_between_frames(simulator, lanes):
    gain = rw.parameter("gain", (2,), -8, 7)
    program = rw.program(rw.tokens * gain[0] + gain[1], vocab="0..3", max_len=3)
    first, second = (ParameterLoad({"gain": np.array(values)}) for values in ([2, 1], [-3, 0]))
    stimulus = [[1], first, [1, 2, 3], second, [1, 2], second, first, [3]]
    found = verify(compile_design(program, rw.Hardware(lanes=lanes)), stimulus, simulator)
    assert (found.mismatches, found.violation, found.stalls) == ([], None, 0)
    assert [outcome.values for outcome in found.outcomes] == [None, [3, 5, 7], [-3, -6], [7]]


def test_a_wrong_token_is_shown_with_its_frame_and_position(design):
    verilog = with_fault(design, m_axis_tdata="inner_m_axis_tdata == 5 ? 4 : inner_m_axis_tdata")
    found = verify(design, [[1, 2], [5, 0, 3]], verilog=verilog)
    [mismatch] = found.mismatches
    assert str(mismatch).startswith(
        "frame 1, position 2: the reference gives 5, but the circuit gives 4"
    )
    assert found.outcomes[1] == Outcome("ok", [3, 0, 4])


WAITED = "reg waited = 0; always @(posedge clk) waited <= m_axis_tvalid && !m_axis_tready;"
IDLED = (
    "reg seen = 0; always @(posedge clk) seen <= !rst && !s_axis_tvalid && s_axis_tdata > 5;"
    "reg hurt = 0; always @(posedge clk) hurt <= !rst && (hurt || seen);"
)
WAS_RESET = "reg was_reset = 1; always @(posedge clk) was_reset <= was_reset && rst;"
COUNT = "reg [15:0] count = 0; always @(posedge clk) count <= count + 1;"
DRAINED = (
    "reg was_valid = 0; always @(posedge clk) was_valid <= !rst && inner_m_axis_tvalid;"
    "wire drained = was_valid && !inner_m_axis_tvalid;"
)
FAULTS = {
    "the error flag": {"m_axis_tuser": "1"},
    "stands for nothing|is outside|no symbol": {"m_axis_tdata": "7"},
    "m_axis_tdata is X": {"m_axis_tdata": "3'bx"},
    "s_axis_tready is X": {"s_axis_tready": "1'bz"},
    "changed while stalled": {"logic": WAITED, "m_axis_tdata": "inner_m_axis_tdata ^ waited"},
    "fell while": {
        "logic": WAITED,
        "m_axis_tvalid": "inner_m_axis_tvalid && !waited",
        "m_axis_tready": "m_axis_tready && !waited",
    },
    "high in or just after reset": {"m_axis_tvalid": "inner_m_axis_tvalid || rst"},
    "taken no input": {"logic": DRAINED, "m_axis_tvalid": "inner_m_axis_tvalid || drained"},
    "tlast is low": {"m_axis_tlast": "0"},
    "tlast is high": {"m_axis_tlast": "1"},
    "has hung": {"m_axis_tvalid": "inner_m_axis_tvalid && m_axis_tready"},
    "with gaps and stalls|changed while": {
        "logic": IDLED,
        "s_axis_tdata": "s_axis_tdata & ~{3{hurt}}",
    },
    "after reset|after a reset|no input|tlast": {"logic": WAS_RESET, "rst": "rst && was_reset"},
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_each_kind_of_fault_is_caught(design, complaint):
    found = verify(design, FRAMES, verilog=with_fault(design, **FAULTS[complaint]))
    said = " ".join(map(str, [found.violation, *found.mismatches]))
    assert not found.ok
    assert any(words in said for words in complaint.split("|")), said


def test_stalls_are_counted_and_are_no_fault(design):
    verilog = with_fault(
        design,
        logic=COUNT,
        s_axis_tready="inner_s_axis_tready && count[0]",
        s_axis_tvalid="s_axis_tvalid && count[0]",
    )
    found = verify(design, [[1, 2, 3], [4, 5]], verilog=verilog)
    assert (found.ok, found.stalls) == (True, 4)


def test_random_frames_have_every_length_and_many_repeats():
    program = rw.load("lib:reverse", vocab="0..65535", max_len=16)
    frames = random_values(program, 40, seed=1)
    assert [len(frame) for frame in frames[:2]] == [16, 1]
    assert {len(frame) for frame in frames} == set(range(1, 17))
    assert any(len(frame) > 8 and len(set(frame)) <= 2 for frame in frames)
    assert frames == random_values(program, 40, seed=1) != random_values(program, 40, seed=2)
