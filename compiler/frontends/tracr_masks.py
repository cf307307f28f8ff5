"""Warns where Tracr's causal reading changes what a program gives."""

import json
import random
from collections.abc import Iterator

from raspwire.compiler.errors import LimitError, warn
from raspwire.compiler.graph.atoms import to_python
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Frame, Outcome, Problem, Program
from raspwire.compiler.reference import evaluate

_FRAMES = 96
_LENGTHS = 24
_TOKENS = 1 << 13


def warn_if_masks_matter(causal: Program, unmasked: Node) -> None:
    """By trying frames, since a selector that can take a later key may do so to no effect."""
    problem, frames = causal.problem, sorted(_frames(causal.problem), key=len)
    try:
        pairs = zip(
            evaluate(causal, frames), evaluate(Program(unmasked, problem), frames), strict=True
        )
    except LimitError:
        return
    for frame, (ours, theirs) in zip(frames, pairs, strict=True):
        if ours != theirs:
            warn(
                f"this looks ahead, so causal=1 changes the result: {_shown(frame)} gives"
                f" {_result(ours)}, and without it {_result(theirs)}",
                "leave out causal=1, unless the model that you compare with is masked",
                _first_to_differ(causal, unmasked, frame).location,
            )
            return


def _frames(problem: Problem) -> Iterator[Frame]:
    """Each is made of a few tokens, so that some of them repeat."""
    generator, vocabulary = random.Random(0), problem.vocabulary
    values = vocabulary.values
    count = values.stop - values.start if isinstance(values, range) else len(values)
    lengths = range(problem.min_len, problem.max_len + 1)[:_LENGTHS]
    for number in range(min(_FRAMES, 1 + _TOKENS // problem.min_len)):
        tokens = [values[generator.randrange(count)] for _ in range(generator.choice([2, 3, 9]))]
        yield generator.choices(tokens, k=lengths[number % len(lengths)])


def _first_to_differ(causal: Program, unmasked: Node, frame: Frame) -> Node:
    """Both graphs have the same widths and aggregates, in the same order."""
    ours, theirs = (
        [node for node in program.nodes if node.op in (Op.WIDTH, Op.AGGREGATE)]
        for program in (causal, Program(unmasked, causal.problem))
    )
    for pair in zip(ours, theirs, strict=True):
        first, second = (evaluate(Program(node, causal.problem), [frame]) for node in pair)
        if first != second:
            return pair[0]
    return causal.output


def _result(outcome: Outcome) -> str:
    return "a flag" if outcome.values is None else _shown(outcome.values)


def _shown(atoms: Frame) -> str:
    text = json.dumps([to_python(atom) for atom in atoms], ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:76]}...]"
