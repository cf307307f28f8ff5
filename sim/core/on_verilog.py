"""Plays a script on a core's Verilog, under cocotb."""

import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.sim.core.driver import Recording, Script
from raspwire.sim.runner import Simulation
from raspwire.sim.simulators import TRACE, Simulator, VerilogModel

SCRIPT = "script.pickle"
PROGRESS = "progress.txt"
RECORDING = "recording.pickle"
"""How the two processes talk, in a folder that only they can read."""


def play_on_verilog(
    script: Script,
    verilog: str,
    top: str,
    simulator: Simulator,
    waves: Path | None,
    progress: Callable[[str], None] = lambda message: None,
) -> Recording:
    ports = [port.name for port in verilog_ports(script.interface)]
    model = VerilogModel(top, {"core.v": verilog}, visible=ports, waves=waves is not None)
    with TemporaryDirectory(prefix="raspwire-") as name:
        folder = Path(name)
        (folder / SCRIPT).write_bytes(pickle.dumps(script))
        with Simulation(model, "raspwire.sim.core.cocotb_bench", folder, simulator) as simulation:
            shown = ""
            while not simulation.ends_within(1):
                if (folder / PROGRESS).exists() and (
                    text := (folder / PROGRESS).read_text()
                ) != shown:
                    progress(shown := text)
            simulation.wait()
        if waves is not None:
            shutil.copyfile(folder / TRACE, waves)
        recording: Recording = pickle.loads((folder / RECORDING).read_bytes())
    return recording
