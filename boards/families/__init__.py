"""How to build for each family of chips: the `FLOW` of the module here that has its name.

A family that has a file in `compiler/target/` and no module can be compiled for, and no more.
"""

from importlib import import_module
from importlib.util import find_spec

from raspwire.boards.families.flow import Flow
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.hardware import Family
from raspwire.compiler.target.chips import families


def flows() -> dict[Family, Flow]:
    modules = {family: f"{__name__}.{family}" for family in reversed(families())}
    return {family: import_module(name).FLOW for family, name in modules.items() if find_spec(name)}


def flow_of(family: Family) -> Flow:
    known = flows()
    if family not in known:
        raise RaspwireError(
            f"raspwire cannot route a design for {family}",
            f"give the Verilog of `raspwire compile` to other tools, or use {' or '.join(known)}",
        )
    return known[family]
