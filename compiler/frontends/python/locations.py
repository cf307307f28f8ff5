"""Where in the user's Python code something happened."""

import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FrameType

from raspwire.compiler.errors import Location, RaspwireError

_OUR_MODULES = (
    "raspwire.compiler.frontends.",
    "raspwire.compiler.library.matrices",
    "raspwire.generating",
    "raspwire.raspl",
    "numpy.lib.mixins",
)
_CACHED_FUNCTIONS = 256

# By identity, since hashing a code object reads all of it. Holding the code keeps its id taken.
_positions: dict[int, tuple[CodeType, list[tuple[int | None, ...]]]] = {}


_place: ContextVar[Location | None] = ContextVar("place")


def caller() -> Location | None:
    """The expression that called into the API."""
    frame = calling_frame()
    return _place.get(frame and instruction(frame.f_code, frame.f_lasti))


@contextmanager
def called_from(location: Location | None) -> Iterator[None]:
    """For a front end that calls the API on behalf of some line of the user's."""
    token = _place.set(location)
    try:
        yield
    finally:
        _place.reset(token)


def calling_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_OUR_MODULES):
        frame = frame.f_back
    return frame


def instruction(code: CodeType, offset: int) -> Location:
    if id(code) not in _positions:
        if len(_positions) >= _CACHED_FUNCTIONS:
            _positions.clear()
        _positions[id(code)] = code, list(code.co_positions())
    line, _, start, _ = _positions[id(code)][1][offset // 2]
    line = line or code.co_firstlineno
    text = linecache.getline(code.co_filename, line).rstrip("\n")
    # Python counts columns in UTF-8 bytes.
    before = text.encode(errors="replace")[: start or 0].decode(errors="ignore")
    return Location(code.co_filename, line, len(before) + 1, text)


def misuse(message: str, remedy: str) -> RaspwireError:
    return RaspwireError(message, remedy, caller())
