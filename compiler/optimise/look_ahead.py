"""Rewrites for one lane that wait for fewer tokens, and keep fewer bits while they wait."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, inherit_name
from raspwire.compiler.ir.trends import settles
from raspwire.compiler.ir.waits import Waits
from raspwire.compiler.ir.words import ELEMENTWISE, POSITION, Combiner, Module, Word, WordOp
from raspwire.compiler.optimise.scans import final, scan
from raspwire.compiler.traversal import post_order

_SHORTEST_FRAME = 16
"""Below this, a wait for the whole frame costs less than the counters that would shorten it."""


def shorten_waits(b: Builder, module: Module) -> Module:
    if b.problem.max_len < _SHORTEST_FRAME or b.problem.is_endless:
        return module
    return _clip_length(b, _merge(b, _settle(b, module)))


def _settle(b: Builder, module: Module) -> Module:
    """A value for the whole frame is known as soon as nothing more can change it."""
    waits = Waits(b)

    def visit(word: Word, args: list[Word]) -> Word:
        word = b.copy(word, args)
        if word.op is WordOp.FINAL:
            return _settled(b, word.args[0], word)
        if word.op is not WordOp.GATHER or args[1].depends & POSITION or args[1].is_const:
            return word
        # Catching it as it passes needs no RAM of the frame, if its address is known by then.
        if waits.of(args[1]) > waits.of(args[0]) + b.problem.max_len // 4:
            return word
        if word.depends & POSITION:
            return _caught(b, *word.args) if word.attr[1] <= 0 else word
        return _settled(b, _caught(b, *word.args), word)

    return module.with_roots(b.rewrite(module.roots, visit))


def _caught(b: Builder, value: Word, address: Word) -> Word:
    return scan(b, Combiner.LAST, b.equal(b.index, address), value)


def _merge(b: Builder, module: Module) -> Module:
    """A function of several values for the whole frame is worked out as the frame arrives, if its
    result takes less to keep than they do."""
    waits = Waits(b)
    running: dict[Word, Word] = {}
    exits = set(module.roots)
    for word in post_order(module.roots, waits.operands):
        b.origin = word.origin
        if found := _running(b, word, running):
            running[word] = found
        if not found or word.op not in ELEMENTWISE:
            exits.update(waits.operands(word))
    merged: dict[Word, Word] = {}
    for group in _connected(running):
        kept = [word for word in group if word.op in (WordOp.FINAL, WordOp.LENGTH)]
        results = [word for word in group if word in exits and _is_made_from(word, kept)]
        finals = {word: _settled(b, running[word], word) for word in results}
        is_as_soon = all(waits.of(new) <= waits.of(old) for old, new in finals.items())
        if is_as_soon and _stored_bits(b, finals.values()) < _stored_bits(b, kept):
            merged |= {old: new for old, new in finals.items() if old not in kept}
    return _replaced(b, module, merged) if merged else module


def _running(b: Builder, word: Word, known: Mapping[Word, Word]) -> Word | None:
    """What a value for the whole frame would be if the frame ended at each position."""
    if word.depends & POSITION or word.is_pair:
        return None
    match word.op:
        case WordOp.LENGTH:
            return b.add(b.index, 1)
        case WordOp.FINAL:
            return word.args[0]
        case WordOp.GATHER if word.args[1].is_const and word.args[1].low > 0:
            return _caught(b, *word.args)
    if word.op not in ELEMENTWISE or not any(arg in known for arg in word.args):
        return None
    args = [known.get(arg, arg) for arg in word.args]
    if word.op is WordOp.LINEAR and not word.is_bit:  # its range may have rested on --min-len
        return b.linear(zip(args, word.attr[0], strict=True), word.attr[1])
    return b.copy(word, args)


def _settled(b: Builder, running: Word, like: Word) -> Word:
    b.origin = like.origin
    return final(b, running, settles(b, running))


def _stored_bits(b: Builder, words: Iterable[Word]) -> int:
    depths = ((w.attr if w.op is WordOp.FINAL else b.problem.max_len - 1, w.width) for w in words)
    return sum(depth * width for depth, width in depths)


def _connected(words: Collection[Word]) -> Iterator[list[Word]]:
    """The groups of them that are computed from each other."""
    neighbours: dict[Word, list[Word]] = defaultdict(list)
    for word in words:
        for arg in word.args if word.op in ELEMENTWISE else ():
            if arg in words:
                neighbours[word].append(arg)
                neighbours[arg].append(word)
    seen: set[Word] = set()
    for word in words:
        if word not in seen:
            seen.update(group := post_order([word], neighbours.__getitem__))
            yield group


def _is_made_from(word: Word, others: list[Word]) -> bool:
    cone = post_order([word], lambda w: w.args if w.op in ELEMENTWISE else ())
    return not set(others).isdisjoint(cone)


def _replaced(b: Builder, module: Module, merged: Mapping[Word, Word]) -> Module:
    """A replacement may itself be made of words that are replaced."""
    new: dict[Word, Word] = {}
    for word in post_order(module.roots, lambda w: [merged[w]] if w in merged else w.args):
        b.origin = word.origin
        if word in merged:
            found = b.narrow(new[merged[word]], word.low, word.high)
        else:
            found = b.copy(word, [new[arg] for arg in word.args])
        new[word] = inherit_name(found, word)
    return module.with_roots([new[root] for root in module.roots])


def _clip_length(b: Builder, module: Module) -> Module:
    """Where the length is only asked whether the frame goes on for a few more tokens."""
    waits, most = Waits(b), b.problem.max_len // 2
    to_end = b.sub(b.length, b.index)

    def clipped(word: Word, reach: int) -> Word:
        """`word`, wherever the frame ends within `reach` tokens."""
        terms, _ = form(word)
        if b.length not in terms or reach > most:
            return word
        left = b.make(WordOp.REMAINING, attr=max(reach, 1), within=(0, max(reach, 1)))
        return b.linear([(word, 1), (b.sub(b.add(left, 1), to_end), terms[b.length])])

    def visit(word: Word, args: list[Word]) -> Word:
        if word.op is WordOp.MUX and not word.is_pair:
            cases = word.args[0], b.not_(word.args[0])
            reaches = (b.given(to_end, case)[1] - 1 for case in cases)
            arms = [clipped(arm, reach) for arm, reach in zip(args[1:], reaches, strict=True)]
            return b.copy(word, [args[0], *arms])
        is_test = word.op in (WordOp.BELOW, WordOp.EQUALS) and word.depends & POSITION
        if is_test and not word.is_pair and not waits.tests_the_end(word):
            # One token more tells a frame that ends there from one that goes on.
            reach = min(b.given(to_end, case)[1] for case in (word, b.not_(word)))
            return b.copy(word, [clipped(args[0], reach)])
        return b.copy(word, args)

    if b.length not in post_order(module.roots, waits.operands):
        return module
    clipped_module = module.with_roots(b.rewrite(module.roots, visit))
    still_needed = b.length in post_order(clipped_module.roots, waits.operands)
    return module if still_needed else clipped_module
