"""A pipeline: its cells, their clocks, the delay lines between them and the DSP blocks."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import log2
from typing import Any

from raspwire.compiler import limits
from raspwire.compiler.cells.cell import Site, Stepped
from raspwire.compiler.cells.logic import Loaded, Product
from raspwire.compiler.cells.loops import Recurring
from raspwire.compiler.cells.state import InputBits, Output, StepCounter, Tap
from raspwire.compiler.errors import LimitError
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir import text
from raspwire.compiler.ir.pool import too_large
from raspwire.compiler.ir.words import Word
from raspwire.compiler.netlist.cells import AnyCell, cell_of
from raspwire.compiler.netlist.delays import Delay, Stretch, Strobe, lay_out
from raspwire.compiler.netlist.pipeline import Pipeliner
from raspwire.compiler.schedule.streams import Edge, Streams, edge
from raspwire.compiler.target.chips import Delays, Target
from raspwire.compiler.target.storage import Area

_USABLE_PERIOD = 0.9
"""The rest is left for routes that turn out longer than the model's."""


_FEWEST_LEVELS = 3
_MOST_ON_A_BARE_ENABLE = 400


class Netlist:
    def __init__(
        self, streams: Streams, hardware: Hardware, target: Target, is_pipelined: bool = True
    ) -> None:
        """`streams` are mapped: each word is one cell."""
        self.streams, self.hardware, self.target = streams, hardware, target
        periods = streams.periods()
        if len(periods) > limits.CIRCUIT_NODES:
            raise too_large(Counter(word.origin for word in periods).most_common(1)[0][0])
        self.cells = {word: _mapped_cell(word) for word in periods}
        """Operands first."""
        self.sites = self._sites(periods)
        self._check_memory()
        self.timed = [w for w, c in self.cells.items() if c.is_timed and not isinstance(c, Tap)]
        """The cells that have a clock."""
        self.edges = {
            word: [found for found in map(edge, word.args) if self.cells[found.source].is_timed]
            for word in self.timed
        }
        registered = {word for word in self.timed if streams.is_direct and self._has_memory(word)}
        self._pipeliner = Pipeliner(self.edges, self.cells, self.sites, self._budget(), registered)
        self.early_skid: list[Word] = []
        """What leaves a direct first stage, if the skid buffer is there and not at the output."""
        if not is_pipelined:
            self.times = dict.fromkeys(self.timed, 0)
        elif streams.is_direct and len(self.timed) <= _MOST_ON_A_BARE_ENABLE * 4:
            delays = self._with_an_early_skid(target.delays)
            self.times = replace(self._pipeliner, delays=delays).times()
            self.early_skid = self._narrow_first_stage()
            if not self.early_skid:
                self.times = self._pipeliner.times()

    @cached_property
    def times(self) -> dict[Word, int]:
        return self._pipeliner.times()

    @property
    def loop_latencies(self) -> dict[Any, int]:
        """The tap that each writer of a `Store` needs. With less, there are no `times`."""
        return self._pipeliner.loop_latencies()

    def _budget(self) -> float:
        """For the logic of a stage, in nanoseconds."""
        delays = self.target.delays
        period = 1000 / (self.hardware.clock_mhz or self.target.default_mhz)
        usual, whole = period * _USABLE_PERIOD - delays.register, period - delays.register
        if not self.streams.shape.is_widened:
            return usual
        # A stage of K lanes is K times the registers, so two that gain little are left out: one
        # that only buys the margin at under three LUTs a stage, and one that a loop would waste.
        loops = (w for w, cell in self.cells.items() if isinstance(cell, Recurring))
        slowest = max((self.cells[w].timing(self.sites[w]).inside for w in loops), default=0)
        if slowest > whole:
            return slowest / _USABLE_PERIOD
        return max(usual, min(whole, _FEWEST_LEVELS * delays.lut + 1e-6))

    def _with_an_early_skid(self, delays: Delays) -> dict[Word, float]:
        """Its multiplexer is in the first stage, and not the last."""
        ports = (word for word, cell in self.cells.items() if isinstance(cell, InputBits))
        return dict.fromkeys(ports, delays.lut) | {self.streams.output: 0}

    def _narrow_first_stage(self) -> list[Word]:
        """With the skid buffer there, the sink's `ready` enables the whole pipeline, which must
        therefore be small."""
        reach: dict[Word, int] = defaultdict(int)
        for word, edges in self.edges.items():
            for operand in edges:
                reach[operand.source] = max(reach[operand.source], self.tap(word, operand))
        leaving = [word for word, far in reach.items() if far and not self.times[word]]
        registers = sum(far * self.sites[word].width for word, far in reach.items())
        is_narrower = 2 * sum(self.sites[word].width for word in leaving) < self._result_bits
        return leaving if is_narrower and registers <= _MOST_ON_A_BARE_ENABLE else []

    def _has_memory(self, word: Word) -> bool:
        """Whether a cell has registers, or reads another slot, a counter or a parameter, which
        settles a clock after its load."""
        cell, operands = self.cells[word], map(edge, word.args)
        has_state = cell.latency > 0 or isinstance(cell, Stepped | Output)
        return has_state or any(
            at or isinstance(self.cells[source], StepCounter | Loaded) for source, at in operands
        )

    def _sites(self, periods: dict[Word, int]) -> dict[Word, Site]:
        """Only the low bits that something reads are built."""
        wanted, widths = dict.fromkeys([*self.streams.writes, self.streams.output], 1), {}
        for word, cell in reversed(self.cells.items()):
            used = max(1, min(word.width, wanted[word]))
            widths[word] = used if cell.is_truncatable else word.width
            for arg, bits in zip(word.args, cell.reads(widths[word]), strict=True):
                wanted[arg] = max(wanted.get(arg, 0), bits)

        def site(word: Word) -> Site:
            inputs = sum(widths[arg] for arg in word.args if not arg.is_const)
            return Site(word, widths[word], inputs, periods[word], self.target)

        return {word: site(word) for word in self.cells}

    def _check_memory(self) -> None:
        depths = {word: cell.stored_words() for word, cell in self.cells.items()}
        for word, cell in self.cells.items():
            if isinstance(cell, Tap):
                line = abs(cell.clocks) // self.streams.shape.clocks
                depths[word.args[0]] = max(depths[word.args[0]], line)
        bits = sum(depth * self.sites[word].width for word, depth in depths.items())
        if bits > limits.MEMORY_BITS:
            raise LimitError(
                f"the circuit stores {bits:,} bits, over the limit of {limits.MEMORY_BITS:,}",
                "lower --max-len",
            )

    def dump(self) -> str:
        """The mapped words, each after the clock of its result and its kind of cell."""

        def note(word: Word) -> str:
            return f"{self.times.get(word, ''):>4} {type(self.cells[word]).__name__:<14}"

        return text.listing(list(self.cells), note)

    def start(self, word: Word) -> int:
        """The clock at which a cell reads its operands for slot 0."""
        return self.times[word] - self.cells[word].latency

    def strobe(self, word: Word, period: int | None = None) -> Strobe:
        """When a cell reads its operands."""
        period = period or self.sites[word].period
        return Strobe(period, self.start(word) % period)

    def tap(self, word: Word, operand: Edge) -> int:
        """How many registers down its delay line a cell finds `operand`."""
        clocks = self.start(word) - operand.offset - self.times[operand.source]
        period = self.sites[operand.source].period
        return clocks // period if self.cells[operand.source].holds else -(-clocks // period)

    @cached_property
    def multipliers(self) -> list[list[Word]]:
        """The products that each DSP block makes."""
        blocks: dict[tuple[int, int], list[Word]] = defaultdict(list)
        turns = Counter[Strobe]()
        for word in self.timed:
            if isinstance(self.cells[word], Product):
                blocks[self.sites[word].period, turns[self.strobe(word)]].append(word)
                turns[self.strobe(word)] += 1
        return list(blocks.values())

    @cached_property
    def delays(self) -> list[Delay]:
        taps: dict[Word, set[int]] = defaultdict(lambda: {0})
        for word, edges in self.edges.items():
            for operand in edges:
                taps[operand.source].add(self.tap(word, operand))
        stretches = []
        for source, used in taps.items():
            period = self.sites[source].period
            strobe = Strobe(period, (self.times[source] - self.cells[source].holds) % period)
            stretches += [(Stretch(source, *ends), strobe) for ends in pairwise(sorted(used))]
        return lay_out(
            stretches, lambda word: self.sites[word].width, self._area_without_delays, self.target
        )

    @cached_property
    def cell_areas(self) -> dict[Word, Area]:
        areas = {word: cell.area(self.sites[word]) for word, cell in self.cells.items()}
        if self.streams.is_direct:
            areas |= {
                word: Area() for word, cell in self.cells.items() if isinstance(cell, InputBits)
            }
        clocks: dict[Word, set[int]] = defaultdict(set)
        for word in self.timed:
            for source, offset in map(edge, word.args):
                if isinstance(counter := source.op, StepCounter):
                    cycle = counter.modulus * counter.clocks
                    clocks[source].add((self.start(word) - offset) % cycle)
        return areas | {word: sum([areas[word]] * len(at), Area()) for word, at in clocks.items()}

    @property
    def _result_bits(self) -> int:
        return sum(field.width for field in self.streams.output.args if not field.is_const)

    @property
    def latency(self) -> int:
        """With the output register, and the input register if there is one."""
        return self.times[self.streams.output] + 2 - self.streams.is_direct

    @property
    def shell_area(self) -> Area:
        width = self._result_bits
        if spare := sum(self.sites[word].width for word in self.early_skid):
            return Area(spare + 4, width + spare + 3)
        return Area(width + 8, 2 * width + 3) if self.hardware.flow_control else Area(ffs=width)

    @cached_property
    def _area_without_delays(self) -> Area:
        return sum(self.cell_areas.values(), self.shell_area + Area(dsps=len(self.multipliers)))

    @cached_property
    def area(self) -> Area:
        return sum((delay.area(self.target) for delay in self.delays), self._area_without_delays)

    @cached_property
    def loop_mhz(self) -> dict[Word, float]:
        """For each recurrence, the clock that its loop allows by the delay model."""
        loops = (word for word, cell in self.cells.items() if isinstance(cell, Recurring))
        inside = {word: self.cells[word].timing(self.sites[word]).inside for word in loops}
        return {word: 1000 / (ns + self.target.delays.register) for word, ns in inside.items()}

    @cached_property
    def slowest_path(self) -> float:
        """In nanoseconds, by the delay model."""
        return self.slowest_path_with(self.target.delays)

    def slowest_path_with(self, delays: Delays) -> float:
        target = replace(self.target, delays=delays)
        arrivals: dict[Word, float] = {}
        moved = self._with_an_early_skid(delays) if self.early_skid else {}
        slowest = delays.dsp if self.multipliers else 0.0
        if self.hardware.flow_control:
            slowest = max(slowest, delays.enable * log2(self.area.ffs))
        for word, edges in self.edges.items():
            before, after, inside = self.cells[word].timing(
                self.sites[word]._replace(target=target)
            )
            before = moved.get(word, before)
            direct = [arrivals[e.source] for e in edges if self.tap(word, e) == 0]
            arrival = max(direct, default=0.0) + before
            arrivals[word] = after if self.cells[word].latency else arrival
            slowest = max(slowest, arrival, after, inside)
        return slowest + delays.register


def _mapped_cell(word: Word) -> AnyCell:
    if (cell := cell_of(word)) is None:
        raise AssertionError(f"{word} ({word.op}) was not mapped onto a cell")
    return cell
