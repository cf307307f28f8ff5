"""Says which nodes go into TENSORS kernels. Whatever comes between two kernels stays in words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Program
from raspwire.compiler.graph.tensors import ARITHMETIC, OVER_CHANNELS, tensors_of
from raspwire.compiler.lower.tensors.kernel import TensorKernel
from raspwire.compiler.traversal import post_order

_FEWEST_CHANNELS = 4
_IGNORE_TYPES = frozenset({
    Op.FIXED, Op.ROUND, Op.FLOOR, Op.TO_INT, Op.TO_FLOAT, Op.TO_BOOL, Op.DIV, Op.EXP, Op.EQ, Op.LT,
    Op.LE, Op.AND, Op.OR, Op.NOT, Op.ARGMAX, Op.WIDTH,
})  # fmt: skip
_PASS_TYPES_ON = frozenset(
    {Op.ADD, Op.SUB, Op.MOD, Op.IF, Op.REQUIRE, Op.PACK, Op.KEY, Op.AGGREGATE, Op.EMIT}
)


class WordLowering(Protocol):
    def has(self, node: Node) -> bool: ...
    def add(self, node: Node) -> None: ...
    def enter(self, node: Node) -> None:
        """Makes it the origin of what follows."""

    def new_kernel(self) -> TensorKernel: ...
    def close(self, kernel: TensorKernel, wanted: Sequence[Node]) -> None: ...


def lower_in_waves(program: Program, words: WordLowering) -> None:
    operands = _operands_through_pairs(program.nodes)
    channels = _channels(program.nodes)
    typed = _where_types_matter(program)
    feeds_a_tensor = set(post_order(channels, lambda node: node.args))

    def to_words(nodes: Iterable[Node]) -> None:
        for node in post_order(nodes, lambda node: () if words.has(node) else node.args):
            if not words.has(node):
                words.add(node)

    pending = [node for node in operands if node.op is not Op.EMIT]
    while pending:
        kernel = words.new_kernel()
        later: dict[Node, None] = {}
        for node in pending:
            words.enter(node)
            follows = not kernel.held.keys().isdisjoint(operands[node])
            belongs = node in channels or (follows and node in feeds_a_tensor)
            if not later.keys().isdisjoint(operands[node]):
                later[node] = None
            elif not (belongs and kernel.takes(node)):
                if follows:
                    later[node] = None
                elif node.op not in (Op.CONST, Op.PARAMETER):
                    to_words([node])
        wanted = [*program.results, *(x for node in later for x in operands[node])]
        needed, given = _with_what_words_must_redo(kernel, wanted, operands, typed)
        words.close(kernel, given)
        to_words(needed)
        pending = list(later)
    to_words(program.results)


def _with_what_words_must_redo(
    kernel: TensorKernel,
    wanted: Iterable[Node],
    operands: Mapping[Node, tuple[Node, ...]],
    typed: set[Node],
) -> tuple[list[Node], list[Node]]:
    """And those of them that the kernel gives."""

    def is_given(node: Node) -> bool:
        return kernel.can_give(node, with_its_type=node in typed)

    def sources(node: Node) -> list[Node]:
        return [] if is_given(node) else [x for x in operands[node] if x in kernel.held]

    needed = post_order((node for node in wanted if node in kernel.held), sources)
    return needed, list(filter(is_given, needed))


def _where_types_matter(program: Program) -> set[Node]:
    """Where 0 may not stand in for 0.0. Terms do not tell them apart, as words do."""
    typed: set[Node] = set()
    for node in reversed(program.nodes):
        is_blind = node.op in _IGNORE_TYPES or (node.op in _PASS_TYPES_ON and node not in typed)
        if program.strict_kinds or not is_blind:
            typed.update(node.args)
    return typed


def _operands_through_pairs(nodes: Iterable[Node]) -> dict[Node, tuple[Node, ...]]:
    """For each s-op, operands first, the s-ops that it reads."""
    found: dict[Node, tuple[Node, ...]] = {}
    for node in nodes:
        found[node] = node.args
        if any(arg.is_pair for arg in node.args):
            leaves = (x for arg in node.args for x in (found[arg] if arg.is_pair else (arg,)))
            found[node] = tuple(dict.fromkeys(leaves))
    return {node: operands for node, operands in found.items() if not node.is_pair}


def _channels(nodes: Iterable[Node]) -> dict[Node, None]:
    return dict.fromkeys(
        node
        for tensor in tensors_of(nodes)
        for node in tensor
        if not node.is_pair and node.args
        if node.op in OVER_CHANNELS
        or (node.op is Op.AGGREGATE and node.args[1].op is Op.MUL)
        or (node.op in ARITHMETIC and len(tensor) >= _FEWEST_CHANNELS)
    )
