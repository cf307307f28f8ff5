"""A virtual board's UART, which a host reaches through a pseudo-terminal."""

import os

from raspwire.boards.folder import BuildRecord
from raspwire.boards.host.serial_port import SerialTransport
from raspwire.compiler.errors import RaspwireError
from raspwire.sim.simulators import VerilogModel
from raspwire.sim.virtual.chips import BenchPin, VirtualChip

_PINS = [BenchPin("uart_0__rx__io", "input", "rx"), BenchPin("uart_0__tx__io", "output", "tx")]
_TERMINAL_BAUD = 230_400  # a pseudo-terminal ignores it, but macOS refuses unusual rates


class VirtualUart:
    bench = "raspwire.sim.virtual.uart_bench"

    def model(self, chip: VirtualChip, record: BuildRecord) -> VerilogModel:
        if os.name != "posix":
            raise RaspwireError("a virtual UART needs pseudo-terminals", "use Linux, macOS or WSL")
        return chip.on_bench(record, _PINS)

    def clocks_per_byte(self, chip: VirtualChip) -> float:
        return float(10 * chip.clock.mhz * 1e6 / chip.link["baud"])

    def connect(self, address: str) -> SerialTransport:
        return SerialTransport(address, _TERMINAL_BAUD)
