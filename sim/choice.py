"""Which simulator suits a run: Icarus starts at once, and Verilator is faster once it is built."""

import re
from collections.abc import Callable, Iterable

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.ports import Interface
from raspwire.sim.simulators import Simulator, simulator_version

# Of CPU time, for each assignment in the Verilog.
_ICARUS_SECONDS_A_CLOCK = 2e-7
_BUILD_SECONDS = 0.002

_ASSIGNMENT = re.compile(r"assign | <= |^ *wire [^=;]*=", re.MULTILINE)
_LEAST_BUILD_SECONDS = 10
_WORTH_A_NOTE_SECONDS = 60


def clocks_to_answer(interface: Interface, length: int) -> int:
    """At most, for one more frame of a run."""
    generating = (interface.max_generated or 0) * (interface.clocks_per_step or 0)
    return interface.shape.clocks_for(length) * interface.max_passes + generating


class Workload:
    """A rough forecast for so many clocks of these Verilog files."""

    def __init__(self, clocks: int, sources: Iterable[str]) -> None:
        size = sum(len(_ASSIGNMENT.findall(text)) for text in sources)
        self.seconds_on_icarus = clocks * size * _ICARUS_SECONDS_A_CLOCK
        self.is_long = self.seconds_on_icarus > _LEAST_BUILD_SECONDS + size * _BUILD_SECONDS

    def simulator(self, note: Callable[[str], None] = lambda message: None) -> Simulator:
        """The faster of those that are installed. Raises RaspwireError if neither is."""
        if not self.is_long and _obstacle("icarus") is None:
            return "icarus"
        if (obstacle := _obstacle("verilator")) is None:
            return "verilator"
        simulator_version("icarus")
        if self.seconds_on_icarus > _WORTH_A_NOTE_SECONDS:
            note(f"Verilator would be far faster, but {obstacle.message}: {obstacle.remedy}.")
        return "icarus"


def _obstacle(simulator: Simulator) -> RaspwireError | None:
    try:
        simulator_version(simulator)
    except RaspwireError as error:
        return error
    return None
