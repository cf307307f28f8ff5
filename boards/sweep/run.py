"""A sweep from its grid to its folder."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from raspwire.boards.build import BuildWriter, ChipContents, is_crowded
from raspwire.boards.catalogue import Board
from raspwire.boards.folder import Attachments, Build
from raspwire.boards.jobs import Job, Progress
from raspwire.boards.routing import NoFit, Routed, board_job, no_fit, routed_board, with_seed
from raspwire.boards.sweep.cluster import Cluster, Made
from raspwire.boards.sweep.grid import Grid, candidates, settings
from raspwire.boards.sweep.table import PLOT, TABLE, Trial, as_csv, as_svg
from raspwire.boards.top import Link
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import write_atomically
from raspwire.compiler.graph.program import Program
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.outputs import Claim

TABLE_FILE, PLOT_FILE = "sweep.csv", "sweep.svg"


@dataclass(frozen=True)
class Swept:
    trials: Sequence[Trial]
    best: Trial | None
    build: Build | None
    """None if no point meets timing."""
    routed: int
    """The jobs that were not in the cache."""
    failure: RaspwireError | None
    """The first fault of a tool or a worker."""


def sweep(
    program: Program,
    grid: Grid,
    board: Board,
    link: Link,
    folder: Path,
    attachments: Attachments,
    cluster: Cluster,
    progress: Progress,
    force: bool = False,
) -> Swept:
    writer = BuildWriter(board, folder, attachments, force)
    claim = Claim({folder / TABLE_FILE: TABLE, folder / PLOT_FILE: PLOT.kind}, force)
    chosen = settings(program, grid, board, link, progress)
    tally = _Tally(board, len(chosen) * grid.seeds, progress)
    waiting: dict[str, list[Callable[[Made | RaspwireError], None]]] = defaultdict(list)

    def collect(waits: bool) -> None:
        for job, made in cluster.finished(waits=waits):
            _remember(job, made)
            for record in waiting.pop(job.key):
                record(made)

    points = zip(chosen, candidates(program, chosen, board, link), strict=True)
    for index, (hardware, contents) in enumerate(points):
        seeds = range(1, grid.seeds + 1)
        if isinstance(contents, str):
            for seed in seeds:
                tally.add((index, seed), replace(_pruned(hardware, seed), reason=contents))
            continue
        first = board_job(
            board,
            *contents.to_route,
            dsps=contents.has_dsps,
            seed=1,
            is_crowded=is_crowded(contents.design),
        )
        for seed in seeds:
            place, trial, job = (index, seed), _pruned(hardware, seed), with_seed(first, seed)
            record = partial(tally.record, place, trial, contents, job)
            if (made := _recall(job, board)) is not None:
                record(made)
                continue
            if job.key not in waiting:
                cluster.submit(job, board.part.family)
            waiting[job.key].append(record)
        collect(waits=False)
    collect(waits=True)

    trials = [tally.trials[place] for place in sorted(tally.trials)]
    best, build = None, None
    if tally.best is not None:
        best, build = tally.best.trial, writer.write(tally.best.contents, tally.best.routed)
    plot = as_svg(trials, best, f"{program.name} on {board.name}")
    claim.write({folder / TABLE_FILE: as_csv(trials), folder / PLOT_FILE: plot})
    return Swept(trials, best, build, cluster.submitted, tally.failure)


def _recall(job: Job, board: Board) -> Made | None:
    if (products := job.cached()) is not None or not job.failure_log.exists():
        return products
    log = job.failure_log.read_text(errors="replace")
    return log if no_fit(board.part.family, log) else None


def _remember(job: Job, made: Made | RaspwireError) -> None:
    """A worker may be on another machine, with a cache of its own."""
    if isinstance(made, str):
        write_atomically(job.failure_log, made)
    elif isinstance(made, dict) and job.cached() is None:
        job.remember(made)


def _pruned(hardware: Hardware, seed: int) -> Trial:
    assert hardware.clock_mhz is not None and hardware.fold is not None
    return Trial(
        hardware.lanes, hardware.fold, hardware.multipliers, hardware.clock_mhz, seed, "pruned"
    )


def _tokens_per_clock(interface: Interface) -> float:
    clocks = interface.clocks_per_step or interface.shape.clocks * interface.max_passes
    return interface.lanes / clocks


@dataclass(frozen=True)
class _Best:
    rank: tuple[float, ...]
    trial: Trial
    contents: ChipContents
    routed: Routed


class _Tally:
    """Takes results in any order, and comes to the same best."""

    def __init__(self, board: Board, total: int, progress: Progress) -> None:
        self._board, self._total, self._progress = board, total, progress
        self.trials: dict[tuple[int, int], Trial] = {}
        self.best: _Best | None = None
        self.failure: RaspwireError | None = None

    def add(self, place: tuple[int, int], trial: Trial) -> None:
        self.trials[place] = trial
        self._progress(f"[{len(self.trials)}/{self._total}] {trial}")

    def record(
        self,
        place: tuple[int, int],
        trial: Trial,
        contents: ChipContents,
        job: Job,
        made: Made | RaspwireError,
    ) -> None:
        if isinstance(made, RaspwireError):
            self.failure = self.failure or made
            return self.add(
                place, replace(trial, status="failed", reason=" ".join(made.message.split()))
            )
        if isinstance(made, str):
            refusal = no_fit(self._board.part.family, made)
            assert isinstance(refusal, NoFit)
            return self.add(place, replace(trial, status="no fit", reason=refusal.message))
        routed, mhz = routed_board(self._board, job, made), contents.clock.mhz
        trial = replace(
            trial,
            status="met" if routed.meets_timing else "missed",
            fold=contents.design.interface.shape.clocks,
            clock_mhz=round(mhz, 3),
            fmax_mhz=round(routed.fmax_mhz, 3),
            tokens_per_second=round(1e6 * mhz * _tokens_per_clock(contents.design.interface)),
            **asdict(routed.resources),
        )
        rank = (*trial.merit, -place[0])
        if routed.meets_timing and (self.best is None or rank > self.best.rank):
            self.best = _Best(rank, trial, contents, routed)
        return self.add(place, trial)
