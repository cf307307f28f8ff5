"""The order in which a program's nodes are evaluated, and when their values can be dropped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.reference.conditions import Condition, Opaque, condition_of, tests_in
from raspwire.compiler.traversal import post_order

REDUCTIONS = (Op.WIDTH, Op.AGGREGATE)

_OPERATIONS_PER_CALL = 500


@dataclass(frozen=True)
class PairLayer:
    """Reductions that do not depend on one another, and so can share their pairs.

    Pairs are too many to keep: a later layer that needs the same ones computes them again.
    """

    reductions: list[Node]
    inputs: list[Node]
    """The s-ops that it reads."""
    steps: list[tuple[Node, list[Node]]]
    """Its pair nodes and reductions in order, each with the values that it uses last."""
    live: int
    """The most arrays of pairs that it holds at once."""
    square: list[Node]
    """The steps that take time for every pair, not only for every key."""
    positional_calls: set[Node]
    """Python functions of positions alone: slow, and the same in every frame."""
    uniform: set[Node]
    """The nodes of the whole plan that are the same for every query."""

    def operations(self, length: int) -> int:
        """What going through its pairs costs for one frame."""
        calls = len(self.positional_calls)
        return (len(self.square) + calls * _OPERATIONS_PER_CALL) * length**2

    def only(self, reductions: list[Node]) -> "PairLayer":
        return _layer(reductions, self.uniform, self.positional_calls)

    @cached_property
    def sortable(self) -> list[tuple[Condition, "PairLayer"]]:
        """For each selector, those of its reductions whose values read only the key."""
        by_selector: dict[Node, list[Node]] = defaultdict(list)
        for node in self.reductions:
            selector, *values = node.args[:2] + node.args[3:]  # The default is read at the query.
            if node not in self.uniform and self.uniform.issuperset(values):
                by_selector[selector].append(node)
        return [(condition_of(s, self.uniform), self.only(n)) for s, n in by_selector.items()]

    @cached_property
    def doubtful(self) -> "PairLayer":
        """The part that sorting the keys cannot serve, or can only if few of them differ."""
        sure = {
            node
            for condition, part in self.sortable
            if not any(isinstance(test, Opaque) for test in tests_in(condition))
            for node in part.reductions
        }
        return self.only([node for node in self.reductions if node not in sure])


Step: TypeAlias = Node | PairLayer


@dataclass(frozen=True)
class Plan:
    steps: list[tuple[Step, list[Node]]]
    """S-ops and layers in order, each with the s-ops that it uses last."""
    live: int
    """The most s-ops held at once."""

    @property
    def layers(self) -> list[PairLayer]:
        return [step for step, _ in self.steps if isinstance(step, PairLayer)]


def make_plan(results: Sequence[Node]) -> Plan:
    """A plan that leaves the values of the s-ops `results`."""
    depth: dict[Node, int] = {}
    by_depth: dict[int, list[Node]] = defaultdict(list)
    uniform: set[Node] = set()
    positional: set[Node] = set()
    for node in post_order(results, lambda node: node.args):
        depth[node] = max((depth[arg] for arg in node.args), default=0) + (node.op in REDUCTIONS)
        if node.op in REDUCTIONS:
            by_depth[depth[node]].append(node)
        # What is the same for every query.
        if node.op is Op.KEY or (
            node.op not in (Op.TOKEN, Op.INDEX, Op.SCAN) and uniform.issuperset(node.args)
        ):
            uniform.add(node)
        if node.op is not Op.TOKEN and positional.issuperset(node.args):
            positional.add(node)
    layers = {level: _layer(nodes, uniform, positional) for level, nodes in by_depth.items()}

    def needs(node: Node) -> Iterable[Node]:
        if node.op not in REDUCTIONS:
            return node.args
        layer = layers[depth[node]]
        return layer.inputs if node is layer.reductions[0] else layer.reductions[:1]

    order: list[Step] = []
    for node in post_order(results, needs):
        if node.op not in REDUCTIONS:
            order.append(node)
        elif node is layers[depth[node]].reductions[0]:
            order.append(layers[depth[node]])
    reads = [step.inputs if isinstance(step, PairLayer) else step.args for step in order]
    writes = [len(step.reductions) if isinstance(step, PairLayer) else 1 for step in order]
    dropped = _last_uses(reads, kept=results)
    return Plan(list(zip(order, dropped, strict=True)), _most_live(writes, map(len, dropped)))


def _layer(reductions: list[Node], uniform: set[Node], positional: set[Node]) -> PairLayer:
    own = set(reductions)
    nodes = post_order(reductions, lambda node: node.args if node.is_pair or node in own else ())
    order = [node for node in nodes if node.is_pair or node in own]
    dropped = _last_uses([node.args for node in order], kept=())
    large = {node for node in order if node.is_pair and node not in uniform}
    drops = [len(large.intersection(nodes)) for nodes in dropped]
    return PairLayer(
        reductions,
        inputs=[node for node in nodes if not node.is_pair and node not in own],
        steps=list(zip(order, dropped, strict=True)),
        live=_most_live([node in large for node in order], drops),
        square=[node for node in order if node not in uniform],
        positional_calls={node for node in large & positional if node.op is Op.CALL},
        uniform=uniform,
    )


def _last_uses(reads: Sequence[Sequence[Node]], kept: Iterable[Node]) -> list[list[Node]]:
    seen = set(kept)
    last: list[list[Node]] = []
    for nodes in reversed(reads):
        last.append([node for node in dict.fromkeys(nodes) if node not in seen])
        seen.update(nodes)
    return last[::-1]


def _most_live(writes: Iterable[int], drops: Iterable[int]) -> int:
    live = most = 0
    for written, dropped in zip(writes, drops, strict=True):
        most = max(most, live + written)
        live += written - dropped
    return max(most, 1)
