"""Chooses the kernel for each reduction over keys."""

from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.combining import Masked, combined
from raspwire.compiler.ir.keys import with_keys
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import Combiner, Remark, Word
from raspwire.compiler.lower.reducer import Reducer
from raspwire.compiler.optimise.gathers import candidates
from raspwire.compiler.optimise.placements import as_placement
from raspwire.compiler.optimise.scans import as_scan
from raspwire.compiler.optimise.segments import marked_segments
from raspwire.compiler.optimise.windows import by_doubling
from raspwire.compiler.target.chips import Target, default_target


class KernelChooser(Reducer):
    def __init__(self, b: Builder, hardware: Hardware, target: Target | None = None) -> None:
        super().__init__(b)
        self.is_enabled = hardware.optimise
        self.shape = hardware.shape(b.problem)
        self.target = target or default_target(hardware.family)
        self.remarks: list[Remark] = []

    def selects_at_most_one(self, mask: Word) -> bool:
        selection = analyse(self.b, mask)
        keys = candidates(self.b, selection)
        return len(keys) <= 1 if keys is not None else bool(as_placement(self.b, selection))

    def cheaper(self, how: Combiner, mask: Word, value: Word, lowest: int) -> Word | None:
        if not self.is_enabled:
            return None
        b = self.b
        selection = analyse(b, mask)
        keys = candidates(b, selection)
        # A long stretch of bits is cheaper to count, and so is a suffix to mirror.
        is_long = (keys is None and value.is_const) or selection.farthest >= b.index.high
        if (
            self.shape.is_serial
            and not is_long
            and (found := by_doubling(b, how, selection, value))
        ):
            self.remarks.append(Remark(b.origin, "window"))
            return found
        if keys is not None:
            items = [Masked(key.selected(mask), key.read(value)) for key in keys]
            return combined(b, how, items, lowest).value
        if not self.shape.is_widened and (placed := as_placement(b, selection)):
            placement, others = placed

            def read(pair: Word) -> Word:
                return with_keys(b, pair, lambda word: placement.move(word, self.shape.is_serial))

            item = Masked(b.all([placement.filled, *map(read, others)]), read(value))
            return combined(b, how, [item], lowest).value
        if self.shape.is_serial and how is not Combiner.LAST and marked_segments(b, selection):
            return None  # a segmented scan needs no RAM
        return as_scan(b, how, selection, value)
