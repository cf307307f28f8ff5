"""The kit of stream parts: queues of every size, and the pieces that join pipelines.

A queue takes words at `i` and gives them at `o`. Its `i.ready`, `o.valid` and `o.payload` come
from registers, so no path runs through it and one kind can stand in for another.

    part          holds                             in          a word every
    Slot          one word                          registers   two clocks
    Queue         16 words or more                  LUT RAM     clock
    DeepQueue     thousands of words                block RAM   clock
    PacketQueue   packets that turned out good      block RAM   clock, or two in less logic
    Tally         zeros, and then a one             a counter   three clocks
    BareQueue     what its user knows that it does  any RAM     clock
"""

from amaranth.hdl import Cat, Module, Mux, Shape, ShapeLike, Signal, Value, ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from raspwire.compiler.feedback.ring import QueueSize
from raspwire.compiler.target.storage import Style
from raspwire.hdl.memories import Write, ram

SLACK = 16
"""How far from full a queue stops its writer: more words than can then be on their way."""

_BLOCK_BITS = 16384


def words(width: int) -> stream.Signature:
    return stream.Signature(data.StructLayout({"data": width, "last": 1}))


def tentative(shape: ShapeLike) -> wiring.Signature:
    """Packets off a wire, which cannot wait: the words of one, and then on a later clock its `end`,
    where it may turn out not `good`. The clock after an `end` has no word."""
    return wiring.Signature({"payload": Out(shape), "valid": Out(1), "end": Out(1), "good": Out(1)})


def delayed(m: Module, value: ValueLike, clocks: int = 1, domain: str = "sync") -> Value:
    """`value` as it was `clocks` clocks ago."""
    result = Value.cast(value)
    for _ in range(clocks):
        register = Signal(result.shape(), reset_less=True)
        m.d[domain] += register.eq(result)
        result = register
    return result


def chain(m: Module, source: object, sink: object, **parts: wiring.Component) -> None:
    """Adds the parts to `m`, and leads the stream from `source` through each in turn."""
    for name, part in parts.items():
        m.submodules[name] = part
        wiring.connect(m, source, part.i)
        source = part.o
    wiring.connect(m, source, sink)


def one_hot(m: Module, *moves: tuple[Signal, Value, Signal]) -> None:
    """A state machine of (from, when, to), with a register for each state: `m.FSM` would put a
    decoder in every handshake. Two moves from one state must exclude each other."""
    for source, when, target in moves:
        with m.If(source & when):
            m.d.sync += [source.eq(0), target.eq(1)]


def _through(shape: ShapeLike) -> dict[str, wiring.Member]:
    return {"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))}


class Slot(wiring.Component):
    def __init__(self, shape: ShapeLike) -> None:
        super().__init__(_through(shape))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += [self.i.ready.eq(~self.o.valid), self.o.payload.eq(word)]
        m.d.sync += self.o.valid.eq(Mux(self.o.valid, ~self.o.ready, self.i.valid))
        with m.If(self.i.ready):
            m.d.sync += word.eq(self.i.payload)
        return m


class Queue(wiring.Component):
    """`depth` is a power of two, and counts the SLACK."""

    def __init__(self, shape: ShapeLike, depth: int = 2 * SLACK) -> None:
        super().__init__(_through(shape))
        self._depth = depth

    def elaborate(self, platform: object) -> Module:
        m = Module()
        push = self.i.valid & self.i.ready
        m.d.comb += self.i.ready.eq(_in_luts(m, self._depth, push, self.i.payload, self.o))
        return m


class PacketQueue(wiring.Component):
    """Gives a packet only when all of it is in. One that is bad or does not fit is `dropped`, a
    clock after its end, and its words are free again three clocks later. `depth` is a power of two.

    If it `is_fast`, it keeps SLACK words free, and `headroom` more are sure to fit while `room`
    is high. Otherwise it fills to the last word, and words come at least two clocks apart.
    """

    def __init__(
        self, shape: ShapeLike, depth: int, *, is_fast: bool = True, headroom: int = 0
    ) -> None:
        output = stream.Signature(shape)
        super().__init__(
            {"i": In(tentative(shape)), "o": Out(output), "room": Out(1), "dropped": Out(1)}
        )
        self._depth, self._is_fast, self._headroom = depth, is_fast, headroom

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # One bit more than an address tells a full queue from an empty one.
        written = Signal(range(self._depth if self._is_fast else 2 * self._depth))
        kept = Signal.like(written)
        is_full, overflowed, accepted = Signal(), Signal(), Signal()
        write = Write(self.i.valid & ~is_full, written, Value.cast(self.i.payload))
        is_good = self.i.good & ~overflowed
        m.d.sync += [
            is_full.eq((self._fast if self._is_fast else self._small)(m, write, kept)),
            overflowed.eq(~self.i.end & (overflowed | self.i.valid & is_full)),
            accepted.eq(self.i.end & is_good),
            self.dropped.eq(self.i.end & ~is_good),
        ]
        with m.If(self.dropped):
            m.d.sync += written.eq(kept)
        with m.Elif(write.enable):
            m.d.sync += written.eq(written + 1)
        with m.If(accepted):
            m.d.sync += kept.eq(written)
        return m

    def _small(self, m: Module, write: Write, kept: Signal) -> Value:
        """Gives the words before `kept`, and returns whether the RAM is full."""
        read, slot = Signal.like(kept), Slot(self.o.payload.shape())
        m.submodules.slot = slot
        wiring.connect(m, slot.o, wiring.flipped(self.o))
        # The RAM and the comparison lag `read` by a clock, in which the slot is still taken.
        word = ram(m, self._depth, len(write.data), Style.BLOCK, write, read)
        m.d.comb += slot.i.payload.eq(delayed(m, word))
        m.d.sync += slot.i.valid.eq(read != kept)
        with m.If(slot.i.valid & slot.i.ready):
            m.d.sync += read.eq(read + 1)
        return write.address ^ read == self._depth

    def _fast(self, m: Module, write: Write, kept: Signal) -> Value:
        """The same, at a word a clock."""
        go = Signal()
        read, has_word = _follow(m, kept, go)
        stored = sliced_ram(m, self._depth, write, read)
        push = delayed(m, go & has_word, 2)
        m.d.sync += go.eq(_in_luts(m, 2 * SLACK, push, stored, self.o))
        level = delayed(m, (write.address - read)[: len(read)])
        m.d.sync += self.room.eq(level < self._depth - self._headroom - 2 * SLACK)
        return _is_nearly_full(level)


class DeepQueue(wiring.Component):
    """`depth` is a power of two."""

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        super().__init__(_through(shape))
        self._depth = depth

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.packets = packets = PacketQueue(self.i.payload.shape(), self._depth)
        wiring.connect(m, packets.o, wiring.flipped(self.o))
        # Where none is dropped, every word can be a packet and its own end.
        m.d.comb += [
            packets.i.payload.eq(self.i.payload),
            packets.i.valid.eq(self.i.valid & self.i.ready),
            packets.i.end.eq(1),
            packets.i.good.eq(1),
            self.i.ready.eq(packets.room),
        ]
        return m


class Tally(wiring.Component):
    """Its words are bits. After a one it takes no more until that has left, and its user gives it
    fewer than `depth` up to there."""

    def __init__(self, depth: int) -> None:
        super().__init__(_through(1))
        self._depth = depth

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count, has_one = Signal(range(self._depth)), Signal()
        pushed, popped = Signal(), Signal()
        pushes, pops = self.i.valid & self.i.ready, self.o.valid & self.o.ready
        m.d.comb += self.i.ready.eq(~has_one)
        m.d.sync += [
            pushed.eq(pushes),
            popped.eq(pops),
            has_one.eq(Mux(has_one, ~(pops & self.o.payload), pushes & self.i.payload)),
            self.o.valid.eq(count.any() & ~pops & ~popped),
            self.o.payload.eq(has_one & ~pushed & (count == 1)),
        ]
        with m.If(pushed != popped):
            m.d.sync += count.eq(count + Mux(pushed, 1, -1))
        return m


class BareQueue:
    """Has no handshakes, for users that know when it holds something and that it is never
    overfilled. What is pushed in one clock can be at the head two clocks later."""

    def __init__(self, m: Module, name: str, layout: data.Layout, size: QueueSize) -> None:
        self.tail = Signal(layout, name=f"{name}_tail")
        self.head = Signal(layout, name=f"{name}_head", reset_less=True)
        self.push, self.pop = Signal(name=f"{name}_push"), Signal(name=f"{name}_pop")
        free, first, second = (Signal(range(size.words), init=at) for at in (0, 0, 1))
        with m.If(self.push):
            m.d.sync += free.eq(free + 1)
        with m.If(self.pop):
            m.d.sync += [first.eq(second), second.eq(second + 1)]
        write = Write(self.push, free, self.tail.as_value())
        read_at = Mux(self.pop, second, first)
        m.d.sync += self.head.eq(ram(m, size.words, layout.size, size.style, write, read_at))


def sliced_ram(m: Module, depth: int, write: Write, address: Value) -> Value:
    """The word at `address`, two clocks later, for a register. An ECP5's block takes most of a
    clock to answer, so no logic may come between: each slice of the word has a block to itself,
    and needs no multiplexer."""
    enable, write_at, word, read_at = (delayed(m, value) for value in (*write, address))
    step = max(1, _BLOCK_BITS // depth)
    slices = (word[low : low + step] for low in range(0, len(word), step))
    stored = Cat(
        ram(m, depth, len(part), Style.BLOCK, Write(enable, write_at, part), read_at)
        for part in slices
    )
    return delayed(m, stored)


def _in_luts(m: Module, depth: int, push: Value, word: ValueLike, o: stream.Interface) -> Value:
    """Queues `word` for `o`. Returns a register that falls SLACK words before the RAM is full."""
    written, room = Signal(range(depth)), Signal()
    write = Write(delayed(m, push), written, delayed(m, word))
    advance = ~o.valid | o.ready
    read, has_word = _follow(m, written, advance)
    head = Signal(Shape.cast(o.payload.shape()), reset_less=True)
    stored = ram(m, depth, len(head), Style.LUT_RAM, write, read)
    m.d.comb += o.payload.eq(head)
    m.d.sync += room.eq(~_is_nearly_full((written - read)[: len(read)]))
    with m.If(write.enable):
        m.d.sync += written.eq(written + 1)
    with m.If(advance):
        m.d.sync += [head.eq(stored), o.valid.eq(has_word)]
    return room


def _is_nearly_full(level: Value) -> Value:
    return level[exact_log2(SLACK) :].all()


def _follow(m: Module, limit: Signal, go: Value) -> tuple[Value, Value]:
    """A pointer that steps towards `limit` on `go`, and whether it is short of it."""
    read, following = Signal.like(limit), Signal.like(limit, init=1)
    is_behind = Signal()
    with m.If(go & is_behind):
        m.d.sync += [read.eq(following), following.eq(following + 1)]
        m.d.sync += is_behind.eq(following != limit)
    with m.Else():
        m.d.sync += is_behind.eq(read != limit)
    return read, is_behind
