"""Odd paths, names and strings go through every tool, and the Verilog depends on none of them."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from support.command_line import raspwire

PROGRAM = """# --vocab ["é", "ß", "語"] --max-len 4
same = select(tokens, tokens, ==);

result =\t"é!" if selector_width(same) > 1 else tokens;"""
AWKWARD = 'a"b\\ */ `include "x" $(touch trap); <script>\n\rendmodule {0} %s é'
NAMED = f"""
import raspwire as rw
gain = rw.parameter("endmodule_é", (), 0, 3)
globals()[{AWKWARD!r}] = rw.selector_width(rw.select(rw.tokens, rw.tokens, "=="))
module = wire = always = réveil = globals()[{AWKWARD!r}] + 1
clk = s_axis_tdata = module * gain
result = rw.where(clk > 2, {AWKWARD!r}, rw.tokens)
"""


def command(*arguments, cwd, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "raspwire", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


@pytest.fixture
def odd_folder(tmp_path, monkeypatch):
    """It is the working, the temporary and the cache folder."""
    folder = tmp_path / "Zoë's files; $(touch trap) #1 & 語"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RASPWIRE_CACHE", str(folder / "the cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    yield folder
    assert not list(tmp_path.rglob("trap"))


def saved_program(folder):
    path = folder / "mon thé (1).rasp"
    path.write_bytes(PROGRAM.replace("\n", "\r\n").encode("utf-16"))
    return path


def test_a_saved_file_in_an_odd_folder_compiles_simulates_and_is_proved(odd_folder):
    source, inputs = saved_program(odd_folder), odd_folder / "entrées 1.txt"
    inputs.write_text("語é語\r\n\r\nß", encoding="utf-8-sig")
    expected = [["é!", "é", "é!"], ["ß"]]
    for verb, *options in (["run"], ["sim", "--waves", "-o", odd_folder / "öut"]):
        assert (
            raspwire(verb, source, "--inputs", inputs, *options, "--json").json["outputs"]
            == expected
        )
    assert raspwire("prove", source, "--json").json["frames"] == 120
    assert raspwire("prove", source, "--method", "solver", "--up-to", 2).status == 0

    clean = odd_folder.parent / source.name  # the header names the source
    clean.write_text(PROGRAM + "\n", encoding="utf-8")
    for path in (source, clean):
        assert raspwire("compile", path, "--top", "t", "-o", path.parent).status == 0
    assert (odd_folder / "t.v").read_bytes() == (clean.parent / "t.v").read_bytes()


@pytest.mark.slow
def test_an_odd_folder_suits_verilator_and_the_toolchain(odd_folder):
    source, build = saved_program(odd_folder), odd_folder / "mön build"
    assert raspwire("sim", source, "--random", 5, "--simulator", "verilator").status == 0
    assert (
        raspwire("build", source, "--board", "icebreaker", "--clock", 12, "-o", build).status == 0
    )
    done = raspwire("send", build, "--virtual", "--check", "ßßé", "--json")
    assert done.json["outputs"] == [["é!", "é!", "é"]]


def test_names_and_strings_stay_out_of_the_verilog(odd_folder):
    source = odd_folder / "x `y` $(touch trap).py"
    source.write_text(NAMED, encoding="utf-8")
    problem = source, "--vocab", json.dumps([AWKWARD, "b"]), "--max-len", 3
    done = raspwire("compile", *problem, "--dump-ir", "--json")
    assert done.status == 0, done.stderr
    verilog = (odd_folder / done.json["verilog"]).read_text(encoding="ascii")
    assert not re.search(r'`include|\$\(|<script|"x"', verilog)
    assert len(re.findall(r"(?m)^module ", verilog)) == len(re.findall(r"\bendmodule\b", verilog))
    done = raspwire("sim", *problem, "--random", 9, "--waves", "--json")
    assert done.status == 0, done.stderr
    assert any(AWKWARD in output for output in done.json["outputs"])


@pytest.mark.parametrize("name", ["module", "wire", "logic", "table", "clk", "rst", "core"])
def test_a_program_may_be_named_as_a_keyword_or_a_port(tmp_path, name):
    (tmp_path / f"{name}.rasp").write_text("begin = tokens_int + 1; reg = begin * begin;")
    done = raspwire("sim", tmp_path / f"{name}.rasp", "--vocab", "0..40", "--max-len", 2, "3,40")
    assert (done.status, done.stdout.split("\n")[0]) == (0, "[16, 1681]"), done.stderr


SETS = """
import raspwire as rw
words = {"alpha", "beta", "gamma", "delta", "epsilon"}
count = rw.selector_width(rw.select(rw.tokens, rw.tokens, "=="))
size = rw.map(len, rw.tokens)
mixed = rw.Vector([count * 45 + size * 27, count * 27 - size * 45, count * size])
label = rw.where(count > 1, "many", rw.tokens)
result = rw.program(rw.Vector([*mixed, label]), vocab=words, max_len=6)
"""
SOURCES = {
    "strings and sets": ("sets.py",),
    "a ratio, folded": ("lib:dyck", "--max-len", 6, "--fold", 2),
    "all lanes": ("lib:most_frequent", "--vocab", "abc", "--max-len", 4, "--lanes", "all"),
    "matrices": ("lib:inverse3", "--vocab=-4..4"),
    "parameters": ("lib:universal", "--max-len", 2),
    "generation": ("lib:turing",),
}


@pytest.mark.parametrize(
    "case",
    [
        name if at == 0 else pytest.param(name, marks=pytest.mark.slow)
        for at, name in enumerate(SOURCES)
    ],
)
def test_the_same_bytes_come_from_any_folder_and_hash_seed(tmp_path, case):
    written = []
    for seed, name in enumerate(["here", "a/deeper földer"], 1):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        (folder / "sets.py").write_text(SETS)
        arguments = "compile", *SOURCES[case], "-o", folder / "out"
        assert command(*arguments, cwd=folder, PYTHONHASHSEED=str(seed)).wait() == 0
        written.append({path.name: path.read_bytes() for path in (folder / "out").iterdir()})
    assert written[0] == written[1] and len(written[0]) >= 2


def design_ids(folder):
    """That of the manifest, and that of the Verilog."""
    manifest = json.loads((folder / "design.json").read_text())
    return manifest["design_id"], re.search(r"design (\w{16})", (folder / "t.v").read_text())[1]


@pytest.mark.parametrize("step", [1, 2])
def test_a_compile_killed_at_any_write_leaves_the_last_one(tmp_path, step):
    problem = ["compile", "lib:reverse", "--vocab", "ab", "--top", "t", "-o", str(tmp_path)]
    assert raspwire(*problem, "--max-len", 3).status == 0
    before = design_ids(tmp_path)
    script = f"""
import itertools, os, signal, raspwire.cli
calls = itertools.count(1)
os.fsync = lambda file: next(calls) == {step} and os.kill(os.getpid(), signal.SIGKILL)
raspwire.cli.main({[*problem, "--max-len", "4"]})"""
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert design_ids(tmp_path) == before
    assert (tmp_path / "t.v").read_text().rstrip().endswith("endmodule")
    assert raspwire(*problem, "--max-len", 4).status == 0
    assert len(set(design_ids(tmp_path))) == 1


@pytest.mark.slow
def test_a_build_stopped_in_a_tool_leaves_nothing_behind(tmp_path):
    scratch, cache = tmp_path / "scratch", tmp_path / "cache"
    scratch.mkdir()
    arguments = "build", "lib:dyck1", "--board", "icestick", "--clock", 12, "-o", "out"
    environment = {"TMPDIR": str(scratch), "RASPWIRE_CACHE": str(cache)}
    build = command(*arguments, cwd=tmp_path, **environment)
    while build.poll() is None and not list(scratch.glob("raspwire-*/yosys.log")):
        time.sleep(0.05)
    build.terminate()
    assert build.wait() == 130
    assert not [*cache.rglob("*.zip"), *scratch.glob("raspwire-*"), *tmp_path.glob("out/*")]
    assert command(*arguments, cwd=tmp_path, **environment).wait() == 0
