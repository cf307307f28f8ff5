"""What `#import` can name: functions of one position, or of a query's and a key's."""

import inspect
from collections.abc import Callable
from pathlib import Path

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.python.script import run_script
from raspwire.compiler.frontends.text import read_text

FILE_NAME = "predefined.py"

Predicate = Callable[..., object]

_STANDARD: dict[str, Predicate] = {
    "pos_even": lambda at: at % 2 == 0,
    "pred": lambda query, key: query - key == 1,
    "pred4": lambda query, key: query - key == 4,
}


def predicates_beside(source: Path) -> dict[str, Predicate]:
    """The standard ones, and those of the user's own file, which is run."""
    path = source.with_name(FILE_NAME)
    own = run_script(path, read_text(path)) if path.is_file() else {}
    return _STANDARD | {name: value for name, value in own.items() if inspect.isfunction(value)}


def arity(predicate: Predicate, location: Location) -> int:
    count = len(inspect.signature(predicate).parameters)
    if count not in (1, 2):
        raise RaspwireError(
            f"this predicate has {count} parameters",
            "give it one for a position, or two for the query's and the key's",
            location,
        )
    return count
