"""The cocotb bench that joins a board top's UART pins to a pseudo-terminal."""

import json
import os
import tty
from contextlib import suppress
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, Timer

from raspwire.compiler.files import write_atomically
from raspwire.sim.virtual.idling import Idling
from raspwire.sim.virtual.settings import ADDRESS_FILE, SETTINGS_VARIABLE, BenchSettings

_IDLE_BITS = 20
"""The least that the line rests between two looks at the terminal."""


@cocotb.test()
async def serve(dut: Any) -> None:
    settings = BenchSettings(**json.loads(os.environ[SETTINGS_VARIABLE]))
    period_ps = 2 * round(5e5 / settings.clock_mhz)
    bit_ps = round(period_ps * settings.clock_mhz * 1e6 / settings.link["baud"])
    dut.rx.value = 1
    Clock(dut.oscillator, period_ps, "ps", impl="gpi").start(start_high=False)
    await Timer(settings.start_clocks * period_ps + 1, "ps")

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    answered = bytearray()
    cocotb.start_soon(_listen(dut.tx, bit_ps, answered))
    write_atomically(Path(ADDRESS_FILE), os.ttyname(theirs))

    asked, idling = bytearray(), Idling(_IDLE_BITS * bit_ps)
    while os.getppid() == settings.parent:
        with suppress(BlockingIOError):
            asked += os.read(ours, 1 << 16)
        with suppress(BlockingIOError):
            del answered[: os.write(ours, answered)]
        if not asked:
            await idling.wait()
            continue
        levels = 1 << 9 | asked.pop(0) << 1
        for bit in range(10):
            dut.rx.value = levels >> bit & 1
            await Timer(bit_ps, "ps")


async def _listen(line: Any, bit_ps: int, received: bytearray) -> None:
    while True:
        await FallingEdge(line)
        await Timer(bit_ps // 2, "ps")
        levels = 0
        for bit in range(9):
            await Timer(bit_ps, "ps")
            levels |= int(line.value) << bit
        if levels >> 8:
            received.append(levels & 0xFF)
