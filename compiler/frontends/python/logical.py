"""Warns where `&`, `|` or `~`, which are logical, may have been meant for the bits of a number."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import product
from math import inf

from raspwire.compiler.errors import warn
from raspwire.compiler.frontends.python.sops import Logical
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.graph.program import Program

_Bounds = tuple[float, float]

_BIT, _ANY = (0, 1), (-inf, inf)
_FAR = 1 << 256
_NAMES = {Op.AND: ("&", "bit_and"), Op.OR: ("|", "bit_or"), Op.NOT: ("~", "bit_not")}
_TESTS = Op.EQ, Op.LT, Op.LE, Op.AND, Op.OR, Op.NOT, Op.TO_BOOL
_KEEPS_BITS = Op.KEY, Op.ROUND, Op.FLOOR, Op.TO_INT, Op.TO_FLOAT, Op.FIXED, Op.POW
_ARITHMETIC = {Op.ADD: operator.add, Op.SUB: operator.sub, Op.MUL: operator.mul}


def warn_of_logic_on_numbers(program: Program) -> None:
    """Once for each place in the source."""
    known: dict[Node, _Bounds] = {}
    places = {}
    for node in _with_functions(program, known):
        if node not in known:
            known[node] = _bounds(node, known, program)
        if isinstance(node, Logical) and not all(_is_bit(known[arg]) for arg in node.args):
            places[node.location] = node
    for place, node in places.items():
        sign, function = _NAMES[node.op]
        warn(
            f"{sign} is logical, and an operand here may be other than 0 or 1",
            f"for its bits, use raspwire.{function}; for its truth, write x != 0",
            place,
        )


def _with_functions(program: Program, known: dict[Node, _Bounds]) -> Iterator[Node]:
    """The program's nodes, and those inside its scans."""
    for node in program.nodes:
        if node.op is Op.SCAN:
            recurrence, element = node.attr
            if recurrence.states[0] not in known:
                for state, each in zip(recurrence.states, recurrence.vocabularies, strict=True):
                    known[state] = _of_atoms(each.values)
                known |= zip(recurrence.operands, map(known.__getitem__, node.args), strict=True)
                yield from recurrence.steps
            known[node] = known[recurrence.states[element]]
        yield node


def _is_bit(bounds: _Bounds) -> bool:
    return bounds[0] >= 0 and bounds[1] <= 1


def _of_atoms(atoms: Iterable[Atom]) -> _Bounds:
    """What is no number has no bits to be mistaken for."""
    ends = (atoms[0], atoms[-1]) if isinstance(atoms, range) else atoms
    numbers = [min(max(x, -_FAR), _FAR) for x in ends if isinstance(x, int | Fraction)]
    return (float(min(numbers)), float(max(numbers))) if numbers else _BIT


def _hull(parts: Iterable[_Bounds]) -> _Bounds:
    lows, highs = zip(*parts, strict=True)
    return min(lows), max(highs)


def _bounds(node: Node, known: Mapping[Node, _Bounds], program: Program) -> _Bounds:
    """Rough ones. A user's function is taken to give a truth value."""
    args = [known[arg] for arg in node.args]
    match node.op:
        case op if op in _TESTS or op is Op.CALL:
            return _BIT
        case Op.CONST:
            return _of_atoms([node.attr])
        case Op.TOKEN:
            return _of_atoms(program.problem.vocabulary.values)
        case Op.PARAMETER:
            return node.attr[0].low, node.attr[0].high
        case Op.LOOKUP:
            return _of_atoms(node.attr.values() if isinstance(node.attr, dict) else node.attr)
        case Op.IF | Op.REQUIRE | Op.PICK if args[1:]:
            return _hull(args[1:])
        case Op.AGGREGATE if node.attr is not Reduction.SUM:
            return _hull(args[1:3])
        case Op.ADD | Op.SUB | Op.MUL if all(abs(end) < inf for arg in args for end in arg):
            corners = [_ARITHMETIC[node.op](*pair) for pair in product(*args)]
            return min(corners), max(corners)
        case Op.MOD if args[1] == (2, 2):
            return _BIT
        case Op.BIT_AND if any(map(_is_bit, args)):
            return _BIT
        case Op.BIT_OR | Op.BIT_XOR if all(map(_is_bit, args)):
            return _BIT
        case Op.SHIFT_RIGHT if args[0][0] >= 0 and 0 <= args[1][0] <= 256:
            return 0, args[0][1] // 2 ** args[1][0] if args[0][1] < inf else inf
        case op if op in _KEEPS_BITS:
            return _BIT if _is_bit(args[0]) else _ANY
    return _ANY
