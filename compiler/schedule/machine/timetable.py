"""Gives each beat its clock. A unit works on several tokens in turn, so it is busy at the same
clocks of every step, however many steps a token takes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from raspwire.compiler.ir.terms import TermOp, ring_places
from raspwire.compiler.schedule.machine.cones import Cache, Shared, Unit
from raspwire.compiler.schedule.machine.layout import NONE, Burst, Ints, LanePlan
from raspwire.compiler.target.chips import Target

_RETRIES = 2


@dataclass(frozen=True)
class Timetable:
    layout: LanePlan
    fold: int
    latencies: Mapping[Unit, int]
    """The clocks from a beat's reads to its writes."""
    clocks: list[Ints]
    """Of the beats of each job, from the start of the token's own step."""
    written: Ints
    """The clock of each value."""
    rings: Mapping[Cache, int]
    """How many keys each cache holds."""
    target: Target

    @property
    def end(self) -> int:
        return int(self.written.max())


def timetable(
    layout: LanePlan,
    fold: int,
    latencies: Mapping[Unit, int],
    waits: Mapping[int, int],
    target: Target,
) -> Timetable | None:
    """None if the fold is too short. `waits` has the steps that each input comes late."""
    not_before = np.zeros(len(layout.terms), np.int64)
    for _ in range(_RETRIES + 1):
        tries = (
            _placed(layout, fold, latencies, waits, not_before, way)
            for way in (_first_fit, _packed)
        )
        if (placed := next(filter(None, tries), None)) is None:
            return None
        clocks, written = placed
        last_read = np.zeros_like(written)
        for job, times in zip(layout.jobs, clocks, strict=True):
            if job.cache:
                np.maximum.at(last_read, _entries(layout, job), times)
        rings, is_in_time = {}, True
        for cache, entries in layout.entry_values.items():
            kept = last_read[entries] - written[entries]
            if cache.is_causal:
                # The next frame starts at the same place, and may do so with the next step.
                rings[cache], most = layout.slots, fold - 1
            else:
                places = layout.work.tensors.max_len + int(kept.max()) // fold
                rings[cache] = 1 << (max(places, layout.slots) - 1).bit_length()
                longest = ring_places(layout.work.tensors.max_len)
                most = (longest - layout.work.tensors.max_len + 1) * fold - 1
            not_before[entries] = np.maximum(0, last_read[entries] - most + fold // 4)
            is_in_time &= bool(kept.max() <= most)
        if is_in_time:
            return Timetable(layout, fold, latencies, clocks, written, rings, target)
    return None


def _entries(layout: LanePlan, job: Burst) -> Ints:
    assert job.cache
    entries: Ints = np.array(layout.entry_values[job.cache])[job.items[:, 0]]
    return entries


def _placed(
    layout: LanePlan,
    fold: int,
    latencies: Mapping[Unit, int],
    waits: Mapping[int, int],
    not_before: Ints,
    place: Callable[[bytearray, Ints, Ints], Ints | None],
) -> tuple[list[Ints], Ints] | None:
    if max(layout.loads.values()) > fold:
        return None
    written = np.full(len(layout.terms) + 1, -1)  # The last is that of NONE.
    busy: dict[Unit, bytearray] = defaultdict(lambda: bytearray(2 * fold))
    clocks = []
    for job in layout.jobs:
        if job.unit is Shared.INPUTS:
            for value in job.results[0]:
                term = layout.terms[value]
                assert term is not None
                written[value] = fold * waits.get(term.attr, 0) * (term.op is TermOp.INPUT)
            clocks.append(np.zeros(1, np.int64))
            continue
        latency = latencies[job.unit]
        ready = written[job.reads].max(axis=1, initial=-1) + 1
        if job.cache:
            wait = 0 if job.cache.is_causal else (layout.work.tensors.max_len - 1) * fold
            ready = np.maximum(ready, written[_entries(layout, job)] + 1 + wait)
        if isinstance(job.unit, Cache):
            ready = np.maximum(ready, not_before[job.results[:, 0]] - latency)
        if (times := place(busy[job.unit], ready, np.flatnonzero(job.opens))) is None:
            return None
        written[job.results] = times[:, None] + latency
        written[NONE] = -1
        clocks.append(times)
    return clocks, written[:-1]


def _first_fit(busy: bytearray, ready: Ints, starts: Ints) -> Ints | None:
    """`busy` holds the clocks of a step twice, so that a run can pass the end of one."""
    fold, beats = len(busy) // 2, np.arange(len(ready))
    lengths = np.diff(starts, append=len(ready))
    earliest = np.maximum.reduceat(ready - beats, starts) + starts
    found, clock = [], 0
    for length, due in zip(lengths.tolist(), earliest.tolist(), strict=True):
        clock = max(clock, due)
        phase, free = clock % fold, bytes(length)
        if (at := busy.find(free, phase)) < 0:
            if (at := busy.find(free)) < 0:
                return None
            phase -= fold
        found.append(clock + at - phase)
        clock = found[-1] + length
        for start in (at % fold - fold, at % fold, at % fold + fold):
            first, end = max(start, 0), min(start + length, 2 * fold)
            if first < end:
                busy[first:end] = b"\1" * (end - first)
    times: Ints = np.repeat(np.array(found) - starts, lengths) + beats
    return times


def _packed(busy: bytearray, ready: Ints, starts: Ints) -> Ints:
    """Right after the unit's last job: that leaves no gaps, but may wait for nearly a step."""
    fold, beats, phase = len(busy) // 2, np.arange(len(ready)), busy.find(0)
    busy[phase : phase + len(ready)] = b"\1" * len(ready)
    earliest = int((ready - beats).max())
    return earliest + (phase - earliest) % fold + beats
