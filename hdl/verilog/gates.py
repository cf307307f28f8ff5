"""An Amaranth design as one flat graph of word-wide gates, each of which Verilog can say directly.

This is the only module that reads Amaranth's private netlist, which is the same throughout 0.5.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import pairwise
from operator import ge, gt, le, lt
from typing import Any, TypeAlias

from amaranth.hdl import Fragment, _ir, _nir
from amaranth.lib import wiring

from raspwire.compiler.interface.port_style import Port
from raspwire.hdl.naming import SOP_ATTRIBUTE, stage_of

Bits: TypeAlias = tuple[int, ...]
"""The lowest first. Each is 0, 1, or a gate's number above `PLACES` bits of its place in it."""
PLACES = 16
PLACE_MASK = (1 << PLACES) - 1

_ORDERS = {"u<": lt, "u<=": le, "u>": gt, "u>=": ge}
_WIDEST_TABLE_INDEX = 14


@dataclass(eq=False)
class WideGate:
    kind: str
    """One of Amaranth's operators, in which "m" is a multiplexer, or one of these:

    "input", "wire": a port, and a name for other bits.
    "register": its inputs are the clock and the next value.
    "ram": its inputs are a clock, an address, data and an enable for each bit, for each writer.
    "table": a constant, one bit of which is read at a time.
    "read": the word of `store` at the address that is its input.
    """
    inputs: list[Bits]
    width: int
    scope: tuple[str, ...]
    """The path of its component, below the top."""
    name: str | None = None
    initial: Sequence[int] = ()
    """Of a register, if that matters, or of each word of a RAM or a table."""
    store: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class FlatModule:
    gates: dict[int, WideGate]
    ports: dict[Port, Bits]
    sops: list[tuple[str, Bits]]
    """The program's own names for bits."""


def bits_of(number: int, width: int) -> Bits:
    return tuple(range(number << PLACES, (number << PLACES) + width))


def whole_gate(bits: Bits) -> int | None:
    """The gate of which these are the low bits, in order."""
    number = bits[0] >> PLACES if bits else 0
    return number if number > 0 and bits == bits_of(number, len(bits)) else None


def number_of(bits: Bits) -> int:
    """Of constants."""
    return sum(bit << place for place, bit in enumerate(bits))


def flatten(component: wiring.Component, ports: Sequence[Port]) -> FlatModule:
    """The first of `ports` is the one clock. The members are those but any `clk` and `rst`."""
    directions = {"input": _ir.PortDirection.Input, "output": _ir.PortDirection.Output}
    members = {
        port.name: (getattr(component, port.name), directions[port.direction])
        for port in ports
        if port.name in component.signature.members
    }
    netlist = _nir.Netlist()
    _ir._emit_netlist(netlist, Fragment.get(component, None).prepare(ports=members))
    netlist.check_comb_cycles()
    return _Flattener(netlist).module(ports)


class _Flattener:
    """Until the end, a negative bit is one of a signal, and `_same` leads from it to its driver."""

    def __init__(self, netlist: Any) -> None:
        self._netlist = netlist
        self._gates: dict[int, WideGate] = {}
        self._same: dict[int, int] = dict(netlist.connections)
        self._shared: dict[tuple[str, tuple[Bits, ...]], Bits] = {}
        self._unnumbered = len(netlist.cells)
        self._scope: tuple[str, ...] = ()
        self._clocks = {(cell.clk,) for cell in netlist.cells if hasattr(cell, "clk")}

    def module(self, ports: Sequence[Port]) -> FlatModule:
        top = self._netlist.top
        bits = {name: tuple(value) for name, value in top.ports_o.items()}
        for name, (start, width) in top.ports_i.items():
            bits[name] = self._add("input", [], width, name=name)
            self._same.update(zip(range(start, start + width), bits[name], strict=True))
        for number, cell in enumerate(self._netlist.cells[1:], 1):
            self._scope = self._netlist.modules[cell.module_idx].name[1:]
            made = self._cell(number, cell)
            self._same.update(zip(bits_of(number, len(made)), made, strict=True))
        self._name_gates()
        clocks = {self._driven_by(clock) for clock in self._clocks}
        assert clocks <= {self._driven_by(bits[ports[0].name])}, "a core has one clock"
        for gate in self._gates.values():
            gate.inputs = [self._driven_by(value) for value in gate.inputs]
        signals = self._netlist.signals.items()
        return FlatModule(
            self._gates,
            {port: self._driven_by(bits[port.name]) for port in ports},
            [(s.name, self._driven_by(value)) for s, value in signals if SOP_ATTRIBUTE in s.attrs],
        )

    def _cell(self, number: int, cell: Any) -> Bits:
        match cell:
            case _nir.Operator():
                return self._operator(cell.operator, list(map(tuple, cell.inputs)), cell.width)
            case _nir.Part():
                return self._part(cell)
            case _nir.Matches():
                matches = [self._matches(tuple(cell.value), pattern) for pattern in cell.patterns]
                return reduce(partial(self._logic, "|"), matches) if matches else (0,)
            case _nir.PriorityMatch():
                return self._first_of(cell.en, cell.inputs)
            case _nir.AssignmentList():
                return self._assigned(tuple(cell.default), cell.assignments)
            case _nir.FlipFlop(clk_edge="pos", arst=0):
                inputs, attributes = [(cell.clk,), tuple(cell.data)], dict(cell.attributes)
                return self._add(
                    "register", inputs, len(cell.data), initial=[cell.init], attributes=attributes
                )
            case _nir.Memory():
                ram = self._gates[number] = WideGate("ram", [], cell.width, self._scope)
                ram.name = None if "$" in cell.name else cell.name
                ram.initial, ram.attributes = cell.init, dict(cell.attributes)
                return ()
            case _nir.SyncWritePort(clk_edge="pos"):
                writer = (cell.clk,), cell.addr, cell.data, cell.en
                self._gates[cell.memory].inputs += map(tuple, writer)
                return ()
            case _nir.AsyncReadPort():
                return self._add("read", [tuple(cell.addr)], cell.width, store=cell.memory)
            case _nir.SyncReadPort(clk_edge="pos"):
                return self._registered_read(number, cell)
        raise NotImplementedError(f"a core's Verilog cannot hold {cell!r}")

    def _add(self, kind: str, inputs: list[Bits], width: int, **more: Any) -> Bits:
        self._unnumbered += 1
        self._gates[self._unnumbered] = WideGate(kind, inputs, width, self._scope, **more)
        return bits_of(self._unnumbered, width)

    def _operator(self, kind: str, inputs: list[Bits], width: int) -> Bits:
        if not width or not inputs[0]:
            return (int(kind in ("r&", "==", "u<=", "u>=")),) * width
        plain = _without_a_gate(kind, [self._driven_by(value) for value in inputs], inputs)
        return self._add(kind, inputs, width) if plain is None else plain

    def _logic(self, kind: str, *inputs: Bits) -> Bits:
        """One bit of a condition."""
        if (kind, inputs) not in self._shared:
            self._shared[kind, inputs] = self._operator(kind, list(inputs), 1)
        return self._shared[kind, inputs]

    def _part(self, cell: Any) -> Bits:
        value, offset = tuple(cell.value), tuple(cell.offset)
        is_table = cell.value.is_const and not cell.value_signed and cell.width == cell.stride == 1
        if is_table and 0 < len(offset) <= _WIDEST_TABLE_INDEX:
            size = 1 << len(offset)
            table = self._add("table", [], size, initial=[number_of(value[:size])])
            return self._add("read", [offset], 1, store=table[0] >> PLACES)
        value += (value[-1] if cell.value_signed else 0,) * (cell.width - len(value))
        if cell.stride > 1 and offset:
            stride = tuple(map(int, reversed(f"{cell.stride:b}")))
            width = len(offset) + len(stride)
            factors = [offset + (0,) * len(stride), stride + (0,) * len(offset)]
            offset = self._add("*", factors, width)
        shift = "s>>" if cell.value_signed else "u>>"
        return self._operator(shift, [value, offset], len(value))[: cell.width]

    def _matches(self, value: Bits, pattern: str) -> Bits:
        cared = [
            (bit, int(digit))
            for bit, digit in zip(value, pattern[::-1], strict=True)
            if digit != "-"
        ]
        if len(cared) == 1:
            ((bit, wanted),) = cared
            return (bit,) if wanted else self._logic("~", (bit,))
        return self._logic("==", *zip(*cared, strict=True)) if cared else (1,)

    def _first_of(self, enable: int, conditions: Iterable[int]) -> Bits:
        chosen: Bits = ()
        none_yet: Bits = (enable,)
        for condition in conditions:
            chosen += self._logic("&", none_yet, (condition,))
            none_yet = self._logic("&", none_yet, self._logic("~", (condition,)))
        return chosen

    def _assigned(self, default: Bits, assignments: Sequence[Any]) -> Bits:
        """A chain of multiplexers for each stretch of bits that are assigned together."""
        ends = {end for a in assignments for end in (a.start, a.start + len(a.value))}
        result: Bits = ()
        for low, high in pairwise(sorted({0, len(default), *ends})):
            stretch = default[low:high]
            for a in assignments:
                if a.start <= low < a.start + len(a.value):
                    value = tuple(a.value)[low - a.start : high - a.start]
                    stretch = self._operator("m", [(a.cond,), value, stretch], high - low)
            result += stretch
        return result

    def _registered_read(self, number: int, cell: Any) -> Bits:
        """With no initial value, which a block RAM might have to imitate."""
        address = tuple(cell.addr)
        word = self._add("read", [address], cell.width, store=cell.memory)
        for writer in (self._netlist.cells[at] for at in cell.transparent_for):
            (enable,) = set(writer.en)
            collides = self._logic("&", (enable,), self._logic("==", tuple(writer.addr), address))
            word = self._operator("m", [collides, tuple(writer.data), word], cell.width)
        held = self._operator("m", [(cell.en,), word, bits_of(number, cell.width)], cell.width)
        return self._add("register", [(cell.clk,), held], cell.width)

    def _name_gates(self) -> None:
        """A gate takes the name of the signal that it drives. A signal that only picks bits from
        others becomes a wire if it says more about them than their own names do."""
        wirings = []
        for signal, value in self._netlist.signals.items():
            if SOP_ATTRIBUTE in signal.attrs or not signal.name or "$" in signal.name:
                continue
            drivers = tuple(self._through_cells(self._same[bit]) for bit in value)
            if (number := whole_gate(drivers)) is None:
                wirings.append((signal.name, value, drivers))
            elif (gate := self._gates[number]).name is None and not _is_of_a_ram(signal.name):
                gate.name = signal.name
        named = set[Bits]()
        for name, value, drivers in wirings:
            bits, is_staged = self._driven_by(value), stage_of(name) is not None
            sources = [self._gates[bit >> PLACES] for bit in bits if bit > 1]
            says_more = any(
                gate.name is None or (is_staged and stage_of(gate.name) is None) for gate in sources
            )
            if not says_more or _is_of_a_ram(name) or (bits in named and not is_staged):
                continue
            named.add(bits)
            if whole_gate(bits) and sources[0].name is None:
                sources[0].name = name
            else:
                self._scope = sources[0].scope
                wire = self._add("wire", [drivers], len(value), name=name)
                self._same.update(zip(value, wire, strict=True))

    def _through_cells(self, bit: int) -> int:
        while bit > 1 and bit in self._same:
            bit = self._same[bit]
        return bit

    def _driven_by(self, value: Iterable[int]) -> Bits:
        same, drivers = self._same, []
        for bit in value:
            while bit in same:
                bit = same[bit]
            drivers.append(int(bit))
        return tuple(drivers)


def _is_of_a_ram(name: str) -> bool:
    """Amaranth's names for the signals of a port say nothing."""
    return name.endswith(("__addr", "__data", "__en"))


def _without_a_gate(kind: str, known: list[Bits], inputs: list[Bits]) -> Bits | None:
    """The result, if constants make it a matter of wiring. `known` are the inputs' drivers."""
    match kind, known:
        case "m", [(0 | 1 as select,), _, _]:
            return inputs[2 - select]
        case ("m", [_, (1,), (0,)]) | ("b" | "r|" | "r&" | "r^", [(_,)]):
            return inputs[0]
        case "<<" | "u>>" | "s>>", [_, ()]:
            return inputs[0]
        case "~", [value] if set(value) <= {0, 1}:
            return tuple(1 - bit for bit in value)
        case "&" | "|", [left, right] if all(
            a in (0, 1) or b in (0, 1) for a, b in zip(left, right, strict=True)
        ):
            decisive = int(kind == "|")
            return tuple(
                decisive if decisive in (a, b) else second if a == 1 - decisive else first
                for a, b, first, second in zip(left, right, *inputs, strict=True)
            )
        case _, [left, right] if kind in _ORDERS:
            verdicts = {_ORDERS[kind](a, b) for a in _extremes(left) for b in _extremes(right)}
            return (int(verdicts.pop()),) if len(verdicts) == 1 else None
    return None


def _extremes(value: Bits) -> list[int]:
    return [number_of(tuple(bit if bit in (0, 1) else free for bit in value)) for free in (0, 1)]
