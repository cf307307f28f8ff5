import re

import pytest

import raspwire as rw
from raspwire.boards import build as build_module
from raspwire.boards.routing import NoFit
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire

# Each pair has a product of its own, and the iCEBreaker has 8 DSP blocks.
PAIRS = """
import raspwire as rw
weights = rw.tokens * rw.key(rw.tokens) // 256
result = rw.aggregate(rw.key(rw.indices) <= rw.indices, weights, reduction="sum")
"""


@pytest.fixture
def pairs(tmp_path):
    (tmp_path / "pairs.py").write_text(PAIRS)
    return tmp_path / "pairs.py", "--vocab", "0..4095", "--clock", 24


def too_large_below(fold, monkeypatch):
    """Makes the tools refuse smaller folds. Returns the folds that they are given."""
    skip_routing(monkeypatch)
    route, folds = build_module.route_board, []

    def refusing(board, link, interface, *others, **options):
        folds.append(interface.hardware.fold)
        if interface.hardware.fold < fold:
            raise NoFit("the design needs", {"luts": "6,000 LUTs of 5,280"})
        return route(board, link, interface, *others, **options)

    monkeypatch.setattr(build_module, "route_board", refusing)
    return folds


def test_a_core_that_fits_is_not_folded(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    assert built(tmp_path, *SMALL_SORT)["fold"] == 1


def test_the_smallest_fold_that_fits_is_the_only_one_routed(tmp_path, monkeypatch, pairs):
    folds = too_large_below(1, monkeypatch)
    done = raspwire("build", *pairs, "--max-len", 40, "--board", "icebreaker", "-o", tmp_path)
    [fold] = folds
    shares = dict(re.findall(r"--fold (\d+) takes an estimated (\d+)%", done.stderr))
    assert done.status == 0
    assert int(shares[str(fold)]) <= 100 < int(shares[str(fold - 1)])
    assert f"fold {fold}" in done.stdout


def test_a_given_fold_is_kept(tmp_path, monkeypatch, pairs):
    folds = too_large_below(1, monkeypatch)
    arguments = "build", *pairs, "--max-len", 40, "--board", "icebreaker", "-o", tmp_path
    refused = raspwire(*arguments, "--fold", 1)
    assert (refused.status, folds) == (1, [])
    assert "raise --fold" in refused.stderr
    assert (raspwire(*arguments, "--fold", 20).status, folds) == (0, [20])


def test_when_synthesis_disagrees_the_core_is_folded_further(tmp_path, monkeypatch, pairs):
    folds = too_large_below(2, monkeypatch)
    assert built(tmp_path, *pairs, "--max-len", 16)["fold"] == 2
    assert folds == [1, 2]


def test_when_no_fold_fits_no_tool_runs(tmp_path, monkeypatch):
    folds = too_large_below(1, monkeypatch)
    done = raspwire("build", "lib:inverse3", "--clock", 96, "--board", "icestick", "-o", tmp_path)
    assert (done.status, folds) == (1, [])
    assert re.search(r"(LUTs|flip-flops) of 1,280.* folding further does not help", done.stderr)
    assert "--set" in done.stderr


def test_the_search_ends_if_the_tools_refuse_every_fold(tmp_path, monkeypatch):
    folds = too_large_below(5000, monkeypatch)
    done = raspwire("build", *SMALL_SORT, "--clock", 24, "--board", "icebreaker", "-o", tmp_path)
    assert (done.status, folds) == (1, [1])


def test_from_python(tmp_path, monkeypatch, pairs):
    skip_routing(monkeypatch)
    program = rw.load(pairs[0], vocab="0..4095", max_len=40)
    build = rw.build(program, "icebreaker", tmp_path, rw.Hardware(clock_mhz=24))
    assert build.interface.hardware.fold > 1
