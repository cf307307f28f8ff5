"""The cocotb module that joins a `ScriptPlayer` to Verilog. It runs inside the simulator."""

import gc
import pickle
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import First, RisingEdge, Timer, ValueChange

from raspwire.compiler.files import write_atomically
from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.sim.core.driver import Rest, Script, ScriptPlayer
from raspwire.sim.core.on_verilog import PROGRESS, RECORDING, SCRIPT

_PERIOD_PS = 10_000


@cocotb.test()
async def play_script(dut: Any) -> None:
    gc.freeze()  # walking the imported modules, at exit too, would be much of a short run
    script: Script = pickle.loads(Path(SCRIPT).read_bytes())
    ports = verilog_ports(script.interface)
    if dut._name in (port.name for port in ports):
        list(dut)  # asked for such a port by name, Icarus 11 gives the module
    handles = {port.name: getattr(dut, port.name, None) for port in ports}
    pins = {name: handle for name, handle in handles.items() if handle is not None}
    progress = partial(write_atomically, Path(PROGRESS))
    # Through the text, so that no setting of cocotb can turn an X into a number.
    driver = ScriptPlayer(script, lambda port: int(str(pins[port].value), 2), progress)
    misfits = [p for p in ports if p.name not in pins or len(pins[p.name]) != p.width]
    if misfits:
        driver.recording.violation = f"there is no {misfits[0].width}-bit port {misfits[0].name}"
    else:
        await play(driver, dut.clk, pins)
    Path(RECORDING).write_bytes(pickle.dumps(driver.recording))


async def play(driver: ScriptPlayer, clock: Any, pins: Mapping[str, Any]) -> None:
    Clock(clock, _PERIOD_PS, "ps", impl="gpi").start(start_high=False)
    edge = RisingEdge(clock)
    for step in driver.clocks():
        if isinstance(step, Rest):
            # A port that changes at an edge is still seen as it was by that edge.
            start, limit = get_sim_time("ps"), step.clocks * _PERIOD_PS + _PERIOD_PS // 4
            await First(Timer(limit, "ps"), *(ValueChange(pins[port]) for port in step.ports))
            driver.rested(round(get_sim_time("ps") - start) // _PERIOD_PS)
            continue
        for port, value in step.items():
            pins[port].value = value
        await edge
