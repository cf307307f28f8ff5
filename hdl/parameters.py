"""The registers that hold parameters, and the check that a load is whole and in range."""

from itertools import accumulate
from math import prod
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.interface.ports import Interface


def load_port(interface: Interface) -> wiring.Member:
    return In(stream.Signature(data.StructLayout({"data": interface.parameter_width, "last": 1})))


class Parameters(wiring.Component):
    """Takes a word whenever `allowed`. `loaded` settles one clock after the last word."""

    c: Any
    allowed: Signal
    loaded: Signal

    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self.words = [
            Signal(interface.parameter_width, reset_less=True, name=f"parameter_{at}")
            for at in range(interface.parameter_count)
        ]
        super().__init__({"c": load_port(interface), "allowed": In(1), "loaded": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat = Signal.like(self.c.payload, reset_less=True)
        taken = Signal()
        m.d.comb += self.c.ready.eq(self.allowed)
        m.d.sync += [beat.eq(self.c.payload), taken.eq(self.c.valid & self.allowed)]
        for word, following in zip(self.words, [*self.words[1:], beat.data], strict=True):
            m.d.sync += word.eq(Mux(taken, following, word))

        count = Signal(range(len(self.words)))
        damaged = Signal()
        parameters, width = self._interface.parameters, self._interface.parameter_width
        starts = list(accumulate((prod(p.shape) for p in parameters), initial=0))
        misfits = []
        for parameter, start, end in zip(parameters, starts, starts[1:], strict=False):
            value = beat.data.as_signed() if parameter.low < 0 else beat.data
            if parameter.high - parameter.low + 1 < 1 << width:
                outside = (value < parameter.low) | (value > parameter.high)
                misfits.append((count >= start) & (count < end) & outside)
        wrong = damaged | Cat(misfits).any() | (beat.last != (count == len(self.words) - 1))
        with m.If(taken):
            m.d.sync += count.eq(Mux(beat.last, 0, count + 1))
            m.d.sync += [damaged.eq(wrong & ~beat.last), self.loaded.eq(beat.last & ~wrong)]
        return m
