"""What a family's module must say. It imports no Amaranth, which a host can do without."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

PllSetting: TypeAlias = tuple[float, tuple[int, ...]]
"""A clock in MHz, and the dividers that make it."""


class PllSite(NamedTuple):
    """Where a PLL stands in a board top."""

    oscillator_mhz: float
    dividers: tuple[int, ...]
    platform: Any
    pin: Any
    """The oscillator's."""
    buffered: Callable[[], Any]
    """Gives the pin an input buffer, and returns its signal."""
    clock: Any
    locked: Any
    """With `clock`, the signals to drive."""


class OwnProgrammer(NamedTuple):
    """A program that is preferred to openFPGALoader."""

    tool: str
    options: Callable[[bool, int, int, str | None], list[str]]
    """From whether to write SRAM, and the USB vendor, product and serial number."""


class Unpacker(NamedTuple):
    """Turns a bitstream back into Verilog."""

    tool: str
    """It runs last, and prints the Verilog."""
    commands: Callable[[str, str, str, str], list[list[str]]]
    """From the names of the bitstream, the pin file, the chip's package and the module."""
    mended: Callable[[str], str]
    """The Verilog as a simulator takes it."""
    models: str
    """Of its cells: a file in Yosys's share folder."""
    defines: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Flow:
    """From Verilog to a running chip."""

    title: str
    router: str
    packer: str
    yowasp_package: str
    """It holds the router and the packer."""
    other_tools: Mapping[str, str]
    """Those that YoWASP lacks, each with the way to install it."""
    unversioned_tools: Sequence[str] = ()
    """Those with no option that prints a version."""

    bitstream_suffix: str
    pins_suffix: str
    synthesis_options: str
    """For Yosys's `synth_FAMILY`."""
    synthesis_options_without_dsps: str
    pinless_options: Sequence[str]
    """For the router, to place a core with no pins on the chip that the family is priced as."""
    pinless_needs_no_ports: bool = False
    """Whether the ports must be deleted first."""
    cell_resources: Mapping[str, str]
    """For each kind of cell in the router's log, the field of `Resources` that counts it."""
    paired_ffs: str | None = None
    """If flip-flops are no cells of their own, a pattern for their counts in that log."""

    pll_settings: Callable[[float], Iterable[PllSetting]]
    """From the oscillator's MHz. Of those for the same clock, the best comes first."""
    pll: Callable[[PllSite], Any]
    """Makes the `Instance`."""
    least_uart_buffer: int
    """In bytes, a power of two: three block RAMs."""
    programmer: OwnProgrammer | None = None
    unpacker: Unpacker | None = None

    @property
    def tools(self) -> tuple[str, ...]:
        return "yosys", self.router, self.packer

    def synthesis(self, dsps: bool) -> str:
        return self.synthesis_options if dsps else self.synthesis_options_without_dsps
