"""What each test of a selector means on a batch: an order of the keys, and where queries cut it."""

from collections.abc import Container, Hashable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.reference import arithmetic, elementwise
from raspwire.compiler.reference.columns import NOWHERE, Column, Numbers, constant, is_numeric
from raspwire.compiler.reference.conditions import Balanced, Compared, OneSided, Terms, Test
from raspwire.compiler.reference.elementwise import Result, anywhere
from raspwire.compiler.reference.integers import Array, any_along, distinct, distinct_rows
from raspwire.compiler.traversal import post_order


class NeedsPairs(Exception):
    """Sorting the keys does not help here, or costs more than going through the pairs."""


class Cuts(NamedTuple):
    """Keys and queries are numbered through the whole batch."""

    ranks: Array
    """For each key."""
    edges: Array
    """For each query, an even number of rising ranks. The test holds from the first up to the
    second, from the third up to the fourth, and so on."""
    size: int
    """No rank is as large, and no edge is larger."""

    def reversed(self) -> "Cuts":
        return Cuts(self.size - 1 - self.ranks, self.size - self.edges[:, ::-1], self.size)


class Sides:
    """Evaluates what reads only the key or only the query, in arrays of one frame's length."""

    def __init__(
        self, sops: Mapping[Node, Column], uniform: Container[Node], frames: int, length: int
    ) -> None:
        self._sops, self._uniform = sops, uniform
        self.frames, self.length = frames, length
        self._known: dict[Node, Result] = {}

    def result(self, node: Node) -> Result:
        if not node.is_pair:
            return (constant(node.attr) if node.op is Op.CONST else self._sops[node]), NOWHERE
        return self._evaluate(node, self._known)

    def flat(self, array: Array) -> Array:
        """An array over keys or over queries, with an element for each position of the batch."""
        rows = array.reshape(len(array), -1)
        return np.broadcast_to(rows, (self.frames, self.length)).ravel()

    def cuts(self, test: Test, most_cells: int) -> tuple[Cuts, Array]:
        """Also gives the queries for which the test fails at some key."""
        if isinstance(test, OneSided):
            column, failed = self.result(test.node)
            truth = self.flat(column.truth).astype(np.int64)
            keys, queries = (truth, 1) if test.node.is_pair else (1, truth)
            ones = np.ones_like(truth)
            return _around(Op.EQ, keys * ones, queries * ones, 2), any_along(failed, 2)
        if isinstance(test, Compared):
            (left, failed), (right, also) = self.result(test.left), self.result(test.right)
            cuts, misfits = self._compare(test.op, left, right, test.left.is_pair)
            return cuts, anywhere(any_along(failed, 2), any_along(also, 2), misfits)
        if isinstance(test, Balanced):
            keys_sum = self._sum([term for term in test.terms if term[1].is_pair])
            queries_sum = self._sum([(-by, node) for by, node in test.terms if not node.is_pair])
            failures = (any_along(self.result(node)[1], 2) for _, node in test.terms)
            return self._compare(test.op, keys_sum, queries_sum, True)[0], anywhere(*failures)
        return self._tabulate(test.node, most_cells)

    def _evaluate(self, node: Node, known: dict[Node, Result]) -> Result:
        for step in post_order([node], lambda n: n.args if n.is_pair and n not in known else ()):
            if step.is_pair and step not in known:
                operands = [known[arg] if arg in known else self.result(arg) for arg in step.args]
                column, failed = elementwise.apply(step, [column for column, _ in operands])
                known[step] = column, anywhere(failed, *(failed for _, failed in operands))
        return known[node]

    def _sum(self, terms: Terms) -> Numbers:
        columns = [self.result(node)[0] for _, node in terms]
        if not all(map(is_numeric, columns)):
            raise NeedsPairs
        factors = (constant(factor).numbers for factor, _ in terms)
        products = map(arithmetic.multiply, factors, (column.numbers for column in columns))
        return reduce(arithmetic.add, products, constant(0).numbers)

    def _compare(
        self, op: Op, left: Column, right: Column, key_is_left: bool
    ) -> tuple[Cuts, Array]:
        keys, queries = (left, right) if key_is_left else (right, left)
        (key_ranks, query_ranks), count = _ranks([keys, queries])
        key_ranks, query_ranks = self.flat(key_ranks), self.flat(query_ranks)
        if not key_is_left:
            key_ranks, query_ranks = count - 1 - key_ranks, count - 1 - query_ranks
        misfits = NOWHERE if op is Op.EQ else _unordered(keys, queries)
        return _around(op, key_ranks, query_ranks, count), misfits

    def _tabulate(self, node: Node, most_cells: int) -> tuple[Cuts, Array]:
        """Evaluates `node` for each different key and each different query."""
        inner = post_order([node], lambda n: n.args if self._reads_both(n) else ())
        leaves = [leaf for leaf in inner if not self._reads_both(leaf)]
        keys, key_leaves = self._classes([leaf for leaf in leaves if leaf.is_pair], (1, 1, -1))
        queries, query_leaves = self._classes([n for n in leaves if not n.is_pair], (1, -1, 1))
        shape = int(queries.max()) + 1, int(keys.max()) + 1
        if shape[0] * shape[1] * (len(inner) - len(leaves)) > most_cells:
            raise NeedsPairs
        try:
            column, failed = self._evaluate(node, key_leaves | query_leaves)
        except LimitError:  # Perhaps for a key and a query that meet in no frame.
            raise NeedsPairs from None

        changes = np.diff(np.broadcast_to(column.truth[0], shape), prepend=False, append=False)
        most_edges = max(2, int(changes.sum(axis=1).max()))
        if most_edges * len(queries) > most_cells * 4:
            raise NeedsPairs
        edges = np.full((shape[0], most_edges), shape[1])
        rows, ranks = np.nonzero(changes)
        edges[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = ranks

        failures = [any_along(self.result(leaf)[1], 2) for leaf in leaves]
        if failed.any():
            table = np.broadcast_to(failed[0], shape)
            frames = zip(
                keys.reshape(self.frames, -1), queries.reshape(self.frames, -1), strict=True
            )
            met = [any_along(table[:, np.unique(some)], 1)[asked] for some, asked in frames]
            failures.append(np.array(met))
        return Cuts(keys, edges[queries], shape[1]), anywhere(*failures)

    def _classes(
        self, nodes: Sequence[Node], shape: tuple[int, int, int]
    ) -> tuple[Array, dict[Node, Result]]:
        """Numbers the combinations of values in rising order, and gives the nodes over those."""
        columns = [self.result(node)[0] for node in nodes]
        parts = [part for c in columns for part in (_ranks([c])[0][0], c.symbols.codes)]
        _, classes = distinct_rows([self.flat(part) for part in parts])
        witnesses = np.empty(int(classes.max()) + 1, np.int64)
        witnesses[classes] = np.arange(len(classes))
        gather = partial(self._gather, witnesses, shape)
        pairs = zip(nodes, columns, strict=True)
        return classes, {node: (column.rearranged(gather), NOWHERE) for node, column in pairs}

    def _gather(self, positions: Array, shape: tuple[int, int, int], array: Array) -> Array:
        return array if array.size == 1 else self.flat(array)[positions].reshape(shape)

    def _reads_both(self, node: Node) -> bool:
        return node.is_pair and node not in self._uniform


def _around(op: Op, keys: Array, queries: Array, count: int) -> Cuts:
    """For `key op query`, on ranks."""
    low = queries if op is Op.EQ else np.zeros_like(queries)
    return Cuts(keys, np.stack([low, queries + (op is not Op.LT)], axis=1), count)


def _ranks(columns: Sequence[Column]) -> tuple[list[Array], int]:
    """Small integers that compare as the atoms do, wherever those can be compared."""
    if all(is_numeric(column) and column.numbers.denominator.size == 1 for column in columns):
        first, last = columns[0].numbers, columns[-1].numbers
        arrays = arithmetic.comparable(first, last)[: len(columns)]
        values, places = distinct(np.concatenate([array.ravel() for array in arrays]))
        parts = np.split(places, [arrays[0].size])
        return [part.reshape(a.shape) for part, a in zip(parts, arrays, strict=False)], len(values)
    sides = [column.symbols for column in columns]
    atoms = sorted({atom for side in sides for atom in side.table}, key=_sort_key)
    rank = {atom: place for place, atom in enumerate(atoms)}
    return [np.array([rank[atom] for atom in side.table])[side.codes] for side in sides], len(atoms)


def _sort_key(atom: Atom) -> tuple[int, Any]:
    if isinstance(atom, tuple):
        return _family(atom), tuple(map(_sort_key, atom))
    return _family(atom), atom


def _family(atom: Atom) -> int:
    """Atoms of different families have no order, and nor has None with itself."""
    if isinstance(atom, int | Fraction):
        return 1
    return 0 if atom is None else 2 if isinstance(atom, str) else 3


def _unordered(keys: Column, queries: Column) -> Array:
    """The queries that some key of their frame cannot be ordered against."""
    if is_numeric(keys) and is_numeric(queries):
        return NOWHERE
    sides = keys.symbols, queries.symbols
    forms = {_form(atom) for side in sides for atom in side.table if isinstance(atom, tuple)}
    if len(forms) > 1 or None in forms:  # Whether these fail depends on their first items.
        raise NeedsPairs
    of_keys, of_queries = (np.array(list(map(_family, s.table)))[s.codes] for s in sides)
    least, most = of_keys.min(axis=2, keepdims=True), of_keys.max(axis=2, keepdims=True)
    misfits: Array = (of_queries == 0) | (of_queries != least) | (of_queries != most)
    return misfits


def _form(atom: Atom) -> Hashable:
    """Atoms of one form are all ordered. None if this one holds a None."""
    if not isinstance(atom, tuple):
        return _family(atom) or None
    forms = tuple(map(_form, atom))
    return None if None in forms else forms
