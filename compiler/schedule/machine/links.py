"""The RAMs between units: a ring from each lane that makes values to each port that reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raspwire.compiler.cells.stores import Store, StoreRead, StoreWrite
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word
from raspwire.compiler.schedule.machine.cones import Shared, Unit
from raspwire.compiler.schedule.machine.control import Control
from raspwire.compiler.schedule.machine.layout import NONE, ZERO, Burst, Ints
from raspwire.compiler.schedule.machine.timetable import Timetable
from raspwire.compiler.schedule.streams import tap


class Beats(NamedTuple):
    """Of all the jobs of a unit."""

    jobs: list[Burst]
    clocks: Ints
    control: Control

    def joined(self, name: str) -> Ints:
        return np.concatenate([getattr(job, name) for job in self.jobs])


@dataclass
class _Writer:
    unit: Unit
    lane: int
    store: Store
    enable: Word
    address: Word


class Links:
    """`inputs` has a stream for each lane of the inputs, which lasts for its whole step."""

    def __init__(
        self, b: Builder, table: Timetable, beats: Mapping[Unit, Beats], inputs: list[Word]
    ) -> None:
        self._b, self._table, self._beats, self._inputs = b, table, beats, inputs
        self._lanes: list[tuple[Unit, int]] = []
        self._source = np.full(len(table.written), NONE)
        self._beat = np.zeros_like(self._source)
        for unit, own in beats.items():
            results = own.joined("results")
            rows, lanes = np.nonzero(results != NONE)
            self._source[results[rows, lanes]] = len(self._lanes) + lanes
            self._beat[results[rows, lanes]] = rows
            self._lanes += [(unit, lane) for lane in range(results.shape[1])]
        self._ports: dict[tuple[Unit, bytes], Word] = {}
        self._writers: list[_Writer] = []

    def lane_of(self, value: int) -> tuple[Unit, int]:
        return self._lanes[int(self._source[value])]

    def port(self, unit: Unit, values: Ints) -> Word:
        """The stream that has these values at the unit's beats."""
        if (key := (unit, values.tobytes())) not in self._ports:
            self._ports[key] = self._port(self._beats[unit], values)
        return self._ports[key]

    def writes(self, results: Mapping[Unit, list[Word]]) -> list[Word]:
        b, found = self._b, []
        for writer in self._writers:
            store = writer.store
            data = b.assume(results[writer.unit][writer.lane], store.low, store.high)
            late = (tap(b, part, -store.latency) for part in (writer.enable, writer.address, data))
            found.append(b.make(StoreWrite(store), *late, within=(0, 1)))
        return found

    def _port(self, reader: Beats, values: Ints) -> Word:
        b, fold = self._b, self._table.fold
        # A value that waits for a whole frame would make a long ring for those that do not.
        is_far = reader.clocks - self._table.written[values] >= 2 * fold
        links = np.where(values > ZERO, 2 * self._source[values] + is_far, NONE)
        options: list[Word] = []
        choice = np.full(len(values), NONE)
        for link in np.unique(links[links != NONE]):
            choice[links == link] = len(options)
            options.append(self._link(reader, np.where(links == link, values, NONE), link // 2))
        if (values == ZERO).any() or not options:
            choice[(values == ZERO) | (not options)] = len(options)
            options.append(b.false)
        return b.pick(reader.control.choice(choice), options)

    def _link(self, reader: Beats, wanted: Ints, source: int) -> Word:
        b, table, fold = self._b, self._table, self._table.fold
        (unit, lane), reads = self._lanes[source], np.flatnonzero(wanted != NONE)
        values, which = np.unique(wanted[reads], return_inverse=True)
        terms = [term for value in values if (term := table.layout.terms[value])]
        low, high = min(term.low for term in terms), max(term.high for term in terms)
        last_read = np.zeros(len(values), np.int64)
        np.maximum.at(last_read, which, reader.clocks[reads])
        kept = last_read - table.written[values]
        if low == high:
            return b.const(low)
        if unit is Shared.INPUTS and kept[0] < fold:
            return self._inputs[lane]

        writer = self._beats[unit]
        issued = table.written[values] - table.latencies.get(unit, 0)
        order = np.argsort(issued % fold)
        size, stride = _ring(issued[order] % fold, kept[order], fold)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        written_at = np.full(len(writer.clocks), NONE)
        written_at[self._beat[values]] = places
        steps_ago = reader.clocks[reads] // fold - issued[which] // fold
        read_at = np.full(len(wanted), NONE)
        read_at[reads] = places[which] + -steps_ago * stride % size

        store = Store(size, low, high, unit, table.latencies[unit])
        enable = writer.control.flag(written_at != NONE)
        address = writer.control.address(written_at, size, stride)
        self._writers.append(_Writer(unit, lane, store, enable, address))
        return b.make(
            StoreRead(store), reader.control.address(read_at, size, stride), within=(low, high)
        )


def _ring(phases: Ints, kept: Ints, fold: int) -> tuple[int, int]:
    """The smallest in which no value is overwritten too soon, and how far it turns in a step."""
    count, size = len(phases), 1
    places, whole = np.arange(count), 1 << (count - 1).bit_length()
    while size < whole:
        is_last = places + size >= count
        following = phases[np.where(is_last, places % size, places + size)] + fold * is_last
        if (following - phases > kept).all():
            return size, 0
        size *= 2
    steps = 1 << (int(kept.max()) // fold).bit_length()
    return whole * steps, whole * (steps > 1)
