"""What came of each point, as rows, as CSV and as a plot."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Literal

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from raspwire.compiler.output_kinds import SealedText
from raspwire.compiler.outputs import FileKind


@dataclass(frozen=True)
class Trial:
    """The figures are nextpnr's, with the link; the rate is the core's, at `clock_mhz`."""

    lanes: int | str
    fold: int | str
    multipliers: int | None
    aim_mhz: float
    seed: int
    status: Literal["met", "missed", "no fit", "pruned", "failed"]
    clock_mhz: float | None = None
    fmax_mhz: float | None = None
    tokens_per_second: int | None = None
    luts: int | None = None
    ffs: int | None = None
    brams: int | None = None
    dsps: int | None = None
    reason: str = ""

    @property
    def point(self) -> str:
        return f"lanes {self.lanes}, fold {self.fold}, {self.aim_mhz:g} MHz, seed {self.seed}"

    @property
    def merit(self) -> tuple[float, ...]:
        """The faster, then the smaller, then the safer."""
        return self.tokens_per_second or 0, -(self.luts or 0), self.fmax_mhz or 0, -self.seed

    def __str__(self) -> str:
        if self.fmax_mhz is None:
            return f"{self.point}: {self.status}, as {self.reason}"
        return (
            f"{self.point}: {self.status} timing at {self.fmax_mhz:.1f} MHz, in {self.luts:,} LUTs"
        )


_HEADING = [field.name for field in fields(Trial)]
TABLE = FileKind(
    "the table of a sweep",
    lambda path: path.read_bytes().splitlines()[:1] == [",".join(_HEADING).encode()],
)
# The seal names an option, and XML allows no two hyphens in a comment.
PLOT = SealedText("a plot", "<?seal {} ?>", 1, lambda content: False)


def as_csv(trials: Sequence[Trial]) -> str:
    csv.writer(text := io.StringIO()).writerows([_HEADING, *map(astuple, trials)])
    return text.getvalue()


def as_svg(trials: Sequence[Trial], best: Trial | None, title: str) -> str:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    kinds = [
        ("misses timing", "x", "0.6", [trial for trial in trials if trial.status == "missed"]),
        ("meets timing", "o", "C0", [trial for trial in trials if trial.status == "met"]),
        (f"best: {best.point}" if best else "", "*", "C1", [best] if best else []),
    ]
    for label, marker, colour, shown in kinds:
        if shown:
            areas, rates = [t.luts or 0 for t in shown], [t.tokens_per_second or 0 for t in shown]
            axes.scatter(
                areas, rates, 200 if marker == "*" else 30, colour, marker=marker, label=label
            )
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="LUTs, routed with the link", ylabel="tokens/s of the core, at its clock")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(EngFormatter())
    if axes.collections:
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "raspwire", "svg.fonttype": "none"}):
        figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    return PLOT.seal(text.getvalue())
