"""Words as their bits in two's complement, so that bit operations are wiring and gates.

Each bit of a result is a word of its own. Parities are kept flat, so a function that is linear over
GF(2), such as the eight steps of a CRC, comes out as its matrix however it was spelled.
"""

from collections.abc import Sequence
from itertools import groupby

from raspwire.compiler.ir.builder import Builder, bare
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.traversal import post_order

_LAID_OUT = WordOp.LINEAR, WordOp.NARROW, WordOp.DIV, WordOp.REM, WordOp.MUX, WordOp.TABLE


def is_side_by_side(total: Word) -> bool:
    """Whether no two parts of a LINEAR have a bit in common."""
    coefficients, taken = total.attr
    for term, factor in zip(total.args, coefficients, strict=True):
        if not term.is_bit and (factor < 0 or factor.bit_count() > 1):
            return False
        mask = factor * (-1 if term.low < 0 else (1 << term.width) - 1)
        if taken & mask:
            return False
        taken |= mask
    return True


class BitView:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self._bits: dict[Word, list[Word]] = {}
        self._places: dict[Word, tuple[Word, int]] = {}
        """For a bit that was cut from a word: the word, and which bit."""

    def of(self, word: Word, count: int) -> list[Word]:
        """Its lowest bits, with the sign repeated as far as needed."""
        if word not in self._bits:
            for part in post_order([word], self._unknown_operands):
                if part not in self._bits:
                    self._bits[part] = self._traced(part) or self._cut(part)
        bits = self._bits[word]
        return bits[:count] + [bits[-1] if word.low < 0 else self._b.false] * (count - len(bits))

    def word(self, bits: Sequence[Word], is_signed: bool) -> Word:
        """Bits that were neighbours stay one slice."""
        b = self._b

        def run(at: int) -> object:
            source, place = self._places.get(bits[at], (None, 0))
            return (source, place - at) if source else at

        parts = [(b.seal(bits[-1]), -1 << len(bits) - 1)] if is_signed else []
        for _, members in groupby(range(len(bits) - is_signed), run):
            start, *others = members
            part = b.bits(*self._places[bits[start]], 1 + len(others)) if others else bits[start]
            parts.append((b.seal(part), 1 << start))
        return b.seal(b.linear(parts))

    def flattened(self, word: Word) -> Word:
        """A choice that only flips some bits, as the parities that it is."""
        if word.op is not WordOp.MUX or word.is_bit:
            return word
        bits = self.of(word, word.width)
        if not any(part.op is WordOp.XOR for bit in bits for part in (bit, *bit.args)):
            return word
        return self._b.assume(self.word(bits, word.low < 0), word.low, word.high)

    def _unknown_operands(self, word: Word) -> tuple[Word, ...]:
        is_open = word.op in _LAID_OUT and not word.is_bit and word not in self._bits
        return word.args if is_open else ()

    def _cut(self, word: Word) -> list[Word]:
        whole = self._b.seal(word)
        bits = [self._b.bits(whole, at, 1) for at in range(word.width)]
        self._places |= {bit: (whole, at) for at, bit in enumerate(bits) if not bit.is_const}
        return bits

    def _traced(self, word: Word) -> list[Word] | None:
        """From the bits of its operands, if it is wiring or linear in them."""
        b, width = self._b, word.width
        if word.is_const:
            return [b.const(word.low >> at & 1) for at in range(width)]
        if word.is_bit:
            return [bare(word)]
        match word.op, word.args:
            case WordOp.NARROW, [whole]:
                return self.of(whole, width)
            case WordOp.DIV | WordOp.REM, [whole, by] if by.is_const and by.low.bit_count() == 1:
                start = by.low.bit_length() - 1 if word.op is WordOp.DIV else 0
                return self.of(whole, start + width)[start:]
            case WordOp.LINEAR, [test] if test.is_bit:
                (step,), clear = word.attr
                return self._flipped(b.const(clear), {test: clear ^ clear + step}, width)
            case WordOp.LINEAR, terms if is_side_by_side(word):
                flips: dict[Word, int] = {}
                for term, factor in zip(terms, word.attr[0], strict=True):
                    for at, bit in enumerate(self.of(term, 1 if term.is_bit else width)):
                        flips[bit] = flips.get(bit, 0) | factor << at
                return self._flipped(b.const(word.attr[1]), flips, width)
            case WordOp.MUX, [test, *arms]:
                changes = [*map(b.xor, zip(*(self.of(arm, width) for arm in arms), strict=True))]
                if all(change.is_const for change in changes):
                    mask = sum(change.low << at for at, change in enumerate(changes))
                    return self._flipped(arms[1], {test: mask}, width)
            case WordOp.TABLE, [index] if index.low == 0 and index.size.bit_count() == 1:
                if (columns := _linear_columns(word.attr)) is not None:
                    flips = {}
                    for bit, column in zip(self.of(index, index.width), columns, strict=True):
                        flips[bit] = flips.get(bit, 0) ^ column
                    return self._flipped(b.const(word.attr[0]), flips, width)
        return None

    def _flipped(self, word: Word, flips: dict[Word, int], width: int) -> list[Word]:
        """The bits of `word`, with those of each mask flipped where its test is set."""
        return [
            self._b.xor([bit, *(test for test, mask in flips.items() if mask >> at & 1)])
            for at, bit in enumerate(self.of(word, width))
        ]


def _linear_columns(entries: Sequence[int]) -> list[int] | None:
    """What each bit of the index flips, if that is all that a table does."""
    columns = [entries[1 << at] ^ entries[0] for at in range(len(entries).bit_length() - 1)]
    spanned = [entries[0]]
    for column in columns:
        spanned += [entry ^ column for entry in spanned]
    return columns if spanned == list(entries) else None
