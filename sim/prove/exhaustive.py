"""Simulates the Verilog on every frame, and compares each result with the reference."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import resources
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from raspwire.compiler.design import Design
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.program import Frame, Outcome, ParameterValues, Program
from raspwire.compiler.interface.ports import Beat, Interface
from raspwire.compiler.reference import evaluate
from raspwire.sim.choice import Workload, clocks_to_answer
from raspwire.sim.core.comparison import difference
from raspwire.sim.prove.frames import Findings, all_frames, token_count
from raspwire.sim.runner import run_bench
from raspwire.sim.simulators import Simulator, VerilogModel, simulator_version

_FRAMES_PER_BATCH = 8192
_FRAMES_IN_A_WITNESS = 1024
_BEARABLE_SECONDS = 300


def fastest_simulator(interface: Interface, verilog: str, lengths: range) -> Simulator:
    choices = token_count(interface.problem.vocabulary)
    clocks = sum(choices**length * clocks_to_answer(interface, length) for length in lengths)
    workload = Workload(clocks, [verilog])
    if workload.seconds_on_icarus > _BEARABLE_SECONDS:
        try:
            simulator_version("verilator")
        except RaspwireError as obstacle:
            raise RaspwireError(
                f"simulating {clocks:,} clocks needs Verilator, and {obstacle.message}",
                f"{obstacle.remedy}; or lower --up-to, or be patient with --simulator icarus",
            ) from None
    return workload.simulator()


def simulate_all(
    design: Design,
    lengths: range,
    parameters: ParameterValues | None,
    verilog: str,
    top: str,
    simulator: Simulator,
) -> Findings:
    frames = partial(all_frames, design.program.problem.vocabulary, lengths)
    return _simulate(design, frames, lengths, parameters, verilog, top, simulator)


def simulate_some(design: Design, frames: Sequence[Frame], verilog: str, top: str) -> Findings:
    """Only its fault and witness mean anything."""
    simulator = Workload(sum(map(len, frames)), [verilog]).simulator()
    return _simulate(design, partial(iter, frames), range(0), None, verilog, top, simulator)


def _simulate(
    design: Design,
    frames: Callable[[], Iterator[Frame]],
    lengths: range,
    parameters: ParameterValues | None,
    verilog: str,
    top: str,
    simulator: Simulator,
) -> Findings:
    """The frames go through files, so that memory does not grow with their number."""
    interface = design.interface
    with TemporaryDirectory(prefix="raspwire-") as name:
        folder = Path(name)
        with (folder / "in.hex").open("w") as file:
            file.writelines(_lines(interface, frames(), parameters))
        run_bench(_model(design, verilog, top), "raspwire.sim.prove.batch_bench", folder, simulator)
        with (folder / "out.hex").open() as file:
            expected = _expected(design.program, frames(), parameters)
            return _compare(interface, lengths, expected, file)


def _model(design: Design, verilog: str, top: str) -> VerilogModel:
    interface = design.interface
    one_frame = interface.latency + interface.shape.most_clocks(interface.problem.longest_tried) + 8
    waiting = design.controller.capacity if design.controller else 1
    defines = {
        "CORE": f"\\{top}",  # escaped, in case it is a keyword
        "TOKEN_BITS": interface.input_width,
        "DATA_BITS": max(interface.input_width, interface.parameter_width),
        "RESULT_BITS": interface.output_width,
        "USER_BITS": interface.user_width,
        "LANES": interface.lanes,
        "RESULT_LANES": interface.output_lanes,
        "PATIENCE": (4 * one_frame + clocks_to_answer(interface, 0)) * waiting,
    }
    defines |= {"HAS_KEEP": 1} if interface.has_keep else {}
    defines |= {"HAS_RESULT_KEEP": 1} if interface.has_output_keep else {}
    defines |= {"PARAMETER_BITS": interface.parameter_width} if interface.parameters else {}
    harness = "".join(f"`define {name} {value}\n" for name, value in defines.items())
    harness += resources.files(__package__).joinpath("batch.v").read_text()
    sources = {"core.v": verilog, "batch.v": harness}
    return VerilogModel("raspwire_batch", sources, visible=["clk", "done"])


def _lines(
    interface: Interface, frames: Iterable[Frame], parameters: ParameterValues | None
) -> Iterator[str]:
    for beat in interface.parameter_beats(parameters) if parameters else ():
        yield f"1 {beat.data:x} {beat.last:d} 0\n"
    for frame in frames:
        beats = interface.frame_beats(frame)
        assert beats is not None
        yield "".join([f"0 {beat.data:x} {beat.last:d} {beat.keep:x}\n" for beat in beats])


def _expected(
    program: Program, frames: Iterator[Frame], parameters: ParameterValues | None
) -> Iterator[tuple[Frame, Outcome]]:
    while batch := list(islice(frames, _FRAMES_PER_BATCH)):
        yield from zip(batch, evaluate(program, batch, parameters), strict=True)


def _compare(
    interface: Interface,
    lengths: range,
    expected: Iterable[tuple[Frame, Outcome]],
    lines: Iterator[str],
) -> Findings:
    recent: deque[Frame] = deque(maxlen=_FRAMES_IN_A_WITNESS)
    all_flagged = True
    for frame, outcome in expected:
        all_flagged &= outcome.values is None
        recent.append(frame)
        if fault := _fault(interface, frame, outcome, lines):
            return Findings(range(lengths.start, len(frame)), tuple(recent), fault)
    if next(lines, None) is not None:
        return Findings(lengths[:-1], tuple(recent), "the circuit gives a result too many")
    return Findings(lengths, all_flagged=all_flagged)


def _fault(
    interface: Interface, frame: Frame, expected: Outcome, lines: Iterator[str]
) -> str | None:
    beats = []
    for line in lines:
        try:
            data, last, keep, user = [int(field, 16) for field in line.split()]
        except ValueError:
            return "an output of the circuit is X or Z"
        beats.append(Beat(data, bool(last), keep, user))
        if last:
            break
    else:
        return "the circuit never finishes its result"
    sent = interface.shape.beats(len(frame))
    if len(beats) not in interface.result_beats(sent):
        return f"the circuit answers {sent} beats with {len(beats)}"
    if (differs := difference(interface, expected, beats)) is not None:
        position, reference, circuit = differs
        place = "" if position is None else f"at position {position}, "
        return f"{place}the reference gives {reference}, but the circuit gives {circuit}"
    if any(map(interface.is_partial, beats[:-1])):
        return "m_axis_tkeep is empty or partial on a beat that does not end its frame"
    if expected.values is not None and beats[-1].keep & (beats[-1].keep + 1):
        return f"m_axis_tkeep has a hole: {beats[-1].keep:#b}"
    return None
