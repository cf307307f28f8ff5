"""Which lanes of each word reach the result, when every position has a lane of its own."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.ir.semantics import compute
from raspwire.compiler.ir.words import ELEMENTWISE, Module, Values, Word, WordOp
from raspwire.compiler.traversal import post_order

Lanes = NDArray[np.bool_]


class LanesInUse:
    """In a lane the index is a constant, so a test of it or a fixed address leaves logic unused."""

    def __init__(self, module: Module, length: int) -> None:
        self._length = length
        self._constants: dict[Word, Values | None] = {}
        self._used: dict[Word, Lanes] = defaultdict(lambda: np.zeros(length, bool))
        for word in module.roots:
            self._used[word][:] = True
        for word in reversed(module.words):
            for arg, lanes in zip(word.args, self._of_operands(word), strict=True):
                self._used[arg] |= lanes

    def count(self, word: Word) -> int:
        return int(self._used[word].sum())

    def dividers(self, word: Word) -> int:
        """In how many lanes a division by a positional word is known to be more than wiring."""
        if (divisors := self._constant(word.args[1])) is None:
            return 0
        return int((self._used[word] & ((divisors & divisors - 1) != 0)).sum())

    def _of_operands(self, word: Word) -> list[Lanes]:
        used = self._used[word]
        if word.op is WordOp.MUX and (test := self._constant(word.args[0])) is not None:
            return [used, used & (test != 0), used & (test == 0)]
        if word.op is WordOp.GATHER and (address := self._constant(word.args[1])) is not None:
            read = np.zeros(self._length, bool)
            read[address[used].clip(0, self._length - 1).astype(np.intp)] = True
            return [read, used]
        if word.op in (WordOp.MUL, WordOp.AND):
            for factor in map(self._constant, word.args):
                used = used if factor is None else used & (factor != 0)
        elif word.op not in ELEMENTWISE and word.op is not WordOp.REDUCE:
            used = np.full(self._length, used.any())
        return [used] * len(word.args)

    def _constant(self, word: Word) -> Values | None:
        """Its value in each lane, if it is arithmetic on the index."""
        if word.is_pair or not word.is_positional:
            return None
        known = self._constants
        for part in post_order([word], lambda w: [arg for arg in w.args if arg not in known]):
            operands = [values for arg in part.args if (values := known[arg]) is not None]
            if part.op is WordOp.INDEX:
                known[part] = np.arange(self._length, dtype=object)
            elif part.is_const:
                known[part] = np.full(self._length, part.low, object)
            elif part.op in ELEMENTWISE and len(operands) == len(part.args):
                computed = compute(part.op, part.args, part.attr, operands)
                known[part] = computed.clip(part.low, part.high)
            else:
                known[part] = None
        return known[word]
