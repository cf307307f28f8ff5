"""Where only a frame's last result is kept, nothing need wait: by then the frame has arrived."""

from dataclasses import replace

from raspwire.compiler.ir.builder import inherit_name
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import ELEMENTWISE, POSITION, Module, Word, WordOp
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.optimise.gathers import gather
from raspwire.compiler.traversal import post_order


def at_the_last_position(chooser: KernelChooser, module: Module) -> Module:
    """The fields are unspecified at the other positions. A check still counts at every one."""
    b = chooser.b
    last = _AtTheLast(chooser)
    is_last = b.equal(b.index, b.sub(b.length, 1))
    fields = [last.in_range(field) for field in module.fields]
    checks = [
        check
        if check.failed.depends & POSITION or not last.waits.of(check.failed)
        else replace(check, failed=b.all([is_last, last.in_range(check.failed)]))
        for check in module.checks
    ]
    return module.with_roots([*fields, *(check.failed for check in checks)])


class _AtTheLast:
    def __init__(self, chooser: KernelChooser) -> None:
        self._chooser, self._b = chooser, chooser.b
        self.waits = Waits(chooser.b)
        self._new: dict[Word, Word] = {}

    def in_range(self, word: Word) -> Word:
        """At the other positions it may leave a range that rested on `--min-len`."""
        return self._b.assume(self._of(word), word.low, word.high)

    def _of(self, root: Word) -> Word:
        def operands(word: Word) -> tuple[Word, ...]:
            is_read_here = word.op in ELEMENTWISE or word.op in (WordOp.FINAL, WordOp.REDUCE)
            return word.args if is_read_here and word not in self._new else ()

        for word in post_order([root], operands):
            if word not in self._new:
                self._b.origin = word.origin
                self._new[word] = inherit_name(self._build(word), word)
        return self._new[root]

    def _build(self, word: Word) -> Word:
        b = self._b
        match word.op:
            case WordOp.LENGTH:
                return b.add(b.index, 1)
            case WordOp.FINAL:
                return self._new[word.args[0]]
            case WordOp.GATHER if self.waits.of(word):
                value, (nearest, farthest) = word.args[0], word.attr
                address = self._of(word.args[1])
                if address is b.index or nearest >= 0:  # a later token is never used
                    return self._of(value)
                return gather(b, value, address, nearest, min(farthest, 0))
            case WordOp.REDUCE if self.waits.of(word):
                mask, value = map(self.in_range, word.args)
                so_far = b.all([mask, b.at_most(b.key_index, b.index)])
                if value.size == word.args[1].size:  # else the MAX of nothing would differ
                    return self._chooser.reduce(word.attr, so_far, value)
        if word.op not in ELEMENTWISE:
            return word
        return b.copy(word, [self._new[arg] for arg in word.args])
