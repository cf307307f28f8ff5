"""The meaning of each elementwise operation on single atoms, for folding and for tabulation."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, from_float, from_python, to_python
from raspwire.compiler.graph.nodes import Coefficients, Format, Op

NUMBER_BITS = 1 << 13
"""The most bits in a numerator or a denominator."""

SEQUENCE_ITEMS = 1 << 20
"""The most items that joining or repeating may put in a string or a tuple."""


class Undefined(Exception):
    """The operation fails on these operands."""


def apply(op: Op, attr: Any, atoms: Sequence[Atom]) -> Atom:
    """What a node with this `op` and `attr` gives where its operands hold `atoms`.

    Raises Undefined where the operation fails, and LimitError, with no location, where the result
    would be absurdly large.
    """
    try:
        result = _WITH_ATTR[op](attr, *atoms) if op in _WITH_ATTR else _PLAIN[op](*atoms)
    except ZeroDivisionError:
        raise Undefined("division by zero") from None
    except TypeError:
        operands = " and ".join(map(describe, atoms))
        raise Undefined(f"the operation does not apply to {operands}") from None
    except OverflowError:
        raise Undefined("a number is too large for a float") from None
    except ValueError as error:
        raise Undefined(str(error)) from None
    if isinstance(result, int | Fraction):
        check_bits(size_in_bits(result))
    return result


def describe(atom: Atom) -> str:
    """An atom as a message shows it."""
    if isinstance(atom, int | Fraction) and size_in_bits(atom) > 128:
        return "a very long number"
    text = f'"{atom}"' if isinstance(atom, str) else str(to_python(atom))
    return text if len(text) <= 40 else f"{text[:37]}..."


def size_in_bits(number: int | Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def check_bits(bits: int) -> None:
    if bits > NUMBER_BITS:
        raise LimitError(f"a number is over the limit of {NUMBER_BITS} bits", "use smaller numbers")


def _check_items(items: int) -> None:
    if items > SEQUENCE_ITEMS:
        raise LimitError(
            f"a string or vector is over the limit of {SEQUENCE_ITEMS} items",
            "join or repeat it fewer times",
        )


def _number(atom: Atom) -> int | Fraction:
    if not isinstance(atom, int | Fraction):
        raise TypeError
    return atom


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, str | tuple) and isinstance(right, str | tuple):
        _check_items(len(left) + len(right))
    return left + right


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if isinstance(items, str | tuple):
            if not isinstance(times, int):
                raise TypeError
            _check_items(len(items) * times)
            return items * min(max(times, 0), SEQUENCE_ITEMS)
    return left * right


def _power(left: Atom, right: Atom) -> Atom:
    base, exponent = _number(left), _number(right)
    if exponent.denominator != 1:
        if base < 0:
            raise Undefined("a fractional power of a negative number is not real")
        return from_float(float(base) ** float(exponent))
    whole = exponent.numerator
    check_bits((size_in_bits(base) - 1) * abs(whole))
    if abs(base) in (0, 1) and abs(whole) > 3:  # Only its sign and parity matter, however long.
        whole = (2 + whole % 2) * (1 if whole > 0 else -1)
    power = Fraction(base) ** whole
    stays_int = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return power.numerator if stays_int else power


def _shift_left(number: Any, count: Any) -> Any:
    if number and isinstance(number, int) and isinstance(count, int):
        check_bits(count)
    return number << count


def _to_float(atom: Atom) -> Atom:
    return from_float(float(atom)) if isinstance(atom, str) else Fraction(_number(atom))


def _require(test: Atom, value: Atom) -> Atom:
    if not test:
        raise Undefined("the requirement does not hold")
    return value


def _look_up(table: Any, key: Atom) -> Any:
    try:
        return table[key]
    except LookupError:
        raise Undefined(f"there is no entry {describe(key)}") from None
    except TypeError:
        raise Undefined(f"an index must be an int, not {describe(key)}") from None


def _pick(index: Atom, *options: Atom) -> Atom:
    if not isinstance(index, int) or not 0 <= index < len(options):
        raise Undefined(f"there is no option {describe(index)} among {len(options)}")
    return options[index]


def _dot(weights: Coefficients, *atoms: Atom) -> Any:
    return reduce(_add, map(_multiply, atoms, weights.atoms))


def _argmax(*atoms: Atom) -> Atom:
    return atoms.index(max(map(_number, atoms)))


def _call(function: Callable[..., object], *atoms: Atom) -> Atom:
    try:
        return from_python(function(*map(to_python, atoms)))
    except Exception as error:  # The function is the user's: whatever it raises is a failure.
        raise Undefined(f"{type(error).__name__}: {error}") from None


def _fix(grid: Format, atom: Atom) -> Atom:
    step = Fraction(2) ** -grid.frac_bits
    steps = _number(atom) / step
    if grid.rounding == "half_even":
        word = round(steps)
    else:
        word = math.floor(steps + Fraction(1, 2) if grid.rounding == "half_up" else steps)
    if grid.bits is not None and max(word, ~word).bit_length() >= grid.bits:
        raise Undefined(f"{describe(atom)} does not fit in {grid.bits} bits")
    return word * step


_PLAIN: dict[Op, Callable[..., Atom]] = {
    Op.ADD: _add,
    Op.SUB: operator.sub,
    Op.MUL: _multiply,
    Op.DIV: lambda left, right: Fraction(_number(left), _number(right)),
    Op.MOD: lambda left, right: _number(left) % _number(right),
    Op.POW: _power,
    Op.BIT_AND: lambda left, right: int(left & right),
    Op.BIT_OR: lambda left, right: int(left | right),
    Op.BIT_XOR: lambda left, right: int(left ^ right),
    Op.SHIFT_LEFT: _shift_left,
    Op.SHIFT_RIGHT: operator.rshift,
    Op.EQ: operator.eq,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.ROUND: lambda atom: round(_number(atom)),
    Op.FLOOR: lambda atom: math.floor(_number(atom)),
    Op.TO_STR: lambda atom: str(to_python(atom)),
    Op.TO_INT: lambda atom: int(atom) if isinstance(atom, str) else math.trunc(_number(atom)),
    Op.TO_FLOAT: _to_float,
    Op.TO_BOOL: bool,
    Op.AND: lambda *atoms: all(atoms),
    Op.OR: lambda *atoms: any(atoms),
    Op.NOT: operator.not_,
    Op.IF: lambda test, then, otherwise: then if test else otherwise,
    Op.REQUIRE: _require,
    Op.PICK: _pick,
    Op.ARGMAX: _argmax,
    Op.PACK: lambda *atoms: atoms,
    Op.EXP: lambda atom: from_float(math.exp(_number(atom))),
}
_WITH_ATTR: dict[Op, Callable[..., Atom]] = {
    Op.CONST: lambda atom: atom,
    Op.LOOKUP: _look_up,
    Op.CALL: _call,
    Op.DOT: _dot,
    Op.FIXED: _fix,
}
