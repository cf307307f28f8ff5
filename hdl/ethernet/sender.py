"""Puts headers on stored replies, ARP's first, and sends them with the least gap allowed."""

from collections.abc import Iterable
from functools import reduce
from itertools import chain
from operator import or_

from amaranth.hdl import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.ethernet import headers
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.logic import look_up
from raspwire.hdl.ethernet.mac import GMII, MacTransmitter
from raspwire.hdl.ethernet.sealer import SEAL, ip_header
from raspwire.hdl.stream import delayed

_BYTE_CLOCKS = 3
"""From an offset to its byte."""


class Sender(wiring.Component):
    """`arp` and `udp` have whole packets, whose bytes lie in the order that a frame needs them."""

    def __init__(self, addresses: Addresses) -> None:
        stored = dict.fromkeys(("arp", "udp"), In(stream.Signature(8)))
        super().__init__(stored | {"seals": In(stream.Signature(SEAL)), "o": Out(GMII)})
        self._addresses = addresses

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.mac = mac = MacTransmitter(notice=_BYTE_CLOCKS + 2)
        wiring.connect(m, mac.o, wiring.flipped(self.o))
        seal = self.seals.payload

        starts, is_busy, is_arp, is_udp = Signal(), Signal(), Signal(), Signal()
        is_wanted = self.arp.valid | self.udp.valid & self.seals.valid
        m.d.sync += starts.eq(mac.free & is_wanted & ~starts & ~is_busy)
        offset = Signal(range(headers.PAYLOAD + 1))
        following = {at: min(at + 1, headers.PAYLOAD) for at in range(headers.PAYLOAD + 1)}
        to_follow = Signal(signed(len(seal.udp_length) + 1), reset_less=True)
        m.d.sync += [
            offset.eq(Mux(is_busy, look_up(following, offset), 0)),
            to_follow.eq(to_follow - 1),
        ]
        # `to_follow` turns negative on the last byte.
        udp_count = delayed(m, seal.udp_length + (headers.UDP_HEADER.start - 2))
        with m.If(starts):
            m.d.sync += [
                is_busy.eq(1),
                is_arp.eq(self.arp.valid),
                is_udp.eq(~self.arp.valid),
                to_follow.eq(Mux(self.arp.valid, headers.PAYLOAD - 2, udp_count)),
            ]
        with m.Elif(to_follow[-1]):
            m.d.sync += [is_busy.eq(0), is_arp.eq(0), is_udp.eq(0)]

        def at(is_kind: Value, offsets: Iterable[int]) -> Value:
            return delayed(m, is_kind & look_up(dict.fromkeys(offsets, 1), offset))

        def fixed(is_kind: Value, values: dict[int, int]) -> Value:
            return delayed(m, Mux(delayed(m, is_kind), delayed(m, look_up(values, offset)), 0))

        def field(offsets: range, value: Value) -> Value:
            word = value | Const(0, 16)
            high, low = at(is_udp, offsets[:1]), at(is_udp, offsets[1:])
            return delayed(m, Mux(high, word[8:], 0) | Mux(low, word[:8], 0))

        parts = [
            fixed(is_arp, _arp_reply(self._addresses)),
            fixed(is_udp, _datagram(self._addresses)),
            field(headers.IP_LENGTH, delayed(m, seal.udp_length + len(headers.IP_HEADER))),
            field(headers.IP_CHECKSUM, seal.ip_checksum),
            field(headers.UDP_LENGTH, seal.udp_length),
            field(headers.UDP_CHECKSUM, seal.udp_checksum),
            *(delayed(m, Mux(each.ready, each.payload, 0)) for each in (self.arp, self.udp)),
        ]
        peer = chain(headers.DESTINATION_MAC, headers.DESTINATION_IP, headers.DESTINATION_PORT)
        m.d.comb += [
            self.arp.ready.eq(at(is_arp, chain(headers.DESTINATION_MAC, headers.ARP_TARGET))),
            self.udp.ready.eq(at(is_udp, chain(peer, [headers.PAYLOAD]))),
            self.seals.ready.eq(at(is_udp, headers.UDP_HEADER[-1:])),
            mac.data.eq(delayed(m, reduce(or_, parts))),
            mac.valid.eq(delayed(m, is_busy, _BYTE_CLOCKS)),
        ]
        return m


def _arp_reply(here: Addresses) -> dict[int, int]:
    return headers.by_offset(
        {
            headers.SOURCE_MAC: here.mac_bytes,
            headers.ETHER_TYPE: headers.TYPE_ARP,
            headers.ARP_FORMAT: headers.ETHERNET_AND_IP,
            headers.ARP_OPERATION: headers.ARP_REPLY,
            headers.ARP_SENDER: here.mac_bytes + here.ip_bytes,
        }
    )


def _datagram(here: Addresses) -> dict[int, int]:
    fields = {
        headers.SOURCE_MAC: here.mac_bytes,
        headers.ETHER_TYPE: headers.TYPE_IP,
        headers.SOURCE_PORT: here.port_bytes,
    }
    return headers.by_offset(fields) | ip_header(here)
