"""The rules of the stream shell as a monitor circuit, and their proof by ABC's `pdr`."""

import re

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.verilog import convert
from raspwire.sim.prove.yosys import run_yosys

RULES = ("invented", "not held", "out of order", "stuck", "overfull")


class Monitor(wiring.Component):
    """Every input is free on every clock, and so is the reset. Bit k of `broken` is rules[k].

    The pipeline must give each token back: in every bit of its result or, if it looks ahead, beside
    the next one.

    `watch` picks one beat, whose result must come out after exactly as many others as were inside.
    If the core emits, only a last beat counts, and with `emit="some"` one whose token is 1.
    """

    def __init__(self, shell, design, rules):
        self.shell, self.design, self.rules = shell, design, rules
        beat = len(shell.i.payload.as_value())
        inputs = {"beat": In(beat), "valid": In(1), "ready": In(1), "watch": In(1)}
        super().__init__(inputs | {"broken": Out(len(rules))})

    def elaborate(self, platform):
        m = Module()
        m.submodules.shell = self.shell
        i, o, interface = self.shell.i, self.shell.o, self.design.interface
        looks_ahead = self.design.netlist.streams.gapless
        m.d.comb += [i.payload.eq(self.beat), i.valid.eq(self.valid), o.ready.eq(self.ready)]
        enters, leaves = i.valid & i.ready, o.valid & o.ready
        is_last = i.payload.last if interface.shape.is_serial else 1

        is_kept = i.payload.data != 0 if interface.emit == "some" else interface.emit is None
        arrives, enters = enters, enters & (is_last | is_kept)
        inside, before = (Signal(range(interface.capacity + 2)) for _ in range(2))
        m.d.sync += inside.eq(inside + enters - leaves)
        watching, awaits_next, last = Signal(), Signal(), Signal()
        token, following = (Signal(interface.input_width) for _ in range(2))
        with m.If(~watching & enters & self.watch):
            m.d.sync += [watching.eq(1), before.eq(inside - leaves), token.eq(i.payload.data)]
            m.d.sync += [last.eq(is_last), awaits_next.eq(is_last == 0), following.eq(0)]
        with m.Elif(watching):
            m.d.sync += [before.eq(before - leaves), watching.eq(~(leaves & (before == 0)))]
            with m.If(awaits_next & arrives):
                m.d.sync += [following.eq(i.payload.data), awaits_next.eq(0)]
        copies = Cat(bit.replicate(interface.result.width) for bit in token)
        result = Cat(token, following) if looks_ahead else copies
        is_wrong = (o.payload.data != result) | (o.payload.last != last)
        if interface.emit == "some":
            is_wrong |= o.payload.keep != token

        was_stalled, shown = Signal(), Signal.like(o.payload)
        m.d.sync += [was_stalled.eq(o.valid & ~o.ready), shown.eq(o.payload)]

        # Only a pipeline that looks ahead may keep results back, while a frame is half sent.
        mid_frame, waited = Signal(), Signal(range(interface.latency + 4 * interface.hardware.fold))
        with m.If(arrives):
            m.d.sync += mid_frame.eq(is_last == 0)
        owes = (i.valid & (is_last | is_kept)) | ((inside != 0) & ~(mid_frame & looks_ahead))
        m.d.sync += waited.eq(Mux(owes & ~o.valid, waited + 1, 0))

        broken = {
            "invented": o.valid & (inside == 0),
            "not held": was_stalled & ~(o.valid & (o.payload.as_value() == shown.as_value())),
            "out of order": o.valid & watching & (before == 0) & is_wrong,
            "stuck": waited == interface.latency + 4 * interface.hardware.fold - 1,
            "overfull": inside > interface.capacity,
        }
        m.d.comb += self.broken.eq(Cat(broken[rule] for rule in self.rules))
        return m


def broken_rule(shell, design, rules):
    """One of `rules` for which there is a counterexample, or None if all hold for ever."""
    files = {
        "monitor.v": convert(Monitor(shell, design, rules), "monitor"),
        # Yosys offers ABC as a pass over a design, which has to be handed back at the end.
        "pdr.abc": "&get -n; read_aiger monitor.aig; pdr; write_status pdr.log; &put",
    }
    script = [
        "read_verilog monitor.v",
        "synth -flatten -noabc -top monitor",
        "dffunmap",
        "setundef -undriven -anyseq",
        "aigmap",
        "opt_clean",
        "write_aiger -zinit monitor.aig",
        "scratchpad -unset abc.dff",
        "abc -script pdr.abc",
    ]
    log = run_yosys(files, script, seconds=1800)["pdr.log"]
    if found := re.search(r"snl_SAT \d+ \S+ (\d+)", log):
        return rules[int(found[1])]
    assert log.startswith("snl_UNSAT"), log
    return None
