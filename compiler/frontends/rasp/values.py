"""The values of a running .rasp file, and the scopes that name them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from fractions import Fraction
from inspect import Signature
from typing import TypeAlias, TypeGuard

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.rasp import limits, syntax
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.constants import describe
from raspwire.compiler.graph.nodes import Node


@dataclass(frozen=True, eq=False)
class Closure:
    definition: syntax.Define
    scope: "Scope"


@dataclass(frozen=True, eq=False)
class Native:
    """A function written in Python. One that calls the program's functions is a generator: it
    yields each with its arguments, and is sent the result."""

    name: str
    function: Callable[..., "Value | Calling"]
    signature: Signature
    """As a program sees it, without the builder that comes first."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """A built-in s-op or selector. Its node is made at its first use, and located there."""

    name: str


class Display:
    """What `s(input)` gives. A session prints it; a program can only pass it around."""


Value: TypeAlias = Atom | Node | list["Value"] | dict[Atom, "Value"] | Closure | Native | Display
"""A node over pairs is a selector, and any other is an s-op."""

Calling: TypeAlias = Generator[tuple[Value, list[Value]], Value, Value]

Operand: TypeAlias = bool | int | Fraction | str | Node
"""What has one atom at each position: a constant or an s-op."""


class Scope:
    def __init__(self, parent: "Scope | None" = None) -> None:
        self.names: dict[str, Value | Leaf] = {}
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        limits.check_nesting(self.depth, "functions and comprehensions")

    def find(self, name: str) -> Value | Leaf:
        """Raises KeyError if no enclosing scope has the name."""
        scope = self
        while name not in scope.names and scope.parent is not None:
            scope = scope.parent
        return scope.names[name]

    def visible(self) -> list[str]:
        return [*self.names, *(self.parent.visible() if self.parent else ())]


def is_atom(value: object) -> TypeGuard[bool | int | Fraction | str]:
    return type(value) in (int, str, bool, Fraction)


def is_sop(value: object) -> TypeGuard[Node]:
    return isinstance(value, Node) and not value.is_pair


def is_selector(value: object) -> TypeGuard[Node]:
    return isinstance(value, Node) and value.is_pair


def kind_of(value: Value) -> str:
    """A value as a message shows it."""
    match value:
        case Node():
            return "a selector" if value.is_pair else "an s-op"
        case list():
            return f"a list of {len(value)}"
        case dict():
            return "a dict"
        case Closure() | Native():
            return "a function"
        case Display():
            return "a displayed result"
    return describe(value)


def as_operand(value: Value, role: str) -> Operand:
    if is_atom(value) or is_sop(value):
        return value
    remedy = (
        "make an s-op of it with aggregate, selector_width or has_focus"
        if is_selector(value)
        else "give a number, a string or an s-op; for a list, use a comprehension"
    )
    raise RaspwireError(f"{role} must be an s-op or an atom, not {kind_of(value)}", remedy)


def as_selector(value: Value, role: str) -> Node:
    if is_selector(value):
        return value
    raise RaspwireError(
        f"{role} must be a selector, not {kind_of(value)}",
        "make one with select(keys, queries, ==); select(mask, True, ==) picks where mask holds",
    )


def as_int(value: Value, role: str) -> int:
    if isinstance(value, int):
        return int(value)
    raise RaspwireError(
        f"{role} must be a constant int, not {kind_of(value)}",
        "give a whole number that the input does not affect; / never gives an int, but round does",
    )


def as_list(value: Value, role: str) -> list[Value]:
    if isinstance(value, list):
        return value
    remedy = "use length for an s-op" if is_sop(value) else "write a list, as in [a, b]"
    raise RaspwireError(f"{role} must be a list, not {kind_of(value)}", remedy)
