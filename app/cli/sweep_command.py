"""`sweep`: routes many settings, and keeps the best."""

import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from itertools import product
from math import floor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from raspwire.cli.board_commands import BoardName, LinkOptions
from raspwire.cli.framework import Force, command
from raspwire.cli.opening import ExpectOptions, open_checked
from raspwire.cli.options import OutputFolder, ProblemOptions
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.interface.hardware import Hardware

if TYPE_CHECKING:
    from raspwire.boards.sweep.grid import Grid
    from raspwire.boards.sweep.run import Swept

Value = TypeVar("Value")


def _axis(name: str, text: str, metavar: str) -> Any:
    return Option(name, help=text, metavar=metavar, rich_help_panel="Grid")


@dataclass(frozen=True)
class GridOptions:
    lanes: Annotated[list[str] | None, _axis("--lanes", "By default, 1.", "K,...")] = None
    folds: Annotated[
        list[str] | None,
        _axis("--fold", "By default, the least that fits and twice that.", "K,..."),
    ] = None
    clocks: Annotated[
        list[str] | None, _axis("--clock", "By default, three up to the board's usual.", "MHZ,...")
    ] = None
    multipliers: Annotated[
        list[str] | None, _axis("--multipliers", "By default, all the DSP blocks.", "N,...")
    ] = None
    seeds: Annotated[
        int, Option(min=1, metavar="N", help="Placer seeds for each.", rich_help_panel="Grid")
    ] = 2
    unchecked: Annotated[
        bool, Option("--unchecked", help="Leave out the guards for bad tokens and lengths.")
    ] = False

    def grid(self) -> "Grid":
        from raspwire.boards.sweep.grid import Grid

        lanes: list[Any] = _listed("--lanes", self.lanes, lambda x: x if x == "all" else int(x))
        budgets: list[int | None] = _listed("--multipliers", self.multipliers, int)
        variants = [
            Hardware(lanes=count, multipliers=budget, checked=not self.unchecked)
            for count, budget in product(lanes or [1], budgets or [None])
        ]
        folds: list[Any] = _listed("--fold", self.folds, lambda x: x if x == "auto" else int(x))
        return Grid(variants, folds, _listed("--clock", self.clocks, float), self.seeds)


def _listed(option: str, texts: list[str] | None, read: Callable[[str], Value]) -> list[Value]:
    try:
        return [
            read(item) for text in texts or () for item in re.split(r"[,\s]+", text.strip(", "))
        ]
    except ValueError:
        raise RaspwireError(
            f"{option} {' '.join(texts or ()):.60} is not a list of numbers",
            f"write, for example, {option} 1,2,4",
        ) from None


@command("raspwire sweep lib:sort --board icebreaker --clock 40,50,60 --seeds 3")
def sweep(
    problem: ProblemOptions,
    axes: GridOptions,
    board_name: BoardName,
    link: LinkOptions,
    expect: ExpectOptions,
    terminal: Terminal,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Of a Dask cluster that you run.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(min=1, max=256, metavar="N", help="Local processes. By default, one a core."),
    ] = None,
    folder: OutputFolder = None,
    force: Force = False,
) -> None:
    """Route a grid of settings and seeds, and keep the fastest build that meets timing."""
    if not all(map(find_spec, ("distributed", "matplotlib"))):
        raise RaspwireError(
            "sweep needs Dask and Matplotlib", "run `pip install 'raspwire[sweep]'`"
        )
    if scheduler is not None and jobs is not None:
        raise RaspwireError("a cluster has its own number of workers", "drop --jobs")
    from raspwire.boards.catalogue import find_board
    from raspwire.boards.sweep.cluster import Cluster
    from raspwire.boards.sweep.run import sweep as run_sweep
    from raspwire.bundle import attachments
    from raspwire.cautions import warn_if_always_flagged
    from raspwire.circuit import module_name
    from raspwire.running import parameters_for

    board, grid, chosen = find_board(board_name), axes.grid(), link.chosen()
    recipe, program, arrays = open_checked(problem, expect, terminal)
    parameters = None if arrays is None else parameters_for(program, arrays)
    folder = folder or Path("out", f"{module_name(None, program.name)}-{board.name}")
    attached = attachments(recipe, parameters, folder, terminal.progress)
    warn_if_always_flagged(program, parameters, terminal.progress)
    with Cluster(scheduler, jobs, terminal.progress) as cluster:
        swept = run_sweep(
            program, grid, board, chosen, folder, attached, cluster, terminal.progress, force
        )
    _report(swept, folder, terminal)


def _report(swept: "Swept", folder: Path, terminal: Terminal) -> None:
    from raspwire.boards.sweep.run import PLOT_FILE, TABLE_FILE

    trials, best, table, plot = swept.trials, swept.best, folder / TABLE_FILE, folder / PLOT_FILE
    statuses = [trial.status for trial in trials]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in sorted(set(statuses)))
    terminal.report(
        {"points": list(map(asdict, trials)), "routed": swept.routed, "best": best and asdict(best)}
        | {"table": str(table), "plot": str(plot)},
        f"Wrote {table} and {plot}\n{len(trials)} points: {counts}; {swept.routed} routed anew",
    )
    if best is not None and swept.build is not None:
        terminal.report(
            {"bitstream": str(swept.build.bitstream)},
            f"Best: {best}\nWrote {swept.build.bitstream}: {best.tokens_per_second:,} tokens/s at "
            f"{best.clock_mhz:.4g} MHz, the link aside\n"
            f"Next: raspwire flash {shlex.quote(str(folder))}",
        )
    if (failure := swept.failure) is not None:
        raise RaspwireError(
            f"{statuses.count('failed')} points were not routed; of the first, {failure.message}",
            f"{failure.remedy}; then run the command again, which routes only those",
        )
    if best is None:
        reached = max((trial.fmax_mhz or 0 for trial in trials), default=0)
        if reached:
            raise CheckFailed("no point meets timing", f"try --clock {floor(0.94 * reached)}")
        raise CheckFailed(
            f"no point can be built; the last is {trials[-1]}",
            "raise --fold, lower --clock or --max-len, or take a larger chip",
        )
