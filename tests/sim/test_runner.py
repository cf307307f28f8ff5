import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from amaranth.back import verilog
from amaranth.hdl import ClockDomain, Module, Signal
from amaranth.lib.memory import Memory

from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.sim.runner import Simulation, run_bench
from raspwire.sim.simulators import TRACE, VerilogModel

BENCH = "support.counter_bench"
VERILOG = """
module counter(input clk, output reg [7:0] count = 0);
  always @(posedge clk) count <= count + `STEP;
endmodule
"""
COUNTER = VerilogModel("counter", {"counter.v": VERILOG}, {"STEP": 2}, visible=["clk", "count"])
RIGHT = {"EXPECTED": "6"}


def test_a_bench_passes_quietly_in_a_folder_with_spaces(tmp_path, capfd):
    folder = tmp_path / "déjà vu"
    run_bench(replace(COUNTER, waves=True), BENCH, folder, environment=RIGHT)
    assert capfd.readouterr() == ("", "")
    assert "count" in (folder / TRACE).read_text()


def test_a_failed_assertion_is_a_failed_check(tmp_path):
    with pytest.raises(CheckFailed, match="FAIL=1"):
        run_bench(COUNTER, BENCH, tmp_path, environment={"EXPECTED": "7"})


@pytest.mark.parametrize(("module", "environment"), [("no_such", {}), (BENCH, {"SKIP": "1"})])
def test_running_no_test_is_not_a_pass(tmp_path, module, environment):
    with pytest.raises(RaspwireError, match="0 tests passed"):
        run_bench(COUNTER, module, tmp_path, environment=environment)


def test_bad_verilog_shows_the_compilers_message(tmp_path):
    with pytest.raises(RaspwireError, match="syntax error"):
        run_bench(VerilogModel("counter", {"counter.v": "module counter(;"}), BENCH, tmp_path)


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
def test_the_words_of_a_memory_reach_the_simulator_in_a_file(tmp_path, simulator):
    m, count = Module(), Signal(8, name="count")
    m.submodules.table = table = Memory(
        shape=8, depth=256, init=[x * 37 + 101 & 255 for x in range(256)]
    )
    port = table.read_port(domain="comb")
    m.d.comb += port.addr.eq(count)
    m.d.sync += count.eq(port.data)
    m.domains.sync = sync = ClockDomain(reset_less=True)
    text = verilog.convert(m, ports=[count, sync.clk], emit_src=False)
    model = VerilogModel("top", {"top.v": text})
    thrice = 101 * (37 * 37 + 37 + 1) % 256
    run_bench(model, BENCH, tmp_path, simulator, {"EXPECTED": str(thrice)})
    assert len((tmp_path / "memory_0.hex").read_text().splitlines()) == 256


def test_an_endless_simulation_can_be_stopped(tmp_path):
    with Simulation(COUNTER, BENCH, tmp_path, environment=RIGHT | {"FOREVER": "1"}) as simulation:
        while simulation.is_running and not (tmp_path / "started").exists():
            time.sleep(0.02)
        assert simulation.is_running
    assert not simulation.is_running


def test_a_missing_simulator_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RaspwireError, match="`iverilog` is not installed"):
        run_bench(COUNTER, BENCH, tmp_path)


def test_an_old_verilator_is_refused(tmp_path, monkeypatch):
    (tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    (tmp_path / "verilator").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RaspwireError, match=r"5\.006 is too old"):
        run_bench(COUNTER, BENCH, tmp_path, "verilator")


@pytest.mark.slow
def test_parallel_verilator_builds_share_one_cache_entry(tmp_path, monkeypatch):
    cache = tmp_path / "my cache"
    monkeypatch.setenv("RASPWIRE_CACHE", str(cache))

    def run(name):
        run_bench(replace(COUNTER, waves=True), BENCH, tmp_path / name, "verilator", RIGHT)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ["run 1", "run 2"]))
    [entry] = (cache / "verilator").iterdir()
    built = entry.stat().st_mtime_ns
    run("run 3")
    assert entry.stat().st_mtime_ns == built
    assert "count" in (tmp_path / "run 3" / TRACE).read_text()
