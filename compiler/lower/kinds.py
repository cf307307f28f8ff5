"""Operations that work on values of every kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from raspwire.compiler.graph.atoms import Atom, is_number
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import coded, numbers, numerals
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.values import Coded, Mixed, Move, Number, Numeral, Row, Value

Part = TypeVar("Part", Coded | Numeral, Number)


def as_coded(ctx: Context, x: Value) -> Coded:
    match x:
        case Number():
            return coded.from_number(ctx, x)
        case Numeral():
            return numerals.as_table(ctx.b, x)
        case Mixed(is_symbol, symbol, number):
            return coded.choose(ctx.b, is_symbol, as_coded(ctx, symbol), as_coded(ctx, number))
        case Row(elements):
            return coded.tabulate(ctx, lambda *row: row, [as_coded(ctx, e) for e in elements])
    return x


def where(b: Builder, x: Coded | Numeral, test: Callable[[Atom], bool]) -> Word:
    """`test` must say the same of all strings but the empty one."""
    if isinstance(x, Numeral):
        return numerals.where(b, x, test)
    return coded.word_of(b, x, lambda atom: int(test(atom)))


def is_symbol(b: Builder, x: Value) -> Word:
    """Where `x` is not a number."""
    if isinstance(x, Coded | Numeral):
        return where(b, x, lambda atom: not is_number(atom))
    return x.is_symbol if isinstance(x, Mixed) else b.const(int(isinstance(x, Row)))


def number_part(b: Builder, x: Value) -> Number | None:
    if isinstance(x, Numeral) and x.others:
        x = numerals.others_of(b, x)
    if isinstance(x, Coded):
        return coded.to_number(b, x) if x.has_numbers else None
    return x.number if isinstance(x, Mixed) else x if isinstance(x, Number) else None


def symbol_part(ctx: Context, x: Value) -> Coded | Numeral | None:
    if isinstance(x, Numeral):
        return replace(x, others={at: atom for at, atom in x.others.items() if not is_number(atom)})
    if isinstance(x, Coded):
        return None if x.is_numeric else coded.symbols_of(x)
    return x.symbol if isinstance(x, Mixed) else as_coded(ctx, x) if isinstance(x, Row) else None


def mixed(flag: Word, symbol: Coded | Numeral | None, number: Number | None) -> Value:
    if symbol and number and not flag.is_const:
        return Mixed(flag, symbol, number)
    only = (symbol or number) if flag.low else (number or symbol)
    assert only is not None
    return only


def truth(b: Builder, x: Value) -> Word:
    match x:
        case Number():
            return b.true if x.low * x.high > 0 else b.not_(b.equal(x.numerator, 0))
        case Mixed(flag, symbol, number):
            return b.mux(flag, truth(b, symbol), truth(b, number))
        case Row(elements):
            return b.const(int(bool(elements)))
    return where(b, x, bool)


def moved(b: Builder, x: Value, move: Move, *, keep_axes: bool = False) -> Value:
    match x:
        case Number():
            return numbers.moved(b, x, move)
        case Mixed(flag, symbol, number):
            return mixed(move(flag), _moved_symbol(b, symbol, move), numbers.moved(b, number, move))
        case Row(elements):
            return Row(tuple(moved(b, element, move, keep_axes=keep_axes) for element in elements))
    return _moved_symbol(b, x, move, keep_axes=keep_axes)


def _moved_symbol(
    b: Builder, x: Coded | Numeral, move: Move, *, keep_axes: bool = False
) -> Coded | Numeral:
    if isinstance(x, Numeral):
        return numerals.moved(b, x, move)
    return coded.moved(b, x, move, keep_axes=keep_axes)


def choose(ctx: Context, test: Word, x: Value, y: Value) -> Value:
    b = ctx.b
    if test.is_const or x is y:
        return x if test.low else y
    if isinstance(x, Row) and isinstance(y, Row) and len(x.elements) == len(y.elements):
        return Row(
            tuple(choose(ctx, test, *pair) for pair in zip(x.elements, y.elements, strict=True))
        )

    def by_code(p: Coded | Numeral, q: Coded | Numeral) -> Coded | Numeral:
        if isinstance(p, Coded) and isinstance(q, Coded):
            return coded.choose(b, test, p, q)
        return numerals.choose(ctx, test, p, q)

    are_plain = _is_plain(x) and _is_plain(y)
    if isinstance(x, Coded | Numeral) and isinstance(y, Coded | Numeral) and not are_plain:
        return by_code(x, y)
    return mixed(
        b.mux(test, is_symbol(b, x), is_symbol(b, y)),
        _either(symbol_part(ctx, x), symbol_part(ctx, y), by_code),
        _either(number_part(b, x), number_part(b, y), lambda p, q: numbers.choose(ctx, test, p, q)),
    )


def _is_plain(x: Value) -> bool:
    """Whether its numbers are cheaper to hold as themselves than as codes."""
    return isinstance(x, Coded) and x.is_numeric and coded.common_unit(x, 16) is not None


def _either(x: Part | None, y: Part | None, both: Callable[[Part, Part], Part]) -> Part | None:
    return both(x, y) if x is not None and y is not None else x or y
