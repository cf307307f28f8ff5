"""The strings of integer tokens, which stay integers while they are only moved or matched."""

import re
from collections.abc import Callable
from dataclasses import replace

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.encoding import Symbols
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.keys import at_key, at_position
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import coded
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Coded, Move, Number, Numeral, Value

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
"""As `str` writes one, and long enough for any word."""


def of_token(b: Builder, token: Value) -> Numeral | None:
    """None unless the vocabulary is several integers."""
    if not isinstance(token, Number) or token.is_float is b.true or token.numerator.is_const:
        return None
    values = b.problem.vocabulary.values
    if isinstance(values, range):
        return Numeral(token.numerator, values, {})
    return Numeral(token.numerator, sorted(v for v in values if isinstance(v, int)), {})


def _token_spelled(b: Builder, atom: Atom) -> int | None:
    is_integer = isinstance(atom, str) and _INTEGER.fullmatch(atom)
    return token if is_integer and (token := int(str(atom))) in b.problem.vocabulary else None


def moved(b: Builder, x: Numeral, move: Move) -> Numeral:
    return replace(x, word=b.narrow(move(x.word), x.word.low, x.word.high))


def choose(ctx: Context, test: Word, x: Numeral | Coded, y: Numeral | Coded) -> Numeral:
    """At least one of them is a `Numeral`."""
    b = ctx.b
    sides = [z for z in (x, y) if isinstance(z, Numeral)]
    tokens = sides[0].tokens
    others = {code: atom for z in sides for code, atom in z.others.items()}

    def code_for(atom: Atom) -> int:
        code = _token_spelled(b, atom)
        if code is None:
            code = tokens[-1] + 1 + ctx.spares.code(atom)
            others[code] = atom
        return code

    words = [z.word if isinstance(z, Numeral) else coded.word_of(b, z, code_for) for z in (x, y)]
    return Numeral(b.mux(test, *words), tokens, others)


def equal(b: Builder, x: Numeral, y: Numeral | Coded) -> Word:
    # 0, 0.0 and False are equal, but each has a code of its own.
    shared = {atom: code for code, atom in x.others.items()}

    def code_for(atom: Atom) -> int:
        token = _token_spelled(b, atom)
        return shared.get(atom, x.word.low - 1) if token is None else token

    def compared(z: Numeral) -> Word:
        word = z.word
        for code, atom in z.others.items():
            if shared.get(atom, code) != code:
                word = b.mux(b.equal(z.word, code), shared[atom], word)
        return word

    right = compared(y) if isinstance(y, Numeral) else coded.word_of(b, y, code_for)
    return b.equal(compared(x), right)


def others_of(b: Builder, x: Numeral) -> Coded:
    """Unspecified where `x` holds a token."""
    return coded.keyed(b, x.word, x.others)


def where(b: Builder, x: Numeral, test: Callable[[Atom], bool]) -> Word:
    """`test` must say the same of every token."""
    of_tokens = b.const(int(test(str(x.tokens[0]))))
    if not x.others:
        return of_tokens
    of_others = coded.word_of(b, others_of(b, x), lambda atom: int(test(atom)))
    return b.mux(b.at_most(x.word, x.tokens[-1]), of_tokens, of_others)


def as_table(b: Builder, x: Numeral) -> Coded:
    if x.word.is_pair and x.word.is_key_only:  # so that each position is looked up only once
        table = as_table(b, replace(x, word=at_position(b, x.word)))
        return coded.moved(b, table, lambda word: at_key(b, word), keep_axes=True)
    _check_listable(b, x, "use tokens_int: on so many, tokens can only be moved and tested with ==")
    return coded.keyed(b, x.word, {token: str(token) for token in x.tokens} | x.others)


def written(ctx: Context, x: Numeral) -> tuple[Symbols, Word]:
    """For a port, which numbers its symbols from 0 with no gaps."""
    b, first, last = ctx.b, x.tokens[0], x.tokens[-1]
    _check_listable(b, x, "give tokens_int as the result: design.json lists every string of one")
    spares = ctx.spares.atoms[: max(x.others, default=last) - last]
    symbols = Symbols((*map(str, x.tokens), *spares))
    if isinstance(x.tokens, range):
        return symbols, b.assume(b.sub(x.word, first), 0, len(symbols.values) - 1)
    codes = [*x.tokens, *range(last + 1, last + 1 + len(spares))]
    places = coded.keyed(b, x.word, {code: at for at, code in enumerate(codes)})
    return symbols, coded.to_number(b, places).numerator


def _check_listable(b: Builder, x: Numeral, remedy: str) -> None:
    if x.token_count > limits.TABLE_ENTRIES:
        raise LimitError(
            f"this needs a table of {x.token_count:,} strings,"
            f" over the limit of {limits.TABLE_ENTRIES:,}",
            remedy,
            b.origin.location,
        )
