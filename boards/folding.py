"""Builds a core at the smallest fold at which it fits a chip."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal, TypeVar

from raspwire.boards.jobs import Progress
from raspwire.boards.routing import NoFit
from raspwire.compiler.design import compile_design, suits_time
from raspwire.compiler.errors import CheckFailed
from raspwire.compiler.folding.fit import GAIN, LARGEST_IN_SPACE, chip_load, smallest_fold
from raspwire.compiler.graph.program import Program
from raspwire.compiler.interface.hardware import LARGEST_FOLD, Hardware
from raspwire.compiler.interface.manifest import Estimate
from raspwire.compiler.target.chips import Target

Built = TypeVar("Built")


def fold_to_fit(
    build: Callable[[int | Literal["auto"]], Built],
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
        if fold > 1 or chip_load(found, part) > 1:
            progress(f"--fold {fold} takes an estimated {chip_load(found, part):.0%} of the chip")
        return found

    first, most_load, largest = 1, 1.0, LARGEST_IN_SPACE
    if suits_time(program, hardware):
        # The fold of tensors in time follows from the depth of the pipeline, and so from the clock.
        try:
            return build("auto")
        except NoFit as error:
            progress(error.message)
        tried = compile_design(program, replace(hardware, fold="auto"), part)
        first, largest = tried.interface.shape.clocks, LARGEST_FOLD
        most_load = min(1, GAIN * chip_load(tried.estimate, part))
    fold = smallest_fold(estimate, part, first, most_load, largest)
    while True:
        if fold > 1:
            progress(f"taking --fold {fold}")
        try:
            return build(fold)
        except NoFit as error:
            most_load = min(1, GAIN * chip_load(estimate(fold), part))
            larger = smallest_fold(estimate, part, fold, most_load, largest)
            if larger == fold:
                raise CheckFailed(
                    f"{error.message}, at --fold {fold}; folding further does not help",
                    "lower --max-len, --vocab, --clock or a size given by --set,"
                    " or take a larger chip from `raspwire boards`",
                ) from None
            progress(error.message)
            fold = larger
