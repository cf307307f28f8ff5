"""Where a Python function was written."""

import linecache
import re

from raspwire.compiler.errors import Location


def definition(function: object) -> Location | None:
    code = getattr(function, "__code__", None)
    if code is None:
        return None
    text = linecache.getline(code.co_filename, code.co_firstlineno).rstrip("\n")
    keyword = re.search(r"\b(lambda|def)\b", text)
    return Location(
        code.co_filename, code.co_firstlineno, keyword.start() + 1 if keyword else 1, text
    )
