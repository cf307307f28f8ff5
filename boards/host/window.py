"""Requests in flight: which are lost, and when to give up on the board."""

import secrets
import time
from dataclasses import dataclass
from itertools import count, takewhile

from raspwire.boards.host.transport import Transport
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import HEADER, MAX_PROBES, REPLY, TAGS, Capacity, Kind

MAX_SENDS = 20


@dataclass
class Traffic:
    """What the host has put on the wire, probes aside."""

    requests: int = 0
    resent: int = 0


class Window:
    """Resends each request until it is answered."""

    def __init__(self, transport: Transport, timeout: float, traffic: Traffic) -> None:
        self._transport = transport
        self._timeout = timeout
        self._tags = (number % TAGS for number in count(secrets.randbelow(TAGS)))
        self._traffic = traffic
        self._unanswered: dict[int, bytes] = {}
        """Packets by tag, in the order in which they were last sent."""
        self._sends: dict[int, int] = {}
        """For those sent more than once."""
        self._probes: set[int] = set()
        self._bytes = 0

    def has_room(self, body: bytes, capacity: Capacity) -> bool:
        return (
            self._bytes + HEADER.size + len(body) <= capacity.credit_bytes
            and len(self._unanswered) - len(self._probes) < capacity.credit_requests
        )

    def send(self, kind: Kind, stamp: int, body: bytes, tag: int | None = None) -> int:
        """Returns the tag. One that is given must not be unanswered."""
        self._bytes += HEADER.size + len(body)
        self._traffic.requests += 1
        return self._transmit(kind, stamp, body, next(self._tags) if tag is None else tag)

    def receive(self) -> tuple[int, int, bytes]:
        """Waits for the reply to any request, and returns its tag, stamp and body."""
        while True:
            tag, stamp, body = self._next_reply()
            # Only a request that was sent once shows which others it overtook.
            if self._sends.pop(tag, None) is None and next(iter(self._unanswered)) != tag:
                self._resend_those_before(tag)
            request = self._unanswered.pop(tag)
            if tag not in self._probes:
                self._bytes -= len(request)
                return tag, stamp, body
            self._probes.remove(tag)

    def _transmit(self, kind: Kind, stamp: int, body: bytes, tag: int) -> int:
        self._unanswered[tag] = packet = HEADER.pack(kind, stamp, tag) + body
        self._transport.send(packet)
        return tag

    def _next_reply(self) -> tuple[int, int, bytes]:
        start = time.monotonic() + 2 * self._bytes / self._transport.bytes_per_second
        wait = self._timeout / 2**MAX_PROBES
        while True:
            left = start + wait - time.monotonic()
            packet = self._transport.receive(max(left, 0))
            if packet is not None and len(packet) >= HEADER.size:
                kind, stamp, tag = HEADER.unpack_from(packet)
                request = self._unanswered.get(tag)
                if request is not None and kind == request[0] | REPLY:
                    return tag, stamp, packet[HEADER.size :]
            if packet is not None and left > 0:
                continue
            if wait >= self._timeout:
                raise RaspwireError(
                    f"no answer from {self._transport.name} in {self._timeout:g} s",
                    self._transport.advice,
                )
            wait *= 2
            if len(self._probes) < MAX_PROBES:
                self._probes.add(self._transmit(Kind.INFO, 0, b"", next(self._tags)))

    def _resend_those_before(self, answered: int) -> None:
        for tag in list(takewhile(lambda tag: tag != answered, self._unanswered)):
            packet = self._unanswered.pop(tag)
            if tag in self._probes:
                self._probes.remove(tag)
                continue
            self._sends[tag] = self._sends.get(tag, 1) + 1
            if self._sends[tag] > MAX_SENDS:
                raise RaspwireError(
                    f"a request to {self._transport.name} was lost {MAX_SENDS} times",
                    self._transport.advice,
                )
            self._unanswered[tag] = packet
            self._traffic.resent += 1
            self._transport.send(packet)
