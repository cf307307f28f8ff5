"""The worked example of docs/architecture.md is what the compiler makes.

After a change to the compiler, `python tests/docs/test_architecture.py` rewrites it.
"""

import re
from enum import Enum
from pathlib import Path

from amaranth.sim import Simulator

from raspwire.compiler.design import compile_design, compile_module, schedule
from raspwire.compiler.interface.ports import Beat
from raspwire.compiler.ir import text
from raspwire.compiler.ir.builder import Builder
from raspwire.hdl.core import Core

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
FRAMES = [[3, 1, 2], [5], [4, 6]]


def graph_dump(program):
    labels = {node: f"n{at}" for at, node in enumerate(program.nodes)}
    lines = []
    for node, label in labels.items():
        attr = node.attr.name.lower() if isinstance(node.attr, Enum) else node.attr
        op = node.op.name.lower() + ("" if attr is None else f"[{attr}]")
        lines.append(f"{label} = {op} {', '.join(labels[arg] for arg in node.args)}".rstrip())
    return "\n".join(lines) + "\n"


def timing_diagram(design):
    """The ports are simulated, and the rows between them are the input at the netlist's clocks."""
    core, interface = Core(design), design.interface
    sent = [beat for frame in FRAMES for beat in interface.frame_beats(frame)]
    clocks, results = len(sent) + interface.latency, []

    async def bench(ports):
        ports.set(core.o.ready, 1)
        await ports.tick().until(core.i.ready)
        for beat in sent + [None] * interface.latency:
            ports.set(core.i.valid, beat is not None)
            if beat is not None:
                ports.set(core.i.payload, {"data": beat.data, "last": beat.last})
                assert ports.get(core.i.ready)
            result = ports.get(core.o.payload)
            results.append(Beat(result.data, result.last) if ports.get(core.o.valid) else None)
            await ports.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()

    def row(title, beats, late=0):
        cells = [f"{beat.data}{'|' * beat.last}" if beat else "." for beat in beats]
        cells = (["."] * late + cells + ["."] * clocks)[:clocks]
        return f"{title:24}{''.join(f'{cell:5}' for cell in cells)}".rstrip() + "\n"

    wait = design.netlist.times[design.netlist.streams.output]
    return (
        row("clock", [Beat(clock, False) for clock in range(clocks)])
        + row("s_axis", sent)
        + row("input register (%3)", sent, 1)
        + row("its delay line (%2)", sent, 1 + wait)
        + row("m_axis", results)
    )


def refreshed(page):
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    program, hardware = example["program"], example["hardware"]
    design, b = compile_design(program, hardware), Builder(program.problem)
    dumps = {
        "graph": graph_dump(program),
        "words": design.dump(),
        "streams": text.listing(schedule(b, compile_module(b, program, hardware), hardware).words),
        "netlist": design.netlist.dump(),
        "timing": timing_diagram(design),
    }
    for name, dump in dumps.items():
        before, opening, rest = page.partition(f'```text dump="{name}"\n')
        page = before + opening + dump + rest[rest.index("```") :]
    return page


def test_the_dumps_are_current():
    page = PAGE.read_text(encoding="utf-8")
    assert page == refreshed(page), "run `python tests/docs/test_architecture.py`"


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
