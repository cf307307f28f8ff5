"""Files of RASP-L and ALTA hold their programs as functions, which someone else is to call."""

import inspect
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

from raspwire.compiler.frontends.python import raspl
from raspwire.compiler.frontends.python.programs import setting, vocab
from raspwire.compiler.frontends.python.raspl.arrays import token_array
from raspwire.compiler.frontends.python.script import MODULE
from raspwire.compiler.frontends.python.sops import SOp, node_of

_RASPL = ("np_rasp", raspl.__name__)
_ALTA = ("framework.program_builder", raspl.__name__.replace("raspl", "alta"))
_SCRIPTS = ("_", "main", "test", "demo")


def entry_functions(variables: Mapping[str, object]) -> dict[str, FunctionType]:
    """The file's own that take one sequence, in RASP-L; or nothing, in ALTA."""
    modules = [value for value in variables.values() if isinstance(value, ModuleType)]
    values = [*variables.values(), *(x for module in modules for x in vars(module).values())]
    sources = {_source(value) for value in values}
    arities = [
        arity
        for arity, names in enumerate((_ALTA, _RASPL))
        if any(source.startswith(names) for source in sources)
    ]
    return {
        name: value
        for name, value in variables.items()
        if isinstance(value, FunctionType)
        and not _source(value).startswith(("raspwire.", "framework."))
        and len(_required(value)) in arities
    }


def default_entry(entries: Mapping[str, Any]) -> str | None:
    """The last, of those that are not named as helpers or scripts are."""
    names = [name for name in entries if not name.startswith(_SCRIPTS)]
    own = [name for name in names if entries[name].__module__ == MODULE]
    return next(reversed(own or names), None)


def called(function: FunctionType) -> object:
    """Each of its other parameters is a setting, if its default can be one."""
    settings = {
        parameter.name: setting(parameter.name, parameter.default)
        for parameter in inspect.signature(function).parameters.values()
        if type(parameter.default) in (bool, int, float, str)
        and parameter.kind is not parameter.POSITIONAL_ONLY
    }
    result = function(*(token_array(vocab()) for _ in _required(function)), **settings)
    if isinstance(result, SOp):
        node = node_of(result)
        node.name = node.name or function.__name__
    return result


def _source(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(value.__module__) if isinstance(value, FunctionType) else ""


def _required(function: FunctionType) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [parameter for parameter in named if parameter.default is parameter.empty]
