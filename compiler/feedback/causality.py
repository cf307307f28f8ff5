"""Whether a program is causal: a fact of the program, the same for all hardware."""

from collections.abc import Iterable
from dataclasses import replace

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.graph.encoding import field_widths
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Generation, Program
from raspwire.compiler.graph.tensors import is_plainly_causal, products_in
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import Word, WordOp, reachable
from raspwire.compiler.lower.program import lower, lowered_values
from raspwire.compiler.lower.values import words_of
from raspwire.compiler.optimise.chooser import KernelChooser

_MOST_LOWERED_PRODUCTS = 2_500
"""No chip holds more as logic, and lowering them would take longer than running them."""


def looking_ahead(b: Builder, roots: Iterable[Word]) -> list[Word]:
    """The words that depend on a later token or on the frame's length, operands first."""
    waits = Waits(b)
    found: dict[Word, None] = {}
    for word in reachable(roots):
        if word.op is WordOp.LENGTH or waits.of(word) or any(arg in found for arg in word.args):
            found[word] = None
    return list(found)


def check_generation(program: Program) -> Program:
    """Gives `program` back, unless it generates with a step that cannot be fed its own results."""
    if not isinstance(program.feedback, Generation):
        return program
    step = program.feedback.step
    is_large = products_in(step.nodes, keys=1) > _MOST_LOWERED_PRODUCTS
    if is_large and is_plainly_causal(step.nodes):
        token = step.output.args[0]
        size = len(token.args) if token.op is Op.PACK else None
        is_foreign = size != step.problem.vocabulary.features
    else:
        is_foreign = _judged_by_lowering(step, is_large)
    if program.feedback.steps > 1 and is_foreign:
        raise RaspwireError(
            "the next token is never in the vocabulary, so it cannot be fed back",
            "give a token (from a model, with --output argmax), or widen --vocab or the state",
            step.output.args[0].location,
        )
    return program


def _judged_by_lowering(step: Program, is_large: bool) -> bool:
    """Refuses a step that looks ahead. Otherwise, whether its token is never in the vocabulary."""
    for node in step.nodes:
        if node.op is Op.AGGREGATE and is_large and node.args[0].op is Op.CONST:
            raise _looks_ahead(False, node.location)  # a model's full attention
    b, tokens = Builder(step.problem), step.problem.vocabulary
    module = lower(step, KernelChooser(b, Hardware()), checked=False, feeds=tokens)
    if words := looking_ahead(b, module.roots):
        places = (word.origin.location for word in words)
        raise _looks_ahead(words[0].op is WordOp.LENGTH, next(filter(None, places), None))
    return bool(module.fields[len(field_widths(tokens.encoding))].low)


def _looks_ahead(at_length: bool, location: Location | None) -> RaspwireError:
    how = "depends on the length" if at_length else "may read a later token"
    return RaspwireError(
        f"a program that generates cannot look ahead, and this {how}",
        "make sure that each selector takes only keys at or before the query, and that length"
        " is not used; in Python, the program that reads the prompt may do both",
        location,
    )


def with_causal_masks(program: Program) -> Program:
    """The same program, in which each selector that is proven causal says so in its own words.

    The general kernel can then see it. Of a causal value with causal operands, each position
    would be the same if the frame ended there, so the mask takes away nothing that counts.
    """
    b = Builder(program.problem)
    values = lowered_values(program, KernelChooser(b, Hardware()))
    ahead = set(looking_ahead(b, (word for value in values.values() for word in words_of(value))))
    index = Node(Op.INDEX)
    so_far = Node(Op.LE, Node(Op.KEY, index), index)
    causal: set[Node] = set()
    new: dict[Node, Node] = {}
    for node in program.nodes:
        args = [new[arg] for arg in node.args]
        if causal.issuperset(node.args) and ahead.isdisjoint(words_of(values[node])):
            causal.add(node)
            if node.op in (Op.WIDTH, Op.AGGREGATE):
                args[0] = Node(Op.AND, args[0], so_far, location=node.location)
        new[node] = Node(node.op, *args, attr=node.attr, location=node.location)
        new[node].name = node.name
    return replace(program, output=new[program.output])
