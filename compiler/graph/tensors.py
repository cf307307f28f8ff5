"""The tensors of a program: nodes that do the same to different channels.

They are found and not declared, so a layer is one tensor whether it was written with `Vector`, in
a Python loop or by a model's front end.
"""

from collections.abc import Hashable, Iterable

from raspwire.compiler.graph.atoms import is_number
from raspwire.compiler.graph.nodes import Node, Op

OVER_CHANNELS = frozenset({Op.DOT, Op.ARGMAX})

ARITHMETIC = OVER_CHANNELS | {
    Op.CONST, Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.POW, Op.EQ, Op.LT, Op.LE, Op.ROUND,
    Op.FLOOR, Op.TO_INT, Op.TO_FLOAT, Op.TO_BOOL, Op.AND, Op.OR, Op.NOT, Op.IF, Op.REQUIRE,
    Op.LOOKUP, Op.PICK, Op.CALL, Op.FIXED, Op.EXP,
}  # fmt: skip
"""Operations on one position or pair that can give a number."""

_WITHIN_A_POSITION = ARITHMETIC | {Op.TOKEN, Op.INDEX, Op.PARAMETER, Op.KEY, Op.PACK, Op.TO_STR}


def tensors_of(nodes: Iterable[Node]) -> list[list[Node]]:
    """Groups `nodes`, which come operands first. No node of a group depends on another.

    Those of a group have the same operation and their operands in the same groups. They may
    differ in constants, formats, tables and weights.
    """
    numbers: dict[Hashable, int] = {}
    number_of: dict[Node, int] = {}
    groups: list[list[Node]] = []
    for node in nodes:
        operands = map(number_of.__getitem__, node.args)
        shape = frozenset(operands) if node.op is Op.DOT else tuple(operands)
        number = number_of[node] = numbers.setdefault((_sort(node), shape), len(groups))
        if number == len(groups):
            groups.append([])
        groups[number].append(node)
    return groups


def _sort(node: Node) -> Hashable:
    if node.op is Op.CONST:
        return node.op, is_number(node.attr)
    return (node.op, node.attr) if node.op is Op.AGGREGATE else node.op


def weights_in(nodes: Iterable[Node]) -> int:
    return sum(len(node.args) for node in nodes if node.op is Op.DOT)


def products_in(nodes: Iterable[Node], keys: int) -> int:
    """For each token, if a query meets this many keys."""
    return sum(
        (len(node.args) if node.op is Op.DOT else 1) * (keys if node.is_pair else 1)
        for node in nodes
        if node.op is Op.DOT or (node.op is Op.MUL and all(a.op is not Op.CONST for a in node.args))
    )


def selects_no_later_key(selector: Node) -> bool:
    """By its spelling alone."""
    if selector.op is Op.AND:
        return any(map(selects_no_later_key, selector.args))
    return selector.op in (Op.LT, Op.LE) and compares_indices(selector)


def compares_indices(selector: Node) -> bool:
    """Whether its operands are the key's index and the query's."""
    key, query = selector.args
    return key.op is Op.KEY and key.args[0].op is Op.INDEX and query.op is Op.INDEX


def is_plainly_causal(nodes: Iterable[Node]) -> bool:
    """Many other programs are causal too, but it takes lowering to prove it."""
    return all(
        selects_no_later_key(node.args[0])
        if node.op in (Op.WIDTH, Op.AGGREGATE)
        else node.op in _WITHIN_A_POSITION or node.op is Op.EMIT
        for node in nodes
    )
