"""A virtual board's Ethernet port, which a host reaches through a loopback UDP port."""

import re
from dataclasses import replace
from importlib import resources

from raspwire.boards.ethernet.phy import RESOURCE
from raspwire.boards.ethernet.transport import UdpTransport
from raspwire.boards.folder import VIRTUAL_FILE, BuildRecord
from raspwire.sim.simulators import VerilogModel
from raspwire.sim.virtual.chips import BenchPin, VirtualChip

LOOPBACK = "127.0.0.1"

_PINS = [
    BenchPin(f"{RESOURCE}_0__{side}_{name}__io", direction, f"{side}_{name}", width)
    for side, direction in [("rx", "input"), ("tx", "output")]
    for name, width in [("clk", 1), ("ctl", 1), ("data", 4)]
]


class VirtualUdp:
    bench = "raspwire.sim.virtual.udp_bench"

    def model(self, chip: VirtualChip, record: BuildRecord) -> VerilogModel:
        cells = resources.files(__package__).joinpath("ddr_cells.v").read_text()
        sources = {**chip.sources, "ddr_cells.v": cells}
        if VIRTUAL_FILE in sources:
            sources[VIRTUAL_FILE] = _with_loops_for_zeros(sources[VIRTUAL_FILE])
        return replace(chip, sources=sources).on_bench(record, _PINS)

    def connect(self, address: str) -> UdpTransport:
        return UdpTransport(LOOPBACK, int(address))


def _with_loops_for_zeros(verilog: str) -> str:
    """Yosys clears each word of the buffers on a line of its own, which takes long to compile."""

    def loop(block: re.Match[str]) -> str:
        name, words, at = block[1], block[0].count(";"), f"word_{block.start()}"
        return (
            f"  integer {at};\n"
            f"  initial for ({at} = 0; {at} < {words}; {at} = {at} + 1) {name}[{at}] = 0;\n"
        )

    return re.sub(r"  initial begin\n(?:    ([^[\n]+)\[\d+\] = \d+'h0+;\n)+  end\n", loop, verilog)
