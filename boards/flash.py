"""Puts a bitstream on a board, through its family's own programmer or openFPGALoader."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from typing import Literal

from serial.tools import list_ports

from raspwire.boards.catalogue import Board, Programmer
from raspwire.boards.families import flow_of
from raspwire.boards.folder import Build
from raspwire.boards.toolchain import system_tool
from raspwire.compiler.errors import CheckFailed, RaspwireError

_FTDI = 0x0403
_CABLE_PRODUCTS = {"ft2232": 0x6010, "ft4232": 0x6011, "ft232": 0x6014, "ft231X": 0x6015}
_NO_DEVICE = r"Can't find iCE FTDI|device not found|No USB devices found"
_NO_PERMISSION = r"usb_open\(\) failed|inappropriate permissions|LIBUSB_ERROR_ACCESS"


@dataclass(frozen=True)
class Flashing:
    """What `run` will do."""

    build: Build
    board: Board
    memory: Literal["sram", "flash", "unknown"]
    command: tuple[str, ...]
    """Empty for a user's platform, which programs itself."""
    usb_product: int | None = None
    serial: str | None = None

    def describe(self) -> str:
        return {
            "sram": "to SRAM, until the board loses power",
            "flash": "to flash, in place of what is there",
            "unknown": "by the platform's own toolchain_program",
        }[self.memory]

    def run(self) -> None:
        if not self.command:
            _program_by_platform(self.build, self.board)
            return
        attached = _attached(self.usb_product)
        if len(attached) > 1 and self.serial is None:
            raise RaspwireError(
                f"{len(attached)} devices could be the {self.board.name}: {', '.join(attached)}",
                "choose one with --serial, or unplug the others",
            )
        done = subprocess.run(
            [*system_tool(self.command[0]).command, *self.command[1:]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            is_attached = self.serial in attached if self.serial else bool(attached)
            raise self._explain(done.stdout, is_attached)

    def _explain(self, output: str, is_attached: bool) -> RaspwireError:
        is_unseen = re.search(_NO_DEVICE, output)
        # iceprog says the same of a device that it may not open as of none.
        if re.search(_NO_PERMISSION, output) or (is_unseen and is_attached):
            return RaspwireError(
                f"you may not open the {self.board.name}'s USB device",
                "on Linux add a udev rule, as docs/boards.md shows; on Windows, a WinUSB driver",
            )
        if is_unseen:
            which = f" with the serial number {self.serial}" if self.serial else ""
            return RaspwireError(
                f"no {self.board.name}{which} is plugged in",
                "connect it with a data cable; for another JTAG adapter, give --cable",
            )
        tail = "\n".join(output.strip().splitlines()[-6:])
        return CheckFailed(
            f"programming failed:\n{tail}",
            f"check the board's power and jumpers, then try `{shlex.join(self.command)}`",
        )


def plan_flashing(
    build: Build, to_flash: bool = False, serial: str | None = None, cable: str | None = None
) -> Flashing:
    """To SRAM where the board allows it, unless `to_flash`. Touches no hardware."""
    build.read(build.record.bitstream)
    board = build.board()
    programmer = board.programmer
    if programmer is None:
        if to_flash or serial or cable:
            raise RaspwireError(
                f"{board.name} is programmed by its own platform, which takes no options",
                f"drop them, or give {build.bitstream} to a programmer yourself",
            )
        return Flashing(build, board, "unknown", ())
    to_sram = programmer.has_sram_mode and not to_flash
    product = programmer.usb_product if cable is None else _CABLE_PRODUCTS.get(cable)
    own = flow_of(board.part.family).programmer
    if own is not None and cable is None and _is_preferred(own.tool):
        command = [own.tool, *own.options(to_sram, _FTDI, programmer.usb_product, serial)]
    else:
        command = _loader_command(programmer, to_sram, serial, cable)
    # An absolute path is never taken for an option.
    command.append(str(build.bitstream.absolute()))
    return Flashing(build, board, "sram" if to_sram else "flash", tuple(command), product, serial)


def _loader_command(
    programmer: Programmer, to_sram: bool, serial: str | None, cable: str | None
) -> list[str]:
    command = ["openFPGALoader", "--board", programmer.loader_board]
    if cable := cable or programmer.cable:
        command += ["--cable", cable]
    if serial is not None:
        command += ["--ftdi-serial", serial]
    return [*command, *(["--write-sram"] if to_sram else ["--write-flash", "--verify"])]


def _is_preferred(tool: str) -> bool:
    return _is_installed(tool) or not _is_installed("openFPGALoader")


def _is_installed(name: str) -> bool:
    try:
        system_tool(name)
    except RaspwireError:
        return False
    return True


def _attached(product: int | None) -> list[str]:
    """The serial number of each such FTDI chip, or the name of its port if it has none."""
    chips = {}
    for port in sorted(list_ports.comports()):
        if (port.vid, port.pid) == (_FTDI, product):
            # The ports of one chip differ only after the colon.
            place = (port.location or port.serial_number or port.device).partition(":")[0]
            chips[place] = port.serial_number or port.device
    return list(chips.values())


def _program_by_platform(build: Build, board: Board) -> None:
    from amaranth.build.run import LocalBuildProducts

    try:
        board.platform().toolchain_program(LocalBuildProducts(build.folder), build.bitstream.stem)
    except Exception as error:
        raise RaspwireError(
            f"{board.name} could not program the board: {error}",
            f"check the cable, or give {build.bitstream} to a programmer yourself",
        ) from None
