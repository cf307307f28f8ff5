"""Puts a bitstream on a board, through its family's own programmer or openFPGALoader."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from typing import Literal

from raspwire.boards.catalogue import CABLES, Board, Bridge, Programmer
from raspwire.boards.families import flow_of
from raspwire.boards.folder import Build
from raspwire.boards.toolchain import system_tool
from raspwire.boards.usb import FTDI, plugged_in
from raspwire.compiler.errors import CheckFailed, RaspwireError

_NO_DEVICE = r"Can't find iCE FTDI|device not found|No USB devices found"
_NO_PERMISSION = r"usb_open\(\) failed|inappropriate permissions|LIBUSB_ERROR_ACCESS"
_PROTECTED = r"block protection is set"
_FAILED = r"(?m)\b(FAIL|Fail)\s*$|[Vv]erification failed"
"""What openFPGALoader may say of one step, and yet go on and exit with 0."""
_READ_BACK_WRONG = r"Found difference between flash and file|[Vv]erification failed"


@dataclass(frozen=True)
class Flashing:
    """What `run` will do."""

    build: Build
    board: Board
    memory: Literal["sram", "flash", "unknown"]
    command: tuple[str, ...]
    """Empty for a user's platform, which programs itself."""
    bridges: tuple[Bridge, ...] = ()
    serial: str | None = None
    configured: str = ""
    """A pattern for the programmer's word that the chip runs."""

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
        attached = [chip.name for chip in plugged_in(self.bridges, self.serial)]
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
        said = done.stdout
        if done.returncode or re.search(_FAILED, said) or not re.search(self.configured, said):
            raise self._explain(said, done.returncode, bool(attached))

    def _explain(self, output: str, status: int, is_attached: bool) -> RaspwireError:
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
        if re.search(_PROTECTED, output):
            return CheckFailed(
                f"the {self.board.name}'s flash is write-protected", "add --unprotect to lift that"
            )
        remedy = f"check the board's power and jumpers, then try `{shlex.join(self.command)}`"
        if re.search(_READ_BACK_WRONG, output):
            remedy = f"the flash may be write-protected: add --unprotect; or else {remedy}"
        if status == 0:
            return CheckFailed(
                f"{self.command[0]} exited with 0, but did not say that the chip is configured:\n"
                f"{tail}",
                remedy,
            )
        return CheckFailed(f"programming failed:\n{tail}", remedy)


def plan_flashing(
    build: Build,
    to_flash: bool = False,
    serial: str | None = None,
    cable: str | None = None,
    *,
    unprotect: bool = False,
) -> Flashing:
    """To SRAM where the board allows it, unless `to_flash`. Opens no device."""
    build.read(build.record.bitstream)
    board = build.board()
    programmer = board.programmer
    if programmer is None:
        if to_flash or serial or cable or unprotect:
            raise RaspwireError(
                f"{board.name} is programmed by its own platform, which takes no options",
                f"drop them, or give {build.bitstream} to a programmer yourself",
            )
        return Flashing(build, board, "unknown", ())
    to_sram = programmer.has_sram_mode and not to_flash
    if unprotect and to_sram:
        raise RaspwireError("only a flash is protected", "add --to-flash, or drop --unprotect")
    flow = flow_of(board.part.family)
    bridges = programmer.bridges
    if cable is not None:
        bridges = (CABLES[cable],) if cable in CABLES else ()
    if (own := flow.programmer) and cable is None and _is_preferred(own.tool):
        options = own.options(to_sram, FTDI, bridges[0].usb_product, serial)
        command, configured = [own.tool, *options, *[own.unprotect] * unprotect], own.configured
    else:
        command = _loader_command(programmer, to_sram, serial, cable)
        command, configured = command + ["--unprotect-flash"] * unprotect, flow.configured
    # An absolute path is never taken for an option.
    command.append(str(build.bitstream.absolute()))
    memory: Literal["sram", "flash"] = "sram" if to_sram else "flash"
    return Flashing(build, board, memory, tuple(command), bridges, serial, configured)


def _loader_command(
    programmer: Programmer, to_sram: bool, serial: str | None, cable: str | None
) -> list[str]:
    command = ["openFPGALoader", "--board", programmer.loader_board]
    if cable := cable or _bridge_of_this_revision(programmer, serial).cable:
        command += ["--cable", cable]
    if serial is not None:
        command += ["--ftdi-serial", serial]
    return [*command, *(["--write-sram"] if to_sram else ["--write-flash", "--verify"])]


def _bridge_of_this_revision(programmer: Programmer, serial: str | None) -> Bridge:
    usual, *others = programmer.bridges
    return next((chip.bridge for chip in plugged_in(others, serial)), usual) if others else usual


def _is_preferred(tool: str) -> bool:
    return _is_installed(tool) or not _is_installed("openFPGALoader")


def _is_installed(name: str) -> bool:
    try:
        system_tool(name)
    except RaspwireError:
        return False
    return True


def _program_by_platform(build: Build, board: Board) -> None:
    from amaranth.build.run import LocalBuildProducts

    try:
        board.platform().toolchain_program(LocalBuildProducts(build.folder), build.bitstream.stem)
    except Exception as error:
        raise RaspwireError(
            f"{board.name} could not program the board: {error}",
            f"check the cable, or give {build.bitstream} to a programmer yourself",
        ) from None
