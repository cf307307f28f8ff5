"""A selector as a tree of choices, whose tests each set the key against the query.

This much is known from the graph. `sorted_keys.py` gives each test its meaning on real frames.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from raspwire.compiler.graph.nodes import Node, Op

Terms: TypeAlias = list[tuple[int | Fraction, Node]]
"""A sum of multiples of nodes."""

_COMPARISONS = (Op.EQ, Op.LT, Op.LE)
_GIVE_BOOLS = (*_COMPARISONS, Op.AND, Op.OR, Op.NOT, Op.TO_BOOL)
_MOST_STEPS = 300


@dataclass(frozen=True, eq=False)
class OneSided:
    """The truth of a node that reads only the key, or only the query."""

    node: Node


@dataclass(frozen=True, eq=False)
class Compared:
    """One operand reads only the key, and the other only the query."""

    op: Op
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Balanced:
    """A sum is compared with zero, and each of its terms reads one side only."""

    op: Op
    terms: Terms


@dataclass(frozen=True, eq=False)
class Opaque:
    """Anything else: only its table, over the keys and queries that occur, can tell."""

    node: Node


Test: TypeAlias = OneSided | Compared | Balanced | Opaque


@dataclass(frozen=True, eq=False)
class Branch:
    test: "Condition"
    then: "Condition"
    otherwise: "Condition"


Condition: TypeAlias = bool | Test | Branch


def condition_of(selector: Node, uniform: Container[Node]) -> Condition:
    """`uniform` has the nodes that are the same for every query."""
    try:
        return _Separator(uniform).condition(selector)
    except _TooLong:
        return Opaque(selector)


def tests_in(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Branch):
        for part in (condition.test, condition.then, condition.otherwise):
            yield from tests_in(part)
    elif not isinstance(condition, bool):
        yield condition


class _TooLong(Exception):
    """A graph that shares its nodes can stand for a tree of any size."""


class _Separator:
    def __init__(self, uniform: Container[Node]) -> None:
        self._uniform = uniform
        self._steps = 0

    def condition(self, node: Node) -> Condition:
        self._step()
        if not self._reads_both(node):
            return OneSided(node)
        match node.op, node.args:
            case Op.TO_BOOL, [a]:
                return self.condition(a)
            case Op.NOT, [a]:
                return Branch(self.condition(a), False, True)
            case Op.AND, [a, b]:
                return Branch(self.condition(a), self.condition(b), False)
            case Op.OR, [a, b]:
                return Branch(self.condition(a), True, self.condition(b))
            case Op.IF, [test, a, b]:
                return Branch(self.condition(test), self.condition(a), self.condition(b))
            case op, [a, b] if op in _COMPARISONS:
                if not (self._reads_both(a) or self._reads_both(b)):
                    return Compared(op, a, b)
                if (balanced := self._balance(op, [], [(1, a), (-1, b)])) is not None:
                    return balanced
        return Opaque(node)

    def _balance(self, op: Op, done: Terms, pending: Terms) -> Condition | None:
        """Takes sums apart. A choice among the terms, as in `abs`, becomes a choice of sums."""
        self._step()
        if not pending:
            return Balanced(op, done)
        (factor, node), *rest = pending
        if not self._reads_both(node):
            return self._balance(op, [*done, (factor, node)], rest)
        if node.op in (Op.ADD, Op.SUB):
            sign = 1 if node.op is Op.ADD else -1
            a, b = node.args
            return self._balance(op, done, [(factor, a), (sign * factor, b), *rest])
        if node.op is Op.MUL:
            for a, b in (node.args, node.args[::-1]):
                if b.op is Op.CONST and isinstance(b.attr, int | Fraction):
                    return self._balance(op, done, [(factor * b.attr, a), *rest])
        if node.op is Op.IF:
            test, *arms = node.args
        elif node.op in _GIVE_BOOLS:
            test, arms = node, [Node(Op.CONST, attr=1), Node(Op.CONST, attr=0)]
        else:
            return None
        then, otherwise = (self._balance(op, done, [(factor, arm), *rest]) for arm in arms)
        if then is None or otherwise is None:
            return None
        return Branch(self.condition(test), then, otherwise)

    def _reads_both(self, node: Node) -> bool:
        return node.is_pair and node not in self._uniform

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooLong
