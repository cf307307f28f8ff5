"""The evaluation of a plan on one batch of equally long frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain

import numpy as np

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, is_number
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Failure, Frame, ParameterValues, Program
from raspwire.compiler.graph.recurrence import Recurrence
from raspwire.compiler.reference import elementwise
from raspwire.compiler.reference.columns import (
    INT,
    NOWHERE,
    ONE,
    Atoms,
    Bools,
    Column,
    Numbers,
    atoms_of,
    constant,
    is_numeric,
)
from raspwire.compiler.reference.conditions import Condition
from raspwire.compiler.reference.cuts import NeedsPairs, Sides
from raspwire.compiler.reference.elementwise import Result, anywhere
from raspwire.compiler.reference.failures import failures_of
from raspwire.compiler.reference.integers import Array, distinct
from raspwire.compiler.reference.plan import PairLayer, Plan
from raspwire.compiler.reference.recurrences import Scanned, State, scanned
from raspwire.compiler.reference.reductions import ListedSelection, reduce_keys
from raspwire.compiler.reference.sorted_keys import SortedSelection

ARRAY_ELEMENTS = 1 << 17
"""Arrays of about this size stay in the processor's cache."""

LIVE_ELEMENTS = 1 << 23
"""About the most elements held at once, in all arrays together."""

LONG_FRAME = 320
"""From this length on, it can pay to sort the keys."""

PAIR_OPERATIONS = 1 << 34
"""The most operations on pairs that the reference spends on one frame."""

_MIXED_KINDS = "an s-op holds both strings and numbers"


def array_elements(live: int) -> int:
    """How large to make each of `live` arrays."""
    return min(ARRAY_ELEMENTS, LIVE_ELEMENTS // live)


class FrameBatch:
    def __init__(
        self, program: Program, frames: Sequence[Frame], parameters: ParameterValues
    ) -> None:
        self._program = program
        self._parameters = parameters
        self.size, self.length = len(frames), len(frames[0])
        self.failed = np.zeros(self.size, bool)
        self.failures: dict[int, Failure] = {}
        self.failing: set[Node] = set()
        """The s-ops that fail anywhere, also in a frame that is flagged already."""
        self.values: dict[Node, Column] = {}
        self._tokens = self._read_tokens(frames)
        self._pair_operations = 0
        self.known_states: dict[Recurrence, list[State]] = {}
        """At the first positions, if an earlier piece of the frame has found them."""
        self.scans: dict[Recurrence, Scanned] = {}

    def run(self, plan: Plan) -> None:
        later = plan.layers[::-1]
        for step, finished in plan.steps:
            if isinstance(step, PairLayer):
                layer = later.pop()
                if self.length >= LONG_FRAME and layer.square:
                    layer = self._left_after_sorting(layer)
                    self._check_work(layer, later)
                if layer.reductions:
                    self._run_layer(layer)
            else:
                column, failed = self._position(step)
                self._flag(slice(None), failed, step)
                self._store(step, column)
            for node in finished:
                del self.values[node]

    def results(self, start: int = 0) -> list[list[Atom]]:
        """For each frame, the values that the program keeps, from this position on."""
        values, *tests = (self.values[node] for node in self._program.results)
        shape = self.size, self.length, 1
        rows = atoms_of(values, shape)[:, start:, 0]
        if tests:
            kept = np.broadcast_to(tests[0].truth, shape)[:, start:, 0]
            return [row[where].tolist() for row, where in zip(rows, kept, strict=True)]
        return list((rows[:, -1:] if self._program.emit else rows).tolist())

    def _read_tokens(self, frames: Sequence[Frame]) -> Atoms:
        vocabulary = self._program.problem.vocabulary
        tokens = list(chain.from_iterable(frames))
        code = {token: place for place, token in enumerate(dict.fromkeys(tokens))}
        codes = np.fromiter(map(code.__getitem__, tokens), np.int64, len(tokens))
        codes = codes.reshape(self.size, self.length, 1)
        words = [vocabulary.encode(token) for token in code]
        foreign = np.array([word is None for word in words])[codes]
        for number, at in zip(*self._newly_flagged(slice(None), foreign), strict=True):
            self.failures[int(number)] = Failure(None, int(at), operands=(frames[number][at],))
        members = [None if word is None else vocabulary.encoding.decode(word) for word in words]
        # Any member will do in a frame that is flagged already.
        spare = next((member for member in members if member is not None), None)
        table = [spare if w is None else member for w, member in zip(words, members, strict=True)]
        return Atoms(codes, table)

    def _position(self, node: Node) -> Result:
        match node.op:
            case Op.TOKEN:
                return self._token(node.attr), NOWHERE
            case Op.INDEX:
                return Numbers(np.arange(self.length).reshape(1, -1, 1), ONE, INT), NOWHERE
            case Op.LENGTH:
                return constant(self.length), NOWHERE
            case Op.CONST:
                return constant(node.attr), NOWHERE
            case Op.PARAMETER:
                parameter, offset = node.attr
                steps = int(self._parameters[parameter.name].flat[offset])
                value = Fraction(steps, 1 << parameter.frac_bits) if parameter.frac_bits else steps
                return constant(value), NOWHERE
            case Op.SCAN:
                recurrence, element = node.attr
                if recurrence not in self.scans:
                    operands = [self.values[arg] for arg in node.args]
                    shape, known = (
                        (self.size, self.length, 1),
                        self.known_states.get(recurrence, []),
                    )
                    self.scans[recurrence] = scanned(recurrence, operands, shape, known)
                return self.scans[recurrence].column(element), self.scans[recurrence].failed
        return elementwise.apply(node, [self.values[arg] for arg in node.args])

    def _token(self, element: int | None) -> Column:
        table = self._tokens.table
        if element is not None:
            table = [row[element] if isinstance(row, tuple) else row for row in table]
        return Atoms.of(self._tokens.codes, table)

    def _left_after_sorting(self, layer: PairLayer) -> PairLayer:
        for condition, part in layer.sortable:
            with suppress(NeedsPairs):
                self._run_sorted(condition, part)
        return layer.only([node for node in layer.reductions if node not in self.values])

    def _run_sorted(self, condition: Condition, layer: PairLayer) -> None:
        sides = Sides(self.values, layer.uniform, self.size, self.length)
        budget = self.size * min(layer.operations(self.length), PAIR_OPERATIONS)
        selection = SortedSelection(condition, sides, budget)
        for node in layer.reductions:
            operands = [sides.result(arg) for arg in node.args[1:]]
            column, failed = reduce_keys(node, selection, operands, self._program.strict_kinds)
            self._flag(slice(None), failed, node)
            self._store(node, column)

    def _check_work(self, layer: PairLayer, later: Sequence[PairLayer]) -> None:
        """Counts the later layers that may need their pairs too, so that a refusal comes first."""
        if not layer.square:
            return
        self._pair_operations += layer.operations(self.length)
        work = self._pair_operations + sum(
            other.doubtful.operations(self.length) for other in later
        )
        if work > PAIR_OPERATIONS:
            raise LimitError(
                f"a frame of {self.length} tokens takes {work:,} operations on pairs of"
                f" positions, over the reference's limit of {PAIR_OPERATIONS:,}",
                "cut the input into shorter frames, or select by comparing keys with queries",
                layer.square[0].location,
            )

    def _run_layer(self, layer: PairLayer) -> None:
        """Works through the pairs in tiles: of whole frames, or of queries if a frame is long."""
        queries = max(1, array_elements(layer.live) // self.length)
        if not layer.square:
            queries = self.size * self.length
        frames, queries = max(1, queries // self.length), min(queries, self.length)
        inputs = {node: _cheap_to_cut(self.values[node]) for node in layer.inputs}
        tiles, pieces = [], []
        for query in range(0, self.length, queries):
            calls: dict[Node, Result] = {}
            for frame in range(0, self.size, frames):
                tiles.append((slice(frame, frame + frames), slice(query, query + queries)))
                pieces.append(self._run_tile(layer, inputs, calls, *tiles[-1]))
        for node, columns in zip(layer.reductions, zip(*pieces, strict=True), strict=True):
            column = self._join(tiles, columns)
            if node in layer.uniform:  # Among keys, a copy for each query would make it pairs.
                column = column.rearranged(partial(_cut, slice(None), slice(1)))
            self._store(node, column)

    def _run_tile(
        self,
        layer: PairLayer,
        inputs: dict[Node, Column],
        calls: dict[Node, Result],
        frames: slice,
        queries: slice,
    ) -> list[Column]:
        """`calls` carries the layer's positional calls from tile to tile."""
        at_queries = partial(_cut, frames, queries)
        results: dict[Node, Result] = {
            node: (column.rearranged(at_queries), NOWHERE) for node, column in inputs.items()
        }
        for node, finished in layer.steps:
            operands = [results[arg] for arg in node.args]
            if node.op is Op.KEY:
                results[node] = inputs[node.args[0]].rearranged(partial(_keys, frames)), NOWHERE
            elif node in calls:
                results[node] = calls[node]
            elif node.is_pair:
                column, failed = elementwise.apply(node, [column for column, _ in operands])
                results[node] = column, anywhere(failed, *(failed for _, failed in operands))
                if node in layer.positional_calls:
                    calls[node] = results[node]
            else:
                selection = ListedSelection(operands[0], self.length)
                strict_kinds = self._program.strict_kinds
                results[node] = reduce_keys(node, selection, operands[1:], strict_kinds)
                self._flag(frames, results[node][1], node, queries.start)
            for arg in finished:
                del results[arg]
        return [results[node][0] for node in layer.reductions]

    def _join(self, tiles: Sequence[tuple[slice, slice]], columns: Sequence[Column]) -> Column:
        if len(columns) == 1:
            return columns[0]

        def paste(arrays: Sequence[Array]) -> Array:
            if all(array.size == 1 and array.item() == arrays[0].item() for array in arrays):
                return arrays[0]
            dtype = np.result_type(*{array.dtype for array in arrays})
            whole = np.empty((self.size, self.length, 1), dtype)
            for tile, array in zip(tiles, arrays, strict=True):
                whole[tile] = array
            return whole

        if all(map(is_numeric, columns)):
            parts = [column.numbers for column in columns]
            return Numbers(
                paste([part.numerator for part in parts]),
                paste([part.denominator for part in parts]),
                paste([part.kind for part in parts]),
            )
        table: list[Atom] = []
        codes = []
        for column in columns:
            used, places = distinct(column.symbols.codes)
            codes.append(places + len(table))
            table += [column.symbols.table[code] for code in used.tolist()]
        return Atoms.of(paste(codes), table)

    def _store(self, node: Node, column: Column) -> None:
        self.values[node] = column
        is_computed = node.op is not Op.TOKEN
        if self._program.strict_kinds and is_computed and isinstance(column, Atoms):
            kinds = column.where(lambda atom: isinstance(atom, str)), column.where(is_number)
            if all(kind.any() for kind in kinds):
                strings, numbers = (np.logical_or.accumulate(kind, axis=1) for kind in kinds)
                for number, at in zip(
                    *self._newly_flagged(slice(None), strings & numbers), strict=True
                ):
                    self.failures[int(number)] = Failure(node, int(at), cause=_MIXED_KINDS)

    def _flag(self, frames: slice, failed: Array, node: Node, first_query: int = 0) -> None:
        if failed is NOWHERE or not failed.any():
            return
        self.failing.add(node)
        numbers, positions = self._newly_flagged(frames, failed)
        if len(numbers):
            found = failures_of(node, self.values, numbers, positions + first_query, self.length)
            for number, failure in zip(numbers.tolist(), found, strict=True):
                if node.op is Op.SCAN:  # Where it fails, it keeps the state that it had.
                    state = self.scans[node.attr[0]].states[number * self.length + failure.position]
                    failure = replace(failure, operands=(*state, *failure.operands))
                self.failures[number] = failure

    def _newly_flagged(self, frames: slice, failed: Array) -> tuple[Array, Array]:
        """Flags these frames where they fail. Gives those that were not, and their first places."""
        fresh = failed.any(axis=(1, 2)) & ~self.failed[frames]
        self.failed[frames] |= fresh
        places = np.broadcast_to(failed[:, :, 0].argmax(axis=1), fresh.shape)
        return np.arange(self.size)[frames][fresh], places[fresh]


def _cheap_to_cut(column: Column) -> Column:
    """A table would be turned into numbers once for every tile."""
    return column if isinstance(column, Bools) or not is_numeric(column) else column.numbers


def _cut(frames: slice, queries: slice, array: Array) -> Array:
    whole = slice(None)
    return array[frames if len(array) > 1 else whole, queries if array.shape[1] > 1 else whole]


def _keys(frames: slice, array: Array) -> Array:
    return _cut(frames, slice(None), array).swapaxes(1, 2)
