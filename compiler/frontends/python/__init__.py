"""Programs written in Python. `raspwire` offers these same names."""

from raspwire.compiler.frontends.python.feedback import generate, loop
from raspwire.compiler.frontends.python.inputs import features, indices, length, parameter, tokens
from raspwire.compiler.frontends.python.operations import (
    aggregate,
    bit_and,
    bit_not,
    bit_or,
    bit_xor,
    exp,
    fixed,
    floor,
    from_tracr,
    key,
    lookup,
    map,
    require,
    round,
    select,
    selector_width,
    where,
)
from raspwire.compiler.frontends.python.programs import max_len, program, setting, vocab
from raspwire.compiler.frontends.python.scans import scan
from raspwire.compiler.frontends.python.sops import Matrix, SOp, Vector

__all__ = [
    "Matrix",
    "SOp",
    "Vector",
    "aggregate",
    "bit_and",
    "bit_not",
    "bit_or",
    "bit_xor",
    "exp",
    "features",
    "fixed",
    "floor",
    "from_tracr",
    "generate",
    "indices",
    "key",
    "length",
    "lookup",
    "loop",
    "map",
    "max_len",
    "parameter",
    "program",
    "require",
    "round",
    "scan",
    "select",
    "selector_width",
    "setting",
    "tokens",
    "vocab",
    "where",
]
