"""Atoms: the values that one position can hold."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from raspwire.compiler.errors import LimitError

Atom: TypeAlias = bool | int | Fraction | str | tuple["Atom", ...] | None
"""A `Fraction` stands wherever Python would have a float, so `Fraction(1)` is 1.0, not 1."""

SHARED_HASHES = 256
"""The most keys of one table that may have the same hash: each costs a look at all the others."""


class BeyondFloats(LimitError, OverflowError):
    """Inside an operation it is a failure, as in Python. As a result, it is refused."""


def is_number(atom: Atom) -> bool:
    return isinstance(atom, int | Fraction)


def from_float(value: float) -> Fraction:
    """A short fraction that rounds to `value`: 0.1 is 1/10, and 1/3 is a third.

    Different floats give different fractions, in the same order. Raises ValueError unless finite.
    """
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    exact = Fraction(value)
    if exact.denominator <= 1 << 32:
        return exact
    for bound in (10**3, 10**7):
        short = exact.limit_denominator(bound)
        # Some fraction lies this near by chance, unless it is far shorter than the float.
        is_meant = 10**7 % short.denominator == 0 or short.denominator**2 * math.ulp(value) < 2**-16
        if is_meant and float(short) == value:
            return short
    return exact


def from_python(value: object) -> Atom:
    """The atom for a Python or NumPy value. Raises ValueError if there is none."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | Fraction | str):
        return value
    if isinstance(value, float):
        return from_float(value)
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(from_python(item) for item in value)
    raise ValueError(f"a {type(value).__name__} is not a number, string, tuple or None")


def to_python(atom: Atom) -> Any:
    """What a Python function is given, and what JSON shows.

    A fraction becomes a float, unless it is a whole number that no float holds.
    """
    if isinstance(atom, tuple):
        return tuple(to_python(item) for item in atom)
    if not isinstance(atom, Fraction):
        return atom
    try:
        nearest = float(atom)
    except OverflowError:
        if atom.denominator == 1:
            return atom.numerator
        raise BeyondFloats(
            "a fraction is over the limit of 1024 bits that a float can show",
            "make it an integer with round or floor",
        ) from None
    return atom.numerator if atom.denominator == 1 and nearest != atom.numerator else nearest


def identity(atom: Atom) -> Hashable:
    """A key that tells 1, 1.0 and True apart, and that no choice of atoms makes slow."""
    if isinstance(atom, tuple):
        return tuple(map(identity, atom))
    if isinstance(atom, Fraction):
        return "Fraction", hex(atom.numerator), hex(atom.denominator)
    if isinstance(atom, int) and atom.bit_length() > 60:
        return hex(atom)  # Longer integers can be made to share one hash.
    return type(atom).__name__, atom


def check_hashes(keys: Iterable[Atom]) -> None:
    """Python gives the same hash to all numbers that differ by a multiple of 2^61 - 1."""
    alike: dict[int, list[Atom]] = defaultdict(list)
    for key in keys:
        if key not in (others := alike[hash(key)]):
            others.append(key)
            if len(others) > SHARED_HASHES:
                raise LimitError(
                    f"a table is over the limit of {SHARED_HASHES} keys with the same hash",
                    "avoid keys that differ by multiples of 2^61 - 1: divide them by it",
                )
