"""Where the clocks of a step go, as the array sees them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from raspwire.compiler.ir.terms import TermOp
from raspwire.compiler.schedule.machine.cones import Shared, Unit
from raspwire.compiler.schedule.machine.layout import NONE, ZERO, Burst
from raspwire.compiler.schedule.machine.timetable import Timetable


class ArrayUsage(NamedTuple):
    beats: Counter[TermOp]
    products: Counter[TermOp]
    """Those that are needed, by the longest frame."""
    waits: Counter[Unit]
    """Its idle clocks, by the unit that was last with the operands of its next beat. Those under
    the inputs end a step or start the next."""


def array_usage(table: Timetable) -> ArrayUsage:
    layout, usage = table.layout, ArrayUsage(Counter(), Counter(), Counter())
    makers: list[Unit] = [Shared.INPUTS] * len(layout.terms)
    starts = []
    for job, clocks in zip(layout.jobs, table.clocks, strict=True):
        for value in job.results[job.results != NONE]:
            makers[value] = job.unit
        if job.unit is Shared.ARRAY:
            op = job.cache.op if job.cache else TermOp.DOT
            usage.beats[op] += len(clocks)
            usage.products[op] += _products(table, job)
            starts += [(clocks[at] % table.fold, clocks[at], job, at) for at in range(len(clocks))]
    starts.sort(key=lambda start: start[0])
    firsts = np.flatnonzero([job.opens[at] for _, _, job, at in starts]).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(starts)], strict=True):
        if idle := int(starts[first][0] - starts[first - 1][0] - 1) % table.fold:
            reads = np.concatenate([job.reads[at] for _, _, job, at in starts[first:end]])
            reads = reads[reads > ZERO]
            latest = reads[table.written[reads].argmax()] if first else ZERO
            usage.waits[makers[latest]] += idle
    return usage


def _products(table: Timetable, job: Burst) -> int:
    terms = {table.layout.terms[value] for value in job.results[job.results != NONE]}
    sizes = (len(term.args) for term in terms if term)
    return sum(sizes) if job.cache is None else sum(sizes) // 2 * table.layout.work.tensors.max_len
