"""What a virtual board simulates: the board top, its netlist, or a bitstream, each as Verilog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raspwire.boards.clocks import Clock, fastest_clock
from raspwire.boards.ethernet.udp import Udp
from raspwire.boards.families import flow_of, flows
from raspwire.boards.folder import CORE_FILE, VIRTUAL_FILE, Build, BuildRecord
from raspwire.boards.jobs import Job, Progress
from raspwire.boards.routing import board_products, route_board, synthesise_board
from raspwire.boards.toolchain import find_tools, system_tool, yosys_data
from raspwire.boards.top import TOP, Link
from raspwire.boards.uart import Uart
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.sim.simulators import VerilogModel
from raspwire.sim.virtual.models import netlist_models, own_models

_STAND_INS = "models stand in for the PLL and the pins' buffers"
_BEARABLE_CLOCKS_PER_BIT = 40


class BenchPin(NamedTuple):
    """A port of the chip that the bench drives or watches, under a shorter name."""

    port: str
    direction: str
    name: str
    width: int = 1


@dataclass(frozen=True)
class VirtualChip:
    sources: Mapping[str, str]
    """The first defines the module `TOP`, whose ports are the chip's pins."""
    clock: Clock
    link: Mapping[str, Any]
    differences: Sequence[str]
    """From the bitstream that `flash` would send."""
    defines: Mapping[str, object] = field(default_factory=dict)

    def on_bench(self, record: BuildRecord, link_pins: Sequence[BenchPin]) -> VerilogModel:
        """The chip in a module whose ports are `oscillator` and these pins."""
        pins = [BenchPin(record.oscillator_port, "input", "oscillator"), *link_pins]
        # Some of the chip's ports are inout, and those can be joined only to wires.
        wires = [f"wire {port} = {level};" for port, level in record.resting_ports.items()]
        ports = []
        for port, direction, name, width in pins:
            bits = f"[{width - 1}:0] " if width > 1 else ""
            ports.append(f"{direction} {bits}{name}")
            is_input = direction == "input"
            wires.append(f"wire {bits}{port};")
            wires.append(f"assign {port} = {name};" if is_input else f"assign {name} = {port};")
        joined = [*record.resting_ports, *(pin.port for pin in pins)]
        chip = f"{TOP} chip({', '.join(f'.{port}({port})' for port in joined)});"
        lines = [f"module virtual_board({', '.join(ports)});", *wires, chip, "endmodule\n"]
        sources = {**self.sources, "virtual_board.v": "\n".join(lines)}
        return VerilogModel("virtual_board", sources, self.defines, [pin.name for pin in pins])


def board_top(build: Build) -> VirtualChip:
    record = build.record
    sources = {name: build.read(name).decode() for name in (VIRTUAL_FILE, CORE_FILE)}
    sources |= own_models(build.interface.hardware.family)
    differences = [_STAND_INS, *_link_differences(record.link, record.virtual_link)]
    return VirtualChip(sources, Clock(record.clock_mhz), record.virtual_link, differences)


def synthesised_netlist(build: Build, progress: Progress) -> VirtualChip:
    """Synthesises the folder's core again, by the script that `build` used."""
    board, record, hardware = build.board(), build.record, build.interface.hardware
    clock = fastest_clock(board, record.clock_mhz)
    link: Link
    if record.link["kind"] == "udp":
        link = Udp(Addresses(record.link["ip"], record.link["port"], record.link["mac"]))
    elif clock.mhz * 1e6 / record.link["baud"] <= _BEARABLE_CLOCKS_PER_BIT:
        link = Uart(record.link["baud"])
    else:
        link = Uart().simulated(clock)
    core, dsps = build.read(CORE_FILE).decode(), hardware.multipliers != 0
    netlist = synthesise_board(
        board, link, build.interface, core, clock, dsps=dsps, progress=progress
    )
    differences = ["it is not placed or routed, and its timing is not simulated", _STAND_INS]
    differences += _link_differences(record.link, link.to_json())
    sources = {"netlist.v": netlist, **netlist_models(hardware.family, netlist)}
    defines = flow_of(hardware.family).model_defines
    return VirtualChip(sources, clock, link.to_json(), differences, defines)


def unpacked_bitstream(build: Build, progress: Progress) -> VirtualChip:
    """Builds the same core again without the PLL and DSP blocks, which cannot be unpacked.

    The core's Verilog is unchanged, so the design ID that the board reports is still true.
    """
    board, record = build.board(), build.record
    flow = flow_of(board.part.family)
    if (unpacker := flow.unpacker) is None:
        able = " or ".join(other.title for other in flows().values() if other.unpacker)
        raise RaspwireError(
            f"only {able} bitstreams can be simulated, and {board.name} is no such board",
            f"give --netlist in place of --bitstream, or build for an {able} board",
        )
    tools = find_tools([flow.packer]) | {unpacker.tool: system_tool(unpacker.tool)}
    clock = Clock(board.oscillator_mhz)
    link = Uart().simulated(clock)
    core = build.read(CORE_FILE).decode()
    routed = route_board(board, link, build.interface, core, clock, dsps=False, progress=progress)

    bitstream, pins, *_ = board_products(flow)
    commands = unpacker.commands(bitstream, pins, board.platform().package, TOP)
    files = {name: routed.files[name] for name in (bitstream, pins)}
    printed = f"{unpacker.tool}.log"
    verilog = Job(files, commands, [printed], tools).run(progress)[printed].decode()
    models = "\n".join(map(yosys_data, flow.cell_models))
    sources = {"unpacked.v": unpacker.mended(verilog), "cells.v": models}

    differences = ["it is placed and routed anew, and its timing is not simulated"]
    if record.clock_mhz != clock.mhz:
        differences.append(
            f"it has no PLL, and runs at {clock.mhz:g} MHz, not {record.clock_mhz:g}"
        )
    if record.resources.dsps:
        differences.append(f"LUTs do the work of {record.resources.dsps} DSP blocks")
    differences += _link_differences(record.link, link.to_json())
    return VirtualChip(sources, clock, link.to_json(), differences, flow.model_defines)


def _link_differences(real: Mapping[str, Any], simulated: Mapping[str, Any]) -> list[str]:
    return [
        f"its {name} is {value}, not {real.get(name)}"
        for name, value in simulated.items()
        if value != real.get(name)
    ]
