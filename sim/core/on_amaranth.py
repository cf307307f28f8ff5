"""Plays a script on a core's Amaranth component, for when there is no Verilog simulator."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator, SimulatorContext

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.sim.core.driver import Pins, Recording, Rest, Script, ScriptPlayer

_STREAMS = {"s_axis": "i", "m_axis": "o", "c_axis": "c"}


def play_on_amaranth(
    script: Script, core: Any, waves: Path | None, progress: Callable[[str], None]
) -> Recording:
    top = Module()
    top.domains.sync = domain = ClockDomain()
    top.submodules.core = core
    ports = [port for port in verilog_ports(script.interface) if "_axis_" in port.name]
    signals = {port.name: _signal(core, port.name) for port in ports} | {"rst": domain.rst}
    outputs = [port.name for port in ports if port.direction == "output"]
    sampled: Pins = {}
    driver = ScriptPlayer(script, sampled.__getitem__, progress)

    async def bench(context: SimulatorContext) -> None:
        edge = context.tick().sample(*(signals[port] for port in outputs))
        for changes in driver.clocks():
            if isinstance(changes, Rest):
                continue  # its clocks are Python's anyway
            for port, value in changes.items():
                context.set(signals[port], value)
            _, _, *values = await edge
            sampled.update(zip(outputs, values, strict=True))

    simulator = Simulator(top)
    simulator.add_clock(10e-9)
    simulator.add_testbench(bench)
    with nullcontext() if waves is None else simulator.write_vcd(str(waves)):
        simulator.run()
    return driver.recording


def _signal(core: Any, port: str) -> Any:
    bus, _, name = port.rpartition("_t")
    stream = getattr(core, _STREAMS[bus])
    return getattr(stream if name in ("valid", "ready") else stream.payload, name)
