"""The PHYs whose timing is known, and the ECP5 cells that join their RGMII pins to GMII."""

from dataclasses import dataclass
from typing import Any

from amaranth.build import Attrs, Resource, Subsignal
from amaranth.hdl import ClockDomain, ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.lib import io, wiring
from amaranth.lib.wiring import In, Out
from amaranth_boards.colorlight_5a75b_r7_0 import Colorlight_5A75B_R70Platform
from amaranth_boards.ecpix5 import ECPIX545Platform, ECPIX585Platform

from raspwire.boards.catalogue import Board
from raspwire.boards.platforms import Colorlight5A75BV8
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.ethernet.link import CLOCK_MHZ
from raspwire.hdl.ethernet.mac import GMII, RECEIVE_DOMAIN

RESOURCE = "rgmii"
"""The pins under the same names on every board: `rx_clk`, `rx_ctl`, `rx_data`, and so for `tx`."""

_TAP_NS = 0.025


@dataclass(frozen=True)
class Phy:
    receive_delay_ns: float
    """Of the incoming data, inside the FPGA."""
    transmit_delay_ns: float
    """Of the outgoing clock."""
    reset_ms: float
    """The least time in reset after power-up. 0 never resets it."""
    pulls_up_straps: bool = False
    """Whether it reads its mode from `rx_data` as it leaves reset, and wants all ones."""


_KSZ9031 = Phy(receive_delay_ns=0, transmit_delay_ns=2, reset_ms=10, pulls_up_straps=True)
# A Colorlight's only clock comes by way of a PHY, so a reset could stop the clock that ends it.
_B50612D = _RTL8211F = Phy(receive_delay_ns=2, transmit_delay_ns=0, reset_ms=0)
_PHYS = {
    ECPIX545Platform: _KSZ9031,
    ECPIX585Platform: _KSZ9031,
    Colorlight_5A75B_R70Platform: _B50612D,
    Colorlight5A75BV8: _RTL8211F,
}


def find_phy(board: Board) -> Phy:
    platform = board.platform()
    for platform_class, phy in _PHYS.items():
        if isinstance(platform, platform_class):
            return phy
    raise RaspwireError(
        f"{board.name} has no Gigabit Ethernet port that raspwire knows",
        "use --link uart, or an ECPIX-5 or a Colorlight of `raspwire boards`",
    )


class Rgmii(wiring.Component):
    """The platform's first port. It drives `domain`, in which `rx` is; `tx` is in `sync`."""

    def __init__(self, phy: Phy) -> None:
        super().__init__({"rx": Out(GMII), "tx": In(GMII)})
        self._phy = phy
        self.domain = ClockDomain(RECEIVE_DOMAIN, reset_less=True)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pins = self._request(platform)
        m.submodules.rx_clk = clock = io.Buffer("i", pins.rx_clk)
        m.d.comb += self.domain.clk.eq(clock.i)
        platform.add_clock_constraint(self.domain.clk, CLOCK_MHZ * 1e6)

        # The control pin is `valid` on the rising edge, and differs on the falling for an error.
        delay = self._phy.receive_delay_ns
        low, high = _receive(m, pins.rx_data, delay)
        valid, undamaged = _receive(m, pins.rx_ctl, delay)
        m.d[RECEIVE_DOMAIN] += [
            self.rx.data[:4].eq(low),
            self.rx.data[4:].eq(high),
            self.rx.valid.eq(valid),
            self.rx.error.eq(valid ^ undamaged),
        ]
        _transmit(m, pins.tx_data, self.tx.data[:4], self.tx.data[4:], 0)
        _transmit(m, pins.tx_ctl, self.tx.valid, self.tx.valid ^ self.tx.error, 0)
        _transmit(m, pins.tx_clk, Const(1), Const(0), self._phy.transmit_delay_ns)

        m.submodules.reset = reset = io.Buffer("o", pins.rst)
        if self._phy.reset_ms:
            timer = Signal(round(self._phy.reset_ms * 1000 * CLOCK_MHZ).bit_length() + 1)
            with m.If(~timer[-1]):
                m.d.sync += timer.eq(timer + 1)
            m.d.comb += reset.o.eq(~timer[-1])
        return m

    def _request(self, platform: Any) -> Any:
        published = platform.lookup("eth_rgmii", 0)
        signals = []
        for signal in published.ios:
            name = signal.name.replace("ctrl", "ctl")
            is_strap = name == "rx_data" and self._phy.pulls_up_straps
            if name not in ("mdc", "mdio"):
                signals.append(Subsignal(name, *signal.ios, *[Attrs(PULLMODE="UP")] * is_strap))
        platform.add_resources([Resource(RESOURCE, 0, *signals, published.attrs)])
        return platform.request(RESOURCE, 0, dir="-")


def _receive(m: Module, pins: Any, delay_ns: float) -> tuple[Value, Value]:
    """The levels at the rising and the falling edge."""
    m.submodules += (buffer := io.Buffer("i", pins))
    rising, falling = Signal(len(pins)), Signal(len(pins))
    for bit, level in enumerate(buffer.i):
        m.submodules += Instance(
            "IDDRX1F",
            i_SCLK=ClockSignal(RECEIVE_DOMAIN),
            i_RST=Const(0),
            i_D=_delay(m, level, delay_ns),
            o_Q0=rising[bit],
            o_Q1=falling[bit],
        )
    return rising, falling


def _transmit(m: Module, pins: Any, rising: Value, falling: Value, delay_ns: float) -> None:
    m.submodules += (buffer := io.Buffer("o", pins))
    for bit in range(len(pins)):
        level = Signal()
        m.submodules += Instance(
            "ODDRX1F",
            i_SCLK=ClockSignal(),
            i_RST=Const(0),
            i_D0=rising[bit],
            i_D1=falling[bit],
            o_Q=level,
        )
        m.d.comb += buffer.o[bit].eq(_delay(m, level, delay_ns))


def _delay(m: Module, level: Value, nanoseconds: float) -> Value:
    """Every pin has a delay cell, even for no delay, so that the cells' own delays cancel."""
    later = Signal()
    taps = round(nanoseconds / _TAP_NS)
    m.submodules += Instance(
        "DELAYG", p_DEL_MODE="SCLK_ALIGNED", p_DEL_VALUE=taps, i_A=level, o_Z=later
    )
    return later
