"""Compiled cores in whole board tops under cocotb, through the unchanged host driver."""

import json
import random
import shutil

import numpy as np
import pytest

import raspwire as rw
from raspwire.boards.folder import Build
from raspwire.boards.host.driver import Driver
from raspwire.boards.jobs import digest
from raspwire.sim.virtual.board import virtual_board
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire
from support.link import noisy

LOOKUP = """
import raspwire as rw

table = rw.parameter("table", ({size},), -2000, 2000)
result = rw.program(table[rw.tokens], vocab=range({size}), max_len=4)
"""


@pytest.fixture
def quick(monkeypatch):
    skip_routing(monkeypatch)


def sent(folder, *arguments):
    done = raspwire("send", folder, "--virtual", "--check", "--json", *arguments)
    assert done.status == 0, done.stderr
    return done.json


@pytest.mark.parametrize(
    ("board", "options"),
    [
        ("icebreaker", ""),
        ("icestick", "--clock 12 --baud 9600"),
        ("ice40-hx8k", "--fold 3"),
        ("ecpix5-85f", "--lanes all"),
    ],
)
def test_a_board_top_sorts(tmp_path, quick, board, options):
    built(tmp_path, *SMALL_SORT, *options.split(), board=board)
    report = sent(tmp_path, "3,1,2", "[9]", "1,2,3,4,5", "15,0,15,7")
    assert report["outputs"] == [[1, 2, 3], [9], None, [0, 7, 15, 15]]
    assert report["status"] == ["ok", "ok", "error", "ok"]
    assert report["counters"] == {"frames": 3, "errors": 0, "drops": 0}


def test_check_says_why_the_board_flagged_a_frame(tmp_path, quick):
    (source := tmp_path / "share.rasp").write_text("share = 6 % tokens_int;")
    built(tmp_path / "out", source, "--vocab", "0..3", "--max-len", 2)
    (flag,) = sent(tmp_path / "out", "1,2", "3,0")["flags"]
    assert (flag["frame"], flag["position"], flag["cause"]) == (1, 1, "division by zero")
    assert flag["location"]["text"] == "share = 6 % tokens_int;"


def test_a_generating_core_halts_or_reaches_its_limit(tmp_path, quick):
    machine = ["--set", "rules=0RA1RH", "--set", "steps=4", "--max-len", 2]
    built(tmp_path, "lib:turing", *machine)
    report = sent(tmp_path, "[1]", "[0]", "[0, 1]")
    assert report["status"] == ["ok", "limit", "ok"]
    assert [len(trace) for trace in report["outputs"]] == [2, 5, 3]


def test_a_moved_folder_needs_no_other_file(tmp_path, quick, monkeypatch):
    (tmp_path / "work" / "my programs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "work" / "shared.rasp").write_text("def share(x) { return 12 / x; }")
    (tmp_path / "work" / "my programs" / "a.rasp").write_text(
        'load "shared"; r = share(tokens_int);'
    )
    built("out", "my programs/a.rasp", "--vocab", "0..8", "--max-len", 3)
    monkeypatch.chdir(tmp_path)
    shutil.move("work/out", "moved")
    shutil.rmtree("work")
    report = sent("moved", "1,8", "2,0", "[5]")
    assert report["outputs"] == [[12, 1.5], None, [2.4]]
    assert report["counters"]["errors"] == 1


@pytest.mark.parametrize("size", [3, pytest.param(200, marks=pytest.mark.slow, id="two packets")])
def test_parameters_come_from_the_build_or_from_send(tmp_path, quick, size):
    frame, top = [0, 1, size - 1], 10 * (size - 1)
    (tmp_path / "lookup.py").write_text(LOOKUP.format(size=size))
    np.savez(tmp_path / "up.npz", table=np.arange(size) * 10)
    np.savez(tmp_path / "down.npz", table=np.arange(size) * -10)
    out = tmp_path / "out"
    built(out, tmp_path / "lookup.py")
    assert "give --load" in raspwire("send", out, "--virtual", "[1]").stderr
    assert sent(out, "--load", tmp_path / "down.npz", frame)["outputs"] == [[0, -10, -top]]
    built(out, tmp_path / "lookup.py", "--load", tmp_path / "up.npz")
    assert sent(out, frame)["outputs"] == [[0, 10, top]]


def test_check_catches_a_wrong_core_and_plain_send_needs_no_source(tmp_path, quick):
    for name, step in (("right", 1), ("wrong", 2)):
        (tmp_path / "p.rasp").write_text(f"r = (tokens_int + {step}) % 4;")
        built(tmp_path / name, tmp_path / "p.rasp", "--vocab", "0..3", "--max-len", 3)
    folder = tmp_path / "right"
    manifest = json.loads((folder / "design.json").read_text())
    shutil.copy(tmp_path / "wrong" / "core.v", folder)
    manifest["build"]["sha256"]["core.v"] = digest((folder / "core.v").read_bytes())
    (folder / "design.json").write_text(json.dumps(manifest))
    done = raspwire("send", folder, "--virtual", "--check", "0,1")
    assert done.status == 1
    assert "frame 0, position 0: the board gave 2, the reference 1" in done.stderr
    shutil.rmtree(folder / "source")
    assert raspwire("send", folder, "--virtual", "0,1").stdout == "[2, 3]\n"


def test_the_wrong_design_is_refused_by_its_id(tmp_path, quick):
    flashed = built(tmp_path / "flashed", *SMALL_SORT)["design_id"]
    wanted = built(tmp_path / "wanted", "lib:dyck1")["design_id"]
    with virtual_board(Build.open(tmp_path / "flashed")) as transport:
        transport.close()
        done = raspwire(
            "send", tmp_path / "wanted", "--port", transport.name, "--timeout", 60, "()"
        )
    assert (done.status, done.stdout) == (2, "")
    assert f"runs design {flashed}, not {wanted}" in done.stderr


@pytest.mark.slow
def test_corrupted_dropped_and_repeated_bytes_cost_only_retries(tmp_path, quick):
    frames, rate = 1000, 0.002
    built(tmp_path, "lib:reverse", "--vocab", "0..255", "--max-len", 8)
    build, rng = Build.open(tmp_path), random.Random(0)
    inputs = [list(rng.randbytes(rng.randint(1, 8))) for _ in range(frames)]
    with virtual_board(build) as transport:
        port = transport._port
        write, read = port.write, port.read
        port.write = lambda data: write(noisy(data, rng, rate))
        port.read = lambda size: noisy(read(size), rng, rate)
        driver = Driver(transport, build.interface, timeout=120)
        outcomes = list(driver.run(inputs))
        drops = driver.counters().drops
    assert [outcome.values for outcome in outcomes] == [frame[::-1] for frame in inputs]
    assert driver.traffic.resent > frames // 100
    assert drops > frames // 200


def test_an_ecp5_bitstream_is_refused(tmp_path, quick):
    built(tmp_path, *SMALL_SORT, board="ulx3s-12f")
    done = raspwire("send", tmp_path, "--virtual", "--bitstream", "[1]")
    assert (done.status, "only iCE40 bitstreams" in done.stderr) == (2, True)


@pytest.mark.slow
def test_the_sort_of_32_bytes_answers_as_a_board_top_and_as_a_bitstream(tmp_path):
    built(tmp_path, "lib:sort", "--vocab", "0..255", "--max-len", 32)
    rng = random.Random(0)
    frames = [list(rng.randbytes(length)) for length in (32, 1, 17, 32)]
    for options in ([], ["--bitstream"]):
        assert sent(tmp_path, *options, *frames)["outputs"] == [sorted(frame) for frame in frames]


@pytest.mark.slow
def test_a_bitstream_says_how_it_differs_and_needs_no_dsp(tmp_path):
    source = "x = tokens_int; r = x * aggregate(select(indices, 0, ==), x);"
    (tmp_path / "p.rasp").write_text(source)
    report = built(tmp_path, tmp_path / "p.rasp", "--vocab", "0..4095", "--max-len", 4)
    assert report["resources"]["dsps"] == 1
    done = raspwire("send", tmp_path, "--virtual", "--bitstream", "--check", "4095,77,0")
    assert (done.status, json.loads(done.stdout)) == (0, [4095 * 4095, 4095 * 77, 0])
    assert "it has no PLL, and runs at 12 MHz" in done.stderr
    assert "LUTs do the work of 1 DSP" in done.stderr


def test_a_build_from_python_carries_its_source_and_parameters(tmp_path, quick, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "lookup.py").write_text(LOOKUP.format(size=3))
    program = rw.load(source.name)
    monkeypatch.chdir(tmp_path.parent)
    rw.build(program, "icebreaker", tmp_path / "out", parameters={"table": [7, -8, 9]})
    source.unlink()
    assert sent(tmp_path / "out", "[2, 0, 1]")["outputs"] == [[9, 7, -8]]
