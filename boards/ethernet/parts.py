"""The host's side of packets that span datagrams."""

from raspwire.hdl.ethernet.headers import MAX_PAYLOAD
from raspwire.hdl.link.format import FIRST_PART, HEADER, LATER_PART, REPLY

_PART_BODY = MAX_PAYLOAD - HEADER.size


def datagrams_of(packet: bytes) -> list[bytes]:
    """One that fits is sent as it is, which is all that a board of version 1 is ever sent."""
    if len(packet) <= MAX_PAYLOAD:
        return [packet]
    kind, names = packet[0], packet[1 : HEADER.size]
    starts = range(HEADER.size, len(packet) + 1, _PART_BODY)
    return [
        bytes([kind & REPLY | LATER_PART | number if number else kind | FIRST_PART])
        + names
        + packet[start : start + _PART_BODY]
        for number, start in enumerate(starts)
    ]


class Gatherer:
    """Puts packets together. One whose parts do not follow each other is lost."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def feed(self, datagram: bytes) -> bytes | None:
        """The packet that this completes."""
        if len(datagram) < HEADER.size or not datagram[0] & (FIRST_PART | LATER_PART):
            return datagram
        if not datagram[0] & LATER_PART:
            self._parts = [bytes([datagram[0] ^ FIRST_PART]) + datagram[1:]]
        elif self._is_next(datagram):
            self._parts.append(datagram[HEADER.size :])
        else:
            return None
        if len(datagram) == MAX_PAYLOAD:
            return None
        parts, self._parts = self._parts, []
        return b"".join(parts)

    def _is_next(self, datagram: bytes) -> bool:
        if not self._parts:
            return False
        first = self._parts[0]
        kind = first[0] & REPLY | LATER_PART + len(self._parts)
        return datagram[0] == kind and datagram[1 : HEADER.size] == first[1 : HEADER.size]
