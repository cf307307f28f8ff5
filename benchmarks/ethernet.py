"""The Ethernet link: routed, simulated at its pins, and the host driver by itself.

The simulations need Verilator and the `dev` extra.
"""

import multiprocessing
import random
import socket
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from flow import markdown

from raspwire.boards.build import build
from raspwire.boards.catalogue import find_board
from raspwire.boards.ethernet.transport import UdpTransport
from raspwire.boards.ethernet.udp import Udp
from raspwire.boards.host.codec import TokenBatch
from raspwire.boards.host.driver import Driver
from raspwire.compiler.interface.hardware import Hardware
from raspwire.hdl.ethernet.headers import MAX_PAYLOAD
from raspwire.hdl.ethernet.link import CAPACITY
from raspwire.hdl.link.format import COUNTERS, HEADER, REPLY, Kind, WireFormat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import ethernet
from support.link import interface
from support.udp_server import LOOPBACK

PACKETS = 1000
BOARDS = ("colorlight-5a-75b", "ecpix5-85f")
BATCH_TOKENS = 1 << 18
BATCHES = 800


def echo(server: socket.socket, description: bytes) -> None:
    """Sends tokens back as results. Moved down a byte, each length becomes a status byte."""
    packet = bytearray(MAX_PAYLOAD + 1)
    view = memoryview(packet)
    while True:
        size, host = server.recvfrom_into(packet)
        kind = packet[0]
        packet[0] |= REPLY
        if kind == Kind.INFO:
            server.sendto(packet[: HEADER.size] + description, host)
        else:
            view[HEADER.size : size] = view[HEADER.size + 1 : size + 1]
            server.sendto(view[:size], host)


def driver_table() -> str:
    core = interface(max_len=255)
    description = WireFormat(core).description(CAPACITY) + bytes(COUNTERS.size)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind((LOOPBACK, 0))
        process = multiprocessing.Process(target=echo, args=(server, description), daemon=True)
        process.start()
        with closing(UdpTransport(*server.getsockname())) as transport:
            rows = [_time_driver(Driver(transport, core), length) for length in (32, 255)]
        process.terminate()
    return markdown(["tokens a frame", "MB/s of tokens", "requests", "resent"], rows)


def _time_driver(host: Driver, length: int) -> list[int]:
    frames = BATCH_TOKENS // length
    tokens = np.random.default_rng(0).integers(0, 256, (frames * length, 1), np.uint8)
    batch = TokenBatch(tokens, np.full(frames, length))
    start = time.perf_counter()
    for results in host.exchange([batch] * BATCHES):
        assert np.array_equal(results.words, tokens)
    rate = BATCHES * len(tokens) / 1e6 / (time.perf_counter() - start)
    return [length, round(rate), host.traffic.requests, host.traffic.resent]


def simulated_table() -> str:
    header = ["program", "replies, share of wire rate", "Mtokens/s, mixed", "full packets"]
    header += ["latency in µs, smallest packet", "largest", "worst of the 1,000"]
    rows = []
    for name in ethernet.PROGRAMS:
        with tempfile.TemporaryDirectory(prefix="raspwire-") as scratch:
            rows.append([name, *_simulate(name, Path(scratch))])
    return markdown(header, rows)


def _simulate(name: str, folder: Path) -> list[str]:
    top, rng = ethernet.unrouted_build(ethernet.yardstick(name)), random.Random(0)

    def exchange(requests, **options):
        frames = [request.wire for request in requests]
        sent, received = ethernet.replay(top, frames, folder, "verilator", **options)
        ethernet.check_answers(top, requests, received)
        return sent, received

    requests = ethernet.mixed_requests(top, PACKETS, rng)
    sent, received = exchange(requests)
    # Over the later half, by when the longest packets have filled the buffers.
    half = PACKETS // 2
    tokens = sum(len(frame) for request in requests[half:-1] for frame in request.frames)
    offered, answered = (seen[-1].start_ns - seen[half].start_ns for seen in (sent, received))
    worst = max(
        reply.start_ns - asked.start_ns for asked, reply in zip(sent, received, strict=True)
    )

    most, latencies = MAX_PAYLOAD - HEADER.size, []
    for size in 2, most:
        request = ethernet.run_request(top, ethernet.random_frames(top, size, rng), 0)
        (asked,), (reply,) = exchange([request])
        latencies.append(reply.start_ns - asked.start_ns)

    longest = top.interface.problem.max_len
    frames = [[0] * longest] * (most // (longest + 1))
    _, received = exchange([ethernet.run_request(top, frames, tag) for tag in range(21)])
    rate = 20 * len(frames) * longest / (received[-1].start_ns - received[0].start_ns)
    rates = [f"{1000 * per_ns:.1f}" for per_ns in (tokens / answered, rate)]
    return [
        f"{offered / answered:.2%}",
        *rates,
        *(f"{ns / 1000:.2f}" for ns in (*latencies, worst)),
    ]


def routed_table() -> str:
    rows = []
    for board in BOARDS:
        for name in ethernet.PROGRAMS:
            with tempfile.TemporaryDirectory(prefix="raspwire-") as scratch:
                program = ethernet.yardstick(name)
                record = build(program, Hardware(), find_board(board), Path(scratch), Udp()).record
            used, fmax = record.resources, f"{record.fmax_mhz:.1f}"
            rows.append([f"`{board}`", name, used.luts, used.ffs, used.brams, fmax])
    return markdown(["board", "program", "LUT", "FF", "block RAM", "Fmax, MHz"], rows)
