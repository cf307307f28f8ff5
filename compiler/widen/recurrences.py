"""A recurrence over a beat: K steps in a row, of which as little as possible is in the loop.

The states are split into groups that depend on each other. For each group, a loop finds the states
at the start of every beat, and those in the other lanes follow from them outside it, where they can
be pipelined. The loop is the first of these that applies:

- none, if K steps forget the states;
- parities, if the step is linear over GF(2);
- an OR of the results of starting from each bit, if the step only passes bits on, as in an
  automaton of which several states are active at once;
- a choice among the results of starting from each value, if there are few;
- else all K steps, which lowers the clock.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from raspwire.compiler.ir.bits import BitView
from raspwire.compiler.ir.builder import bare, inherit_name, negated
from raspwire.compiler.ir.pool import SAMPLED_VALUES
from raspwire.compiler.ir.recurrences import depending_on, packed
from raspwire.compiler.ir.words import Update, Word, WordOp, reachable
from raspwire.compiler.traversal import post_order
from raspwire.compiler.widen.beat import Lanes, WideBeat

_FEW_VALUES = 64
_MOST_COPIED_WORDS = 20_000


def wide_recurrence(beat: WideBeat, update: Update, operands: Sequence[Lanes]) -> Lanes:
    b = beat.b
    known = [
        {
            leaf: b.assume(lanes[at], leaf.low, leaf.high)
            for leaf, lanes in zip(update.operands, operands, strict=True)
        }
        for at in range(beat.size)
    ]
    for places in _groups(update):
        _Group(beat, update, places, known).solve()
    return [packed(b, update, _evaluated(beat, update.shown, values)) for values in known]


def _groups(update: Update) -> Iterator[list[int]]:
    """Each comes after those that it reads."""
    place = {own: at for at, own in enumerate(update.states)}
    reads = [[place[w] for w in reachable([word]) if w in place] for word in update.following]
    cones = [frozenset(post_order([at], reads.__getitem__)) for at in place.values()]
    for cone in sorted(dict.fromkeys(cones), key=len):
        yield [at for at in place.values() if cones[at] == cone]


def _evaluated(beat: WideBeat, words: Sequence[Word], values: dict[Word, Word]) -> list[Word]:
    """Words of an update, in one lane. It adds to `values`."""
    b = beat.b
    for word in post_order(words, lambda w: () if w in values else w.args):
        if word not in values:
            new = (
                b.const(word.low) if word.is_const else b.copy(word, [values[x] for x in word.args])
            )
            values[word] = inherit_name(new, word)
    return [values[word] for word in words]


class _Group:
    def __init__(
        self, beat: WideBeat, update: Update, places: list[int], known: list[dict[Word, Word]]
    ) -> None:
        self._beat, self._b, self._known = beat, beat.b, known
        self._states = [update.states[at] for at in places]
        self._following = [update.following[at] for at in places]
        self._initial = [update.initial[at] for at in places]

    def solve(self) -> None:
        """Adds its states to what is known in each lane."""
        ranges = [(own.low, own.high) for own in self._states]
        states = self._beat.carried(ranges, self._initial, self._over_a_beat)
        for values in self._known:
            after = self._step(states, values)
            values |= zip(self._states, states, strict=True)
            states = after

    def _step(self, states: Sequence[Word], values: dict[Word, Word]) -> list[Word]:
        b, given = self._b, values | dict(zip(self._states, states, strict=True))
        following = _evaluated(self._beat, self._following, given)
        return [
            b.seal(b.assume(word, own.low, own.high))
            for word, own in zip(following, self._states, strict=True)
        ]

    def _chain(self, states: Sequence[Word]) -> list[Word]:
        for values in self._known:
            states = self._step(states, values)
        return list(states)

    def _from(self, start: Sequence[int]) -> list[Word]:
        return self._chain([*map(self._b.const, start)])

    def _over_a_beat(self, states: list[Word]) -> list[Word]:
        chain = self._chain(states)
        if depending_on(states, chain).isdisjoint(chain):
            return chain
        if linear := self._as_parities(states):
            return linear
        size = self._beat.size * len(depending_on(self._states, self._following))
        starts = _MOST_COPIED_WORDS // size
        if 2 < len(states) < starts and self._only_passes_bits_on():
            return self._as_union(states)
        # With no operand, every start folds to a constant.
        most = min(_FEW_VALUES, starts) if self._has_operands else SAMPLED_VALUES
        return self._as_choice(states) if prod(own.size for own in states) <= most else chain

    @property
    def _has_operands(self) -> bool:
        leaves = (word for word in reachable(self._following) if word.op is WordOp.INPUT)
        return any(leaf not in self._states for leaf in leaves)

    def _as_choice(self, states: list[Word]) -> list[Word]:
        b = self._b
        level = [*map(self._from, product(*(range(own.low, own.high + 1) for own in states)))]
        for own in reversed(states):
            rows = (level[at : at + own.size] for at in range(0, len(level), own.size))
            level = [
                [self._picked(own, options) for options in zip(*row, strict=True)] for row in rows
            ]
        return [b.seal(word) for word in level[0]]

    def _picked(self, state: Word, options: Sequence[Word]) -> Word:
        b = self._b
        if all(option.is_const for option in options):
            return b.table(state, [option.low for option in options])
        return b.pick(b.sub(state, state.low), options)

    def _only_passes_bits_on(self) -> bool:
        """Whether the step of an OR of states is the OR of their steps."""
        if not all(own.is_bit for own in self._states):
            return False
        dependent = depending_on(self._states, self._following)
        plain, inverted = set(self._states), set[Word]()
        for word in (w for w in reachable(self._following) if w in dependent and w.args):
            reads = [arg for arg in word.args if arg in dependent]
            if word.op is WordOp.AND and inverted.issuperset(reads):
                inverted.add(word)
            if word.op is WordOp.AND and len(reads) == 1 and reads[0] in plain:
                plain.add(word)
            if word.op is WordOp.NARROW or negated(word):
                sides = (plain, inverted) if word.op is WordOp.NARROW else (inverted, plain)
                for source, target in zip((plain, inverted), sides, strict=True):
                    target.update([word] * (reads[0] in source))
        return plain.issuperset(dependent.intersection(self._following))

    def _as_union(self, states: list[Word]) -> list[Word]:
        b, places = self._b, range(len(states))
        starts = [self._from([int(at == one) for at in places]) for one in places]
        return [
            b.any(
                [
                    always,
                    *(b.all([own, start[at]]) for own, start in zip(states, starts, strict=True)),
                ]
            )
            for at, always in enumerate(self._from([0] * len(states)))
        ]

    def _as_parities(self, states: list[Word]) -> list[Word] | None:
        b, view = self._b, BitView(self._b)

        def bits_of(words: Sequence[Word]) -> list[Word]:
            pairs = zip(words, states, strict=True)
            return [bit for word, own in pairs for bit in view.of(word, own.width)]

        first = bits_of(states)
        now = dict(zip(first, first, strict=True))
        for values in self._known:
            step = bits_of(self._step(states, values))
            dependent, after = depending_on(states, step), []
            for bit in step:
                plain = bare(negated(bit) or bit)
                terms = plain.args if plain.op is WordOp.XOR else (plain,)
                if any(term in dependent and term not in now for term in terms):
                    return None
                flip = b.const(int(negated(bit) is not None))
                after.append(b.xor([flip, *(now.get(term, term) for term in terms)]))
            now = dict(zip(first, after, strict=True))
        bits = iter(now.values())
        return [view.word([next(bits) for _ in range(own.width)], own.low < 0) for own in states]
