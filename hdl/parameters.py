"""The registers that hold parameters, and the check that a load is whole and in range."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.graph.nodes import Parameter
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.memories import Write


def load_port(interface: Interface) -> wiring.Member:
    return In(stream.Signature(data.StructLayout({"data": interface.parameter_width, "last": 1})))


class Parameters(wiring.Component):
    """Takes a word whenever `allowed`. `loaded` settles one clock after the last word."""

    c: Any
    allowed: Signal
    loaded: Signal

    def __init__(self, interface: Interface, first_in_a_register: int) -> None:
        self._interface, width = interface, interface.parameter_width
        self.registers = {
            at: Signal(width, reset_less=True, name=f"parameter_{at}")
            for at in range(first_in_a_register, interface.parameter_count)
        }
        place = Signal(range(interface.parameter_count), name="count")
        self.write = Write(Signal(name="taken"), place, Signal(width, reset_less=True, name="word"))
        """Of each word of a load, for those who keep it in RAM."""
        super().__init__({"c": load_port(interface), "allowed": In(1), "loaded": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        taken, count, word = self.write
        is_last = Signal(reset_less=True)
        damaged = Signal()
        m.d.comb += self.c.ready.eq(self.allowed)
        m.d.sync += [word.eq(self.c.payload.data), is_last.eq(self.c.payload.last)]
        m.d.sync += taken.eq(self.c.valid & self.allowed)
        for register, following in pairwise([*self.registers.values(), word]):
            m.d.sync += register.eq(Mux(taken, following, register))

        parameters, width = self._interface.parameters, self._interface.parameter_width
        starts = list(accumulate((prod(p.shape) for p in parameters), initial=0))
        misfits = []
        for parameter, start, end in zip(parameters, starts, starts[1:], strict=False):
            value = word.as_signed() if parameter.low < 0 else word
            if parameter.high - parameter.low + 1 < 1 << width:
                outside = (value < parameter.low) | (value > parameter.high)
                misfits.append((count >= start) & (count < end) & outside)
        wrong = (
            damaged
            | Cat(misfits).any()
            | (is_last != (count == self._interface.parameter_count - 1))
        )
        with m.If(taken):
            m.d.sync += count.eq(Mux(is_last, 0, count + 1))
            m.d.sync += [damaged.eq(wrong & ~is_last), self.loaded.eq(is_last & ~wrong)]
        return m


def places_in_the_load(own: Sequence[Parameter], interface: Interface) -> list[range]:
    """A pipeline numbers the words of only those parameters that it reads."""
    sizes = [prod(parameter.shape) for parameter in interface.parameters]
    spans = map(range, accumulate(sizes, initial=0), accumulate(sizes))
    return list(map(dict(zip(interface.parameters, spans, strict=True)).__getitem__, own))


class LoadedWords:
    """What one pipeline sees of a load."""

    def __init__(self, parameters: Parameters | None, places: Sequence[range]) -> None:
        self._parameters, self._spans = parameters, places
        self._places = [place for span in places for place in span]
        self._writes: dict[tuple[int, int], Write] = {}

    def word(self, place: int) -> Value:
        assert self._parameters
        return self._parameters.registers[self._places[place]]

    def writes(self, m: Module, first: int, last: int) -> Write:
        """Of these places, a clock after the load has each."""
        assert self._parameters
        if (first, last) not in self._writes:
            taken, count, word = self._parameters.write
            enable = Signal(name="loads")
            address = Signal(range(last + 1), reset_less=True)
            data = Signal.like(word)
            m.d.sync += [enable.eq(0), data.eq(word)]
            for span, start in zip(self._spans, accumulate(map(len, self._spans), initial=0)):  # noqa: B905
                if own := span[max(0, first - start) : max(0, last + 1 - start)]:
                    with m.If((count >= own.start) & (count < own.stop)):
                        m.d.sync += [enable.eq(taken), address.eq(count + (start - span.start))]
            self._writes[first, last] = Write(enable, address, data)
        return self._writes[first, last]
