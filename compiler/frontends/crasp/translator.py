"""From C-RASP's statements to nodes."""

from collections.abc import Callable, Mapping
from typing import Any

from raspwire.compiler.errors import Location, RaspwireError, warn
from raspwire.compiler.frontends.crasp.parser import COMPARISONS, Definition, Formula, Lexeme
from raspwire.compiler.frontends.crasp.predicates import FILE_NAME, Predicate, arity
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.numerals import read_integer
from raspwire.compiler.graph.vocabulary import Vocabulary

_ARITHMETIC = {"+": Op.ADD, "-": Op.SUB, "*": Op.MUL}
_TESTS = (Op.EQ, Op.LT, Op.LE, Op.AND, Op.OR, Op.NOT)
_SURPRISES = {
    "!": ("&&", "||"),
    "#": ("&&", "||", *COMPARISONS),
    "-": ("+",),
    "*": ("+", "-"),
    "if": ("if",),
}
"""For an operator, those that bind more tightly here, though not in most languages."""


class Translator:
    def __init__(self, vocabulary: Vocabulary, predicates: Mapping[str, Predicate]) -> None:
        self._vocabulary, self._predicates = vocabulary, predicates
        self._guards: dict[str, Predicate] = {}
        self._token, self._index = Node(Op.TOKEN), Node(Op.INDEX)
        self._token.name, self._index.name = "tokens", "indices"
        self.variables: dict[str, Node] = {}

    def add(self, definition: Definition) -> None:
        name, formula = definition
        node = self._imported(name) if formula is None else self._node(formula)
        if node is not None:
            node.name = node.name or name.text
            self.variables[name.text] = node

    def _imported(self, name: Lexeme) -> Node | None:
        if (predicate := self._predicates.get(name.text)) is None:
            raise RaspwireError(
                f"there is no predicate {name.text}",
                f"choose from {', '.join(self._predicates)}, or define it in a {FILE_NAME} beside"
                " this file",
                name.location,
            )
        if arity(predicate, name.location) == 1:
            return Node(Op.CALL, self._index, attr=predicate, location=name.location)
        self._guards[name.text] = predicate
        return None

    def _node(self, formula: Formula) -> Node:
        kind, text, location = formula.head

        def make(op: Op, *args: Node, attr: Any = None) -> Node:
            return Node(op, *args, attr=attr, location=location)

        _warn_of_precedence(formula)
        if kind == "#":
            return self._count(formula, make)
        operands = list(map(self._node, formula.operands))
        match kind, operands:
            case "name", _:
                return self._variable(formula.head)
            case "number", _:
                return make(Op.CONST, attr=read_integer(text.lstrip("0") or "0"))
            case "true" | "false", _:
                return make(Op.CONST, attr=kind == "true")
            case "string", _:
                member = make(Op.CONST, attr=self._member(text[1:-1], location))
                return make(Op.EQ, self._token, member)
            case "!", _:
                return make(Op.NOT, *operands)
            case "&&" | "||", [left, right] if not all(map(_is_test, operands)):
                # As in Python, the result is one of the operands, and so may be a count.
                return make(Op.IF, left, *((right, left) if kind == "&&" else (left, right)))
            case "&&" | "||", _:
                return make(Op.AND if kind == "&&" else Op.OR, *operands)
            case "==" | "!=", _:
                same = make(Op.EQ, *operands)
                return same if kind == "==" else make(Op.NOT, same)
            case "<" | "<=" | ">" | ">=", _:
                ordered = operands if "<" in kind else operands[::-1]
                return make(Op.LE if "=" in kind else Op.LT, *ordered)
            case "min" | "max", [left, right]:
                wins = make(Op.LT, right, left) if kind == "min" else make(Op.LT, left, right)
                return make(Op.IF, wins, right, left)
            case "if", [then, test, otherwise]:
                return make(Op.IF, test, then, otherwise)
        return make(_ARITHMETIC[kind], *operands)

    def _count(self, formula: Formula, make: Callable[..., Node]) -> Node:
        *guards, counted = formula.operands
        query, key = self._index, make(Op.KEY, self._index)
        selector = make(Op.LE, key, query)
        for name in (guard.head for guard in guards):
            if (guard := self._guards.get(name.text)) is None:
                raise RaspwireError(
                    f"{name.text} is not an imported predicate of two positions",
                    f"add the line #import {name.text}",
                    name.location,
                )
            selector = make(Op.AND, selector, make(Op.CALL, query, key, attr=_so_far(guard)))
        return make(Op.WIDTH, make(Op.AND, selector, make(Op.KEY, self._node(counted))))

    def _variable(self, name: Lexeme) -> Node:
        if name.text not in self.variables:
            remedy = f'assign or #import it first; for the token, write "{name.text}"'
            if name.text in self._guards:
                remedy = f'it takes two positions, so use it in a count, as #[{name.text}] "a"'
            raise RaspwireError(f"{name.text} has no value", remedy, name.location)
        return self.variables[name.text]

    def _member(self, spelling: str, location: Location) -> Atom:
        """C-RASP's tokens are all text, but those of a vocabulary may be numbers or bytes."""
        candidates: list[Atom] = [spelling]
        if self._vocabulary.is_bytes and len(spelling.encode()) == 1:
            candidates.append(ord(spelling))
        elif spelling.isascii() and spelling.removeprefix("-").isdigit() and len(spelling) < 80:
            candidates += [int(spelling)] * (str(int(spelling)) == spelling)
        if not (members := [atom for atom in candidates if atom in self._vocabulary]):
            warn(f'"{spelling:.40}" is not in the vocabulary', "add it to --vocab", location)
        return (members or candidates)[0]


def _so_far(guard: Predicate) -> Predicate:
    """The interpreter never shows it a later key."""
    return lambda query, key: key <= query and bool(guard(query, key))


def _is_test(node: Node) -> bool:
    return node.op in _TESTS or (node.op is Op.CONST and isinstance(node.attr, bool))


def _warn_of_precedence(formula: Formula) -> None:
    outer = formula.head
    if outer.kind not in _SURPRISES:
        return
    inner = formula.operands[0 if outer.kind == "if" else -1]
    if not inner.is_bracketed and inner.head.kind in _SURPRISES[outer.kind]:
        warn(
            f"this {inner.head.text} is worked out before the {outer.text} in column"
            f" {outer.location.column}, as in C-RASP's own interpreter",
            "add brackets to say which is meant",
            inner.head.location,
        )
