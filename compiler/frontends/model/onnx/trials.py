"""The ways in which a graph's input may hold frames, likeliest first."""

from dataclasses import dataclass
from itertools import product

from raspwire.compiler.frontends.tensors.blocks import Channels

_ROWS = {3: ["bnc", "nbc"], 2: ["nc"]}
_TOKENS = {2: ["bn", "nb"], 1: ["n"]}


@dataclass(frozen=True, eq=False)
class InputTrial:
    axes: str
    """Where the batch, the positions and the channels are. Empty for frames of any other `shape`,
    whose positions are whatever the first matrix is applied to."""
    frames: int
    length: int
    """0 if nothing tells it."""
    lead: int = 0
    shape: tuple[int, ...] = ()
    patches: Channels | None = None
    """The place in a flattened frame of each position's features, once they are known."""


def trials_for(shape: list[int], takes_tokens: bool, length: int) -> list[InputTrial]:
    """`shape` has 0 for what is dynamic. Only the right axes keep attention within each frame, and
    it takes two frames to see that."""
    found = []
    for frames, axes in product((2, 1), (_TOKENS if takes_tokens else _ROWS).get(len(shape), [])):
        sizes = {"b": 1, "c": 1} | dict(zip(axes, shape, strict=True))
        if sizes["c"] and (frames == 2 or not sizes["b"]):
            found.append(InputTrial(axes, sizes["b"] or frames, sizes["n"] or length))
    if shape[1:2] == [1] and shape[0] != 1:
        found.sort(key=lambda trial: not trial.axes.startswith("nb"))
    if takes_tokens or len(shape) < 2 or not all(shape[1:]):
        return found
    batches = [shape[0]] if shape[0] else [2] if len(shape) == 2 else [2, 1]
    whole = [InputTrial("", frames, 1, shape=tuple(shape[1:])) for frames in batches]
    return whole + found if len(shape) == 2 else found + whole
