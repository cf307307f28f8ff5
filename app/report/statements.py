"""A program as its author sees it: the nodes grouped by name and source line."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from raspwire.compiler.frontends.registry import source_name
from raspwire.compiler.graph.atoms import Atom, to_python
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Generation, Loop, Program
from raspwire.compiler.ir.words import Origin
from raspwire.compiler.lower.program import node_origins

BUILT_IN = re.compile(r"tokens(_(asis|str|int|float|bool))?|indices|length")
_ELEMENT_NUMBER = re.compile(r"(?<=.)(_\d+)+$")


@dataclass(eq=False)
class Statement:
    """What one line computes for one variable, however many times it ran."""

    name: str | None
    file: str = ""
    """Empty for a built-in s-op."""
    line: int = 0
    text: str = ""
    results: list[Node] = field(default_factory=list)
    """Its named nodes, or else those that others read."""
    inline_selectors: list[Node] = field(default_factory=list)
    """Those that it aggregates over without naming them."""
    operands: list["Statement"] = field(default_factory=list)

    @property
    def label(self) -> str:
        """In brackets if this is only a step towards the variable."""
        if self.name is None:
            assigned = re.match(r"(\w+) *=(?!=)", self.text)
            return f"({assigned[1] if assigned else f'line {self.line}'})"
        return self.name if self.results[0].name else f"({self.name})"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""

    @property
    def is_pair(self) -> bool:
        return self.results[-1].is_pair


@dataclass(frozen=True)
class Outline:
    statements: list[Statement]
    """In the order of the source."""
    owners: dict[Origin, Statement]


def outline(program: Program) -> Outline:
    origins = node_origins(program)
    nodes = [
        node
        for node in program.nodes
        if origins[node] != Origin()
        and node.op is not Op.CONST
        and (node.name or node.op is not Op.KEY)
    ]
    owners = _owners(list(dict.fromkeys(origins[node] for node in nodes)))
    statement_of = {node: owners[origins[node]] for node in nodes}
    read = {program.output}
    for node in program.nodes:
        if node.op is Op.KEY and not node.name:
            continue
        user = statement_of.get(node)
        # Statements share their KEY nodes, which does not make one depend on another.
        for arg in (a.args[0] if a.op is Op.KEY and not a.name else a for a in node.args):
            if (operand := statement_of.get(arg)) not in (None, user):
                read.add(arg)
                if user and operand and operand not in user.operands:
                    user.operands.append(operand)
        if user and node.op in (Op.WIDTH, Op.AGGREGATE):
            selector = node.args[0]
            if selector.is_pair and not selector.name and selector not in user.inline_selectors:
                user.inline_selectors.append(selector)
    named = {statement_of[node] for node in nodes if node.name}
    for node, statement in statement_of.items():
        if node.name or (node in read and statement not in named):
            statement.results.append(node)
    statements = list(dict.fromkeys(reversed(statement_of.values())))[::-1]  # as they finish
    files = list(dict.fromkeys(["", *(statement.file for statement in statements)]))
    statements.sort(key=lambda statement: (files.index(statement.file), statement.line))
    return Outline(statements, owners)


def _owners(origins: list[Origin]) -> dict[Origin, Statement]:
    """The elements of a vector, which are named x_0, x_1 and so on, share a statement."""
    groups: dict[tuple[str | None, str, int, str], list[Origin]] = defaultdict(list)
    for origin in origins:
        name, at = origin
        stem = name and _ELEMENT_NUMBER.sub("", name)
        if at is None or BUILT_IN.fullmatch(name or ""):
            groups[stem, "", 0, ""].append(origin)
        else:
            groups[stem, at.file, at.line, at.text].append(origin)
    owners: dict[Origin, Statement] = {}
    for (stem, file, line, text), members in groups.items():
        names = {member.name for member in members}
        name = stem if len(names) > 1 else names.pop()
        short_file = file and Path(source_name(Path(file))).name
        statement = Statement(
            name and printable(name), printable(short_file), line, printable(text)
        )
        owners |= dict.fromkeys(members, statement)
    return owners


def stage_titles(program: Program) -> list[str]:
    """For the program itself, and then each of its feedback's."""
    match program.feedback:
        case Generation():
            return ["prompt", "step"]
        case Loop():
            return ["start", "layer", "finish"]
    return [""]


def printable(text: str, most: int = 200) -> str:
    """With nothing that could steer a terminal or fail to encode."""
    text = text.strip().replace("\t", " ")
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:most])
    return shown + "..." * (len(text) > most)


def show_atom(atom: Atom, most: int = 24) -> str:
    value = to_python(atom)
    if isinstance(atom, tuple):
        text = f"[{', '.join(show_atom(item) for item in atom[:most])}]"
    elif isinstance(value, float):
        text = f"{value:.4g}"
    else:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
    return printable(text, most)
