"""The store of words: it shares equal ones, folds constants and works out ranges."""

from itertools import count
from typing import Any

import numpy as np

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.ir.semantics import bounds, compute, span
from raspwire.compiler.ir.words import (
    DATA,
    ELEMENTWISE,
    FRAME,
    KERNELS,
    KEYS,
    POSITION,
    LaterOp,
    Origin,
    Values,
    Word,
    WordOp,
)

SAMPLED_VALUES = 256
"""A function of one word with at most this many values gets its exact range."""


class Pool:
    def __init__(self) -> None:
        self.origin = Origin()
        """Given to the words made from now on."""
        self._words: dict[tuple[Any, ...], Word] = {}
        self._numbers = count(1)

    def const(self, value: int) -> Word:
        return self._words.get((value,)) or self._add(
            (value,), WordOp.CONST, (), value, value, value
        )

    def make(
        self,
        op: WordOp | LaterOp,
        *args: Word,
        attr: Any = None,
        within: tuple[int, int] | None = None,
    ) -> Word:
        """The word as it is spelled. `within` is a proven range, needed unless elementwise."""
        key = (op, args, attr) if op in ELEMENTWISE else (op, args, attr, within)
        if known := self._words.get(key):
            return known
        source = samples = None
        if op in ELEMENTWISE:
            low, high = bounds(op, args, attr)
            if within:
                low, high = max(low, within[0]), min(high, within[1])
            source, samples = self._sample(op, args, attr)
            if samples is not None:
                low, high = samples.min(), samples.max()
        else:
            assert within is not None
            low, high = within
        if low >= high:
            self._words[key] = self.const(low)
            return self._words[key]
        word = self._add(key, op, args, attr, low, high)
        word.depends = _depends(op, args, attr)
        if source is not None:
            word.source, word.samples = source, samples
        return word

    def _add(
        self,
        key: tuple[Any, ...],
        op: WordOp | LaterOp,
        args: tuple[Word, ...],
        attr: Any,
        low: int,
        high: int,
    ) -> Word:
        word = self._words[key] = Word(next(self._numbers), op, args, attr, low, high)
        word.origin = self.origin
        # Comparing and rounding the widest values takes a few bits more.
        if word.width > limits.WORD_BITS + 4:
            raise LimitError(
                f"this exact value needs {word.width} bits, over the limit of {limits.WORD_BITS}",
                "round it or an operand first, with fixed(x, frac_bits) or round(x)",
                self.origin.location,
            )
        if word.number > limits.CIRCUIT_NODES * 4:
            raise too_large(self.origin)
        return word

    @staticmethod
    def _sample(
        op: WordOp | LaterOp, args: tuple[Word, ...], attr: Any
    ) -> tuple[Word | None, Values | None]:
        source = None
        for arg in args:
            if arg.op is not WordOp.CONST:
                if source is not None and arg.source is not source:
                    return None, None
                source = arg.source
        if source is not None and source.size > SAMPLED_VALUES:
            return None, None
        if op is WordOp.NARROW and args[0] is source:
            return None, None  # a smaller source is a better one
        values = [
            arg.samples
            if arg.samples is not None
            else np.array([arg.low], dtype=object)
            if arg.is_const
            else span(arg)
            for arg in args
        ]
        return source, compute(op, args, attr, values)


def too_large(origin: Origin) -> LimitError:
    return LimitError(
        f"the circuit is over the limit of {limits.CIRCUIT_NODES:,} operations",
        "lower --max-len, use --lanes 1, or share the comparators with --fold",
        origin.location,
    )


def check_kernel(operations: float, origin: Origin) -> None:
    if operations > limits.KERNEL_NODES:
        raise LimitError(
            f"this attention is over the limit of {limits.KERNEL_NODES:,} operations",
            "lower --max-len, use --lanes 1, or share the comparators with --fold",
            origin.location,
        )


def _depends(op: WordOp | LaterOp, args: tuple[Word, ...], attr: Any) -> int:
    inherited = 0
    for arg in args:
        inherited |= arg.depends
    if op in ELEMENTWISE:
        return inherited
    match op:
        case WordOp.PARAMETER:
            return DATA
        case WordOp.INPUT | WordOp.STATE:
            return POSITION | DATA
        case WordOp.LENGTH:
            return FRAME
        case WordOp.REMAINING:
            return POSITION | FRAME
        case WordOp.KEY:
            return inherited & ~POSITION | KEYS
        case WordOp.FINAL:
            return FRAME | DATA
        case WordOp.GATHER if attr[1] >= args[1].high:  # else only some positions may read it
            return FRAME | DATA | args[1].depends
    return POSITION | DATA if op in KERNELS else POSITION | inherited
