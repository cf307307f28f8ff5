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


@dataclass(frozen=True)
class Programmer:
    loader_board: str
    """openFPGALoader's name for the board."""
    usb_product: int
    """Of the FTDI chip that it is programmed through."""
    has_sram_mode: bool = True
    cable: str | None = None
    """For a board with no programmer of its own, the adapter to assume."""


@dataclass(frozen=True)
class Board:
    name: str
    platform_class: str
    """MODULE:CLASS or FILE.py:CLASS."""
    max_baud: int | None = None
    """Of the board's FTDI bridge. None for an adapter that is not known."""
    programmer: Programmer | None = None
    """None leaves programming to the platform."""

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
        return str(getattr(self.platform(), "device", None))

    @property
    def part(self) -> Target:
        return find_target(self.device)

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


def _board(name: str, platform_class: str, max_baud: int | None, programmer: Programmer) -> Board:
    return Board(name, f"amaranth_boards.{platform_class}", max_baud, programmer)


_FT2232H, _FT231X = 12_000_000, 3_000_000
_ICE40 = Programmer("ice40_generic", 0x6010)
_ICE40_FLASH_ONLY = Programmer("ice40_generic", 0x6010, has_sram_mode=False)
_ULX3S = Programmer("ulx3s", 0x6015)
_ECPIX5 = Programmer("ecpix5", 0x6010)
_COLORLIGHT = Programmer("colorlight", 0x6014, cable="ft232")

BOARDS = (
    _board("icebreaker", "icebreaker:ICEBreakerPlatform", _FT2232H, _ICE40_FLASH_ONLY),
    _board("icestick", "icestick:ICEStickPlatform", _FT2232H, _ICE40_FLASH_ONLY),
    _board("ice40-hx8k", "ice40_hx8k_b_evn:ICE40HX8KBEVNPlatform", _FT2232H, _ICE40),
    _board("ulx3s-12f", "ulx3s:ULX3S_12F_Platform", _FT231X, _ULX3S),
    _board("ulx3s-25f", "ulx3s:ULX3S_25F_Platform", _FT231X, _ULX3S),
    _board("ulx3s-45f", "ulx3s:ULX3S_45F_Platform", _FT231X, _ULX3S),
    _board("ulx3s-85f", "ulx3s:ULX3S_85F_Platform", _FT231X, _ULX3S),
    _board("ecpix5-45f", "ecpix5:ECPIX545Platform", _FT2232H, _ECPIX5),
    _board("ecpix5-85f", "ecpix5:ECPIX585Platform", _FT2232H, _ECPIX5),
    _board(
        "colorlight-5a-75b", "colorlight_5a75b_r7_0:Colorlight_5A75B_R70Platform", None, _COLORLIGHT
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
