"""A cocotb bench that resets, stalls or loads a core at each clock of a sending in turn."""

import pickle
from collections import deque
from math import inf
from pathlib import Path

import cocotb

from raspwire.compiler.interface.manifest import verilog_ports
from raspwire.sim.core.cocotb_bench import play
from raspwire.sim.core.driver import ScriptPlayer
from raspwire.sim.core.pacing import Pace
from raspwire.sim.runner import run_bench
from raspwire.sim.simulators import VerilogModel


class _Stall:
    """A sink that stops at one clock of a sending, for a number of clocks."""

    def __init__(self, start, clocks):
        self._start, self._clocks, self._first = start, clocks, None

    def at(self, now, is_stalled, expects_more):
        self._first = now if self._first is None else self._first
        start = self._first + self._start
        if now < start:
            return Pace(False, True, now, start)
        is_over = now >= start + self._clocks
        return Pace(
            False, is_over, now if is_over else start, inf if is_over else start + self._clocks
        )


class _Disturber(ScriptPlayer):
    """Records one list of results for each trial."""

    def __init__(self, script, read, fault, clocks):
        super().__init__(script, read)
        self._fault, self._clocks = fault, clocks
        self.trials = []
        self._early = 0

    def _sources(self, transfers, pacer):
        sources = super()._sources(transfers, pacer)
        for loads in sources[1:]:
            loads.queue = deque((beat, after - self._early) for beat, after in loads.queue)
        return sources

    def _schedule(self):
        transfers = self._script.transfers
        yield from self._reset(1)
        for clock in self._clocks:
            self.trials.append([])
            if self._fault == "early load":
                self._early = clock
                yield from self._send(transfers, self.trials[-1], None)
                continue
            if self._fault == "stall":
                # Longer than any ring or counter in the core takes to wrap round.
                yield from self._send(transfers, self.trials[-1], _Stall(clock, 3 * self._depth))
                continue
            stall = _Stall(0, clock if self._fault == "reset while stalled" else 0)
            yield from self._send(transfers[::-1], [], stall, clock)
            yield from self._reset(1)
            yield from self._send(transfers, self.trials[-1], None)


@cocotb.test()
async def disturb(dut):
    script, fault, clocks = pickle.loads(Path("plan.pickle").read_bytes())
    pins = {port.name: getattr(dut, port.name) for port in verilog_ports(script.interface)}
    driver = _Disturber(script, lambda port: int(str(pins[port].value), 2), fault, clocks)
    await play(driver, dut.clk, pins)
    Path("trials.pickle").write_bytes(pickle.dumps((driver.trials, driver.recording.violation)))


def disturbed(script, verilog, fault, clocks, folder):
    """For each of `clocks`, the results of the script's transfers; and any broken handshake.

    A "stall" begins at that clock of the sending. A "reset" or a "reset while stalled" cuts short,
    at that clock, a sending of the transfers in reverse order, which goes before. An "early load"
    is offered that many beats before its turn.
    """
    (folder / "plan.pickle").write_bytes(pickle.dumps((script, fault, clocks)))
    visible = [port.name for port in verilog_ports(script.interface)]
    run_bench(VerilogModel("core", {"core.v": verilog}, visible=visible), __name__, folder)
    return pickle.loads((folder / "trials.pickle").read_bytes())
