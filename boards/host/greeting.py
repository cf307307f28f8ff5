"""Asks until a board answers, as one may not for some seconds after it is flashed."""

import secrets
import time

from raspwire.boards.host.transport import Transport
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import HEADER, REPLY, Kind

_SECONDS_BETWEEN_ASKING = 0.4


def seconds_to_answer(transport: Transport, patience: float) -> float | None:
    """None if no board of any design answers in time.

    An Ethernet link takes about 3 s to negotiate, and until then the system may refuse to send.
    """
    start, tag = time.monotonic(), secrets.randbits(32)
    refusal = None
    while (now := time.monotonic()) < start + patience:
        until = min(now + _SECONDS_BETWEEN_ASKING, start + patience)
        try:
            transport.send(HEADER.pack(Kind.INFO, 0, tag))
            refusal = None
            if _is_answered(transport, tag, until):
                return time.monotonic() - start
        except RaspwireError as error:
            refusal = error
            time.sleep(max(0, until - time.monotonic()))
    if refusal is not None:
        raise refusal
    return None


def _is_answered(transport: Transport, tag: int, until: float) -> bool:
    while (left := until - time.monotonic()) > 0:
        packet = transport.receive(left) or b""
        if len(packet) >= HEADER.size and HEADER.unpack_from(packet)[::2] == (
            Kind.INFO | REPLY,
            tag,
        ):
            return True
    return False


def silence(transport: Transport, patience: float) -> RaspwireError:
    return RaspwireError(f"no answer from {transport.name} in {patience:g} s", transport.advice)
