"""The modules that a source written for RASP-L or ALTA imports, for as long as it runs."""

import sys
from collections.abc import Mapping
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from raspwire.compiler.frontends.python.alta import builder, specs
from raspwire.compiler.frontends.python.raspl import core, library
from raspwire.compiler.graph.functions import Accessors


def stand_ins() -> dict[str, ModuleType]:
    """RASP-L's own library takes only arrays, so it is always replaced. ALTA's builds objects that
    can be read, so it serves wherever it is installed."""
    primitives = _exported(core) | {"np": np}
    everything = primitives | _exported(library)
    contents = {"np_rasp": everything, "np_rasp.core": primitives, "np_rasp.lib": everything}
    if "framework" not in sys.modules and find_spec("framework") is None:
        contents |= {
            "framework": {},
            "framework.program": _exported(specs) | {"Program": specs.AltaProgram},
            "framework.program_builder": _exported(builder),
            "framework.mlp": {},
            "framework.mlp.simple_mlp": {"VarsWrapper": Accessors},
        }
    return _packages(contents)


def _exported(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def _packages(contents: Mapping[str, Mapping[str, object]]) -> dict[str, ModuleType]:
    modules = {name: ModuleType(name) for name in contents}
    for name, module in modules.items():
        vars(module).update(contents[name], __path__=[])
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    return modules
