"""The timing and size of a looping core. `raspwire.hdl.ring` builds it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from raspwire.compiler.graph.encoding import field_widths
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Loop, Program
from raspwire.compiler.graph.record import Record, fields_of
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.ir.words import Module
from raspwire.compiler.target.chips import Target
from raspwire.compiler.target.storage import Area, Style, cheapest_ram, ram_area

_QUEUE_LATENCY = 2
_BEATS_IN_HANDSHAKES = 4
"""The input register, the two output registers, and one clock to change sources."""


def body_of(loop: Loop) -> Program:
    """Frames leave in order, so one that has halted may have to go round until older ones have.
    One more element of the token tells the layer to pass such a frame on unchanged."""
    layer = loop.layer
    if not loop.can_halt:
        return layer
    fields = fields_of(layer.problem.vocabulary)
    *old, is_done = (Node(Op.TOKEN, attr=at) for at in range(len(fields) + 1))
    state, halts = layer.output.args
    kept = (Node(Op.IF, is_done, *both) for both in zip(old, state.args, strict=True))
    problem = replace(layer.problem, vocabulary=Record.of([*fields, Vocabulary(range(2))]))
    return replace(layer, output=Node(Op.PACK, Node(Op.PACK, *kept), halts), problem=problem)


class Field(NamedTuple):
    width: int
    constant: int | None


def state_fields(body: Module, loop: Loop) -> tuple[Field, ...]:
    widths = field_widths(loop.layer.problem.vocabulary.encoding)
    pairs = zip(widths, body.fields, strict=False)
    return tuple(Field(width, word.low if word.is_const else None) for width, word in pairs)


class QueueSize(NamedTuple):
    words: int
    """A power of two."""
    style: Style
    area: Area


@dataclass(frozen=True)
class Ring:
    loop: Loop
    start: Interface
    """Its result is (the state, whether that is foreign)."""
    body: Interface
    """Its result is (the next state, whether that is foreign, whether it halts)."""
    finish: Interface
    is_gapless: bool
    """Whether the body stands still during a gap inside a frame."""
    fields: tuple[Field, ...]
    """Of the state, as the body gives it."""
    target: Target

    @property
    def stored_bits(self) -> int:
        """Of a beat's state. The synthesiser would keep constants in the RAM too."""
        return self.body.lanes * sum(f.width for f in self.fields if f.constant is None)

    @property
    def frame_beats(self) -> int:
        return self.body.shape.beats(self.body.problem.max_len)

    @property
    def most_queued(self) -> int:
        """A frame is let in only while no whole frame is queued. The body gives a beat for each
        that it takes, and can also empty itself into the queue if it moves during a gap."""
        unmatched = _BEATS_IN_HANDSHAKES if self.is_gapless else self.body.capacity
        return 2 * self.frame_beats + unmatched + _QUEUE_LATENCY

    @property
    def capacity(self) -> int:
        pipelines = self.start, self.body, self.finish
        return self.most_queued + sum(pipeline.capacity for pipeline in pipelines)

    @property
    def number_bits(self) -> int:
        """Enough to tell apart the frames that are going round, if they can overtake."""
        return self.loop.can_halt * (self.most_queued + self.body.capacity).bit_length()

    @cached_property
    def queues(self) -> dict[str, QueueSize]:
        ticket = self.loop.times.bit_length() + 2 + 2 * self.loop.can_halt + self.number_bits
        return {
            "beats": self._queue(self.most_queued, self.stored_bits + self.body.lanes),
            "tickets": self._queue(self.most_queued, ticket),
            "tags": self._queue(self.body.capacity, ticket + 1),
            "flags": self._queue(self.finish.capacity, 2),
        }

    def _queue(self, entries: int, width: int) -> QueueSize:
        target, bits = self.target, (entries - 1).bit_length()
        style = cheapest_ram(1 << bits, width, target)
        pointers = Area(3 * bits + 4, 3 * bits)
        return QueueSize(1 << bits, style, ram_area(1 << bits, width, style, target) + pointers)

    @property
    def area(self) -> Area:
        """Of the controller and its queues."""
        counters = 3 * self.number_bits + self.most_queued.bit_length() + 12
        logic = Area(self.stored_bits + 3 * counters, counters)
        return sum((queue.area for queue in self.queues.values()), logic)

    def described(self, ports: Interface) -> Interface:
        """`ports`, with all that looping decides."""
        passes, fold = self.loop.times + self.loop.can_halt, ports.shape.clocks
        queued = (self.frame_beats - 1) * fold + _QUEUE_LATENCY
        legs = self.start.latency, self.body.latency, self.body.latency + queued
        start, last_lap, lap = map(ports.in_whole_steps, legs)
        return replace(
            ports,
            result=self.finish.result,
            latency=start + (passes - 1) * lap + last_lap + self.finish.latency,
            max_passes=passes,
            can_halt=self.loop.can_halt,
        )
