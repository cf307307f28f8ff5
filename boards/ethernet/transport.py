"""Packets to and from a board, in UDP datagrams."""

import select
import socket
import time
from contextlib import suppress

from raspwire.boards.ethernet.parts import Gatherer, datagrams_of
from raspwire.compiler.errors import RaspwireError

_LARGEST_DATAGRAM = 2048
_RECEIVE_BUFFER = 1 << 20
"""Room for the replies to a whole credit of requests. The system may grant less."""

# An ICMP error about an earlier datagram: to the protocol, that datagram was merely lost.
_LOST = (ConnectionRefusedError, ConnectionResetError)


class UdpTransport:
    """`address` is HOST or HOST:PORT. Only datagrams from there are received."""

    bytes_per_second = 125e6

    def __init__(self, address: str, default_port: int) -> None:
        host, port = split_address(address, default_port)
        self.name = f"{host}:{port}"
        self.advice = (
            "check that the board is flashed with this build, that its first Ethernet port has a "
            "link at 1 Gb/s, and that this host is on its subnet"
        )
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect((host, port))
        except (OSError, TypeError, UnicodeError) as error:
            self._socket.close()
            raise RaspwireError(
                f"cannot reach {self.name}: {error}", "give --udp the board's IPv4 address"
            ) from None
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        self._socket.setblocking(False)
        self._gatherer = Gatherer()

    def send(self, packet: bytes) -> None:
        try:
            for datagram in datagrams_of(packet):
                self._socket.send(datagram)
        except (BlockingIOError, *_LOST):
            pass
        except OSError as error:
            raise self._failure(error) from None

    def receive(self, timeout: float) -> bytes | None:
        # Trying first saves a system call whenever replies are queued, which is when speed matters.
        packet = self._queued()
        deadline = time.monotonic() + timeout
        while packet is None and timeout > 0 and select.select([self._socket], [], [], timeout)[0]:
            packet, timeout = self._queued(), deadline - time.monotonic()
        return packet

    def close(self) -> None:
        self._socket.close()

    def _queued(self) -> bytes | None:
        try:
            while (packet := self._gatherer.feed(self._socket.recv(_LARGEST_DATAGRAM))) is None:
                pass
            return packet
        except BlockingIOError:
            return None
        except _LOST:
            return b""  # not a reply, and not the end of the wait for one
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> RaspwireError:
        return RaspwireError(f"lost {self.name}: {error}", self.advice)


def split_address(address: str, default_port: int) -> tuple[str, int]:
    host, colon, port = address.partition(":")
    is_port = port.isdecimal() and len(port) <= 5 and 1 <= int(port) <= 0xFFFF
    if not host or (colon and not is_port):
        raise RaspwireError(
            f"{address!r} is not a board's address", "write HOST, or HOST:PORT with a port to 65535"
        )
    return host, int(port) if colon else default_port
