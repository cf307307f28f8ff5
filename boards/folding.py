"""Finds the smallest fold at which a core fits a chip."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from raspwire.boards.jobs import Progress
from raspwire.boards.routing import NoFit
from raspwire.compiler.design import compile_design
from raspwire.compiler.errors import CheckFailed
from raspwire.compiler.graph.program import Program
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.manifest import Estimate
from raspwire.compiler.target.chips import Resources, Target

Built = TypeVar("Built")

# These two are on the low side: synthesis corrects an estimate that is too low, but nothing would
# correct one that is too high.
_LINK = Resources(luts=600, ffs=350, brams=3, dsps=0)
_UNPAIRED = 0.4
"""On iCE40, the share of the fewer of LUTs and flip-flops that takes logic cells of its own."""

_GAIN = 0.9
"""A larger fold is worth another synthesis if it brings the estimate down to this share."""
_NOTICEABLE = 0.99
_FRUITLESS_DOUBLINGS = 2
"""The first doubling can cost more than it saves, as it moves keys into RAM."""
_LARGEST_FOLD = 4096


def fold_to_fit(
    build: Callable[[int], Built],
    program: Program,
    hardware: Hardware,
    part: Target,
    progress: Progress,
) -> Built:
    """`build(fold)`, for the smallest fold at which that does not raise NoFit.

    Folds that the estimates for `hardware` rule out are passed over.
    """

    @cache
    def estimate(fold: int) -> Estimate:
        found = compile_design(program, replace(hardware, fold=fold), part).estimate
        if fold > 1 or _load(found, part) > 1:
            progress(f"--fold {fold} takes an estimated {_load(found, part):.0%} of the chip")
        return found

    fold = _smallest_fold(estimate, part, first=1, most_load=1)
    while True:
        if fold > 1:
            progress(f"taking --fold {fold}")
        try:
            return build(fold)
        except NoFit as error:
            most_load = min(1, _GAIN * _load(estimate(fold), part))
            larger = _smallest_fold(estimate, part, fold, most_load)
            if larger == fold:
                raise CheckFailed(
                    f"{error.message}, at --fold {fold}; folding further does not help",
                    "lower --max-len, --vocab, --clock or a size given by --set,"
                    " or take a larger chip from `raspwire boards`",
                ) from None
            progress(error.message)
            fold = larger


def _smallest_fold(
    estimate: Callable[[int], Estimate], part: Target, first: int, most_load: float
) -> int:
    """Doubles until the core fits, then bisects. If none fits, the fold that comes nearest."""

    def load(fold: int) -> float:
        return _load(estimate(fold), part)

    too_small, fold, nearest, fruitless = first - 1, first, first, 0
    while load(fold) > most_load:
        if 2 * fold > _LARGEST_FOLD or fruitless == _FRUITLESS_DOUBLINGS:
            return nearest
        too_small, fold = fold, 2 * fold
        luts_left = estimate(fold).luts / max(1, estimate(too_small).luts)
        helped = min(luts_left, load(fold) / load(too_small)) < _NOTICEABLE
        fruitless = 0 if helped else fruitless + 1
        nearest = fold if load(fold) < _GAIN * load(nearest) else nearest
    while fold - too_small > 1:
        middle = (too_small + fold) // 2
        too_small, fold = (too_small, middle) if load(middle) <= most_load else (middle, fold)
    return fold


def _load(core: Estimate, part: Target) -> float:
    """The share of the scarcest resource that a core and its link take.

    DSP blocks do not count: products beyond the budget are made of LUTs.
    """
    luts = core.luts
    if part.pairs_lut_and_ff:
        luts = max(core.luts, core.ffs) + round(_UNPAIRED * min(core.luts, core.ffs))
    supply = part.resources
    return max(
        (luts + _LINK.luts) / supply.luts,
        (core.ffs + _LINK.ffs) / supply.ffs,
        (core.brams + _LINK.brams) / supply.brams,
    )
