"""What signals are called: after the program's s-ops, and the stage at which they hold them."""

import re

from raspwire.compiler.cells.state import InputBits
from raspwire.compiler.ir.words import Word, WordOp

SOP_ATTRIBUTE = "raspwire_sop"
"""Marks a signal that only gives an s-op its bare name in traces."""

_STAGED = re.compile(r"(.*?)(?:_s\d+_to)?_s(\d+)(?!\d|.*_s\d)")


def signal_name(word: Word) -> str:
    """After the s-op that it holds or helps to compute, or else after its source line."""
    name, location = word.origin
    owner = name or (location and f"line{location.line}")
    role = _role(word)
    return re.sub(r"[^A-Za-z0-9_]", "_", word.name or (f"{owner}_{role}" if owner else role))[:60]


def _role(word: Word) -> str:
    match word.op:
        case InputBits(port):
            return f"in_{port}"
        case WordOp.LINEAR:
            return "not" if word.is_bit and len(word.args) == 1 and word.args[0].is_bit else "sum"
        case WordOp(name=name):
            return name.lower()
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(word.op).__name__).lower()


def staged_name(word: Word, first: int, last: int | None = None) -> str:
    """A stage counts clocks from the input register. A shift register holds several."""
    return f"{signal_name(word)}_s{first}" + f"_to_s{last}" * (last not in (None, first))


def stage_of(name: str) -> int | None:
    """Also of a name that has been added to."""
    found = _STAGED.match(name)
    return int(found[2]) if found else None


def without_stage(name: str) -> str:
    found = _STAGED.match(name)
    return found[1] if found else name
