"""What a machine of some size would take, without building it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.cells.state import InputBits
from raspwire.compiler.graph.encoding import bits_for
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.terms import Term, TermOp
from raspwire.compiler.ir.words import Word
from raspwire.compiler.netlist.mapping import map_cells
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.netlist.products import dsp_blocks
from raspwire.compiler.schedule.machine import roms
from raspwire.compiler.schedule.machine.caches import field_ranges, rows_of_an_entry
from raspwire.compiler.schedule.machine.cones import Cone, LaneFormula, Shared, Unit, Work
from raspwire.compiler.schedule.machine.formulas import FormulaLane
from raspwire.compiler.schedule.machine.layout import LanePlan, Sizes
from raspwire.compiler.schedule.streams import Streams, output, place
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, cheapest_ram, ram_area

_LINKS_OF_A_PORT = 1.25
_CONTROL = Area(35, 10)
"""Of a burst."""
_CLOCKS_IN_LINKS = 2
_CLOCKS_IN_A_PRODUCT = 4


class _Ports:
    """Stands in for the control of a unit."""

    def __init__(self, b: Builder) -> None:
        self._b, self._count = b, 0

    def port(self, low: int, high: int) -> Word:
        self._count += 1
        return place(self._b, InputBits("data", self._count), within=(low, high))

    def numbers(self, values: Sequence[int | None]) -> Word:
        cared = [value for value in values if value is not None] or [0]
        return self.port(min(cared), max(cared))

    def flag(self, values: NDArray[np.bool_]) -> Word:
        return self.port(0, 1)


@dataclass(frozen=True)
class _Lane:
    logic: Area
    tables: Area
    """Those that are each of one channel, and so are shared out among the lanes."""
    latency: int


class MachinePrices:
    def __init__(self, work: Work, hardware: Hardware, target: Target) -> None:
        self._work, self.target = work, target
        self._hardware = replace(hardware, fold=1)
        self.dsps = hardware.dsps_on(target)
        # With no LUT RAM, a long link takes a block RAM if one is left: only a build can tell.
        self._link_words = 32 if target.lut_ram else 2
        self._arrays: dict[tuple[int, ...], tuple[dict[Unit, int], Area]] = {}
        cones: dict[LaneFormula, list[Cone]] = defaultdict(list)
        for (_, unit, _), terms in work.jobs.items():
            if isinstance(unit, LaneFormula):
                cones[unit] += [cone for term in terms for cone in work.cones[term]]
        self._lanes = {formula: self._lane(formula, own) for formula, own in cones.items()}

    def latencies(self, layout: LanePlan) -> dict[Unit, int]:
        """A first guess."""
        sizes, found = layout.sizes, dict.fromkeys(layout.loads, _CLOCKS_IN_LINKS)
        for formula, lane in self._lanes.items():
            tree = sizes.lanes_of(formula).bit_length() if formula.reduction else 0
            found[formula] += lane.latency + tree
        found[Shared.ARRAY] = _CLOCKS_IN_LINKS + _CLOCKS_IN_A_PRODUCT + sizes.columns.bit_length()
        return found | {Shared.INPUTS: 0}

    def area(self, layout: LanePlan) -> Area:
        """With as many DSP blocks as it can use."""
        total = _times(_CONTROL, len(layout.jobs)) + self.array(layout)
        for formula, lane in self._lanes.items():
            total += _times(lane.logic, layout.sizes.lanes_of(formula)) + lane.tables
        return total

    def array_alone(self, sizes: Sizes) -> tuple[dict[Unit, int], Area]:
        """Its beats and those of its caches, and its area."""
        if (
            key := (sizes.rows, sizes.columns, sizes.scored_keys, sizes.mixed_keys)
        ) not in self._arrays:
            layout = LanePlan(self._work, sizes, array_alone=True)
            self._arrays[key] = layout.loads, self.array(layout)
        return self._arrays[key]

    def array(self, layout: LanePlan) -> Area:
        if Shared.ARRAY not in layout.loads:
            return Area()
        sizes, total = layout.sizes, Area()
        vector, weight, factor, sources = self._array_widths
        lanes = sizes.rows * sizes.columns
        if rows := sum(len(job.opens) for job in layout.jobs if job.weights is not None):
            words = lanes * weight / roms.WIDEST_WORD
            one = roms.table_area(rows, min(lanes * weight, roms.WIDEST_WORD), self.target)
            total += _times(one, max(1, words))
        for cache, entries in layout.entries.items():
            keys, banks = layout.slots * (1 if cache.is_causal else 2), sizes.banks(cache)
            width = roms.total_width(field_ranges(layout, cache))
            bank = self._ram(len(entries) * rows_of_an_entry(keys, banks), width)
            total += _times(bank + Area(width, width), banks) + self._ram(self._link_words, width)
        blocks = dsp_blocks(vector, factor, self.target.dsp_bits)
        product = vector + factor
        logic = (product + 4) * max(1, blocks) if blocks else vector * factor
        total += _times(Area(logic, 2 * logic + factor, dsps=blocks), lanes)
        total += _times(self._link(vector), sources * max(sizes.columns, sizes.rows / 2))
        return total + _times(self._link(product) + Area(2 * product, product), 2 * sizes.rows)

    @cached_property
    def _array_widths(self) -> tuple[int, int, int, int]:
        """Of the vector, a weight, and anything that meets the vector; and the vector's sources."""
        vectors: set[Term] = set()
        cached: set[Term] = set()
        weight = 0
        for (_, unit, _), terms in self._work.jobs.items():
            if unit is Shared.ARRAY and terms[0].op is TermOp.DOT:
                operands, matrix = self._work.matrix(terms)
                vectors.update(operands)
                weight = max(weight, bits_for(min(-1, int(matrix.min())), int(matrix.max())))
            elif unit is Shared.ARRAY:
                for term in terms:
                    vectors.update(term.args[: len(term.args) // 2])
                    cached.update(term.args[len(term.args) // 2 :])
        jobs = self._work.jobs.items()
        sources = {unit for (_, unit, _), terms in jobs if not vectors.isdisjoint(terms)}
        widths = (
            bits_for(min([-1, *(x.low for x in terms)]), max([0, *(x.high for x in terms)]))
            for terms in (vectors, cached)
        )
        return next(widths), weight, max(weight, next(widths)), len(sources)

    def _ram(self, words: int, width: int) -> Area:
        return ram_area(words, width, cheapest_ram(words, width, self.target), self.target)

    def _link(self, width: int) -> Area:
        return self._ram(self._link_words, width) + Area(width / 2 + 4, 4)

    def _lane(self, formula: LaneFormula, cones: list[Cone]) -> _Lane:
        b = Builder(Problem(Vocabulary(range(2)), self._work.tensors.max_len))
        ports = _Ports(b)
        items = np.arange(len(cones))
        last_slot = np.where(items % 2, self._work.tensors.max_len - 1, 0)
        lane = FormulaLane(b, ports, cones, items, last_slot, 1, self.target)
        operands = [
            ports.port(min(term.low for term in terms), max(term.high for term in terms))
            for terms in zip(*(cone.operands for cone in cones), strict=True)
        ]
        result = lane.build(formula, operands)
        root = output(b, b.true, b.true, b.any(lane.failures), result)
        streams = Streams(root, self._hardware.shape(b.problem), 0, gapless=False)
        mapped = map_cells(b, streams, self.target, 0 if self.dsps == 0 else None)
        netlist = Netlist(mapped, self._hardware, self.target)
        logic = sum((self._link(word.width) for word in operands), Area())
        logic = _times(logic, _LINKS_OF_A_PORT) + netlist.area
        ends = sum(site.width for word, site in netlist.sites.items() if not word.args)
        logic += _times(netlist.shell_area + Area(ffs=ends), -1)
        logic += Area(2 * result.width, result.width) if formula.reduction else Area()
        tables = {term.attr for cone in cones for term in cone.terms if term.op is TermOp.TABLE}
        own = Area(brams=netlist.area.brams if 2 * len(tables) > len(cones) else 0)
        logic = replace(logic, brams=logic.brams - own.brams)
        return _Lane(logic, own, netlist.times[mapped.output])


def _times(area: Area, count: float) -> Area:
    blocks = ceil(area.brams * count), ceil(area.dsps * count)
    return Area(area.luts * count, area.ffs * count, *blocks, area.ram_luts * count)
