"""The rewrites of a lowered module, in order."""

from dataclasses import replace

from raspwire.compiler.ir.words import Combiner, Module, Word, WordOp
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.optimise.last_position import at_the_last_position
from raspwire.compiler.optimise.leftovers import Leftovers
from raspwire.compiler.optimise.look_ahead import shorten_waits
from raspwire.compiler.optimise.prices import Prices
from raspwire.compiler.optimise.scans import final, scan
from raspwire.compiler.optimise.sorters import cheapest_sorters


def optimise(chooser: KernelChooser, module: Module) -> Module:
    b = chooser.b

    def presence(word: Word, args: list[Word]) -> Word:
        is_zero_test = word.op is WordOp.EQUALS and word.attr == 0
        found = _is_nonzero(chooser, args[0]) if is_zero_test else None
        return b.not_(found) if found else b.copy(word, args)

    module = module.with_roots(b.rewrite(module.roots, presence))
    if module.emit == "last" and chooser.shape.is_serial:
        module = at_the_last_position(chooser, module)
    prices = Prices(b, chooser.shape, chooser.target)
    leftovers = Leftovers(chooser, prices)
    module = module.with_roots(b.rewrite(module.roots, leftovers.visit))
    if chooser.shape.is_serial:
        if any(word.op is WordOp.SORT for word in module.words):
            module = cheapest_sorters(b, Prices(b, chooser.shape, chooser.target), module)
        module = shorten_waits(b, module)
    return replace(module, remarks=tuple(chooser.remarks))


def _is_nonzero(chooser: KernelChooser, total: Word) -> Word | None:
    """A sum of values that are never negative need not be added up to be compared with 0."""
    b = chooser.b
    if total.op is WordOp.FINAL and (running := _is_nonzero(chooser, total.args[0])):
        return final(b, running, total.attr)
    if (
        total.op not in (WordOp.SCAN, WordOp.REDUCE)
        or total.attr is not Combiner.SUM
        or total.low < 0
    ):
        return None
    mask = b.all([total.args[0], b.less(0, total.args[1])])
    return scan(b, Combiner.MAX, mask, b.true) if total.op is WordOp.SCAN else chooser.any(mask)
