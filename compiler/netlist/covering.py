"""Covers small gates with LUTs, so that the pipeliner counts the levels that synthesis will leave.

A prefix network of bits is many gates of two inputs. Timed one by one, it would get several times
the registers that it needs.
"""

from collections import Counter

from raspwire.compiler.cells.cell import LUT_INPUTS
from raspwire.compiler.cells.logic import GateKind, MergedGates
from raspwire.compiler.ir.builder import Builder, inherit_name, negated
from raspwire.compiler.ir.words import Word, WordOp, reachable
from raspwire.compiler.netlist.cells import is_wiring, respell
from raspwire.compiler.traversal import post_order

_CUTS_KEPT = 6
_KINDS: dict[object, GateKind] = {
    WordOp.AND: "and",
    WordOp.XOR: "xor",
    WordOp.MUX: "mux",
    WordOp.LINEAR: "not",
    WordOp.NARROW: "and",
}

Cut = frozenset[Word]
"""The inputs of a LUT."""


def cover_gates(b: Builder, output: Word, lut_inputs: int) -> Word:
    (output,) = b.rewrite([output], lambda word, args: _in_digits(b, respell(b, word, args)))
    best, new = _best_cuts(output, lut_inputs), dict[Word, Word]()

    def operands(word: Word) -> list[Word]:
        return sorted(best[word], key=lambda x: x.number) if word in best else list(word.args)

    for word in post_order([output], operands):
        b.origin, leaves = word.origin, operands(word)
        if word not in best:
            made = respell(b, word, [new[arg] for arg in word.args])
        else:
            made = _lut(b, word, leaves, [new[leaf] for leaf in leaves])
        new[word] = inherit_name(made, word)
    return new[output]


def _in_digits(b: Builder, word: Word) -> Word:
    """A test for a constant, as a gate on one LUT for each digit, which other tests can share."""
    if word.op is not WordOp.SAME or not word.args[1].is_const:
        return word
    whole, value = word.args[0], word.args[1].low
    if not (LUT_INPUTS < whole.width <= LUT_INPUTS**2 and 0 <= whole.low <= value <= whole.high):
        return word
    whole, size = b.seal(whole), 1 << LUT_INPUTS
    tests = [
        b.make(WordOp.SAME, b.bits(whole, at, LUT_INPUTS), b.const((value >> at) % size))
        for at in range(0, whole.width, LUT_INPUTS)
    ]
    return b.make(WordOp.AND, *tests)


def _is_gate(word: Word) -> bool:
    is_logic = bool(negated(word)) if word.op is WordOp.LINEAR else word.op in _KINDS
    return is_logic and all(x.is_bit for x in (word, *word.args))


def _best_cuts(output: Word, lut_inputs: int) -> dict[Word, Cut]:
    """For each gate, the cut with the fewest levels and then the least area."""
    words = reachable([output])
    users = Counter(arg for word in words for arg in word.args)
    levels: dict[Word, int] = {}
    areas: dict[Word, float] = {}
    cuts: dict[Word, list[Cut]] = {}
    best: dict[Word, Cut] = {}

    def cost(cut: Cut) -> tuple[int, float, int]:
        own = int(len(cut) > 1)  # one input is a wire, or an inverter that its users take in
        level = own + max((levels[leaf] for leaf in cut), default=0)
        return level, own + sum(areas[leaf] for leaf in cut), len(cut)

    for word in words:
        alone = Cut([] if word.is_const else [word])
        if not _is_gate(word):
            own = bool(word.args) and not is_wiring(word)
            levels[word] = own + max((levels[arg] for arg in word.args), default=0)
            areas[word], cuts[word] = 0, [alone]
            continue
        found = [Cut()]
        for arg in word.args:
            # A test of one token is finished by itself, since registers are fewest just after it.
            is_finished = arg.source is not word.source and arg.source.width > lut_inputs
            options = [cut for cut in cuts[arg] if len(cut) < 2 or not is_finished]
            joined = dict.fromkeys(cut | other for cut in found for other in options)
            found = [cut for cut in joined if len(cut) <= lut_inputs]
        found.sort(key=cost)
        levels[word], area, _ = cost(found[0])
        areas[word], best[word] = area / users[word], found[0]
        cuts[word] = [*found[:_CUTS_KEPT], alone]
    # A wire or an inverter, or a gate that takes in no other, stays what it is.
    return {word: cut for word, cut in best.items() if len(cut) > 1 and cut != set(word.args)}


def _lut(b: Builder, root: Word, leaves: list[Word], inputs: list[Word]) -> Word:
    cone = post_order([root], lambda word: () if word in leaves else word.args)
    inside = [word for word in cone if word not in leaves]
    number = {word: at for at, word in enumerate([*leaves, *inside])}
    gates = tuple(
        (_KINDS.get(word.op, "1" if word.low else "0"), tuple(number[arg] for arg in word.args))
        for word in inside
    )
    return b.make(MergedGates(len(leaves), gates), *inputs, within=(0, 1))
