"""The schedule that takes one position per step: positions lie in time, keys in space or in RAM.

A position is a token or, in a module that has been widened, a beat of them.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

from raspwire.compiler.cells.loops import Carry, StateLoop
from raspwire.compiler.cells.tables import KeyTable
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.combining import Masked
from raspwire.compiler.ir.keys import at_index
from raspwire.compiler.ir.terms import Tensors
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import Combiner, Module, Origin, Word, WordOp
from raspwire.compiler.schedule.lane import Lane
from raspwire.compiler.schedule.machine.machine import MachineStreams, build_machine
from raspwire.compiler.schedule.machine.timetable import Timetable
from raspwire.compiler.schedule.packing import packed
from raspwire.compiler.schedule.pairwise import Pairwise
from raspwire.compiler.schedule.streams import Streams, control, output, place
from raspwire.compiler.traversal import post_order

_WIDEST_SHARED_RAM = 64


def one_lane(
    b: Builder,
    module: Module,
    hardware: Hardware,
    timetables: Mapping[Tensors, Timetable] | None = None,
) -> Streams:
    return _OneLane(b, module, hardware, timetables or {}).schedule()


class _OneLane:
    def __init__(
        self,
        b: Builder,
        module: Module,
        hardware: Hardware,
        timetables: Mapping[Tensors, Timetable],
    ) -> None:
        self.b, self.module, self.hardware, self.timetables = b, module, hardware, timetables
        self.machines: dict[Word, MachineStreams] = {}
        b.origin = Origin()  # the control streams belong to no statement
        self.waits = Waits(b)
        self._data_bits = hardware.shape(b.problem).lanes * b.problem.vocabulary.encoding.width
        self.wait = max(map(self.waits.of, module.roots))
        self.lane = Lane(b, hardware.clocks, gapless=self.wait > 0)
        self.streams: dict[Word, Word] = {}
        self.positional: dict[tuple[Word, int], Word] = {}
        self.finals: dict[tuple[int, int], list[Word]] = {}

    def schedule(self) -> Streams:
        b, lane = self.b, self.lane
        words = [w for w in post_order(self.module.roots, self.waits.operands) if not w.is_pair]
        for word in words:
            if word.op in (WordOp.FINAL, WordOp.LENGTH):
                self.finals.setdefault((self.waits.of(word), self._settled(word)), []).append(word)
        for word in sorted(words, key=self.waits.of):
            if not word.is_positional:
                self.stream(word, 0)
        b.origin = Origin()
        fields = [self.stream(field, self.wait) for field in self.module.fields]
        failures = [self.stream(check.failed, self.wait) for check in self.module.checks]
        if self.hardware.checked and not b.problem.is_endless:
            index = lane.index(0)
            failures.append(b.all([b.equal(index, lane.max_len - 1), b.not_(lane.end)]))
            failures.append(b.all([b.less(index, b.problem.min_len - 1), lane.end]))
        error = lane.frame.scan(Combiner.MAX, Masked(b.true, b.any(failures)), (0, 1))
        shape, emit = self.hardware.shape(b.problem), self.module.emit
        keep = [self.stream(self.module.kept, self.wait)] if self.module.kept else []
        if shape.is_wide and emit != "last":
            keep, fields = fields[: shape.lanes], fields[shape.lanes :]
        spills = shape.is_wide and emit == "some"
        parts = packed(lane, error, keep, fields) if spills else [lane.end, error, *keep, *fields]
        result = output(b, lane.valid, *parts)
        writes = tuple(write for machine in self.machines.values() for write in machine.writes)
        return Streams(result, shape, len(keep), lane.gapless, emit is not None, spills, writes)

    def stream(self, word: Word, wait: int) -> Word:
        """What depends on positions alone is computed afresh wherever it is needed."""
        if word.is_positional:
            if (word, wait) not in self.positional:
                new = at_index(self.b, word, self.lane.index(wait))
                self.positional[word, wait] = inherit_name(new, word)
            return self.positional[word, wait]
        if word not in self.streams:
            outer = self.b.origin
            for part in post_order([word], self._missing_operands):
                if part not in self.streams:
                    self.b.origin = part.origin
                    new = self.b.narrow(self._build(part), part.low, part.high)
                    self.streams[part] = inherit_name(new, part)
            self.b.origin = outer
        return self.streams[word]

    def _missing_operands(self, word: Word) -> list[Word]:
        operands = self.waits.operands(word)
        return [a for a in operands if not (a.is_pair or a.is_positional or a in self.streams)]

    def _build(self, word: Word) -> Word:
        b, lane, wait = self.b, self.lane, self.waits.of(word)
        if self.waits.tests_the_end(word):
            ends = lane.ends_within(-word.attr)
            if word.op is WordOp.BELOW:
                return b.not_(ends)
            return b.all([ends, b.not_(lane.ends_within(-word.attr - 1))])
        match word.op:
            case WordOp.REDUCE:
                return Pairwise(lane, self.stream, word, wait).build()
            case WordOp.FINAL | WordOp.LENGTH:
                return self._final(word, wait)
            case WordOp.GATHER:
                value, address = word.args
                earlier = self.waits.of(value)
                stream, at = self.stream(value, earlier), self.stream(address, wait)
                return lane.gather(stream, at, word.attr, wait - earlier, wait)
            case WordOp.SCATTER:
                earlier = wait - (lane.max_len - 1)
                mask, value, address = (self.stream(arg, earlier) for arg in word.args)
                return lane.scatter(mask, value, address, earlier)
            case WordOp.TOTAL:
                earlier = wait - word.attr
                value, slot = (self.stream(arg, earlier) for arg in word.args)
                return lane.total(value, slot, word.attr, earlier)
            case WordOp.SORT | WordOp.BUBBLE | WordOp.MERGE_SORT:
                earlier = self.waits.of(word.args[0])
                unsorted = self.stream(word.args[0], earlier)
                if word.op is WordOp.MERGE_SORT:
                    return lane.merge_sort(unsorted, word.attr[0], word.attr[1], earlier)
                ignored, cells = (
                    word.attr if word.op is WordOp.BUBBLE else (word.attr, lane.max_len - 1)
                )
                return lane.chain(unsorted, ignored, cells, lane.end)
            case WordOp.TENSORS:
                operands = [self.stream(arg, self.waits.of(arg)) for arg in word.args]
                self.machines[word] = build_machine(lane, self.timetables[word.attr], operands)
                return self.machines[word].failed
            case WordOp.CHANNEL:
                return self.machines[word.args[0]].results[int(word.attr)]
            case WordOp.REMAINING:
                return lane.remaining(word.attr)
        return self._in_step(word, [self.stream(arg, wait) for arg in word.args])

    def _in_step(self, word: Word, args: list[Word]) -> Word:
        """A word that is ready as soon as its operands are."""
        b, lane, within = self.b, self.lane, (word.low, word.high)
        match word.op, args:
            case WordOp.SCAN, [mask, value]:
                return lane.frame.scan(word.attr, Masked(mask, value), within)
            case WordOp.SEGMENT_SCAN, [restart, mask, value]:
                segment = replace(lane.frame, first=b.any([lane.first, restart]))
                return segment.scan(word.attr, Masked(mask, value), within)
            case WordOp.RECALL, [mask, key, value, query]:
                return lane.recall(mask, key, value, query, word.attr, within)
            case WordOp.TALLY, [fresh, key, value]:
                cell = KeyTable(word.attr, 1 << key.width)
                return place(b, cell, lane.frame.enable, fresh, key, value, within=within)
            case WordOp.INPUT, [] if word.attr >= self._data_bits:
                return control(b, "keep", word.attr - self._data_bits)
            case WordOp.RECUR, operands if set(word.attr.shown) <= set(word.attr.states):
                controls = lane.frame.enable, lane.end
                return lane.ahead(
                    place(b, Carry(word.attr), *controls, *operands, within=within), -1
                )
            case WordOp.RECUR, operands:
                loop = StateLoop(word.attr)
                return place(b, loop, lane.frame.enable, lane.end, *operands, within=within)
        return b.copy(word, args)

    def _settled(self, final: Word) -> int:
        return int(final.attr) if final.op is WordOp.FINAL else self.lane.max_len - 1

    def _final(self, word: Word, wait: int) -> Word:
        """Final values that are due together share one RAM."""
        b, settled = self.b, self._settled(word)
        earlier = wait - settled
        group, width = [word], word.width
        # Those that wait for nothing need no RAM, and may be made from each other.
        for other in self.finals.get((wait, settled), []) if settled else ():
            fits = width + other.width <= _WIDEST_SHARED_RAM
            if other is not word and other not in self.streams and fits:
                group.append(other)
                width += other.width
        sources = [b.index if member.op is WordOp.LENGTH else member.args[0] for member in group]
        parts = [self.stream(source, earlier) for source in sources]
        starts = list(accumulate((part.width for part in parts), initial=0))[:-1]
        packed = b.linear(
            (b.seal(b.rem(b.seal(part), 1 << part.width)), 1 << start)
            for part, start in zip(parts, starts, strict=True)
        )
        final = self.lane.final(b.seal(packed), settled, wait)
        for member, part, start in zip(group, parts, starts, strict=True):
            value = b.assume(b.sliced(final, start, part.width, part.low < 0), part.low, part.high)
            value = b.add(value, int(member.op is WordOp.LENGTH))
            self.streams[member] = inherit_name(b.narrow(value, member.low, member.high), member)
        return self.streams[word]
