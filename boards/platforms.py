"""Boards that amaranth-boards lacks, with only the pins that raspwire uses."""

from typing import Any, ClassVar

from amaranth.build import Attrs, Clock, Pins, PinsN, Resource, Subsignal
from amaranth.vendor import LatticeECP5Platform
from amaranth_boards.resources import UARTResource

_LVCMOS33 = Attrs(IO_TYPE="LVCMOS33")


class Colorlight5A75BV8(LatticeECP5Platform):
    """Revisions 8.0 and 8.2, as the chubby75 project traced them. 8.2 has a faster chip."""

    device = "LFE5U-25F"
    package = "BG256"
    speed = "6"
    default_clk = "clk25"

    resources: ClassVar[list[Any]] = [
        Resource("clk25", 0, Pins("P6", dir="i"), Clock(25e6), _LVCMOS33),
        UARTResource(0, rx="R7", tx="T6", attrs=_LVCMOS33),
        Resource(
            "eth_rgmii",
            0,
            Subsignal("rst", PinsN("R6", dir="o")),
            Subsignal("tx_clk", Pins("L1", dir="o")),
            Subsignal("tx_ctl", Pins("L2", dir="o")),
            Subsignal("tx_data", Pins("M2 M1 P1 R1", dir="o")),
            Subsignal("rx_clk", Pins("J1", dir="i")),
            Subsignal("rx_ctl", Pins("J2", dir="i")),
            Subsignal("rx_data", Pins("K2 J3 K1 K3", dir="i")),
            _LVCMOS33,
        ),
    ]
    connectors: ClassVar[list[Any]] = []

    def toolchain_prepare(self, fragment: Any, name: str, **overrides: Any) -> Any:
        return super().toolchain_prepare(
            fragment, name, **{"ecppack_opts": "--compress"} | overrides
        )
