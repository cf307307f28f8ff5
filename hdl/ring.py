"""The controller that sends frames through one pipeline again and again."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from raspwire.compiler.feedback.ring import Ring
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.shell import Shell, anywhere, columns, stream_ports
from raspwire.hdl.stream import BareQueue


class RingCore(wiring.Component):
    """Each frame has a ticket, which says how far it has got. On its last pass it goes on to the
    finishing pipeline; on any other it is queued whole, and comes before new frames.

    Whole frames are queued because the body may stand still during a gap inside a frame, and so
    must never wait for its own output. A queue takes two clocks, and no pipeline takes fewer, so a
    tag that is queued beside a pipeline is there when its beat comes out.
    """

    i: Any
    o: Any

    def __init__(
        self, plan: Ring, interface: Interface, start: Shell, body: Shell, finish: Shell
    ) -> None:
        self._plan, self._start, self._body, self._finish = plan, start, body, finish
        halting = int(plan.loop.can_halt)
        self._ticket = data.StructLayout(
            {
                "passes": range(plan.loop.times),
                "failed": 1,
                "is_cut": 1,  # a piece of a frame that is too long, and not its last
                "is_done": halting,
                "at_limit": halting,
                "number": plan.number_bits,
            }
        )
        super().__init__(stream_ports(interface))

    def elaborate(self, platform: object) -> Module:
        m, plan = Module(), self._plan
        m.submodules.start = self._start
        m.submodules.body = self._body
        m.submodules.finish = self._finish
        wiring.connect(m, wiring.flipped(self.i), self._start.i)
        tag = data.StructLayout({"ticket": self._ticket, "leaves": 1})
        tags = BareQueue(m, "tags", tag, plan.queues["tags"])
        beat = data.StructLayout(
            self._finish.i.payload.shape().members | {"data": plan.stored_bits}
        )
        beats = BareQueue(m, "beats", beat, plan.queues["beats"])
        tickets = BareQueue(m, "tickets", self._ticket, plan.queues["tickets"])
        self._feed(m, tags, beats, tickets)
        self._deliver(m, self._sort(m, tags, beats, tickets))
        return m

    def _stored(self, state: Value) -> Value:
        parts, at = [], 0
        for width, constant in self._plan.fields * self._plan.body.lanes:
            if constant is None:
                parts.append(state[at : at + width])
            at += width
        return Cat(parts)

    def _restored(self, stored: Value) -> Value:
        parts, at = [], 0
        for width, constant in self._plan.fields * self._plan.body.lanes:
            if constant is None:
                parts.append(stored[at : at + width])
                at += width
            else:
                parts.append(Const(constant % (1 << width), width))
        return Cat(parts)

    def _admit(self, m: Module) -> tuple[Any, Any]:
        """The beat and the ticket of a new frame. One that is too long has been flagged, and is
        cut into pieces that fit the queue."""
        plan, source = self._plan, self._start.o
        beat = Signal.like(self._finish.i.payload)
        ticket = Signal(self._ticket)
        state, is_foreign = columns(source.payload, plan.start)
        position = Signal(range(plan.frame_beats))
        number = Signal.like(ticket.number)
        m.d.comb += [
            beat.data.eq(state),
            beat.last.eq(source.payload.last | (position == plan.frame_beats - 1)),
            ticket.failed.eq(
                source.payload.user | anywhere(is_foreign, source.payload, plan.start)
            ),
            ticket.is_cut.eq(~source.payload.last),
            ticket.number.eq(number),
        ]
        if plan.start.has_keep:
            m.d.comb += beat.keep.eq(source.payload.keep)
        with m.If(source.valid & source.ready):
            m.d.sync += position.eq(Mux(beat.last, 0, position + 1))
            m.d.sync += number.eq(number + beat.last)
        return beat, ticket

    def _feed(self, m: Module, tags: BareQueue, beats: BareQueue, tickets: BareQueue) -> None:
        plan, source, sink = self._plan, self._start.o, self._body.i
        new_beat, new_ticket = self._admit(m)
        again = Signal()
        mid_frame = Signal()
        moves = Signal()
        beat = Signal.like(new_beat)
        ticket = tags.tail.ticket
        width = len(beat.data) // plan.body.lanes
        lanes = (beat.data.word_select(lane, width) for lane in range(plan.body.lanes))
        m.d.comb += [
            beat.data.eq(Mux(again, self._restored(beats.head.data), new_beat.data)),
            beat.last.eq(Mux(again, beats.head.last, new_beat.last)),
            ticket.eq(Mux(again, tickets.head, new_ticket)),
            sink.payload.data.eq(Cat(Cat(state, ticket.is_done) for state in lanes)),
            sink.payload.last.eq(beat.last),
            sink.valid.eq(again | source.valid),
            source.ready.eq(~again & sink.ready),
            moves.eq(sink.valid & sink.ready),
            tags.push.eq(moves),
            beats.pop.eq(again & sink.ready),
            tickets.pop.eq(beats.pop & beats.head.last),
        ]
        if plan.body.has_keep:
            m.d.comb += sink.payload.keep.eq(Mux(again, beats.head.keep, new_beat.keep))

        if plan.loop.can_halt:
            oldest = Signal.like(ticket.number)
            m.d.comb += tags.tail.leaves.eq(ticket.is_done & (ticket.number == oldest))
            m.d.sync += oldest.eq(oldest + (moves & beat.last & tags.tail.leaves))
        else:
            m.d.comb += tags.tail.leaves.eq(ticket.passes == plan.loop.times - 1)

        waiting = Signal(range(plan.most_queued + 1))
        chooses = Signal()
        m.d.comb += chooses.eq(Mux(moves, beat.last, ~mid_frame & ~again))
        m.d.sync += waiting.eq(waiting + tickets.push - (chooses & waiting.any()))
        with m.If(chooses):
            m.d.sync += again.eq(waiting.any())
        with m.If(moves):
            m.d.sync += mid_frame.eq(~beat.last)

    def _sort(self, m: Module, tags: BareQueue, beats: BareQueue, tickets: BareQueue) -> Any:
        """Routes what the body gives. The new ticket that it returns holds at the last beat."""
        plan, source, sink = self._plan, self._body.o, self._finish.i
        old, leaves, new = tags.head.ticket, tags.head.leaves, tickets.tail
        result, is_foreign, halts = columns(source.payload, plan.body)
        state = Signal(len(result))  # Amaranth would copy the expression for each slice.
        m.d.comb += state.eq(result)
        m.d.comb += [
            source.ready.eq(~leaves | sink.ready),
            sink.valid.eq(source.valid & leaves),
            tags.pop.eq(source.valid & source.ready),
            beats.push.eq(source.valid & ~leaves),
            tickets.push.eq(beats.push & source.payload.last),
            beats.tail.data.eq(self._stored(state)),
            beats.tail.last.eq(source.payload.last),
            sink.payload.data.eq(state),
            sink.payload.last.eq(source.payload.last & ~old.is_cut),
        ]
        if plan.body.has_keep:
            m.d.comb += [to.keep.eq(source.payload.keep) for to in (beats.tail, sink.payload)]

        def so_far(bit: Value) -> Value:
            earlier = Signal()
            now = Signal()
            m.d.comb += now.eq(earlier | bit)
            with m.If(tags.pop):
                m.d.sync += earlier.eq(now & ~source.payload.last)
            return now

        fails = source.payload.user | anywhere(is_foreign, source.payload, plan.body)
        failed = so_far(old.failed | (fails & ~old.is_done.any()))
        m.d.comb += [new.eq(old), new.passes.eq(old.passes + 1), new.failed.eq(failed)]
        if plan.loop.can_halt:
            runs_on = so_far(anywhere(~halts, source.payload, plan.body))
            is_final = old.passes == plan.loop.times - 1
            with m.If(~old.is_done):
                m.d.comb += new.is_done.eq(failed | ~runs_on | is_final)
                m.d.comb += new.at_limit.eq(runs_on)
        return new

    def _deliver(self, m: Module, ticket: Any) -> None:
        finish = self._finish
        layout = data.StructLayout({"failed": 1, "at_limit": len(ticket.at_limit)})
        flags = BareQueue(m, "flags", layout, self._plan.queues["flags"])
        failed = flags.head.failed | finish.o.payload.user
        m.d.comb += [
            flags.tail.eq(Cat(ticket.failed, ticket.at_limit)),
            flags.push.eq(finish.i.valid & finish.i.ready),
            flags.pop.eq(self.o.valid & self.o.ready),
            self.o.valid.eq(finish.o.valid),
            finish.o.ready.eq(self.o.ready),
            self.o.payload.data.eq(finish.o.payload.data),
            self.o.payload.last.eq(finish.o.payload.last),
            self.o.payload.user.eq(Cat(failed, flags.head.at_limit & ~failed)),
        ]
        if self._plan.finish.has_keep:
            m.d.comb += self.o.payload.keep.eq(finish.o.payload.keep)
