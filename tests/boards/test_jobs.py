import sys

import pytest

from raspwire.boards.families import flow_of
from raspwire.boards.jobs import Job, ToolFailed
from raspwire.boards.routing import route_core
from raspwire.boards.toolchain import Tool, find_tools, survey
from raspwire.compiler.errors import RaspwireError

COPY = "import os, shutil; shutil.copy('in', 'out'); print(os.urandom(8))"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASPWIRE_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache" / "builds"


def run(content="a", version="1", script=COPY):
    tools = {"python": Tool("python", (sys.executable,), version)}
    return Job({"in": content}, [["python", "-c", script]], ["out", "python.log"], tools).run()


def test_a_job_runs_again_only_for_other_files_or_tools(cache):
    first = run()
    assert first["out"] == b"a"
    assert run() == first
    assert run(version="2") != first
    assert run(content="b")["out"] == b"b"


def test_a_damaged_entry_is_made_again(cache):
    run()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole[:34] + b"\xff\xff" + whole[36:]):
        entry.write_bytes(damaged)
        assert run()["out"] == b"a"


def test_a_failure_keeps_its_log_and_is_not_cached(cache):
    with pytest.raises(ToolFailed, match="python failed:\nERROR: no luck"):
        run(script=f"{COPY}; exit('ERROR: no luck')")
    assert [path.suffix for path in cache.iterdir()] == [".log"]


def test_a_toolchain_is_chosen_whole(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert all(tool.is_yowasp for tool in find_tools(flow_of("ice40").tools).values())
    assert "not installed" in str(survey()["iceprog"])
    monkeypatch.setenv("RASPWIRE_TOOLCHAIN", "system")
    with pytest.raises(RaspwireError, match="system toolchain lacks yosys, nextpnr-ecp5, ecppack"):
        find_tools(flow_of("ecp5").tools)


def test_a_variable_names_one_tool(monkeypatch):
    monkeypatch.setenv("NEXTPNR_ICE40", sys.executable)
    assert find_tools(flow_of("ice40").tools)["nextpnr-ice40"].version.startswith("system Python 3")
    monkeypatch.setenv("NEXTPNR_ICE40", "no such program")
    with pytest.raises(RaspwireError, match="NEXTPNR_ICE40 is 'no such program'"):
        find_tools(flow_of("ice40").tools)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "least_mhz"), [("ice40", 40), ("ecp5", 150)])
def test_a_core_with_more_ports_than_pins_is_routed(family, least_mhz):
    verilog = """
        module wide(input clk, input [199:0] a, output reg [199:0] b, output reg [15:0] sum);
          always @(posedge clk) begin b <= ~a; sum <= sum + a[15:0]; end
        endmodule
    """
    routed = route_core(verilog, "wide", family)
    assert routed.resources.ffs == 3 * 200 + 2 * 16
    assert routed.fmax_mhz > least_mhz
    nanoseconds = sum(step.nanoseconds for step in routed.critical_path)
    assert nanoseconds == pytest.approx(1000 / routed.fmax_mhz, rel=0.05)
