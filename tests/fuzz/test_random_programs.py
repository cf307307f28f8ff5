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
)
from support.long_frames import long_recipe
from support.random_programs import random_recipe

REGRESSIONS = sorted((Path(__file__).parent / "regressions").glob("*.json"))


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_the_ir_agrees_with_the_reference(first_seed):
    answered = 0
    for seed in range(first_seed, first_seed + 100):
        with suppress(TooLarge):
            answered += check_ir(random_recipe(seed)) > 0
    assert answered > 60


@pytest.mark.parametrize("first_seed", range(0, 200, 100))
def test_the_streams_agree_with_the_reference(first_seed):
    answered = 0
    for seed in range(first_seed, first_seed + 100):
        with suppress(TooLarge):
            answered += check_streams(random_recipe(seed) | {"hardware": random_hardware(seed)}) > 0
    assert answered > 60


@pytest.mark.parametrize("first_seed", range(0, 30, 10))
def test_the_verilog_agrees_with_the_reference(first_seed):
    answered = 0
    for seed in range(first_seed, first_seed + 10):
        with suppress(TooLarge):
            answered += check_verilog(random_recipe(seed) | {"hardware": random_hardware(seed)}) > 0
    assert answered > 4


@pytest.mark.parametrize(("level", "count"), [("ir", 60), ("streams", 120), ("verilog", 6)])
def test_the_kernels_for_long_frames_agree_with_the_reference(level, count):
    answered = 0
    for seed in range(count):
        with suppress(TooLarge):
            answered += CHECKS[level](long_recipe(seed) | {"hardware": long_hardware(seed)}) > 0
    assert answered > count * 0.8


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
