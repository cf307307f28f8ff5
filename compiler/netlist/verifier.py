"""The rules that every netlist keeps. A breach is a fault in the compiler, not in the program."""

from raspwire.compiler.cells.logic import Adder, Gate
from raspwire.compiler.cells.state import InputBits
from raspwire.compiler.ir.verifier import check_words
from raspwire.compiler.ir.words import Word
from raspwire.compiler.netlist.netlist import Netlist


def verify_netlist(netlist: Netlist) -> None:
    def breach(word: Word) -> str | None:
        cell = netlist.cells[word]
        if isinstance(cell, Gate | Adder) and len(word.args) > netlist.target.lut_inputs:
            return "has more operands than one cell takes"
        if isinstance(cell, InputBits) and netlist.times[word]:
            return "is not read when it is in the input register"
        if any(netlist.start(word) - at < netlist.times[arg] for arg, at in netlist.edges[word]):
            return "reads an operand before it is there"
        return None

    check_words(netlist.timed, breach)
    for products in netlist.multipliers:
        if len(set(map(netlist.strobe, products))) < len(products):
            raise AssertionError("two products take the same turn of a DSP block")
