"""The controller that makes a causal pipeline generate."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring

from raspwire.compiler.feedback.decoder import Decoder
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.shell import Shell, columns, stream_ports


class DecoderCore(wiring.Component):
    """A prompt and its continuation are one frame of the step pipeline, with bubbles in it while
    each answer comes round. So the pipeline's own registers and RAMs keep the keys and values."""

    i: Any
    o: Any

    def __init__(self, plan: Decoder, interface: Interface, prompt: Shell, step: Shell) -> None:
        self._plan, self._prompt, self._step = plan, prompt, step
        super().__init__(stream_ports(interface))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.prompt = prompt = self._prompt
        m.submodules.step = step = self._step
        wiring.connect(m, wiring.flipped(self.i), prompt.i)
        given, is_bad = columns(prompt.o.payload, self._plan.prompt)
        token, is_foreign, stops, result = columns(step.o.payload, self._plan.step)

        generating = Signal()  # the whole prompt has gone in
        answering = Signal()  # and the results for all but its last token have been dropped
        prompt_failed = Signal()
        emitted = Signal(range(self._plan.generation.steps))
        at_limit = Signal()
        failed = Signal()
        ends = Signal()
        emits = Signal()
        m.d.sync += at_limit.eq(emitted == self._plan.generation.steps - 1)
        m.d.comb += [
            failed.eq(prompt_failed | step.o.payload.user | (is_foreign & ~stops & ~at_limit)),
            ends.eq(prompt_failed | step.o.payload.user | is_foreign | stops | at_limit),
            emits.eq(answering & step.o.valid & step.i.ready & ~self.o.valid),
        ]

        # The last answer is fed back too, only to close the frame: its result is dropped.
        m.d.comb += [
            step.i.valid.eq(Mux(generating, emits, prompt.o.valid)),
            step.i.payload.data.eq(Mux(generating, token, given)),
            step.i.payload.last.eq(generating & ends),
            step.o.ready.eq(~answering | (step.i.ready & ~self.o.valid)),
            prompt.o.ready.eq(~generating & step.i.ready),
        ]

        # An answer and its feedback cancel out, so neither is counted.
        pending = Signal(range(self._plan.step.capacity + 1))
        takes = Signal()
        drops = Signal()
        m.d.comb += takes.eq(prompt.o.valid & prompt.o.ready)
        m.d.comb += drops.eq(step.o.valid & ~answering)
        m.d.sync += pending.eq(pending + Cat(takes ^ drops, drops & ~takes).as_signed())
        with m.If(takes):
            m.d.sync += generating.eq(prompt.o.payload.last)
            m.d.sync += prompt_failed.eq(prompt_failed | prompt.o.payload.user | is_bad)
        with m.If(generating & ~answering):
            m.d.sync += answering.eq(Mux(step.o.valid, pending == 2, pending == 1))
        with m.If(emits):
            m.d.sync += emitted.eq(emitted + 1)
            with m.If(ends):
                m.d.sync += [generating.eq(0), answering.eq(0), prompt_failed.eq(0)]
        with m.If(~generating):
            m.d.sync += emitted.eq(0)

        held = Signal.like(self.o.payload, reset_less=True, name="held")
        with m.If(~self.o.valid):
            m.d.sync += [held.data.eq(result), held.last.eq(ends)]
            m.d.sync += held.user.eq(Cat(failed, at_limit & ~stops & ~failed))
        m.d.sync += self.o.valid.eq(emits | (self.o.valid & ~self.o.ready))
        m.d.comb += self.o.payload.eq(held)
        return m
