"""Runs scheduled streams clock by clock, as the shell would drive them.

It promises less than the hardware does. A reset clears only `valid` and the counters, so all else
that is in flight then is stale or random here, and so is every register and word of RAM. Cells
have no loops between them, so each in turn is run through the whole time.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from raspwire.compiler.cells.cell import Stepped, Steps
from raspwire.compiler.cells.state import VALID, InputBits, StepCounter, Tap
from raspwire.compiler.graph.encoding import join_word
from raspwire.compiler.interface.ports import Beat
from raspwire.compiler.ir.semantics import in_hardware
from raspwire.compiler.ir.words import Values, Word, WordOp
from raspwire.compiler.schedule.streams import Streams, edge

_SLOTS_BEFORE_A_RESET = 6


class StreamInterpreter:
    def __init__(self, streams: Streams, field_widths: Sequence[int], rng: random.Random) -> None:
        self._streams, self._field_widths, self._rng = streams, field_widths, rng
        self._periods = streams.periods()
        self._fold = streams.shape.clocks
        self._starts: dict[Word, int] = {}
        """The earliest clock at which each word can give slot 0."""
        for word in self._periods:
            own = word.op.clocks if isinstance(word.op, Tap) else 0
            self._starts[word] = max(
                0, own + max((self._starts[arg] for arg in word.args), default=0)
            )
        self.look_ahead = -(-max(self._starts.values()) // self._fold)
        """The most slots after its own that a result needs."""
        self._past = self.look_ahead + _SLOTS_BEFORE_A_RESET
        self._parameters: Sequence[int] = ()
        self._stale: dict[Word, Values] = {}

    def run(self, offers: Iterable[Beat | None], parameters: Sequence[int] = ()) -> list[Beat]:
        """From one reset to the next. None is a gap. The results of the last `look_ahead` slots
        are lost, unless as many gaps follow the last frame."""
        slots = list(self._slots(offers))
        self._parameters = parameters
        values: dict[Word, Values] = {}
        *words, output = self._periods
        for word in words:
            values[word] = self._stream(word, [values[arg] for arg in word.args], slots)
        self._stale = values
        kept = slice(self._past, self._past + max(0, len(slots) - self.look_ahead))
        valid, *parts = (values[part] for part in output.args)
        if self._streams.spills:
            valid = valid | np.roll(valid, 1)
        rows = zip(*(part[kept] for part in (valid, *parts)), strict=True)
        beats = [self._beat(*row[1:]) for row in rows if row[0]]
        if not self._streams.drops:
            return beats
        return [beat for beat in beats if beat.last or (self._streams.keeps and beat.keep)]

    def _slots(self, offers: Iterable[Beat | None]) -> Iterator[dict[str, int]]:
        """What the input register holds at each step. It is empty at the first."""
        end = 1
        for beat in (None, *offers):
            if beat is not None:
                end = int(beat.last)
                yield {"valid": 1, "end": end, "data": beat.data, "keep": beat.keep}
            elif end or not self._streams.gapless:
                yield {"valid": 0, "end": end}

    def _beat(self, last: int, error: int, *parts: int) -> Beat:
        keeps = self._streams.keeps
        widths = list(islice(cycle(self._field_widths), len(parts) - keeps))
        keep = join_word(parts[:keeps], [1] * keeps) if keeps else 1
        return Beat(join_word(parts[keeps:], widths), bool(last), keep, error)

    def _stream(self, word: Word, operands: list[Values], slots: list[dict[str, int]]) -> Values:
        """A value for each period of `word`, from `_past` slots before slot 0."""
        period, op = self._periods[word], word.op
        clocks = range(-self._past * self._fold, len(slots) * self._fold, period)
        if op is WordOp.CONST or op is WordOp.PARAMETER:
            value = word.low if word.is_const else self._parameters[word.attr]
            return np.full(len(clocks), value, dtype=object)
        if isinstance(op, Tap):
            return self._tapped(word, operands[0], op.clocks // period, clocks)
        operands = [
            np.repeat(values, max(1, pace // period))[:: max(1, period // pace)]
            for values, pace in zip(
                operands, map(self._periods.__getitem__, word.args), strict=True
            )
        ]
        found: Iterable[int]
        if op is WordOp.INPUT or isinstance(op, InputBits):
            bits = op if isinstance(op, InputBits) else InputBits("data", word.attr)
            read = (
                s[bits.port] >> bits.offset if bits.port in s else self._junk(word) for s in slots
            )
            found = [*[0] * self._past, *read]
        elif isinstance(op, Stepped):
            columns = [values.tolist() for values in operands]
            found = op.run(
                Steps(clocks, columns, self._fold, word.wrapped, lambda: self._junk(word))
            )
        else:
            found = in_hardware(word, operands)
        values = word.wrapped(np.array(list(found), dtype=object))
        if not _is_reset(word):
            before = (-clocks.start - self._starts[word]) // period
            values[:before] = self._history(word, before)
        return values

    def _tapped(self, word: Word, values: Values, steps: int, clocks: range) -> Values:
        source, offset = edge(word)
        if isinstance(source.op, StepCounter):
            return np.array([source.op.at(clock + offset) for clock in clocks], dtype=object)
        count = min(abs(steps), len(values))
        unknown = [0 if _is_reset(source) else self._junk(word) for _ in range(count)]
        parts = (values[count:], unknown) if steps > 0 else (unknown, values[: len(values) - count])
        return np.concatenate([np.array(part, dtype=object) for part in parts])

    def _history(self, word: Word, count: int) -> Sequence[int] | Values:
        """What was in flight at the reset is the junk that is likeliest to be believed."""
        if word in self._stale and self._rng.random() < 0.9:
            return self._stale[word][-count:]
        return [self._junk(word) for _ in range(count)]

    def _junk(self, word: Word) -> int:
        return word.wrapped(self._rng.getrandbits(word.width))


def _is_reset(word: Word) -> bool:
    return word.op == VALID or isinstance(word.op, StepCounter)
