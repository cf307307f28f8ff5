"""Evaluates a model a tensor at a time, where a node at a time would take minutes.

It takes one frame, so the first axis of each column is free to be the channel. What an operation
means is left to `elementwise` and `reductions`, which cannot tell.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from raspwire.compiler.graph.atoms import Atom, is_number
from raspwire.compiler.graph.nodes import Node, Op, Parameter
from raspwire.compiler.graph.program import (
    Failure,
    Frame,
    Outcome,
    ParameterValues,
    Program,
)
from raspwire.compiler.graph.tensors import ARITHMETIC, is_plainly_causal, tensors_of
from raspwire.compiler.reference import elementwise
from raspwire.compiler.reference.channels import Unlike, WeightMatrix, stacked
from raspwire.compiler.reference.columns import (
    INT,
    NOWHERE,
    ONE,
    Atoms,
    Column,
    Numbers,
    atoms_of,
    constant,
    is_numeric,
)
from raspwire.compiler.reference.elementwise import Result, anywhere
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.reductions import ListedSelection, reduce_keys

_OTHERS = {Op.TOKEN, Op.INDEX, Op.LENGTH, Op.PARAMETER, Op.KEY, Op.WIDTH, Op.AGGREGATE, Op.EMIT}
_FEWEST_NODES = 500
_PAIRS_AT_ONCE = 1 << 19
"""In one tensor. A causal frame goes through in pieces that stay below this."""
_MOST_PAIRS = 1 << 24


@dataclass(frozen=True)
class _Taken:
    """Some channels of a tensor."""

    tensor: int
    channels: Array | None
    """None for all, in order."""


@dataclass(frozen=True)
class _Slice:
    """The channels of a tensor that have the same `attr`; of a DOT, all."""

    nodes: list[Node]
    operands: list[_Taken | Column]
    matrix: WeightMatrix | None = None
    sizes: tuple[int, ...] = ()
    """How many of the matrix's columns each operand has."""


class TensorPlan:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.is_causal = is_plainly_causal(program.nodes)
        nodes = [node for node in program.nodes if node.op not in (Op.PACK, Op.EMIT)]
        is_possible = not program.strict_kinds and all(
            (node.op in ARITHMETIC or node.op in _OTHERS)
            and (node.op is Op.EMIT or all(arg.op is not Op.PACK for arg in node.args))
            for node in program.nodes
            if node.op is not Op.PACK
        )
        is_large = len(nodes) >= _FEWEST_NODES
        self._groups = tensors_of(nodes) if is_possible and is_large else []
        self.places: dict[Node, tuple[int, int]] = {}

    def suits(self, frames: Sequence[Frame]) -> bool:
        """Whether it is faster than all frames together, a node at a time."""
        steps = sum(1 + len(node.args) * (node.op is Op.DOT) for g in self._groups for node in g)
        length = max(map(len, frames), default=0)
        # With many short frames, the time goes on each step; with long ones, on each element.
        is_faster = steps > 4 * len(self._groups) * len(frames) / (1 + len(frames) * length / 2000)
        pairs = self.widest_pair * length * (1 if self.is_causal else length)
        return bool(self._groups) and is_faster and pairs <= _MOST_PAIRS

    @cached_property
    def widest_pair(self) -> int:
        return max((len(group) for group in self._groups if group[0].is_pair), default=1)

    @cached_property
    def tensors(self) -> list[list[_Slice]]:
        tensors = []
        for number, group in enumerate(self._groups):
            by_attr: dict[Hashable, list[Node]] = defaultdict(list)
            for node in group:
                by_attr[_setting(node)].append(node)
            in_order = (node for nodes in by_attr.values() for node in nodes)
            self.places |= {node: (number, at) for at, node in enumerate(in_order)}
            tensors.append([self._part(nodes) for nodes in by_attr.values()])
        return tensors

    @cached_property
    def last_uses(self) -> list[list[int]]:
        """For each tensor, the pairs that nothing later reads."""
        last = {
            operand.tensor: number
            for number, parts in enumerate(self.tensors)
            for part in parts
            for operand in part.operands
            if isinstance(operand, _Taken) and self._groups[operand.tensor][0].is_pair
        }
        found: list[list[int]] = [[] for _ in self.tensors]
        for tensor, user in last.items():
            found[user].append(tensor)
        return found

    def _part(self, nodes: list[Node]) -> _Slice:
        if nodes[0].op is not Op.DOT:
            columns = zip(*(node.args for node in nodes), strict=True)
            return _Slice(nodes, [self._taken(column) for column in columns])
        read = sorted({arg for node in nodes for arg in node.args}, key=self.places.__getitem__)
        column = {arg: at for at, arg in enumerate(read)}
        rows = [(node.attr, [column[arg] for arg in node.args]) for node in nodes]
        by_tensor: dict[int, list[Node]] = defaultdict(list)
        for arg in read:
            by_tensor[self.places[arg][0]].append(arg)
        operands = [self._taken(args) for args in by_tensor.values()]
        sizes = tuple(map(len, by_tensor.values()))
        return _Slice(nodes, operands, WeightMatrix(rows, len(read)), sizes)

    def _taken(self, nodes: Sequence[Node]) -> _Taken | Column:
        if nodes[0].op is Op.CONST:
            return _of_channels([[node.attr] for node in nodes])
        tensor, channels = self.places[nodes[0]][0], [self.places[node][1] for node in nodes]
        if channels == list(range(len(self._groups[tensor]))):
            return _Taken(tensor, None)
        return _Taken(tensor, np.array(channels[:1] if len(set(channels)) == 1 else channels))


def _setting(node: Node) -> Hashable:
    if node.op in (Op.LOOKUP, Op.CALL):
        return id(node.attr)
    return None if node.op in (Op.CONST, Op.TOKEN, Op.PARAMETER, Op.DOT) else node.attr


def _of_channels(rows: Sequence[Sequence[Atom]]) -> Column:
    """From the atoms of each channel at each position."""
    places = np.arange(len(rows) * len(rows[0])).reshape(len(rows), -1, 1)
    atoms = Atoms.of(places, (atom for row in rows for atom in row))
    if len(atoms.table) == 1:
        return constant(atoms.table[0])
    return atoms.numbers if all(map(is_number, atoms.table)) else atoms


class TensorFrame:
    """One frame. If the program is causal, it may be given a few tokens at a time."""

    def __init__(self, plan: TensorPlan, parameters: ParameterValues) -> None:
        self._plan, self._parameters = plan, parameters
        self._length = 0
        self._keys: dict[int, Numbers] = {}
        """The operand of each KEY, at the positions so far."""
        self._values: dict[int, Result] = {}

    def extend(self, tokens: Frame) -> Outcome:
        """The results at the new positions. Raises Unlike if only nodes can give them."""
        program, count = self._plan.program, len(tokens)
        for position, token in enumerate(tokens, self._length):
            if token not in program.problem.vocabulary:
                return Outcome("error", None, Failure(None, position, operands=(token,)))
        if self._plan.is_causal:
            count = max(1, _PAIRS_AT_ONCE // self._plan.widest_pair // (self._length + count))
        columns: list[list[Atom]] = [[] for _ in program.results]
        for start in range(0, len(tokens), count):
            piece = tokens[start : start + count]
            if failure := self._run(piece):
                return Outcome("error", None, failure)
            for column, node in zip(columns, program.results, strict=True):
                column += self._atoms(node, len(piece))
        values, *tests = columns
        if tests:
            values = [value for value, test in zip(values, tests[0], strict=True) if test]
        return Outcome("ok", values[-1:] if program.emit == "last" else values)

    def _run(self, tokens: Frame) -> Failure | None:
        vocabulary = self._plan.program.problem.vocabulary
        words = (vocabulary.encode(token) for token in tokens)
        members = [vocabulary.encoding.decode(word) for word in words if word is not None]
        self._length += len(tokens)
        for number, parts in enumerate(self._plan.tensors):
            results = [self._part(part, members) for part in parts]
            column, failed = results[0] if len(parts) == 1 else _joined(parts, results)
            first = parts[0].nodes[0]
            if first.op is Op.KEY:
                column = self._with_earlier_keys(number, column, len(tokens))
            elif not first.is_pair and failed.any():
                nodes = [node for part in parts for node in part.nodes]
                element, position, _ = np.argwhere(failed)[0].tolist()
                return Failure(nodes[element], self._length - len(tokens) + position)
            self._values[number] = column, failed
            for finished in self._plan.last_uses[number]:
                del self._values[finished]
        return None

    def _with_earlier_keys(self, number: int, new: Column, count: int) -> Column:
        if self._plan.is_causal:
            parts = [(_numbers(new).rearranged(_swapped(0, 1)), count)]
            if number in self._keys:
                parts.insert(0, (self._keys[number], self._length - count))
            self._keys[number] = stacked(parts)
            new = self._keys[number].rearranged(_swapped(0, 1))
        return new.rearranged(_swapped(1, 2))

    def _part(self, part: _Slice, tokens: Frame) -> Result:
        node = part.nodes[0]
        if not part.operands:
            return self._leaf(part.nodes, tokens), NOWHERE
        operands = [self._operand(operand) for operand in part.operands]
        if node.op in (Op.WIDTH, Op.AGGREGATE):
            selection = ListedSelection(operands[0], self._length)
            return reduce_keys(node, selection, operands[1:], strict_kinds=False)
        columns, failures = zip(*operands, strict=True)
        if node.op is Op.KEY:
            return columns[0], NOWHERE
        if part.matrix is None:
            column, failed = elementwise.apply(node, columns)
            return column, anywhere(failed, *failures)
        if anywhere(*failures) is not NOWHERE:
            raise Unlike
        whole = stacked([*zip(map(_numbers, columns), part.sizes, strict=True)])
        return part.matrix.times(whole), NOWHERE

    def _leaf(self, nodes: Sequence[Node], tokens: Frame) -> Column:
        match nodes[0].op:
            case Op.INDEX:
                indices = np.arange(self._length - len(tokens), self._length)
                return Numbers(indices.reshape(1, -1, 1), ONE, INT)
            case Op.LENGTH:
                return constant(self._length)
            case Op.TOKEN:
                return _of_channels([[_element(x, node.attr) for x in tokens] for node in nodes])
            case Op.PARAMETER:
                return _of_channels([[self._parameter(*node.attr)] for node in nodes])
        return constant(None)  # A constant is part of each tensor that reads it.

    def _parameter(self, parameter: Parameter, offset: int) -> Atom:
        steps = int(self._parameters[parameter.name].flat[offset])
        return Fraction(steps, 1 << parameter.frac_bits) if parameter.frac_bits else steps

    def _operand(self, operand: _Taken | Column) -> Result:
        if not isinstance(operand, _Taken):
            return operand, NOWHERE
        column, failed = self._values[operand.tensor]
        if operand.channels is None:
            return column, failed
        take = partial(_channels, operand.channels)
        return column.rearranged(take), take(failed)

    def _atoms(self, node: Node, count: int) -> list[Atom]:
        if node.op is Op.PACK:
            return list(zip(*(self._atoms(arg, count) for arg in node.args), strict=True))
        if node.op is Op.CONST:
            return [node.attr] * count
        tensor, channel = self._plan.places[node]
        column, _ = self._operand(_Taken(tensor, np.array([channel])))
        return list(atoms_of(column, (1, count, 1)).ravel())


def _joined(parts: Sequence[_Slice], results: Sequence[Result]) -> Result:
    counts = [len(part.nodes) for part in parts]
    column = stacked([(_numbers(x), n) for (x, _), n in zip(results, counts, strict=True)])
    if not any(failed.any() for _, failed in results):
        return column, NOWHERE
    failures = (Numbers(failed.astype(np.int64), ONE, INT) for _, failed in results)
    return column, stacked([*zip(failures, counts, strict=True)]).truth


def _numbers(column: Column) -> Numbers:
    if not is_numeric(column):
        raise Unlike
    return column.numbers


def _element(token: Atom, at: int | None) -> Atom:
    return token[at] if at is not None and isinstance(token, tuple) else token


def _channels(channels: Array, array: Array) -> Array:
    return array if len(array) == 1 else array[channels]


def _swapped(first: int, second: int) -> Callable[[Array], Array]:
    return lambda array: array.swapaxes(first, second)
