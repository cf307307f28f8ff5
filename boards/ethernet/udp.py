"""UDP as a board top's link."""

from dataclasses import dataclass, field
from typing import Any

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from raspwire.boards.catalogue import Board
from raspwire.boards.clocks import Clock
from raspwire.boards.ethernet.phy import Phy, Rgmii, find_phy
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.link import CLOCK_MHZ, UdpLink, capacity_for
from raspwire.hdl.link.format import WireFormat
from raspwire.hdl.link.socket import core_signature


@dataclass(frozen=True)
class Udp:
    addresses: Addresses = field(default_factory=Addresses)

    clock_mhz = CLOCK_MHZ

    def settled(self, board: Board, wire: WireFormat, clock: Clock) -> "Udp":
        find_phy(board)
        capacity_for(wire)
        return self

    def simulated(self, clock: Clock) -> "Udp":
        return self

    def gateware(self, board: Board, wire: WireFormat, clock: Clock) -> wiring.Component:
        return _EthernetPins(find_phy(board), wire, self.addresses)

    def to_json(self) -> dict[str, Any]:
        here = self.addresses
        return {"kind": "udp", "ip": here.ip, "port": here.port, "mac": here.mac_bytes.hex(":")}


class _EthernetPins(wiring.Component):
    def __init__(self, phy: Phy, wire: WireFormat, addresses: Addresses) -> None:
        super().__init__({"core": Out(core_signature(wire.interface))})
        self._rgmii = Rgmii(phy)
        self._link = UdpLink(wire, addresses)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.rgmii = rgmii = self._rgmii
        m.submodules.udp = link = self._link
        m.domains += rgmii.domain
        wiring.connect(m, rgmii.rx, link.rx)
        wiring.connect(m, link.tx, rgmii.tx)
        wiring.connect(m, link.core, wiring.flipped(self.core))
        return m
