"""The cell of a recurrence: registers with any logic round them, which no pipelining can cut."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, final

from raspwire.compiler.cells.cell import EVERY_BIT, Cell, Site, Stepped, Steps, Timing
from raspwire.compiler.graph.encoding import join_word
from raspwire.compiler.ir.semantics import in_hardware, one_step
from raspwire.compiler.ir.words import Update, Word, WordOp
from raspwire.compiler.target.storage import Area


class LoopLogic(Protocol):
    """A netlist with no register, whose output is the following states and then what is shown."""

    @property
    def cells(self) -> Mapping[Word, Cell]: ...
    @property
    def sites(self) -> Mapping[Word, Site]: ...


@dataclass(frozen=True, repr=False)
class Recurring(Stepped):
    """(enable, end, *operands). The states take their next values at an enabled slot, and their
    initial ones after an end, which keeps that choice off the loop."""

    update: Update
    logic: LoopLogic | None = None
    """Once it is mapped."""
    controls = 2

    def __repr__(self) -> str:
        return f"{type(self).__name__}(bits={self._bits})"

    @property
    def _bits(self) -> int:
        return sum(state.width for state in self.update.states)

    def reads(self, width: int) -> Sequence[int]:
        return [EVERY_BIT] * (2 + len(self.update.operands))

    def timing(self, site: Site) -> Timing:
        assert self.logic is not None
        arrivals: dict[Word, float] = {}
        *words, output = self.logic.cells
        for word in words:
            own = self.logic.cells[word].timing(self.logic.sites[word]._replace(target=site.target))
            arrivals[word] = own.before + max((arrivals[arg] for arg in word.args), default=0)
        through = max(arrivals[part] for part in output.args)
        enabling = site._replace(width=self._bits).steering_delay
        return Timing(max(through, enabling), inside=through + site.target.delays.lut)

    def area(self, site: Site) -> Area:
        assert self.logic is not None
        gates = (word for word in self.logic.cells if word.op is not WordOp.INPUT)
        areas = (self.logic.cells[word].area(self.logic.sites[word]) for word in gates)
        return sum(areas, Area(2, self._bits))

    def _steps(self, steps: Steps) -> Iterator[tuple[int, list[int]]]:
        """What each slot shows, and the states after it."""
        update = self.update
        states = [state.wrapped(steps.junk()) for state in update.states]
        for enable, end, *operands in steps():
            following, shown = one_step(update, [*states, *operands], in_hardware)
            states = list(update.initial) if end else following if enable else states
            yield shown, states


@final
@dataclass(frozen=True, repr=False)
class StateLoop(Recurring):
    """Gives what `update` shows, at once."""

    latency = 0

    def run(self, steps: Steps) -> Iterator[int]:
        return (shown for shown, _ in self._steps(steps))


@final
@dataclass(frozen=True, repr=False)
class Carry(Recurring):
    """For an update that shows only states: gives their registers, as the slot leaves them."""

    latency = 1
    holds = True

    @property
    def places(self) -> list[int]:
        """Of the states that it shows."""
        return [self.update.states.index(word) for word in self.update.shown]

    def run(self, steps: Steps) -> Iterator[int]:
        places, widths = self.places, self.update.widths
        return (
            join_word([states[at] for at in places], widths) for _, states in self._steps(steps)
        )
