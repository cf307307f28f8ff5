"""Why a frame was flagged, in a user's terms."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any

from raspwire.compiler.errors import LimitError, Location
from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom, to_python
from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.graph.program import Failure, Problem

_UNKNOWN = "an operation of the program failed, such as a division by zero or arithmetic on strings"


@dataclass(frozen=True)
class Flag:
    cause: str
    position: int | None = None
    key: int | None = None
    """For a failure among pairs, whose query is `position`."""
    round: int | None = None
    """The pass of a loop or the step of a generation, from 0."""
    location: Location | None = None
    operation: str | None = None
    """None if the frame itself is not one that the program takes."""

    def __str__(self) -> str:
        if self.operation is None:
            return self.cause
        places = {"round": self.round, "position": self.position, "key": self.key}
        where = ", ".join(f"{name} {at}" for name, at in places.items() if at is not None)
        place = self.location
        line = f" at {place}: {place.text.strip():.80}" if place else ""
        return f"{self.operation} fails{line} ({where}{where and ': '}{self.cause})"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def why_flagged(frame: Iterable[Atom], problem: Problem, failure: Failure | None) -> Flag:
    """Only the reference can give a `failure`."""
    length = 0
    for position, token in enumerate(frame):
        length += 1
        if token not in problem.vocabulary:
            return Flag(
                f"{_shown(token)} at position {position} is not in the vocabulary", position
            )
    if length > problem.max_len:
        return Flag(f"the length, {length}, is over --max-len {problem.max_len}")
    if length < problem.min_len:
        return Flag(f"the length, {length}, is under --min-len {problem.min_len}")
    if failure is not None and failure.node is not None and failure.node.op is Op.SCAN:
        failure = _inside_scan(failure.node, failure)
    if failure is None or (node := failure.node) is None:
        return Flag(_UNKNOWN)
    cause = failure.cause or _cause(node, failure.operands)
    place = failure.position, failure.key, failure.round
    return Flag(" ".join(cause.split())[:300], *place, node.location, node.op.name.lower())


def _inside_scan(scan: Node, failure: Failure) -> Failure:
    recurrence = scan.attr[0]
    values = dict(zip((*recurrence.states, *recurrence.operands), failure.operands, strict=True))
    for node in recurrence.steps:
        operands = tuple(values[arg] for arg in node.args)
        try:
            values[node] = constants.apply(node.op, node.attr, operands)
        except (constants.Undefined, LimitError):
            return replace(failure, node=node, operands=operands)
    states = zip(map(values.get, recurrence.following), recurrence.vocabularies, strict=True)
    shown = ", ".join(_shown(state) for state, allowed in states if state not in allowed)
    return replace(failure, cause=f"{shown} is outside the declared state")


def _cause(node: Node, operands: tuple[Atom, ...]) -> str:
    if node.op is Op.REQUIRE and node.attr:
        return str(node.attr)
    if node.op is Op.AGGREGATE and operands:
        several = (
            "one of several values to be averaged" if node.attr is Reduction.MEAN else "selected"
        )
        return f"{_shown(operands[0])} is {several}, and is no number"
    if operands:
        try:
            constants.apply(node.op, node.attr, operands)
        except constants.Undefined as error:
            given = f", given {', '.join(map(_shown, operands))}"
            return f"{error}{given * (node.op is Op.CALL and len(operands) <= 4)}"
        except LimitError:
            pass
    if node.op is Op.FIXED:
        return f"a number does not fit in {node.attr.bits} bits"
    return "it has no result for these operands"


def _shown(atom: Atom) -> str:
    if isinstance(atom, int | Fraction) and constants.size_in_bits(atom) > 512:
        return constants.describe(atom)
    return f"{json.dumps(to_python(atom), ensure_ascii=False):.60}"
