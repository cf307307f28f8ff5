"""Stores each reply, and works out the length and checksums that go in front of it."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.ethernet import headers
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.logic import SETTLING_CLOCKS, Checksum, byte_as_word, sum_of
from raspwire.hdl.stream import PacketQueue, Queue, delayed, words

SEAL = data.StructLayout(
    {"udp_length": headers.MAX_FRAME.bit_length(), "ip_checksum": 16, "udp_checksum": 16}
)

_REPLY_BYTES = 4096
_SEALS = 64
"""Enough of the shortest replies to keep the wire busy while the longest is being made."""
_SEALING_CLOCKS = 4
"""From a finished seal until its queue shows whether there is room for another."""


class Sealer(wiring.Component):
    """Takes each reply after its peer, and never pauses within one. One that no datagram could
    hold is dropped."""

    def __init__(self, addresses: Addresses) -> None:
        outputs = {"o": Out(stream.Signature(8)), "seals": Out(stream.Signature(SEAL))}
        super().__init__({"i": In(words(8)), "dropped": Out(1)} | outputs)
        self._addresses = addresses

    def elaborate(self, platform: object) -> Module:
        m = Module()
        longest = headers.PEER_BYTES + headers.MAX_PAYLOAD
        m.submodules.replies = replies = PacketQueue(8, _REPLY_BYTES, headroom=longest)
        m.submodules.seals = seals = Queue(SEAL, _SEALS)
        wiring.connect(m, replies.o, wiring.flipped(self.o))
        wiring.connect(m, seals.o, wiring.flipped(self.seals))

        takes = self.i.valid & self.i.ready
        byte, valid = delayed(m, self.i.payload.data), delayed(m, takes)
        last = delayed(m, self.i.payload.last)
        since_last, is_idle = Signal(SETTLING_CLOCKS + 3), Signal(init=1)
        is_done = since_last[-1]
        starts = is_idle & replies.room & seals.i.ready
        m.d.sync += [
            since_last.eq(Cat(valid & last, since_last)),
            is_idle.eq(is_idle & ~starts | delayed(m, is_done, _SEALING_CLOCKS)),
            self.i.ready.eq(starts | self.i.ready & ~(self.i.valid & self.i.payload.last)),
        ]

        header_bytes, address_bytes = len(headers.UDP_HEADER), len(headers.SOURCE_MAC)
        first_length = (header_bytes - headers.PEER_BYTES) % (1 << SEAL["udp_length"].width)
        length = Signal(SEAL["udp_length"].shape, init=first_length)
        passed = Signal(address_bytes + len(headers.SOURCE_IP))
        is_odd, is_full, too_long = Signal(), Signal(), Signal()
        with m.If(is_done):
            m.d.sync += [length.eq(first_length), Cat(passed, is_odd, is_full, too_long).eq(0)]
        with m.Elif(valid):
            m.d.sync += [
                length.eq(length + 1),
                passed.eq(Cat(1, passed)),
                is_odd.eq(~is_odd),
                is_full.eq(is_full | (length == header_bytes + headers.MAX_PAYLOAD - 1)),
                too_long.eq(is_full),
            ]

        here = self._addresses
        fixed_ip = sum_of(bytes(ip_header(here).get(at, 0) for at in headers.IP_HEADER))
        fixed_udp = sum_of(headers.PROTOCOL_UDP + here.ip_bytes + here.port_bytes)
        m.submodules.ip_sum = ip = Checksum(fixed_ip + len(headers.IP_HEADER))
        m.submodules.udp_sum = udp = Checksum(fixed_udp)
        is_summed = valid & passed[address_bytes - 1]
        # UDP counts the length twice: in its header and in the pseudo-header.
        m.d.comb += [
            ip.word.eq(
                Mux(since_last[0], length, byte_as_word(byte, is_odd, is_summed & ~passed[-1]))
            ),
            udp.word.eq(Mux(since_last[:2].any(), length, byte_as_word(byte, is_odd, is_summed))),
            ip.clear.eq(is_done),
            udp.clear.eq(is_done),
        ]

        seal = seals.i.payload
        # A UDP checksum of 0 means that there is none, so it is sent as 0xFFFF.
        is_zero = delayed(m, udp.sum.all())
        m.d.comb += [
            seals.i.valid.eq(delayed(m, is_done & ~too_long)),
            seal.udp_length.eq(delayed(m, length)),
            seal.ip_checksum.eq(delayed(m, ~ip.sum)),
            seal.udp_checksum.eq(delayed(m, Mux(is_zero, 0xFFFF, ~udp.sum))),
            replies.i.payload.eq(delayed(m, byte)),
            replies.i.valid.eq(delayed(m, valid & ~is_full)),
            replies.i.end.eq(since_last[1]),
            replies.i.good.eq(~too_long),
            self.dropped.eq(replies.dropped),
        ]
        return m


def ip_header(addresses: Addresses) -> dict[int, int]:
    """The bytes that are the same in every IP header sent, other than zeros."""
    return headers.by_offset(
        {
            headers.IP_VERSION: headers.VERSION_4_NO_OPTIONS,
            headers.IP_FRAGMENT: headers.DO_NOT_FRAGMENT,
            headers.IP_TIME_TO_LIVE: bytes([headers.TIME_TO_LIVE]),
            headers.IP_PROTOCOL: headers.PROTOCOL_UDP,
            headers.SOURCE_IP: addresses.ip_bytes,
        }
    )
