"""Numbers that are written as text, and JSON that holds them. No integer passes through a float."""

import json
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from raspwire.compiler.errors import LimitError

INTEGER = r"[-+]?(?:0[xX][0-9a-fA-F_]+|0[bB][01_]+|0[oO][0-7_]+|[0-9]+(?:_[0-9]+)*)"
"""A pattern for what `read_integer` takes."""

DIGITS = 20_000
"""The longest number that a command reads or prints: a little more than the reference computes."""

_FLOAT_DIGITS = 15


def most_digits() -> int:
    """Python has a limit of its own, which only the command line raises."""
    return min(DIGITS, sys.get_int_max_str_digits() or DIGITS)


def too_many_digits() -> LimitError:
    return LimitError(
        f"a number is over the limit of {most_digits()} digits", "use smaller numbers"
    )


def read_integer(text: str) -> int:
    """As Python writes it, but a decimal may have zeros in front."""
    if len(text) < _FLOAT_DIGITS and text.isdigit():
        return int(text)
    digits = text.lstrip("+-").replace("_", "")
    if len(digits) > most_digits():
        raise too_many_digits()
    value = int(digits) if digits.isdigit() else int(f"{digits[:2]}0{digits[2:]}", 0)
    return -value if text.startswith("-") else value


def read_decimal(text: str | Decimal) -> float | Fraction:
    """The float, except for a whole number that no float holds, such as 1e30 or 2^53 + 1 and ".0".

    A float that was printed in full, such as 1.152921504606847e+18, is that float again.
    """
    nearest = float(text)
    if abs(nearest) < 1 << sys.float_info.mant_dig:
        return nearest
    if re.search(r"[eE]\+?0*[1-9][0-9]{5}", str(text)):
        raise too_many_digits()
    exact = Decimal(text)
    _, digits, exponent = exact.as_tuple()
    if max(exact.adjusted() + 1, len(digits)) > most_digits():
        raise too_many_digits()
    is_spelled_out = int(exponent) <= 0 or len(digits) <= _FLOAT_DIGITS
    value = Fraction(exact)
    return value if is_spelled_out and value.denominator == 1 and value != nearest else nearest


def read_json(text: str) -> Any:
    """Raises ValueError or RecursionError, as `json.loads` does."""
    try:
        return _DECODER.decode(text)
    except ValueError as error:
        if "integer string conversion" in str(error):
            raise too_many_digits() from None
        raise


class JsonObject(dict[str, Any]):
    """Raises ValueError for a second value of a name, which would hide the first."""

    def __init__(self, members: Iterable[tuple[str, Any]] = ()) -> None:
        for name, value in members:
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self:
            raise ValueError(f"the name {name!r:.40} is given twice")
        super().__setitem__(name, value)


_DECODER = json.JSONDecoder(parse_float=read_decimal, object_pairs_hook=JsonObject)
