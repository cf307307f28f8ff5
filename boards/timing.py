"""Times a routed design again, from nextpnr's own delays and those that it leaves out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from math import inf
from typing import NamedTuple

DELAYS_FILE = "delays.sdf"
"""Where nextpnr's `--sdf` is to write."""

_STATEMENT = re.compile(r"^ *\((CELLTYPE|INSTANCE|INTERCONNECT|IOPATH|SETUPHOLD) (.*)\)$", re.M)
_SLOWEST_PS = re.compile(r":(-?\d+)\)")


class CellPin(NamedTuple):
    cell: str
    port: str


class DelayGraph:
    """Of a design with one clock, in nanoseconds. A family amends the three tables."""

    def __init__(self, sdf: str) -> None:
        self.arcs: dict[CellPin, dict[CellPin, float]] = defaultdict(dict)
        """For each pin, the delay from each that drives it."""
        self.launches: dict[CellPin, float] = {}
        """From the clock to a register's output."""
        self.setups: dict[CellPin, float] = {}
        self._kinds: dict[str, str] = {}
        self._inputs: dict[str, set[CellPin]] = defaultdict(set)
        self._outputs: dict[str, set[CellPin]] = defaultdict(set)
        self._read(sdf)

    def cells(self, kind: str) -> Iterator[tuple[str, set[CellPin], set[CellPin]]]:
        """Those whose type matches a pattern, each with its wired inputs and outputs."""
        for cell, its_kind in self._kinds.items():
            if re.fullmatch(kind, its_kind):
                yield cell, self._inputs[cell], self._outputs[cell]

    def slowest_path(self) -> float:
        """From a register to a register."""
        arrivals: dict[CellPin, float] = {}
        for pin in TopologicalSorter(self.arcs).static_order():
            through = (arrivals[source] + ns for source, ns in self.arcs.get(pin, {}).items())
            arrivals[pin] = max([self.launches.get(pin, -inf), *through])
        return max(arrivals.get(pin, -inf) + setup for pin, setup in self.setups.items())

    def _read(self, sdf: str) -> None:
        kind = cell = ""
        for keyword, text in _STATEMENT.findall(sdf.replace("\\", "")):
            words = text.split()
            delays = [int(ps) / 1000 for ps in _SLOWEST_PS.findall(text)]
            if keyword == "CELLTYPE":
                kind = text.strip('"')
            elif keyword == "INSTANCE":
                cell = text
                self._kinds[cell] = kind
            elif keyword == "INTERCONNECT":
                source, sink = (CellPin(*word.rsplit("/", 1)) for word in words[:2])
                self.arcs[sink][source] = max(delays)
                self._outputs[source.cell].add(source)
                self._inputs[sink.cell].add(sink)
            elif keyword == "SETUPHOLD":
                self.setups[CellPin(cell, words[1].rstrip(")"))] = delays[0]
            elif "CLK" in words[0]:
                self.launches[CellPin(cell, words[1])] = max(delays)
            else:
                self.arcs[CellPin(cell, words[1])][CellPin(cell, words[0])] = max(delays)
