"""Closes the loop of a recurrence, and keeps out of it all that need not wait for the state."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from raspwire.compiler.ir.bits import is_side_by_side
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.keys import substitute
from raspwire.compiler.ir.words import Update, Word, WordOp, reachable
from raspwire.compiler.traversal import post_order


def state(b: Builder, low: int, high: int) -> Word:
    """A new state, to build a function of. `closed` takes it away again."""
    return b.make(WordOp.STATE, attr=object(), within=(low, high))


def closed(
    b: Builder,
    states: Sequence[Word],
    initial: Sequence[int],
    following: Sequence[Word],
    wanted: Sequence[Word],
) -> list[Word]:
    """`wanted`, which are functions of `states`, once each state is its own `following` at the
    position before. Only what `following` needs is in the loop: a check comes after it."""
    varying = [row for row in zip(states, initial, following, strict=True) if not row[0].is_const]
    dependent = depending_on((own for own, _, _ in varying), [*following, *wanted])
    in_loop = _cone([*states, *following], dependent)
    exits = {word for word in in_loop if word.op is not WordOp.NARROW}
    read = post_order(wanted, lambda w: w.args if w in dependent and w not in exits else ())
    if not (shown := [word for word in read if word in exits]):
        return list(wanted)

    body = _Body(b, [own for own, _, _ in varying], in_loop)
    update = Update(
        body.states,
        tuple(first for _, first, _ in varying),
        following=tuple(body.of(word, own) for own, _, word in varying),
        shown=tuple(body.of(word, word) for word in shown),
        widths=tuple(word.width for word in shown),
        operands=tuple(body.operands.values()),
    )
    *starts, width = accumulate(update.widths, initial=0)
    packed = b.make(WordOp.RECUR, *body.operands, attr=update, within=(0, (1 << width) - 1))
    parts = {
        word: b.assume(b.sliced(packed, start, word.width, word.low < 0), word.low, word.high)
        for word, start in zip(shown, starts, strict=True)
    }
    return [substitute(b, word, lambda w: parts.get(w) if w in dependent else w) for word in wanted]


def applied(
    b: Builder, update: Update, states: Sequence[Word], operands: Sequence[Word]
) -> tuple[list[Word], Word]:
    """One step, spelled out in `b`: the next states, and the value of the RECUR."""
    leaves = zip((*update.states, *update.operands), (*states, *operands), strict=True)
    new = {leaf: b.assume(word, leaf.low, leaf.high) for leaf, word in leaves}
    for word in update.words:
        if word not in new:
            args = [new[arg] for arg in word.args]
            new[word] = b.const(word.low) if word.is_const else b.copy(word, args)
    shown = packed(b, update, [new[word] for word in update.shown])
    return [b.seal(new[word]) for word in update.following], shown


def packed(b: Builder, update: Update, shown: Sequence[Word]) -> Word:
    """The value of the RECUR, from those of the words that it shows."""
    fields = zip(shown, update.widths, accumulate(update.widths, initial=0), strict=False)
    return b.seal(
        b.linear((b.seal(b.rem(b.seal(x), 1 << width)), 1 << at) for x, width, at in fields)
    )


def depending_on(leaves: Iterable[Word], roots: Sequence[Word]) -> set[Word]:
    """`leaves`, and the words between them and `roots`."""
    dependent = set(leaves)
    for word in reachable(roots):
        if not dependent.isdisjoint(word.args):
            dependent.add(word)
    return dependent


def _cone(roots: Sequence[Word], dependent: Collection[Word]) -> list[Word]:
    found = post_order(roots, lambda word: word.args if word in dependent else ())
    return [word for word in found if word in dependent]


class _Body:
    """The loop's words, in a pool of their own. Its inputs are the states, then the operands."""

    def __init__(self, outer: Builder, states: Sequence[Word], words: Sequence[Word]) -> None:
        self._outer, self._b = outer, Builder(outer.problem)
        self._b.origin = outer.origin
        self._bits = 0
        self.operands: dict[Word, Word] = {}
        self._new: dict[Word, Word] = {own: self._input(own) for own in states}
        self.states = tuple(self._new.values())
        self._groups_parities = _grouping_pays(words)
        for word in words:
            if word not in self._new:
                self._new[word] = inherit_name(self._copy(word), word)

    def of(self, word: Word, like: Word) -> Word:
        return self._b.assume(self._read(word), like.low, like.high)

    def _input(self, like: Word) -> Word:
        leaf = self._b.make(WordOp.INPUT, attr=self._bits, within=(like.low, like.high))
        self._bits += like.width
        return inherit_name(leaf, like)

    def _read(self, word: Word) -> Word:
        if word.is_const:
            return self._b.const(word.low)
        if word not in self._new and word not in self.operands:
            self.operands[word] = self._input(word)
        return self._new.get(word) or self.operands[word]

    def _copy(self, word: Word) -> Word:
        """The operands of a sum or a gate that are ready early are put together first."""
        b, outer = self._b, self._outer
        early = [arg for arg in word.args if arg not in self._new]
        late = [self._new[arg] for arg in word.args if arg in self._new]
        if word.op is WordOp.AND:
            return b.all([*late, self._read(outer.all(early))])
        if word.op is WordOp.XOR and self._groups_parities:
            return b.xor([*late, self._read(outer.xor(early))])
        if word.op is WordOp.LINEAR and early and not is_side_by_side(word):
            terms: Mapping[Word, int] = dict(zip(word.args, word.attr[0], strict=True))
            ready = outer.linear(((arg, terms[arg]) for arg in early), word.attr[1])
            if len(early) > 1 or word.attr[1] or abs(terms[early[0]]).bit_count() > 1:
                parts = [(self._new[arg], c) for arg, c in terms.items() if arg in self._new]
                return b.narrow(b.linear([*parts, (self._read(ready), 1)]), word.low, word.high)
        return b.copy(word, [self._read(arg) for arg in word.args])


def _grouping_pays(words: Sequence[Word]) -> bool:
    """Not in a CRC, where 8 bits of data would become 32 sums, each with its register."""
    inside = set(words)
    parities = (word for word in words if word.op is WordOp.XOR)
    groups = {frozenset(word.args) - inside for word in parities} - {frozenset()}
    return len(groups) <= len(frozenset().union(*groups))
