"""Starts and stops a virtual board."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from raspwire.boards.folder import Build, BuildRecord
from raspwire.boards.host.transport import Transport
from raspwire.boards.jobs import Progress, silently
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.link.format import WireFormat
from raspwire.sim.choice import Workload, clocks_to_answer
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

    def clocks_per_byte(self, chip: VirtualChip) -> float: ...

    def connect(self, address: str) -> Transport: ...


_LINKS: dict[str, VirtualLink] = {"uart": VirtualUart(), "udp": VirtualUdp()}


@contextmanager
def virtual_board(
    build: Build,
    bitstream: bool = False,
    simulator: Simulator | None = "icarus",
    progress: Progress = silently,
    *,
    netlist: bool = False,
    lengths: Sequence[int] = (),
) -> Iterator[Transport]:
    """A transport to the build's board top, netlist or bitstream, running under cocotb.

    With no `simulator`, it takes the faster one for frames of these `lengths`.
    """
    if bitstream and netlist:
        raise RaspwireError("one thing is simulated at a time", "drop --bitstream or --netlist")
    if bitstream:
        what, chip = "an unpacked bitstream", unpacked_bitstream(build, progress)
    elif netlist:
        what, chip = "the synthesised netlist", synthesised_netlist(build, progress)
    else:
        what, chip = "the board top", board_top(build)
    link = _LINKS[chip.link["kind"]]
    simulator = simulator or _workload(build.interface, chip, link, lengths).simulator(progress)
    progress(f"simulating {what} in {simulator}; it differs from the bitstream to be flashed:")
    for difference in chip.differences:
        progress(f"  {difference}")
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


def _workload(
    interface: Interface, chip: VirtualChip, link: VirtualLink, lengths: Sequence[int]
) -> Workload:
    wire = WireFormat(interface)
    loaded = interface.parameter_count * -(-interface.parameter_width // 8)
    carried = (loaded + sum(lengths) * wire.token_bytes) * link.clocks_per_byte(chip)
    computed = interface.latency + sum(clocks_to_answer(interface, length) for length in lengths)
    return Workload(int(carried) + computed, chip.sources.values())


def _address(simulation: Simulation, folder: Path) -> str:
    path = folder / ADDRESS_FILE
    while not path.exists():
        if not simulation.is_running:
            simulation.wait()
            raise RaspwireError("the virtual board stopped as it started", "run `raspwire doctor`")
        time.sleep(_POLL_SECONDS)
    return path.read_text()
