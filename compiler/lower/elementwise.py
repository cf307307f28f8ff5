"""Lowers the operations that act on each position, or each pair, by itself."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import prod
from typing import Any

from raspwire.compiler import limits
from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom, is_number
from raspwire.compiler.graph.nodes import BITWISE, Coefficients, Format, Op
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import coded, kinds, numbers, numerals
from raspwire.compiler.lower.bitwise import lower_bitwise
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Coded, Mixed, Number, Numeral, Row, Value, constant

COMPARISONS = {Op.EQ: (0, 0), Op.LT: (None, -1), Op.LE: (None, 0)}
"""The range of left - right in which each holds."""
_SMALL_UNIT_BITS = 10
_LARGEST_TABULATED_BASE = 4096
_LARGEST_TABULATED_INDEX = 1024
_ENTRIES_PER_COMPARATOR = 64
_LUT_ENTRIES = 16


def lower_elementwise(ctx: Context, op: Op, attr: Any, operands: Sequence[Value]) -> Value:
    """The `attr` of an EQ is set to compare by the same words as LT and LE would."""
    b = ctx.b
    match op:
        case Op.AND | Op.OR:
            join = b.all if op is Op.AND else b.any
            return numbers.boolean(b, join([kinds.truth(b, x) for x in operands]))
        case Op.NOT:
            return numbers.boolean(b, b.not_(kinds.truth(b, operands[0])))
        case Op.TO_BOOL:
            return numbers.boolean(b, kinds.truth(b, operands[0]))
        case Op.IF:
            return kinds.choose(ctx, kinds.truth(b, operands[0]), operands[1], operands[2])
        case Op.REQUIRE:
            return _require(ctx, kinds.truth(b, operands[0]), operands[1], "a requirement fails")
        case Op.PACK:
            return Row(tuple(operands))
        case Op.PICK:
            return _pick(ctx, operands[0], operands[1:])
        case Op.DOT:
            return _dot(ctx, attr, operands)
        case Op.ARGMAX:
            return _argmax(ctx, operands)
    result = None
    for case in product(*(_cases(ctx, x) for x in operands)):
        applies = b.all(test for test, _ in case)
        with ctx.case(applies):
            value = _apply(ctx, op, attr, [x for _, x in case])
        result = value if result is None else kinds.choose(ctx, applies, value, result)
    assert result is not None
    return result


def _cases(ctx: Context, x: Value) -> list[tuple[Word, Number | Coded | Numeral]]:
    if isinstance(x, Mixed):
        return [(x.is_symbol, x.symbol), (ctx.b.not_(x.is_symbol), x.number)]
    return [(ctx.b.true, kinds.as_coded(ctx, x) if isinstance(x, Row) else x)]


def _apply(ctx: Context, op: Op, attr: Any, given: list[Number | Coded | Numeral]) -> Value:
    if op is Op.EQ and not attr:
        for x, y in (given, given[::-1]):
            if isinstance(x, Numeral):
                return numbers.boolean(ctx.b, _equals_numeral(ctx, x, y))
    operands = [numerals.as_table(ctx.b, x) if isinstance(x, Numeral) else x for x in given]
    if op is Op.LOOKUP and isinstance(operands[0], Number):
        operands = [_as_key(ctx, operands[0], attr)]
    tables = [x for x in operands if isinstance(x, Coded)]
    # A function of one table is just another table, and costs nothing yet.
    composes = len(tables) == len(operands) and any(
        coded.entries(tables) == x.codes.size for x in tables
    )
    if not composes or (op in BITWISE and any(x.codes.size > _LUT_ENTRIES for x in tables)):
        if op in COMPARISONS and (compared := _by_place(ctx, op, attr, operands)):
            return compared
        if all(x.is_numeric for x in tables):
            plain = [coded.to_number(ctx.b, x) if isinstance(x, Coded) else x for x in operands]
            if result := _arithmetic(ctx, op, attr, plain):
                return result
        elif op not in (Op.MUL, Op.CALL) and not any(x.has_numbers for x in tables):
            # Against a string or None, it makes no difference which number it is.
            operands = [x if isinstance(x, Coded) else constant(1) for x in operands]
    return coded.tabulate(
        ctx,
        lambda *atoms: constants.apply(op, attr, atoms),
        [kinds.as_coded(ctx, x) for x in operands],
    )


def _equals_numeral(ctx: Context, x: Numeral, y: Number | Coded | Numeral) -> Word:
    b = ctx.b
    if not isinstance(y, Number):
        return numerals.equal(b, x, y)
    if (number := kinds.number_part(b, x)) is None:
        return b.false
    return b.all([b.not_(kinds.is_symbol(b, x)), b.equal(numbers.difference(ctx, number, y), 0)])


def _as_key(ctx: Context, x: Number, table: Sequence[Atom] | dict[Atom, Atom]) -> Number | Coded:
    """A number with far more values than `table` has entries, cut down to those entries."""
    b = ctx.b
    values = prod(word.size for word in (x.numerator, *x.factors))
    comparators = len(table) if isinstance(table, dict) else 2
    worth_tabulating = min(comparators * _ENTRIES_PER_COMPARATOR, limits.TABLE_ENTRIES)
    if values <= max(worth_tabulating, _LARGEST_TABULATED_INDEX):
        return x
    if isinstance(table, dict):
        keys = [key for key in table if is_number(key)]
        gaps = [numbers.difference(ctx, x, coded.to_number(b, constant(key))) for key in keys]
        matches = [b.equal(gap, 0) for gap in gaps]
        ctx.fail(b.not_(b.any(matches)), "a look-up finds no entry")
        return coded.one_of(b, matches, keys)
    at, places = numbers.floored(b, x), range(-len(table), len(table))
    outside = b.not_(b.between(at, places.start, places.stop - 1))
    ctx.fail(b.any([x.is_float, outside]), "an index is not an integer in range")
    return coded.over(b.assume(at, places.start, max(places, default=0)), places.start, places)


def _by_place(ctx: Context, op: Op, attr: Any, operands: list[Number | Coded]) -> Number | None:
    """Compares two tables by the places of their atoms in one list, sorted if order matters."""
    b = ctx.b
    x, y = operands
    if not isinstance(x, Coded) or not isinstance(y, Coded):
        return None
    if all(z.is_numeric and coded.common_unit(z, _SMALL_UNIT_BITS) for z in (x, y)):
        return None
    larger, smaller = sorted((x, y), key=lambda z: -len(z.atoms))
    atoms: list[Any] = list(dict.fromkeys([*larger.atoms, *smaller.atoms]))
    orders_strings = (op is not Op.EQ or attr) and all(isinstance(atom, str) for atom in atoms)
    if orders_strings or (x.is_numeric and y.is_numeric):
        atoms.sort()
    elif op is not Op.EQ:
        return None
    places: dict[Atom, int] = {atom: at for at, atom in enumerate(atoms)}
    left, right = (coded.word_of(b, z, places.get) for z in (x, y))
    return numbers.boolean(b, b.between(b.sub(left, right), *COMPARISONS[op]))


def _arithmetic(ctx: Context, op: Op, attr: Any, operands: list[Number]) -> Number | None:
    """None for what only a table can do."""
    b = ctx.b
    x, y = operands[0], operands[-1]
    match op:
        case Op.ADD:
            return numbers.add(ctx, x, y)
        case Op.SUB:
            return numbers.subtract(ctx, x, y)
        case Op.MUL:
            return numbers.multiply(ctx, x, y)
        case Op.DIV:
            return numbers.divide(ctx, x, y)
        case Op.MOD:
            return numbers.modulo(ctx, x, y)
        case Op.POW if y.low == y.high and y.low.denominator == 1 and _power_fits(x, y.low):
            result = numbers.power(ctx, x, int(y.low))
            return replace(result, is_float=b.any([result.is_float, y.is_float]))
        case Op.EQ | Op.LT | Op.LE:
            return numbers.boolean(b, b.between(numbers.difference(ctx, x, y), *COMPARISONS[op]))
        case Op.ROUND:
            return _whole(ctx, numbers.rounded(b, x, halves_to_even=True), x)
        case Op.FLOOR:
            return _whole(ctx, numbers.floored(b, x), x)
        case Op.TO_INT:
            return _whole(ctx, numbers.truncated(b, x), x)
        case Op.TO_FLOAT:
            return replace(x, is_float=b.true, is_bool=b.false)
        case Op.FIXED:
            return _fixed(ctx, x, attr)
        case _ if op in BITWISE:
            return lower_bitwise(ctx, op, x, y)
    return None


def _power_fits(x: Number, exponent: Fraction) -> bool:
    """If not, a table of a small base may still shrink to nothing, as under a modulus."""
    is_small = x.numerator.size <= _LARGEST_TABULATED_BASE and not x.factors
    return not is_small or x.numerator.width * abs(exponent) <= limits.WORD_BITS


def _whole(ctx: Context, word: Word, near: Number) -> Number:
    within = Fraction(near.low // 1), -Fraction(-near.high // 1)
    return numbers.ratio(ctx.b, word, 1, (), ctx.b.false, within)


def _fixed(ctx: Context, x: Number, grid: Format) -> Number:
    b = ctx.b
    steps = Fraction(2) ** grid.frac_bits
    scaled = numbers.multiply(ctx, x, coded.to_number(b, constant(steps)))
    if grid.rounding == "floor":
        word = numbers.floored(b, scaled)
    else:
        word = numbers.rounded(b, scaled, halves_to_even=grid.rounding == "half_even")
    if grid.bits is not None:
        low, high = -(1 << grid.bits - 1), (1 << grid.bits - 1) - 1
        fits = b.between(b.div(word, 1 << grid.bits - 1), -1, 0)
        ctx.fail(b.not_(fits), f"a value does not fit in {grid.bits} bits")
        word = b.assume(word, low, high)
    return numbers.ratio(b, b.scale(word, steps.denominator), steps.numerator, (), b.true)


def _require(ctx: Context, test: Word, x: Value, reason: str) -> Value:
    b = ctx.b
    ctx.fail(b.not_(test), reason)
    if not isinstance(x, Number) or x.factors:
        return x
    low, high = b.given(x.numerator, test)
    numerator = b.assume(x.numerator, low, max(low, high))
    result = numbers.ratio(b, numerator, x.unit, (), x.is_float, (x.low, x.high))
    return replace(result, is_bool=x.is_bool)


def _pick(ctx: Context, index: Value, options: Sequence[Value]) -> Value:
    b = ctx.b
    number = kinds.number_part(b, index) or numbers.integer(b, b.false)
    at = numbers.floored(b, number)
    inside = b.between(at, 0, len(options) - 1)
    wrong = b.any([kinds.is_symbol(b, index), number.is_float, b.not_(inside)])
    ctx.fail(wrong, "an index is not an integer in range")
    level, place = list(options), 0
    while len(level) > 1:
        odd = b.bits(at, place, 1)
        pairs = [
            kinds.choose(ctx, odd, y, x) for x, y in zip(level[::2], level[1::2], strict=False)
        ]
        level, place = pairs + level[2 * len(pairs) :], place + 1
    return level[0]


def _dot(ctx: Context, weights: Coefficients, operands: Sequence[Value]) -> Value:
    """As a tree, like any long sum that was spelled out."""

    def total(terms: Sequence[Value]) -> Value:
        if len(terms) == 1:
            return terms[0]
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        return lower_elementwise(ctx, Op.ADD, None, list(map(total, halves)))

    pairs = zip(operands, map(constant, weights.atoms), strict=True)
    return total([lower_elementwise(ctx, Op.MUL, None, pair) for pair in pairs])


def _argmax(ctx: Context, scores: Sequence[Value]) -> Value:
    b = ctx.b
    ctx.fail(b.any(kinds.is_symbol(b, score) for score in scores), "a score is no number")

    def best(first: int, count: int) -> tuple[Number, Word]:
        if count == 1:
            return kinds.number_part(b, scores[first]) or numbers.integer(b, b.false), b.const(
                first
            )
        half = 1 << (count - 1).bit_length() - 1
        (left, left_at), (right, right_at) = best(first, half), best(first + half, count - half)
        is_right = b.less(numbers.difference(ctx, left, right), 0)
        return numbers.choose(ctx, is_right, right, left), b.mux(is_right, right_at, left_at)

    return numbers.integer(b, best(0, len(scores))[1])
