"""The quick tests have Dask and the cache, but stand-ins for the tools."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from distributed import LocalCluster

import raspwire as rw
from raspwire.boards import routing
from raspwire.boards.catalogue import find_board
from raspwire.boards.families import flow_of
from raspwire.boards.folder import Build
from raspwire.boards.jobs import Job, ToolFailed
from raspwire.boards.sweep.grid import Grid, settings
from raspwire.boards.uart import Uart
from raspwire.compiler.files import write_atomically
from support.builds import SMALL_SORT
from support.command_line import raspwire


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASPWIRE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def scheduler():
    """Its worker is a thread, and so has the stand-ins too."""
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, processes=False, scheduler_kwargs={"dashboard": False}, **loopback
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def sweep(scheduler, tmp_path, monkeypatch):
    """`tools(clock, seed)` gives the Fmax, or the log of a failure. `sweep.runs` has its calls."""
    flow = flow_of("ice40")
    untimed = replace(flow, retiming=flow.retiming._replace(least_period=lambda *_: 0))
    monkeypatch.setattr(routing, "flow_of", lambda family: untimed)

    def sweep(*options, tools=lambda clock, seed: 40 + 5 * seed, source=SMALL_SORT):
        def make(job, progress):
            line = " ".join(word for command in job.commands for word in command)
            clock, seed = map(float, re.search(r"--freq (\S+) .* --seed (\d+)", line).groups())
            sweep.runs.append((clock, seed))
            if isinstance(found := tools(clock, seed), str):
                write_atomically(job.failure_log, found)
                raise ToolFailed("nextpnr", found, job.failure_log)
            report = {
                "fmax": {"clk": {"achieved": found, "constraint": clock}},
                "critical_paths": [],
            }
            made = dict.fromkeys(job.products, f"ICESTORM_LC: 900/ 5280 17% seed {seed}".encode())
            return made | {"report.json": json.dumps(report).encode()}

        monkeypatch.setattr(Job, "_make", make)
        sweep.runs = []
        where = "--board", "icebreaker", "-o", tmp_path / "out", "--scheduler", scheduler
        return raspwire("sweep", *source, *where, "--json", *options)

    return sweep


def rows(folder):
    with (folder / "sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_fastest_that_meets_timing_is_kept_and_nothing_is_routed_twice(sweep, tmp_path):
    done, folder = sweep("--fold", 1, "--clock", "48,36", "--clock", 60), tmp_path / "out"
    assert [row["status"] for row in rows(folder)] == [
        "met",
        "met",
        "missed",
        "met",
        "missed",
        "missed",
    ]
    best = done.json["best"]
    assert (best["clock_mhz"], best["seed"], best["tokens_per_second"]) == (48, 2, 48_000_000)
    build = Build.open(folder)
    assert build.record.clock_mhz == 48 and build.read("top.bin").endswith(b"seed 2.0")
    assert raspwire("send", folder, "--virtual", "--check", "3,1,2").stdout == "[1, 2, 3]\n"
    assert "fold 1, 48 MHz, seed 2" in "".join(
        ElementTree.parse(done.json["plot"]).getroot().itertext()
    )

    again = sweep("--fold", 1, "--clock", "48,60")
    assert (again.status, again.json["routed"], sweep.runs) == (0, 0, [])
    assert again.json["points"] == done.json["points"][2:]


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        (
            ("lib:reverse", "--vocab", "bytes", "--max-len", 20_000),
            "--fold 1 --clock 36",
            "not fit",
        ),
        (SMALL_SORT, "--fold 1 --clock 270", "it reaches"),
        (("lib:dyck1",), "--fold 1,2 --clock 36", "hardly smaller than at fold 1"),
    ],
)
def test_the_estimate_prunes(sweep, source, options, reason):
    *others, last = sweep(*options.split(), "--seeds", 1, source=source).json["points"]
    assert (last["status"], len(sweep.runs)) == ("pruned", len(others))
    assert reason in last["reason"]


def test_only_a_fault_of_the_tools_is_tried_again(sweep, tmp_path):
    logs = {1: "ICESTORM_LC: 6000/ 5280 113%", 2: "ERROR: out of memory"}
    options = "--fold", "auto", "--clock", 36, "--seeds", 3
    done = sweep(*options, tools=lambda clock, seed: logs.get(seed, 30))
    assert [row["status"] for row in rows(tmp_path / "out")] == ["no fit", "failed", "missed"]
    assert (done.status, "out of memory" in done.stderr) == (2, True)
    again = sweep(*options, tools=lambda clock, seed: 35)
    assert (again.status, sweep.runs, again.json["best"]) == (1, [(36, 2)], None)
    assert "try --clock 32" in again.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--fold 1..4", "not a list of numbers"),
        ("--fold 0", "cannot fold by 0"),
        ("--fold 1 --clock 1,48", "as slow as"),
        ("--fold 1 --clock nan", "no clock of nan"),
        ("--seeds 1000", "over the limit"),
        ("--jobs 2", "drop --jobs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_routing(sweep, options, words):
    done = sweep(*options.split())
    assert (done.status, words in done.stderr, sweep.runs) == (2, True, []), done.stderr


@pytest.mark.parametrize("name", ["sweep.csv", "sweep.svg", "core.v"])
def test_a_users_file_is_not_replaced(sweep, tmp_path, name):
    write_atomically(tmp_path / "out" / name, "mine")
    assert (sweep().status, sweep.runs, (tmp_path / "out" / name).read_text()) == (2, [], "mine")


def started(stack, *arguments, cache, **options):
    """In a group of its own, which is ended with the test."""
    command = [sys.executable, "-m", *map(str, arguments)]
    environment = os.environ | {"RASPWIRE_CACHE": str(cache)}
    process = subprocess.Popen(
        command, env=environment, start_new_session=True, text=True, **options
    )
    stack.enter_context(process)
    stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
    return process


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_agrees_with_an_interrupted_local_sweep(tmp_path):
    grid = ["raspwire", "sweep", "lib:sort", "--vocab", "0..3", "--max-len", 3, "--board"]
    grid += ["icebreaker", "--lanes", "1,all", "--fold", 1, "--clock", "36,48,66", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def run(name, *options, at=None, act=None):
        with ExitStack() as stack:
            folder, cache = tmp_path / name, tmp_path / f"{name} cache"
            process = started(stack, *grid, "-o", folder, *options, cache=cache, **pipes)
            for line in process.stderr:
                if at and line.startswith(f"[{at}/12]"):
                    act(process)
            return json.loads(process.stdout.read())

    with ExitStack() as stack:
        file, here = tmp_path / "scheduler.json", ("--host", "127.0.0.1", "--no-dashboard")
        options = "--port", 0, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file
        started(stack, "dask", "scheduler", *here, *options, cache=tmp_path / "unused")
        options = "--scheduler-file", file, "--nthreads", 1, "--no-nanny"
        options += "--dashboard-address", "127.0.0.1:0"
        lost, _ = (
            started(stack, "dask", "worker", *here, *options, cache=tmp_path / n) for n in "ab"
        )
        while not file.exists() or not file.read_text().endswith("}"):
            time.sleep(0.1)
        there = "--scheduler", json.loads(file.read_text())["address"]
        remote = run("remote", *there, at=6, act=lambda _: os.killpg(lost.pid, signal.SIGKILL))
        assert (remote["ok"], remote["routed"], lost.poll()) == (True, 12, -signal.SIGKILL)
        assert all(list((tmp_path / name / "builds").glob("*.zip")) for name in "ab")
    assert run("remote", *there) == remote | {"routed": 0}

    stopped = run("local", "--jobs", 2, at=4, act=lambda process: process.terminate())
    assert stopped["error"]["message"] == "interrupted"
    assert 0 < run("local", "--jobs", 2)["routed"] <= 8
    for name in "sweep.csv", "sweep.svg", "top.bin":
        assert (tmp_path / "local" / name).read_bytes() == (tmp_path / "remote" / name).read_bytes()
    assert {row["status"] for row in rows(tmp_path / "local")} == {"met", "missed"}
    assert raspwire("flash", tmp_path / "local", "--dry-run").status == 0


def test_the_default_grid_starts_from_what_build_would_take():
    program, board = rw.load("lib:dyck1"), find_board("icebreaker")
    chosen = settings(program, Grid([rw.Hardware()]), board, Uart(), print)
    assert [hardware.fold for hardware in chosen] == [1, 1, 1, 2, 2, 2]
    assert chosen[-1].clock_mhz == board.first_clock_mhz
