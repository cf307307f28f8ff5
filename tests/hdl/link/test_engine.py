"""The engine, both small and fast, at the level of packets, round a scripted core."""

import random
from dataclasses import replace
from functools import partial

import pytest
from amaranth.hdl import Cat
from amaranth.sim import Simulator

from raspwire.compiler.limits import ENDLESS
from raspwire.hdl.link.engine import Engine
from raspwire.hdl.link.format import COUNTERS, HEADER, REPLY, Capacity, Kind, WireFormat
from support.link import interface

CAPACITY = Capacity(100, 200, 100, 8)
STAMP = 0x89ABCDEF


def packet(kind, body=(), stamp=STAMP, tag=7):
    return HEADER.pack(kind, stamp, tag) + bytes(body)


def reply(kind, body=(), stamp=STAMP, tag=7):
    return packet(kind | REPLY, body, stamp, tag)


def counters(info_reply):
    return COUNTERS.unpack(info_reply[-COUNTERS.size :])


@pytest.fixture(params=[False, True], ids=["small", "fast"])
def make_bench(request):
    return partial(Bench, request.param)


class Bench:
    """The core answers a whole frame with `program(frame)`: results, and the last `tuser`.
    An endless one answers each token with the sum so far, and flags a frame that ends oddly."""

    def __init__(self, is_fast, design, program=lambda frame: (frame[::-1], 0), stalls=0.0):
        self.is_fast, self.wire = is_fast, WireFormat(design)
        self.program, self.stalls = program, stalls
        self.frames, self.loaded, self.clears, self.replies = [], [], 0, []

    def exchange(self, packets, damaged=(), together=False, address_bytes=0):
        engine = Engine(self.wire, CAPACITY, 128, is_fast=self.is_fast, address_bytes=address_bytes)
        self._quiet = 0

        async def pulse(ctx, *signals):
            for level in [1] if self.is_fast else [1, 0]:
                ctx.set(Cat(signals), -level)
                await ctx.tick()
            ctx.set(Cat(signals), 0)

        async def host(ctx):
            for number, data in enumerate(packets):
                for byte in data:
                    ctx.set(engine.i.payload, byte)
                    await pulse(ctx, engine.i.valid)
                verdict = engine.drops[0] if number in damaged else engine.i.good
                await pulse(ctx, engine.i.end, verdict)
                await ctx.tick()
                self._quiet = 0
                while self._quiet < 100 and (not together or number == len(packets) - 1):
                    await ctx.tick()

        simulator = Simulator(engine)
        simulator.add_clock(1e-8)
        simulator.add_testbench(host)
        simulator.add_testbench(partial(self._core_and_wire, engine), background=True)
        simulator.run()
        return self.replies

    async def _core_and_wire(self, engine, ctx):
        rng, core = random.Random(0), engine.core
        frame, beats, begun = [], [], bytearray()
        sinks = [core.i, engine.o, *([core.c] if self.wire.interface.parameters else [])]
        offered = False
        while True:
            for sink in sinks:
                ctx.set(sink.ready, rng.random() >= self.stalls)
            if beats and not offered and rng.random() >= self.stalls:
                ctx.set(core.o.payload, beats.pop(0))
                offered = True
            ctx.set(core.o.valid, offered)
            offered &= not ctx.get(core.o.ready)
            if ctx.get(core.clear):
                self.clears += 1
                frame, beats, offered = [], [], False
            self._quiet += 1
            for sink in sinks:
                if not ctx.get(sink.valid & sink.ready):
                    continue
                self._quiet, beat = 0, ctx.get(sink.payload)
                if sink is engine.o:
                    begun.append(beat.data)
                    if beat.last:
                        self.replies.append(bytes(begun))
                        begun.clear()
                elif sink is core.i:
                    frame.append(beat.data)
                    if self.wire.is_endless:
                        beats.append({"data": sum(frame), "last": beat.last, "user": beat.data & 1})
                        frame = [] if beat.last else frame
                    elif beat.last:
                        results, user = self.program(frame)
                        beats += [{"data": word, "last": 0, "user": 1} for word in results]
                        beats[-1] |= {"last": 1, "user": user}
                        self.frames.append(frame)
                        frame = []
                else:
                    self.loaded.append((beat.data, beat.last))
            await ctx.tick()


@pytest.mark.parametrize("stalls", [0, 0.6])
def test_frames_are_answered_and_counted(make_bench, stalls):
    bench = make_bench(interface(), lambda frame: (frame[::-1], frame == [9]), stalls)
    requests = [packet(Kind.RUN, [3, 3, 1, 2, 1, 9, 1, 4]), packet(Kind.RUN, [1, 5], tag=8)]
    first, second, info = bench.exchange([*requests, packet(Kind.INFO, stamp=0)], together=True)
    assert first == reply(Kind.RUN, [2, 1, 3, 0, 9, 1, 4, 0])
    assert second == reply(Kind.RUN, [5, 0], tag=8)
    assert info == reply(Kind.INFO, bench.wire.description(CAPACITY) + COUNTERS.pack(4, 1, 0))


def test_counters_carry_into_their_next_byte(make_bench):
    requests = [packet(Kind.RUN, [1, 0] * 43)] * 6
    *_, info = make_bench(interface(), lambda frame: (frame, 1)).exchange(
        [*requests, packet(Kind.INFO)]
    )
    assert counters(info) == (258, 258, 0)


def test_no_count_is_lost_at_the_highest_rate(make_bench):
    """Frames of one token, and then packets of one byte that are dropped during an INFO."""
    bench = make_bench(interface(), lambda frame: (frame, frame[0]))
    junk = [b"\0"] * 200
    requests = [packet(Kind.RUN, [1, 0, 1, 1] * 45), packet(Kind.INFO), *junk, packet(Kind.INFO)]
    _, first, second = bench.exchange(requests, damaged=range(2, 202, 2), together=True)
    assert (counters(first)[:2], counters(second)) == ((90, 45), (90, 45, 200))


def test_an_address_comes_back_in_front_of_its_reply(make_bench):
    requests = [b"abc" + packet(Kind.RUN, [1, 5]), b"ab", b"xyz" + packet(Kind.RUN, [1, 6], 0)]
    replies = make_bench(interface()).exchange(requests, together=True, address_bytes=3)
    assert replies == [b"abc" + reply(Kind.RUN, [5, 0]), b"xyz" + reply(Kind.RUN)]


def test_a_clear_waits_for_the_results_before_it(make_bench):
    bench = make_bench(interface(words=1), stalls=0.7)
    frames = [packet(Kind.RUN, [3, 1, 2, 3] * 4, stamp) for stamp in (STAMP, 9)]
    replies = bench.exchange([frames[0], packet(Kind.CLEAR, tag=9), frames[1]], together=True)
    assert (replies[0], bench.clears) == (reply(Kind.RUN, [3, 2, 1, 0] * 4), 1)
    assert replies[1:] == [reply(Kind.CLEAR, tag=9), reply(Kind.RUN, [3, 2, 1, 0] * 4, 9)]


def test_wide_words_and_two_byte_lengths(make_bench):
    bench = make_bench(interface(bits=20, max_len=300), stalls=0.3)
    replies = bench.exchange([packet(Kind.RUN, [2, 0, 1, 2, 3, 4, 5, 6, 1, 0, 7, 8, 9])])
    assert bench.frames == [[0x030201, 0x060504], [0x090807]]
    assert replies == [reply(Kind.RUN, [4, 5, 6, 1, 2, 3, 0, 7, 8, 9, 0])]


def test_a_generating_core_has_a_status_after_each_result(make_bench):
    bench = make_bench(
        interface(max_generated=3), lambda frame: ([6] * frame[0], 2 * (frame[0] == 3))
    )
    replies = bench.exchange([packet(Kind.RUN, [1, 3, 2, 1, 0])])
    assert replies == [reply(Kind.RUN, [6, 4, 6, 4, 6, 2, 6, 0])]


def test_nothing_of_a_bad_packet_reaches_the_core(make_bench):
    good = packet(Kind.RUN, [2, 1, 2])
    bad = [
        good,
        *(good[:size] for size in range(1, len(good))),
        good + b"\1",
        good + b"\0",
        packet(Kind.RUN, [33] + [1] * 33),
        packet(Kind.RUN, [32] * 33 * 4),
        packet(Kind.INFO, [0]),
        packet(Kind.CLEAR),
        packet(Kind.LOAD_LAST, [1]),
        reply(Kind.RUN, [2, 1, 2]),
    ]
    bench = make_bench(interface())
    answer, info = bench.exchange([*bad, good, packet(Kind.INFO)], damaged=[0])
    assert bench.frames == [[1, 2]]
    assert answer == reply(Kind.RUN, [2, 1, 0])
    assert counters(info) == (1, 0, len(bad))


def test_an_overrun_drops_whole_packets_only(make_bench):
    bench = make_bench(interface(), stalls=0.85)
    requests = [packet(Kind.RUN, [20] + [tag] * 20, tag=tag) for tag in range(16)]
    replies = bench.exchange(requests, together=True)
    assert 4 <= len(replies) < 16
    assert replies == [reply(Kind.RUN, [*frame, 0], tag=frame[0]) for frame in bench.frames]


@pytest.mark.parametrize("byte", range(4))
def test_a_wrong_stamp_is_refused(make_bench, byte):
    bench = make_bench(interface())
    assert bench.exchange([packet(Kind.RUN, [1, 5], STAMP ^ 1 << 8 * byte)]) == [reply(Kind.RUN)]
    assert not bench.frames


def test_a_load_is_a_chain_of_stamps(make_bench):
    bench = make_bench(interface(bits=12, words=3), stalls=0.5)
    steps = [
        (packet(Kind.CLEAR, stamp=0, tag=10), reply(Kind.CLEAR, tag=10)),
        (packet(Kind.LOAD, [1, 0, 2, 1], 10, 11), reply(Kind.LOAD, [], 10, 11)),
        (packet(Kind.LOAD, [1, 0, 2, 1], 10, 11), reply(Kind.LOAD, [], 11, 11)),
        (packet(Kind.RUN, [1, 5, 0], 11), reply(Kind.RUN, [], 11)),
        (packet(Kind.LOAD_LAST, [3, 0, 4], 11, 12), None),
        (packet(Kind.LOAD_LAST, [3, 0], 11, 12), reply(Kind.LOAD_LAST, [], 11, 12)),
        (packet(Kind.RUN, [1, 5, 0], 12), reply(Kind.RUN, [5, 0, 0], 12)),
    ]
    assert bench.exchange([ask for ask, _ in steps]) == [answer for _, answer in steps if answer]
    assert (bench.clears, bench.loaded, bench.frames) == (1, [(1, 0), (258, 0), (3, 1)], [[5]])


def test_any_bytes_leave_the_link_working(make_bench):
    rng = random.Random(2)
    junk = [
        packet(rng.randrange(6), rng.choices(range(4), k=rng.randrange(8)))[: rng.randint(1, 30)]
        for _ in range(60)
    ]
    closing = [packet(Kind.CLEAR, tag=1), packet(Kind.RUN, [1, 5], 1), packet(Kind.INFO)]
    *replies, answer, info = make_bench(interface(words=2)).exchange(junk + closing)
    assert answer == reply(Kind.RUN, [5, 0], 1)
    assert len(replies) - 1 + counters(info)[2] == len(junk)


def test_kept_results_each_have_a_status_and_an_empty_one_says_so(make_bench):
    def kept(frame):
        return ([5, 6], 0) if frame[0] else ([0], 8)

    bench = make_bench(interface(emit="some"), kept, stalls=0.3)
    answer, info = bench.exchange([packet(Kind.RUN, [3, 1, 1, 1, 2, 0, 0]), packet(Kind.INFO)])
    assert answer == reply(Kind.RUN, [5, 4, 6, 0, 0, 8])
    assert (info[HEADER.size], counters(info)) == (2, (2, 0, 0))


def endless(**others):
    """The latency covers the longest pause that the scripted core makes."""
    return replace(interface(max_len=ENDLESS, **others), latency=20)


@pytest.mark.parametrize(("stalls", "together"), [(0, True), (0.5, False)])
def test_a_piece_is_fed_once_and_answered_as_often_as_it_comes(make_bench, stalls, together):
    first, second = [2, 0, 1, 2], [1, 0, 3, 2, 0, 4, 6]
    first_results, second_results = [1, 4, 3, 4, 0, 12], [6, 1, 4, 4, 10, 0, 0, 12]
    steps = [
        (packet(Kind.CLEAR, tag=10), reply(Kind.CLEAR, tag=10)),
        (packet(Kind.PIECE, first, 10, 11), reply(Kind.PIECE, first_results, 10, 11)),
        (packet(Kind.PIECE, first, 10, 11), reply(Kind.PIECE, first_results, 11, 11)),
        (packet(Kind.RUN, first, 11), None),
        (packet(Kind.PIECE_LAST, second, 11, 12), reply(Kind.PIECE_LAST, second_results, 11, 12)),
        (packet(Kind.PIECE, first, 10, 11), reply(Kind.PIECE, first_results, 12, 11)),
        (packet(Kind.PIECE_LAST, second, 11, 12), reply(Kind.PIECE_LAST, second_results, 12, 12)),
    ]
    bench = make_bench(endless(), stalls=stalls)
    *replies, info = bench.exchange([*(ask for ask, _ in steps), packet(Kind.INFO)], (), together)
    assert replies == [answer for _, answer in steps if answer]
    assert counters(info) == (4, 2, 1)


def test_a_piece_out_of_turn_is_not_fed_and_its_reply_ends(make_bench):
    early, due = packet(Kind.PIECE, [1, 0, 50], 8, 9), packet(Kind.PIECE_LAST, [1, 0, 2], tag=8)
    bench = make_bench(endless(), stalls=0)
    refusal, answer = bench.exchange([early, due])
    assert refusal.startswith(reply(Kind.PIECE, tag=9)) and refusal.endswith(b"\x0c")
    assert answer == reply(Kind.PIECE_LAST, [2, 0, 0, 12], tag=8)


def test_a_clear_drops_a_frame_left_open_and_parameters_load_as_ever(make_bench):
    bench = make_bench(endless(words=1))
    requests = [
        packet(Kind.PIECE, [1, 0, 50]),
        packet(Kind.CLEAR, tag=20),
        packet(Kind.LOAD_LAST, [9], 20, 21),
        packet(Kind.PIECE_LAST, [1, 0, 2], 21, 22),
    ]
    replies = bench.exchange(requests, together=True)
    assert (replies[-1], bench.loaded) == (reply(Kind.PIECE_LAST, [2, 0, 0, 12], 21, 22), [(9, 1)])


def test_a_design_that_needs_nothing_newer_says_version_1():
    assert WireFormat(interface(words=1, max_generated=3)).description(CAPACITY)[0] == 1
