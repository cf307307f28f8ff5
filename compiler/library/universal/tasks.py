"""What a machine can be trained on: a class for some or all positions of each frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.library.universal import induction
from raspwire.compiler.library.universal.machine import Machine

NO_LABEL = -1
OPEN, CLOSE, BEGIN, END = range(4)
"""The tokens of Dyck-1. A frame is BEGIN, the string and END, at which the label stands."""

DYCK_LENGTH = 16

_HELD_OUT = 4
"""One frame in this many."""
_DYCK_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 8)
_INDUCTION_LENGTH = 16
_TRAINED = Machine(causal=True, bits=16, frac_bits=8)


class Examples(NamedTuple):
    """Frames in rows, filled up with token 0 and NO_LABEL."""

    tokens: NDArray[np.int64]
    labels: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def frames(self) -> list[list[int]]:
        return [row[:n] for row, n in zip(self.tokens.tolist(), self.lengths, strict=True)]


Sampler: TypeAlias = Callable[[RandomState, int], Examples]
Labelled: TypeAlias = tuple[Sequence[int], Sequence[int]]


@dataclass(frozen=True)
class Task:
    machine: Machine
    """One that can learn it. Its tokens, outputs and frame length are the least that will do."""
    training: Sampler
    held_out: Sampler
    steps: int = 3000
    batch: int = 32
    rate: float = 0.03


def named_task(name: str) -> Task:
    tasks = {"dyck1": _dyck} | {f"induction{k}": partial(_induction, k) for k in (1, 2, 3)}
    if name not in tasks:
        raise RaspwireError(
            f"there is no task {name!r:.40}", f"give {', '.join(tasks)} or a .jsonl file"
        )
    return tasks[name]()


def task_from(labelled: Sequence[Labelled]) -> Task:
    """Copies of a frame all fall on the same side of the split."""
    if not labelled:
        raise RaspwireError("there are no frames to train on", "check that it is the right file")
    examples = examples_of(labelled)
    _, groups = np.unique(np.c_[examples.tokens, examples.lengths], axis=0, return_inverse=True)
    if groups.max() + 1 < _HELD_OUT or len(set(examples.labels.flat) - {NO_LABEL}) < 2:
        raise RaspwireError(
            "there is too little to train on",
            f"give at least {_HELD_OUT} different frames, with at least two different labels",
        )
    classes = int(examples.labels.max()) + 1
    machine = replace(
        _TRAINED,
        d=4,
        k=4,
        residual=True,
        outputs=1 if classes == 2 else classes,
        tokens=int(examples.tokens.max()) + 1,
        positions=True,
        max_len=int(examples.lengths.max()),
    )
    return Task(machine, *_split(examples, np.ones(len(groups)), groups))


def examples_of(labelled: Sequence[Labelled]) -> Examples:
    lengths = np.array([len(tokens) for tokens, _ in labelled])
    tokens = np.zeros((len(labelled), lengths.max()), np.int64)
    labels = np.full_like(tokens, NO_LABEL)
    for row, length in enumerate(lengths):
        tokens[row, :length], labels[row, :length] = labelled[row]
    return Examples(tokens, labels, lengths)


def balanced_accuracy(labels: NDArray[np.int64], guesses: NDArray[np.int64]) -> float:
    """The mean over classes of the share guessed right, so that a constant guess earns nothing."""
    classes = np.unique(labels[labels != NO_LABEL])
    return float(np.mean([np.mean(guesses[labels == label] == label) for label in classes]))


def dyck_strings() -> Examples:
    """Every string up to DYCK_LENGTH, labelled 1 if it is balanced."""
    lengths = range(1, DYCK_LENGTH + 1)
    strings = (string for n in lengths for string in product((OPEN, CLOSE), repeat=n))
    return examples_of([_dyck_frame(string) for string in strings])


def _dyck_frame(string: Sequence[int]) -> Labelled:
    depths = list(accumulate(1 if token == OPEN else -1 for token in string))
    is_balanced = min(depths) == depths[-1] == 0
    return [BEGIN, *string, END], [*[NO_LABEL] * (len(string) + 1), int(is_balanced)]


def _dyck() -> Task:
    """Under 2% of strings are balanced, so those and the near misses are drawn more often."""
    examples = dyck_strings()
    inside = np.arange(examples.tokens.shape[1]) < examples.lengths[:, None]
    depths = np.cumsum(np.array([1, -1, 0, 0])[examples.tokens] * inside, axis=1)
    final, dips = depths[:, -1], depths.min(axis=1) < 0
    kinds = np.select([(final == 0) & ~dips, final == 0, (final <= 2) & ~dips], range(3), 3)
    chances = np.zeros(len(kinds))
    for kind, share in enumerate(_DYCK_SHARES):
        lengths = examples.lengths[kinds == kind]
        weights = np.bincount(lengths)[lengths] ** -0.5
        chances[kinds == kind] = share * weights / weights.sum()
    machine = replace(_TRAINED, d=1, tokens=4, max_len=DYCK_LENGTH + 2)
    training, held_out = _split(examples, chances, np.arange(len(kinds)))
    return Task(machine, training, held_out, steps=6000, batch=64, rate=0.05)


def _induction(hops: int) -> Task:
    def fresh(random: RandomState, count: int) -> Examples:
        frames = random.randint(induction.SYMBOLS, size=(count, _INDUCTION_LENGTH))
        frames[:, 0] = induction.START
        return examples_of(
            [(row, [NO_LABEL, *induction.answers(row, hops)[1:]]) for row in frames.tolist()]
        )

    machine = replace(
        _TRAINED,
        layers=hops + 1,
        d=4,
        k=4,
        residual=True,
        outputs=induction.SYMBOLS + 1,
        tokens=induction.SYMBOLS + 1,
        positions=True,
        max_len=_INDUCTION_LENGTH,
    )
    return Task(machine, fresh, fresh, steps=4000)


def _split(
    examples: Examples, chances: Floats, groups: NDArray[np.int64]
) -> tuple[Sampler, Sampler]:
    is_held_out = RandomState(0).permutation(int(groups.max()) + 1)[groups] % _HELD_OUT == 0

    def sampler(weights: Floats) -> Sampler:
        ladder = np.cumsum(weights)

        def draw(random: RandomState, count: int) -> Examples:
            rows = np.searchsorted(ladder, random.uniform(0, ladder[-1], count), side="right")
            return Examples(*(array[rows] for array in examples))

        return draw

    return sampler(chances * ~is_held_out), sampler(chances * is_held_out)
