"""RASP programs and small transformers as line-rate circuits.

`__all__` here, in `raspwire.raspl` and in `raspwire.toolkit` is the whole public API.
docs/python.md describes the first two, and docs/attention.md the toolkit.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.python import (
    Matrix,
    SOp,
    Vector,
    aggregate,
    bit_and,
    bit_not,
    bit_or,
    bit_xor,
    exp,
    features,
    fixed,
    floor,
    from_tracr,
    indices,
    key,
    length,
    lookup,
    loop,
    map,
    max_len,
    parameter,
    program,
    require,
    round,
    scan,
    select,
    selector_width,
    setting,
    tokens,
    vocab,
    where,
)
from raspwire.compiler.graph.program import Program
from raspwire.compiler.interface.hardware import Hardware
from raspwire.generating import generate
from raspwire.report.notebook import display_programs

if TYPE_CHECKING:
    from raspwire.api import build, compile, explain, load, prove, run, simulate, trace

__all__ = [
    "Hardware",
    "Matrix",
    "Program",
    "RaspwireError",
    "SOp",
    "Vector",
    "aggregate",
    "bit_and",
    "bit_not",
    "bit_or",
    "bit_xor",
    "build",
    "compile",
    "exp",
    "explain",
    "features",
    "fixed",
    "floor",
    "from_tracr",
    "generate",
    "indices",
    "key",
    "length",
    "load",
    "lookup",
    "loop",
    "map",
    "max_len",
    "parameter",
    "program",
    "prove",
    "require",
    "round",
    "run",
    "scan",
    "select",
    "selector_width",
    "setting",
    "simulate",
    "tokens",
    "trace",
    "vocab",
    "where",
]


display_programs()


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take this to mean that every name exists.

    def __getattr__(name):
        """Loads the commands on first use, as every module of the package imports this one."""
        if name in __all__:
            return getattr(import_module("raspwire.api"), name)
        raise AttributeError(f"module 'raspwire' has no attribute {name!r}")
