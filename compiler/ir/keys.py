"""Moves words between positions and keys."""

from collections.abc import Callable
from typing import TypeAlias

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, negated
from raspwire.compiler.ir.words import POSITION, Word, WordOp
from raspwire.compiler.traversal import post_order

Reader: TypeAlias = Callable[[Word], Word]


def substitute(b: Builder, root: Word, replacement: Callable[[Word], Word | None]) -> Word:
    """Copies `root`, down to the words for which `replacement` has an answer."""
    new: dict[Word, Word] = {}

    def operands(word: Word) -> tuple[Word, ...]:
        if (found := replacement(word)) is not None:
            new[word] = found
            return ()
        return word.args

    for word in post_order([root], operands):
        if word not in new:
            new[word] = b.copy(word, [new[arg] for arg in word.args])
    return new[root]


def at_key(b: Builder, word: Word) -> Word:
    """`word` read at the key. Sums, conjunctions and positions stay visible to the rewrites."""

    def replacement(part: Word) -> Word | None:
        if not part.depends & POSITION:
            return part
        if part.op in (WordOp.LINEAR, WordOp.AND) or (
            part.is_positional and part.op is not WordOp.INDEX
        ):
            return None
        return b.make(WordOp.KEY, part, within=(part.low, part.high))

    return substitute(b, word, replacement)


def at_position(b: Builder, word: Word) -> Word:
    """Undoes `at_key`. A word that depends on the query too is read where key and query meet."""
    return substitute(
        b,
        word,
        lambda part: part.args[0] if part.op is WordOp.KEY else None if part.is_pair else part,
    )


def at_index(b: Builder, word: Word, index: Word) -> Word:
    """A positional `word`, at another index."""
    return substitute(b, word, lambda part: index if part is b.index else None)


def with_keys(b: Builder, word: Word, read: Reader, query: Reader = lambda word: word) -> Word:
    """A pair word at one key. `read` gives a position word at that key, and `query` at the query.

    As much as possible is left to be computed per position, rather than per pair.
    """
    new: dict[Word, Word] = {}
    for part in post_order([word], lambda w: _mixed_operands(w) if _is_mixed(w) else ()):
        if not _is_mixed(part):
            new[part] = read(at_position(b, part)) if part.is_pair else query(part)
        elif part.op is WordOp.AND:
            keys = b.all(arg for arg in part.args if arg.is_pair and arg.is_key_only)
            queries = b.all(arg for arg in part.args if not arg.is_pair)
            mixed = [new[arg] for arg in _mixed_operands(part)]
            new[part] = b.all([read(at_position(b, keys)), query(queries), *mixed])
        elif part.op is WordOp.LINEAR:
            new[part] = _regrouped_sum(b, part, new, read, query)
        else:
            new[part] = b.copy(part, [new[arg] for arg in part.args])
    return new[word]


def _is_mixed(word: Word) -> bool:
    return word.is_pair and not word.is_key_only


def _mixed_operands(word: Word) -> list[Word]:
    grouped = word.op in (WordOp.LINEAR, WordOp.AND)
    return [arg for arg in word.args if not grouped or _is_mixed(arg)]


def _regrouped_sum(
    b: Builder, word: Word, new: dict[Word, Word], read: Reader, query: Reader
) -> Word:
    if (inverse := negated(word)) is not None:
        return b.not_(new[inverse])
    terms = dict(zip(word.args, word.attr[0], strict=True))
    # The two indices stay in the open, where a schedule can cancel one against the other.
    indices = ((b.index, query), (b.key_index, read))
    parts = [(side(b.index), terms.pop(index)) for index, side in indices if index in terms]
    parts += [(new[term], c) for term, c in terms.items() if _is_mixed(term)]
    keys = b.linear((t, c) for t, c in terms.items() if t.is_pair and t.is_key_only)
    queries = b.linear((t, c) for t, c in terms.items() if not t.is_pair)
    constant = word.attr[1]
    for total, side in ((at_position(b, keys), read), (queries, query)):
        factor, core, offset = b.affine(total)
        parts.append((b.seal(side(core)), factor))
        constant += offset
    return b.narrow(b.linear(parts, constant), word.low, word.high)


def unsealed(b: Builder, word: Word) -> Word:
    """`word` as a flat sum, seen through assumed ranges. For recognising, not for building."""
    while True:
        terms, constant = form(word)
        if not any(term.op is WordOp.NARROW for term in terms):
            return word
        word = b.linear(
            ((t.args[0] if t.op is WordOp.NARROW else t, c) for t, c in terms.items()), constant
        )
