"""Where an operation first fails in each of some frames, and on what."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.graph.program import Failure
from raspwire.compiler.reference import elementwise
from raspwire.compiler.reference.columns import Column, atoms_of, non_numbers
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.plan import REDUCTIONS
from raspwire.compiler.traversal import post_order


def failures_of(
    node: Node, values: Mapping[Node, Column], frames: Array, positions: Array, length: int
) -> list[Failure]:
    """`node` fails at one of `positions` in each frame. `values` has the s-ops that it reads."""
    if node.op in REDUCTIONS:
        return _among_pairs(node, values, frames, positions, length)
    operands = [_atoms(values[arg], frames, positions, 0) for arg in node.args]
    rows = zip(positions.tolist(), *operands, strict=True)
    return [Failure(node, position, operands=tuple(atoms)) for position, *atoms in rows]


def _among_pairs(
    node: Node, values: Mapping[Node, Column], frames: Array, queries: Array, length: int
) -> list[Failure]:
    """Works out the pairs again, for the one query of each frame."""
    count = len(frames)
    shape, columns = (count, 1, length), dict[Node, Column]()
    found: dict[int, Failure] = {}

    def first_keys(failed: Array) -> tuple[Array, Array]:
        failed = np.broadcast_to(failed, shape)[:, 0]
        rows = np.flatnonzero(failed.any(axis=1))
        return rows, failed[rows].argmax(axis=1)

    counting = np.ones((1, 1, 1), bool)
    for arg in node.args:
        for part in post_order([arg], lambda x: x.args if x.is_pair and x.op is not Op.KEY else ()):
            if part.op is Op.KEY:
                columns[part] = values[part.args[0]].rearranged(partial(_as_keys, frames))
            elif not part.is_pair:
                columns[part] = values[part].rearranged(partial(_at, frames, queries, 0))
            elif part not in columns:
                columns[part], failed = elementwise.apply(part, [columns[x] for x in part.args])
                rows, keys = first_keys(failed & counting)
                operands = [_atoms(columns[x], rows, 0, keys) for x in part.args]
                for row, key, *atoms in zip(rows.tolist(), keys.tolist(), *operands, strict=True):
                    found.setdefault(row, Failure(part, int(queries[row]), key, tuple(atoms)))
        counting = columns[node.args[0]].truth  # A value or score fails only where it is selected.
    if len(found) < count:
        reduced = columns[node.args[-1 if node.attr is Reduction.ARGMAX else 1]]
        rows, keys = first_keys(non_numbers(reduced) & counting)
        for row, key, atom in zip(
            rows.tolist(), keys.tolist(), _atoms(reduced, rows, 0, keys), strict=True
        ):
            found.setdefault(row, Failure(node, int(queries[row]), key, (atom,)))
    bools = "several bools are averaged, which RASP allows only after indicator"
    return [found.get(row) or Failure(node, int(queries[row]), cause=bools) for row in range(count)]


def _as_keys(frames: Array, array: Array) -> Array:
    return (array[frames] if len(array) > 1 else array).swapaxes(1, 2)


def _at(frames: Array, queries: Array | int, keys: Array | int, array: Array) -> Array:
    """One element for each frame. An axis of one element stands for all."""
    places = (
        at * (size > 1) for at, size in zip((frames, queries, keys), array.shape, strict=True)
    )
    return np.reshape(array[tuple(places)], (-1, 1, 1))


def _atoms(column: Column, frames: Array, queries: Array | int, keys: Array | int) -> list[Atom]:
    if not len(frames):
        return []
    picked = column.rearranged(partial(_at, frames, queries, keys))
    return list(atoms_of(picked, (len(frames), 1, 1))[:, 0, 0])
