"""Kept results and endless frames through a board top. test_udp.py has more of Ethernet's."""

import random
import zlib
from itertools import accumulate

import numpy as np
import pytest

from raspwire import long_frames
from raspwire.boards.folder import Build
from raspwire.boards.host.driver import Driver
from raspwire.sim.virtual.board import virtual_board
from support.builds import built, skip_routing
from support.command_line import raspwire

SHARES = "# --vocab 0..7\nhigh = tokens_int > 3; share = round(12 / tokens_int);"
FRAMES = ["1,2", "4", "4,1", "1,6,2,4", "0,5", "7,7,7,7"]
KEPT = {"last": [[6], [3], [12], [3], None, [2]], "high": [[], [3], [3], [2, 3], None, [2] * 4]}


@pytest.mark.parametrize(
    ("emit", "options"),
    [
        ("high", "--max-len 4"),
        ("last", "--max-len 4 --lanes all"),
        pytest.param("high", "--max-len 4 --lanes all", marks=pytest.mark.slow),
        ("high", "--max-len 4 --lanes 2"),
        pytest.param("last", "--max-len 4 --lanes 8", marks=pytest.mark.slow),
        pytest.param("last", "--max-len 4 --fold 2", marks=pytest.mark.slow),
    ],
)
def test_a_frame_gives_one_result_or_few_or_none(tmp_path, monkeypatch, emit, options):
    skip_routing(monkeypatch)
    (source := tmp_path / "shares.rasp").write_text(SHARES)
    built(tmp_path / "out", source, "--emit", emit, *options.split())
    done = raspwire("send", tmp_path / "out", "--virtual", "--check", "--json", *FRAMES)
    assert (done.status, done.json["outputs"]) == (0, KEPT[emit])
    assert done.json["counters"] == {"frames": 6, "errors": 1, "drops": 0}


UDP = ("--link", "udp")
TOTALS = """import raspwire as rw
total = rw.scan(lambda total, x: (total + x) % 256, rw.tokens, initial=0, state="0..255")
result = rw.program(total, vocab="0..200", max_len="endless")
"""


def totals(frame):
    return [total % 256 for total in accumulate(frame)]


@pytest.fixture
def summing(tmp_path, monkeypatch):
    def build(*link):
        skip_routing(monkeypatch)
        (source := tmp_path / "totals.py").write_text(TOTALS)
        built(tmp_path / "out", source, *link, board="ecpix5-85f")
        return tmp_path / "out"

    return build


def test_send_takes_a_long_frame_in_pieces_among_short_ones(summing, tmp_path, monkeypatch):
    monkeypatch.setattr(long_frames, "_TOKENS_PER_PIECE", 50)
    long = random.Random(0).choices(range(201), k=170)
    frames = [[1, 2], long, [*long[:120], 201], [7], long[:51]]
    done = raspwire("send", summing(), "--virtual", "--check", "--json", *map(str, frames))
    assert done.json["outputs"] == [[1, 3], totals(long), None, [7], totals(long[:51])]
    assert (done.status, done.json["frames"], done.json["mismatches"]) == (0, 5, 0)


class Unreliable:
    """Loses and repeats requests, and loses replies."""

    def __init__(self, transport):
        self._transport, self._random = transport, random.Random(0)

    def __getattr__(self, name):
        return getattr(self._transport, name)

    def send(self, packet):
        for _ in range(self._random.choice((0, 1, 1, 1, 1, 2))):
            self._transport.send(packet)

    def receive(self, timeout):
        packet = self._transport.receive(timeout)
        return self.receive(timeout) if packet and self._random.random() < 0.15 else packet


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "length"), [((), 4000), (UDP, 40_000), ((*UDP, "--lanes", "8"), 40_003)]
)
def test_a_retry_feeds_no_piece_twice(summing, link, length):
    build, frame = Build.open(summing(*link)), random.Random(0).choices(range(201), k=length)
    with virtual_board(build, simulator="verilator") as transport:
        driver = Driver(Unreliable(transport), build.interface, timeout=60)
        assert [outcome.values for outcome in driver.run([frame, [5]])] == [totals(frame), [5]]
    assert driver.traffic.resent > 3


@pytest.mark.slow
def test_a_file_of_any_size_gives_one_checksum_over_ethernet(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    options = "--max-len", "endless", "--emit", "last", *UDP
    built(tmp_path / "out", "lib:crc32", *options, board="ecpix5-85f")
    (path := tmp_path / "data.bin").write_bytes(data := random.Random(0).randbytes(200_000))
    files = "--inputs", path, "--save", tmp_path / "crc.npy"
    done = raspwire("send", tmp_path / "out", "--virtual", "--check", *files)
    assert (done.status, "in verilator" in done.stderr) == (0, True)
    assert np.load(tmp_path / "crc.npy").tolist() == [[zlib.crc32(data)]]
