"""How the frames and results of a model's own graph lie among those of its circuit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Framing:
    length: int | None = None
    """Of the frames that the graph was read for."""
    is_exact: bool = False
    """Whether it is right for no shorter frame."""
    lead: int = 0
    """Positions before the frame, for the model's class tokens. What is sent there is ignored."""
    skipped: int = 0
    """How many of those give no result."""
    is_pooled: bool = False
    """Whether only the last position gives one."""
    is_one: bool = False
    """Whether that stands for the frame, and not in a list of one."""
    has_channels: bool = True
    """If not, a result is a number, and not a vector of one."""

    def padded(self, frames: NDArray[Any]) -> NDArray[Any]:
        room = [(0, 0), (self.lead, 0)] + [(0, 0)] * (frames.ndim - 2)
        return np.pad(frames, room) if self.lead else frames

    def shaped(self, results: list[Any]) -> Any:
        """From a result for each position that gives one."""
        if not self.has_channels:
            results = [x[0] if isinstance(x, list | tuple) and len(x) == 1 else x for x in results]
        return results[-1] if self.is_one else results[-1 if self.is_pooled else self.skipped :]
