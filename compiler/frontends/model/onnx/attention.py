"""Values with an element for each pair of positions: scores, and their softmax."""

from dataclasses import dataclass, replace

import numpy as np

from raspwire.compiler.frontends.model.onnx.places import (
    Array,
    Placed,
    Sheet,
    Unsupported,
    distinct_rows,
    is_same_in_all,
    same_in_all,
)
from raspwire.compiler.frontends.tensors.blocks import Channels, Floats

_HIDDEN = -9_999
"""A mask adds this to a score, or less."""
_NO_SCORES = "it multiplies two values of the model, but not queries by keys"


@dataclass(frozen=True)
class Scores:
    """scale * query . key + bias, or its softmax."""

    ids: Channels
    """Into `pairs` and `biases`."""
    pairs: Channels
    """The head, the query's site and the key's, in rows."""
    biases: Floats
    heads: Channels
    """For each, the channels of its queries and then those of its keys."""
    scale: float = 1
    causal: bool | None = None
    """None before the softmax."""

    def with_biases(self, biases: Floats) -> "Scores":
        if self.causal is not None:
            raise Unsupported("it changes the weights of attention after their softmax")
        ids, biases = np.broadcast_arrays(self.ids, biases)
        fresh = np.arange(ids.size).reshape(ids.shape)
        return replace(self, ids=fresh, pairs=self.pairs[:, ids.ravel()], biases=biases.ravel())

    def plus(self, constant: Array) -> "Scores":
        return self.with_biases(self.biases[self.ids] + constant)

    def times(self, constant: Array) -> "Scores":
        if np.ptp(constant) or not (factor := float(constant.flat[0])) > 0:
            raise Unsupported("scores can be scaled only by one positive number")
        scaled = self.with_biases(self.biases[self.ids] * constant)
        return replace(scaled, scale=self.scale * factor)

    def masked(self, is_kept: Array, filling: Array) -> "Scores":
        if is_kept.all():
            return self
        if not (is_kept | (filling <= _HIDDEN)).all():
            raise Unsupported("it replaces scores by numbers that do not mask them")
        return self.with_biases(np.where(is_kept, self.biases[self.ids], -np.inf))


def scores_of(sheet: Sheet, queries: Placed, keys: Placed) -> Scores:
    """`queries @ keys`."""
    (q, q_sites), (k, k_sites) = sheet.parts(queries.ids), sheet.parts(keys.ids)
    by_head = np.broadcast_arrays(same_in_all(q, -2, _NO_SCORES), same_in_all(k, -1, _NO_SCORES))
    heads, which = distinct_rows(np.concatenate(by_head, axis=-1))
    pairs = np.broadcast_arrays(
        which[..., None, None],
        same_in_all(q_sites, -1, _NO_SCORES)[..., None],
        same_in_all(k_sites, -2, _NO_SCORES)[..., None, :],
    )
    ids = np.arange(pairs[0].size).reshape(pairs[0].shape)
    return Scores(ids, np.reshape(pairs, (3, -1)), np.zeros(ids.size), heads)


def softmax(sheet: Sheet, scores: Scores) -> Scores:
    """Along the last axis."""
    (heads, queries, keys), biases = scores.pairs[:, scores.ids], scores.biases[scores.ids]
    first = queries[..., :1] // sheet.length * sheet.length
    is_of_frame = keys.shape[-1] == sheet.length and bool(
        (np.sort(keys) == first + np.arange(sheet.length)).all()
    )
    if scores.causal is not None or not (
        is_of_frame and is_same_in_all(np.stack([heads, queries]), -1)
    ):
        raise Unsupported("it is not over all the keys of one query")
    biases = biases - biases.max(-1, keepdims=True)
    if ((biases != 0) & ~(biases <= _HIDDEN)).any():
        raise Unsupported("the scores have a bias by position, such as ALiBi")
    causal = np.array_equal(biases == 0, keys <= queries)
    if not causal and biases.any():
        raise Unsupported("its mask is neither causal nor empty", "export it with no other mask")
    return replace(scores, causal=causal)


def attended(sheet: Sheet, weights: Scores, values: Placed) -> Placed:
    """`weights @ values`."""
    heads, queries, keys = weights.pairs[:, weights.ids]
    v, v_sites = sheet.parts(values.ids)
    if weights.causal is None:
        raise Unsupported("it weights values by scores that have had no softmax")
    if (keys != same_in_all(v_sites, -1)[..., None, :]).any():
        raise Unsupported("its weights and values are not those of the same positions")
    head, v = same_in_all(same_in_all(heads, -1), -1), same_in_all(v, -2)
    outer = np.broadcast_shapes(head.shape, v.shape[:-1])
    rows = [np.broadcast_to(x, (*outer, x.shape[-1])) for x in (weights.heads[head], v)]
    used, which = distinct_rows(np.concatenate(rows, axis=-1))
    size = weights.heads.shape[1] // 2
    q, k, v = np.split(used, [size, 2 * size], axis=1)

    gains = sheet.gains(q) * sheet.gains(k)
    common = float(abs(gains).max()) or 1
    keys_and_values = [(sheet.bare(x), sheet.tensor(y)) for x, y in zip(k, v, strict=True)]
    group = len(used) // len(set(keys_and_values))
    if keys_and_values != [pair for pair in keys_and_values[::group] for _ in range(group)]:
        group = 1
    result = (sheet.bare(q.ravel()) * (gains.ravel() / common)).attend(
        sheet.bare(k[::group].ravel()),
        sheet.tensor(v[::group].ravel()),
        heads=len(used),
        causal=weights.causal,
        scale=weights.scale * common,
    )
    channels = sheet.add(result).reshape(len(used), -1)[which]
    return sheet.placed(channels[..., None, :], same_in_all(queries, -1)[..., None])
