"""Verilog models of a family's cells: Yosys's for the fabric, and our own for the rest."""

import re
from importlib import resources

from raspwire.boards.families import flow_of
from raspwire.boards.toolchain import yosys_data
from raspwire.compiler.interface.hardware import Family

_MODULE = re.compile(r"^module ([^\s(#]+).*?^endmodule", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^[ \t]+([A-Z]\w+) [#\\\w]", re.MULTILINE)
_NOT_LOGIC = r"(?ms)\bspecify\b.*?\bendspecify\b|`include[^\n]*|^\(\*.*?\*\)"
"""Timing, files that are not there, and attributes, which must not outlive their modules."""
_DEFINED = re.compile(r"^(?:module |`\w+\()(\w+)", re.MULTILINE)
"""In our own files, by itself or through a macro."""


def own_models(family: Family) -> dict[str, str]:
    """By file name: the PLL, the pins' buffers, and the hard blocks that Yosys has no model of."""
    folder, blocks = resources.files(__package__), f"{family}_blocks.v"
    names = ["cells.v", *(["block_ram.v", blocks] if folder.joinpath(blocks).is_file() else [])]
    return {name: folder.joinpath(name).read_text() for name in names}


def netlist_models(family: Family, netlist: str) -> dict[str, str]:
    """With Yosys's for the netlist's other cells, and no more: Icarus 11 cannot parse them all."""
    own = own_models(family)
    library = "\n".join(map(yosys_data, flow_of(family).cell_models))
    library = re.sub(_NOT_LOGIC, "", library)
    used = set(_INSTANCE.findall(netlist)) - set(_DEFINED.findall("\n".join(own.values())))
    for module in reversed(list(_MODULE.finditer(library))):
        if module[1] in used:  # each is built of those before it
            used.update(_INSTANCE.findall(module[0]))
    fabric = _MODULE.sub(lambda module: module[0] if module[1] in used else "", library)
    return own | {"fabric.v": fabric}
