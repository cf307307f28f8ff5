"""Fits the delay model to routed results, and writes it into each family's file.

python benchmarks/fit_delays.py [FAMILY...]

The probes are pipelined by the model as it stands, so a second run may move it a little again.
"""

import json
import re
import sys
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
from flow import note, route
from scipy.optimize import least_squares

import raspwire as rw
from raspwire.compiler.target.chips import Delays, default_target

FAMILIES = Path(__file__).parents[1] / "compiler" / "target"
CLOCKS_MHZ = {"ecp5": (90, 300), "ice40": (25, 100), "gowin": (40, 160)}
"""Many cells to a stage, and one."""
PULL = 0.1
"""Towards the present values, which settles the delays that no critical path tells apart."""


def probes():
    """(program, which clocks). Between them they put every kind of cell on a critical path."""
    x, before = rw.tokens, rw.select(rw.indices, rw.indices - 1, "==")
    y = rw.aggregate(before, x)
    total = rw.aggregate(rw.select(rw.indices, rw.indices, "<="), x, reduction="sum")
    both, fast = (0, 1), (1,)
    return [
        (rw.load("lib:dyck1", max_len=255), both),
        (rw.load("lib:reverse", vocab="0..255", max_len=400), fast),
        (rw.load("lib:reverse", vocab="0..255", max_len=24), fast),
        (rw.load("lib:histogram", vocab="0..255", max_len=12), both),
        (rw.load("lib:sort", vocab="0..255", max_len=12), fast),
        (rw.program(total, vocab=range(1 << 40), max_len=16), fast),
        (rw.program(x * y, vocab="0..4095", max_len=4), fast),
        (rw.program(x // (y + 1), vocab="0..255", max_len=4), both),
        (rw.program(rw.where(x < y, 5 * x + y, x - 3 * y), vocab="0..65535", max_len=4), both),
    ]


def measure(family):
    """The netlist of each probe, and its routed period in nanoseconds."""
    for number, (program, clocks) in enumerate(probes()):
        for mhz in (CLOCKS_MHZ[family][at] for at in clocks):
            hardware = rw.Hardware(family=family, clock_mhz=mhz, multipliers=1)
            circuit = rw.compile(program, hardware, top=f"probe_{number}_at_{mhz}")
            yield circuit.design.netlist, 1000 / route(circuit.verilog, circuit.top, family).mhz


def fit(family):
    samples = list(measure(family))
    present = np.array(astuple(default_target(family).delays))

    def errors(scales):
        delays = Delays(*present * np.exp(scales))
        return [np.log(netlist.slowest_path_with(delays) / routed) for netlist, routed in samples]

    best = least_squares(lambda s: [*errors(s), *PULL * s], np.zeros(len(present)))
    misses = np.abs(np.expm1(errors(best.x)))
    note(
        f"{family}: {len(samples)} probes, mean error {misses.mean():.0%}, worst {misses.max():.0%}"
    )
    return asdict(Delays(*(round(float(value), 3) for value in present * np.exp(best.x))))


if __name__ == "__main__":
    for family in sys.argv[1:] or CLOCKS_MHZ:
        path, fitted = FAMILIES / f"{family}.json", json.dumps(fit(family))
        path.write_text(re.sub(r'(?<="delays": )\{.*?\}', fitted, path.read_text()))
