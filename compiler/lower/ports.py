"""Tokens from the bits of the input port, and results to those of the output port."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from raspwire.compiler.graph.atoms import Atom, identity
from raspwire.compiler.graph.encoding import (
    Either,
    Encoding,
    Integers,
    Ratio,
    Symbols,
    Tuples,
)
from raspwire.compiler.graph.record import fields_of
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.lower import coded, kinds, numbers, numerals
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import (
    AtomTable,
    Coded,
    Mixed,
    Number,
    Numeral,
    Row,
    Value,
)

_WIDEST_PLAIN_UNIT = 32
"""Tabulated fractions that need more bits for a common denominator go out as codes."""


def read_token(ctx: Context, checked: bool) -> Value:
    vocabulary = ctx.b.problem.vocabulary
    elements, offset = [], 0
    for field in fields_of(vocabulary):
        elements.append(_read_element(ctx, field, offset, checked))
        offset += field.encoding.width
    return elements[0] if vocabulary.features is None else Row(tuple(elements))


def _read_element(ctx: Context, vocabulary: Vocabulary, offset: int, checked: bool) -> Value:
    b = ctx.b
    encoding, (low, high) = vocabulary.element_encoding, code_range(vocabulary)
    lowest = -(1 << encoding.width - 1) if low < 0 else 0
    highest = lowest + (1 << encoding.width) - 1
    raw = b.make(WordOp.INPUT, attr=offset, within=(lowest, highest))
    word, is_member = b.assume(raw, low, high), b.between(raw, low, high)
    if isinstance(encoding, Integers) and not isinstance(vocabulary.values, range):
        members = [value for value in vocabulary.values if isinstance(value, int)]
        ctx.value_sets.declare(word, members)
        is_member = b.any(b.equal(raw, member) for member in members)
    if checked:
        ctx.fail(b.not_(is_member), "a token is outside the vocabulary")
    return member_of(ctx, word, vocabulary)


def code_range(vocabulary: Vocabulary) -> tuple[int, int]:
    encoding = vocabulary.element_encoding
    if isinstance(encoding, Integers):
        return encoding.low, encoding.high
    return 0, len(encoding.values) - 1


def member_of(ctx: Context, word: Word, vocabulary: Vocabulary) -> Value:
    """What a word in `code_range` stands for."""
    b, encoding = ctx.b, vocabulary.element_encoding
    if isinstance(encoding, Symbols):
        return coded.over(word, 0, encoding.values)
    return numbers.ratio(b, word, encoding.denominator, (), b.const(int(encoding.denominator > 1)))


def write_feed(
    ctx: Context, token: Value, vocabulary: Vocabulary, others: Sequence[Value]
) -> tuple[Encoding, list[Word]]:
    """A vector of: `token` as an input port for `vocabulary` takes it, a bit that is set where it
    is foreign to that vocabulary, and `others`."""
    b, fields = ctx.b, fields_of(vocabulary)
    elements, has_shape = _elements(ctx, token, vocabulary.features)
    written = [write_member(ctx, *both) for both in zip(elements, fields, strict=True)]
    is_foreign = b.not_(b.all([has_shape, *(is_member for _, is_member in written)]))
    rest = [write_result(ctx, other) for other in others]
    encoding = Tuples((vocabulary.encoding, Integers(0, 1), *(e for e, _ in rest)))
    return encoding, [*(w for w, _ in written), is_foreign, *(w for _, ws in rest for w in ws)]


def _elements(ctx: Context, x: Value, count: int | None) -> tuple[Sequence[Value], Word]:
    """The elements of a row of `count`, and whether `x` is one."""
    b = ctx.b
    if count is None:
        return [x], b.true
    if isinstance(x, Row) and len(x.elements) == count:
        return x.elements, b.true
    if isinstance(x, Row | Number):
        return [numbers.integer(b, b.false)] * count, b.false

    def element(at: int, atom: Atom) -> Atom:
        return atom[at] if isinstance(atom, tuple) and len(atom) == count else 0

    table = kinds.as_coded(ctx, x)
    fits = coded.word_of(b, table, lambda atom: int(isinstance(atom, tuple) and len(atom) == count))
    return [coded.tabulate(ctx, partial(element, at), [table]) for at in range(count)], fits


def write_member(ctx: Context, x: Value, vocabulary: Vocabulary) -> tuple[Word, Word]:
    """The word for `x`, and whether `x` is a member; the word means nothing where it is not."""
    b, values = ctx.b, vocabulary.values
    has_rows = isinstance(values, tuple) and any(isinstance(value, tuple) for value in values)
    if isinstance(x, Row) and not has_rows:
        return b.false, b.false
    number = None if isinstance(x, Coded) else kinds.number_part(b, x)
    if number is not None and isinstance(values, range):
        scaled = numbers.multiply(ctx, number, numbers.integer(b, b.const(vocabulary.denominator)))
        word = numbers.floored(b, scaled)
        is_whole = b.equal(numbers.difference(ctx, scaled, numbers.integer(b, word)), 0)
        tests = b.not_(kinds.is_symbol(b, x)), is_whole, b.fits(word, values[0], values[-1])
        return b.assume(word, values[0], values[-1]), b.all(tests)
    table = kinds.as_coded(ctx, x)
    is_member = coded.word_of(b, table, lambda atom: int(atom in vocabulary))
    word = b.false if is_member is b.false else coded.word_of(b, table, vocabulary.encode)
    return word, is_member


def write_result(ctx: Context, x: Value) -> tuple[Encoding, list[Word]]:
    b = ctx.b
    match x:
        case Row(elements):
            parts = [write_result(ctx, element) for element in elements]
            return Tuples(tuple(e for e, _ in parts)), [word for _, ws in parts for word in ws]
        case Mixed(is_symbol, symbol, number):
            (numeric, low), (symbolic, high) = write_result(ctx, number), write_result(ctx, symbol)
            return Either(numeric, symbolic), [*low, *high, is_symbol]
        case Numeral():
            symbols, word = numerals.written(ctx, x)
            return symbols, [word]
        case Coded() if x.is_numeric and _is_plain(x):
            return write_result(ctx, coded.to_number(b, x))
        case Coded():
            table = AtomTable(_symbol_order(ctx, x))
            return Symbols(tuple(table.atoms)), [coded.word_of(b, x, table.code)]
    return _write_number(ctx, x)


def _is_plain(x: Coded) -> bool:
    denominators = (atom.denominator for atom in x.atoms if isinstance(atom, Fraction))
    return max(denominators, default=1).bit_length() <= _WIDEST_PLAIN_UNIT


def _symbol_order(ctx: Context, x: Coded) -> tuple[Atom, ...]:
    """Results that are all tokens keep their codes, so that cores can be chained."""
    encoding = fields_of(ctx.b.problem.vocabulary)[0].element_encoding
    tokens = encoding.values if isinstance(encoding, Symbols) else ()
    return tokens if set(map(identity, x.atoms)) <= set(map(identity, tokens)) else x.atoms


def _write_number(ctx: Context, x: Number) -> tuple[Encoding, list[Word]]:
    b = ctx.b
    top = x.numerator
    if x.is_bool is b.true and x.is_whole:
        return Symbols((False, True)), [b.assume(top, 0, 1)]
    if not x.factors:
        return Integers(top.low, top.high, x.unit), [top]
    below = numbers.denominator(b, x)
    return Ratio(Integers(top.low, top.high), Integers(below.low, below.high)), [top, below]
