"""Packets over a serial port, in SLIP frames with a CRC-32."""

import errno
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial
from serial.tools import list_ports

from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link import format as link

_END = bytes([link.SLIP_END])
_ESCAPE = bytes([link.SLIP_ESCAPE])
_ESCAPED_END = bytes([link.SLIP_ESCAPE, link.SLIP_ESCAPED_END])
_ESCAPED_ESCAPE = bytes([link.SLIP_ESCAPE, link.SLIP_ESCAPED_ESCAPE])

_POLL_SECONDS = 0.005  # fixed, because pyserial reconfigures the port when its timeout changes
_STUCK_SECONDS = 600


class Diagnosed(RaspwireError):
    """`cause` says it again without the user's names for things, as a bug report may."""

    def __init__(self, cause: str, message: str, remedy: str) -> None:
        super().__init__(message, remedy)
        self.cause = cause


def frame(packet: bytes) -> bytes:
    checked = packet + zlib.crc32(packet).to_bytes(link.CRC_BYTES, "little")
    return _END + checked.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END


class Deframer:
    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The undamaged packets that end in `data`."""
        *frames, self._partial = (self._partial + data).split(_END)
        packets = []
        for escaped in frames:
            checked = escaped.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            packet, crc = checked[: -link.CRC_BYTES], checked[-link.CRC_BYTES :]
            if packet and zlib.crc32(packet) == int.from_bytes(crc, "little"):
                packets.append(packet)
        return packets


class SerialTransport:
    def __init__(self, device: str, baud: int) -> None:
        self.name, self.baud = device, baud
        self.bytes_heard = 0
        self.bytes_per_second = baud / 10
        self.advice = (
            f"check that the board is flashed with this build and that {device} is its UART (which "
            f"`raspwire selftest` finds); on a noisy line, build with --baud below {baud}"
        )
        try:
            self._port = serial.Serial(
                device, baud, timeout=_POLL_SECONDS, write_timeout=_STUCK_SECONDS, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise _cannot_open(device, baud, error) from None
        # An FTDI bridge otherwise holds a short reply back for 16 ms. Only Linux can be asked.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._port.set_low_latency_mode(True)
        self._deframer = Deframer()
        self._packets: deque[bytes] = deque()

    def send(self, packet: bytes) -> None:
        with self._explaining_failure():
            self._port.write(frame(packet))

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        while not self._packets:
            with self._explaining_failure():
                data = self._port.read(max(1, self._port.in_waiting))
            self.bytes_heard += len(data)
            self._packets.extend(self._deframer.feed(data))
            if time.monotonic() >= deadline:
                break
        return self._packets.popleft() if self._packets else None

    def close(self) -> None:
        self._port.close()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RaspwireError(
                f"lost {self.name}: {error}", "check the cable, and send again"
            ) from None


def usb_ports() -> str:
    return ", ".join(sorted(port.device for port in list_ports.comports() if port.vid))


def _cannot_open(device: str, baud: int, error: Exception) -> Diagnosed:
    number = getattr(error, "errno", None)
    # On Windows, pyserial gives only the text of an error, and a port in use is "denied".
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return Diagnosed(
            "the port is in use", f"{device} is in use", "close the other program that has it open"
        )
    if number in (errno.EACCES, errno.EPERM):
        return Diagnosed(
            "no permission to open the port",
            f"you may not open {device}: no permission",
            "add the udev rule of docs/boards.md, or join the group that owns it (often dialout "
            "or uucp) and log in again",
        )
    if number == errno.EINVAL or isinstance(error, ValueError):
        return Diagnosed(
            "the driver refuses the baud rate",
            f"the driver of {device} refuses {baud} baud",
            "build with a lower --baud: on macOS, 3000000 at most",
        )
    ports = usb_ports()
    remedy = f"give --port one of {ports}" if ports else "plug the board in, or use --virtual"
    if number == errno.ENOENT or "FileNotFoundError" in str(error):
        return Diagnosed("no board is at that port", f"there is no serial port {device}", remedy)
    return Diagnosed(
        "that is no serial port", f"cannot use {device} as a serial port: {error}", remedy
    )
