"""Finds a board's serial port, and what is wrong when nothing answers there."""

from contextlib import closing, suppress

from raspwire.boards.catalogue import ANY_ADAPTER_BAUD, Board
from raspwire.boards.host.greeting import seconds_to_answer, silence
from raspwire.boards.host.serial_port import Diagnosed, SerialTransport, usb_ports
from raspwire.boards.usb import plugged_in

_COMMON_BAUDS = (ANY_ADAPTER_BAUD, 3_000_000, 12_000_000, 6_000_000, 2_000_000, 1_000_000, 921_600)
_SECONDS_FOR_EACH_BAUD = 0.3


def find_port(board: Board, serial: str | None = None) -> str:
    """The UART of the one such board that is plugged in. No port is opened."""
    bridges = board.programmer.bridges if board.programmer else ()
    bridges = tuple(bridge for bridge in bridges if bridge.uart_channel is not None)
    if not bridges:
        ports = usb_ports()
        raise Diagnosed(
            "the adapter is not known",
            f"{board.name} has no UART bridge that raspwire can recognise",
            f"give --port one of {ports}" if ports else "plug in its adapter, and give --port",
        )
    chips = plugged_in(bridges, serial)
    if not chips:
        which = f" with the serial number {serial}" if serial else ""
        raise Diagnosed(
            "no board is plugged in",
            f"no {board.name}{which} is plugged in",
            "connect it with a cable that carries data, give --port DEVICE, or try --virtual",
        )
    if len(chips) > 1:
        names = ", ".join(f"{chip.name} on {chip.uart}" for chip in chips)
        raise Diagnosed(
            "several boards are plugged in",
            f"{len(chips)} devices could be the {board.name}: {names}",
            "choose one with --serial or --port, or unplug the others",
        )
    if chips[0].uart is None:
        raise Diagnosed(
            "the bridge's UART has no serial port",
            f"the {board.name} is plugged in, but its UART has no serial port",
            "plug it in again; on Windows, only the bridge's first interface may have WinUSB",
        )
    return chips[0].uart


def why_silent(port: SerialTransport, patience: float) -> Diagnosed:
    """Closes the port, and asks again at the rates that other builds have."""
    port.close()
    for baud in _COMMON_BAUDS:
        if baud != port.baud and _answers_at(port.name, baud):
            return Diagnosed(
                f"wrong baud rate: the board answers at {baud}",
                f"wrong baud rate: {port.name} answers at {baud} baud, and this build has "
                f"{port.baud}",
                "the board holds another build: run `raspwire flash` on this one",
            )
    if port.bytes_heard:
        return Diagnosed(
            "bytes came, but no answer: a wrong baud rate, or a design that is not raspwire's",
            f"{port.name} sends bytes that make no answer at {port.baud} baud: the baud rate is "
            "wrong, or the board holds a design that is not raspwire's",
            "run `raspwire flash` on this build; if that does not help, build with a lower --baud",
        )
    error = silence(port, patience)
    return Diagnosed("no answer: not flashed, or another port", error.message, error.remedy)


def _answers_at(device: str, baud: int) -> bool:
    with suppress(Diagnosed), closing(SerialTransport(device, baud)) as port:
        return seconds_to_answer(port, _SECONDS_FOR_EACH_BAUD) is not None
    return False
