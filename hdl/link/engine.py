"""The link protocol, whatever carries its packets.

    i -> screen -> requests -> dispatcher -> core -> serialiser -> collector -> o
                                 |    |                             ^  ^  ^
                                 |    +--- frame marks -------------+  |  description
                                 +-------- reply headers --------------+

The dispatcher decides what each request does, and the collector puts its reply together. Each part
can move a byte a clock, so the queues between them alone set the engine's speed and size.

Behind an endless core a journal takes the marks instead, and ends each reply with a closing word.
"""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.interface.ports import USER_ERROR
from raspwire.hdl.link.description import Description
from raspwire.hdl.link.format import (
    PIECES_KEPT,
    REPLY,
    STAMP_BYTES,
    STATUS_MORE,
    Capacity,
    Kind,
    WireFormat,
)
from raspwire.hdl.link.journal import Journal
from raspwire.hdl.link.screen import REQUEST_BYTE, Ends, Screen
from raspwire.hdl.link.socket import core_signature, result_stream
from raspwire.hdl.stream import (
    DeepQueue,
    PacketQueue,
    Queue,
    Slot,
    Tally,
    chain,
    delayed,
    one_hot,
    tentative,
    words,
)

_HEADER_BYTE = data.StructLayout({"data": 8, "last": 1, "results": 1, "describe": 1, "clear": 1})
"""Of a reply. The header's final byte says what follows it: `last` is for nothing."""

_MARKS = stream.Signature(1)
"""A word for each frame that has gone to the core, which says whether it is its request's last."""

# A block RAM of each, which keeps a core busy if its latency is under 4,000 clocks.
_HEADERS_IN_FLIGHT = 1024
_FRAMES_IN_FLIGHT = 16384


class Engine(wiring.Component):
    """Answers the requests at `i`, of which it stores `buffer_bytes`, a power of two.

    If it `is_fast`, requests overlap in the core, and bytes may come and go on every clock.
    Otherwise it has the least logic, and they come at least two clocks apart. The first
    `address_bytes` of a request are the transport's, and come back in front of the reply.
    `drops` counts what the transport loses itself, which includes packets that are not `good`.
    `o.ready` should come from a register, and see `Description` for how long it may be low.
    """

    def __init__(
        self,
        wire: WireFormat,
        capacity: Capacity,
        buffer_bytes: int,
        *,
        is_fast: bool,
        address_bytes: int = 0,
    ) -> None:
        core = core_signature(wire.interface)
        super().__init__(
            {"i": In(tentative(8)), "o": Out(words(8)), "core": Out(core), "drops": In(2)}
        )
        self._wire, self._capacity, self._buffer_bytes = wire, capacity, buffer_bytes
        self._is_fast, self._address_bytes = is_fast, address_bytes

    def elaborate(self, platform: object) -> Module:
        m, wire, core = Module(), self._wire, wiring.flipped(self.core)
        m.submodules.dispatcher = dispatcher = _Dispatcher(wire, bool(self._address_bytes))
        m.submodules.collector = collector = _Collector()
        m.submodules.description = description = Description(wire.description(self._capacity))

        byte = self.o.payload.shape()
        if self._is_fast:
            headers = DeepQueue(_HEADER_BYTE, _HEADERS_IN_FLIGHT)
            results, result_bytes = {"results": Queue(core.o.payload.shape())}, Queue(byte)
        else:
            headers, results, result_bytes = Slot(_HEADER_BYTE), {}, Slot(byte)
        requests = PacketQueue(REQUEST_BYTE, self._buffer_bytes, is_fast=self._is_fast)

        screen, serialiser = Screen(wire, self._address_bytes), _Serialiser(wire)
        chain(m, wiring.flipped(self.i), dispatcher.i, screen=screen, requests=requests)
        chain(m, dispatcher.headers, collector.headers, headers=headers)
        counts: Value = collector.frames
        if wire.is_endless:
            results = {"journal": self._journal(m, dispatcher, collector)} | results
            counts &= ~delayed(m, collector.marks.payload)
        else:
            marks = DeepQueue(1, _FRAMES_IN_FLIGHT) if self._is_fast else Tally(self._buffer_bytes)
            chain(m, dispatcher.marks, collector.marks, marks=marks)
        chain(m, core.o, collector.results, **results, serialiser=serialiser, bytes=result_bytes)
        wiring.connect(m, dispatcher.tokens, core.i)
        if wire.interface.parameters:
            wiring.connect(m, dispatcher.parameters, core.c)
        wiring.connect(m, description.o, collector.description)
        wiring.connect(m, collector.o, wiring.flipped(self.o))
        m.d.comb += [
            # A CLEAR reaches the collector after every earlier result, so the core is then empty.
            core.clear.eq(collector.clear),
            dispatcher.cleared.eq(collector.clear),
            description.wanted.eq(collector.describing),
            description.frames.eq(counts),
            description.errors.eq(collector.errors),
        ]
        # The screen and the queue each take a clock over a packet's end.
        arrived_whole = delayed(m, self.i.good, 2)
        m.d.sync += description.drops.eq(self.drops + (requests.dropped & arrived_whole))
        return m

    def _journal(self, m: Module, dispatcher: "_Dispatcher", collector: "_Collector") -> Journal:
        journal = Journal(self._wire, self._capacity)
        wiring.connect(m, dispatcher.marks, journal.marks)
        m.d.comb += [
            journal.page.eq(dispatcher.page),
            journal.is_refused.eq(dispatcher.is_refused),
            # Of the status bytes that end a frame or a reply, only the closing one has this bit.
            collector.marks.payload.eq((collector.results.payload.data & STATUS_MORE).any()),
            collector.marks.valid.eq(1),
        ]
        return journal


class _Dispatcher(wiring.Component):
    """Turns each request's header into its reply's, and gives the body to the core or skips it."""

    def __init__(self, wire: WireFormat, has_address: bool) -> None:
        ports = {
            "i": In(stream.Signature(REQUEST_BYTE)),
            "headers": Out(stream.Signature(_HEADER_BYTE)),
            "marks": Out(_MARKS),
            "tokens": Out(words(wire.interface.problem.vocabulary.encoding.width)),
            "parameters": Out(words(wire.interface.parameter_width)),
            "cleared": In(1),
            # Of the last piece, from the end of its header.
            "page": Out(range(PIECES_KEPT)),
            "is_refused": Out(1),
        }
        super().__init__(ports)
        self._wire, self._has_address = wire, has_address
        self._is_half_loaded = Signal(name="is_half_loaded")
        self._leaves_open = Signal(name="leaves_open")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        in_header, running, loading = Signal(init=1), Signal(), Signal()
        skipping, clearing, marking = Signal(), Signal(), self.marks.valid
        decides, runs, loads, clears = self._header(m, in_header)
        feeds = self._words(m, running, loading)
        m.d.comb += self.i.ready.eq(in_header & self.headers.ready | feeds | skipping)

        ends_frame = self.i.valid & (self.i.payload.ends >= Ends.FRAME)
        ends_request = self.i.valid & (self.i.payload.ends == Ends.REQUEST)
        with m.If(~marking):
            m.d.sync += self.marks.payload.eq(ends_request)
        one_hot(
            m,
            # A core may withhold results while a frame is half sent, so the wait for room for a
            # mark comes between frames. It takes the clock that the frame's length had on the wire.
            (in_header, decides & runs, running),
            (running, ends_frame & self.tokens.ready, marking),
            (marking, self.marks.ready & ~self.marks.payload, running),
            (marking, self.marks.ready & self.marks.payload, in_header),
            (in_header, decides & loads, loading),
            (loading, ends_request & self.parameters.ready, in_header),
            (in_header, decides & clears, clearing),
            (clearing, self.cleared, in_header),
            (in_header, decides & ~ends_request & ~runs & ~loads, skipping),
        )
        if self._wire.is_endless:  # A refused piece has a mark too, at which the journal answers.
            one_hot(m, (skipping, ends_request & self.is_refused, marking))
            ends_request &= ~self.is_refused
        one_hot(m, (skipping, ends_request, in_header))
        return m

    def _header(self, m: Module, in_header: Value) -> tuple[Value, Value, Value, Value]:
        """Each byte gives the same byte of the reply. Returns whether the final one goes in this
        clock, and whether the request is then to run, to load or to clear."""
        byte, header = self.i.payload.data, self.headers.payload
        field = Signal(3 + self._has_address, init=1)
        *_, in_kind, in_stamp, in_tag = field
        copies = self.headers.valid & self.headers.ready
        ends_field = self.i.payload.ends >= Ends.FIELD
        with m.If(copies & ends_field):
            m.d.sync += field.eq(field.rotate_left(1))

        kind = Signal(range(max(self._wire.kinds) + 1), reset_less=True)
        own, stamp_matches = Signal(8), Signal(reset_less=True)
        with m.If(in_kind):
            m.d.sync += [kind.eq(byte), stamp_matches.eq(1)]
        with m.If(in_stamp & self.i.valid & (byte != own)):
            m.d.sync += stamp_matches.eq(0)
        # These settle while the stamp goes by, and `runs` while the tag does.
        describes, clears = delayed(m, kind == Kind.INFO), delayed(m, kind == Kind.CLEAR)
        loads = delayed(m, (kind == Kind.LOAD) | (kind == Kind.LOAD_LAST)) & stamp_matches
        ends_header, renames = in_tag & ends_field, clears | loads
        if self._wire.is_endless:
            has_results = delayed(m, kind >= Kind.PIECE)
            runs = has_results & stamp_matches
            renames |= runs
            with m.If(in_tag):
                m.d.sync += self._leaves_open.eq(kind == Kind.PIECE)
                m.d.sync += self.is_refused.eq(has_results & ~stamp_matches)
            self._turn_page(m, copies, in_stamp)
        else:
            runs = delayed(m, (kind == Kind.RUN) & stamp_matches & ~self._is_half_loaded)
            has_results = runs

        restamps = copies & in_tag & renames
        with m.If(restamps):
            m.d.sync += self._is_half_loaded.eq(kind == Kind.LOAD)
        m.d.comb += [
            own.eq(self._stamp(m, copies & in_stamp, restamps)),
            self.headers.valid.eq(in_header & self.i.valid),
            header.data.eq(Mux(in_stamp, own, byte | Mux(in_kind, REPLY, 0))),
            header.last.eq(ends_header & ~has_results & ~describes),
            header.results.eq(ends_header & has_results),
            header.describe.eq(ends_header & describes),
            header.clear.eq(ends_header & clears),
        ]
        return copies & ends_header, runs, loads, clears

    def _turn_page(self, m: Module, copies: Value, in_stamp: Value) -> None:
        """The page is the low bits of the tag, whose first byte is the last to follow the stamp."""
        follows_stamp = Signal()
        with m.If(copies):
            m.d.sync += follows_stamp.eq(in_stamp)
        with m.If(follows_stamp):
            m.d.sync += self.page.eq(self.i.payload.data)

    def _stamp(self, m: Module, turns: Value, replaces: Value) -> Value:
        """A byte of the board's stamp. The next comes as it `turns`, or the tag `replaces` it."""
        stamp = Const(self._wire.first_stamp, 8 * STAMP_BYTES)
        if Kind.CLEAR not in self._wire.kinds:
            index = Signal(range(STAMP_BYTES))
            m.d.sync += index.eq(index + turns)
            return stamp.word_select(index, 8)
        stamp = Signal(len(stamp), init=stamp.value)
        with m.If(turns | replaces):
            m.d.sync += stamp.eq(Cat(stamp[8:], Mux(turns, stamp[:8], self.i.payload.data)))
        return stamp[:8]

    def _words(self, m: Module, running: Value, loading: Value) -> Value:
        """Joins bytes into tokens or parameters, low byte first. Returns whether one is taken."""
        wire, ends = self._wire, self.i.payload.ends
        # The byte that ends a word waits at `i` for the core, and the others wait here.
        earlier = Signal(8 * (max(wire.token_bytes, wire.parameter_bytes) - 1), reset_less=True)
        word = Cat(earlier, self.i.payload.data)
        with m.If(self.i.valid & (ends == Ends.NOTHING)):
            m.d.sync += earlier.eq(word[8:])

        def feed(port: stream.Interface, turn: Value, size: int, last: Value) -> Value:
            is_whole = (ends >= Ends.FIELD) | (size == 1)
            m.d.comb += [
                port.valid.eq(turn & self.i.valid & is_whole),
                port.payload.data.eq(word[-8 * size :]),
                port.payload.last.eq(last),
            ]
            return turn & (port.ready | ~is_whole)

        ends_frame = ends >= Ends.FRAME
        if wire.is_endless:
            ends_frame = Mux(self._leaves_open, ends == Ends.FRAME, ends_frame)
        takes_token = feed(self.tokens, running, wire.token_bytes, ends_frame)
        ends_load = (ends == Ends.REQUEST) & ~self._is_half_loaded
        return takes_token | feed(self.parameters, loading, wire.parameter_bytes, ends_load)


class _Serialiser(wiring.Component):
    """Cuts results into bytes and adds status bytes. The one that closes a frame is `last`."""

    def __init__(self, wire: WireFormat) -> None:
        super().__init__({"i": In(result_stream(wire.interface)), "o": Out(words(8))})
        self._wire = wire

    def elaborate(self, platform: object) -> Module:
        m = Module()
        result, size = self.i.payload, self._wire.result_bytes
        status = Mux(result.last, result.user, STATUS_MORE)
        padded = Cat(result.data, Const(0, 8 * size - len(result.data)), status)
        index = Signal(range(size + 1))
        has_status = result.last | self._wire.has_status_each
        is_final = (index == size) | (index == size - 1) & ~has_status
        m.d.comb += [
            self.o.valid.eq(self.i.valid),
            self.o.payload.data.eq(padded.word_select(index, 8)),
            self.o.payload.last.eq(result.last & (index == size)),
            self.i.ready.eq(self.o.ready & is_final),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += index.eq(Mux(is_final, 0, index + 1))
        return m


class _Collector(wiring.Component):
    """Follows each header with what it asks for. `frames`, `errors` and `clear` are pulses."""

    def __init__(self) -> None:
        ports = {
            "headers": In(stream.Signature(_HEADER_BYTE)),
            "marks": In(_MARKS),
            "results": In(words(8)),
            "description": In(words(8)),
            "o": Out(words(8)),
        }
        super().__init__(ports | dict.fromkeys(("describing", "frames", "errors", "clear"), Out(1)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        header, result, text = self.headers.payload, self.results.payload, self.description.payload
        in_header, in_results, describing = Signal(init=1), Signal(), self.describing

        # Only the byte that closes a frame waits for its mark, which follows the last token.
        may_pass = in_results & (~result.last | self.marks.valid)
        for source, turn in (
            (self.headers, in_header),
            (self.results, may_pass),
            (self.description, describing),
        ):
            m.d.comb += source.ready.eq(turn & self.o.ready)
            with m.If(turn & source.valid):
                m.d.comb += self.o.valid.eq(1)
        body = Mux(in_results, Cat(result.data, result.last & self.marks.payload), text)
        m.d.comb += [
            self.o.payload.eq(Mux(in_header, Cat(header.data, header.last), body)),
            self.marks.ready.eq(in_results & self.o.ready & self.results.valid & result.last),
        ]

        copies = self.headers.valid & self.headers.ready
        closes = self.marks.valid & self.marks.ready
        m.d.sync += [
            self.clear.eq(copies & header.clear),
            self.frames.eq(closes),
            self.errors.eq(closes & (result.data & USER_ERROR).any()),
        ]
        one_hot(
            m,
            (in_header, copies & header.results, in_results),
            (in_results, closes & self.marks.payload, in_header),
            (in_header, copies & header.describe, describing),
            (describing, self.description.valid & self.o.ready & text.last, in_header),
        )
        return m
