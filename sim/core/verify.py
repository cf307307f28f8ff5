"""Simulates a core and compares every token and flag with the reference."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeAlias

from raspwire.compiler.design import Design
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import FLAGGED, Frame, Outcome, ParameterValues, Program
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.output_kinds import TRACE_MARK, WAVES
from raspwire.compiler.outputs import Claim
from raspwire.compiler.reference import evaluate
from raspwire.hdl.core import Core
from raspwire.hdl.verilog import to_verilog
from raspwire.sim.choice import Workload, clocks_to_answer
from raspwire.sim.core.comparison import Mismatch, decode, difference
from raspwire.sim.core.driver import Recording, Script, Transfer, depth_of
from raspwire.sim.core.on_amaranth import play_on_amaranth
from raspwire.sim.core.on_verilog import play_on_verilog
from raspwire.sim.runner import shared_libpython
from raspwire.sim.simulators import TRACE, Simulator

AnySimulator: TypeAlias = Simulator | Literal["amaranth"]


@dataclass(frozen=True)
class ParameterLoad:
    """Parameters for the frames that follow. Frames before the first load are flagged."""

    values: ParameterValues


Stimulus: TypeAlias = Sequence[Frame | ParameterLoad]


@dataclass(frozen=True)
class Verification:
    simulator: AnySimulator
    outcomes: list[Outcome]
    """For each frame, decoded from the ports; flagged if it was not sent or never came out."""
    unsent: list[int]
    """The frames outside the problem that the ports cannot carry, or that nothing would flag."""
    latency: int | None
    """Clocks from the first frame's first beat in to its first out; with `--emit`, its last."""
    stalls: int
    """Clocks by which back-to-back input fell behind a beat every `fold` clocks."""
    clocks: int
    mismatches: list[Mismatch]
    violation: str | None
    """A broken rule of the handshake, or a hang."""

    @property
    def ok(self) -> bool:
        return not self.mismatches and self.violation is None


def verify(
    design: Design,
    stimulus: Stimulus,
    simulator: AnySimulator = "icarus",
    *,
    seed: int = 0,
    top: str = "core",
    verilog: str | None = None,
    waves: Path | None = None,
    force: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> Verification:
    """`verilog` stands in for the design's own. `waves` names a VCD file to write."""
    claim = Claim({} if waves is None else {waves: WAVES}, force)
    interface = design.interface
    expected = _expected_outcomes(design.program, stimulus)
    transfers, sent = _transfers(interface, stimulus)
    script = Script(interface, transfers, seed)
    with TemporaryDirectory(prefix="raspwire-") as name:
        trace = None if waves is None else Path(name, TRACE)
        if simulator != "amaranth":
            text = to_verilog(design, top) if verilog is None else verilog
            recording = play_on_verilog(script, text, top, simulator, trace, progress)
        elif verilog is None:
            recording = play_on_amaranth(script, Core(design), trace, progress)
        else:
            raise RaspwireError(
                "Amaranth's simulator cannot run Verilog", "use Icarus or Verilator"
            )
        if waves is not None:
            claim.write({waves: partial(_copy_trace, Path(name, TRACE))})

    frames = [item for item in stimulus if not isinstance(item, ParameterLoad)]
    outcomes = [FLAGGED] * len(frames)
    for index, beats in zip(sent, recording.steady, strict=False):
        outcomes[index] = decode(interface, beats)
    return Verification(
        simulator,
        outcomes,
        sorted(set(range(len(frames))).difference(sent)),
        recording.latency,
        recording.stalls,
        recording.clocks,
        _mismatches(interface, frames, expected, sent, recording),
        recording.violation,
    )


def _copy_trace(trace: Path, copy: Path) -> None:
    with trace.open("rb") as source, copy.open("wb") as target:
        target.write(TRACE_MARK)
        shutil.copyfileobj(source, target)


def default_simulator(
    interface: Interface, verilog: str, frames: Iterable[Frame], note: Callable[[str], None]
) -> AnySimulator:
    """The faster for this run of Icarus and Verilator, or else Amaranth's own simulator."""
    clocks = interface.parameter_count + sum(clocks_to_answer(interface, len(f)) for f in frames)
    try:
        # The second sending is slower than the first, and each of the three fills the pipeline.
        simulator = Workload(3 * clocks + 5 * depth_of(interface), [verilog]).simulator(note)
        shared_libpython()
    except RaspwireError as obstacle:
        note(
            f"Falling back to Amaranth's simulator, since {obstacle.message}. It checks the "
            f"circuit but not its Verilog; for that, {obstacle.remedy}."
        )
        return "amaranth"
    return simulator


def _expected_outcomes(program: Program, stimulus: Stimulus) -> list[Outcome]:
    outcomes: list[Outcome] = []
    parameters = None
    for _, run in groupby(stimulus, lambda item: isinstance(item, ParameterLoad)):
        frames = []
        for item in run:
            if isinstance(item, ParameterLoad):
                parameters = item.values
            else:
                frames.append(item)
        if program.parameters and parameters is None:
            outcomes += [FLAGGED] * len(frames)
        elif frames:
            outcomes += evaluate(program, frames, parameters)
    return outcomes


def _transfers(interface: Interface, stimulus: Stimulus) -> tuple[list[Transfer], list[int]]:
    """Also gives the numbers of the frames among them."""
    transfers: list[Transfer] = []
    sent: list[int] = []
    index = 0
    for item in stimulus:
        if isinstance(item, ParameterLoad):
            if interface.parameters:
                transfers.append(Transfer(interface.parameter_beats(item.values), is_load=True))
            continue
        if (beats := interface.frame_beats(item)) is not None:
            transfers.append(Transfer(beats))
            sent.append(index)
        index += 1
    return transfers, sent


def _mismatches(
    interface: Interface,
    frames: Sequence[Frame],
    expected: Sequence[Outcome],
    sent: Sequence[int],
    recording: Recording,
) -> list[Mismatch]:
    """At most one for each frame."""
    found: dict[int, Mismatch] = {}
    for results, is_steady in ((recording.steady, True), (recording.irregular, False)):
        for index, beats in zip(sent, results, strict=False):
            if index not in found and (differs := difference(interface, expected[index], beats)):
                found[index] = Mismatch(index, frames[index], *differs, is_steady)
    return list(found.values())
