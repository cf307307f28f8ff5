"""Picks out the frames that are for this board: ARP requests and UDP datagrams."""

from collections.abc import Iterable
from itertools import chain

from amaranth.hdl import Cat, Module, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from raspwire.hdl.ethernet import headers
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.logic import SETTLING_CLOCKS, Checksum, byte_as_word, look_up, sum_of
from raspwire.hdl.stream import delayed, tentative

_LENGTH_BITS = headers.MAX_FRAME.bit_length()

# The bits that matter, where not all do: the group bit of a MAC address, a length beyond any
# frame's, and every fragment field but "do not fragment".
_FROM_ONE_STATION = {headers.SOURCE_MAC[0]: 0x01}
_WHOLE_DATAGRAM = {
    headers.IP_LENGTH[0]: 0xFF << _LENGTH_BITS - 8 & 0xFF,
    headers.IP_FRAGMENT[0]: 0x3F,
    headers.IP_FRAGMENT[1]: 0xFF,
}


class Parser(wiring.Component):
    """Gives bytes of every frame on both outputs, and calls them good on at most one.

    `udp` has the peer and the payload, and `arp` the source MAC address and the sender.
    """

    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses
        super().__init__(
            {"i": In(tentative(8)), "arp": Out(tentative(8)), "udp": Out(tentative(8))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        frame = _Frame(m, self.i)
        here = self._addresses

        to_here = frame.matches({headers.DESTINATION_MAC: here.mac_bytes})
        to_all = frame.matches({headers.DESTINATION_MAC: headers.BROADCAST})
        asks_for_us = frame.matches(
            {
                headers.ETHER_TYPE: headers.TYPE_ARP,
                headers.ARP_FORMAT: headers.ETHERNET_AND_IP,
                headers.ARP_OPERATION: headers.ARP_REQUEST,
                headers.ARP_TARGET_IP: here.ip_bytes,
            },
            zeros=_FROM_ONE_STATION,
        )
        to_our_port = frame.matches(
            {
                headers.ETHER_TYPE: headers.TYPE_IP,
                headers.IP_VERSION: headers.VERSION_4_NO_OPTIONS,
                headers.IP_PROTOCOL: headers.PROTOCOL_UDP,
                headers.DESTINATION_IP: here.ip_bytes,
                headers.DESTINATION_PORT: here.port_bytes,
            },
            zeros=_FROM_ONE_STATION | _WHOLE_DATAGRAM,
        )
        in_payload, lengths_agree = _follow_lengths(m, frame)
        sums_agree = _check_sums(m, frame, in_payload)

        # The matches hold a clock after `frame.end`, and the sums when they have settled.
        good = delayed(m, self.i.good, 2)
        is_arp = good & (to_here | to_all) & asks_for_us
        is_udp = good & to_here & to_our_port & delayed(m, lengths_agree)
        wait = SETTLING_CLOCKS - 1
        data, end = delayed(m, frame.data), delayed(m, frame.end, SETTLING_CLOCKS + 1)
        in_peer = frame.at(chain(headers.SOURCE_MAC, headers.SOURCE_IP, headers.SOURCE_PORT))
        m.d.comb += [
            self.arp.payload.eq(data),
            self.arp.valid.eq(delayed(m, frame.at(chain(headers.SOURCE_MAC, headers.ARP_SENDER)))),
            self.arp.end.eq(end),
            self.arp.good.eq(delayed(m, is_arp, wait + 1)),
            self.udp.payload.eq(data),
            self.udp.valid.eq(delayed(m, in_peer | in_payload)),
            self.udp.end.eq(end),
            self.udp.good.eq(delayed(m, delayed(m, is_udp, wait) & sums_agree)),
        ]
        return m


class _Frame:
    """The arriving bytes a clock later, when what their offset means has been looked up."""

    def __init__(self, m: Module, arrivals: wiring.PureInterface) -> None:
        self._m = m
        self._arrives = arrivals.valid
        self._offset = Signal(range(headers.PAYLOAD + 1))
        self.data = delayed(m, arrivals.payload)
        self.valid = delayed(m, arrivals.valid)
        self.end = delayed(m, arrivals.end)
        self.is_odd = Signal()
        previous = Signal(8, reset_less=True)
        self.word = Cat(self.data, previous)
        """The 16-bit field that ends with this byte."""

        with m.If(arrivals.end):
            m.d.sync += self._offset.eq(0)
        with m.Elif(arrivals.valid):
            following = {at: min(at + 1, headers.PAYLOAD) for at in range(headers.PAYLOAD + 1)}
            m.d.sync += self._offset.eq(look_up(following, self._offset))
        with m.If(self.valid):
            m.d.sync += [previous.eq(self.data), self.is_odd.eq(~self.is_odd)]
        with m.If(self.end):
            m.d.sync += self.is_odd.eq(0)

    def at(self, offsets: Iterable[int]) -> Value:
        """Whether there is a byte, at one of these offsets. PAYLOAD stands for all from there."""
        return delayed(self._m, self._arrives & look_up(dict.fromkeys(offsets, 1), self._offset))

    def matches(self, fields: dict[range, bytes], zeros: dict[int, int] | None = None) -> Value:
        """Whether the fields had these values, and the bits in `zeros` were clear."""
        m = self._m
        values = headers.by_offset(fields)
        expected = delayed(m, look_up(values, self._offset))
        mask = delayed(m, look_up(dict.fromkeys(values, 0xFF) | (zeros or {}), self._offset))
        differs = delayed(m, self.valid & ((self.data ^ expected) & mask).any())
        matches = Signal(init=1)
        m.d.sync += matches.eq(delayed(m, self.end) | matches & ~differs)
        return matches


def _follow_lengths(m: Module, frame: _Frame) -> tuple[Value, Value]:
    """Whether a byte is payload, not padding; and whether the frame, IP and UDP lengths agree."""
    ip_length = Signal(_LENGTH_BITS, reset_less=True)
    with m.If(frame.at(headers.IP_LENGTH[-1:])):
        m.d.sync += ip_length.eq(frame.word)
    udp_length = delayed(m, (ip_length - len(headers.IP_HEADER))[:16])
    agree = Signal(reset_less=True)
    with m.If(frame.at(headers.UDP_LENGTH[-1:])):
        m.d.sync += agree.eq(frame.word == udp_length)

    to_follow = Signal(signed(_LENGTH_BITS + 1), reset_less=True)
    is_complete = to_follow[-1]
    in_payload = frame.at([headers.PAYLOAD]) & ~is_complete
    with m.If(frame.at(headers.UDP_HEADER)):
        m.d.sync += to_follow.eq(delayed(m, udp_length - (len(headers.UDP_HEADER) + 1)))
    with m.Elif(in_payload):
        m.d.sync += to_follow.eq(to_follow - 1)
    return in_payload, agree & is_complete


def _check_sums(m: Module, frame: _Frame, in_payload: Value) -> Value:
    """Whether both checksums are right, SETTLING_CLOCKS after `frame.end`."""
    # The IP length stands in for the UDP length of the pseudo-header.
    m.submodules.udp_sum = udp = Checksum(sum_of(headers.PROTOCOL_UDP) - len(headers.IP_HEADER))
    m.submodules.ip_sum = ip = Checksum()
    summed = chain(headers.IP_LENGTH, headers.SOURCE_IP, headers.DESTINATION_IP, headers.UDP_HEADER)
    clear = delayed(m, frame.end, SETTLING_CLOCKS)
    m.d.comb += [
        udp.word.eq(byte_as_word(frame.data, frame.is_odd, frame.at(summed) | in_payload)),
        ip.word.eq(byte_as_word(frame.data, frame.is_odd, frame.at(headers.IP_HEADER))),
        udp.clear.eq(clear),
        ip.clear.eq(clear),
    ]
    is_omitted = Signal(reset_less=True)
    with m.If(frame.at(headers.UDP_CHECKSUM[-1:])):
        m.d.sync += is_omitted.eq(frame.word == 0)
    return delayed(m, ip.sum.all()) & (delayed(m, udp.sum.all()) | is_omitted)
