"""The FTDI bridges that are plugged in, told apart by what each system says of their ports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from serial.tools import list_ports

from raspwire.boards.catalogue import Bridge

FTDI = 0x0403


@dataclass(frozen=True)
class Plugged:
    bridge: Bridge
    serial: str | None
    ports: dict[int, str] = field(default_factory=dict)
    """By channel, from 0. A programmer's driver may have taken one away."""

    @property
    def name(self) -> str:
        return self.serial or min(self.ports.values())

    @property
    def uart(self) -> str | None:
        channel = self.bridge.uart_channel
        return None if channel is None else self.ports.get(channel)


def plugged_in(bridges: Iterable[Bridge], serial: str | None = None) -> list[Plugged]:
    """With `serial`, only those that have it. Lists the serial ports, and opens none."""
    kinds = {(FTDI, bridge.usb_product): bridge for bridge in bridges}
    found: dict[tuple[Bridge, str], Plugged] = {}
    for port in sorted(list_ports.comports()):
        if bridge := kinds.get((port.vid, port.pid)):
            place, number, channel = _whereabouts(port, bridge)
            chip = found.setdefault((bridge, place), Plugged(bridge, number))
            chip.ports[len(chip.ports) if channel is None else channel] = port.device
    return [chip for chip in found.values() if serial in (None, chip.serial)]


def _whereabouts(port: Any, bridge: Bridge) -> tuple[str, str | None, int | None]:
    """What the ports of one chip share, its serial number, and this port's channel if known."""
    number, letters = port.serial_number, "ABCD"[: bridge.channels]
    if port.location is None:
        # FTDI's driver for Windows hides the place, and adds the channel to the serial number.
        if number and number[-1] in letters:
            return number[:-1], number[:-1], letters.index(number[-1])
        return number or port.device, number, None
    place, _, interface = port.location.partition(":")
    if interface:  # Linux
        return place, number, int(interface.rpartition(".")[2])
    return place, number, None  # macOS, where the names of a chip's ports sort in order
