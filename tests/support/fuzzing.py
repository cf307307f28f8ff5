"""Checks a random program at every level against the reference, and shrinks one that fails."""

import random
from contextlib import nullcontext
from dataclasses import replace
from functools import wraps
from unittest.mock import patch

import numpy as np

from raspwire.compiler.design import compile_design, compile_module
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir import interpreter
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.optimise.prices import Prices
from raspwire.compiler.reference import evaluate
from raspwire.sim.core.verify import ParameterLoad, verify
from support.random_programs import WEIGHTS, build, random_frames
from support.streams import check_program

_LARGEST_SIMULATED = 3000
"""In cells: one large circuit would take the time of a hundred small ones."""


class TooLarge(Exception):
    """The program was refused for its size, or is too slow to simulate."""


def random_hardware(seed):
    rng = random.Random(seed)
    return {
        "lanes": rng.choice([1, 1, 1, "all"]),
        "fold": rng.choice([1, 1, 1, 2, 3, 4, 6]),
        "clock_mhz": rng.choice([None, None, 20, 400]),
        "family": rng.choice(["ecp5", "xilinx7", "ice40"]),
        "optimise": rng.random() < 0.85,
        "multipliers": rng.choice([None, 0, 1]),
    }


def wide_hardware(seed):
    return random_hardware(seed) | {"lanes": random.Random(seed).choice([2, 2, 4, 4, 8, 16])}


def long_hardware(seed):
    return random_hardware(seed) | {"lanes": 1, "optimise": True}


def with_its_prices(check):
    @wraps(check)
    def checked(recipe):
        try:
            with drawn_prices(recipe["prices"]) if "prices" in recipe else nullcontext():
                return check(recipe)
        except RaspwireError as error:
            if "endless frame" not in error.message:
                raise
            raise TooLarge from None

    return checked


def drawn_prices(seed):
    """Any kernel may win, but the general one seldom does."""
    rng = random.Random(seed)

    def price(prices, word):
        return rng.random() * (10 if word.op in (WordOp.REDUCE, WordOp.SORT) else 1)

    return patch.object(Prices, "of", price)


def _weights(rng):
    return {WEIGHTS.name: np.array([rng.randint(WEIGHTS.low, WEIGHTS.high) for _ in range(3)])}


@with_its_prices
def check_ir(recipe):
    """The raw and the optimised IR give the reference's values and flags."""
    program, rng = build(recipe), random.Random(0)
    frames, weights = random_frames(program.problem, rng, 10), _weights(rng)
    loaded = weights[WEIGHTS.name].tolist()
    try:
        expected = evaluate(program, frames, weights if program.parameters else None)
        modules = [
            compile_module(Builder(program.problem), program, Hardware(optimise=optimise))
            for optimise in (False, True)[program.problem.is_endless :]
        ]
    except LimitError:
        raise TooLarge from None
    for module in modules:
        for frame, outcome in zip(frames, expected, strict=True):
            words = interpreter.run(
                module, [*map(program.problem.vocabulary.encode, frame)], loaded
            )
            values = words and [module.encoding.decode(word) for word in words]
            assert values == (outcome.values and list(outcome.values)), (frame, values, outcome)
    return sum(outcome.status == "ok" for outcome in expected)


@with_its_prices
def check_streams(recipe):
    """So do the scheduled streams, among gaps, illegal frames and resets."""
    program, rng = build(recipe), random.Random(0)
    hardware, weights = (
        Hardware(**recipe["hardware"]),
        _weights(rng) if program.parameters else None,
    )
    try:
        return check_program(program, hardware, weights, most_words=_LARGEST_SIMULATED)
    except LimitError:
        raise TooLarge from None


@with_its_prices
def check_verilog(recipe):
    """So does the Verilog under cocotb, with illegal frames among the legal ones."""
    program, rng = build(recipe), random.Random(0)
    problem = program.problem
    frames = random_frames(problem, rng, 12)
    longest = frames[0]
    for bad in (longest + longest[:1], longest * 5, longest[1:], [*longest[1:], "stranger"]):
        frames.insert(rng.randrange(len(frames)), bad)
    stimulus = [
        frames[0],
        ParameterLoad(_weights(rng)),
        *frames[:8],
        ParameterLoad(_weights(rng)),
        *frames[8:],
    ]
    try:
        design = compile_design(program, replace(Hardware(), **recipe["hardware"]))
        if len(design.netlist.timed) > _LARGEST_SIMULATED:
            raise TooLarge
        result = verify(design, stimulus if program.parameters else frames)
    except LimitError:
        raise TooLarge from None
    assert result.ok, (result.violation, result.mismatches[:1])
    assert program.parameters or result.stalls == 0
    return sum(outcome.status == "ok" for outcome in result.outcomes)


CHECKS = {"ir": check_ir, "streams": check_streams, "verilog": check_verilog}


def fails(check, recipe):
    try:
        check(recipe)
    except TooLarge:
        return False
    except Exception:
        return True
    return False


def shrink(check, recipe):
    """A recipe that still fails, with no step that can be bypassed."""
    recipe = _pruned(recipe, len(recipe["steps"]) - 1)
    while smaller := next((r for r in _simpler(recipe) if fails(check, r)), None):
        recipe = smaller
    return recipe


def _simpler(recipe):
    steps = recipe["steps"]
    is_pair = []
    for op, _, *operands in steps:
        reduces = op in ("WIDTH", "AGGREGATE")
        is_pair.append(op == "KEY" or (not reduces and any(is_pair[at] for at in operands)))
    for at, (_, _, *operands) in enumerate(steps[:-1]):
        if operands and not is_pair[at]:
            yield _pruned(recipe, at)
    for gone, (_, _, *operands) in reversed(list(enumerate(steps[:-1]))):
        for kept in (at for at in operands if is_pair[at] == is_pair[gone]):
            bypassed = [[*s[:2], *(kept if at == gone else at for at in s[2:])] for s in steps]
            yield _pruned(recipe | {"steps": bypassed}, len(steps) - 1)


def _pruned(recipe, output):
    steps, used = recipe["steps"], {output}
    for at in range(output, -1, -1):
        used.update(steps[at][2:] if at in used else ())
    numbers = {old: new for new, old in enumerate(sorted(used))}
    return recipe | {
        "steps": [[*steps[at][:2], *map(numbers.get, steps[at][2:])] for at in numbers]
    }
