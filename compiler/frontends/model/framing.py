"""How the frames and results of a model's own graph lie among those of its circuit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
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

    shape: tuple[int, ...] | None = None
    """Of a frame, if the model does not take it as positions x features: an image, say."""
    patches: NDArray[np.int64] | None = None
    """With `shape`: for each position and feature, its place in the flattened frame."""

    def as_rows(self, frames: NDArray[Any]) -> NDArray[Any]:
        """Frames that do not have the model's own shape are left as they are."""
        is_own = self.patches is not None and frames.shape[1:] == self.shape
        return frames.reshape(len(frames), -1)[:, self.patches] if is_own else frames

    def rows_of(self, value: Any) -> Any:
        """`as_rows`, for a user's value."""
        if self.shape is None:
            return value
        return self.as_rows(np.array(value, object)[None])[0].tolist()

    def padded(self, frames: NDArray[Any]) -> NDArray[Any]:
        room = [(0, 0), (self.lead, 0)] + [(0, 0)] * (frames.ndim - 2)
        return np.pad(frames, room) if self.lead else frames

    def shaped(self, results: list[Any]) -> Any:
        """From a result for each position that gives one."""
        if not self.has_channels:
            results = [x[0] if isinstance(x, list | tuple) and len(x) == 1 else x for x in results]
        return results[-1] if self.is_one else results[-1 if self.is_pooled else self.skipped :]
