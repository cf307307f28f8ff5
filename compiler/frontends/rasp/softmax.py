"""`softmax_attention` in .rasp, which has no other way to write a score for each pair."""

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.python import SOp, Vector, key
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.frontends.rasp.builder import GraphBuilder
from raspwire.compiler.frontends.rasp.values import Value, as_int, as_operand, as_selector
from raspwire.compiler.frontends.tensors import fixed_point
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.traversal import post_order

_STEPS_PER_NODE = 10


def softmax_attention(
    builder: GraphBuilder,
    selector: Value,
    queries: Value,
    keys: Value,
    values: Value,
    precision: Value = fixed_point.PRECISION,
) -> Value:
    chosen = as_selector(selector, "the first argument of softmax_attention")
    q, k, v = (_vector(builder, operand) for operand in (queries, keys, values))
    if len(q) != len(k):
        raise RaspwireError(
            f"the queries have {len(q)} items, but the keys have {len(k)}", "make the sizes agree"
        )
    try:
        mixed = fixed_point.softmax_attention(
            SOp(chosen), q.dot(key(k)), v, as_int(precision, "precision")
        )
    except RaspwireError as error:  # Without a place in Python, it gets the statement's.
        raise RaspwireError(error.message, error.remedy) from None
    results = [node_of(sop) for sop in mixed]
    _adopt(builder, results, {chosen, *map(node_of, [*q, *k, *v])})
    return list(results) if isinstance(values, list) else results[0]


def _vector(builder: GraphBuilder, value: Value) -> Vector:
    items = value if isinstance(value, list) else [value]
    if not items:
        raise RaspwireError("softmax_attention is given an empty list", "give one item or more")
    role = "each query, key and value of softmax_attention"
    return Vector(SOp(builder.broadcast(as_operand(item, role))) for item in items)


def _adopt(builder: GraphBuilder, results: list[Node], given: set[Node]) -> None:
    """The new nodes count towards the limits, and belong to the statement that asked for them."""
    for node in post_order(results, lambda node: () if node in given else node.args):
        if node not in given:
            builder.budget.spend(_STEPS_PER_NODE)
            node.location = builder.location
