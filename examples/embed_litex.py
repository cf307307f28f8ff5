"""A core inside a LiteX design: a sorter that a CPU, or a host over the UART, reaches by registers.

`python embed_litex.py` writes the design for an iCEBreaker under build/, with its register map in
csr.csv and LiteX's build script in gateware/. It needs `pip install litex`.
"""

from pathlib import Path

from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.lattice import LatticeiCE40Platform
from litex.gen import LiteXModule
from litex.soc.integration.builder import Builder
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import stream
from litex.soc.interconnect.csr import CSRField, CSRStatus, CSRStorage
from migen import ClockSignal, Instance, ResetSignal

import raspwire as rw

CLOCK_MHZ = 12
ICEBREAKER_PINS = [
    ("clk12", 0, Pins("35")),
    ("serial", 0, Subsignal("rx", Pins("6")), Subsignal("tx", Pins("9"))),
]


class RaspwireCore(LiteXModule):
    """Any core with one lane and no parameters, as two of LiteX's streams."""

    def __init__(self, platform, circuit, folder):
        interface = circuit.interface
        self.sink = sink = stream.Endpoint([("data", interface.input_width)])
        self.source = source = stream.Endpoint(
            [("data", interface.output_width), ("user", interface.user_width)]
        )
        platform.add_source(str(circuit.write(folder)))
        self.specials += Instance(
            circuit.top,
            i_clk=ClockSignal(),
            i_rst=ResetSignal(),
            i_s_axis_tdata=sink.data,
            i_s_axis_tlast=sink.last,
            i_s_axis_tvalid=sink.valid,
            o_s_axis_tready=sink.ready,
            o_m_axis_tdata=source.data,
            o_m_axis_tuser=source.user,
            o_m_axis_tlast=source.last,
            o_m_axis_tvalid=source.valid,
            i_m_axis_tready=source.ready,
        )


class Sorter(LiteXModule):
    """Write a frame of up to 16 bytes to `token`, then read `result` until its `last` is set."""

    def __init__(self, platform, folder):
        program = rw.load("lib:sort", vocab="0..255", max_len=16)
        circuit = rw.compile(program, rw.Hardware(family="ice40", clock_mhz=CLOCK_MHZ))
        self.core = core = RaspwireCore(platform, circuit, folder)
        # A register cannot wait, and the core stops taking tokens while results are left unread.
        self.tokens = tokens = stream.SyncFIFO(core.sink.description, 16, buffered=True)
        self.token = CSRStorage(fields=[CSRField("data", 8), CSRField("last")])
        self.result = CSRStatus(
            fields=[CSRField("data", 8), CSRField("last"), CSRField("flagged"), CSRField("valid")]
        )
        token, result = self.token.fields, self.result.fields
        self.comb += [
            tokens.sink.valid.eq(self.token.re),
            tokens.sink.data.eq(token.data),
            tokens.sink.last.eq(token.last),
            tokens.source.connect(core.sink),
            result.data.eq(core.source.data),
            result.last.eq(core.source.last),
            result.flagged.eq(core.source.user[0]),
            result.valid.eq(core.source.valid),
            core.source.ready.eq(self.result.we),
        ]


def write_design(folder="build", baud=115_200):
    folder = Path(folder)
    platform = LatticeiCE40Platform("ice40-up5k-sg48", ICEBREAKER_PINS, toolchain="icestorm")
    soc = SoCMini(platform, clk_freq=CLOCK_MHZ * 10**6)
    soc.crg = CRG(platform.request("clk12"))
    soc.add_uartbone(baudrate=baud)
    soc.sorter = Sorter(platform, folder / "sorter")
    builder = Builder(soc, str(folder), compile_software=False, csr_csv=str(folder / "csr.csv"))
    builder.build(build_name="top", run=False)


if __name__ == "__main__":
    write_design()
