"""What each operator does to each kind of value."""

from collections.abc import Callable
from typing import TypeAlias

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.rasp import limits
from raspwire.compiler.frontends.rasp.builder import GraphBuilder, effort
from raspwire.compiler.frontends.rasp.values import (
    Operand,
    Value,
    as_int,
    as_operand,
    as_selector,
    is_atom,
    is_selector,
    is_sop,
    kind_of,
)
from raspwire.compiler.graph.atoms import Atom, check_hashes
from raspwire.compiler.graph.nodes import Node, Op, Reduction

Length: TypeAlias = Callable[[], Value]
"""Looks up the name `length`: a program may rebind it, and so move `s[-1]`."""

_ARITHMETIC = {"+": Op.ADD, "-": Op.SUB, "*": Op.MUL, "/": Op.DIV, "%": Op.MOD, "^": Op.POW}
_LOGIC = {"and": Op.AND, "or": Op.OR}


def unary(builder: GraphBuilder, operator: str, value: Value) -> Value:
    if operator == "not":
        return builder.node(Op.NOT, value) if isinstance(value, Node) else not value
    operand = as_operand(value, f"the operand of {operator}")
    # Subtraction, unlike addition, refuses a string, and it makes an int of a bool.
    left, right = (0, operand) if operator == "-" else (operand, 0)
    return builder.apply(Op.SUB, left, right)


def binary(builder: GraphBuilder, operator: str, left: Value, right: Value) -> Value:
    if operator == "in":
        return _contains(builder, left, right)
    if operator in _LOGIC:
        return _logic(builder, operator, left, right)
    if not (isinstance(left, Node) or isinstance(right, Node)):
        if operator not in _ARITHMETIC:
            return _compare_constants(builder, operator, left, right)
        if (joined := _list_arithmetic(builder, operator, left, right)) is not None:
            return joined
    role = f"each operand of {operator}"
    operands = as_operand(left, role), as_operand(right, role)
    if operator in _ARITHMETIC:
        return builder.apply(_ARITHMETIC[operator], *operands)
    return builder.compare(operator, *operands)


def choose(builder: GraphBuilder, test: Node, then: Value, otherwise: Value) -> Value:
    """A conditional whose test is no constant."""
    role = "each arm of a conditional on an s-op"
    arms = as_operand(then, role), as_operand(otherwise, role)
    return builder.node(Op.IF, as_operand(test, "the test of a conditional"), *arms)


def index(builder: GraphBuilder, target: Value, key: Value, length: Length) -> Value:
    if is_sop(target):
        if isinstance(key, Node):
            raise RaspwireError(
                "an s-op can only be indexed by a constant", "write load_from_location(s, where)"
            )
        offset = as_int(key, "the index of an s-op")
        where = offset if offset >= 0 else binary(builder, "+", length(), offset)
        there = builder.select(builder.leaf("indices"), as_operand(where, "length"), "==")
        return builder.node(Op.AGGREGATE, there, builder.key(target), 0, attr=Reduction.MEAN)
    if not isinstance(target, list | dict | str):
        raise RaspwireError(
            f"{kind_of(target)} cannot be indexed", "index a list, a dict, a string or an s-op"
        )
    operand = as_operand(key, "an index")
    if isinstance(operand, Node):
        return builder.node(Op.LOOKUP, operand, attr=_table(builder, target))
    builder.budget.spend(effort(operand))
    try:
        if isinstance(target, dict):
            return target[operand]
        return target[as_int(operand, "the index of a list or string")]
    except LookupError:
        raise RaspwireError(
            f"{kind_of(target)} has no entry {kind_of(operand)}",
            "add the entry or change the index; positions count from 0",
        ) from None


def make_dict(builder: GraphBuilder, entries: list[list[Value]]) -> dict[Atom, Value]:
    keys = []
    for key, _ in entries:
        if not is_atom(key):
            raise RaspwireError(
                f"a dict's key must be an atom, not {kind_of(key)}", "use a number or a string"
            )
        builder.budget.spend(effort(key))
        keys.append(key)
    check_hashes(keys)
    return {key: value for key, (_, value) in zip(keys, entries, strict=True)}


def _table(builder: GraphBuilder, target: list[Value] | dict[Atom, Value] | str) -> object:
    if isinstance(target, str):
        return target
    builder.budget.spend(len(target) // 16)
    for item in target.values() if isinstance(target, dict) else target:
        if not is_atom(item):
            raise RaspwireError(
                f"a table indexed by an s-op can only hold atoms, not {kind_of(item)}",
                "choose between s-ops with a if test else b",
            )
    return target if isinstance(target, dict) else tuple(target)


def _logic(builder: GraphBuilder, operator: str, left: Value, right: Value) -> Value:
    if not (isinstance(left, Node) or isinstance(right, Node)):
        return (left and right) if operator == "and" else (left or right)
    if is_selector(left) or is_selector(right):
        role = f"what {operator} joins to a selector"
        return builder.node(_LOGIC[operator], as_selector(left, role), as_selector(right, role))
    role = f"each operand of {operator}"
    return builder.node(_LOGIC[operator], as_operand(left, role), as_operand(right, role))


def _contains(builder: GraphBuilder, item: Value, container: Value) -> Value:
    sought = as_operand(item, "what in looks for")
    if is_sop(container) and is_atom(sought):
        found = builder.select(container, sought, "==")
        return builder.node(Op.LT, 0, builder.node(Op.WIDTH, found))
    if not isinstance(container, list):
        raise RaspwireError(
            f"cannot look for {kind_of(item)} in {kind_of(container)}",
            "search a list; in binds loosest, so bracket it, as in (x in items) and y",
        )
    if not isinstance(sought, Node):
        return any(_equal(builder, sought, member, 0) for member in container)
    tests: list[Operand] = []
    for member in container:
        if not is_atom(member):
            raise RaspwireError(
                f"an s-op can only be sought among atoms, not {kind_of(member)}",
                "write s == a or s == b",
            )
        tests.append(builder.node(Op.EQ, sought, member))
    while len(tests) > 1:
        pairs = zip(tests[::2], tests[1::2], strict=False)
        tests = [builder.node(Op.OR, *pair) for pair in pairs] + tests[len(tests) // 2 * 2 :]
    # With nothing to find, the result is still an s-op, and fails where the sought one does.
    return tests[0] if tests else builder.node(Op.AND, sought, False)


def _list_arithmetic(
    builder: GraphBuilder, operator: str, left: Value, right: Value
) -> list[Value] | None:
    if operator == "+" and isinstance(left, list) and isinstance(right, list):
        builder.budget.allocate_list(len(left) + len(right))
        return left + right
    for items, times in ((left, right), (right, left)):
        if operator == "*" and isinstance(items, list):
            count = max(0, as_int(times, "the number of copies of a list")) if items else 0
            builder.budget.allocate_list(len(items) * count)
            return items * count
    return None


def _compare_constants(builder: GraphBuilder, operator: str, left: Value, right: Value) -> Value:
    if operator == "==":
        return _equal(builder, left, right, 0)
    while isinstance(left, list) and isinstance(right, list):
        pairs = zip(left, right, strict=False)
        differences = (pair for pair in pairs if not _equal(builder, *pair, 1))
        left, right = next(differences, (len(left), len(right)))
    role = f"each operand of {operator}"
    return builder.compare(operator, as_operand(left, role), as_operand(right, role))


def _equal(builder: GraphBuilder, left: Value, right: Value, depth: int) -> bool:
    builder.budget.spend(1 + (effort(left) if is_atom(left) else 0))
    if isinstance(left, Node) or isinstance(right, Node):
        raise RaspwireError(
            "a list or dict that holds s-ops or selectors cannot be compared or searched",
            "compare the items one by one, and join the results with and or or",
        )
    limits.check_nesting(depth, "lists")
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(
            _equal(builder, *pair, depth + 1) for pair in zip(left, right, strict=True)
        )
    if isinstance(left, dict) and isinstance(right, dict):
        return len(left) == len(right) and all(
            key in right and _equal(builder, left[key], right[key], depth + 1) for key in left
        )
    return left == right
