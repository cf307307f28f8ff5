"""Drives a core's ports clock by clock and checks its handshake, whatever the simulator.

The transfers are sent three times: back to back, then cut short by a reset, and then with seeded
gaps, stalls and noise on whatever the core should ignore.

A folded core leaves its ports alone for most clocks. Those only repeat the one before, so a
simulator may run through them without waking the player: see `Rest`.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from random import Random
from typing import NamedTuple

from raspwire.compiler.interface.ports import USER_ERROR, Beat, Interface
from raspwire.sim.core.pacing import BACK_TO_BACK, Pace, Pacer

Pins = dict[str, int]
Read = Callable[[str], int]
"""An output port as it was just before the last clock edge. Raises ValueError for X or Z."""

_POWER_ON_RESET_CLOCKS = 3
_SHORTEST_REST = 8
"""A rest costs a simulator as much as several clocks do."""
_LONGEST_REST = 1 << 14
"""Progress is shown between two."""
_SECONDS_BETWEEN_REPORTS = 5


class Rest(NamedTuple):
    """Leave to run up to `clocks` clocks unobserved, but none that finds one of `ports` changed."""

    clocks: int
    ports: tuple[str, ...]


class Transfer(NamedTuple):
    """A frame or a load of parameters."""

    beats: Sequence[Beat]
    is_load: bool = False


@dataclass(frozen=True)
class Script:
    interface: Interface
    transfers: Sequence[Transfer]
    seed: int


@dataclass
class Recording:
    """`steady` and `irregular` hold the beats of each result, from the first and last sending."""

    steady: list[list[Beat]] = field(default_factory=list)
    irregular: list[list[Beat]] = field(default_factory=list)
    latency: int | None = None
    stalls: int = 0
    clocks: int = 0
    violation: str | None = None
    """The broken rule that ended the simulation."""


class _Violation(Exception):
    pass


def depth_of(interface: Interface) -> int:
    """Clocks enough to fill the core, or to empty it."""
    tokens = 1 if interface.problem.is_endless else interface.problem.max_len
    return interface.latency + interface.shape.most_clocks(tokens) + 8


class ScriptPlayer:
    def __init__(
        self, script: Script, read: Read, progress: Callable[[str], None] = lambda message: None
    ) -> None:
        self.recording = Recording()
        self._script = script
        self._interface = interface = script.interface
        self._read_port = read
        self._progress = progress
        self._watched: dict[str, None] = {}
        """The ports that were read after the last edge."""
        self._random = Random(script.seed)
        self._depth = depth_of(interface)
        self._patience = self._depth * (4 + (interface.max_generated or 0))

    def clocks(self) -> Iterator[Pins | Rest]:
        """Yields the inputs that change, upon which the caller sets them and makes one clock edge;
        or a rest, of which it tells `rested` how much it took. The recording is the same if none.
        """
        driven: Pins = {}
        due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        try:
            for step in self._schedule():
                if (now := time.monotonic()) > due:
                    self._progress(self._status())
                    due = now + _SECONDS_BETWEEN_REPORTS
                if isinstance(step, Rest):
                    yield step
                    continue
                changes = {port: value for port, value in step.items() if driven.get(port) != value}
                driven |= changes
                yield changes
                self.recording.clocks += 1
                self._watched.clear()
        except _Violation as violation:
            self.recording.violation = f"at clock {self.recording.clocks}, {violation}"

    def rested(self, clocks: int) -> None:
        self.recording.clocks += clocks

    def _status(self) -> str:
        recording = self.recording
        frames = sum(not transfer.is_load for transfer in self._script.transfers)
        return (
            f"Clock {recording.clocks:,}: {len(recording.steady):,} of {frames:,} frames are done "
            f"back to back, and {len(recording.irregular):,} with gaps and stalls"
        )

    def _schedule(self) -> Iterator[Pins | Rest]:
        transfers, interface = self._script.transfers, self._interface
        beat = max(interface.shape.clocks, interface.clocks_per_step or 0)
        yield from self._reset(_POWER_ON_RESET_CLOCKS)
        yield from self._send(transfers, self.recording.steady, None)
        frames = [transfer for transfer in transfers if not transfer.is_load]
        cut = self._random.randint(self._depth // 2, 2 * self._depth)
        yield from self._send(frames, [], Pacer(self._random, self._depth, beat), cut)
        yield from self._reset(1)
        pacer = Pacer(self._random, self._depth, beat)
        yield from self._send(transfers, self.recording.irregular, pacer)

    def _reset(self, clocks: int) -> Iterator[Pins]:
        idle = {"m_axis_tready": 0}
        for source in self._sources((), None):
            source.put(idle, Beat(0, False, 0), is_valid=False)
        for clock in range(clocks + 1):
            yield idle | {"rst": int(clock < clocks)}
            # The reset is synchronous, so it shows only after its first edge.
            if clock > 0 and self._read("m_axis_tvalid"):
                raise _Violation("m_axis_tvalid is high in or just after reset")

    def _send(
        self,
        transfers: Sequence[Transfer],
        results: list[list[Beat]],
        pacer: Pacer | None,
        most_clocks: float = inf,
    ) -> Iterator[Pins | Rest]:
        interface, recording = self._interface, self.recording
        frames, *loads = sources = self._sources(transfers, pacer)
        sink = _Sink(interface, transfers, results, self._read)
        meter = _Meter(recording, interface, transfers) if pacer is None else None
        end, pace = recording.clocks + most_clocks, BACK_TO_BACK
        waited = idle = 0
        while not sink.has_everything or any(source.queue for source in sources):
            if (now := recording.clocks) >= end:
                return
            stalled = sink.stalled
            if pacer is not None:
                pace = pacer.at(now, stalled is not None, not sink.has_everything)
            pins = {"m_axis_tready": int(pace.is_ready)}
            frames.drive(pins, pace, now, loads[0].sent if loads else 0)
            for source in loads:
                source.drive(pins, pace, now, frames.sent)
            yield pins

            took_token = frames.observe(self._read)
            took_parameter = any(source.observe(self._read) for source in loads)
            if frames.offered and not (interface.hardware.flow_control or interface.parameters):
                raise _Violation("s_axis_tready is low on a core without flow control")
            gave_result = sink.observe(pace.is_ready, frames.sent)
            if meter is not None:
                meter.observe(took_token, took_parameter, gave_result, bool(results))
            if took_token or took_parameter or gave_result:
                waited = idle = 0
                continue
            idle = idle + 1 if sink.stalled == stalled else 0
            is_waiting = not pace.has_gap and sink.stalled is None
            if idle >= _SHORTEST_REST and pace.holds_noise(now + 1):
                yield from self._rest(min(pace.end, end, now + self._patience - waited))
            waited += is_waiting * (recording.clocks - now)
            if waited > self._patience:
                raise _Violation(
                    f"the core has hung: nothing moved for {self._patience} clocks, "
                    f"with {len(results)} results received"
                )
        end = min(end, recording.clocks + self._depth)
        quiet = {f"{source.bus}_tvalid": 0 for source in sources} | {"m_axis_tready": 1}
        while recording.clocks < end:
            yield quiet
            sink.observe(True, frames.sent)
            yield from self._rest(end)

    def _rest(self, end: float) -> Iterator[Rest]:
        clocks = int(min(end - self.recording.clocks, _LONGEST_REST))
        if clocks >= _SHORTEST_REST:
            yield Rest(clocks, tuple(self._watched))

    def _sources(self, transfers: Iterable[Transfer], pacer: Pacer | None) -> list["_BeatSource"]:
        """The source of frames and, if the core has parameters, that of loads."""
        interface = self._interface
        noise = None if pacer is None else self._random
        lanes = interface.lanes if interface.has_keep else 0
        frames = _BeatSource("s_axis", interface.input_width, lanes, noise)
        loads = _BeatSource("c_axis", interface.parameter_width, 0, noise)
        # A core must hold off a frame that is offered once a load has begun.
        may_overlap = pacer is not None and interface.hardware.flow_control
        loaded = 0
        for beats, is_load in transfers:
            if is_load:
                loaded = len(loads.queue) + (1 if may_overlap else len(beats))
                loads.queue.extend((beat, len(frames.queue)) for beat in beats)
            else:
                frames.queue.extend((beat, loaded) for beat in beats)
        return [frames, loads] if interface.parameters else [frames]

    def _read(self, port: str) -> int:
        self._watched[port] = None
        try:
            return self._read_port(port)
        except ValueError:
            raise _Violation(f"{port} is X or Z") from None


class _BeatSource:
    """One input stream. A beat that has been offered is held until it is taken."""

    def __init__(self, bus: str, width: int, keep_width: int, noise: Random | None) -> None:
        self.bus = bus
        self.queue: deque[tuple[Beat, int]] = deque()
        """Each beat, with how many beats the other stream must have sent before it."""
        self.sent = 0
        self.offered = False
        self._width = width
        self._keep_width = keep_width
        self._noise = noise

    def drive(self, pins: Pins, pace: Pace, now: int, sent_by_other: int) -> None:
        if self.offered:
            return
        noise = self._noise
        self.offered = not pace.has_gap and bool(self.queue) and self.queue[0][1] <= sent_by_other
        if self.offered:
            beat = self.queue[0][0]
            if noise is not None and self._keep_width:
                used = self._width // self._keep_width * beat.keep.bit_length()
                beat = beat._replace(data=beat.data | noise.getrandbits(self._width - used) << used)
            self.put(pins, beat, is_valid=True)
        elif noise is None or pace.holds_noise(now):
            pins[f"{self.bus}_tvalid"] = 0
        else:
            data, keep = noise.getrandbits(self._width), noise.getrandbits(self._keep_width)
            self.put(pins, Beat(data, noise.random() < 0.5, keep), is_valid=False)

    def put(self, pins: Pins, beat: Beat, is_valid: bool) -> None:
        pins[f"{self.bus}_tvalid"] = int(is_valid)
        pins[f"{self.bus}_tdata"] = beat.data
        pins[f"{self.bus}_tlast"] = int(beat.last)
        if self._keep_width:
            pins[f"{self.bus}_tkeep"] = beat.keep

    def observe(self, read: Read) -> bool:
        """Whether a beat was taken."""
        if not (self.offered and read(f"{self.bus}_tready")):
            return False
        self.queue.popleft()
        self.sent += 1
        self.offered = False
        return True


class _Sink:
    """Collects results, and holds the core to the rules of its output stream."""

    def __init__(
        self,
        interface: Interface,
        transfers: Sequence[Transfer],
        results: list[list[Beat]],
        read: Read,
    ) -> None:
        self.stalled: Beat | None = None
        self._interface = interface
        self._lengths = [len(beats) for beats, is_load in transfers if not is_load]
        self._results = results
        self._read = read
        self._beats: list[Beat] = []
        self._beats_answered = 0

    @property
    def has_everything(self) -> bool:
        return len(self._results) == len(self._lengths)

    def observe(self, is_ready: bool, beats_sent: int) -> bool:
        """Whether a beat was taken."""
        read, interface, frame = self._read, self._interface, len(self._results)
        if not read("m_axis_tvalid"):
            if self.stalled is not None:
                raise _Violation("m_axis_tvalid fell while the output was stalled")
            return False
        keep = read("m_axis_tkeep") if interface.has_output_keep else 1
        beat = Beat(read("m_axis_tdata"), bool(read("m_axis_tlast")), keep, read("m_axis_tuser"))
        if self.stalled not in (None, beat):
            raise _Violation(f"the output changed while stalled, from {self.stalled} to {beat}")
        if self.has_everything or beats_sent <= self._beats_answered:
            raise _Violation("the core gave a result for which it had taken no input")
        if not is_ready and interface.hardware.flow_control:
            self.stalled = beat
            return False
        self.stalled = None
        self._beats.append(beat)
        self._check_framing(beat, self._lengths[frame])
        if beat.last:
            self._results.append(self._beats)
            self._beats = []
            self._beats_answered += self._lengths[frame]
        return True

    def _check_framing(self, beat: Beat, beats_in: int) -> None:
        count, allowed = len(self._beats), self._interface.result_beats(beats_in)
        if not beat.last and count == allowed[-1]:
            raise _Violation(f"m_axis_tlast is low on the last of a result's {count} beats")
        if beat.last and count < allowed[0]:
            raise _Violation(f"m_axis_tlast is high on beat {count} of a frame of {beats_in}")
        if not beat.last and not beat.keep:
            raise _Violation("m_axis_tkeep is empty on a beat that does not end its frame")
        if not beat.last and self._interface.is_partial(beat):
            raise _Violation(
                f"m_axis_tkeep is {beat.keep:#b} on a beat that does not end its frame"
            )
        if beat.keep & (beat.keep + 1) and not beat.user & USER_ERROR:
            raise _Violation(f"m_axis_tkeep has a hole: {beat.keep:#b}")


class _Meter:
    """Measures the first frame's latency, and how far the input falls behind its rate."""

    def __init__(
        self, recording: Recording, interface: Interface, transfers: Sequence[Transfer]
    ) -> None:
        self._recording = recording
        self._fold = interface.shape.clocks
        # Where beats are dropped, only the last is sure to have a result.
        self._times_the_last = interface.emit is not None
        first = next((beats for beats, is_load in transfers if not is_load), ())
        self._untimed = len(first) - 1 if self._times_the_last else 0
        self._first_in: int | None = None
        self._due: int | None = None

    def observe(
        self, took_token: bool, took_parameter: bool, gave_result: bool, has_a_frame: bool
    ) -> None:
        recording, now = self._recording, self._recording.clocks
        if took_parameter:
            self._due = None  # waiting for a load is no stall
        if took_token:
            due = now if self._due is None else self._due
            recording.stalls += max(0, now - due)
            self._due = max(now, due) + self._fold
            if self._untimed == 0:
                self._first_in = now
            self._untimed -= 1
        is_timed = has_a_frame if self._times_the_last else gave_result
        if is_timed and recording.latency is None and self._first_in is not None:
            recording.latency = now - self._first_in
