"""Finds the words of which only the low bits are read, so that a carry can be as narrow.

Such a word is widened into any value that is equal to it in those bits.
"""

from collections.abc import Sequence

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Combiner, Module, Word, WordOp


def bits_read(module: Module) -> dict[Word, int]:
    """Of the words that have more."""
    read = {root: root.width for root in module.roots}
    for word in reversed(module.words):
        for arg, bits in zip(word.args, _of_operands(word, read[word]), strict=True):
            read[arg] = max(read.get(arg, 1), bits or arg.width)
    return {word: bits for word, bits in read.items() if bits < word.width}


def _of_operands(word: Word, bits: int) -> list[int | None]:
    """None for all of them."""
    shift = None if word.is_pair else _shift(word)
    own = bits if bits < word.width and not word.is_pair else None
    match word.op:
        case WordOp.REM if shift is not None:
            return [min(bits, shift) if own else shift, None]
        case WordOp.DIV if shift is not None:
            return [own and own + shift, None]
        case WordOp.LINEAR | WordOp.MUL | WordOp.NARROW | WordOp.FINAL:
            return [own] * len(word.args)
        case WordOp.MUX:
            return [None, own, own]
        case WordOp.GATHER:
            return [own, None]
        case WordOp.SCAN | WordOp.SEGMENT_SCAN if word.attr is not Combiner.MAX:
            return [*[None] * (len(word.args) - 1), own]
    return [None] * len(word.args)


def _shift(word: Word) -> int | None:
    """Of a division by a power of two."""
    if word.op not in (WordOp.DIV, WordOp.REM) or not word.args[1].is_const:
        return None
    divisor = word.args[1].low
    return divisor.bit_length() - 1 if divisor.bit_count() == 1 else None


def cut(b: Builder, word: Word, bits: int | None) -> Word:
    """No wider than `bits`, and equal in those."""
    if bits is None or (word.width <= bits and (bits > 1 or word.is_bit)):
        return word
    if bits == 1 and word.op is WordOp.LINEAR:
        coefficients, constant = word.attr
        odd = (term for term, c in zip(word.args, coefficients, strict=True) if c % 2)
        return b.xor([b.const(constant % 2), *(cut(b, term, 1) for term in odd)])
    if bits == 1 and word.op is WordOp.NARROW:
        return cut(b, word.args[0], 1)
    return b.rem(word, 1 << bits)


def copied(b: Builder, word: Word, args: Sequence[Word], bits: int | None) -> Word:
    """An elementwise `word` on operands that are right in the bits that it reads of them."""
    shift = _shift(word)
    if word.op is WordOp.REM and shift is not None:
        low = cut(b, args[0], bits or shift)
        return low if bits else b.narrow(b.rem(low, 1 << shift), word.low, word.high)
    if bits is not None:
        match word.op:
            case WordOp.LINEAR:
                return cut(b, b.linear(zip(args, word.attr[0], strict=True), word.attr[1]), bits)
            case WordOp.NARROW:
                return b.seal(cut(b, args[0], bits))
            case WordOp.DIV if shift is not None:
                return cut(b, b.div(args[0], 1 << shift), bits)
            case WordOp.MUL:
                return cut(b, b.mul(*args), bits)
            case WordOp.MUX:
                return b.mux(args[0], *(cut(b, arm, bits) for arm in args[1:]))
    return b.copy(word, args)
