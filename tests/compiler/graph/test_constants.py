import itertools
import math
from fractions import Fraction as F

import pytest

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.constants import Undefined, apply
from raspwire.compiler.graph.nodes import Format, Node, Op
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from support.rasp import outputs, typed


@pytest.mark.parametrize(
    ("op", "attr", "atoms", "result"),
    [
        (Op.ADD, None, [(1,), ("a",)], (1, "a")),
        (Op.MUL, None, ["", 10**30], ""),
        (Op.DIV, None, [True, 1], F(1)),
        (Op.POW, None, [2, F(2)], F(4)),
        (Op.POW, None, [-1, 10**40 + 1], -1),
        (Op.POW, None, [-1, -(10**40)], F(1)),
        (Op.POW, None, [F(1, 4), F(1, 2)], F(1, 2)),
        (Op.FLOOR, None, [F(-1, 2)], -1),
        (Op.TO_STR, None, [F(2)], "2.0"),
        (Op.TO_INT, None, [F(-17, 10)], -1),
        (Op.TO_FLOAT, None, ["0.1"], F(1, 10)),
        (Op.AND, None, [2, "a"], True),
        (Op.IF, None, [None, 1, "b"], "b"),
        (Op.LOOKUP, {1: "a"}, [F(1)], "a"),
        (Op.PICK, None, [True, "a", "b"], "b"),
        (Op.CALL, math.sqrt, [F(1, 100)], F(1, 10)),
        (Op.PACK, None, [1, None], (1, None)),
        (Op.FIXED, Format(1), [F(1, 4)], F(1, 2)),
        (Op.FIXED, Format(1, rounding="half_even"), [F(1, 4)], F(0)),
        (Op.FIXED, Format(1, 3, "floor"), [F(-7, 4)], F(-2)),
        (Op.EXP, None, [0], F(1)),
    ],
)
def test_values_and_their_types(op, attr, atoms, result):
    assert typed(apply(op, attr, atoms)) == typed(result)


@pytest.mark.parametrize(
    ("op", "attr", "atoms"),
    [
        (Op.MOD, None, ["%d", 1]),
        (Op.MUL, None, ["a", F(2)]),
        (Op.POW, None, [0, -(10**40)]),
        (Op.POW, None, [-8, F(1, 3)]),
        (Op.LT, None, [None, 1]),
        (Op.TO_FLOAT, None, ["inf"]),
        (Op.REQUIRE, None, [0, 1]),
        (Op.LOOKUP, (1, 2), [F(1)]),
        (Op.LOOKUP, "ab", [2]),
        (Op.PICK, None, [-1, "a"]),
        (Op.CALL, math.log, [0]),
        (Op.FIXED, Format(1, 3), [2]),
        (Op.EXP, None, [1000]),
    ],
)
def test_failures(op, attr, atoms):
    with pytest.raises(Undefined, match=r"\w"):
        apply(op, attr, atoms)


@pytest.mark.parametrize(
    ("op", "atoms"), [(Op.POW, [9, 9**9]), (Op.POW, [F(1, 2), 10**9]), (Op.MUL, ["a", 10**9])]
)
def test_absurd_sizes(op, atoms):
    with pytest.raises(LimitError):
        apply(op, None, atoms)


ATOMS = [False, True, 0, -3, 2, F(2), F(-5, 2), F(1, 3), "", "7", "0.123456789", None, (1, 2)]
UNARY = [Op.ROUND, Op.FLOOR, Op.TO_STR, Op.TO_INT, Op.TO_FLOAT, Op.TO_BOOL, Op.NOT, Op.EXP]
BINARY = [Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.POW, Op.EQ, Op.LT, Op.LE, Op.AND, Op.OR]


@pytest.mark.parametrize("op", UNARY + BINARY)
def test_folding_agrees_with_the_reference(op):
    for atoms in itertools.product(ATOMS, repeat=1 if op in UNARY else 2):
        node = Node(op, *(Node(Op.CONST, attr=atom) for atom in atoms))
        [values] = outputs(Program(node, Problem(Vocabulary.parse("a"), 1)), ["a"])
        try:
            folded = [apply(op, None, atoms)]
        except Undefined:
            folded = None
        assert typed(folded) == typed(values), atoms
