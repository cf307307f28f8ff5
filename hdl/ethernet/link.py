"""The link protocol over UDP: from a PHY's GMII signals to a core's streams, and back."""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.compiler.errors import LimitError
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.headers import MAX_PAYLOAD, PEER_BYTES
from raspwire.hdl.ethernet.mac import GMII, MacReceiver
from raspwire.hdl.ethernet.parser import Parser
from raspwire.hdl.ethernet.sealer import Sealer
from raspwire.hdl.ethernet.sender import Sender
from raspwire.hdl.link.engine import Engine
from raspwire.hdl.link.format import HEADER, MAX_PROBES, Capacity, WireFormat
from raspwire.hdl.link.socket import core_signature
from raspwire.hdl.stream import SLACK, PacketQueue, chain, delayed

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


def check_fits(wire: WireFormat) -> None:
    largest = max(wire.largest_request, wire.largest_reply)
    if largest > MAX_PAYLOAD:
        raise LimitError(
            f"a longest frame needs a packet of {largest} bytes, and UDP carries {MAX_PAYLOAD}",
            "lower --max-len, or use --link uart",
        )


class UdpLink(wiring.Component):
    """`rx` is in the MAC's RECEIVE_DOMAIN, and all else in `sync`, at CLOCK_MHZ."""

    def __init__(self, wire: WireFormat, addresses: Addresses) -> None:
        check_fits(wire)
        super().__init__(
            {"rx": In(GMII), "tx": Out(GMII), "core": Out(core_signature(wire.interface))}
        )
        self._wire = wire
        self._addresses = addresses

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = MacReceiver()
        m.submodules.parser = parser = Parser(self._addresses)
        m.submodules.sender = sender = Sender(self._addresses)
        questions, sealer = PacketQueue(8, _ARP_BYTES), Sealer(self._addresses)
        engine = Engine(
            self._wire, CAPACITY, _REQUEST_BYTES, is_fast=True, address_bytes=PEER_BYTES
        )

        wiring.connect(m, wiring.flipped(self.rx), receiver.i)
        wiring.connect(m, receiver.o, parser.i)
        chain(m, parser.arp, sender.arp, questions=questions)
        chain(m, parser.udp, sender.udp, engine=engine, sealer=sealer)
        wiring.connect(m, sealer.seals, sender.seals)
        wiring.connect(m, sender.o, wiring.flipped(self.tx))
        wiring.connect(m, engine.core, wiring.flipped(self.core))

        # Every frame goes both ways, and is lost only if neither takes it.
        is_lost = questions.dropped & delayed(m, ~parser.udp.good)
        m.d.sync += engine.drops.eq(is_lost + sealer.dropped)
        return m
