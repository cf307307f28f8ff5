"""Takes a first plug-in step by step, and writes down how far it came."""

import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

from raspwire.boards.catalogue import BOARDS
from raspwire.boards.folder import Build
from raspwire.boards.host.driver import Driver
from raspwire.boards.host.finding import why_silent
from raspwire.boards.host.greeting import seconds_to_answer, silence
from raspwire.boards.host.serial_port import Diagnosed, SerialTransport
from raspwire.boards.host.transport import Transport
from raspwire.bundle import bundled_program
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.graph.program import Arrays
from raspwire.compiler.output_kinds import SealedText
from raspwire.sending import Sending
from raspwire.sim.core.random_inputs import random_values

REPORT_FILE = "selftest.txt"
REPORT_KIND = SealedText("a self-test's report", "# {}", 1, lambda content: False)

_LATE_SECONDS = 1
_BEARABLE_LOSS = 0.05
"""The share of requests that a sound link may have to resend."""
_MOST_FRAMES, _FEWEST_FRAMES, _WIRE_SECONDS = 200, 4, 3


@dataclass(frozen=True)
class Finding:
    step: str
    ok: bool
    detail: str
    """In fixed words and numbers, since it goes into the report: no path, address or name."""


class SelfTest:
    """Making one finds what is wrong with the folder, with no board needed."""

    def __init__(
        self,
        build: Build,
        arrays: Arrays | None,
        simulated: str | None,
        announce: Callable[[Finding], None],
    ) -> None:
        """`simulated` says what a virtual board simulates."""
        self._build, self._simulated, self._announce = build, simulated, announce
        self._sending = Sending(build, arrays, check=True)
        self.findings: list[Finding] = []

    def run(
        self,
        connect: Callable[[], AbstractContextManager[Transport]],
        patience: float,
        frames: int | None,
        seed: int,
    ) -> None:
        """Raises the first failure, with its remedy."""
        values = random_values(bundled_program(self._build), frames or self._frames(), seed)
        with ExitStack() as stack:
            with self._step("board", "it cannot be reached"):
                transport = stack.enter_context(connect())
            self._passed("board", f"virtual: {self._simulated}" if self._simulated else "found")
            if not self._simulated:
                self._await_answer(transport, patience)
            with self._step("design", "it holds another design, or speaks another protocol"):
                driver = Driver(transport, self._build.interface, patience)
            self._passed("design", f"the board holds {self._build.interface.design_id}")
            flagged = self._try_link(driver, transport, values)
        sending = self._sending
        with self._step("frames", f"{sending.mismatches} of {sending.frames} differ (seed {seed})"):
            sending.raise_if_mismatched()
        detail = f"{sending.frames} random frames match the reference"
        self._passed("frames", detail + f", {flagged} of them flagged" * bool(flagged))

    def report(self) -> str:
        record, interface = self._build.record, self._build.interface
        board = record.board if record.board in [b.name for b in BOARDS] else "the user's own"
        link = [record.link["kind"], *[f"{record.link.get('baud')} baud"] * ("baud" in record.link)]
        tools = {name: re.search(r"\d+\.\d+", version) for name, version in record.tools.items()}
        facts = {
            "raspwire": metadata.version("raspwire"),
            "host": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
            "board": board,
            "link": ", ".join(link),
            "design": interface.design_id,
            "clock": f"{record.clock_mhz:g} MHz, routed Fmax {record.fmax_mhz:g} MHz",
            "resources": ", ".join(f"{n} {kind}" for kind, n in asdict(record.resources).items()),
            "tools": ", ".join(f"{name} {found[0]}" for name, found in tools.items() if found),
        }
        lines = ["raspwire selftest", *(f"{name:11}{fact}" for name, fact in facts.items()), ""]
        return REPORT_KIND.seal("\n".join([*lines, *map(finding_line, self.findings), ""]))

    def _frames(self) -> int:
        """As many as a slow UART carries in a few seconds."""
        if self._simulated:
            return _FEWEST_FRAMES * 2
        interface, baud = self._build.interface, self._build.record.link.get("baud", 10**9)
        bits = interface.problem.max_len * (interface.result.width + 10)
        return max(_FEWEST_FRAMES, min(_MOST_FRAMES, _WIRE_SECONDS * baud // bits))

    def _await_answer(self, transport: Transport, patience: float) -> None:
        with self._step("answer", "none: not flashed, no link at 1 Gb/s, or another subnet"):
            seconds = seconds_to_answer(transport, patience)
            if seconds is None and isinstance(transport, SerialTransport):
                raise why_silent(transport, patience)
            if seconds is None:
                raise silence(transport, patience)
        late = f"the link came up late, after {seconds:.1f} s, as it may just after flashing"
        self._passed("answer", late if seconds > _LATE_SECONDS else "at once")

    def _try_link(self, driver: Driver, transport: Transport, values: list[Any]) -> int:
        """The frames are the test, as they keep the wire full. Returns how many were flagged."""
        with self._step("link", "it failed under load"):
            self._sending.load(driver)
            dropped_before, start = driver.counters().drops, time.monotonic()
            statuses = [answer.status for answer in self._sending.answers(driver, values)]
            seconds = time.monotonic() - start
            dropped = (driver.counters().drops - dropped_before) % (1 << 32)
        traffic = driver.traffic
        losses = f"{traffic.resent} of {traffic.requests} requests resent, {dropped} dropped"
        with self._step("link", f"it loses data: {losses}"):
            if traffic.resent > max(1, _BEARABLE_LOSS * traffic.requests):
                baud = self._build.record.link.get("baud")
                raise CheckFailed(
                    f"the link to {transport.name} loses data: {losses}",
                    "try another cable" + f", or build with --baud below {baud}" * bool(baud),
                )
        rate = "" if self._simulated else f", {self._sending.tokens / seconds:,.0f} tokens/s"
        self._passed("link", losses + rate)
        return statuses.count("error")

    @contextmanager
    def _step(self, step: str, likely_cause: str) -> Iterator[None]:
        try:
            yield
        except RaspwireError as error:
            cause = error.cause if isinstance(error, Diagnosed) else likely_cause
            self._found(Finding(step, False, cause))
            raise

    def _passed(self, step: str, detail: str) -> None:
        self._found(Finding(step, True, detail))

    def _found(self, finding: Finding) -> None:
        self.findings.append(finding)
        self._announce(finding)


def finding_line(finding: Finding) -> str:
    return f"{'ok' if finding.ok else 'FAILED':8}{finding.step:8}{finding.detail}"
