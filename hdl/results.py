"""Reads the results of a pipeline that feeds another."""

from itertools import accumulate, pairwise
from typing import Any

from amaranth.hdl import Cat, Value

from raspwire.compiler.graph.encoding import Tuples
from raspwire.compiler.interface.ports import Interface


def columns(payload: Any, interface: Interface) -> list[Value]:
    """Each element of the result, for all the lanes side by side."""
    assert isinstance(interface.result, Tuples)
    bounds = pairwise(accumulate((part.width for part in interface.result.elements), initial=0))
    lanes = range(0, interface.output_width, interface.result.width)
    return [Cat(payload.data[at + start : at + end] for at in lanes) for start, end in bounds]


def anywhere(bits: Value, payload: Any, interface: Interface) -> Value:
    """Whether the bit of any lane that holds a token is set."""
    return (bits & payload.keep if interface.has_keep else bits).any()
