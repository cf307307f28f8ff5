"""Results as JSON."""

import json
from collections.abc import Iterator
from typing import Any

from raspwire.compiler.graph import numerals
from raspwire.compiler.graph.atoms import to_python
from raspwire.long_lists import LongList


def _plain(value: Any) -> Any:
    """For what JSON does not know: NumPy values and fractions."""
    return value.tolist() if hasattr(value, "tolist") else to_python(value)


_ENCODERS = {flag: json.JSONEncoder(ensure_ascii=flag, default=_plain) for flag in (False, True)}


def to_json(value: Any, is_ascii: bool = True) -> str:
    try:
        return _ENCODERS[is_ascii].encode(value)
    except ValueError:
        raise numerals.too_many_digits() from None


def json_parts(value: Any, is_ascii: bool = True) -> Iterator[str]:
    """The same text, without ever holding all of a long list."""
    if not isinstance(value, LongList):
        yield to_json(value, is_ascii)
        return
    yield "["
    for number, piece in enumerate(value.pieces()):
        yield (", " if number else "") + to_json(piece, is_ascii)[1:-1]
    yield "]"
