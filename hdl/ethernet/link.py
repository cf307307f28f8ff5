"""The link protocol over UDP: from a PHY's GMII signals to a core's streams, and back."""

from dataclasses import replace

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.errors import LimitError
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.headers import MAX_PAYLOAD, PEER_BYTES
from raspwire.hdl.ethernet.mac import GMII, MacReceiver
from raspwire.hdl.ethernet.parser import Parser
from raspwire.hdl.ethernet.parts import Cutter, Joiner
from raspwire.hdl.ethernet.sealer import Sealer
from raspwire.hdl.ethernet.sender import Sender
from raspwire.hdl.link.engine import Engine
from raspwire.hdl.link.format import HEADER, MAX_PARTS, MAX_PROBES, Capacity, WireFormat
from raspwire.hdl.link.socket import core_signature
from raspwire.hdl.stream import SLACK, PacketQueue, Queue, chain, delayed

CLOCK_MHZ = 125

_REQUEST_BYTES = 16384
_ARP_BYTES = 1024
_CREDIT_REQUESTS = 64
_SPARE_BYTES = 8 * SLACK + MAX_PROBES * (PEER_BYTES + HEADER.size)
"""What the credit leaves of the buffer: well over the queue's own slack, and room for probes."""
CAPACITY = Capacity(
    max_request=MAX_PAYLOAD,
    max_reply=MAX_PAYLOAD,
    credit_bytes=_REQUEST_BYTES - _SPARE_BYTES - _CREDIT_REQUESTS * PEER_BYTES,
    credit_requests=_CREDIT_REQUESTS,
)
"""Of a board whose packets each fit a datagram."""

_PART_BODY = MAX_PAYLOAD - HEADER.size


def capacity_for(wire: WireFormat) -> Capacity:
    """A packet may fill as many datagrams as a longest frame needs."""
    if not _needs_parts(wire):
        return CAPACITY
    request_parts, reply_parts = map(_parts_in, (wire.largest_request, wire.largest_reply))
    if wire.largest_request > CAPACITY.credit_bytes:
        raise LimitError(
            f"a longest frame needs a request of {wire.largest_request} bytes, and the UDP link "
            f"holds {CAPACITY.credit_bytes}",
            "lower --max-len, or use --link uart",
        )
    if reply_parts > MAX_PARTS:
        raise LimitError(
            f"a longest frame needs a reply of {wire.largest_reply} bytes, and the UDP link "
            f"carries {_bytes_in(MAX_PARTS)}",
            "lower --max-len, or use --link uart",
        )
    # The host's socket must hold the replies to a whole credit, so that counts their datagrams.
    return Capacity(
        max_request=min(_bytes_in(request_parts), CAPACITY.credit_bytes),
        max_reply=_bytes_in(reply_parts),
        credit_bytes=CAPACITY.credit_bytes,
        credit_requests=_CREDIT_REQUESTS // reply_parts,
    )


def _needs_parts(wire: WireFormat) -> bool:
    return max(wire.largest_request, wire.largest_reply) > MAX_PAYLOAD


def _parts_in(size: int) -> int:
    return (size - HEADER.size) // _PART_BODY + 1


def _bytes_in(parts: int) -> int:
    """The last part is never full."""
    return HEADER.size + parts * _PART_BODY - 1


class UdpLink(wiring.Component):
    """`rx` is in the MAC's RECEIVE_DOMAIN, and all else in `sync`, at CLOCK_MHZ."""

    def __init__(self, wire: WireFormat, addresses: Addresses) -> None:
        super().__init__(
            {"rx": In(GMII), "tx": Out(GMII), "core": Out(core_signature(wire.interface))}
        )
        self._wire = replace(wire, has_parts=_needs_parts(wire))
        self._capacity = capacity_for(wire)
        self._addresses = addresses

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = MacReceiver()
        m.submodules.parser = parser = Parser(self._addresses)
        m.submodules.sender = sender = Sender(self._addresses)
        questions, sealer = PacketQueue(8, _ARP_BYTES), Sealer(self._addresses)
        engine = Engine(
            self._wire, self._capacity, _REQUEST_BYTES, is_fast=True, address_bytes=PEER_BYTES
        )

        wiring.connect(m, wiring.flipped(self.rx), receiver.i)
        wiring.connect(m, receiver.o, parser.i)
        chain(m, parser.arp, sender.arp, questions=questions)
        # Every frame goes both ways, and is lost only if neither takes it.
        is_lost = questions.dropped & delayed(m, ~parser.udp.good)
        stages: dict[str, wiring.Component] = {"engine": engine}
        if self._wire.has_parts:
            joiner, replies = Joiner(), Queue(engine.o.payload.shape())
            stages = {"joiner": joiner, "engine": engine, "replies": replies, "cutter": Cutter()}
            is_lost |= joiner.dropped
        chain(m, parser.udp, sender.udp, **stages, sealer=sealer)
        wiring.connect(m, sealer.seals, sender.seals)
        wiring.connect(m, sender.o, wiring.flipped(self.tx))
        wiring.connect(m, engine.core, wiring.flipped(self.core))
        m.d.sync += engine.drops.eq(is_lost + sealer.dropped)
        return m
