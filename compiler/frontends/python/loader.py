"""Loads a .py file of raspwire or Tracr expressions as a program."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.header import header_options
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python.programs import Loading, emitting, loading, program, setting
from raspwire.compiler.frontends.python.script import run_script
from raspwire.compiler.frontends.python.sops import SOp, Vector, node_of
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.frontends.tracr import import_tracr, is_tracr_sop
from raspwire.compiler.graph.program import LAST, Program

_FLAGS = {"vocabulary": "--vocab", "max_len": "--max-len", "min_len": "--min-len"}


def load_python(path: Path, options: SourceOptions) -> Program:
    """Runs the file, with the user's full rights, and takes the output from its variables."""
    text = read_text(path)
    options = options.over(header_options(text, str(path)))
    state = Loading(options, path.stem)
    assignments = _Assignments()
    with loading(state):
        variables = run_script(path, text, assignments.record)
        output = _output(path, options.output, variables, assignments.last_output)
        if is_tracr_sop(output):
            output = SOp(import_tracr(output, setting("causal", False), None))
        result = program(output) if isinstance(output, SOp | Vector) else output
        assert isinstance(result, Program)
        if options.emit is not None:
            result = emitting(result, _kept(path, options.emit, variables))
    _check_all_heeded(path, options, state, result)
    return result


@dataclass
class _Assignments:
    last_output: object = None

    def record(self, name: str, value: object, is_top_level: bool) -> None:
        if isinstance(value, SOp):
            _name(value, name)
        elif isinstance(value, Vector):
            for number, element in enumerate(value):
                _name(element, f"{name}_{number}")
        if is_top_level and _can_be_output(value):
            self.last_output = value


def _name(sop: SOp, name: str) -> None:
    node = node_of(sop)
    node.name = node.name or name


def _can_be_output(value: object) -> bool:
    if isinstance(value, SOp):
        return not node_of(value).is_pair
    if isinstance(value, Vector):
        return all(map(_can_be_output, value))
    return isinstance(value, Program) or is_tracr_sop(value)


def _output(path: Path, name: str | None, variables: Mapping[str, object], last: object) -> object:
    if name is None:
        if last is None:
            raise RaspwireError(
                f"{path} assigns no s-op or program at its top level",
                "assign the result to a variable: for example out = raspwire.tokens",
            )
        return last
    if not _can_be_output(variables.get(name)):
        known = [other for other, value in variables.items() if _can_be_output(value)]
        raise RaspwireError(
            f"{path} has no s-op or program named {name}",
            f"give --output one of: {', '.join(known[-20:])}" if known else "assign one to it",
        )
    return variables[name]


def _kept(path: Path, name: str, variables: Mapping[str, object]) -> object:
    if name == LAST:
        return name
    if is_tracr_sop(kept := variables.get(name)):
        return SOp(import_tracr(kept, setting("causal", False), None))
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
