"""Chooses the kernel for each reduction over keys."""

from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combined
from raspwire.compiler.ir.keys import with_keys
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Word
from raspwire.compiler.lower.reducer import Reducer
from raspwire.compiler.optimise.gathers import candidates
from raspwire.compiler.optimise.placements import as_placement
from raspwire.compiler.optimise.scans import as_scan
from raspwire.compiler.target.chips import Target, default_target


class KernelChooser(Reducer):
    def __init__(self, b: Builder, hardware: Hardware, target: Target | None = None) -> None:
        super().__init__(b)
        self.is_enabled = hardware.optimise
        self.shape = hardware.shape(b.problem)
        self.target = target or default_target(hardware.family)

    def selects_at_most_one(self, mask: Word) -> bool:
        selection = analyse(self.b, mask)
        keys = candidates(self.b, selection)
        return len(keys) <= 1 if keys is not None else bool(as_placement(self.b, selection))

    def cheaper(self, how: Combiner, mask: Word, value: Word, lowest: int) -> Word | None:
        if not self.is_enabled:
            return None
        b = self.b
        selection = analyse(b, mask)
        if (keys := candidates(b, selection)) is not None:
            items = [Masked(key.selected(mask), key.read(value)) for key in keys]
            return combined(b, how, items, lowest).value
        if found := as_placement(b, selection):
            placement, others = found

            def read(pair: Word) -> Word:
                return with_keys(b, pair, placement.move)

            item = Masked(b.all([placement.filled, *map(read, others)]), read(value))
            return combined(b, how, [item], lowest).value
        return as_scan(b, how, selection, value)
