"""Stand-ins for either end of the link: interfaces, a board in Python, and a noisy line."""

import random
from collections import deque
from dataclasses import astuple, replace

from raspwire.boards.host.serial_port import Deframer, frame
from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.graph.nodes import Parameter
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.ports import Interface
from raspwire.hdl.link.format import COUNTERS, HEADER, REPLY, Capacity, Counters, Kind, WireFormat

DESIGN_ID = "0123456789abcdef"


def interface(bits=8, max_len=32, words=0, max_generated=None, design_id=DESIGN_ID, emit=None):
    """Of a core whose tokens, results and `words` parameters all have `bits` bits."""
    top = (1 << bits) - 1
    parameters = (Parameter("w", (words,), 0, top),) if words else ()
    problem = Problem(Vocabulary(range(top + 1)), max_len)
    results = Integers(0, top)
    return Interface(
        problem, Hardware(), results, 1, design_id, parameters, max_generated, emit=emit
    )


def noisy(data, rng, rate):
    """Each byte is corrupted, dropped or repeated with a probability of `rate` in all."""
    damaged = bytearray()
    for byte in data:
        if rng.random() >= rate:
            damaged.append(byte)
        else:
            damaged += bytes(rng.choice([[byte ^ rng.randrange(1, 256)], [], [byte, byte]]))
    return bytes(damaged)


class ModelBoard:
    """A transport with a board behind it, written from docs/link.md.

    Its core reverses each frame and adds the sum of the parameters. `before` may alter the board
    ahead of each request.
    """

    name, advice, bytes_per_second = "the model", "mend the model", 1e9

    def __init__(self, interface, noise=0.0, reorder=0.0, before=lambda board, packet: None):
        self.wire = WireFormat(interface)
        size = max(self.wire.largest_request, 100)
        self.capacity = Capacity(size, size, 3 * size, 4)
        self.noise, self.reorder, self.before = noise, reorder, before
        self.rng = random.Random(0)
        self.requests, self.replies, self.kinds = deque(), deque(), []
        self.most_buffered = self.most_requests = 0
        self.reset()

    def reset(self):
        self.stamp, self.words, self.loading = self.wire.first_stamp, [], False

    def send(self, packet):
        assert len(packet) <= self.capacity.max_request
        self.requests += self._through_the_line(packet)
        data = [request for request in self.requests if request[0] != Kind.INFO]
        self.most_buffered = max(self.most_buffered, sum(map(len, data)))
        self.most_requests = max(self.most_requests, len(data))

    def receive(self, timeout):
        while self.requests and len(self.replies) < 2:
            packet = self.requests.popleft()
            self.before(self, packet)
            self.replies += self._through_the_line(self._answer(packet))
        if self.rng.random() < self.reorder:
            self.replies.reverse()
        return self.replies.popleft() if self.replies else None

    def close(self):
        pass

    def _through_the_line(self, packet):
        return Deframer().feed(noisy(frame(packet), self.rng, self.noise))

    def _answer(self, packet):
        kind, stamp, tag = HEADER.unpack_from(packet)
        self.kinds.append(kind)
        header, body = HEADER.pack(kind | REPLY, self.stamp, tag), packet[HEADER.size :]
        if kind == Kind.INFO:
            counters = COUNTERS.pack(*astuple(Counters(3, 2, 1)))
            return header + self.wire.description(self.capacity) + counters
        if kind == Kind.CLEAR:
            self.stamp, self.words, self.loading = tag, [], False
        elif stamp == self.stamp and kind != Kind.RUN:
            self.words += self._words(body)
            self.stamp, self.loading = tag, kind == Kind.LOAD
        elif stamp == self.stamp and not self.loading:
            return header + self._run(body)
        return header

    def _words(self, data):
        size = self.wire.token_bytes
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def _run(self, body):
        wire, reply = self.wire, b""
        while body:
            length = int.from_bytes(body[: wire.length_bytes], "little")
            end = wire.length_bytes + length * wire.token_bytes
            for token in reversed(self._words(body[wire.length_bytes : end])):
                result = (token + sum(self.words)) % (1 << wire.interface.result.width)
                reply += result.to_bytes(wire.result_bytes, "little")
            reply, body = reply + b"\0", body[end:]
        return reply


class EndlessBoard(ModelBoard):
    """Its core gives the sum of the frame so far, so a token that is fed twice shows. It holds each
    result back until the next token comes, and with `--emit NAME` keeps only the odd ones."""

    def __init__(self, interface, **faults):
        super().__init__(interface, **faults)
        self.capacity = replace(self.capacity, max_reply=self.wire.largest_reply)
        self.pages, self.fed = [b"junk"] * 4, 0

    def reset(self):
        super().reset()
        self.total, self.held = 0, b""

    def _answer(self, packet):
        kind, stamp, tag = HEADER.unpack_from(packet)
        if kind == Kind.CLEAR:
            self.total, self.held = 0, b""
        if kind not in (Kind.PIECE, Kind.PIECE_LAST):
            return super()._answer(packet)
        self.kinds.append(kind)
        header = HEADER.pack(kind | REPLY, self.stamp, tag)
        if stamp == self.stamp:
            self.stamp, self.pages[tag % 4] = tag, self._feed(packet[HEADER.size :], kind)
            assert len(header + self.pages[tag % 4]) <= self.capacity.max_reply
        return header + self.pages[tag % 4]

    def _feed(self, body, kind):
        wire, emit, reply = self.wire, self.wire.interface.emit, b""
        while body:
            end = 2 + int.from_bytes(body[:2], "little") * wire.token_bytes
            tokens, body = self._words(body[2:end]), body[end:]
            for left, token in zip(range(len(tokens), 0, -1), tokens, strict=True):
                self.fed += 1
                self.total = (self.total + token + sum(self.words)) % 256**wire.result_bytes
                word = self.total.to_bytes(wire.result_bytes, "little")
                is_kept = emit != "some" or self.total % 2
                reply, self.held = reply + self.held, b""
                if left == 1 and (body or kind == Kind.PIECE_LAST):
                    reply, self.total = reply + word + bytes([0 if is_kept else 8]), 0
                elif is_kept and emit != "last":
                    self.held = word + b"\4"
        return reply + bytes(wire.result_bytes) + b"\x0c"
