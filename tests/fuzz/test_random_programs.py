import json
from contextlib import suppress
from pathlib import Path

import pytest

from support.fuzzing import (
    CHECKS,
    TooLarge,
    check_ir,
    check_streams,
    check_verilog,
    long_hardware,
    random_hardware,
    shrink,
    wide_hardware,
)
from support.long_frames import long_recipe
from support.random_programs import endless_recipe, random_recipe, stream_recipe

REGRESSIONS = sorted((Path(__file__).parent / "regressions").glob("*.json"))


def answered(level, seeds, draw=random_recipe, hardware=random_hardware):
    """How many of the programs agree with the reference on some frame that is not flagged."""
    count = 0
    for seed in seeds:
        with suppress(TooLarge):
            count += CHECKS[level](draw(seed) | {"hardware": hardware(seed)}) > 0
    return count


@pytest.mark.parametrize(
    ("level", "first_seed", "count", "least"),
    [
        *(("ir", seed, 100, 60) for seed in (0, 100)),
        ("streams", 0, 100, 60),
        *(("verilog", seed, 10, 4) for seed in (0, 10)),
        *(pytest.param("ir", seed, 100, 60, marks=pytest.mark.slow) for seed in (200, 300)),
        pytest.param("streams", 100, 100, 60, marks=pytest.mark.slow),
        pytest.param("verilog", 20, 10, 4, marks=pytest.mark.slow),
    ],
)
def test_each_level_agrees_with_the_reference(level, first_seed, count, least):
    assert answered(level, range(first_seed, first_seed + count)) > least


@pytest.mark.parametrize(("level", "count"), [("ir", 60), ("streams", 120), ("verilog", 6)])
def test_the_kernels_for_long_frames_agree_with_the_reference(level, count):
    assert answered(level, range(count), long_recipe, long_hardware) > count * 0.8


@pytest.mark.parametrize(("level", "count"), [("ir", 40), ("streams", 40), ("verilog", 4)])
def test_scans_bit_operations_and_kept_results_agree_with_the_reference(level, count):
    assert answered(level, range(count), stream_recipe) > count * 0.6


@pytest.mark.parametrize(
    ("level", "draw", "count"),
    [("streams", random_recipe, 20), ("streams", stream_recipe, 20), ("verilog", stream_recipe, 3)],
)
def test_several_lanes_agree_with_the_reference(level, draw, count):
    assert answered(level, range(count), draw, wide_hardware) > count * 0.6


def test_endless_frames_agree_with_the_reference():
    assert answered("streams", range(30), endless_recipe, long_hardware) > 18


@pytest.mark.parametrize("path", REGRESSIONS, ids=lambda path: path.stem)
def test_a_past_failure_stays_mended(path):
    recipe = json.loads(path.read_text())
    for check in (check_streams, check_verilog) if "hardware" in recipe else (check_ir,):
        check(recipe)


def test_shrinking_keeps_only_what_the_failure_needs():
    def check(recipe):
        assert not any(step[0] == "MUL" for step in recipe["steps"])

    steps = [["INDEX", None], ["ROUND", None, 0], ["MUL", None, 1, 1], ["FLOOR", None, 2]]
    assert shrink(check, {"steps": steps})["steps"] == [["INDEX", None], ["MUL", None, 0, 0]]
