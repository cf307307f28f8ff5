"""Joined strings, kept in their parts so that comparing them needs no table of every value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from raspwire.compiler import limits
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.keys import at_key
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import coded, numbers, numerals
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.elementwise import COMPARISONS, lower_elementwise
from raspwire.compiler.lower.values import Coded, Number, Numeral, Value

_LARGEST_TABULATED = 64
_MOST_PARTS = 64


@dataclass(frozen=True, eq=False)
class Joined:
    """A string, as the tables of strings from which it is put together."""

    parts: tuple[Coded, ...]

    def tabulated(self, ctx: Context) -> Value:
        parts: Sequence[Value] = self.parts
        return reduce(lambda x, y: lower_elementwise(ctx, Op.ADD, None, [x, y]), parts)


def without_a_table(
    b: Builder, op: Op, operands: Sequence[Value | Joined]
) -> Joined | Number | None:
    """None where the operation needs its operands as tables, or they are small enough."""
    if op not in (Op.ADD, Op.KEY, *COMPARISONS):
        return None
    if op is not Op.ADD and not any(isinstance(x, Joined) for x in operands):
        return None
    sides = [_parts(numerals.as_table(b, x) if isinstance(x, Numeral) else x) for x in operands]
    parts = [part for side in sides for part in side]
    if not all(sides) or len(parts) > _MOST_PARTS:
        return None
    if op is Op.ADD:
        return Joined(tuple(parts)) if coded.entries(parts) > _LARGEST_TABULATED else None
    if op is Op.KEY:
        return Joined(tuple(coded.moved(b, x, lambda word: at_key(b, word)) for x in parts))
    return _compared(b, op, *sides)


def _parts(x: Value | Joined) -> tuple[Coded, ...]:
    if isinstance(x, Coded) and all(isinstance(atom, str) for atom in x.atoms):
        return (x,)
    return x.parts if isinstance(x, Joined) else ()


def _compared(b: Builder, op: Op, left: Sequence[Coded], right: Sequence[Coded]) -> Number | None:
    letters = sorted({letter for x in (*left, *right) for atom in x.atoms for letter in str(atom)})
    digits = {letter: at for at, letter in enumerate(letters, 1)}
    bits = len(letters).bit_length()
    longest = [sum(_lengths(x)[-1] for x in side) for side in (left, right)]
    if bits * max(longest) >= limits.WORD_BITS:
        return None
    x, y = (
        b.scale(_spelled(b, side, digits, bits), 1 << bits * (max(longest) - length))
        for side, length in zip((left, right), longest, strict=True)
    )
    return numbers.boolean(b, b.between(b.sub(x, y), *COMPARISONS[op]))


def _lengths(x: Coded) -> list[int]:
    return sorted({len(str(atom)) for atom in x.atoms})


def _spelled(b: Builder, parts: Sequence[Coded], digits: dict[str, int], bits: int) -> Word:
    """A digit for each letter and then zeros, which orders numbers as the strings are ordered."""
    word, room = b.false, 0
    for part in reversed(parts):
        *shorter, longest = _lengths(part)
        own = {
            atom: sum(digits[c] << bits * (longest - at) for at, c in enumerate(str(atom), 1))
            for atom in part.atoms
        }
        rest = word
        for length in shorter:
            has_length = {atom: int(len(str(atom)) == length) for atom in part.atoms}
            closed_up = b.scale(word, 1 << bits * (longest - length))
            rest = b.mux(coded.word_of(b, part, has_length.get), closed_up, rest)
        word = b.linear([(coded.word_of(b, part, own.get), 1 << bits * room), (rest, 1)])
        room += longest
    return word
