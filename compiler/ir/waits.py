"""How many tokens ahead each word has to look, when tokens come one at a time."""

from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.traversal import post_order

NEAR_THE_END = 8


class Waits:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._to_end = b.sub(b.index, b.length)
        self._near = max(NEAR_THE_END, b.problem.max_len // 2)
        self._waits: dict[Word, tuple[int, int]] = {}
        """For the query's side and for the key's."""

    def of(self, word: Word) -> int:
        if word not in self._waits:
            for part in post_order([word], lambda w: () if w in self._waits else self.operands(w)):
                if part not in self._waits:
                    self._waits[part] = self._derive(part)
        return max(self._waits[word])

    def tests_the_end(self, word: Word) -> bool:
        """Whether `word` only asks if the frame ends within a fixed number of tokens."""
        is_test = word.op in (WordOp.BELOW, WordOp.EQUALS) and not self.b.length.is_const
        return is_test and word.args[0] is self._to_end and -word.attr <= self._near

    def operands(self, word: Word) -> tuple[Word, ...]:
        return () if self.tests_the_end(word) else word.args

    def _derive(self, word: Word) -> tuple[int, int]:
        last = self.b.problem.max_len - 1
        waits = [self._waits[arg] for arg in self.operands(word)]
        query, key = (max((wait[side] for wait in waits), default=0) for side in (0, 1))
        match word.op:
            case WordOp.KEY:
                return 0, query
            case WordOp.REDUCE if analyse(self.b, word.args[0]).farthest <= 0:
                return max(query, key), 0
            case WordOp.REDUCE:
                return max(query, key + last), 0
            case WordOp.LENGTH | WordOp.SCATTER:
                return query + last, 0
            case WordOp.FINAL | WordOp.TOTAL | WordOp.REMAINING:
                return query + word.attr, 0
            case WordOp.GATHER:
                return max(waits[0][0] + max(word.attr[1], 0), waits[1][0]), 0
            case WordOp.TENSORS:
                return query + word.attr.looks_ahead * last, 0
            case WordOp.SORT:
                return query + 2 * last, 0
            case WordOp.BUBBLE:
                return query + 2 * word.attr[1], 0
            case WordOp.MERGE_SORT:
                return query + (1 << last.bit_length()) + word.attr[1], 0
        return (-word.attr - 1, 0) if self.tests_the_end(word) else (query, key)
