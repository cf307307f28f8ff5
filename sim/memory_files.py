"""A core sets each word of a memory on a line of its own. A simulator reads a file far sooner than
it compiles those lines: for 130,000 words, Verilator takes most of a minute."""

import re
from collections.abc import Mapping

_VALUE = r"\[\d+\] = \d+'[dh][0-9a-f]+;\n"
_BEGIN, _END = "  initial begin\n", "  end\n"
_CONTENTS = re.compile(
    rf"{_BEGIN}    (\S+ ?){_VALUE}(?:(?:{_END}{_BEGIN})?    \1{_VALUE}){{63,}}+{_END}"
)
_WORD = re.compile(r"\[(\d+)\] = \d+'([dh])([0-9a-f]+);\n")
_BASES = {"d": 10, "h": 16}


def with_memory_files(sources: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The same Verilog, and the files that it now reads from the folder in which it runs."""
    files: dict[str, str] = {}

    def from_file(block: re.Match[str]) -> str:
        name, words = f"memory_{len(files)}.hex", _WORD.findall(block[0])
        files[name] = "".join(f"@{int(at):x} {int(x, _BASES[base]):x}\n" for at, base, x in words)
        return f'  initial $readmemh("{name}", {block[1]});\n'

    return {name: _CONTENTS.sub(from_file, text) for name, text in sources.items()}, files
