"""Cores that take many clocks a beat, and the choice of a simulator for them."""

import shutil

import pytest

import raspwire as rw
from raspwire.sim.core import driver
from raspwire.sim.core.driver import Script, Transfer
from raspwire.sim.core.on_amaranth import play_on_amaranth
from raspwire.sim.core.on_verilog import play_on_verilog
from raspwire.sim.core.verify import default_simulator, verify
from support.faulty_core import with_fault

FRAMES = [[1, 2, 3], [5], [0, 4], [3, 3, 1]] * 4


def folded(fold):
    return rw.compile(rw.load("lib:reverse", vocab="0..5", max_len=3), rw.Hardware(fold=fold))


@pytest.fixture(scope="module")
def circuit():
    return folded(100)


def script_for(circuit, frames):
    return Script(
        circuit.interface, [Transfer(circuit.interface.frame_beats(f)) for f in frames], 1
    )


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
def test_resting_changes_nothing_that_is_recorded(circuit, simulator, monkeypatch):
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_REPORTS", 0)
    script, notes = script_for(circuit, FRAMES[:3]), []
    every_clock = play_on_amaranth(script, circuit.component(), None, notes.append)
    assert play_on_verilog(script, circuit.verilog, circuit.top, simulator, None) == every_clock
    assert (every_clock.violation, every_clock.latency) == (None, circuit.interface.latency)
    assert notes[-1].endswith("3 of 3 frames are done back to back, and 3 with gaps and stalls")


def test_a_core_whose_ports_stand_still_wakes_the_player_on_few_clocks():
    script = script_for(folded(1000), FRAMES)
    player, woken = driver.ScriptPlayer(script, lambda port: 0), 0
    for step in player.clocks():
        woken += 1
        player.rested(step.clocks if isinstance(step, driver.Rest) else 0)
    assert "has hung" in player.recording.violation
    assert woken < player.recording.clocks / 100


def after(clocks, condition):
    """`late` is high for one clock, once the condition has held for so many."""
    count = f"always @(posedge clk) t <= !rst && {condition} ? t + 1 : 0;"
    return f"reg [15:0] t = 0; {count} wire late = t == {clocks};"


STALLED = "inner_m_axis_tvalid && !m_axis_tready"
FAULTS = {
    "changed while": {"logic": after(150, STALLED), "m_axis_tdata": "inner_m_axis_tdata ^ late"},
    "fell while": {"logic": after(1, STALLED), "m_axis_tvalid": "inner_m_axis_tvalid && !late"},
    "taken no input": {
        "logic": after(300, "!inner_m_axis_tvalid && !s_axis_tvalid"),
        "m_axis_tvalid": "inner_m_axis_tvalid || late",
        "m_axis_tdata": "inner_m_axis_tvalid ? inner_m_axis_tdata : 0",
    },
    "with gaps and stalls": {
        "logic": "reg inside_frame = 0, hurt = 0; always @(posedge clk) if (inner_s_axis_tready) "
        "if (s_axis_tvalid) inside_frame <= !s_axis_tlast; else hurt <= hurt || inside_frame;",
        "s_axis_tdata": "hurt ? 0 : s_axis_tdata",
    },
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_fault_amid_idle_clocks_is_caught(circuit, complaint):
    found = verify(circuit.design, FRAMES, verilog=with_fault(circuit.design, **FAULTS[complaint]))
    assert complaint in " ".join(map(str, [found.violation, *found.mismatches]))


def test_only_a_long_run_takes_verilator_or_asks_for_it(circuit, tmp_path, monkeypatch):
    (tmp_path / "iverilog").symlink_to(shutil.which("iverilog"))
    monkeypatch.setenv("PATH", str(tmp_path))
    notes = []

    def choices():
        runs = FRAMES, FRAMES * 1000
        return [
            default_simulator(circuit.interface, circuit.verilog, f, notes.append) for f in runs
        ]

    assert choices() == ["icarus", "icarus"]
    (tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.040\n")
    (tmp_path / "verilator").chmod(0o755)
    assert choices() == ["icarus", "verilator"]
    (tmp_path / "iverilog").unlink()
    assert choices() == ["verilator", "verilator"]
    assert [note[:29] for note in notes] == ["Verilator would be far faster"]
