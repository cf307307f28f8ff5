"""When a bench's source pauses and its sink stalls."""

from math import inf
from random import Random
from typing import NamedTuple

_SLOW_BEAT = 32
"""From so many clocks a beat, a gap or stall of a few clocks would seldom reach the core."""
_NOISY_CLOCKS = 4


class Pace(NamedTuple):
    """What the source and the sink do from one clock up to another."""

    has_gap: bool
    is_ready: bool
    start: int
    end: float

    def holds_noise(self, now: int) -> bool:
        """Whether idle data stay as they are, which lets a simulator rest."""
        return now >= self.start + _NOISY_CLOCKS


BACK_TO_BACK = Pace(False, True, 0, inf)


class Pacer:
    """Gaps and stalls in spells of changing density, since each density finds its own faults.

    A spell is a few paces. Each lasts a clock or, for a slow core, anything up to two beats.
    """

    def __init__(self, random: Random, depth: int, clocks_per_beat: int) -> None:
        self._random = random
        self._depth = depth
        self._longest = 2 * clocks_per_beat if clocks_per_beat >= _SLOW_BEAT else 1
        self._pace = Pace(False, True, 0, 0)
        self._paces_left = 0
        self._gap_chance = self._stall_chance = 0.0
        self._awaits_valid = self._is_long = self._was_stalled = False

    def at(self, now: int, is_stalled: bool, expects_more: bool) -> Pace:
        # Or else nearly every stall of a slow core would be a long one.
        is_cut = is_stalled and not self._was_stalled and not self._is_long
        self._was_stalled = is_stalled
        # A sink may wait for tvalid before it raises tready, so a core may not do the converse.
        self._awaits_valid &= not is_stalled and expects_more
        if is_cut or now >= self._pace.end:
            self._pace = self._next(now)
        if self._awaits_valid and not is_stalled and expects_more:
            return self._pace._replace(is_ready=False)
        return self._pace

    def _next(self, now: int) -> Pace:
        random, self._is_long = self._random, False
        if self._paces_left == 0:
            self._awaits_valid |= random.random() < 0.25
            if random.random() < 4 / (self._depth / self._longest + 32):
                # Long enough to fill or to empty the whole pipeline, and as rare as it is long.
                self._is_long, has_gap = True, random.random() < 0.5
                return Pace(has_gap, has_gap, now, now + self._depth)
            self._gap_chance = random.choice((0, 0, 0.1, 0.3, 0.5, 0.8))
            self._stall_chance = random.choice((0, 0, 0.1, 0.3, 0.5, 0.8))
            self._paces_left = random.randint(4, 32 if self._longest == 1 else 8)
        self._paces_left -= 1
        # Half the paces last a beat or so, and the rest of every order of magnitude.
        end = now + int(self._longest ** random.uniform(random.choice((0, 0.9)), 1))
        has_gap = random.random() < self._gap_chance
        return Pace(has_gap, random.random() >= self._stall_chance, now, end)
