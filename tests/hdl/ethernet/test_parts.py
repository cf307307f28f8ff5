"""The gateware's parts and the host's, against each other and the protocol's page."""

import random

import pytest
from amaranth.sim import Simulator

from raspwire.boards.ethernet.parts import Gatherer, datagrams_of
from raspwire.compiler.errors import LimitError
from raspwire.hdl.ethernet.link import CAPACITY, capacity_for
from raspwire.hdl.ethernet.parts import Cutter, Joiner
from raspwire.hdl.link.format import HEADER, REPLY, Kind, WireFormat
from support.link import interface

PEER, OTHER_PEER = bytes(range(12)), bytes(range(11)) + b"\xff"


def packet(size, kind=Kind.RUN, tag=7):
    return HEADER.pack(kind, 0x44332211, tag) + random.Random(size).randbytes(size - HEADER.size)


def simulate(part, bench):
    simulator = Simulator(part)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def joined(arrivals):
    """From (bytes, whether they are good): the good packets, and the number of drops."""
    joiner, packets, drops = Joiner(), [], []

    async def bench(ctx):
        begun = bytearray()
        for data, good in arrivals:
            ctx.set(joiner.i.good, good)
            for at in range(len(data) + 8):
                ctx.set(joiner.i.valid, at < len(data))
                ctx.set(joiner.i.payload, data[at] if at < len(data) else 0xFF)
                ctx.set(joiner.i.end, at == len(data) + 3)
                if ctx.get(joiner.o.valid):
                    begun.append(ctx.get(joiner.o.payload))
                if ctx.get(joiner.o.end):
                    packets.extend([bytes(begun)] * ctx.get(joiner.o.good))
                    begun.clear()
                drops.append(ctx.get(joiner.dropped))
                await ctx.tick()

    simulate(joiner, bench)
    return packets, sum(drops)


def from_peer(datagrams, peer=PEER):
    return [(peer + datagram, True) for datagram in datagrams]


def test_the_example_in_the_protocol_document():
    first, second = datagrams_of(whole := packet(1529))
    assert (first[: HEADER.size].hex(), len(first)) == ("211122334407000000", 1472)
    assert (second[: HEADER.size].hex(), len(second)) == ("411122334407000000", 66)
    assert first[HEADER.size :] + second[HEADER.size :] == whole[HEADER.size :]


def test_requests_are_joined_whatever_passes_for_others_between_their_parts():
    requests = [packet(size) for size in (1472, 2935, 9, 1473)]
    arrivals = from_peer(part for request in requests for part in datagrams_of(request))
    for at, noise in (3, b""), (2, OTHER_PEER + packet(40)), (2, b"\1\2"):
        arrivals.insert(at, (noise, False))
    assert joined(arrivals) == ([PEER + request for request in requests], 0)


@pytest.mark.parametrize(
    ("change", "drops"),
    [
        (lambda part: [(PEER + part, False)], 0),
        (lambda part: from_peer([part], OTHER_PEER), 1),
        (lambda part: from_peer([b"\x42" + part[1:]]), 1),
        (lambda part: from_peer([part[:8] + b"\1" + part[9:]]), 1),
        (lambda part: from_peer([part[:8]]), 1),
    ],
    ids=["damaged", "another peer", "a part skipped", "another tag", "a short header"],
)
def test_a_wrong_part_loses_its_request_and_not_the_next(change, drops):
    first, second = datagrams_of(packet(1480))
    arrivals = [*from_peer([first]), *change(second), *from_peer([packet(12)])]
    assert joined(arrivals) == ([PEER + packet(12)], drops)


def test_replies_are_cut_as_the_host_gathers_them():
    replies = [packet(size, REPLY | Kind.RUN, size) for size in (1472, 1473, 9, 1471, 2936)]
    replies.insert(2, packet(46, REPLY | Kind.INFO))
    beats = [
        {"data": byte, "last": at == len(PEER + reply)}
        for reply in replies
        for at, byte in enumerate(PEER + reply, 1)
    ][::-1]
    cutter, rng, datagrams = Cutter(), random.Random(0), [bytearray()]

    async def bench(ctx):
        offers = rests = False
        while beats or ctx.get(cutter.o.valid) or rests:
            offers = offers or (bool(beats) and rng.random() < 0.9)
            ctx.set(cutter.i.valid, offers)
            ctx.set(cutter.i.payload, beats[-1] if offers else {"data": 0xFF, "last": 1})
            ctx.set(cutter.o.ready, not rests and rng.random() < 0.9)
            rests = False
            if ctx.get(cutter.o.valid) and ctx.get(cutter.o.ready):
                datagrams[-1].append(ctx.get(cutter.o.payload.data))
                if rests := ctx.get(cutter.o.payload.last):
                    datagrams.append(bytearray())
            if offers and ctx.get(cutter.i.ready):
                offers = not beats.pop()
            await ctx.tick()

    simulate(cutter, bench)
    assert datagrams.pop() == b"" and all(each.startswith(PEER) for each in datagrams)
    datagrams = [bytes(each[len(PEER) :]) for each in datagrams]
    assert list(map(len, datagrams)) == [1472, 9, 1472, 10, 46, 9, 1471, 1472, 1472, 10]
    assert (datagrams[4], datagrams[-3:]) == (replies[2], datagrams_of(replies[-1]))
    assert list(filter(None, map(Gatherer().feed, datagrams))) == replies


@pytest.mark.parametrize("order", ["ac", "bc", "acb", "aBc", "ABc", "abC"])
def test_the_host_makes_no_reply_from_parts_that_are_missing_or_anothers(order):
    ours, theirs = (datagrams_of(packet(3000, REPLY | Kind.RUN, tag)) for tag in (1, 2))
    parts = dict(zip("abcABC", ours + theirs, strict=True))
    gatherer = Gatherer()
    assert not any(gatherer.feed(parts[name]) for name in order)
    assert [*map(gatherer.feed, ours)] == [None, None, packet(3000, REPLY | Kind.RUN, 1)]


def test_only_a_frame_that_needs_them_gets_parts():
    assert capacity_for(WireFormat(interface(max_len=1461))) == CAPACITY
    for max_len in 1462, 2923, 2924, 15_309:
        wire = WireFormat(interface(max_len=max_len))
        capacity = capacity_for(wire)
        assert wire.largest_request <= capacity.max_request <= capacity.credit_bytes
        assert wire.largest_reply <= capacity.max_reply
        assert 0 < capacity.credit_requests * len(datagrams_of(bytes(capacity.max_reply))) <= 64


def test_frames_past_the_buffer_or_the_numbers_of_parts_are_refused():
    with pytest.raises(LimitError, match="request of 15321 bytes, and the UDP link holds 15320"):
        capacity_for(WireFormat(interface(max_len=15_310)))
    with pytest.raises(LimitError, match="reply of 100009 bytes, and the UDP link carries 93640"):
        capacity_for(WireFormat(interface(max_generated=50_000)))
