"""Makes the nodes of a .rasp program, and folds the operations on constants."""

from fractions import Fraction
from typing import Any, cast

from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.frontends.rasp import limits
from raspwire.compiler.frontends.rasp.values import Operand, Value, as_operand
from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op

_INPUTS = {"tokens_asis": Op.TOKEN, "indices": Op.INDEX, "length": Op.LENGTH}
_CONVERSIONS = {
    "tokens_str": Op.TO_STR,
    "tokens_int": Op.TO_INT,
    "tokens_float": Op.TO_FLOAT,
    "tokens_bool": Op.TO_BOOL,
}
LEAVES = (*_INPUTS, *_CONVERSIONS, "full_s")

_PREDICATES = {"==": Op.EQ, "<": Op.LT, "<=": Op.LE}
_MIRRORED = {">": "<", ">=": "<="}
_STEPS = {Op.POW: 20, Op.EXP: 20, Op.FIXED: 5}
"""What folding the slow operations costs."""


class GraphBuilder:
    def __init__(self) -> None:
        self.location: Location | None = None
        """Where the user's code has got to. New nodes and errors are located here."""
        self.budget = limits.Budget()
        self._count = 0
        self._leaves: dict[str, Node] = {}
        self._keys: dict[Node, Node] = {}

    def node(self, op: Op, *operands: Operand, attr: Any = None) -> Node:
        self._count += 1
        if self._count > limits.NODES:
            raise LimitError(
                f"the program is over the limit of {limits.NODES} nodes",
                "shorten its loops and recursion, which are unrolled",
            )
        self.budget.spend(1)
        return Node(op, *map(self.broadcast, operands), attr=attr, location=self.location)

    def broadcast(self, operand: Operand) -> Node:
        return operand if isinstance(operand, Node) else self.node(Op.CONST, attr=operand)

    def apply(self, op: Op, *operands: Operand, attr: Any = None) -> Operand:
        """A node, or a constant if every operand is one."""
        atoms = [operand for operand in operands if not isinstance(operand, Node)]
        if len(atoms) < len(operands):
            return self.node(op, *operands, attr=attr)
        try:
            result = constants.apply(op, attr, atoms)
        except constants.Undefined as error:
            raise RaspwireError(
                str(error), "change its operands, which are all constants"
            ) from None
        self.budget.spend(_STEPS.get(op, 1) + sum(map(effort, atoms)) + effort(result))
        return cast(Operand, result)

    def compare(self, predicate: str, left: Operand, right: Operand) -> Operand:
        if predicate == "!=":
            return self.apply(Op.NOT, self.compare("==", left, right))
        if predicate in _MIRRORED:
            return self.compare(_MIRRORED[predicate], right, left)
        return self.apply(_PREDICATES[predicate], left, right)

    def key(self, operand: Operand) -> Node:
        """The operand, read at the key of each pair."""
        sop = self.broadcast(operand)
        if sop not in self._keys:
            self._keys[sop] = self.node(Op.KEY, sop)
        return self._keys[sop]

    def select(self, keys: Operand, queries: Operand, predicate: str) -> Node:
        return self.broadcast(self.compare(predicate, self.key(keys), queries))

    def leaf(self, name: str) -> Node:
        """The one node for a name in LEAVES."""
        if name not in self._leaves:
            if name in _INPUTS:
                node = self.node(_INPUTS[name])
            elif name in _CONVERSIONS:
                node = self.node(_CONVERSIONS[name], self.leaf("tokens_asis"))
            else:
                node = self.select(0, 0, "==")
            node.name = name
            self._leaves[name] = node
        return self._leaves[name]

    def pack(self, value: Value, depth: int = 0) -> Node:
        """One s-op for a value that may be a vector: a list of s-ops, atoms or vectors."""
        if not isinstance(value, list):
            return self.broadcast(as_operand(value, "each item of a vector"))
        limits.check_nesting(depth, "lists")
        self.budget.spend(len(value))
        return self.node(Op.PACK, *(self.pack(item, depth + 1) for item in value))


def effort(atom: Atom) -> int:
    """The further steps that working on a long string or number costs."""
    if isinstance(atom, str):
        return len(atom) // 64
    if isinstance(atom, int):
        return atom.bit_length() // 256
    return 1 + constants.size_in_bits(atom) // 64 if isinstance(atom, Fraction) else 0
