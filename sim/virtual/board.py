"""Starts and stops a virtual board."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from raspwire.boards.folder import Build, BuildRecord
from raspwire.boards.host.transport import Transport
from raspwire.boards.jobs import Progress, silently
from raspwire.compiler.errors import RaspwireError
from raspwire.sim.runner import Simulation
from raspwire.sim.simulators import Simulator, VerilogModel
from raspwire.sim.virtual.chips import (
    VirtualChip,
    board_top,
    synthesised_netlist,
    unpacked_bitstream,
)
from raspwire.sim.virtual.settings import ADDRESS_FILE, SETTINGS_VARIABLE, BenchSettings
from raspwire.sim.virtual.uart import VirtualUart
from raspwire.sim.virtual.udp import VirtualUdp

TIMEOUT = 1800.0
"""For a driver: a simulator is many thousand times slower than a chip."""

_LOCK_CLOCKS = 32
_POLL_SECONDS = 0.02


class VirtualLink(Protocol):
    """How one kind of link leaves the simulator."""

    @property
    def bench(self) -> str:
        """The cocotb module, which reads `BenchSettings` and writes `ADDRESS_FILE`."""

    def model(self, chip: VirtualChip, record: BuildRecord) -> VerilogModel: ...

    def connect(self, address: str) -> Transport: ...


_LINKS: dict[str, VirtualLink] = {"uart": VirtualUart(), "udp": VirtualUdp()}


@contextmanager
def virtual_board(
    build: Build,
    bitstream: bool = False,
    simulator: Simulator = "icarus",
    progress: Progress = silently,
    *,
    netlist: bool = False,
) -> Iterator[Transport]:
    """A transport to the build's board top, netlist or bitstream, running under cocotb."""
    if bitstream and netlist:
        raise RaspwireError("one thing is simulated at a time", "drop --bitstream or --netlist")
    if bitstream:
        what, chip = "an unpacked bitstream", unpacked_bitstream(build, progress)
    elif netlist:
        what, chip = "the synthesised netlist", synthesised_netlist(build, progress)
    else:
        what, chip = "the board top", board_top(build)
    progress(f"simulating {what} in {simulator}; it differs from the bitstream to be flashed:")
    for difference in chip.differences:
        progress(f"  {difference}")
    link = _LINKS[chip.link["kind"]]
    start_clocks = _LOCK_CLOCKS + chip.clock.reset_clocks
    settings = BenchSettings(chip.clock.mhz, start_clocks, chip.link, os.getpid())
    environment = {SETTINGS_VARIABLE: json.dumps(asdict(settings))}
    model = link.model(chip, build.record)
    with (
        tempfile.TemporaryDirectory(prefix="raspwire-") as scratch,
        Simulation(model, link.bench, Path(scratch), simulator, environment) as simulation,
        closing(link.connect(_address(simulation, Path(scratch)))) as transport,
    ):
        try:
            yield transport
        except RaspwireError:
            # A simulator that has just dropped its end of the link has the better explanation.
            time.sleep(10 * _POLL_SECONDS)
            if not simulation.is_running:
                simulation.wait()
            raise


def _address(simulation: Simulation, folder: Path) -> str:
    path = folder / ADDRESS_FILE
    while not path.exists():
        if not simulation.is_running:
            simulation.wait()
            raise RaspwireError("the virtual board stopped as it started", "run `raspwire doctor`")
        time.sleep(_POLL_SECONDS)
    return path.read_text()
