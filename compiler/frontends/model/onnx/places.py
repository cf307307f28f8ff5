"""What stands at each element of a value that depends on the input."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.tensors.blocks import Channels, Floats
from raspwire.compiler.frontends.tensors.network import Step
from raspwire.compiler.frontends.tensors.tensor import Tensor

Array: TypeAlias = NDArray[Any]

MIXES_POSITIONS = "it combines different positions, other than by attention or pooling"
OUTSIDE = "compute that part before or after the model, and export the rest"


class Unsupported(Exception):
    """Why the node at hand cannot be imported, and perhaps a remedy."""


@dataclass(frozen=True)
class Placed:
    """Each element is a channel of the `Sheet`, at a site: a position of one frame of the batch."""

    ids: Channels


class Sheet:
    """Numbers the channels of all tensors. A channel times a constant has a number of its own, so
    that the constant can end up wherever it costs nothing."""

    def __init__(self, frames: int, length: int, seeks_patches: bool = False) -> None:
        self.length, self.sites = length, frames * length
        self.seeks_patches = seeks_patches
        self.name = self.node = ""
        """For new tensors and for errors: the value and the node being made."""
        self._roots: list[Tensor] = []
        self._root = self._channel = np.zeros(0, np.int64)
        self._gain = np.zeros(0)
        self._made: dict[Hashable, Tensor] = {}

    def placed(self, channels: Channels, sites: Channels) -> Placed:
        return Placed(channels * self.sites + sites)

    def parts(self, ids: Channels) -> tuple[Channels, Channels]:
        """The channel and the site of each element."""
        return ids // self.sites, ids % self.sites

    def add(self, tensor: Tensor) -> Channels:
        self._roots.append(tensor.named(self.name))
        size = len(tensor)
        return self._numbered(np.full(size, len(self._roots) - 1), np.arange(size), np.ones(size))

    def add_unfinished(self, width: int, reason: str) -> Channels:
        """For a part of something larger, which is refused only if it is used by itself."""
        message = f"cannot import {self.node}: {reason}"

        def refuse(*_: object) -> None:
            raise RaspwireError(message, OUTSIDE)

        return self.add(Tensor(Step("unfinished", width, refuse)))

    def scaled(self, channels: Channels, gains: Floats | float) -> Channels:
        gains = self._gain[channels] * gains
        return self._numbered(self._root[channels], self._channel[channels], gains)

    def _numbered(self, roots: Channels, channels: Channels, gains: Floats) -> Channels:
        start = len(self._root)
        self._root, self._channel = np.append(self._root, roots), np.append(self._channel, channels)
        self._gain = np.append(self._gain, gains)
        return np.arange(start, len(self._root))

    def places(self, channels: Channels) -> Channels:
        """Of each, in its own tensor."""
        return self._channel[channels]

    def gains(self, channels: Channels) -> Floats:
        return self._gain[channels]

    def tensor(self, channels: Channels) -> Tensor:
        """The same object for the same channels, so that nothing is computed twice."""
        bare, gains = self.bare(channels), self._gain[channels]
        return self._once((bare, gains.tobytes()), lambda: bare * gains)

    def bare(self, channels: Channels) -> Tensor:
        """Without the gains."""
        roots, inner = self._root[channels], self._channel[channels]
        parts, order, start = [], np.zeros_like(channels), 0
        for root in dict.fromkeys(roots.tolist()):
            used, ranks = np.unique(inner[roots == root], return_inverse=True)
            parts.append(self._picked(self._roots[root], used))
            order[roots == root], start = start + ranks, start + len(used)
        whole = self._once(tuple(parts), lambda: Tensor.join(parts)) if parts[1:] else parts[0]
        return self._picked(whole, order)

    def _picked(self, tensor: Tensor, channels: Channels) -> Tensor:
        return self._once((tensor, "picked", channels.tobytes()), lambda: tensor[channels])

    def _once(self, key: Hashable, make: Callable[[], Tensor]) -> Tensor:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def by_position(self, values: Floats, sites: Channels) -> Tensor:
        """From a row for each of `sites`. Other positions get zeros."""
        table = np.zeros((self.length, values.shape[1]))
        table[sites % self.length] = values
        if not np.array_equal(table[sites % self.length], values):
            raise Unsupported("a constant differs between the frames of a batch")
        return self._once((table.shape, table.tobytes()), lambda: Tensor.of_positions(table))

    def at_last(self, ids: Channels) -> Channels:
        """Carries what stands at the first position to the last, where a frame's results are."""
        channels, sites = self.parts(ids)
        is_first = (sites % self.length == 0) & (self.length > 1)
        if is_first.any():
            used, ranks = np.unique(channels[is_first], return_inverse=True)
            channels[is_first] = self.add(self.tensor(used).pool("first"))[ranks]
        return self.placed(channels, sites + is_first * (self.length - 1)).ids

    def gathered(self, ids: Sequence[Channels]) -> Sequence[Channels]:
        """At one site, if they are results of whole frames."""
        positions = np.unique(np.concatenate([x.ravel() % self.length for x in ids]))
        is_of_ends = positions.tolist() == [0, self.length - 1] and self.length > 2
        return list(map(self.at_last, ids)) if is_of_ends else ids


class Aligned:
    """The operands of an elementwise operation, with a row for each site."""

    def __init__(self, sheet: Sheet, operands: Sequence[Placed | Array]) -> None:
        self._sheet = sheet
        arrays = np.broadcast_arrays(*(x.ids if isinstance(x, Placed) else x for x in operands))
        varying = [at for at, x in enumerate(operands) if isinstance(x, Placed)]
        ids = dict(zip(varying, sheet.gathered([arrays[at] for at in varying]), strict=True))
        self._sites = ids[varying[0]] % sheet.sites
        self.sites, counts = np.unique(self._sites, return_counts=True)
        if np.ptp(counts) or any((x % sheet.sites != self._sites).any() for x in ids.values()):
            raise Unsupported(MIXES_POSITIONS)
        self._order = np.argsort(self._sites, axis=None, kind="stable").reshape(len(counts), -1)
        self.operands: list[Array] = [
            same_in_all(ids[at].ravel()[self._order] // sheet.sites, 0)
            if at in ids
            else array.ravel()[self._order].astype(np.float64)
            for at, array in enumerate(arrays)
        ]
        """Channels for each `Placed`, and a matrix of numbers for each constant."""

    def placed(self, channels: Channels) -> Placed:
        spread = np.empty(self._order.size, np.int64)
        spread[self._order] = channels
        return self._sheet.placed(spread.reshape(self._sites.shape), self._sites)


def is_same_in_all(array: Array, axis: int) -> bool:
    return bool((array == array.take([0], axis)).all())


def same_in_all(array: Array, axis: int, reason: str = MIXES_POSITIONS) -> Array:
    if not is_same_in_all(array, axis):
        raise Unsupported(reason)
    return np.asarray(array.take(0, axis))


def distinct_rows(array: Channels) -> tuple[Channels, Channels]:
    """Along the last axis, in the order in which they first come; and which one each row is."""
    rows = array.reshape(-1, array.shape[-1])
    _, firsts, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return rows[np.sort(firsts)], np.argsort(np.argsort(firsts))[which].reshape(array.shape[:-1])
