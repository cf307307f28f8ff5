"""A virtual board's Ethernet port, which a host reaches through a loopback UDP port."""

from dataclasses import replace
from importlib import resources

from raspwire.boards.ethernet.phy import RESOURCE
from raspwire.boards.ethernet.transport import UdpTransport
from raspwire.boards.folder import BuildRecord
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
        return replace(chip, sources=sources).on_bench(record, _PINS)

    def clocks_per_byte(self, chip: VirtualChip) -> float:
        return 3  # a packet is stored whole on its way in, and again on its way out

    def connect(self, address: str) -> UdpTransport:
        return UdpTransport(LOOPBACK, int(address))
