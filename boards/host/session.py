"""Makes sure that a board holds the right design and parameters, and keeps it so."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from raspwire.boards.host.codec import encode_load
from raspwire.boards.host.transport import Transport
from raspwire.boards.host.window import Traffic, Window
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import (
    CAPACITY,
    COUNTERS,
    IDENTITY,
    TAGS,
    VERSION,
    Capacity,
    Counters,
    Kind,
    WireFormat,
)

MAX_RESTARTS = 5
"""How many times in a row the board may lose its state."""

_REFLASH = "run `raspwire flash` on this build folder"


class Session:
    def __init__(self, transport: Transport, wire: WireFormat, timeout: float) -> None:
        self._transport = transport
        self._wire = wire
        self._timeout = timeout
        self._words: Sequence[int] = ()
        self.name = transport.name
        self.traffic = Traffic()
        self.is_at_rest = False
        """Whether an endless core is known to be between frames, and to have `stamp`."""
        self.stamp, self.capacity, _ = self.describe()

    @property
    def is_loaded(self) -> bool:
        return bool(self._words)

    def window(self) -> Window:
        return Window(self._transport, self._timeout, self.traffic)

    def describe(self) -> tuple[int, Capacity, Counters]:
        """The board's stamp, capacity and counters, if it is the right board."""
        _, stamp, body = self._call(Kind.INFO, 0)
        name, expected = self.name, self._wire.interface.design_id
        if body and not 1 <= body[0] <= VERSION:
            raise RaspwireError(
                f"{name} speaks link version {body[0]}, and this raspwire up to {VERSION}",
                "build and flash again with this raspwire",
            )
        if len(body) != IDENTITY.size + CAPACITY.size + COUNTERS.size:
            raise RaspwireError(f"{name} did not describe itself properly", _REFLASH)
        design_id = f"{IDENTITY.unpack_from(body)[1]:016x}"
        if design_id != expected:
            raise RaspwireError(f"{name} runs design {design_id}, not {expected}", _REFLASH)
        capacity = Capacity(*CAPACITY.unpack_from(body, IDENTITY.size))
        if not (
            self._wire.largest_request <= capacity.max_request <= capacity.credit_bytes
            and self._wire.largest_reply <= capacity.max_reply
            and capacity.credit_requests
        ):
            raise RaspwireError(f"{name} has no room for a whole frame", _REFLASH)
        return stamp, capacity, Counters(*COUNTERS.unpack(body[-COUNTERS.size :]))

    def load(self, words: Sequence[int]) -> None:
        self._words = words
        self.restart()

    def restart(self) -> None:
        # No board has this stamp, so a failure below cannot leave old parameters in use.
        self.stamp, self.is_at_rest = secrets.randbelow(TAGS), False
        for _attempt in range(MAX_RESTARTS):
            stamp, self.capacity, _ = self.describe()
            if not self._words and not self._wire.is_endless:
                self.stamp = stamp
                return
            if self._clear_and_load():
                self.is_at_rest = True
                return
        raise self.unsteady()

    def unsteady(self) -> RaspwireError:
        return RaspwireError(
            f"{self.name} lost its state {MAX_RESTARTS} times in a row",
            "check the board's power, and that no other host is loading it",
        )

    def _clear_and_load(self) -> bool:
        """Whether the board took all the parameters with nothing in between."""
        bodies = encode_load(self._wire, self.capacity, self._words) if self._words else []
        expected, _, _ = self._call(Kind.CLEAR, 0)
        for number, body in enumerate(bodies, 1):
            kind = Kind.LOAD_LAST if number == len(bodies) else Kind.LOAD
            tag, stamp, _ = self._call(kind, expected, body)
            if stamp not in (expected, tag):
                return False
            expected = tag
        self.stamp = expected
        return True

    def _call(self, kind: Kind, stamp: int, body: bytes = b"") -> tuple[int, int, bytes]:
        window = self.window()
        window.send(kind, stamp, body)
        return window.receive()


@dataclass(slots=True)
class PendingRun:
    """The body of a RUN request, and of its reply once that has come."""

    request: bytes
    reply: bytes | None = None


class Pipeline:
    """RUN requests in flight. It takes only replies that carry the session's stamp."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._window = session.window()
        self._waiting: dict[int, PendingRun] = {}
        self._restarts = 0

    def submit(self, request: bytes) -> PendingRun:
        """Waits for credit, but not for the reply."""
        while not self._window.has_room(request, self._session.capacity):
            self._collect()
        run = PendingRun(request)
        self._send(run)
        return run

    def reply(self, run: PendingRun) -> bytes:
        while run.reply is None:
            self._collect()
        return run.reply

    def _send(self, run: PendingRun) -> None:
        self._waiting[self._window.send(Kind.RUN, self._session.stamp, run.request)] = run

    def _collect(self) -> None:
        tag, stamp, body = self._window.receive()
        if body and stamp == self._session.stamp:
            self._waiting.pop(tag).reply = body
            self._restarts = 0
            return
        self._restarts += 1
        if self._restarts >= MAX_RESTARTS:
            raise self._session.unsteady()
        self._session.restart()
        runs = list(self._waiting.values())
        self._window, self._waiting = self._session.window(), {}
        for run in runs:
            self._send(run)
