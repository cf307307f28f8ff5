"""Which bits of a flat module are read, and how. Only those are printed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from raspwire.hdl.verilog.gates import PLACE_MASK, PLACES, Bits, FlatModule, bits_of, whole_gate

_FROM_LOW_BITS = {"+", "-", "*", "~", "&", "|", "^", "wire"}
"""The low bits of their result need only as many of each input."""
_ANY_WIDTH = {*_FROM_LOW_BITS, "m", "<<", "register"}
_READING_BY_NAME = {"read", "ram", "*", "<<", "u>>", "s>>", "s<", "s<=", "s>", "s>="}
"""An index or a cast leaves the width of what is in it to rules that few readers remember."""


class Run(NamedTuple):
    """Neighbouring bits of one gate, or one bit many times. Gate 0 stands for a constant."""

    gate: int
    low: int
    """The first place, or the constant."""
    width: int
    repeats: int = 1


class IfBranch(NamedTuple):
    """One branch of the `if` that sets a register."""

    condition: Bits
    """Empty for `else`."""
    value: Bits


def runs(bits: Bits) -> Iterator[Run]:
    """From the lowest."""
    at = 0
    while at < len(bits):
        first, end = bits[at], at + 1
        if first <= 1:
            while end < len(bits) and bits[end] <= 1:
                end += 1
            yield Run(0, sum(bit << place for place, bit in enumerate(bits[at:end])), end - at)
        elif bits[end : end + 1] == (first,):
            while end < len(bits) and bits[end] == first:
                end += 1
            yield Run(first >> PLACES, first & PLACE_MASK, 1, end - at)
        else:
            while end < len(bits) and bits[end] == first + end - at:
                end += 1
            yield Run(first >> PLACES, first & PLACE_MASK, end - at)
        at = end


class Reading:
    def __init__(self, module: FlatModule) -> None:
        self._gates = module.gates
        self.widths: dict[int, int] = {}
        """Of each gate that anything needs, cut to the highest bit that is read."""
        outputs = [bits for port, bits in module.ports.items() if port.direction == "output"]
        roots = outputs + [bits for _, bits in module.sops]
        self._find_widths(roots)
        self.widths |= {n: gate.width for n, gate in self._gates.items() if gate.kind == "input"}
        self._readers, self._masks = Counter[int](), defaultdict[int, int](int)
        self._named: set[int] = set()
        readings = [(bits, False) for bits in roots]
        for number in self.widths:
            by_name = self._gates[number].kind in _READING_BY_NAME
            readings += [(bits, by_name) for bits in self.operands(number)]
        for bits, by_name in readings:
            for run in runs(bits):
                if run.gate:
                    self._readers[run.gate] += 1
                    self._masks[run.gate] |= ((1 << run.width) - 1) << run.low
                    if by_name or run.width < self.widths[run.gate]:
                        self._named.add(run.gate)

    def may_inline(self, number: int) -> bool:
        """Whether a gate is read once and as a whole, so that its expression can stand there."""
        return self._readers[number] <= 1 and number not in self._named

    def unread(self, number: int) -> Bits:
        mask, bits = self._masks[number], bits_of(number, self.widths[number])
        return tuple(bit for place, bit in enumerate(bits) if not mask >> place & 1)

    def operands(self, number: int) -> list[Bits]:
        gate, width = self._gates[number], self.widths[number]
        match gate.kind:
            case "register":
                return [
                    gate.inputs[0],
                    *(bits for update in self.updates(number) for bits in update),
                ]
            case "m":
                return [gate.inputs[0], gate.inputs[1][:width], gate.inputs[2][:width]]
            case "<<":
                return [gate.inputs[0][:width], gate.inputs[1]]
            case "*":
                return [bits[:width] for bits in factors(gate.inputs)[1]]
            case kind if kind in _FROM_LOW_BITS:
                return [bits[:width] for bits in gate.inputs]
        return gate.inputs

    def updates(self, number: int) -> list[IfBranch]:
        """The multiplexers before a register, of which the one that keeps its value is implied."""
        width, value, updates = self.widths[number], self._gates[number].inputs[1], []
        while (mux := self._gates.get(whole_gate(value) or 0)) and mux.kind == "m" and not mux.name:
            updates.append(IfBranch(mux.inputs[0], mux.inputs[1][:width]))
            value = mux.inputs[2][: len(value)]
        return updates if whole_gate(value) == number else [*updates, IfBranch((), value[:width])]

    def _find_widths(self, roots: list[Bits]) -> None:
        waiting = list(roots)
        while waiting:
            for run in runs(waiting.pop()):
                if run.gate and run.low + run.width > self.widths.get(run.gate, 0):
                    gate = self._gates[run.gate]
                    is_cut = gate.kind in _ANY_WIDTH
                    self.widths[run.gate] = run.low + run.width if is_cut else gate.width
                    waiting += self.operands(run.gate)
                    waiting += [bits_of(gate.store, 1)] * bool(gate.store)


def factors(inputs: list[Bits]) -> tuple[bool, list[Bits]]:
    """Whether a product is signed, and its factors at their own widths, as a DSP block needs."""
    unsigned, signed = [], []
    for bits in inputs:
        end = len(bits)
        while end > 1 and bits[end - 2] == bits[-1]:
            end -= 1
        signed.append(bits[:end])
        unsigned.append(bits[: max(1, end - 1)] if bits[-1] == 0 else bits)
    is_signed = any(bits[-1] for bits in inputs)
    return is_signed, signed if is_signed else unsigned
