"""An endless frame, a piece at a time.

Each piece starts with the last few positions of the one before, as many as the widest window reads.
There every s-op keeps the value that it had, so the new positions see all that they need.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from math import inf
from typing import NamedTuple

import numpy as np

from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Frame, Outcome, ParameterValues, Program
from raspwire.compiler.graph.recurrence import Recurrence
from raspwire.compiler.reference.batch import FrameBatch
from raspwire.compiler.reference.columns import INT, NOWHERE, ONE, Column, Numbers, choose
from raspwire.compiler.reference.elementwise import Result
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.plan import REDUCTIONS, make_plan
from raspwire.compiler.reference.recurrences import State


def evaluate_in_pieces(
    program: Program, pieces: Iterable[Frame], parameters: ParameterValues | None
) -> Iterator[Outcome]:
    """The kept results of each piece, up to the first that is flagged. With `--emit last` each has
    one. The program must have a `look_back`."""
    plan, overlap, before = make_plan(program.results), look_back(program), None
    assert overlap is not None
    for tokens in pieces:
        piece = _Piece(program, tokens, parameters or {}, before, overlap)
        piece.run(plan)
        if failure := piece.failures.get(0):
            start = before.start if before else 0
            key = None if failure.key is None else start + failure.key
            yield Outcome(
                "error", None, replace(failure, position=start + failure.position, key=key)
            )
            return
        yield Outcome("ok", piece.results(piece.old)[0])
        before = piece.ending()


def look_back(program: Program) -> int | None:
    """How far before its query a key can be. None unless each selector spells out a window."""
    if any(node.op is Op.LENGTH for node in program.nodes):
        return None
    windows = [_window(node.args[0]) for node in program.nodes if node.op in REDUCTIONS]
    if any(nearest == -inf or farthest > 0 for nearest, farthest in windows):
        return None
    return max([1, *(int(-nearest) for nearest, _ in windows)])


class _Ending(NamedTuple):
    start: int
    tokens: Frame
    reductions: dict[Node, Column]
    states: dict[Recurrence, list[State]]


class _Piece(FrameBatch):
    def __init__(
        self,
        program: Program,
        tokens: Frame,
        parameters: ParameterValues,
        before: _Ending | None,
        overlap: int,
    ) -> None:
        self._before = before or _Ending(0, [], {}, {})
        self._frame, self.old = [*self._before.tokens, *tokens], len(self._before.tokens)
        self._kept = min(overlap, len(self._frame))
        self._reductions: dict[Node, Column] = {}
        super().__init__(program, [self._frame], parameters)
        self.known_states = self._before.states

    def ending(self) -> _Ending:
        states = {own: found.states[-self._kept :] for own, found in self.scans.items()}
        start = self._before.start + self.length - self._kept
        return _Ending(start, self._frame[-self._kept :], self._reductions, states)

    def _position(self, node: Node) -> Result:
        if node.op is not Op.INDEX:
            return super()._position(node)
        return Numbers(self._places + self._before.start, ONE, INT), NOWHERE

    def _store(self, node: Node, column: Column) -> None:
        if node.op in REDUCTIONS:
            if self.old:
                places = np.minimum(self._places.ravel(), self.old - 1)
                earlier = _at(self._before.reductions[node], places)
                column = choose(self._places < self.old, earlier, column)
            self._reductions[node] = _at(column, self._places.ravel()[-self._kept :])
        super()._store(node, column)

    @property
    def _places(self) -> Array:
        return np.arange(self.length).reshape(1, -1, 1)


def _at(column: Column, places: Array) -> Column:
    return column.rearranged(lambda array: array[:, places] if array.shape[1] > 1 else array)


_Bounds = tuple[float | Fraction, float | Fraction]
_ANYWHERE = -inf, inf


def _window(selector: Node, holds: bool = True, depth: int = 16) -> _Bounds:
    """Bounds on the key's index less the query's, where the selector's truth is `holds`."""
    match selector.op, selector.args:
        case Op.TO_BOOL | Op.NOT, [inner] if depth:
            return _window(inner, holds != (selector.op is Op.NOT), depth - 1)
        case Op.AND | Op.OR, parts if depth:
            lows, highs = zip(*(_window(part, holds, depth - 1) for part in parts), strict=True)
            is_both = holds == (selector.op is Op.AND)
            return (max(lows), min(highs)) if is_both else (min(lows), max(highs))
        case Op.EQ | Op.LT | Op.LE, [left, right]:
            match _affine(Node(Op.SUB, left, right), depth):
                case key, query, constant if key and key == -query:
                    edge = Fraction(-constant, key)
                    if selector.op is Op.EQ:
                        return (edge, edge) if holds else _ANYWHERE
                    return (-inf, edge) if holds == (key > 0) else (edge, inf)
    return _ANYWHERE


def _affine(node: Node, depth: int) -> tuple[int, ...] | None:
    """The multiples of the key's index and of the query's, and a constant."""
    if node.op is Op.INDEX:
        return 0, 1, 0
    if node.op is Op.CONST:
        return (0, 0, node.attr) if isinstance(node.attr, int) else None
    if node.op not in (Op.KEY, Op.ADD, Op.SUB) or not depth:
        return None
    parts = [part for arg in node.args if (part := _affine(arg, depth - 1))]
    if len(parts) < len(node.args):
        return None
    if node.op is Op.KEY:
        return parts[0][1], 0, parts[0][2]
    return tuple(x + y if node.op is Op.ADD else x - y for x, y in zip(*parts, strict=True))
