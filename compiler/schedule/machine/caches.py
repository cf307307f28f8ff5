"""The keys, or the values, of every head and layer: a bank of RAM for each key that the array
takes at once.

Keys that only later queries need lie at their index. The others lie in a ring, in the order in
which they came, since the next frames arrive before this one's queries are answered.
"""

import numpy as np

from raspwire.compiler.cells.stores import Store, StoreRead, StoreWrite
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word
from raspwire.compiler.schedule.machine import roms
from raspwire.compiler.schedule.machine.cones import Cache
from raspwire.compiler.schedule.machine.layout import NONE, Ints, LanePlan
from raspwire.compiler.schedule.machine.links import Beats, Links
from raspwire.compiler.schedule.machine.timetable import Timetable
from raspwire.compiler.schedule.streams import tap

_PADDED_WORDS = 512


def field_ranges(layout: LanePlan, cache: Cache) -> list[tuple[int, int]]:
    entries = layout.entries[cache]
    fields = ([e[at] for e in entries if at < len(e)] for at in range(max(map(len, entries))))
    return [(min(x.low for x in terms), max(x.high for x in terms)) for terms in fields]


def rows_of_an_entry(keys: int, banks: int) -> int:
    return 1 << (-(-keys // banks) - 1).bit_length()


class CacheRams:
    def __init__(self, b: Builder, table: Timetable, cache: Cache) -> None:
        self._b, self._cache = b, cache
        layout = table.layout
        self._banks, self._together = layout.sizes.banks(cache), layout.sizes.keys_together
        self._rows = rows_of_an_entry(table.rings[cache], self._banks)
        self._ranges = field_ranges(layout, cache)
        self._words = len(layout.entries[cache]) * self._rows
        if self._words <= _PADDED_WORDS:  # Then no address, even just after a reset, reads an X.
            self._words = 1 << (self._words - 1).bit_length()
        self._groups = roms.word_groups(self._ranges)
        tops = [(1 << roms.total_width(self._ranges[group])) - 1 for group in self._groups]
        self._stores = [
            [Store(self._words, 0, top, cache, table.latencies[cache]) for top in tops]
            for _ in range(self._banks)
        ]

    def writes(self, links: Links, own: Beats) -> list[Word]:
        b, reads = self._b, own.joined("reads")
        valid, index, start, *fields = (links.port(self._cache, port) for port in reads.T)
        place = b.seal(b.add(index, start))
        entry = own.control.numbers(own.joined("items")[:, 0].tolist())
        address = self._address(entry, b.div(place, self._banks))
        data = [roms.packed(b, fields[group], self._ranges[group]) for group in self._groups]
        is_due = b.all([valid, own.control.flag(np.ones(len(reads), bool))])
        found = []
        for bank, stores in enumerate(self._stores):
            enable = b.all([is_due, b.equal(b.rem(place, self._banks), bank)])
            for store, word in zip(stores, data, strict=True):
                parts = enable, address, word
                late = [tap(b, part, -store.latency) for part in parts]
                found.append(b.make(StoreWrite(store), *late, within=(0, 1)))
        return found

    def reads(self, array: Beats, entries: Ints, slots: Ints, start: Word) -> list[list[Word]]:
        """The fields of each bank. `entries` is NONE at the beats that read none."""
        b, control, banks = self._b, array.control, self._banks
        size = 1 << (self._words - 1).bit_length()
        # Between its reads it stays at a word that exists: to a simulator, 0 times X is X.
        reads = np.flatnonzero(entries != NONE)
        latest = reads[np.maximum(np.searchsorted(reads, np.arange(len(entries)), "right") - 1, 0)]
        entries, slots = entries[latest], slots[latest]
        if self._cache.is_causal:
            places = entries * self._rows + slots // banks
            addresses = [b.assume(control.address(places, size), 0, self._words - 1)] * banks
        else:
            entry = control.address(entries, size // self._rows)
            first = control.address(slots // banks, self._rows)
            addresses = [self._in_ring(entry, first, bank, start) for bank in range(banks)]
        return [
            [
                field
                for store, group in zip(stores, self._groups, strict=True)
                for field in roms.unpacked(
                    b,
                    b.make(StoreRead(store), address, within=(0, store.high)),
                    self._ranges[group],
                )
            ]
            for stores, address in zip(self._stores, addresses, strict=True)
        ]

    def _in_ring(self, entry: Word, first: Word, bank: int, start: Word) -> Word:
        """The slots before the frame's start in its block lie one block further on."""
        b, rows = self._b, self._together // self._banks
        in_block = b.linear([(b.rem(first, rows), self._banks)], bank)
        is_further = b.less(in_block, b.rem(start, self._together))
        row = b.linear([(first, 1), (b.div(start, self._together), rows), (is_further, rows)])
        return self._address(entry, row)

    def _address(self, entry: Word, row: Word) -> Word:
        b = self._b
        place = b.linear([(b.seal(entry), self._rows), (b.seal(b.rem(row, self._rows)), 1)])
        return b.assume(b.seal(place), 0, self._words - 1)
