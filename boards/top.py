"""Everything on the chip: a clock, a link of any kind, and the core."""

from typing import Any, Protocol, Self

from amaranth.hdl import ClockDomain, Elaboratable, Module
from amaranth.lib import io, wiring

from raspwire.boards.catalogue import Board
from raspwire.boards.clocks import Clock, ClockAndReset
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.link.format import WireFormat
from raspwire.hdl.link.socket import CoreSocket

TOP = "top"
CORE = "core"
"""The names of the two Verilog modules, and the stems of their files."""


class Link(Protocol):
    """A way for a host to reach the core, with the user's settings for it."""

    @property
    def clock_mhz(self) -> float | None:
        """The one clock at which the link works, if there is only one."""

    def settled(self, board: Board, wire: WireFormat, clock: Clock) -> Self:
        """With every default filled in. Raises RaspwireError if the link cannot serve."""

    def simulated(self, clock: Clock) -> Self:
        """The settled link as a virtual board has it, where waiting for a slow wire is waste."""

    def gateware(self, board: Board, wire: WireFormat, clock: Clock) -> wiring.Component:
        """Requests its own pins, and has `core: Out(core_signature(...))` in domain `sync`."""

    def to_json(self) -> dict[str, Any]:
        """`kind`, and whatever a host needs in order to connect."""


class BoardTop(Elaboratable):
    def __init__(self, board: Board, link: Link, interface: Interface, clock: Clock) -> None:
        self._board = board
        self._link = link
        self._interface = interface
        self._clock = clock

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.submodules.clocks = ClockAndReset(self._board, self._clock, sync)
        link = self._link.gateware(self._board, WireFormat(self._interface), self._clock)
        m.submodules.link = link
        m.submodules.socket = socket = CoreSocket(self._interface, CORE)
        wiring.connect(m, link.core, socket)
        for resource, signal in self._board.held_high:
            pin = getattr(platform.request(resource, dir="-"), signal)
            m.submodules[f"{resource}_{signal}"] = buffer = io.Buffer("o", pin)
            m.d.comb += buffer.o.eq(1)
        return m
