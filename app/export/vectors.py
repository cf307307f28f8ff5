"""The frames for the stand-alone bench, as beats on the ports, with the reference's results."""

import json
from collections.abc import Sequence
from math import prod
from typing import Any

from raspwire.circuit import Circuit
from raspwire.compiler.graph.encoding import atom_to_json
from raspwire.compiler.graph.program import Frame, ParameterValues
from raspwire.compiler.interface.port_style import Lanes
from raspwire.compiler.interface.ports import Beat, Interface
from raspwire.compiler.reference import evaluate

FORMAT_VERSION = 1


def vectors_text(
    circuit: Circuit, frames: Sequence[Frame], parameters: ParameterValues | None
) -> str:
    """JSON, with a line for each frame. One that the ports cannot carry is left out."""
    interface = circuit.interface
    buses = circuit.style.buses(interface)
    outcomes = evaluate(circuit.design.program, frames, parameters)
    entries = [
        {
            "beats": [_on_ports(beat, buses["s_axis"]) for beat in beats],
            "status": outcome.status,
            "results": None if outcome.values is None else atom_to_json(tuple(outcome.values)),
        }
        for frame, outcome in zip(frames, outcomes, strict=True)
        if (beats := interface.frame_beats(frame)) is not None
    ]
    heading: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "design": circuit.manifest.to_json(),
        "patience": _patience(interface),
        "load": _load(interface, parameters, buses["c_axis"]) if parameters else [],
    }
    lines = [f"{json.dumps(name)}: {json.dumps(value)},\n" for name, value in heading.items()]
    listed = ",\n".join(map(json.dumps, entries))
    return f'{{\n{"".join(lines)}"frames": [\n{listed}\n]}}\n'


def _load(interface: Interface, values: ParameterValues, lanes: Lanes) -> list[dict[str, int]]:
    signs = [p.low < 0 for p in interface.parameters for _ in range(prod(p.shape))]
    beats = zip(interface.parameter_beats(values), signs, strict=True)
    return [_on_ports(beat, lanes._replace(is_signed=is_signed)) for beat, is_signed in beats]


def _on_ports(beat: Beat, lanes: Lanes) -> dict[str, int]:
    ports = {"tdata": lanes.padded(beat.data), "tlast": int(beat.last)}
    if lanes.keep_bits:
        ports["tkeep"] = (1 << beat.keep.bit_length() * lanes.keep_bits) - 1
    return ports


def _patience(interface: Interface) -> int:
    """More clocks than a working core can spend with no transfer on any port."""
    longest = interface.shape.most_clocks(
        interface.problem.longest_tried + (interface.max_generated or 0)
    )
    return 4 * (interface.latency + (interface.clocks_per_step or 0) + longest) + 100
