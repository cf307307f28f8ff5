import json
import os
import re
import subprocess
import sys
from itertools import accumulate
from pathlib import Path
from random import Random

import pytest

import raspwire as rw
from raspwire.compiler.interface.manifest import Manifest
from raspwire.sim.runner import run_bench
from raspwire.sim.simulators import VerilogModel
from support.builds import SMALL_SORT
from support.command_line import raspwire

EXAMPLES = Path(__file__).parents[3] / "examples"
AXI = ("--aresetn", "--pad-bytes")
SIGNED_SORT = ("lib:sort", "--vocab=-300..300", "--max-len", "3")
SOURCES = {
    "mean.rasp": "y = aggregate(select(indices, indices, <=), tokens_asis);",
    "mixed.py": 'y = rw.Vector([rw.where(rw.tokens > 0, 6 / rw.length, "none"), rw.indices])',
    "scale.py": 'y = rw.tokens * rw.parameter("k", (2,), -5, 5)[rw.indices % 2]'
    ' + rw.parameter("offset", (), 9, 15)',
}
DESIGNS = {
    "plain": SMALL_SORT,
    "signed lanes": (*SIGNED_SORT, "--lanes", "all", *AXI),
    "no flow control": (*SMALL_SORT, "--lanes", "all", "--no-flow-control", "--pad-bytes"),
    "ratio, folded": ("mean.rasp", "--vocab=-2..2", "--max-len", "4", "--fold", "2", *AXI),
    "vector of either": ("mixed.py", "--vocab", "0..2", "--max-len", "4"),
    "parameters": ("scale.py", "--vocab", "0..3", "--max-len", "3", *AXI),
    "generation": (EXAMPLES / "generate_copy.py", "--max-len", "4", *AXI),
    "loop": (EXAMPLES / "loop_parity.py", "--max-len", "3", "--pad-bytes"),
}


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in SOURCES.items():
        Path(name).write_text("import raspwire as rw\n" * name.endswith(".py") + text)

    def compile_ip(*arguments):
        done = raspwire("compile", *arguments, "--ip", "--top", "unit", "-o", "ip")
        assert done.status == 0, done.stderr
        return tmp_path / "ip"

    return compile_ip


def run(*command, folder, **variables):
    """Where importing raspwire fails, as it would for someone who was only sent the folder."""
    (blocker := folder.parent / "blocker").mkdir(exist_ok=True)
    (blocker / "sitecustomize.py").write_text("import sys; sys.modules['raspwire'] = None")
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTEST_CURRENT_TEST", "SIM")}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        command,
        cwd=folder,
        env=inherited | {"PYTHONPATH": str(blocker), "PATH": path} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def bench(folder, **variables):
    return run(sys.executable, "unit_bench.py", folder=folder, **variables)


def fusesoc(folder, target, core="raspwire:cores:unit"):
    command = ["fusesoc", "--cores-root", ".", "run", "--target", target, core]
    return run(*command, folder=folder, XDG_CACHE_HOME=str(folder), XDG_DATA_HOME=str(folder))


def plant(folder, port, expression):
    """Makes an output of the top module `expression`, of the true value `right`."""
    verilog = (folder / "unit.v").read_text().replace("module unit(", "module inner(")
    ports = json.loads((folder / "design.json").read_text())["ports"]
    declared = ", ".join(f"{p['direction']} [{p['width'] - 1}:0] {p['name']}" for p in ports)
    width = next(p["width"] for p in ports if p["name"] == port)
    joined = ", ".join(
        f".{p['name']}({'right' if p['name'] == port else p['name']})" for p in ports
    )
    body = f"wire [{width - 1}:0] right; inner core({joined}); assign {port} = {expression};"
    (folder / "unit.v").write_text(f"{verilog}\nmodule unit({declared}); {body} endmodule\n")


@pytest.mark.parametrize("name", DESIGNS)
def test_the_bench_passes_without_raspwire_and_the_ports_are_as_described(export, name):
    folder = export(*DESIGNS[name])
    done = bench(folder)
    assert done.returncode == 0 and "PASS=2 FAIL=0" in done.stdout, done.stdout

    top = re.search(r"module unit\(.*?endmodule", (folder / "unit.v").read_text(), re.DOTALL)[0]
    declared = re.findall(r"(input|output) +wire +(?:\[(\d+):0\] +)?(\w+)", top)
    described = json.loads((folder / "design.json").read_text())["ports"]
    assert {(name, way, int(high or 0) + 1) for way, high, name in declared} == {
        (port["name"], port["direction"], port["width"]) for port in described
    }


@pytest.mark.parametrize(
    ("port", "expression", "complaint"),
    [
        ("m_axis_tdata", "right == 7 ? 6 : right", "got ["),
        ("m_axis_tdata", "right | 8'h80", "wrong padding"),
        ("m_axis_tuser", "0", "status ok, not error"),
        ("m_axis_tvalid", "0", "has hung"),
        ("m_axis_tdata", "m_axis_tready ? right : ~right", "changed while stalled"),
    ],
)
def test_the_bench_fails_on_a_planted_fault(export, port, expression, complaint):
    folder = export(*SMALL_SORT, *AXI)
    plant(folder, port, expression)
    done = bench(folder)
    assert done.returncode == 1
    assert complaint in done.stdout


def test_a_port_style_keeps_the_design_and_reads_back(export):
    plain = Manifest.read(export(*SIGNED_SORT))
    styled = Manifest.read(export(*SIGNED_SORT, *AXI))
    assert styled.interface == plain.interface
    assert (styled.style.aresetn, styled.style.pad_bytes, plain.style.aresetn) == (
        True,
        True,
        False,
    )


def test_the_bench_loads_the_given_parameters(export):
    Path("k.json").write_text('{"k": [-1, 2], "offset": 12}')
    folder = export(*DESIGNS["parameters"], "--load", "k.json")
    load = json.loads((folder / "unit_vectors.json").read_text())["load"]
    assert [(beat["tdata"], beat["tlast"]) for beat in load] == [(0xFF, 0), (2, 0), (12, 1)]


@pytest.mark.parametrize("words", [[0x0F, 2, 12], [0xFF, 2, 0xFC]], ids=["signed", "unsigned"])
def test_a_load_with_wrong_padding_flags_frames_until_the_next(export, words):
    Path("k.json").write_text('{"k": [-1, 2], "offset": 12}')
    path = export(*DESIGNS["parameters"], "--load", "k.json") / "unit_vectors.json"
    vectors = json.loads(path.read_text())
    wrong = [beat | {"tdata": word} for beat, word in zip(vectors["load"], words, strict=True)]
    flagged = [frame | {"status": "error"} for frame in vectors["frames"]]
    for change in ({"load": wrong, "frames": flagged}, {"load": wrong + vectors["load"]}):
        path.write_text(json.dumps(vectors | change))
        assert (done := bench(path.parent)).returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("lanes", "low", "high", "size"), [(1, 0, 15, 1), (1, -8, 7, 1), ("all", -512, 511, 2)]
)
def test_cocotbext_axi_gets_sorted_bytes_and_a_flag_for_bad_padding(
    tmp_path, lanes, low, high, size
):
    """No word of these vocabularies is spare, so only the wrapper can flag a token."""
    program = rw.load("lib:sort", vocab=f"{low}..{high}", max_len=4)
    circuit = rw.compile(program, rw.Hardware(lanes=lanes)).with_ports(aresetn=True, pad_bytes=True)
    random = Random(0)

    def token():
        return (
            random.choice((high + 1, -100 * size**3))
            if random.random() < 0.15
            else random.randint(low, high)
        )

    def as_bytes(frame):
        return [byte for value in frame for byte in value.to_bytes(size, "little", signed=True)]

    frames = [[token() for _ in range(random.choice((1, 1, 2, 4)))] for _ in range(60)]
    sent = list(map(as_bytes, frames))
    expected = [as_bytes(sorted(f)) if low <= min(f) <= max(f) <= high else None for f in frames]
    if size > 1:
        sent, expected = [[1, 0, 2], *sent], [None, *expected]  # half a token
    (tmp_path / "sent.json").write_text(json.dumps(sent))
    run_bench(VerilogModel("sort", {"sort.v": circuit.verilog}), "support.axi_bench", tmp_path)
    received = json.loads((tmp_path / "received.json").read_text())
    assert [None if is_flagged else data for data, is_flagged in received] == expected * 2
    assert 5 < expected.count(None) < 40


def test_cocotbext_axi_drives_eight_lanes_of_padded_bytes(tmp_path):
    """Each count has 6 bits, so the output is padded, and a byte over 127 is bad padding."""
    count = rw.selector_width((rw.key(rw.indices) <= rw.indices) & rw.key(rw.tokens > 63))
    circuit = rw.compile(rw.program(count, vocab="0..127", max_len=40), rw.Hardware(lanes=8))
    random = Random(0)
    sent = [[random.randrange(130) for _ in range(length)] for length in [*range(1, 26), 40, 41]]
    expected = [
        list(accumulate(int(byte > 63) for byte in f)) if max(f) < 128 and len(f) <= 40 else None
        for f in sent
    ]
    (tmp_path / "sent.json").write_text(json.dumps(sent))
    verilog = circuit.with_ports(aresetn=True, pad_bytes=True).verilog
    run_bench(VerilogModel("core", {"core.v": verilog}), "support.axi_bench", tmp_path)
    received = json.loads((tmp_path / "received.json").read_text())
    assert [None if is_flagged else data for data, is_flagged in received] == expected * 2
    assert 1 < expected.count(None) < 15


def test_a_trace_carries_the_programs_own_names(tmp_path):
    done = raspwire("sim", "lib:dyck", "--max-len", "4", "--waves", "-o", tmp_path, "([])")
    assert done.status == 0, done.stderr
    names = re.findall(r"\$var \w+ \d+ \S+ \\?(\w+)", (tmp_path / "dyck.vcd").read_text())
    assert {"tokens_asis", "opens", "closes", "pending", "mismatch", "verdict"} <= set(names)
    assert {"depth", "depth_s1", "failed_running_max_s3", "tokens_asis_s2"} <= set(names)


LINTED = DESIGNS | {
    "pairwise": ("lib:dyck",),
    "swept keys": ("lib:histogram", "--fold", "8", "--family", "ice40"),
    "long RAMs": ("lib:reverse", "--max-len", "300"),
    "arithmetic": ("lib:attention", "--set", "n=2", "--set", "d=2", "--set", "dv=2"),
    "bytes": ("lib:json_brackets",),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LINTED)
def test_the_verilog_passes_lint(export, name):
    folder = export(*LINTED[name])
    done = run("verilator", "--lint-only", "-Wall", "unit.vlt", "unit.v", folder=folder)
    assert done.returncode == 0, done.stdout[:3000]


@pytest.mark.slow
def test_fusesoc_lints_and_simulates_and_notices_a_fault(export):
    folder = export(*SMALL_SORT, *AXI)
    assert (done := fusesoc(folder, "lint")).returncode == 0, done.stdout
    assert (done := fusesoc(folder, "sim")).returncode == 0 and "PASS=2" in done.stdout, done.stdout
    plant(folder, "m_axis_tdata", "right ^ 1")
    assert (done := fusesoc(folder, "sim")).returncode != 0 and "FAIL=2" in done.stdout, done.stdout


@pytest.mark.slow
def test_another_fusesoc_core_can_depend_on_it(export):
    folder = export(*SMALL_SORT)
    (folder / "user.v").write_text("module user(input clk); unit sort(.clk(clk)); endmodule\n")
    (folder / "user.core").write_text(
        "CAPI=2:\nname: ::user:0\n"
        "filesets: {rtl: {files: [user.v], file_type: verilogSource,\n"
        "  depend: ['raspwire:cores:unit']}}\n"
        "targets: {sim: {default_tool: icarus, filesets: [rtl], toplevel: user}}\n"
    )
    assert (done := fusesoc(folder, "sim", "::user")).returncode == 0, done.stdout


@pytest.mark.slow
def test_the_bench_runs_on_verilator(export):
    done = bench(export(*SMALL_SORT, *AXI), SIM="verilator")
    assert done.returncode == 0 and "PASS=2" in done.stdout, done.stdout
