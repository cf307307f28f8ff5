"""From the text of a .rasp file to its syntax tree."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import islice, takewhile
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive, v_args

from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.frontends.rasp import limits, syntax
from raspwire.compiler.frontends.rasp.syntax import Expression, Name, Statement
from raspwire.compiler.frontends.rasp.syntax_errors import Reader
from raspwire.compiler.graph.constants import NUMBER_BITS

_EXITS = "EXIT", "QUIT"
_AFTER_EXIT = re.compile(r"[ \t]*(\([ \t]*\))?[ \t;]*(#.*)?$", re.MULTILINE)
_END = Token("$END", "")
_LITERAL_DIGITS = NUMBER_BITS * 3 // 10


def parse(text: str, file: str) -> list[Statement]:
    """The statements of `text`, up to its end or to `exit`. `file` names it in locations."""
    reader = Reader(text, file)
    _check_size(reader)
    parser = _grammar().parse_interactive()
    try:
        for token in _with_commands_ended(_grammar().lex(text), reader):
            parser.feed_token(token)
            reader.advance(token)
        tree = parser.feed_token(_END)
    except UnexpectedCharacters as error:
        raise reader.unknown_character(error.line, error.column) from None
    except UnexpectedToken as error:
        raise reader.unexpected(error.token, error.expected) from None
    try:
        return _TreeBuilder(reader).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


@cache
def _grammar() -> Lark:
    # A contextual lexer would let keywords serve as names.
    return Lark.open("grammar.lark", __file__, start="file", parser="lalr", lexer="basic")


def _check_size(reader: Reader) -> None:
    """Before parsing, which is slower than counting. What cannot be read is left to the parser."""
    if len(reader.text) <= limits.SOURCE_TOKENS:
        return
    tokens = takewhile(lambda token: token.type not in _EXITS, _grammar().lex(reader.text))
    with suppress(UnexpectedCharacters):
        if surplus := next(islice(tokens, limits.SOURCE_TOKENS, None), None):
            raise LimitError(
                f"the file is over the limit of {limits.SOURCE_TOKENS} words and signs",
                "write what repeats as a loop or a function",
                reader.locate(surplus),
            )


def _with_commands_ended(tokens: Iterable[Token], reader: Reader) -> Iterator[Token]:
    """Ends `set example` at the end of its line, and the file at `exit`, whatever follows."""
    in_example = False
    for token in tokens:
        if in_example and reader.could_end_before(token):
            yield Token.new_borrow_pos("SEMICOLON", ";", token)
            in_example = False
        in_example = token.type == "SET" or (in_example and token.type != "SEMICOLON")
        if token.type in _EXITS:
            if not _AFTER_EXIT.match(reader.text, token.end_pos or 0):
                raise reader.unexpected(token, {"NAME"})
            yield token
            return
        yield token
    if in_example and reader.could_end_before(_END):
        yield Token("SEMICOLON", ";")


@v_args(inline=True)
class _TreeBuilder(Transformer_NonRecursive[Token, list[Statement]]):
    """One method for each rule of the grammar, given that rule's parts."""

    def __init__(self, reader: Reader) -> None:
        super().__init__(visit_tokens=False)
        self._at = reader.locate

    def block(self, *statements: Statement | None) -> list[Statement]:
        return [statement for statement in statements if statement is not None]

    file = block

    def expressions(self, *items: Expression) -> list[Expression]:
        return list(items)

    entries = expressions

    def names(self, *tokens: Token) -> list[Name]:
        return [self.name(token) for token in tokens]

    def nothing(self, *_: Token) -> None:
        return None

    def set_example(self, value: Expression) -> Statement:
        return syntax.Show(value.location, value)

    def assign(self, *parts: Any) -> Statement:
        targets, _, values, _ = parts
        for target in targets:
            if not isinstance(target, Name):
                raise RaspwireError(
                    "only a name can be assigned",
                    "lists, dicts and s-ops never change: build a new one and give it a name",
                    target.location,
                )
        return syntax.Assign(targets[0].location, targets, _joined(values))

    def show(self, values: list[Expression], _: Token) -> Statement:
        return syntax.Show(values[0].location, _joined(values))

    def define(self, *parts: Any) -> Statement:
        keyword, name, _, parameters, _, _, body, _, results, _, _ = parts
        location = self._at(keyword)
        return syntax.Define(location, self.name(name), parameters or [], body, _joined(results))

    def loop(self, *parts: Any) -> Statement:
        keyword, names, _, source, _, first, rest, _ = parts
        return syntax.ForLoop(self._at(keyword), names, source, self.block(first, *rest))

    def load(self, keyword: Token, target: Token, _: Token) -> Statement:
        return syntax.LoadFile(self._at(keyword), target[1:-1])

    def draw(self, keyword: Token, _: Token, values: list[Expression], *__: Token) -> Statement:
        return syntax.Show(self._at(keyword), _joined(values))

    def binary(self, left: Expression, operator: Token, right: Expression) -> Expression:
        return syntax.Binary(self._at(operator), str(operator), left, right)

    def conditional(self, *parts: Any) -> Expression:
        then, keyword, test, _, otherwise = parts
        return syntax.Conditional(self._at(keyword), test, then, otherwise)

    def unary(self, operator: Token, operand: Expression) -> Expression:
        return syntax.Unary(self._at(operator), str(operator), operand)

    def name(self, token: Token) -> Name:
        return Name(self._at(token), str(token))

    def number(self, token: Token) -> Expression:
        location = self._at(token)
        return syntax.Literal(location, _number(str(token), location))

    def string(self, token: Token) -> Expression:
        return syntax.Literal(self._at(token), token[1:-1])

    def group(self, _: Token, inner: Expression, __: Token) -> Expression:
        return inner

    def index(self, target: Expression, bracket: Token, key: Expression, _: Token) -> Expression:
        return syntax.Index(self._at(bracket), target, key)

    def call(self, *parts: Any) -> Expression:
        callee, _, arguments, _ = parts
        return syntax.Call(callee.location, callee, arguments or [])

    def select(self, *parts: Any) -> Expression:
        keyword, keys, _, queries, _, predicate, _ = parts
        return syntax.Select(self._at(keyword), keys, queries, predicate)

    def predicate(self, token: Token) -> str:
        return str(token)

    def form(self, *parts: Any) -> Expression:
        keyword, *_, arguments, _ = parts
        return syntax.Form(self._at(keyword), keyword.removesuffix("("), arguments or [])

    def list_of(self, bracket: Token, items: list[Expression] | None, _: Token) -> syntax.ListOf:
        return syntax.ListOf(self._at(bracket), items or [])

    def list_for(self, *parts: Any) -> syntax.Comprehension:
        bracket, item, _, names, _, source, _ = parts
        return syntax.Comprehension(self._at(bracket), item, names, source)

    def entry(self, key: Expression, value: Expression) -> Expression:
        return syntax.ListOf(key.location, [key, value])

    def dict_of(self, *parts: Any) -> Expression:
        return syntax.DictOf(self._at(parts[0]), self.list_of(*parts))

    def dict_for(self, *parts: Any) -> Expression:
        return syntax.DictOf(self._at(parts[0]), self.list_for(*parts))


def _joined(values: list[Expression]) -> Expression:
    """Several expressions form a list."""
    return values[0] if len(values) == 1 else syntax.ListOf(values[0].location, values)


def _number(digits: str, location: Location) -> int | Fraction:
    if len(digits) > _LITERAL_DIGITS:
        raise LimitError(
            f"a number is over the limit of {_LITERAL_DIGITS} digits", "shorten it", location
        )
    if digits[:2].lower() in ("0x", "0b"):
        if (value := int(digits, 0)).bit_length() > NUMBER_BITS:
            raise LimitError(
                f"a number is over the limit of {NUMBER_BITS} bits", "shorten it", location
            )
        return value
    return Fraction(digits) if "." in digits else int(digits)
