"""What is known of each chip. A family is one JSON file beside this one."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from raspwire.compiler.errors import RaspwireError

RESOURCE_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "brams": "block RAMs", "dsps": "DSP blocks"}


@dataclass(frozen=True)
class Resources:
    luts: int
    """On iCE40, logic cells: each holds a LUT and the flip-flop behind it."""
    ffs: int
    brams: int
    dsps: int

    def excess(self, available: "Resources", margin: float = 1) -> dict[str, str]:
        """For each resource of which `margin` times the supply is too little, a phrase."""
        supply = asdict(available)
        return {
            kind: f"{used:,} {RESOURCE_NAMES[kind]} of {supply[kind]:,}"
            for kind, used in asdict(self).items()
            if used > margin * supply[kind]
        }


@dataclass(frozen=True)
class Delays:
    """Nanoseconds, typical routing included. benchmarks/fit_delays.py fits them."""

    register: float
    """From a flip-flop to the next, with nothing between."""
    lut: float
    carry: float
    carry_bit: float
    fanout: float
    """For each doubling of the bits that one select signal steers."""
    enable: float
    """For each doubling of the flip-flops that the pipeline's enable reaches."""
    block_ram: float
    lut_ram: float
    dsp: float


@dataclass(frozen=True)
class LutRam:
    """The smallest bank, with one port to write and one to read."""

    words: int
    bits: int
    luts: int
    most_luts: float
    """The share of a chip's LUTs that can be RAM."""


@dataclass(frozen=True)
class Target:
    """One chip. Its capacities set the price of each resource; the rest is its family's."""

    name: str
    family: str
    resources: Resources
    first_clock_mhz: float
    """Where the search for a clock starts."""
    lut_inputs: int
    block_shapes: tuple[tuple[int, int], ...]
    """(words, bits)."""
    lut_ram: LutRam | None
    shift_register_bits: int
    """How long a shift register one LUT can be, if any."""
    pairs_lut_and_ff: bool
    """Whether a flip-flop takes up the LUT in front of it."""
    carry_overhead: int | None
    """The cells that enter and leave a carry chain. None if the chain is made of no cells, and
    takes a LUT only where two bits meet."""
    dsp_bits: int
    default_dsps: int | None
    default_mhz: float
    delays: Delays
    block_price: float = 1
    """Over 1 where weights take most of the block RAMs, and other things should do without."""

    @property
    def packing(self) -> float:
        """The LUTs that multiplexers and loose gates take, for each of four inputs."""
        return 2 / (self.lut_inputs - 2)


@cache
def _descriptions() -> dict[str, dict[str, Any]]:
    found = (path for path in files(__package__).iterdir() if path.name.endswith(".json"))
    return {path.name.removesuffix(".json"): json.loads(path.read_bytes()) for path in found}


def families() -> list[str]:
    return sorted(_descriptions())


@cache
def chips_of(family: str) -> dict[str, Target]:
    facts = _descriptions()[family]
    return {
        name: Target(
            name,
            family,
            Resources(chip["luts"], chip.get("ffs", chip["luts"]), chip["brams"], chip["dsps"]),
            chip["first_clock_mhz"],
            facts.get("lut_inputs", 4),
            tuple((words, bits) for words, bits in facts["block_shapes"]),
            facts["lut_ram"] and LutRam(**facts["lut_ram"]),
            facts.get("shift_register_bits", 0),
            facts["pairs_lut_and_ff"],
            facts["carry_overhead"],
            facts["dsp_bits"],
            facts["default_dsps"],
            facts["default_mhz"],
            Delays(**facts["delays"]),
        )
        for name, chip in facts["chips"].items()
    }


def default_target(family: str) -> Target:
    """The chip to which the family's delays are fitted: the target when no board names one."""
    return chips_of(family)[_descriptions()[family]["priced_as"]]


def find_target(device: str) -> Target:
    """By Amaranth's name for the chip."""
    for family, facts in _descriptions().items():
        name = device
        for variant, plain in facts["same_fabric"].items():
            name = name.replace(variant, plain)
        if name in chips_of(family):
            return chips_of(family)[name]
    known = ", ".join(name for family in families() for name in chips_of(family))
    raise RaspwireError(f"cannot build for the chip {device!r}", f"use a board with one of {known}")
