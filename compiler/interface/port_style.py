"""The Verilog ports of a core, in the styles that other flows expect."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from raspwire.compiler.graph.encoding import Encoding, Integers, join_word, split_word
from raspwire.compiler.interface.ports import Interface


class Port(NamedTuple):
    name: str
    direction: str
    width: int


class Lanes(NamedTuple):
    """How the values of one beat lie in `tdata`, the first in the low bits."""

    lanes: int
    width: int
    """Of a value."""
    stride: int
    """Of a value with its padding."""
    is_signed: bool
    """Whether the padding repeats the top bit. Otherwise it is zero, as it also is for a
    parameter that cannot be negative."""
    keep_bits: int
    """The bits of `tkeep` for each lane; 0 if there is no such port."""

    def padded(self, data: int) -> int:
        """`tdata`, from the same values with nothing between them."""
        words = split_word(data, [self.width] * self.lanes)
        if self.is_signed:
            words = [word - (word >> (self.width - 1) << self.width) for word in words]
        return join_word(words, [self.stride] * self.lanes)


@dataclass(frozen=True)
class PortStyle:
    """Changes the wrapper of a core, and so neither its design ID nor its latency."""

    aresetn: bool = False
    """`aclk` and an active-low `aresetn`, in place of `clk` and `rst`."""
    pad_bytes: bool = False
    """Each value takes whole bytes of `tdata`, and `tkeep` has a bit for each byte."""

    def buses(self, interface: Interface) -> dict[str, Lanes]:
        tokens, results = interface.problem.vocabulary.encoding, interface.result
        buses = {
            "s_axis": self._lanes(tokens, interface.lanes, interface.has_keep),
            "m_axis": self._lanes(results, interface.output_lanes, interface.has_output_keep),
        }
        if width := interface.parameter_width:
            is_signed = any(parameter.low < 0 for parameter in interface.parameters)
            buses["c_axis"] = Lanes(1, width, self._stride(width), is_signed, 0)
        return buses

    def _lanes(self, encoding: Encoding, lanes: int, has_keep: bool) -> Lanes:
        stride = self._stride(encoding.width)
        is_signed = isinstance(encoding, Integers) and encoding.low < 0
        keep_bits = has_keep * (stride // 8 if self.pad_bytes else 1)
        return Lanes(lanes, encoding.width, stride, is_signed, keep_bits)

    def _stride(self, width: int) -> int:
        return -(-width // 8) * 8 if self.pad_bytes else width

    def ports(self, interface: Interface) -> list[Port]:
        clocking = ("aclk", "aresetn") if self.aresetn else ("clk", "rst")
        ports = [Port(name, "input", 1) for name in clocking]
        for bus, lanes in self.buses(interface).items():
            payload = {"tdata": lanes.lanes * lanes.stride}
            payload |= {"tuser": interface.user_width} if bus == "m_axis" else {}
            payload |= {"tkeep": lanes.lanes * lanes.keep_bits} if lanes.keep_bits else {}
            ports += _stream(bus, payload)
        return ports


PLAIN = PortStyle()


def _stream(bus: str, payload: Mapping[str, int]) -> list[Port]:
    forward, backward = ("output", "input") if bus == "m_axis" else ("input", "output")
    widths = {**payload, "tlast": 1, "tvalid": 1}
    ports = [Port(f"{bus}_{name}", forward, width) for name, width in widths.items()]
    return [*ports, Port(f"{bus}_tready", backward, 1)]
