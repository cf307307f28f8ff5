"""The choices that change a circuit but not its answers."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.target.chips import Target, families

Family: TypeAlias = str
"""One of `families()`."""

HIGHEST_CLOCK_MHZ = 1000
LANES = 1, 2, 4, 8, 16, "all"
LARGEST_FOLD = 1 << 17


@dataclass(frozen=True)
class Hardware:
    lanes: int | Literal["all"] = 1
    """Tokens a beat: one of `LANES`."""
    fold: int | Literal["auto"] | None = 1
    """Clocks per beat. "auto" takes the fewest with which the core fits the chip. None is 1 unless
    the program is a model that is too large for that, and then "auto"."""
    clock_mhz: float | None = None
    """The clock to pipeline for. None takes the family's default."""
    family: Family = "ecp5"
    checked: bool = True
    """Whether tokens and lengths outside the problem are flagged."""
    optimise: bool = True
    flow_control: bool = True
    """Without it, an all-lanes core is always ready and ignores `m_axis_tready`."""
    multipliers: int | None = None
    """How many DSP blocks may be used. None allows none on iCE40, and elsewhere any number."""

    def __post_init__(self) -> None:
        if self.lanes not in LANES or isinstance(self.lanes, float):
            raise RaspwireError(
                f"there is no schedule of {self.lanes} lanes", "use 1, 2, 4, 8, 16 or all"
            )
        if self.family not in families():
            raise RaspwireError(
                f"unknown family {self.family!r}", f"use {' or '.join(reversed(families()))}"
            )
        if self.fold not in ("auto", None) and self.fold not in range(1, LARGEST_FOLD + 1):
            raise RaspwireError(
                f"cannot fold by {self.fold}", f"give --fold from 1 to {LARGEST_FOLD}, or auto"
            )
        if self.clock_mhz is not None and not 1 <= self.clock_mhz <= HIGHEST_CLOCK_MHZ:
            raise RaspwireError(
                f"no clock of {self.clock_mhz} MHz", f"give --clock from 1 to {HIGHEST_CLOCK_MHZ}"
            )
        if self.multipliers is not None and self.multipliers < 0:
            raise RaspwireError("the multiplier budget is negative", "give 0 or more")
        if not self.flow_control and (self.is_serial or self.fold not in (1, None)):
            raise RaspwireError(
                "only a core that takes a whole frame every clock can do without flow control",
                "use --lanes all with no --fold, or drop --no-flow-control",
            )

    @property
    def is_serial(self) -> bool:
        return self.lanes != "all"

    @property
    def clocks(self) -> int:
        """The fold, once it has been picked."""
        assert self.fold != "auto"
        return self.fold or 1

    def dsps_on(self, target: Target) -> int | None:
        """The most DSP blocks to use."""
        return target.default_dsps if self.multipliers is None else self.multipliers

    def shape(self, problem: Problem) -> StreamShape:
        lanes = problem.max_len if self.lanes == "all" else int(self.lanes)
        return StreamShape(lanes, self.clocks, self.is_serial)
