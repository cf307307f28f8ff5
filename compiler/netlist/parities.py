"""Finds the gates that several parities can share."""

from collections import defaultdict
from itertools import combinations

from raspwire.compiler.cells.cell import LUT_INPUTS
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word, WordOp, reachable
from raspwire.compiler.netlist.cells import respell

_SHARED_LEVELS = 2
"""More would save a few LUTs, and lengthen a loop."""
_MOST_COMPARED = 64


def share_parities(b: Builder, output: Word) -> Word:
    rows = {w: dict.fromkeys(w.args) for w in reachable([output]) if w.op is WordOp.XOR}
    if not rows:
        return output
    users: dict[Word, set[Word]] = defaultdict(set)
    for row, terms in rows.items():
        for term in terms:
            users[term].add(row)
    levels: dict[Word, int] = defaultdict(int)
    for row, terms in rows.items():
        b.origin = row.origin
        while group := _most_shared([t for t in terms if levels[t] < _SHARED_LEVELS], users):
            sharing = set.intersection(*(users[term] for term in group))
            gate = b.make(WordOp.XOR, *group)
            if any(gate in rows[user] for user in sharing):
                break
            levels[gate] = 1 + max(levels[term] for term in group)
            users[gate] |= sharing
            for term in group:
                users[term] -= sharing
                for user in sharing:
                    del rows[user][term]
            for user in sharing:
                rows[user][gate] = None

    new: dict[Word, Word] = {}

    def rebuilt(term: Word) -> Word:
        if term not in new:  # a shared gate, or a constant that one turned out to be
            new[term] = respell(b, term, [*map(rebuilt, term.args)])
        return new[term]

    def visit(word: Word, args: list[Word]) -> Word:
        terms = [term for term in rows.get(word, ()) if term is not word]
        if terms:
            parts = [*map(rebuilt, terms)]
            new[word] = b.make(WordOp.XOR, *parts) if len(parts) > 1 else parts[0]
        else:
            new[word] = respell(b, word, args)
        return new[word]

    return b.rewrite([output], visit)[0]


def _most_shared(terms: list[Word], users: dict[Word, set[Word]]) -> list[Word] | None:
    """Up to a LUT of terms, if a gate for them spares the parities more inputs than it has."""
    shared = sorted((t for t in terms if len(users[t]) > 1), key=lambda t: -len(users[t]))
    pairs = combinations(shared[:_MOST_COMPARED], 2)
    group = [*max(pairs, key=lambda pair: len(users[pair[0]] & users[pair[1]]), default=())]
    if not group:
        return None
    sharing = users[group[0]] & users[group[1]]
    while len(group) < LUT_INPUTS and (others := [t for t in shared if t not in group]):
        term = max(others, key=lambda t: len(sharing & users[t]))
        if len(group) * len(sharing & users[term]) <= (len(group) - 1) * len(sharing):
            break
        group, sharing = [*group, term], sharing & users[term]
    is_worth_it = len(sharing) > 1 and (len(group) - 1) * len(sharing) >= LUT_INPUTS
    return sorted(group, key=lambda term: term.number) if is_worth_it else None
