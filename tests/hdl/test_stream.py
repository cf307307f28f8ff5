"""Every queue of the kit, against a list, under stalls at both ends."""

import random

import pytest
from amaranth.sim import Simulator

from raspwire.hdl.stream import SLACK, DeepQueue, PacketQueue, Queue, Slot, Tally

STALLS = [(0, 0), (0, 0.9), (0.9, 0), (0.5, 0.5)]


def drained(queue, source, stalls=0.0):
    """The words that leave while `source` runs and soon after, each with its clock."""
    rng, taken, done = random.Random(0), [], []

    async def feed(ctx):
        await source(ctx)
        done.append(True)

    async def drain(ctx):
        clock, quiet, waiting = 0, 0, None
        while quiet < 20:
            ready = rng.random() >= stalls
            ctx.set(queue.o.ready, ready)
            *_, valid, word = await ctx.tick().sample(queue.o.valid, queue.o.payload)
            assert waiting is None or (valid, word) == (1, waiting)
            waiting = word if valid and not ready else None
            if valid and ready:
                taken.append((word, clock))
            clock, quiet = clock + 1, quiet + 1 if done and not valid else 0

    simulator = Simulator(queue)
    simulator.add_clock(1e-8)
    simulator.add_testbench(feed)
    simulator.add_testbench(drain)
    simulator.run()
    return [word for word, _ in taken], [clock for _, clock in taken]


def offering(queue, words, gaps):
    async def source(ctx):
        rng = random.Random(1)
        for word in words:
            while rng.random() < gaps:
                await ctx.tick()
            ctx.set(queue.i.payload, word)
            ctx.set(queue.i.valid, 1)
            await ctx.tick().until(queue.i.ready)
            ctx.set(queue.i.valid, 0)

    return source


def arriving(queue, packets, spacing, dropped):
    """A packet that starts with an odd word is bad."""

    async def source(ctx):
        for packet in packets:
            for word in packet:
                ctx.set(queue.i.payload, word)
                for level in [1, 0][:spacing]:
                    ctx.set(queue.i.valid, level)
                    await ctx.tick()
            ctx.set(queue.i.valid, 0)
            ctx.set(queue.i.end, 1)
            ctx.set(queue.i.good, packet[0] % 2 == 0)
            await ctx.tick()
            ctx.set(queue.i.end, 0)
            dropped.append(ctx.get(queue.dropped))
            await ctx.tick()

    return source


@pytest.mark.parametrize(("gaps", "stalls"), STALLS)
@pytest.mark.parametrize(
    ("make", "clocks_a_word"),
    [
        pytest.param(lambda: Slot(1), 2, id="Slot"),
        pytest.param(lambda: Queue(1), 1, id="Queue"),
        pytest.param(lambda: DeepQueue(1, 64), 1, id="DeepQueue"),
        pytest.param(lambda: Tally(64), 3, id="Tally"),
    ],
)
def test_words_leave_in_order_and_at_the_stated_rate(make, clocks_a_word, gaps, stalls):
    words = [*[0] * 20, 1, *random.Random(2).choices([0, 1], [3, 1], k=180)]
    queue = make()
    taken, clocks = drained(queue, offering(queue, words, gaps), stalls)
    assert taken == words
    if not gaps and not stalls:
        assert clocks[20] - clocks[0] == 20 * clocks_a_word


@pytest.mark.parametrize("stalls", [0, 0.9])
@pytest.mark.parametrize("is_fast", [False, True])
def test_only_whole_good_packets_leave(is_fast, stalls):
    rng, dropped = random.Random(3), []
    packets = [rng.choices(range(256), k=rng.randint(1, 30)) for _ in range(60)]
    queue = PacketQueue(8, 64, is_fast=is_fast)
    taken, _ = drained(queue, arriving(queue, packets, 1 if is_fast else 2, dropped), stalls)
    verdicts = list(zip(packets, dropped, strict=True))
    assert taken == [word for packet, lost in verdicts if not lost for word in packet]
    assert all(lost for packet, lost in verdicts if packet[0] % 2)
    assert any(lost for packet, lost in verdicts if packet[0] % 2 == 0) == bool(stalls)


@pytest.mark.parametrize(("is_fast", "size"), [(False, 128), (True, 128 - SLACK)])
def test_a_packet_of_the_stated_size_fits_and_one_longer_than_the_ram_does_not(is_fast, size):
    queue, dropped = PacketQueue(8, 128, is_fast=is_fast), []
    packets = [list(range(size)), [2] * 129]
    taken, _ = drained(queue, arriving(queue, packets, 1 if is_fast else 2, dropped))
    assert (taken, dropped) == (packets[0], [0, 1])
