import json
import subprocess
import sys
from pathlib import Path

import pytest

from raspwire.boards.catalogue import BOARDS
from raspwire.boards.folder import Build
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire

EXAMPLES = Path(__file__).parents[2] / "examples"


def build(folder, *arguments, board="icebreaker"):
    return raspwire("build", *arguments, "--board", board, "-o", folder)


def test_the_board_sets_the_family_and_the_multipliers(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch)
    built(tmp_path, *SMALL_SORT)
    built(tmp_path, *SMALL_SORT, "--multipliers", 2, "--clock", 52, board="ulx3s-85f")
    chosen = [(mhz, hardware.family, hardware.multipliers) for mhz, _, hardware in tries]
    assert chosen == [(48, "ice40", 8), (pytest.approx(51.92, abs=0.1), "ecp5", 2)]


def test_a_clock_that_closes_is_picked_and_the_baud_follows_it(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch, lambda clock, seed: 32)
    report = built(tmp_path, *SMALL_SORT, "--baud", "max")
    assert [mhz for mhz, _, _ in tries] == [48, 30]
    assert (report["clock_mhz"], report["link"]["baud"]) == (30, 3_428_571)


def test_the_search_for_a_clock_is_bounded(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch, lambda clock, seed: clock - 1)
    assert (build(tmp_path, *SMALL_SORT).status, len(tries)) == (1, 4)


def test_a_near_miss_of_a_given_clock_tries_other_seeds(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch, lambda clock, seed: 45 + seed)
    assert built(tmp_path, *SMALL_SORT, "--clock", 48)["clock_mhz"] == 48
    assert [seed for _, seed, _ in tries] == [1, 2, 3]


def test_a_miss_of_a_given_clock_deepens_the_pipeline(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch, lambda clock, seed: 40 if seed == 1 else 60)
    report = built(tmp_path, "lib:inverse3", "--clock", 50, board="ulx3s-85f")
    assert [(mhz, hardware.clock_mhz) for mhz, _, hardware in tries] == [(50, 50), (50, 72)]
    assert report["clock_mhz"] == 50
    assert Build.open(tmp_path).interface.hardware.clock_mhz == 72


def test_a_clock_that_no_pipeline_reaches_is_tried_once(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch, lambda clock, seed: 50)
    assert (build(tmp_path, *SMALL_SORT, "--clock", 200).status, len(tries)) == (1, 1)


def test_missed_timing_fails_and_leaves_the_last_build(tmp_path, monkeypatch):
    skip_routing(monkeypatch, lambda clock, seed: 40)
    before = built(tmp_path, *SMALL_SORT, "--clock", 36)
    done = build(tmp_path, *SMALL_SORT, "--clock", 60)
    assert done.status == 1
    assert "routes at 40.0 MHz, short of 60" in done.stderr
    assert "try --clock 37" in done.stderr
    assert Build.open(tmp_path).interface.design_id == before["design_id"]


def test_a_core_far_too_large_is_refused_before_routing(tmp_path, monkeypatch):
    tries = skip_routing(monkeypatch)
    done = build(tmp_path / "out", "lib:sort", "--max-len", 200, "--no-opt", board="icestick")
    assert (done.status, tries, (tmp_path / "out").exists()) == (1, [], False)
    assert "does not fit icestick" in done.stderr
    assert "lower --max-len" in done.stderr


def test_an_interrupted_build_leaves_the_last_one(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    skip_routing(monkeypatch)
    before = built(tmp_path, *SMALL_SORT)
    monkeypatch.setattr("os.fsync", interrupt)
    assert build(tmp_path, *SMALL_SORT, "--min-len", 2).status == 130
    assert raspwire("flash", tmp_path, "--dry-run").status == 0
    assert Build.open(tmp_path).interface.design_id == before["design_id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family ecp5", "icebreaker is an ice40 board"),
        ("--multipliers 9", "has 8 DSP blocks"),
        ("--lanes all --no-flow-control", "must be able to stall"),
        ("--clock 5", "cannot make a clock as slow"),
        ("--baud fast", "is not a baud rate"),
        ("--baud 0", "cannot run at 0 baud"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    done = build(tmp_path, *SMALL_SORT, *options.split())
    assert (done.status, message in done.stderr) == (2, True)


@pytest.mark.parametrize(("board", "mhz"), [("ulx3s-85f", 140), ("ecpix5-85f", 200)])
def test_the_default_clock_is_high_for_the_chips_grade(tmp_path, monkeypatch, board, mhz):
    tries = skip_routing(monkeypatch)
    assert built(tmp_path, "lib:parity", "--max-len", 4, board=board)["clock_mhz"] == mhz
    assert [hardware.clock_mhz for _, _, hardware in tries] == [mhz]


def test_the_ulx3s_holds_its_esp32s_boot_pin_high(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    built(tmp_path, "lib:parity", "--max-len", 4, board="ulx3s-12f")
    assert "esp32_0__gpio0__io" in (tmp_path / "virtual.v").read_text().partition(";")[0]


def test_a_real_build_meets_timing_and_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("RASPWIRE_CACHE", str(tmp_path / "the caché"))
    first, second = tmp_path / "first build", tmp_path / "second"
    report = built(first, "lib:dyck1", board="icestick")
    assert report["fmax_mhz"] >= report["clock_mhz"] >= 48
    assert 500 < report["resources"]["luts"] < 1000
    assert Path(report["bitstream"]).stat().st_size == 32_220
    assert "running" not in build(second, "lib:dyck1", board="icestick").stderr
    for path in first.iterdir():
        assert path.read_bytes() == (second / path.name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("board", [board.name for board in BOARDS if board.name != "icestick"])
def test_the_sort_of_32_bytes_meets_timing(tmp_path, board):
    report = built(tmp_path, "lib:sort", "--vocab", "0..255", "--max-len", 32, board=board)
    assert report["fmax_mhz"] >= report["clock_mhz"] >= 36


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", ["lib:sort", EXAMPLES / "generate_copy.py"], ids=["sort", "copy"]
)
@pytest.mark.parametrize("board", ["tang-nano-9k", "icepi-zero", "colorlight-5a-75b-v8"])
def test_a_core_meets_timing_and_passes_its_self_test(tmp_path, board, source):
    link = ["--link", "udp"] * board.startswith("colorlight")
    report = built(tmp_path, source, *link, board=board)
    assert report["fmax_mhz"] >= report["clock_mhz"] >= (125 if link else 54)
    assert raspwire("selftest", tmp_path, "--virtual", "--json").json["ok"]


@pytest.mark.slow
def test_the_tools_verdicts_on_fit_and_timing_are_failures(tmp_path, monkeypatch):
    done = build(tmp_path, "lib:dyck1", "--clock", 200, board="icestick")
    assert (done.status, "missed timing" in done.stderr) == (1, True)
    monkeypatch.setattr("raspwire.boards.build._ESTIMATE_MARGIN", 100)
    done = build(tmp_path, "lib:sort", "--clock", 48, board="icestick")
    assert (done.status, "LUTs of 1,280" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_parallel_builds_into_one_folder_and_cache_agree(tmp_path, monkeypatch):
    monkeypatch.setenv("RASPWIRE_CACHE", str(tmp_path / "cache"))
    command = [sys.executable, "-m", "raspwire", "build", "lib:dyck1", "--board", "icestick"]
    command += ["-o", tmp_path / "out", "--json"]
    builds = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in builds)
    assert first == second
    assert len(Build.open(tmp_path / "out").read("top.bin")) == 32_220
