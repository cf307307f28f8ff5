"""The cells onto which leaves and elementwise words are mapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias, final

from raspwire.compiler.cells.cell import EVERY_BIT, LUT_INPUTS, Cell, Site, Timing, Wiring
from raspwire.compiler.target.storage import Area, Style, ram_area

LARGEST_LOGIC_TABLE = 256
"""A larger table is a ROM."""


@final
@dataclass(frozen=True)
class Constant(Wiring):
    value: int

    is_timed = False

    def reads(self, width: int) -> Sequence[int]:
        return ()


@final
@dataclass(frozen=True)
class Loaded(Wiring):
    """The register of a parameter."""

    place: int

    is_timed = False

    def reads(self, width: int) -> Sequence[int]:
        return ()

    def area(self, site: Site) -> Area:
        return Area(ffs=site.width)


@final
@dataclass(frozen=True)
class BitSlice(Wiring):
    """(word, *constants): the word's bits from `start` up."""

    start: int
    constants: int

    def reads(self, width: int) -> Sequence[int]:
        return [width + self.start, *[EVERY_BIT] * self.constants]


@final
@dataclass(frozen=True)
class SignBit(Wiring):
    def reads(self, width: int) -> Sequence[int]:
        return (EVERY_BIT,)


@final
@dataclass(frozen=True)
class Inverter(Wiring):
    def reads(self, width: int) -> Sequence[int]:
        return (width,)


@dataclass(frozen=True)
class _Sum(Cell):
    """Each coefficient is a power of two, or the negative of one."""

    coefficients: tuple[int, ...]
    constant: int

    @property
    def shifts(self) -> list[int]:
        return [(c & -c).bit_length() - 1 for c in self.coefficients]

    def reads(self, width: int) -> Sequence[int]:
        return [width - shift for shift in self.shifts]


@final
@dataclass(frozen=True)
class Concatenation(_Sum, Wiring):
    """A sum in which no two parts have a bit in common."""


@final
@dataclass(frozen=True)
class Adder(_Sum):
    latency = 0

    def timing(self, site: Site) -> Timing:
        return Timing(site.adder_delay(site.width, sum(arg.width for arg in site.word.args)))

    def area(self, site: Site) -> Area:
        passed = max(self.shifts) if len(self.coefficients) > 1 else 0
        meeting = site.inputs - passed * (site.target.carry_overhead is None)
        return Area(site.adder_luts(max(site.width - passed, 1), meeting))


@final
@dataclass(frozen=True)
class Equality(Cell):
    latency = 0

    def reads(self, width: int) -> Sequence[int]:
        return EVERY_BIT, EVERY_BIT

    def timing(self, site: Site) -> Timing:
        return Timing(site.tree_delay(sum(a.width for a in site.word.args if not a.is_const)))

    def area(self, site: Site) -> Area:
        return Area(max(1, 1.2 * (site.inputs - 1) / (site.target.lut_inputs - 1)))


@dataclass(frozen=True)
class Gate(Cell):
    inputs: int

    latency = 0

    def reads(self, width: int) -> Sequence[int]:
        return [EVERY_BIT] * self.inputs

    def timing(self, site: Site) -> Timing:
        return Timing(site.tree_delay(self.inputs))

    def area(self, site: Site) -> Area:
        return Area((self.inputs - 1) / (site.target.lut_inputs - 1) + 0.2)


@final
@dataclass(frozen=True)
class AndGate(Gate):
    pass


@final
@dataclass(frozen=True)
class XorGate(Gate):
    def area(self, site: Site) -> Area:
        """Unlike an AND, it seldom vanishes into its neighbours."""
        return Area(1)


GateKind: TypeAlias = Literal["and", "xor", "mux", "not", "0", "1"]


@final
@dataclass(frozen=True)
class MergedGates(Gate):
    """Gates that fit in one LUT. They stay gates, so that an AND still masks an unknown bit."""

    gates: tuple[tuple[GateKind, tuple[int, ...]], ...]
    """Each with the numbers of what it reads: the inputs, and then the gates before it."""

    def area(self, site: Site) -> Area:
        return Area(1)


@final
@dataclass(frozen=True)
class Multiplexer(Cell):
    """(bit, if set, if clear)."""

    latency = 0

    def reads(self, width: int) -> Sequence[int]:
        return width, width, width

    def timing(self, site: Site) -> Timing:
        return Timing(site.steering_delay)

    def area(self, site: Site) -> Area:
        each = 0.5 if any(arg.is_const for arg in site.word.args) else 1
        return Area(site.width * each * site.target.packing)


@final
@dataclass(frozen=True)
class LogicTable(Cell):
    entries: tuple[int, ...]
    """As the low bits of the operand address them."""

    latency = 0

    def reads(self, width: int) -> Sequence[int]:
        return (EVERY_BIT,)

    def timing(self, site: Site) -> Timing:
        return Timing(site.target.delays.lut * table_logic(self.entries, site.target.lut_inputs)[1])

    def area(self, site: Site) -> Area:
        return Area(table_logic(self.entries, site.target.lut_inputs)[0])


@final
@dataclass(frozen=True)
class Rom(Cell):
    entries: tuple[int, ...]
    """As the low bits of the operand address them."""
    words: int
    """How many of them can be reached."""

    latency = 1

    def reads(self, width: int) -> Sequence[int]:
        return (EVERY_BIT,)

    def timing(self, site: Site) -> Timing:
        return site.read_timing(self.words, Style.BLOCK)

    def area(self, site: Site) -> Area:
        return ram_area(self.words, site.width, Style.BLOCK, site.target)


@final
@dataclass(frozen=True)
class Product(Cell):
    """One turn of a DSP block, which has registers on both sides."""

    latency = 2

    def reads(self, width: int) -> Sequence[int]:
        return width, width

    def timing(self, site: Site) -> Timing:
        return Timing(site.tree_delay(2 * site.period) if site.period > 1 else 0)

    def area(self, site: Site) -> Area:
        luts = site.inputs * 0.7 * site.target.packing if site.period > 1 else 0
        return Area(luts, (site.inputs + site.width) / site.period)


LogicCell: TypeAlias = (
    Constant
    | Loaded
    | BitSlice
    | SignBit
    | Inverter
    | Concatenation
    | Adder
    | Equality
    | AndGate
    | XorGate
    | MergedGates
    | Multiplexer
    | LogicTable
    | Rom
    | Product
)


def addressed(first: int, entries: Sequence[int]) -> tuple[int, ...]:
    """A table as the low bits of its index address it, so that the index needs no offset."""
    size = 1 << (len(entries) - 1).bit_length()
    padded = [*entries, *entries[len(entries) - size // 2 : size // 2]]
    start = -first % size
    return (*padded[start:], *padded[:start])


def bit_planes(entries: Sequence[int], width: int) -> list[int]:
    """For each bit of the result, its truth table."""
    return [
        sum((entry >> bit & 1) << at for at, entry in enumerate(entries)) for bit in range(width)
    ]


@lru_cache(maxsize=4096)
def table_logic(entries: tuple[int, ...], lut_inputs: int = LUT_INPUTS) -> tuple[int, int]:
    """(LUTs, levels), roughly: leaves of one LUT under multiplexers, equal parts shared."""
    inputs = (len(entries) - 1).bit_length()
    width = max(map(abs, entries)).bit_length() + (min(entries) < 0)
    leaves: set[tuple[int, int]] = set()
    joins: set[tuple[int, int]] = set()

    def levels(truth: int, count: int) -> float:
        support = _support(truth, count)
        if support <= lut_inputs:
            leaves.update([(truth, count)] if support > 1 else [])
            return float(support > 1)
        half = 1 << count - 1
        low, high = truth & (1 << half) - 1, truth >> half
        if low == high:
            return levels(low, count - 1)
        joins.add((truth, count))
        below = levels(low, count - 1), levels(high, count - 1)
        return max(below) + (0.75 if min(below) else 0.34)

    deepest = max((levels(plane, inputs) for plane in bit_planes(entries, width)), default=0)
    return len(leaves) + (2 * len(joins) + 2) // 3, round(deepest + 0.2)


def _support(truth: int, inputs: int) -> int:
    everything = (1 << (1 << inputs)) - 1
    halves = ((everything // ((1 << (1 << at)) + 1), 1 << at) for at in range(inputs))
    return sum((truth ^ truth >> step) & mask != 0 for mask, step in halves)
