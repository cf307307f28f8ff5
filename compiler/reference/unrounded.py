"""What a program with fixed-point casts stands for: the same graph, as accurate as float64."""

from dataclasses import replace

import numpy as np

from raspwire.compiler import limits
from raspwire.compiler.graph.atoms import from_python
from raspwire.compiler.graph.nodes import Approximation, Format, Node, Op
from raspwire.compiler.graph.program import Arrays, Generation, Loop, Program
from raspwire.compiler.graph.record import Record
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.traversal import post_order

_FINE_BITS = 64
"""Casts move to this grid and do not vanish, since exact quotients would grow without end."""


def has_rounding(program: Program) -> bool:
    parts = [program, *(program.feedback.programs if program.feedback else ())]
    nodes = (node for part in parts for node in part.nodes)
    return any(node.op is Op.FIXED or isinstance(node, Approximation) for node in nodes)


def unrounded(program: Program, arrays: Arrays | None) -> Program:
    """No cast saturates, and each approximation gives way to its ideal.

    With `arrays`, which a load has accepted, fractional parameters take their values unrounded.
    """
    given = {} if arrays is None else program.encode_parameters(arrays)
    real = {name: np.asarray(array, object) for name, array in given.items()}
    new: dict[Node, Node] = {}
    for node in post_order([program.output], _meant):
        args = tuple(new[arg] for arg in _meant(node))
        if node.op is Op.FIXED or isinstance(node, Approximation):
            bits = max(_FINE_BITS, node.attr.frac_bits if node.op is Op.FIXED else 0)
            new[node] = Node(Op.FIXED, *args, attr=Format(bits), location=node.location)
        elif node.op is Op.PARAMETER and node.attr[0].frac_bits and real:
            parameter, offset = node.attr
            new[node] = Node(Op.CONST, attr=from_python(real[parameter.name].flat[offset]))
        elif args != node.args:
            new[node] = Node(node.op, *args, attr=node.attr, location=node.location)
        else:
            new[node] = node

    def later(part: Program) -> Program:
        problem = replace(part.problem, vocabulary=_refined(part.problem.vocabulary))
        part = replace(part, problem=problem, encode_parameters=program.encode_parameters)
        return unrounded(part, arrays)

    match feedback := program.feedback:
        case Generation():
            feedback = replace(feedback, step=later(feedback.step))
        case Loop():
            feedback = replace(feedback, layer=later(feedback.layer), finish=later(feedback.finish))
    return replace(program, output=new[program.output], feedback=feedback)


def _refined(state: Vocabulary) -> Vocabulary:
    """A state in fixed point must hold what the finer casts give."""
    if isinstance(state, Record):
        return Record.of(map(_refined, state.fields))
    if state.denominator == 1:
        return state
    reach = 1 << limits.WORD_BITS
    return replace(state, values=range(-reach, reach), denominator=state.denominator << _FINE_BITS)


def _meant(node: Node) -> tuple[Node, ...]:
    return (node.ideal,) if isinstance(node, Approximation) else node.args
