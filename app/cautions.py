"""Warnings about a result that is right, but of no use."""

from collections.abc import Callable, Iterator
from itertools import islice

from raspwire.compiler.graph.program import FLAGGED, Frame, ParameterValues, Program
from raspwire.compiler.interface.hardware import Family
from raspwire.compiler.interface.manifest import Estimate
from raspwire.compiler.reference import evaluate
from raspwire.compiler.target.chips import Resources, chips_of
from raspwire.frames import answer

Note = Callable[[str], None]

_MOST_LISTED = 5_000
_SAMPLED = 200


def warn_all_flagged(
    program: Program, first: Frame, parameters: ParameterValues | None, which: str, note: Note
) -> None:
    """`which` says what frames were looked at, and `first` is one of them."""
    problem = program.problem
    outcome = evaluate(program, [first], parameters)[0] if problem.admits(first) else FLAGGED
    reason = answer(first, first, outcome, problem, program.layout).reason
    note(f"warning: every frame is flagged ({which}). In the first, {reason}")


def warn_if_always_flagged(
    program: Program, parameters: ParameterValues | None, note: Note
) -> None:
    """Runs the reference until a frame passes: on all frames if they are few, else on a sample."""
    from raspwire.sim.core.random_inputs import random_parameters

    frames, which = _frames_to_try(program)
    if program.parameters and parameters is None:
        parameters, which = random_parameters(program, 0), f"{which}, with random parameters"
    first = next(frames)
    batch = [first]
    while batch:
        if any(outcome.values is not None for outcome in evaluate(program, batch, parameters)):
            return
        batch = list(islice(frames, 4 * len(batch)))
    warn_all_flagged(program, first, parameters, which, note)


def _frames_to_try(program: Program) -> tuple[Iterator[Frame], str]:
    from raspwire.sim.core.random_inputs import random_values
    from raspwire.sim.prove.frames import all_frames, frame_count, listable

    problem = program.problem
    vocabulary, lengths = problem.vocabulary, range(problem.min_len, problem.max_len + 1)
    is_listable = listable(vocabulary, lengths) == lengths
    if is_listable and (count := frame_count(vocabulary, lengths)) <= _MOST_LISTED:
        return all_frames(vocabulary, lengths), f"all {count:,} that there are"
    values = (value for seed in range(_SAMPLED // 20) for value in random_values(program, 20, seed))
    frames = (program.layout.tokens(value, problem) for value in values)
    return frames, f"in a random sample of {_SAMPLED}"


def warn_if_no_chip_fits(estimate: Estimate, family: Family, note: Note) -> None:
    needs = Resources(estimate.luts, estimate.ffs, estimate.brams, estimate.dsps)
    chips = {name: chip.resources for name, chip in chips_of(family).items()}
    nearest = min(chips, key=lambda name: (len(needs.excess(chips[name])), -chips[name].luts))
    if excess := needs.excess(chips[nearest]):
        remedy = "--multipliers" if list(excess) == ["dsps"] else "--max-len or --vocab"
        note(
            f"warning: by estimate, this core fits no {family} chip. On the {nearest} it needs "
            f"{' and '.join(excess.values())}\n"
            f"  help: lower {remedy}, or raise --fold; `raspwire explain` shows what costs most"
        )
