"""A core in your own Amaranth top, fed from pins: a peak meter for an 8-bit parallel converter.

`python embed_pins.py` builds build/top.bin for an iCEBreaker. The converter's data are on PMOD 1A
and its clock on pin 1 of PMOD 2. PMOD 1B shows the largest of each 256 samples.
"""

import os
import shutil

from amaranth.build import Pins, Resource, Subsignal
from amaranth.hdl import Elaboratable, Module, Signal
from amaranth.lib import io
from amaranth_boards.icebreaker import ICEBreakerPlatform

import raspwire as rw

SAMPLES = 256
so_far = rw.select(rw.indices, rw.indices, "<=")
peak = rw.program(rw.aggregate(so_far, rw.tokens, reduction="max"), vocab="0..255", max_len=SAMPLES)


class PeakMeter(Elaboratable):
    """`pins` has the ports `clock`, `sample` and `peak`."""

    def __init__(self, pins):
        self._pins = pins

    def elaborate(self, platform):
        m = Module()
        hardware = rw.Hardware(family="ice40", clock_mhz=12)
        m.submodules.core = core = rw.compile(peak, hardware).component()
        m.submodules.clock = clock = io.Buffer("o", self._pins.clock)
        m.submodules.sample = sample = io.Buffer("i", self._pins.sample)
        m.submodules.shown = shown = io.Buffer("o", self._pins.peak)

        # The converter changes its data after its clock rises, so they are taken a period later.
        count = Signal(range(SAMPLES))
        m.d.sync += [clock.o.eq(~clock.o), core.i.valid.eq(~clock.o)]
        with m.If(~clock.o):
            m.d.sync += [
                core.i.payload.data.eq(sample.i),
                core.i.payload.last.eq(count == SAMPLES - 1),
                count.eq(count + 1),
            ]

        # Pins cannot wait. A core with no fold is always ready, as long as its results are taken.
        m.d.comb += core.o.ready.eq(1)
        with m.If(core.o.valid & core.o.payload.last):
            m.d.sync += shown.o.eq(core.o.payload.data)
        return m


def build(folder="build"):
    # Amaranth looks for the system's tools, unless it is told of those of raspwire[toolchain].
    for tool in ("yosys", "nextpnr-ice40", "icepack"):
        if not shutil.which(tool):
            os.environ.setdefault(tool.upper().replace("-", "_"), f"yowasp-{tool}")
    platform, all_eight = ICEBreakerPlatform(), "1 2 3 4 7 8 9 10"
    meter = Resource(
        "meter",
        0,
        Subsignal("sample", Pins(all_eight, dir="i", conn=("pmod", 0))),
        Subsignal("peak", Pins(all_eight, dir="o", conn=("pmod", 1))),
        Subsignal("clock", Pins("1", dir="o", conn=("pmod", 2))),
    )
    platform.add_resources([meter])
    platform.build(PeakMeter(platform.request("meter", dir="-")), build_dir=folder)


if __name__ == "__main__":
    build()
