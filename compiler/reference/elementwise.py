"""The operations that treat each position, or each pair, by itself."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, BeyondFloats
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.reference import arithmetic, integers
from raspwire.compiler.reference.columns import (
    FRACTION,
    INT,
    NOWHERE,
    ONE,
    Atoms,
    Bools,
    Column,
    Floats,
    Numbers,
    choose,
    choose_numbers,
    constant,
    is_numeric,
    non_numbers,
)
from raspwire.compiler.reference.integers import Array
from raspwire.compiler.reference.scalars import scalar_function

Result: TypeAlias = tuple[Column, Array]
"""The values, and where the operation failed. There the values are arbitrary."""

_NUMBERS_ONLY = {Op.SUB, Op.DIV, Op.MOD, Op.ROUND, Op.FLOOR, Op.FIXED, Op.EXP}
_ALSO_FOR_SYMBOLS = {Op.ADD, Op.MUL, Op.EQ, Op.LT, Op.LE, Op.TO_INT, Op.TO_FLOAT}
_COMPARISONS = {Op.EQ: np.equal, Op.LT: np.less, Op.LE: np.less_equal}
_ROUNDINGS = {Op.ROUND: "half_even", Op.FLOOR: "floor", Op.TO_INT: "zero"}


def apply(node: Node, operands: Sequence[Column]) -> Result:
    try:
        return _apply(node, operands)
    except LimitError as error:
        raise LimitError(error.message, error.remedy, node.location) from None


def anywhere(*failures: Array) -> Array:
    real = [failure for failure in failures if failure is not NOWHERE and failure.any()]
    return reduce(np.logical_or, real) if real else NOWHERE


def _apply(node: Node, operands: Sequence[Column]) -> Result:
    match node.op, operands:
        case Op.KEY, [a]:
            return a.rearranged(lambda array: array.swapaxes(1, 2)), NOWHERE
        case Op.TO_BOOL, [a]:
            return Bools(a.truth), NOWHERE
        case Op.NOT, [a]:
            return Bools(~a.truth), NOWHERE
        case Op.AND, [a, b]:
            return Bools(a.truth & b.truth), NOWHERE
        case Op.OR, [a, b]:
            return Bools(a.truth | b.truth), NOWHERE
        case Op.IF, [test, then, otherwise]:
            return choose(test.truth, then, otherwise), NOWHERE
        case Op.REQUIRE, [test, value]:
            return value, ~test.truth
        case Op.PICK, [index, *options]:
            return _pick(index, options)
        case Op.ARGMAX, _:
            return _argmax([x.numbers for x in operands]), anywhere(*map(non_numbers, operands))
        case Op.DOT, _ if all(map(is_numeric, operands)):
            weights = (constant(weight).numbers for weight in node.attr.atoms)
            terms = map(arithmetic.multiply, (x.numbers for x in operands), weights)
            return reduce(arithmetic.add, terms), NOWHERE
    if node.op in _NUMBERS_ONLY or (
        node.op in _ALSO_FOR_SYMBOLS and all(map(is_numeric, operands))
    ):
        column, failed = _calculate(node, operands)
        return column, anywhere(failed, *map(non_numbers, operands))
    if node.op in _COMPARISONS and (codes := _comparable_codes(node.op, operands)):
        return Bools(_COMPARISONS[node.op](*codes)), NOWHERE
    return _tabulate(scalar_function(node), operands)


def _calculate(node: Node, operands: Sequence[Column]) -> Result:
    if node.op is Op.FIXED:
        (operand,) = operands
        rounded, overflow = arithmetic.fixed(
            operand if isinstance(operand, Floats) else operand.numbers, node.attr
        )
        return rounded, NOWHERE if overflow is None else overflow
    a, b = operands[0].numbers, operands[-1].numbers
    match node.op:
        case Op.ADD:
            return arithmetic.add(a, b), NOWHERE
        case Op.SUB:
            return arithmetic.subtract(a, b), NOWHERE
        case Op.MUL:
            return arithmetic.multiply(a, b), NOWHERE
        case Op.DIV:
            return arithmetic.divide(a, b), ~b.truth
        case Op.MOD:
            return arithmetic.remainder(a, b), ~b.truth
        case Op.EXP:
            return arithmetic.exponential(a)
        case Op.TO_FLOAT:
            return Numbers(a.numerator, a.denominator, FRACTION), NOWHERE
        case Op.EQ | Op.LT | Op.LE:
            return Bools(_COMPARISONS[node.op](*arithmetic.comparable(a, b))), NOWHERE
    return arithmetic.whole(a, _ROUNDINGS[node.op]), NOWHERE


def _comparable_codes(op: Op, operands: Sequence[Column]) -> list[Array] | None:
    """Integers that compare as the operands do, unless a comparison might fail."""
    sides = [operand.symbols for operand in operands]
    atoms = list(dict.fromkeys(atom for side in sides for atom in side.table))
    if op is not Op.EQ:
        if not all(isinstance(atom, str) for atom in atoms):
            return None
        atoms.sort(key=str)
    rank = {atom: place for place, atom in enumerate(atoms)}
    return [np.array([rank[atom] for atom in side.table])[side.codes] for side in sides]


def _pick(index: Column, options: Sequence[Column]) -> Result:
    numbers = index.numbers
    place = arithmetic.whole(numbers, "floor").numerator
    failed = anywhere(
        non_numbers(index), numbers.kind == FRACTION, place < 0, place >= len(options)
    )
    if not options:
        return index, failed
    used, places = integers.distinct(np.where(failed, 0, place).astype(np.int64))
    candidates = [options[option] for option in used]
    if all(isinstance(option, Numbers) and _is_uniform(option) for option in candidates):
        return Atoms.of(places, [option.symbols.table[0] for option in candidates]), failed
    picked = candidates[0]
    for number, option in enumerate(candidates[1:], 1):
        picked = choose(places == number, option, picked)
    return picked, failed


def _argmax(scores: Sequence[Numbers]) -> Numbers:
    best, place = scores[0], integers.single(0)
    for at, score in enumerate(scores[1:], 1):
        is_better = np.less(*arithmetic.comparable(best, score))
        best, place = choose_numbers(is_better, score, best), np.where(is_better, at, place)
    return Numbers(place, ONE, INT)


def _is_uniform(column: Numbers) -> bool:
    return column.numerator.size == column.denominator.size == column.kind.size == 1


def _tabulate(function: Callable[..., Atom], operands: Sequence[Column]) -> Result:
    """Calls `function` once for each combination of operands that occurs."""
    sides = [operand.symbols for operand in operands]
    codes, places = integers.distinct_rows([integers.single(0), *(side.codes for side in sides)])
    arguments = [
        [side.table[code] for code in part.tolist()]
        for side, part in zip(sides, codes[1:], strict=True)
    ]
    results: list[Atom] = []
    failed = np.zeros(len(codes[0]), bool)
    for row, atoms in enumerate(zip(*arguments, strict=True) if sides else [()]):
        try:
            results.append(function(*atoms))
        except Exception as error:  # A user's function may raise anything.
            if isinstance(error, LimitError) and not isinstance(error, BeyondFloats):
                raise
            results.append(0)
            failed[row] = True
    return Atoms.of(places, results), failed[places] if failed.any() else NOWHERE
