"""The cells that have no state. The low `width` bits of each value are its result."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_, xor

from amaranth.hdl import Cat, Const, Mux, Value, unsigned

from raspwire.compiler.cells.cell import SOFT_ADDER_BITS
from raspwire.compiler.cells.logic import Adder, Concatenation, MergedGates, bit_planes

_MOST_SHIFTED = 4
"""More single bits than this are listed, and not each shifted into a whole word."""


def resized(value: Value, width: int) -> Value:
    """Unsigned, cut or extended."""
    if len(value) >= width:
        return value if len(value) == width and not value.shape().signed else value[:width]
    extra = width - len(value)
    return Cat(value, value[-1].replicate(extra) if value.shape().signed else Const(0, extra))


def conjunction(bits: Sequence[Value]) -> Value:
    return reduce(and_, bits)


def parity(bits: Sequence[Value]) -> Value:
    return reduce(xor, bits)


def merged_gates(cell: MergedGates, inputs: Sequence[Value]) -> Value:
    values = [resized(bit, 1) for bit in inputs]
    for kind, reads in cell.gates:
        bits = [values[at] for at in reads]
        match kind:
            case "and" | "xor":
                values.append(conjunction(bits) if kind == "and" else parity(bits))
            case "mux":
                values.append(Mux(*bits))
            case "not":
                values.append(~bits[0])
            case "0" | "1":
                values.append(Const(int(kind), 1))
    return values[-1]


def concatenation(cell: Concatenation, args: Sequence[Value], width: int) -> Value:
    terms = zip(args, cell.coefficients, strict=True)
    if len(args) > _MOST_SHIFTED and all(arg.shape() == unsigned(1) for arg in args):
        wires: list[Value] = [Const(cell.constant >> at & 1, 1) for at in range(width)]
        for arg, coefficient in terms:
            wires = [arg if coefficient >> at & 1 else wire for at, wire in enumerate(wires)]
        return Cat(wires)
    parts = [_shifted(arg.as_signed() if c < 0 else arg, abs(c), width) for arg, c in terms]
    constant = [Const(cell.constant % (1 << width), width)] if cell.constant else []
    return reduce(or_, parts + constant)


def adder(cell: Adder, args: Sequence[Value], width: int, ends_in_a_bit: bool) -> Value:
    if cell == Adder((1, 1, 1), 0) and ends_in_a_bit and width > SOFT_ADDER_BITS:
        # The bit enters one carry chain from below.
        left, right = (Cat(resized(args[2], 1), resized(arg, width)) for arg in args[:2])
        return (left + right)[1:]
    terms = sorted(zip(args, cell.coefficients, strict=True), key=lambda term: term[1] < 0)
    constant = cell.constant
    total: Value | None = (
        Const(constant % (1 << width), width) if constant or terms[0][1] < 0 else None
    )
    for arg, coefficient in terms:
        part = _shifted(arg, abs(coefficient), width)
        total = (
            part if total is None else (total + part if coefficient > 0 else total - part)[:width]
        )
    assert total is not None
    return total


def _shifted(value: Value, factor: int, width: int) -> Value:
    shift = min(factor.bit_length() - 1, width)
    return Cat(Const(0, shift), resized(value, width - shift)) if shift else resized(value, width)


def table(entries: Sequence[int], index: Value, width: int) -> Value:
    address = resized(index, (len(entries) - 1).bit_length())
    everything = (1 << len(entries)) - 1
    return Cat(
        Const(plane & 1, 1)
        if plane in (0, everything)
        else Const(plane, len(entries)).bit_select(address, 1)
        for plane in bit_planes(entries, width)
    )
