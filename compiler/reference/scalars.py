"""Operations on single atoms, for those operands and operations that arrays cannot take."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, from_float, from_python, to_python
from raspwire.compiler.graph.nodes import Node, Op

NUMBER_BITS = 1 << 16
"""The widest numerator or denominator that the reference computes."""

SEQUENCE_ITEMS = 1 << 20
"""The longest string or tuple that it builds."""


def scalar_function(node: Node) -> Callable[..., Atom]:
    """What `node` does to atoms. The function raises where the operation fails."""
    if node.op is Op.LOOKUP:
        return lambda index: node.attr[index]
    if node.op is Op.CALL:
        return lambda *atoms: from_python(node.attr(*map(to_python, atoms)))
    if node.op is Op.DOT:
        return lambda *atoms: reduce(_add, map(_multiply, atoms, node.attr.atoms))
    return _FUNCTIONS[node.op]


def check_bits(bits: int) -> None:
    if bits > NUMBER_BITS:
        raise LimitError(
            f"a number grows past the limit of {NUMBER_BITS} bits",
            "keep it small with %, round or a fixed-point cast",
        )


def _check_items(items: int) -> None:
    if items > SEQUENCE_ITEMS:
        raise LimitError(
            f"a string or tuple grows past the limit of {SEQUENCE_ITEMS} items",
            "join or repeat fewer of them",
        )


def _add(a: Any, b: Any) -> Any:
    total = a + b
    if isinstance(total, str | tuple):
        _check_items(len(total))
    return total


def _multiply(a: Any, b: Any) -> Any:
    for sequence, times in ((a, b), (b, a)):
        if isinstance(sequence, str | tuple) and isinstance(times, int):
            _check_items(len(sequence) * times)
    product = a * b
    if isinstance(product, int | Fraction):
        check_bits(_bits(product))
    return product


def _power(base: Atom, exponent: Atom) -> Atom:
    if not isinstance(base, int | Fraction) or not isinstance(exponent, int | Fraction):
        raise TypeError("only numbers have powers")
    if exponent.denominator != 1:
        if base < 0:
            raise ValueError("the power is not real")
        return from_float(float(base) ** float(exponent))
    check_bits((_bits(base) - 1) * abs(exponent.numerator))
    power = Fraction(base) ** exponent.numerator
    is_int = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return power.numerator if is_int else power


def _shift_left(number: Any, count: Any) -> Any:
    if number and isinstance(number, int) and isinstance(count, int):
        check_bits(number.bit_length() + count)
    return number << count


def _number(atom: Atom) -> int | Fraction:
    if not isinstance(atom, int | Fraction):
        raise TypeError("this is only for numbers")
    return atom


def _pick(index: Atom, *options: Atom) -> Atom:
    if not isinstance(index, int) or index < 0:
        raise IndexError("there is no such option")
    return options[index]


def _require(test: Atom, value: Atom) -> Atom:
    if not test:
        raise ValueError("the requirement does not hold")
    return value


def _bits(number: int | Fraction) -> int:
    return max(abs(number.numerator), number.denominator).bit_length()


def _to_float(atom: Any) -> Fraction:
    return from_float(float(atom)) if isinstance(atom, str) else Fraction(atom)


_FUNCTIONS: dict[Op, Callable[..., Atom]] = {
    Op.ADD: _add,
    Op.MUL: _multiply,
    Op.POW: _power,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.TO_STR: lambda atom: str(to_python(atom)),
    Op.TO_INT: int,
    Op.TO_FLOAT: _to_float,
    Op.PACK: lambda *atoms: atoms,
    Op.BIT_AND: lambda a, b: int(a & b),
    Op.BIT_OR: lambda a, b: int(a | b),
    Op.BIT_XOR: lambda a, b: int(a ^ b),
    Op.SHIFT_LEFT: _shift_left,
    Op.SHIFT_RIGHT: operator.rshift,
    # Arrays take the rest, except in a scan, where each position waits for the one before.
    Op.SUB: operator.sub,
    Op.DIV: lambda a, b: Fraction(_number(a), _number(b)),
    Op.MOD: lambda a, b: _number(a) % _number(b),
    Op.EQ: operator.eq,
    Op.ROUND: round,
    Op.FLOOR: math.floor,
    Op.TO_BOOL: bool,
    Op.AND: lambda a, b: bool(a and b),
    Op.OR: lambda a, b: bool(a or b),
    Op.NOT: operator.not_,
    Op.IF: lambda test, then, otherwise: then if test else otherwise,
    Op.REQUIRE: _require,
    Op.PICK: _pick,
    Op.ARGMAX: lambda *scores: scores.index(max(map(_number, scores))),
}
