"""The cocotb module that joins a `ScriptPlayer` to Verilog. It runs inside the simulator."""

import pickle
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.sim.core.driver import Script, ScriptPlayer
from raspwire.sim.core.on_verilog import RECORDING, SCRIPT


@cocotb.test()
async def play_script(dut: Any) -> None:
    script: Script = pickle.loads(Path(SCRIPT).read_bytes())
    ports = verilog_ports(script.interface)
    handles = {port.name: getattr(dut, port.name, None) for port in ports}
    pins = {name: handle for name, handle in handles.items() if handle is not None}
    # Through the text, so that no setting of cocotb can turn an X into a number.
    driver = ScriptPlayer(script, lambda port: int(str(pins[port].value), 2))
    misfits = [p for p in ports if p.name not in pins or len(pins[p.name]) != p.width]
    if misfits:
        driver.recording.violation = f"there is no {misfits[0].width}-bit port {misfits[0].name}"
    else:
        Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
        edge = RisingEdge(dut.clk)
        for changes in driver.clocks():
            for port, value in changes.items():
                pins[port].value = value
            await edge
    Path(RECORDING).write_bytes(pickle.dumps(driver.recording))
