"""The syntax tree of a .rasp file."""

from dataclasses import dataclass
from typing import TypeAlias

from raspwire.compiler.errors import Location
from raspwire.compiler.graph.atoms import Atom


@dataclass(slots=True)
class Literal:
    location: Location
    atom: Atom


@dataclass(slots=True)
class Name:
    location: Location
    text: str


@dataclass(slots=True)
class Unary:
    location: Location
    operator: str
    operand: "Expression"


@dataclass(slots=True)
class Binary:
    location: Location
    operator: str
    left: "Expression"
    right: "Expression"


@dataclass(slots=True)
class Conditional:
    location: Location
    test: "Expression"
    then: "Expression"
    otherwise: "Expression"


@dataclass(slots=True)
class Index:
    location: Location
    target: "Expression"
    key: "Expression"


@dataclass(slots=True)
class Call:
    location: Location
    callee: "Expression"
    arguments: list["Expression"]


@dataclass(slots=True)
class Form:
    """A call of a built-in that is syntax, so that no name can shadow it."""

    location: Location
    keyword: str
    arguments: list["Expression"]


@dataclass(slots=True)
class Select:
    location: Location
    keys: "Expression"
    queries: "Expression"
    predicate: str


@dataclass(slots=True)
class ListOf:
    location: Location
    items: list["Expression"]


@dataclass(slots=True)
class Comprehension:
    location: Location
    item: "Expression"
    names: list[Name]
    source: "Expression"


@dataclass(slots=True)
class DictOf:
    location: Location
    entries: ListOf | Comprehension
    """Gives a list of [key, value] lists."""


Expression: TypeAlias = (
    Literal
    | Name
    | Unary
    | Binary
    | Conditional
    | Index
    | Call
    | Form
    | Select
    | ListOf
    | Comprehension
    | DictOf
)


@dataclass(slots=True)
class Assign:
    location: Location
    names: list[Name]
    value: Expression


@dataclass(slots=True)
class Show:
    """An expression whose value a session would display."""

    location: Location
    value: Expression


@dataclass(slots=True)
class Define:
    location: Location
    name: Name
    parameters: list[Name]
    body: list["Statement"]
    result: Expression


@dataclass(slots=True)
class ForLoop:
    location: Location
    names: list[Name]
    source: Expression
    body: list["Statement"]


@dataclass(slots=True)
class LoadFile:
    location: Location
    target: str


Statement: TypeAlias = Assign | Show | Define | ForLoop | LoadFile
