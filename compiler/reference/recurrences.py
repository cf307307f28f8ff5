"""Scans, one position after another."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, BeyondFloats
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.recurrence import Recurrence
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import elementwise, integers
from raspwire.compiler.reference.columns import Atoms, Column, constant
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.scalars import scalar_function

_REMEMBERED_STEPS = 1 << 16

State = tuple[Atom, ...]


class Scanned(NamedTuple):
    states: list[State]
    """For each position of each frame in turn."""
    failed: Array

    def column(self, element: int) -> Column:
        places = np.arange(len(self.states)).reshape(self.failed.shape)
        return Atoms.of(places, (state[element] for state in self.states))


def scanned(
    recurrence: Recurrence,
    operands: Sequence[Column],
    shape: tuple[int, int, int],
    known: Sequence[State] = (),
) -> Scanned:
    """`known` are the states at the first positions, if an earlier piece has found them."""
    sides = [operand.symbols for operand in operands]
    codes, places = integers.distinct_rows([integers.single(0), *(side.codes for side in sides)])
    columns = [
        [side.table[code] for code in part.tolist()]
        for side, part in zip(sides, codes[1:], strict=True)
    ]
    update = _update(recurrence)

    @lru_cache(_REMEMBERED_STEPS)
    def step(state: State, place: int) -> State | None:
        return update(state, [column[place] for column in columns])

    states: list[State] = []
    failed = np.zeros(shape, bool)
    for frame, row in enumerate(np.broadcast_to(places, shape)[:, len(known) :, 0].tolist()):
        states += known
        state = known[-1] if known else recurrence.initial
        for at, place in enumerate(row, len(known)):
            if (following := step(state, place)) is None:
                failed[frame, at] = True
                states += [state] * (shape[1] - at)
                break
            states.append(state := following)
    return Scanned(states, failed)


def _update(recurrence: Recurrence) -> Callable[[State, list[Atom]], State | None]:
    """From a state and the operands to the next state, or None where that fails."""
    constants = [node for node in recurrence.steps if node.op is Op.CONST]
    steps = [node for node in recurrence.steps if node.op is not Op.CONST]
    nodes = [*recurrence.states, *recurrence.operands, *constants, *steps]
    place = {node: at for at, node in enumerate(nodes)}
    fixed = [node.attr for node in constants]
    calls = [(_function(node), [place[arg] for arg in node.args]) for node in steps]
    results = [place[node] for node in recurrence.following]

    def update(state: State, operands: list[Atom]) -> State | None:
        values = [*state, *operands, *fixed]
        try:
            for function, reads in calls:
                values.append(function(*[values[at] for at in reads]))
            return tuple(map(_member, recurrence.vocabularies, [values[at] for at in results]))
        except Exception as error:  # A user's function may raise anything.
            if isinstance(error, LimitError) and not isinstance(error, BeyondFloats):
                raise
            return None

    return update


def _member(vocabulary: Vocabulary, atom: Atom) -> Atom:
    if (word := vocabulary.encode(atom)) is None:
        raise ValueError("the state is outside its vocabulary")
    return vocabulary.encoding.decode(word)


def _function(node: Node) -> Callable[..., Any]:
    return partial(_as_columns, node) if node.op in (Op.FIXED, Op.EXP) else scalar_function(node)


def _as_columns(node: Node, *atoms: Atom) -> Atom:
    column, failed = elementwise.apply(node, [constant(atom) for atom in atoms])
    if failed.any():
        raise ValueError("the operation fails")
    return column.symbols.table[int(column.symbols.codes.item())]
