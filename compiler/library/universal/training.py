"""Trains the embedding and the read-out of a machine, whose other weights stay as they are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.library.universal.circuit import unrolled
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.ranges import bits_to_hold, peak, word_bits
from raspwire.compiler.library.universal.stack import Embedding, Stack
from raspwire.compiler.library.universal.tasks import (
    NO_LABEL,
    Examples,
    Task,
    balanced_accuracy,
)
from raspwire.compiler.library.universal.weights import loaded
from raspwire.compiler.reference import evaluate, parameter_values

Trainable: TypeAlias = dict[str, Floats]

EXAM_FRAMES = 2000

_MOMENTUM, _VARIANCE_MOMENTUM = 0.9, 0.99
_INITIAL_SPREAD = 0.5


@dataclass(frozen=True)
class Trained:
    """Accuracies are class-balanced, from the bit-exact reference, on EXAM_FRAMES draws."""

    machine: Machine
    """The one asked for, but with wider words if the embedding needs them."""
    embedding: Embedding
    training_accuracies: list[float]
    """For each run. The best is kept."""
    held_out_accuracy: float


def train(
    task: Task,
    machine: Machine,
    restarts: int,
    seed: int = 0,
    progress: Callable[[int, int, float], None] = lambda run, step, loss: None,
) -> Trained:
    """Starts afresh up to `restarts` more times, until a run makes no error on its training data.

    `progress` is called after each step.
    """
    _check_machine(task, machine)
    exam = task.training(RandomState([seed, 0]), EXAM_FRAMES)
    runs: list[tuple[Machine, Embedding]] = []
    accuracies: list[float] = []
    while len(runs) <= restarts and 1 not in accuracies:
        random = RandomState([seed, 1, len(runs)])
        arrays = descend(
            task,
            initial_embedding(machine, random).arrays(),
            lambda arrays: loaded(machine, Embedding.of(arrays)),
            random,
            partial(progress, len(runs)),
        )
        runs.append(_in_words(machine, Embedding.of(arrays)))
        accuracies.append(exact_accuracy(*runs[-1], exam))
    best = runs[int(np.argmax(accuracies))]
    held_out = task.held_out(RandomState([seed, 2]), EXAM_FRAMES)
    return Trained(*best, accuracies, exact_accuracy(*best, held_out))


def initial_embedding(machine: Machine, random: RandomState) -> Embedding:
    def table(rows: int) -> Floats:
        return random.normal(0, _INITIAL_SPREAD, (rows, machine.columns))

    shape = machine.read_out_shape
    return Embedding(
        table(machine.tokens),
        table(machine.max_len) if machine.positions else None,
        random.normal(0, shape[0] ** -0.5, shape),
    )


def descend(
    task: Task,
    arrays: Trainable,
    model_of: Callable[[Trainable], Stack],
    random: RandomState,
    progress: Callable[[int, float], None],
) -> Trainable:
    """Adam on the cross-entropy, with a cosine decay and gradients clipped to a norm of 1."""
    autograd, numpy = _autodiff("autograd"), _autodiff("autograd.numpy")
    point, unflatten = _autodiff("autograd.misc").flatten(arrays)

    def loss(point: Any, batch: Examples) -> Any:
        model = model_of(unflatten(point))
        rows = np.eye(model.embedding.inputs.shape[0])[batch.tokens]
        is_labelled = batch.labels != NO_LABEL
        logits = model(rows, batch.lengths, numpy)[is_labelled]
        return _cross_entropy(logits, batch.labels[is_labelled], numpy)

    loss_and_slope = autograd.value_and_grad(loss)
    mean, variance = np.zeros((2, len(point)))
    for step in range(1, task.steps + 1):
        value, slope = loss_and_slope(point, task.training(random, task.batch))
        slope = slope / max(1, np.linalg.norm(slope))
        mean = mean + (1 - _MOMENTUM) * (slope - mean)
        variance = variance + (1 - _VARIANCE_MOMENTUM) * (slope**2 - variance)
        spread = np.sqrt(variance / (1 - _VARIANCE_MOMENTUM**step)) + 1e-8
        rate = task.rate * (1 + math.cos(math.pi * (step - 1) / task.steps)) / 2
        point = point - rate * mean / (1 - _MOMENTUM**step) / spread
        progress(step, float(value))
    return dict(unflatten(point))


def guesses(outputs: Floats) -> NDArray[np.int64]:
    """The class with the largest output. A single output says 1 if it is positive, and else 0."""
    classes = outputs[..., 0] > 0 if outputs.shape[-1] == 1 else outputs.argmax(axis=-1)
    return np.asarray(classes, np.int64)


def exact_accuracy(machine: Machine, embedding: Embedding, examples: Examples) -> float:
    """A flagged frame is wrong at every position."""
    program = replace(unrolled(machine), encode_parameters=dict)
    outcomes = evaluate(program, examples.frames(), parameter_values(program, embedding.arrays()))
    guessed = np.full_like(examples.labels, NO_LABEL)
    for row, outcome in zip(guessed, outcomes, strict=True):
        if outcome.values is not None:
            row[: len(outcome.values)] = guesses(np.array(outcome.values, np.float64))
    return balanced_accuracy(examples.labels, guessed)


def _cross_entropy(logits: Any, labels: NDArray[np.int64], numpy: ModuleType) -> Any:
    if logits.shape[1] == 1:
        return numpy.mean(numpy.logaddexp(0, logits[:, 0] * (1 - 2 * labels)))
    logits = logits - numpy.max(logits, axis=1, keepdims=True)
    chosen = logits[np.arange(len(labels)), labels]
    return numpy.mean(numpy.log(numpy.sum(numpy.exp(logits), axis=1)) - chosen)


def _in_words(machine: Machine, embedding: Embedding) -> tuple[Machine, Embedding]:
    one = 1 << machine.frac_bits
    rounded = Embedding.of({k: np.round(a * one) / one for k, a in embedding.arrays().items()})
    bits = max(word_bits(machine), bits_to_hold(machine, peak(machine, rounded).size))
    return replace(machine, bits=bits), rounded


def _check_machine(task: Task, machine: Machine) -> None:
    least = task.machine
    needs = [
        ("--set tokens=", machine.tokens, least.tokens),
        ("--set outputs=", machine.read_out_shape[1], least.read_out_shape[1]),
        ("--max-len ", machine.max_len, least.max_len),
    ]
    for option, given, needed in needs:
        if given < needed:
            raise RaspwireError(
                f"a machine with {option}{given} is too small for this task",
                f"give {option}{needed} or more, or leave it out",
            )


def _autodiff(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise RaspwireError(
            "training needs autograd, which is not installed", "pip install 'raspwire[train]'"
        ) from None
