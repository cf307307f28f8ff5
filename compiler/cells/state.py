"""The cells that a schedule places: ports, and all that links one slot of a stream to another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, final

from raspwire.compiler.cells.cell import EVERY_BIT, Cell, Site, Stepped, Steps, Timing, Wiring
from raspwire.compiler.cells.loops import Carry, StateLoop
from raspwire.compiler.cells.tables import KeyTable, Merge
from raspwire.compiler.target.storage import Area


@final
@dataclass(frozen=True)
class InputBits(Wiring):
    """Of the shell's input register."""

    port: Literal["data", "keep", "valid", "end"]
    offset: int = 0

    holds = True

    def reads(self, width: int) -> Sequence[int]:
        return ()

    def area(self, site: Site) -> Area:
        return Area(ffs=site.width)


VALID = InputBits("valid")
"""The one stream that a reset clears: whatever else is in flight then is never used."""


@final
@dataclass(frozen=True)
class Output(Cell):
    """Brings the parts of a result to the same clock."""

    parts: int

    latency = 0

    def reads(self, width: int) -> Sequence[int]:
        return [EVERY_BIT] * self.parts

    def timing(self, site: Site) -> Timing:
        return Timing(site.target.delays.lut)

    def area(self, site: Site) -> Area:
        """Its registers are the shell's."""
        return Area()


@final
@dataclass(frozen=True)
class Tap(Wiring):
    """The operand so many clocks later, or earlier if negative: a wire into a delay line."""

    clocks: int

    def reads(self, width: int) -> Sequence[int]:
        return (width,)


@final
@dataclass(frozen=True)
class StepCounter(Stepped):
    """Counts the periods since slot 0. It is built once for each clock at which it is read."""

    modulus: int
    clocks: int

    latency = 0
    is_timed = False

    def reads(self, width: int) -> Sequence[int]:
        return ()

    def period(self, fastest_operand: int, fold: int) -> int:
        return self.clocks

    def timing(self, site: Site) -> Timing:
        return Timing()

    def area(self, site: Site) -> Area:
        return Area(site.adder_luts(site.width, site.width), site.width)

    def at(self, clock: int) -> int:
        return clock // self.clocks % self.modulus

    def run(self, steps: Steps) -> Iterator[int]:
        return map(self.at, steps.clocks)


@final
@dataclass(frozen=True)
class Hold(Stepped):
    """(enable, value): the value at the latest enabled slot."""

    copy: int = 0
    """Keeps cells apart that would otherwise be shared."""

    latency = 1
    controls = 1
    holds = True

    def reads(self, width: int) -> Sequence[int]:
        return width, width

    def timing(self, site: Site) -> Timing:
        return Timing(0 if site.word.args[0].is_const else site.steering_delay)

    def area(self, site: Site) -> Area:
        return Area(0.5, site.width)

    def run(self, steps: Steps) -> Iterator[int]:
        held = steps.junk()
        for enable, value in steps():
            held = value if enable else held
            yield held


@final
@dataclass(frozen=True)
class RunningSum(Stepped):
    """(enable, first, start, step): restarts at `first`, else adds `step`, wrapping round."""

    copy: int = 0

    latency = 1
    controls = 2
    holds = True

    def reads(self, width: int) -> Sequence[int]:
        return width, width, width, width

    def timing(self, site: Site) -> Timing:
        if site.width == 1:
            return Timing(site.target.delays.lut)
        return Timing(site.adder_delay(site.width, 2 * site.width) + site.steering_delay)

    def area(self, site: Site) -> Area:
        width = site.width
        if width == 1:
            return Area(1, 1)
        restart = 1 if site.word.args[2].is_const else width
        return Area(site.adder_luts(width, site.inputs + width) + restart, width)

    def run(self, steps: Steps) -> Iterator[int]:
        total = steps.junk()
        for enable, first, start, step in steps():
            if enable:
                total = steps.wrap(start if first else total + step)
            yield total


@final
@dataclass(frozen=True)
class RunningMax(Stepped):
    """(enable, first, value): the largest enabled value since `first`."""

    latency = 1
    controls = 2
    holds = True
    is_truncatable = False

    def reads(self, width: int) -> Sequence[int]:
        return EVERY_BIT, EVERY_BIT, EVERY_BIT

    def timing(self, site: Site) -> Timing:
        return Timing(site.target.delays.lut if site.width == 1 else exchange_delay(site))

    def area(self, site: Site) -> Area:
        width = site.width
        return Area(1 if width == 1 else site.adder_luts(width, site.inputs + width) + 1, width)

    def run(self, steps: Steps) -> Iterator[int]:
        largest = steps.junk()
        for enable, first, value in steps():
            if enable and (first or value > largest):
                largest = value
            yield largest


@final
@dataclass(frozen=True)
class Ram(Stepped):
    """(write enable, write address, data, read address), with one write for each token. A read
    sees the writes of earlier clocks, and gives junk for a word that is being written."""

    words: int

    latency = 1
    controls = 1

    def reads(self, width: int) -> Sequence[int]:
        return 1, EVERY_BIT, width, EVERY_BIT

    def stored_words(self) -> int:
        return self.words

    def timing(self, site: Site) -> Timing:
        return site.read_timing(self.words, site.ram_style(self.words))

    def area(self, site: Site) -> Area:
        return site.ram_area(self.words)

    def run(self, steps: Steps) -> Iterator[int]:
        memory: dict[int, int] = defaultdict(steps.junk)
        for clock, (enable, write_at, data, read_at) in zip(steps.clocks, steps(), strict=True):
            writes = enable and clock % steps.fold == 0
            yield steps.junk() if writes and write_at == read_at else memory[read_at]
            if writes:
                memory[write_at] = data


@final
@dataclass(frozen=True)
class SortCell(Stepped):
    """(first, word): keeps the frame's largest word and passes on the other, or the old frame's."""

    ignored_bits: int

    latency = 1
    controls = 1
    holds = True
    is_truncatable = False

    def reads(self, width: int) -> Sequence[int]:
        return EVERY_BIT, EVERY_BIT

    def timing(self, site: Site) -> Timing:
        return Timing(exchange_delay(site))

    def area(self, site: Site) -> Area:
        width = site.width
        return Area(site.adder_luts(width - self.ignored_bits, 2 * width) + width + 1, 2 * width)

    def run(self, steps: Steps) -> Iterator[int]:
        kept = steps.junk()
        for first, word in steps():
            if first or word >> self.ignored_bits >= kept >> self.ignored_bits:
                kept, word = word, kept
            yield word


@final
@dataclass(frozen=True)
class Spread(Stepped):
    """Holds a token's value through the substeps of a fold, each so many clocks long."""

    clocks: int

    latency = 1
    holds = True

    def reads(self, width: int) -> Sequence[int]:
        return (width,)

    def period(self, fastest_operand: int, fold: int) -> int:
        return self.clocks

    def timing(self, site: Site) -> Timing:
        return Timing()

    def area(self, site: Site) -> Area:
        return Area(ffs=site.width)

    def run(self, steps: Steps) -> Iterator[int]:
        return iter(steps.operands[0])


@final
@dataclass(frozen=True)
class Collect(Wiring, Stepped):
    """Takes the value of a token's first substep as the token's."""

    def reads(self, width: int) -> Sequence[int]:
        return (width,)

    def period(self, fastest_operand: int, fold: int) -> int:
        return fold

    def run(self, steps: Steps) -> Iterator[int]:
        return iter(steps.operands[0])


def exchange_delay(site: Site) -> float:
    """Of a comparison whose outcome steers the result."""
    return site.adder_delay(site.width + 1, 2 * site.width) + site.steering_delay


StreamCell = (
    InputBits
    | Output
    | Tap
    | StepCounter
    | Hold
    | RunningSum
    | RunningMax
    | Ram
    | KeyTable
    | SortCell
    | Merge
    | StateLoop
    | Carry
    | Spread
    | Collect
)


def _as_interpreted(cell: StreamCell) -> Stepped | InputBits | Output | Tap:
    """Never called. It has mypy refuse a cell that the interpreter of streams could not run."""
    return cell
