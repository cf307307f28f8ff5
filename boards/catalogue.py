"""The boards that raspwire knows, and those that users bring as Amaranth platforms."""

import difflib
import runpy
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.target.chips import Target, find_target

PLATFORM_FILE = "board_platform.py"
"""The name of a user's platform file in a build folder."""


ANY_ADAPTER_BAUD = 115_200


@dataclass(frozen=True)
class Bridge:
    """An FTDI chip through which a board is programmed."""

    usb_product: int
    channels: int
    uart_channel: int | None
    """Counted from 0. None if the board's UART goes elsewhere."""
    cable: str | None = None
    """openFPGALoader's name for it, unless the board's name implies it."""


@dataclass(frozen=True)
class Programmer:
    loader_board: str
    """openFPGALoader's name for the board."""
    bridges: tuple[Bridge, ...]
    """Revisions of a board may differ. The first is assumed when none is plugged in."""
    has_sram_mode: bool = True


@dataclass(frozen=True)
class Board:
    name: str
    platform_class: str
    """MODULE:CLASS or FILE.py:CLASS."""
    max_baud: int | None = None
    """Of the board's FTDI bridge. None for an adapter that is not known."""
    programmer: Programmer | None = None
    """None leaves programming to the platform."""
    usual_baud: int = ANY_ADAPTER_BAUD
    """The highest that works on Linux, macOS and Windows."""
    held_high: tuple[tuple[str, str], ...] = ()
    """Pins that must not float, each as a resource and one of its signals."""
    usual_mhz: float | None = None
    """If its chip is of a faster grade than the one that its family is priced as."""

    @cached_property
    def _class(self) -> Any:
        home, _, name = self.platform_class.rpartition(":")
        try:
            members = runpy.run_path(home) if self.platform_file else vars(import_module(home))
        except Exception as error:
            raise RaspwireError(f"cannot load {home}: {error}", _FORMS) from None
        if name not in members:
            raise RaspwireError(f"{home} does not define {name!r}", _FORMS)
        return members[name]

    @property
    def platform_file(self) -> Path | None:
        home = self.platform_class.rpartition(":")[0]
        return Path(home) if home.endswith(".py") else None

    def platform(self) -> Any:
        """A new one: a platform serves for one build."""
        platform_class = self._class
        try:
            return platform_class()
        except Exception as error:
            raise RaspwireError(f"cannot make {self.platform_class}: {error}", _FORMS) from None

    @cached_property
    def device(self) -> str:
        platform = self.platform()  # Amaranth calls a Gowin chip a family
        return str(getattr(platform, "device", None) or getattr(platform, "family", None))

    @property
    def part(self) -> Target:
        return find_target(self.device)

    @property
    def first_clock_mhz(self) -> float:
        """Where the search for a clock starts: about what the link and a block RAM allow."""
        return self.usual_mhz or self.part.first_clock_mhz

    @cached_property
    def oscillator_mhz(self) -> float:
        platform = self.platform()
        resource = platform.resources.get((platform.default_clk, 0))
        if resource is None or resource.clock is None:
            raise RaspwireError(
                f"{self.name} has no oscillator on a pin",
                "set the platform's default_clk to a resource that has a Clock",
            )
        return float(resource.clock.frequency) / 1e6


def _board(
    name: str, platform_class: str, max_baud: int | None, programmer: Programmer, **facts: Any
) -> Board:
    facts.setdefault("usual_baud", _MACOS_BAUD if max_baud else ANY_ADAPTER_BAUD)
    return Board(name, f"amaranth_boards.{platform_class}", max_baud, programmer, **facts)


_HIGH_SPEED, _FULL_SPEED = 12_000_000, 3_000_000
_MACOS_BAUD = 3_000_000
"""Where Apple's driver for FTDI bridges stops."""

_FT2232 = Bridge(0x6010, channels=2, uart_channel=1)
_FT4232 = Bridge(0x6011, channels=4, uart_channel=2, cable="ft4232")
_FT232 = Bridge(0x6014, channels=1, uart_channel=None, cable="ft232")
_FT231X = Bridge(0x6015, channels=1, uart_channel=0)
CABLES = {"ft2232": _FT2232, "ft4232": _FT4232, "ft232": _FT232, "ft231X": _FT231X}
"""Those of openFPGALoader's that show as serial ports."""

_ICE40 = Programmer("ice40_generic", (_FT2232,))
_ICE40_FLASH_ONLY = Programmer("ice40_generic", (_FT2232,), has_sram_mode=False)
_ULX3S = Programmer("ulx3s", (_FT231X,))
_ECPIX5 = Programmer("ecpix5", (_FT2232, _FT4232))
_COLORLIGHT = Programmer("colorlight", (_FT232,))
_TANG_NANO = Programmer("tangnano9k", (_FT2232,))


def _ulx3s(size: int) -> Board:
    # With its GPIO0 left floating, the ESP32 beside the chip is reported to restart the board.
    platform_class, held_high = f"ulx3s:ULX3S_{size}F_Platform", (("esp32", "gpio0"),)
    return _board(f"ulx3s-{size}f", platform_class, _FULL_SPEED, _ULX3S, held_high=held_high)


BOARDS = (
    _board("icebreaker", "icebreaker:ICEBreakerPlatform", _HIGH_SPEED, _ICE40_FLASH_ONLY),
    _board("icestick", "icestick:ICEStickPlatform", _HIGH_SPEED, _ICE40_FLASH_ONLY),
    _board("ice40-hx8k", "ice40_hx8k_b_evn:ICE40HX8KBEVNPlatform", _HIGH_SPEED, _ICE40),
    *map(_ulx3s, (12, 25, 45, 85)),
    _board("ecpix5-45f", "ecpix5:ECPIX545Platform", _HIGH_SPEED, _ECPIX5, usual_mhz=200),
    _board("ecpix5-85f", "ecpix5:ECPIX585Platform", _HIGH_SPEED, _ECPIX5, usual_mhz=200),
    _board(
        "colorlight-5a-75b", "colorlight_5a75b_r7_0:Colorlight_5A75B_R70Platform", None, _COLORLIGHT
    ),
    Board("colorlight-5a-75b-v8", "raspwire.boards.platforms:Colorlight5A75BV8", None, _COLORLIGHT),
    # Its JTAG is wired as the ULX3S's, whose name older releases of openFPGALoader know too.
    _board("icepi-zero", "icepi_zero:IcepiZero1_3Platform", _FULL_SPEED, _ULX3S),
    # A microcontroller imitates its bridge, and users report mixed luck at higher rates.
    _board(
        "tang-nano-9k",
        "tang_nano_9k:TangNano9kPlatform",
        _FULL_SPEED,
        _TANG_NANO,
        usual_baud=ANY_ADAPTER_BAUD,
    ),
)

_FORMS = "name a board of `raspwire boards`, or a platform as FILE.py:CLASS or MODULE:CLASS"


def find_board(name: str | type) -> Board:
    """By its name in `BOARDS`, or by an Amaranth platform's class or the place of one."""
    if isinstance(name, type):
        board = Board(name.__name__, f"{name.__module__}:{name.__qualname__}")
        vars(board)["_class"] = name  # it may be local, and so not importable
        return board
    if ":" in name:
        return Board(name.rpartition(":")[2], name)
    known = {board.name: board for board in BOARDS}
    if name.lower() in known:
        return known[name.lower()]
    similar = [other for other in known if other.startswith(name.lower())]
    similar = similar or difflib.get_close_matches(name.lower(), known)
    remedy = f"did you mean {' or '.join(similar)}?" if similar else _FORMS
    raise RaspwireError(f"there is no board {name!r}", remedy)
