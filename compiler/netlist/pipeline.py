"""Gives each cell its clock, so that every path meets the target with the fewest register bits."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from raspwire.compiler.cells.cell import Cell, Site
from raspwire.compiler.cells.logic import Inverter, Product
from raspwire.compiler.cells.state import InputBits, Spread
from raspwire.compiler.cells.stores import StoreRead, StoreWrite
from raspwire.compiler.ir.words import DATA, Word
from raspwire.compiler.schedule.streams import Edge

_LARGEST_PROGRAM = 12_000
"""With more cells than this, the linear program gives way to one greedy sweep."""

Gaps = dict[Word, dict[Word, int]]
"""For each cell, how many clocks it must come after each of some others."""


@dataclass(frozen=True)
class Pipeliner:
    edges: Mapping[Word, Sequence[Edge]]
    """For each cell that needs a clock, operands first, the others that it reads."""
    cells: Mapping[Word, Cell]
    sites: Mapping[Word, Site]
    budget: float
    """In nanoseconds."""
    registered: Container[Word] = ()
    """The cells that must read their operands after clock 0."""
    delays: Mapping[Word, float] = field(default_factory=dict)
    """For some cells, a delay in place of their own."""

    def times(self) -> dict[Word, int]:
        """The clock at which each cell's result for slot 0 appears."""
        gaps = self._gaps
        times = self._earliest(gaps)
        if len(self.edges) <= _LARGEST_PROGRAM:
            return self._fewest_registers(gaps, times)
        return self._postponed(gaps, times)

    def loop_latencies(self) -> dict[Hashable, int]:
        """For each writer of a store, the longest way to it from a read of one."""
        since_a_read: dict[Word, int] = {}
        found: dict[Hashable, int] = {}
        for word, gap in self._gaps.items():
            cell = self.cells[word]
            ways = [since_a_read[start] + gap[start] for start in gap if start in since_a_read]
            if isinstance(cell, StoreRead | Spread):
                since_a_read[word] = cell.latency
            elif isinstance(cell, StoreWrite):
                longest = max(ways, default=0) + cell.store.latency if ways else 0
                found[cell.store.writer] = max(found.get(cell.store.writer, 0), longest)
            elif ways:
                since_a_read[word] = max(ways)
        return found

    @cached_property
    def _ports(self) -> list[tuple[Word, Word]]:
        """The read and the write of each store, which start on one clock."""
        cells = self.cells.items()
        reads = {cell.store: word for word, cell in cells if isinstance(cell, StoreRead)}
        writes = ((word, cell.store) for word, cell in cells if isinstance(cell, StoreWrite))
        return [(reads[store], word) for word, store in writes if store in reads]

    def _is_pinned(self, word: Word) -> bool:
        shares_a_block = isinstance(self.cells[word], Product) and self.sites[word].period > 1
        return shares_a_block or isinstance(self.cells[word], InputBits)

    @cached_property
    def _gaps(self) -> Gaps:
        gaps: Gaps = {}
        # For each cell, the earlier cells that may share its clock: (offset, delay from there).
        paths: dict[Word, dict[Word, tuple[int, float]]] = {}
        for word, edges in self.edges.items():
            latency = self.cells[word].latency
            before, after, _ = self.cells[word].timing(self.sites[word])
            before = self.delays.get(word, before)
            gap = gaps[word] = {}
            reach: dict[Word, tuple[int, float]] = {}
            for source, offset in edges:
                gap[source] = max(gap.get(source, offset + latency), offset + latency)
                for start, (earlier, delay) in paths[source].items():
                    path = earlier + offset, delay + before
                    reach[start] = max(reach.get(start, path), path)
            for start, (offset, delay) in list(reach.items()):
                if before and delay > self.budget:
                    least = offset + latency + 1
                    gap[start] = max(gap.get(start, least), least)
                    del reach[start]
            own = after if latency else before
            paths[word] = ({} if latency else reach) | ({word: (0, own)} if own else {})
        return gaps

    def _earliest(self, gaps: Gaps) -> dict[Word, int]:
        floors: dict[Word, int] = {}
        for _ in range(len(self._ports) + 2):
            times = self._not_before(gaps, floors)
            if all(times[read] - 1 == times[write] for read, write in self._ports):
                return times
            for read, write in self._ports:
                floors[write] = max(times[read] - 1, times[write])
                floors[read] = floors[write] + 1
        raise AssertionError("a loop through a store is longer than its tap")

    def _not_before(self, gaps: Gaps, floors: Mapping[Word, int]) -> dict[Word, int]:
        """Products that share a DSP block take turns, so each also waits for a free turn."""
        periods = {w: self.sites[w].period for w in gaps if isinstance(self.cells[w], Product)}
        products, turns = Counter(periods.values()), Counter[tuple[int, int]]()
        times: dict[Word, int] = {}
        for word, gap in gaps.items():
            least = floors.get(word, self.cells[word].latency + (word in self.registered))
            time = max([least, *(times[start] + gap[start] for start in gap)])
            if period := periods.get(word):
                while turns[period, time % period] * period >= products[period]:
                    time += 1
                turns[period, time % period] += 1
            times[word] = time
        return times

    def _fewest_registers(self, gaps: Gaps, earliest: dict[Word, int]) -> dict[Word, int]:
        """A system of differences, whose optimum is integral. Each cell has two unknowns: its time,
        and the last time at which it is read."""
        from scipy.optimize import linprog  # slow to import, and `run` never needs it
        from scipy.sparse import coo_array

        count = len(gaps)
        time = {word: at for at, word in enumerate(gaps)}
        last_read = {word: count + at for word, at in time.items()}
        # Each row (u, v, gap) says that unknown v is at least `gap` more than unknown u.
        operands_come_first = [(time[u], time[v], gap) for v in gaps for u, gap in gaps[v].items()]
        values_outlive_their_readers = [
            (time[word], last_read[source], -offset - self.cells[word].latency)
            for word, edges in self.edges.items()
            for source, offset in edges
        ]
        the_output_is_read = (count - 1, 2 * count - 1, 0)
        writes = [word for word in gaps if isinstance(self.cells[word], StoreWrite)]
        so_are_writes = [(time[word], last_read[word], 0) for word in writes]
        ports_keep_step = [
            row
            for read, write in self._ports
            for row in ((time[write], time[read], 1), (time[read], time[write], -1))
        ]
        rows = np.array(
            [
                *operands_come_first,
                *values_outlive_their_readers,
                the_output_is_read,
                *so_are_writes,
                *ports_keep_step,
            ]
        )
        places = np.repeat(np.arange(len(rows)), 2), rows[:, :2].ravel()
        matrix = coo_array((np.tile([1, -1], len(rows)), places), shape=(len(rows), 2 * count))
        bits = np.array([self.sites[word].width / self.sites[word].period for word in gaps])
        # An inverter takes a LUT before a register, and none after it.
        bits += [isinstance(self.cells[word], Inverter) / 100 for word in gaps]
        bounds = [(t, t if self._is_pinned(word) else None) for word, t in earliest.items()]
        solution = linprog(
            np.concatenate([-bits, bits]),
            A_ub=matrix,
            b_ub=-rows[:, 2],
            bounds=[*bounds, *[(None, None)] * count],
            method="highs-ds",
        )
        times = {word: round(float(solution.x[at])) for word, at in time.items()}
        assert all(times[v] - times[u] >= gap for v in gaps for u, gap in gaps[v].items())
        return times

    def _postponed(self, gaps: Gaps, times: dict[Word, int]) -> dict[Word, int]:
        """Moves a cell later if delaying its operands costs less than delaying its result."""
        users = Counter(source for edges in self.edges.values() for source, _ in edges)
        latest: dict[Word, list[int]] = defaultdict(list)
        for word in reversed(gaps):
            sources = [source for source, _ in self.edges[word] if source.depends & DATA]
            cost = sum(self.sites[source].width / users[source] for source in sources)
            stays = self._is_pinned(word) or isinstance(self.cells[word], StoreRead)
            if latest[word] and not stays and cost <= self.sites[word].width:
                times[word] = min(latest[word])
            for start, gap in gaps[word].items():
                latest[start].append(times[word] - gap)
        return times
