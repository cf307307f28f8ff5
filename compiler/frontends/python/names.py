"""Gives s-ops the names of the variables that hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from raspwire.compiler.errors import Location
from raspwire.compiler.frontends.python.locations import caller, calling_frame
from raspwire.compiler.frontends.python.sops import SOp, Vector, node_of
from raspwire.compiler.frontends.tracr import Binding, is_tracr_expression
from raspwire.compiler.graph.nodes import Node


@dataclass
class Assignments:
    """Those of a source file, as it runs."""

    is_output: Callable[[object], bool]
    last_output: object = None
    last_place: Location | None = None
    tracr: dict[int, Binding] = field(default_factory=dict)

    def record(self, name: str, value: object, is_top_level: bool) -> None:
        for node, label in _labelled(name, value):
            node.name = node.name or label
        if is_tracr_expression(value):
            self.tracr.setdefault(id(value), Binding(name, caller(), value))
        if is_top_level and self.is_output(value):
            self.last_output, self.last_place = value, caller()


_current: ContextVar[Assignments | None] = ContextVar("assignments", default=None)


@contextmanager
def recording(assignments: Assignments) -> Iterator[None]:
    token = _current.set(assignments)
    try:
        yield
    finally:
        _current.reset(token)


def name_after_variables(nodes: Sequence[Node]) -> None:
    """Outside a source file, as in a notebook, only the caller's own variables can be seen."""
    if _current.get() is None:
        own = set(nodes)
        for name, value in _callers_variables():
            for node, label in _labelled(name, value):
                if node in own:
                    node.name = node.name or label


def tracr_bindings() -> Mapping[int, Binding]:
    if (assignments := _current.get()) is not None:
        return assignments.tracr
    found = reversed([pair for pair in _callers_variables() if is_tracr_expression(pair[1])])
    return {id(value): Binding(name, None, value) for name, value in found}


def _callers_variables() -> list[tuple[str, object]]:
    frame = calling_frame()
    pairs = [*frame.f_locals.items(), *frame.f_globals.items()] if frame else []
    return [(name, value) for name, value in pairs if name.isidentifier() and name[0] != "_"]


def _labelled(name: str, value: object) -> list[tuple[Node, str]]:
    if isinstance(value, Vector):
        return [(node_of(element), f"{name}_{at}") for at, element in enumerate(value)]
    return [(node_of(value), name)] if isinstance(value, SOp) else []
