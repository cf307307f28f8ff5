"""Tabulation: any function of a few small values, and the conversions to and from tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from math import lcm, prod

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.constants import Undefined
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.semantics import span
from raspwire.compiler.ir.tables import tabulated
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import ABSENT, AtomTable, Coded, Move, Number, constant

_COMPOSED_ENTRIES = 1024
"""Up to this size, a table over several words is kept whole rather than built in stages."""
_ENTRIES_PER_MATCH = 16
"""A table with more entries than this for each one that matters gives way to comparators."""


class Impossible(Exception):
    """No legal frame gives this combination of operands."""


def over(axis: Word, first: int, atoms: Sequence[Atom]) -> Coded:
    """`atoms[axis - first]`."""
    table = AtomTable()
    codes = [
        table.code(atoms[at - first]) if 0 <= at - first < len(atoms) else ABSENT
        for at in span(axis)
    ]
    return _tidied((axis,), np.array(codes, dtype=np.intp), table.atoms)


def one_of(b: Builder, matches: Sequence[Word], atoms: Sequence[Atom]) -> Coded:
    """The atom whose bit is set, where just one is."""
    code = b.linear((match, at) for at, match in enumerate(matches))
    return over(b.seal(b.assume(code, 0, max(len(atoms) - 1, 0))), 0, atoms)


def keyed(b: Builder, word: Word, atoms: Mapping[int, Atom]) -> Coded:
    """`atoms[word]`, and unspecified where there is none."""
    keys = sorted(atoms)
    axis = b.assume(word, keys[0], keys[-1])
    places = [key - axis.low for key in keys]
    for width in range((len(keys) - 1).bit_length(), axis.size.bit_length() - 1):
        if len({key % (1 << width) for key in keys}) == len(keys):  # the low bits tell them apart
            axis = b.bits(word, 0, width)
            places = [key % (1 << width) - axis.low for key in keys]
            break
    if axis.size > min(_ENTRIES_PER_MATCH * len(keys), 2 * limits.TABLE_ENTRIES):
        return one_of(b, [b.equal(word, key) for key in keys], [atoms[key] for key in keys])
    table, codes = AtomTable(), np.full(axis.size, ABSENT, dtype=np.intp)
    for key, place in zip(keys, places, strict=True):
        if 0 <= place < axis.size:
            codes[place] = table.code(atoms[key])
    return _tidied((axis,), codes, table.atoms)


def _tidied(axes: Sequence[Word], codes: NDArray[np.intp], atoms: Sequence[Atom]) -> Coded:
    """With no unused atom and no constant axis."""
    used = np.unique(codes[codes != ABSENT])
    if len(used) <= 1:
        return constant(atoms[used[0]] if len(used) else atoms[0] if atoms else 0)
    varying = tuple(axis for axis in axes if not axis.is_const)
    renumbered = np.where(codes == ABSENT, ABSENT, np.searchsorted(used, codes))
    shape = [axis.size for axis in varying]
    return Coded(varying, renumbered.reshape(shape), tuple(atoms[code] for code in used))


def word_of(b: Builder, x: Coded, function: Callable[[Atom], int | None]) -> Word:
    """The hardware for `function` of `x`, which gives None where the result does not matter."""
    results = np.array([*map(function, x.atoms), None], dtype=object)
    return tabulated(b, x.axes, np.asarray(results[x.codes], dtype=object))


def compacted(b: Builder, x: Coded) -> Coded:
    """Over one word with no more values than it needs."""
    if x.codes.size < 2 * len(x.atoms) and len(x.axes) <= 1:
        return x
    table = AtomTable(x.atoms)
    return over(word_of(b, x, table.code), 0, x.atoms)


def moved(b: Builder, x: Coded, move: Move, *, keep_axes: bool = False) -> Coded:
    x = x if keep_axes else compacted(b, x)
    axes = [b.assume(move(axis), axis.low, axis.high) for axis in x.axes]
    distinct = list(dict.fromkeys(axes))
    return _tidied(distinct, _spread(x, axes, distinct), x.atoms)


def _spread(x: Coded, own: Sequence[Word], axes: Sequence[Word]) -> NDArray[np.intp]:
    """The codes of `x` over `axes`, among which `own` stand for its axes."""
    grid = dict(zip(axes, np.ix_(*(range(axis.size) for axis in axes)), strict=True))
    at = tuple(grid[new] + (new.low - old.low) for new, old in zip(own, x.axes, strict=True))
    return np.broadcast_to(x.codes[at], [axis.size for axis in axes])


def entries(operands: Sequence[Coded]) -> int:
    return prod(axis.size for axis in {axis for x in operands for axis in x.axes})


def tabulate(ctx: Context, function: Callable[..., Atom], operands: Sequence[Coded]) -> Coded:
    """Calls `function` once for each combination of atoms, and checks where it is undefined."""
    b = ctx.b
    if entries(operands) > max(_COMPOSED_ENTRIES, *(x.codes.size for x in operands)):
        smaller = [compacted(b, x) for x in operands]
        operands = min(operands, smaller, key=entries)
    if (size := entries(operands)) > limits.TABLE_ENTRIES:
        raise _too_many(b, size)
    axes = list(dict.fromkeys(axis for x in operands for axis in x.axes))
    columns = np.stack([_spread(x, x.axes, axes).ravel() for x in operands], axis=1)
    combinations, inverse = np.unique(columns, axis=0, return_inverse=True)
    table, codes, failures, reason = AtomTable(), [], [], None
    for combination in combinations.tolist():
        code, failed = ABSENT, None
        try:
            if ABSENT not in combination:
                atoms = [x.atoms[at] for x, at in zip(operands, combination, strict=True)]
                code, failed = table.code(function(*atoms)), 0
        except Undefined as error:
            failed, reason = 1, reason or str(error)
        except Impossible:
            pass
        codes.append(code)
        failures.append(failed)
    shape = [axis.size for axis in axes]
    if reason is not None:
        where = np.array(failures, dtype=object)[inverse].reshape(shape)
        ctx.fail(tabulated(b, axes, where), reason)
    return _tidied(axes, np.array(codes, dtype=np.intp)[inverse].reshape(shape), table.atoms)


def _too_many(b: Builder, size: int) -> LimitError:
    return LimitError(
        f"this needs a table of {size:,} entries, over the limit of {limits.TABLE_ENTRIES:,}",
        "give it fewer values to look at: round or clamp the operands, use a smaller --vocab or"
        " --max-len, or write it with + - * / and comparisons, which need no table",
        b.origin.location,
    )


def _from_word(ctx: Context, word: Word) -> Coded:
    b = ctx.b
    if word.samples is not None and word.source.size <= word.size:
        factor, core, offset, values = 1, word.source, 0, list(word.samples)
    else:
        factor, core, offset = b.affine(word)
        values = None
    possible = ctx.value_sets.of(core)
    if (
        values is None
        and possible
        and core.size > max(_COMPOSED_ENTRIES, _ENTRIES_PER_MATCH * len(possible))
    ):
        listed = sorted(possible)
        matches = [b.equal(core, value) for value in listed]
        return one_of(b, matches, [factor * value + offset for value in listed])
    if core.size > limits.TABLE_ENTRIES:
        raise _too_many(b, core.size)
    values = values or list(factor * span(core) + offset)
    table = AtomTable()
    codes = [
        table.code(value)
        if word.low <= value <= word.high and (possible is None or at in possible)
        else ABSENT
        for at, value in enumerate(values, core.low)
    ]
    return _tidied((core,), np.array(codes, dtype=np.intp), table.atoms)


def from_number(ctx: Context, x: Number) -> Coded:
    def atom(numerator: int, is_float: int, is_bool: int, *factors: int) -> Atom:
        value = Fraction(numerator, x.unit * prod(factors))
        if not x.low <= value <= x.high or not (is_float or value.denominator == 1):
            raise Impossible
        return value if is_float else bool(value) if is_bool else int(value)

    words = [x.numerator, x.is_float, x.is_bool, *x.factors]
    return tabulate(ctx, atom, [_from_word(ctx, word) for word in words])


def common_unit(x: Coded, most_bits: int) -> int | None:
    unit = 1
    for atom in x.atoms:
        unit = lcm(unit, atom.denominator) if isinstance(atom, Fraction) else unit
        if unit.bit_length() > most_bits:
            return None
    return unit


def to_number(b: Builder, x: Coded) -> Number:
    """Unspecified where `x` holds something else."""

    def word(function: Callable[[int | Fraction], int]) -> Word:
        return word_of(b, x, lambda a: function(a) if isinstance(a, int | Fraction) else None)

    values = [Fraction(atom) for atom in x.atoms if isinstance(atom, int | Fraction)]
    widest = max(value.denominator for value in values).bit_length()
    if unit := common_unit(x, 2 * widest + 8):
        top, factors = word(lambda value: int(value * unit)), []
    else:
        below = word(lambda value: value.denominator)
        top, factors = word(lambda value: value.numerator), [b.assume(below, 1, below.high)]
    is_float = word(lambda value: int(isinstance(value, Fraction)))
    number = numbers.ratio(b, top, unit or 1, tuple(factors), is_float, (min(values), max(values)))
    return replace(number, is_bool=word(lambda value: int(isinstance(value, bool))))


def symbols_of(x: Coded) -> Coded:
    """Unspecified where `x` holds a number."""
    is_symbol = np.array([*(not isinstance(atom, int | Fraction) for atom in x.atoms), False])
    return _tidied(x.axes, np.where(is_symbol[x.codes], x.codes, ABSENT), x.atoms)


def choose(b: Builder, test: Word, x: Coded, y: Coded) -> Coded:
    """A multiplexer, not a table over `test`: the axes of the other side may be out of range."""
    larger, smaller = sorted((x, y), key=lambda z: -len(z.atoms))
    table = AtomTable([*larger.atoms, *smaller.atoms])
    return over(b.mux(test, word_of(b, x, table.code), word_of(b, y, table.code)), 0, table.atoms)
