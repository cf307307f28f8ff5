"""The driver on a hand-written generating core, whose results differ in length from its frames."""

import pytest

from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.graph.program import Outcome, Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.ports import Interface
from raspwire.sim.core.comparison import difference
from raspwire.sim.core.driver import Script, Transfer
from raspwire.sim.core.on_verilog import play_on_verilog

COUNTDOWN = """
module countdown(
    input clk, rst, s_axis_tvalid, s_axis_tlast, m_axis_tready, input [2:0] s_axis_tdata,
    output s_axis_tready, m_axis_tlast, output [1:0] m_axis_tuser,
    output reg m_axis_tvalid, output reg [2:0] m_axis_tdata);
  reg [2:0] steps;
  assign s_axis_tready = !m_axis_tvalid;
  assign m_axis_tlast = m_axis_tdata == 0 || steps == 3;
  assign m_axis_tuser = {m_axis_tdata != 0, 1'b0};
  always @(posedge clk)
    if (rst) m_axis_tvalid <= 0;
    else if (!m_axis_tvalid) begin
      m_axis_tvalid <= s_axis_tvalid && s_axis_tlast;
      m_axis_tdata <= s_axis_tdata;
      steps <= 0;
    end else if (m_axis_tready) begin
      m_axis_tvalid <= !m_axis_tlast;
      m_axis_tdata <= m_axis_tdata - 1;
      steps <= steps + 1;
    end
endmodule
"""
INTERFACE = Interface(
    Problem(Vocabulary(range(8)), 3), Hardware(), Integers(0, 7), 1, "0" * 16, max_generated=4
)
FRAMES = [[2], [7, 7, 0], [1, 6]]
EXPECTED = [Outcome("ok", [2, 1, 0]), Outcome("ok", [0]), Outcome("limit", [6, 5, 4, 3])]


def play(verilog):
    script = Script(INTERFACE, [Transfer(INTERFACE.frame_beats(frame)) for frame in FRAMES], 0)
    return play_on_verilog(script, verilog, "countdown", "icarus", None)


def test_generated_results_and_the_step_limit_are_collected():
    recording = play(COUNTDOWN)
    assert (recording.violation, recording.latency, recording.stalls) == (None, 1, 4)
    for results in (recording.steady, recording.irregular):
        assert [INTERFACE.outcome(beats) for beats in results] == EXPECTED
    shorter = Outcome("ok", [2, 1])
    assert difference(INTERFACE, shorter, recording.steady[0]) == (None, "2 results", "3")


@pytest.mark.parametrize(
    ("old", "new", "violation"),
    [
        (" || steps == 3", "", "tlast is low on the last of a result's 4 beats"),
        ("[1:0] m_axis_tuser", "m_axis_tuser", "no 2-bit port m_axis_tuser"),
        ("s_axis_tvalid && s_axis_tlast", "0", "has hung"),
    ],
)
def test_a_faulty_core_ends_the_simulation(old, new, violation):
    assert violation in play(COUNTDOWN.replace(old, new)).violation
