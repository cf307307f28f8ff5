"""Writes Verilog. People read a core, so it has a printer of its own; the rest goes by Yosys."""

import re

from raspwire.compiler.design import Design
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.port_style import PLAIN, PortStyle
from raspwire.hdl.axi import AxiCore
from raspwire.hdl.verilog.gates import flatten
from raspwire.hdl.verilog.header import header
from raspwire.hdl.verilog.printer import print_module
from raspwire.hdl.verilog.yosys import convert

__all__ = ["convert", "to_verilog"]


def to_verilog(design: Design, top: str, style: PortStyle = PLAIN) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", top):
        raise RaspwireError(
            f"{top!r} cannot name a Verilog module",
            "give --top a name of letters, digits and underscores that starts with a letter",
        )
    ports = style.ports(design.interface)
    return header(design, style) + print_module(top, flatten(AxiCore(design, style), ports))
