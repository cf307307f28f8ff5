"""The points of a sweep, less those that the estimate rules out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, TypeAlias

from raspwire.boards.build import ChipContents, for_board, needs, refuse_by_estimate
from raspwire.boards.catalogue import Board
from raspwire.boards.clocks import fastest_clock
from raspwire.boards.folding import fold_to_fit
from raspwire.boards.jobs import Progress
from raspwire.boards.top import CORE, Link
from raspwire.compiler.design import compile_design
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.graph.program import Program
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.target.chips import RESOURCE_NAMES, Resources
from raspwire.hdl.link.format import WireFormat
from raspwire.hdl.verilog import to_verilog

Fold: TypeAlias = int | Literal["auto"]

MOST_POINTS = 1000

_CLOCK_SHARES = (0.7, 0.85, 1)
"""Of the clock that `build` tries first."""
_CLOCK_MARGIN = 1.6
"""A clock this many times the estimate is not tried."""
_SURE_TO_FIT = 0.6
_LEAST_SAVING = 0.01
"""Both by estimate, as shares of the chip."""


@dataclass(frozen=True)
class Grid:
    """Every combination is tried. No folds or no clocks stand for a few likely ones."""

    variants: Sequence[Hardware]
    """Whatever differs besides the fold and the clock."""
    folds: Sequence[Fold] = ()
    clocks_mhz: Sequence[float] = ()
    seeds: int = 1

    def __post_init__(self) -> None:
        folds, clocks = len(self.folds) or 2, len(self.clocks_mhz) or len(_CLOCK_SHARES)
        if (points := len(self.variants) * folds * clocks * self.seeds) > MOST_POINTS:
            raise LimitError(
                f"the sweep has {points:,} points, which is over the limit of {MOST_POINTS:,}",
                "give fewer values or --seeds, and sweep again round the best",
            )


def settings(
    program: Program, grid: Grid, board: Board, link: Link, progress: Progress
) -> list[Hardware]:
    """Raises RaspwireError for a value that no point could have."""
    likely = [share * board.first_clock_mhz for share in _CLOCK_SHARES]
    clocks = sorted(set(grid.clocks_mhz or ([link.clock_mhz] if link.clock_mhz else likely)))
    found = []
    for variant in grid.variants:
        slowest = for_board(replace(variant, clock_mhz=clocks[0]), board, link)
        fastest_clock(board, clocks[0])
        folds = sorted(grid.folds, key=lambda fold: 0 if fold == "auto" else fold) or _likely_folds(
            program, slowest, board, progress
        )
        for fold, clock in product(folds, clocks):
            found.append(for_board(replace(variant, fold=fold, clock_mhz=clock), board, link))
    return list(dict.fromkeys(found))


def _likely_folds(
    program: Program, hardware: Hardware, board: Board, progress: Progress
) -> list[Fold]:
    try:
        least = fold_to_fit(lambda fold: fold, program, hardware, board.part, progress)
    except RaspwireError:  # which the point itself then reports
        return [1]
    return [least] if least == "auto" else [least, 2 * least]


def candidates(
    program: Program, chosen: Sequence[Hardware], board: Board, link: Link
) -> Iterator[ChipContents | str]:
    """For each in turn, what to route or else why not. Smaller folds must come first."""
    fitting: dict[Hardware, list[tuple[int, Resources]]] = {}
    for hardware in chosen:
        assert hardware.clock_mhz is not None
        clock = fastest_clock(board, hardware.clock_mhz)
        try:
            design = compile_design(program, hardware, board.part)
            refuse_by_estimate(design, board)
            settled = link.settled(board, WireFormat(design.interface), clock)
        except RaspwireError as error:
            yield error.message
            continue
        need, faster = needs(design), fitting.setdefault(replace(hardware, fold=1), [])
        own = design.interface.shape.clocks
        rivals = (fold for fold, other in faster if not _saves(need, other, board.part.resources))
        better = next((fold for fold in rivals if fold <= own), None)
        if clock.mhz > _CLOCK_MARGIN * design.estimate.mhz:
            yield f"by estimate it reaches {design.estimate.mhz:.0f} MHz"
        elif better is not None:
            yield f"by estimate it is hardly smaller than at fold {better}"
        else:
            if not need.excess(board.part.resources, _SURE_TO_FIT):
                faster.append((own, need))
            yield ChipContents(design, to_verilog(design, CORE), clock, settled)


def _saves(slower: Resources, faster: Resources, chip: Resources) -> bool:
    return any(
        getattr(faster, kind) - getattr(slower, kind) > _LEAST_SAVING * getattr(chip, kind)
        for kind in RESOURCE_NAMES
    )
