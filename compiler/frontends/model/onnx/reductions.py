"""Operations along the last axis of a value, which may hold channels or positions."""

from collections.abc import Callable, Sequence

import numpy as np

from raspwire.compiler.frontends.model.onnx.algebra import ChannelAlgebra
from raspwire.compiler.frontends.model.onnx.places import (
    MIXES_POSITIONS,
    Array,
    Placed,
    Sheet,
    Unsupported,
    distinct_rows,
    is_same_in_all,
    same_in_all,
)
from raspwire.compiler.frontends.tensors.blocks import Channels, Floats
from raspwire.compiler.frontends.tensors.tensor import Tensor


class NeedsPositions(Exception):
    """The model puts tokens of its own beside those of a frame."""

    def __init__(self, count: int) -> None:
        self.count = count


class FoundPatches(Exception):
    """The first matrix has been applied to a frame that was taken for one long row."""

    def __init__(self, patches: Channels) -> None:
        self.patches = patches


def over_channels(sheet: Sheet, x: Placed, rule: Callable[[Channels], Channels]) -> Placed:
    """`rule` is applied once for each set of channels, such as those of a head."""
    channels, sites = sheet.parts(x.ids)
    rows, which = distinct_rows(channels)
    return sheet.placed(np.stack(list(map(rule, rows)))[which], same_in_all(sites, -1)[..., None])


def linear(sheet: Sheet, x: Placed, weight: Floats) -> Placed:
    """`weight` has a row for each output."""
    if sheet.seeks_patches:
        raise FoundPatches(distinct_rows(sheet.places(x.ids // sheet.sites))[0])
    if not is_same_in_all(x.ids % sheet.sites, -1):
        x = Placed(sheet.gathered([x.ids])[0])
    if is_same_in_all(x.ids % sheet.sites, -1):
        return over_channels(sheet, x, lambda row: sheet.add(sheet.tensor(row).linear(weight)))
    channels, sites = sheet.parts(x.ids)
    last = (same_in_all(sites // sheet.length, -1)[..., None] + 1) * sheet.length - 1
    row = (same_in_all(y.reshape(-1, y.shape[-1]), 0) for y in (channels, sites % sheet.length))
    return sheet.placed(_flattened(sheet, weight, *row), last)


def _flattened(sheet: Sheet, weight: Floats, channels: Channels, positions: Channels) -> Channels:
    """Each position is multiplied by the weights of all, and keeps the product with its own."""
    used, ranks = np.unique(channels, return_inverse=True)
    length, outputs = sheet.length, len(weight)
    blocks = np.zeros((length, len(used), outputs))
    np.add.at(blocks, (positions, ranks), weight.T)
    own = Tensor.of_positions(np.eye(length).repeat(outputs, axis=1))
    products = sheet.tensor(used).linear(blocks.swapaxes(1, 2).reshape(-1, len(used))) * own
    share = products.linear(np.tile(np.eye(outputs), length))
    return sheet.scaled(sheet.add(share.pool("mean")), length)


def reduced(algebra: ChannelAlgebra, x: Placed, is_max: bool) -> Placed:
    """The mean or the largest, with the axis kept."""
    sheet = algebra.sheet
    channels, sites = sheet.parts(x.ids)
    if x.ids.shape[-1] == 1:
        return x
    if is_same_in_all(sites, -1) and not is_max:
        return over_channels(sheet, x, algebra.mean)
    channels = same_in_all(channels, -1, "it is not over the positions of a frame")
    last = (same_in_all(sites // sheet.length, -1) + 1) * sheet.length - 1
    positions = same_in_all((sites % sheet.length).reshape(-1, sites.shape[-1]), 0)
    counts = np.bincount(positions, minlength=sheet.length)
    used, ranks = np.unique(channels, return_inverse=True)
    tensor = sheet.tensor(used)
    if is_max and not counts.all():
        raise Unsupported("it leaves out some positions")
    if np.ptp(counts) and not is_max:
        tensor *= Tensor.of_positions(np.outer(counts / counts.mean(), np.ones(len(used))))
    pooled = sheet.add(tensor.pool("max" if is_max else "mean"))
    return sheet.placed(pooled[ranks].reshape(last.shape)[..., None], last[..., None])


def joined(algebra: ChannelAlgebra, parts: Sequence[Placed | Array], lead: int) -> Placed:
    """Constants among them are further channels, or else the first `lead` positions."""
    sheet = algebra.sheet
    ids = np.concatenate([x.ids for x in parts if isinstance(x, Placed)], axis=-1)
    channels, sites = sheet.parts(ids)
    are_channels = is_same_in_all(sites, -1)
    count = sum(x.shape[-1] for x in parts if not isinstance(x, Placed))
    if not are_channels and count:
        if not is_same_in_all(channels, -1) or (sites % sheet.length < lead).any():
            raise Unsupported(MIXES_POSITIONS)
        if count != lead:
            raise NeedsPositions(count)
    pieces, values, start = [], [], 0
    for x in parts:
        if isinstance(x, Placed):
            pieces.append(x.ids)
            values.append(np.zeros(x.ids.shape))
            continue
        own = sites[..., :1] // sheet.length * sheet.length + start + np.arange(x.shape[-1])
        stand_in = sheet.placed(channels[..., :1], sites[..., :1] if are_channels else own)
        pieces.append(np.broadcast_to(stand_in.ids, x.shape))
        values.append(x)
        start += x.shape[-1]
    whole = Placed(np.concatenate(pieces, axis=-1))
    if not count:
        return whole
    is_kept = np.repeat([isinstance(x, Placed) for x in parts], [x.shape[-1] for x in pieces])
    return algebra.plus(algebra.times(whole, is_kept), np.concatenate(values, axis=-1))
