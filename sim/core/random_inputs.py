"""Seeded inputs, varied in the ways that find faults in a pipeline."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from math import prod
from random import Random
from typing import Any

import numpy as np

from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.program import ParameterValues, Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary


def random_values(program: Program, count: int, seed: int) -> list[Any]:
    """Values for `program.layout`, which supplies its own if it has `random_value`."""
    random, problem = Random(seed), program.problem
    if (supply := getattr(program.layout, "random_value", None)) is not None:
        return [supply(random, problem) for _ in range(count)]
    lengths = islice(_lengths(problem, random), count)
    return [_frame(problem.vocabulary, length, random) for length in lengths]


def random_parameters(program: Program, seed: int) -> ParameterValues:
    """Within -1..1 where the range allows, so that few frames saturate."""
    random = Random(seed)
    values = {}
    for parameter in program.parameters:
        one = 1 << parameter.frac_bits
        low, high = max(parameter.low, -one), min(parameter.high, one)
        if parameter.frac_bits == 0 or low >= high:
            low, high = parameter.low, parameter.high
        elements = [random.randint(low, high) for _ in range(prod(parameter.shape))]
        values[parameter.name] = np.array(elements, dtype=np.int64).reshape(parameter.shape)
    return values


def _lengths(problem: Problem, random: Random) -> Iterator[int]:
    """Every length in turn, among long frames chased by short ones, which stall a naive buffer."""
    shortest, longest = problem.min_len, problem.longest_tried
    lengths = list(range(shortest, longest + 1))
    while True:
        random.shuffle(lengths)
        for index, length in enumerate(lengths):
            if index % 8 == 0:
                yield from (longest, shortest, min(longest, shortest + random.randrange(3)))
            yield length


def _frame(vocabulary: Vocabulary, length: int, random: Random) -> list[Atom]:
    """Small pools make the ties and repeats that a large vocabulary would never give."""
    if random.random() < 0.5:
        return [_token(vocabulary, random) for _ in range(length)]
    pool = [_token(vocabulary, random) for _ in range(random.choice((1, 2, 2, 3, 4)))]
    return random.choices(pool, k=length)


def _token(vocabulary: Vocabulary, random: Random) -> Atom:
    if vocabulary.features is None:
        return _element(vocabulary, random)
    return tuple(_element(vocabulary, random) for _ in range(vocabulary.features))


def _element(vocabulary: Vocabulary, random: Random) -> Atom:
    values = vocabulary.values
    if not isinstance(values, range):
        return random.choice(values)
    is_extreme = random.random() < 0.1
    ends = values[0], values[-1]
    value = random.choice(ends) if is_extreme else random.randint(*ends)
    return value if vocabulary.denominator == 1 else Fraction(value, vocabulary.denominator)
