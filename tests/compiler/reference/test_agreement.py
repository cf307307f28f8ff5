"""The reference against one position at a time, by the scalar semantics that lowering uses."""

import random
from fractions import Fraction

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph import constants
from raspwire.compiler.graph.nodes import BITWISE, Coefficients, Format, Node, Op, Reduction
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import batch, evaluate
from support.sops import typed

ARITY = (
    dict.fromkeys([Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.POW, Op.EQ, Op.LT, Op.LE], 2)
    | dict.fromkeys([Op.AND, Op.OR, Op.REQUIRE, Op.CALL, Op.PACK], 2)
    | dict.fromkeys([Op.ROUND, Op.FLOOR, Op.TO_STR, Op.TO_INT, Op.TO_FLOAT, Op.TO_BOOL], 1)
    | dict.fromkeys([Op.NOT, Op.LOOKUP, Op.FIXED, Op.EXP], 1)
    | dict.fromkeys(sorted(BITWISE, key=lambda op: op.name), 2)
    | {Op.IF: 3, Op.PICK: 4, Op.DOT: 3, Op.ARGMAX: 3}
)
FORMATS = [
    Format(frac_bits, bits, rounding)
    for frac_bits in (-1, 0, 1, 12, 31, 40)
    for bits in (None, 4, 16, 51, 70)
    for rounding in ("half_up", "half_even", "floor")
]
ATTRS = {
    Op.LOOKUP: [(5, "x", Fraction(1, 2)), "abc", {1: True, "a": 2, None: 3, Fraction(1, 2): "h"}],
    Op.CALL: [max, divmod, lambda a, b: a / b, lambda a, b: f"{a}{b}"],
    Op.FIXED: FORMATS,
    Op.DOT: [Coefficients.of([2, -1, 1]), Coefficients.of([Fraction(1, 4), 3, -(2**62)])],
}
EDGES = [
    sign * 2**bits + step for bits in (31, 53, 61, 62, 63) for sign in (1, -1) for step in (-1, 0)
]

integers = st.integers(-4, 4) | st.sampled_from(EDGES) | st.integers(-(2**70), 2**70)
fractions = st.builds(Fraction, integers, st.integers(1, 4) | integers.filter(bool))
numbers = st.booleans() | integers | fractions
others = st.sampled_from(["", "a", "b", "-3", "1.5", "nan", None, (), (1,), (True,), (1, "a")])
FAILED = object()


def test_every_elementwise_operation_is_covered():
    sources = {Op.TOKEN, Op.INDEX, Op.LENGTH, Op.CONST, Op.PARAMETER}
    assert set(Op) - set(ARITY) == sources | {
        Op.KEY,
        Op.WIDTH,
        Op.AGGREGATE,
        Op.EMIT,
        Op.SCAN,
        Op.STATE,
    }


@pytest.mark.parametrize("op", ARITY, ids=lambda op: op.name)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_elementwise_operation_agrees_with_folding(op, data):
    attr = data.draw(st.sampled_from(ATTRS.get(op, [None])))
    atoms = data.draw(st.sampled_from([integers, fractions, numbers, numbers | others, others]))
    rows = data.draw(st.lists(st.tuples(*[atoms] * ARITY[op]), min_size=1, max_size=6))
    operands = [Node(Op.LOOKUP, Node(Op.TOKEN), attr=column) for column in zip(*rows, strict=True)]
    program = Program(Node(op, *operands, attr=attr), Problem(Vocabulary(range(len(rows))), 1))
    try:
        expected = [scalar(op, attr, row) for row in rows]
    except LimitError:
        assume(False)
    outcomes = evaluate(program, [[number] for number in range(len(rows))])
    assert typed([outcome.values for outcome in outcomes]) == typed(
        [None if atom is FAILED else [atom] for atom in expected]
    )


@pytest.mark.parametrize("grid", FORMATS, ids=str)
def test_rounding_an_exponential_agrees_with_folding(grid):
    powers = (*(Fraction(step, 8) for step in range(-90, 90, 3)), -800, 34, 36, 709, 710)
    for table in (powers, powers[:-4]):
        power = Node(Op.EXP, Node(Op.LOOKUP, Node(Op.TOKEN), attr=table))
        problem = Problem(Vocabulary(range(len(table))), 1)
        check(Program(Node(Op.FIXED, power, attr=grid), problem), [[n] for n in range(len(table))])


@pytest.mark.parametrize("elements", [1 << 17, 40, 7], ids=["whole", "frame tiles", "query tiles"])
def test_random_programs_agree_with_plain_loops(elements, monkeypatch):
    monkeypatch.setattr(batch, "ARRAY_ELEMENTS", elements)
    generator = random.Random(elements)
    passed = total = 0
    for _ in range(400):
        frames = [generator.choices(range(-2, 4), k=generator.choice([1, 4, 5])) for _ in range(8)]
        problem = Problem(Vocabulary(range(-2, 4)), 5)
        program = Program(random_sop(generator), problem, strict_kinds=generator.random() < 0.3)
        try:
            passed += check(program, frames)
        except LimitError:
            continue
        total += len(frames)
    assert total > 3000
    assert 0.3 < passed / total < 0.9


def check(program, frames):
    """Returns how many frames were not flagged."""
    expected = [plain_loops(program, frame) for frame in frames]
    assert typed([outcome.values for outcome in evaluate(program, frames)]) == typed(expected)
    return sum(row is not None for row in expected)


def random_sop(generator):
    token, index = Node(Op.TOKEN), Node(Op.INDEX)
    sops = [token, index, token, index, Node(Op.LENGTH), Node(Op.LT, token, index)]
    constants = [0, 3, True, Fraction(2, 3), 2**61 - 1, "a", None]
    sops += [Node(Op.CONST, attr=atom) for atom in generator.sample(constants, 2)]
    sops += [Node(Op.DIV, token, Node(Op.ADD, index, Node(Op.CONST, attr=1)))]
    sops += [Node(Op.LOOKUP, token, attr=generator.choice([(1, "b", True, 2), "abab"]))]
    common = [Op.ADD, Op.SUB, Op.MUL, Op.IF, Op.LE] * 4

    def sop():
        return generator.choice(sops[-2:] if generator.random() < 0.3 else sops)

    def elementwise(operand):
        op = generator.choice([*ARITY, *common])
        operands = [operand() for _ in range(ARITY[op])]
        return Node(op, *operands, attr=generator.choice(ATTRS.get(op, [None])))

    def side():
        return Node(Op.KEY, sop()) if generator.random() < 0.6 else sop()

    def pair():
        return Node(Op.KEY, sop()) if generator.random() < 0.6 else elementwise(side)

    for _ in range(generator.randint(1, 6)):
        selector = Node(generator.choice([Op.EQ, Op.LT, Op.LE, Op.OR]), side(), side())
        reduction = generator.choice([*Reduction, Reduction.MEAN, None])
        if generator.random() < 0.4:
            sops.append(elementwise(sop))
        elif reduction is None:
            sops.append(Node(Op.WIDTH, selector))
        else:
            score = [pair()] if reduction is Reduction.ARGMAX else []
            sops.append(Node(Op.AGGREGATE, selector, pair(), sop(), *score, attr=reduction))
    return sops[-1]


def scalar(op, attr, atoms):
    if any(atom is FAILED for atom in atoms):
        return FAILED
    try:
        return constants.apply(op, attr, atoms)
    except constants.Undefined:
        return FAILED


def plain_loops(program, frame):
    positions = range(len(frame))
    table = {}

    def at(node, query, key):
        return table[node][query][key if node.is_pair else 0]

    def value(node, query, key):
        if node.op in (Op.TOKEN, Op.INDEX, Op.LENGTH):
            return {Op.TOKEN: frame[query], Op.INDEX: query, Op.LENGTH: len(frame)}[node.op]
        if node.op is Op.KEY:
            return at(node.args[0], key, 0)
        if node.op in (Op.WIDTH, Op.AGGREGATE):
            rows = [[at(arg, query, other) for other in positions] for arg in node.args]
            return reduce_row(node.attr, program.strict_kinds, *rows)
        return scalar(node.op, node.attr, [at(arg, query, key) for arg in node.args])

    for node in program.nodes:
        keys = positions if node.is_pair else [0]
        table[node] = [[value(node, query, key) for key in keys] for query in positions]
        column = [row[0] for row in table[node]]
        kinds = {type(atom) for atom in column}
        is_mixed = program.strict_kinds and str in kinds and kinds & {bool, int, Fraction}
        if not node.is_pair and (is_mixed or FAILED in column):
            return None
    return column


def reduce_row(reduction, strict_kinds, selector, values=None, default=None, scores=None):
    if FAILED in selector:
        return FAILED
    keys = [key for key, selected in enumerate(selector) if selected]
    if reduction is None:
        return len(keys)
    if not keys:
        return default[0]
    chosen = [values[key] for key in keys]
    if FAILED in chosen:
        return FAILED
    if reduction is Reduction.LEFTMOST or (reduction is Reduction.MEAN and len(keys) == 1):
        return chosen[0]
    if reduction is Reduction.RIGHTMOST:
        return chosen[-1]
    if not all(isinstance((scores or values)[key], int | Fraction) for key in keys):
        return FAILED
    if reduction is Reduction.ARGMAX:
        return values[max(keys, key=scores.__getitem__)]
    if reduction is Reduction.MEAN:
        only_bools = all(isinstance(atom, bool) for atom in values)
        return FAILED if strict_kinds and only_bools else Fraction(sum(chosen), len(keys))
    kind = Fraction if any(isinstance(atom, Fraction) for atom in chosen) else int
    return kind({Reduction.SUM: sum, Reduction.MAX: max, Reduction.MIN: min}[reduction](chosen))
