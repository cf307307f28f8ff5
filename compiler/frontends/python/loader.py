"""Loads a .py file as a program: raspwire's own s-ops, or those of Tracr, RASP-L or ALTA."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.definitions import definition
from raspwire.compiler.frontends.header import header_options
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python.alta.layers import import_alta, is_alta_program
from raspwire.compiler.frontends.python.entries import called, default_entry, entry_functions
from raspwire.compiler.frontends.python.names import Assignments, recording
from raspwire.compiler.frontends.python.programs import Loading, emitting, loading, program, setting
from raspwire.compiler.frontends.python.script import script
from raspwire.compiler.frontends.python.sops import SOp, Vector, node_of, packed
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.frontends.tracr import TracrImporter, is_tracr_expression, is_tracr_sop
from raspwire.compiler.frontends.tracr_masks import warn_if_masks_matter
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import LAST, Program

_FLAGS = {"vocabulary": "--vocab", "max_len": "--max-len", "min_len": "--min-len"}


def load_python(path: Path, options: SourceOptions) -> Program:
    """Runs the file, with the user's full rights, and takes the output from its variables."""
    text = read_text(path)
    options = options.over(header_options(text, str(path)))
    state, assignments = Loading(options, path.stem), Assignments(_can_be_output)
    with loading(state), recording(assignments):
        with script(path, text, assignments.record) as variables:
            entries = entry_functions(variables)
            output = _output(path, options.output, variables, assignments.last_output, entries)
            place = assignments.last_place
            if any(output is entry for entry in entries.values()):
                output, place = _called(output, entries), definition(output)
        tracr = _TracrOfFile(assignments)
        if is_tracr_sop(output):
            result = tracr.program(output)
        elif is_alta_program(output):
            result = import_alta(output, place)
        else:
            assert isinstance(output, SOp | Vector | Program)
            result = output if isinstance(output, Program) else program(output)
        if options.emit is not None:
            result = emitting(result, _kept(path, options.emit, variables, tracr))
        result = replace(
            result, variables=_nodes_of(variables, tracr if is_tracr_sop(output) else None)
        )
    _check_all_heeded(path, options, state, result)
    return result


class _TracrOfFile:
    """Reads the setting `causal` only once an expression needs it."""

    def __init__(self, assignments: Assignments) -> None:
        self._bindings = assignments.tracr

    @cached_property
    def importer(self) -> TracrImporter:
        return TracrImporter(setting("causal", False), self._bindings)

    def program(self, expression: object) -> Program:
        made = program(SOp(self.importer.imported(expression)))
        if setting("causal", False):
            warn_if_masks_matter(made, TracrImporter(False, self._bindings).imported(expression))
        return made


def _nodes_of(variables: Mapping[str, object], tracr: _TracrOfFile | None) -> dict[str, Node]:
    nodes = {}
    for name, value in variables.items():
        if isinstance(value, SOp | Vector):
            nodes[name] = packed(value)
        elif tracr and is_tracr_expression(value):
            with suppress(RaspwireError):  # The output does not need it.
                nodes[name] = tracr.importer.imported(value)
    return nodes


def _can_be_output(value: object) -> bool:
    if isinstance(value, SOp):
        return not node_of(value).is_pair
    if isinstance(value, Vector):
        return all(map(_can_be_output, value))
    return isinstance(value, Program) or is_tracr_sop(value) or is_alta_program(value)


def _called(function: Any, entries: Mapping[str, object]) -> object:
    if not _can_be_output(result := called(function)):
        raise RaspwireError(
            f"{function.__name__} gives {result!r:.40}, which is no sequence or program",
            f"name the program's function with --output, one of: {', '.join(entries)}",
            definition(function),
        )
    return result


def _output(
    path: Path,
    name: str | None,
    variables: Mapping[str, object],
    last: object,
    entries: Mapping[str, object],
) -> object:
    if name is None and last is not None:
        return last
    if name is None and (name := default_entry(entries)) is None:
        raise RaspwireError(
            f"{path} assigns no s-op or program at its top level",
            "assign the result to a variable: for example out = raspwire.tokens",
        )
    known = [*(other for other, value in variables.items() if _can_be_output(value)), *entries]
    if name not in known:
        raise RaspwireError(
            f"{path} has no s-op or program named {name}",
            f"give --output one of: {', '.join(known[-20:])}" if known else "assign one to it",
        )
    return variables[name]


def _kept(path: Path, name: str, variables: Mapping[str, object], tracr: _TracrOfFile) -> object:
    if name == LAST:
        return name
    if is_tracr_sop(kept := variables.get(name)):
        return SOp(tracr.importer.imported(kept))
    if not isinstance(kept, SOp) or not _can_be_output(kept):
        raise RaspwireError(
            f"--emit {name}: {path} has no s-op of that name",
            f"give {LAST}, or the name of an s-op that is true where a result is to be kept",
        )
    return kept


def _check_all_heeded(path: Path, options: SourceOptions, state: Loading, result: Program) -> None:
    if unknown := sorted(options.settings.keys() - state.settings_read):
        known = ", ".join(sorted(state.settings_read))
        raise RaspwireError(
            f"{path.name} has no setting {unknown[0]}",
            f"its settings are: {known}" if known else "leave out --set: it has none",
        )
    for option, flag in _FLAGS.items():
        given = getattr(options, option)
        if option not in state.options_read and given not in (
            None,
            getattr(result.problem, option),
        ):
            raise RaspwireError(f"{path.name} fixes its own {flag}", f"leave out {flag}")
