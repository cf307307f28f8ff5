"""Reads of other tokens: wiring for a shift, and banked or copied RAM for the rest."""

from collections.abc import Callable, Sequence

from raspwire.compiler.ir.keys import unsealed
from raspwire.compiler.ir.words import POSITION, Word
from raspwire.compiler.optimise.gathers import gather
from raspwire.compiler.widen.beat import Lanes, WideBeat

_MOST_MULTIPLEXED_BEATS = 2
_WIDEST_RAM = 64


class WideGather:
    def __init__(self, beat: WideBeat, word: Word, lanes: Callable[[Word], Lanes]) -> None:
        self._beat, self._b, self._lanes = beat, beat.b, lanes
        self._values, self._address = lanes(word.args[0]), word.args[1]
        self._nearest, self._farthest = word.attr

    def lanes(self) -> Lanes:
        beat, tokens, address = self._beat, self._beat.tokens, self._address
        places = range(beat.size)
        if self._nearest == self._farthest:
            return [self._at_offset(at + self._nearest) for at in places]
        if not address.depends & POSITION:
            return [self._anywhere(self._lanes(address)[0])] * beat.size
        if self._farthest - self._nearest < _MOST_MULTIPLEXED_BEATS * beat.size:
            return [self._nearby(at, self._lanes(address)[at]) for at in places]
        # Even where a lane's own address is outside the frame, the others follow from it.
        exact = unsealed(tokens, address)
        for direction in (1, -1):
            if not tokens.linear([(exact, 1), (tokens.index, -direction)]).depends & POSITION:
                lowest = self._b.sub(self._lanes(exact)[0], (beat.size - 1) * (direction < 0))
                return self._in_a_row(lowest)[::direction]
        return [*map(self._anywhere, self._lanes(address))]

    def _at_offset(self, offset: int) -> Word:
        beats, lane = divmod(offset, self._beat.size)
        return self._beat.shifted(self._values[lane], beats)

    def _nearby(self, lane: int, address: Word) -> Word:
        b, offsets = self._b, range(lane + self._nearest, lane + self._farthest + 1)
        place = b.sub(address, b.add(self._beat.indices[0], offsets[0]))
        return b.pick(b.narrow(place, 0, len(offsets) - 1), [*map(self._at_offset, offsets)])

    def _in_a_row(self, lowest: Word) -> Lanes:
        """K tokens in a row are one from each lane, so each lane's RAM is read once."""
        b, size = self._b, self._beat.size
        lanes = [
            self._read(value, b.add(lowest, size - 1 - at)) for at, value in enumerate(self._values)
        ]
        for place in range(size.bit_length() - 1):
            turns, turned = b.bits(lowest, place, 1), lanes[1 << place :] + lanes[: 1 << place]
            lanes = [b.mux(turns, x, y) for x, y in zip(turned, lanes, strict=True)]
        return lanes

    def _anywhere(self, address: Word) -> Word:
        b, size, values = self._b, self._beat.size, self._values
        if address.is_const:
            return self._read(values[address.low % size], address)
        low, high = min(x.low for x in values), max(x.high for x in values)
        width = max(1, (high - low).bit_length())
        count = max(1, _WIDEST_RAM // width)
        found = []
        for start in range(0, size, count):
            group = values[start : start + count]
            row = self._read(self._packed(group, low, width), address)
            found += [b.bits(row, at * width, width) for at in range(len(group))]
        return b.add(b.pick(b.rem(address, size), found), low)

    def _packed(self, values: Sequence[Word], low: int, width: int) -> Word:
        """Side by side, each cut to its width: a dead lane must not spill into a live one."""
        b = self._b
        parts = (b.seal(b.bits(b.seal(b.sub(value, low)), 0, width)) for value in values)
        return b.seal(b.linear((part, 1 << at * width) for at, part in enumerate(parts)))

    def _read(self, value: Word, address: Word) -> Word:
        """`value` in the beat that has the token at `address`."""
        b, size = self._b, self._beat.size
        if address.depends & POSITION:
            at = b.add(b.index, b.div(b.sub(address, self._beat.indices[0]), size))
        else:
            at = b.div(address, size)
        last, farthest = b.problem.max_len - 1, (self._farthest + size - 1) // size
        return gather(b, value, at, max(self._nearest // size, -last), min(farthest, last))
