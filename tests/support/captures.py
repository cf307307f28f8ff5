"""Captures that Scapy writes. raspwire reads them with other libraries."""

import random

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import PcapNgWriter, PcapWriter

# With every address given, Scapy looks nothing up.
ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
IP4 = IP(src="192.0.2.1", dst="192.0.2.2")
IP6 = IPv6(src="2001:db8::1", dst="2001:db8::2")


def traffic():
    """Of every kind, as it is on a wire: padded, and from 60 bytes to 1,518."""
    noise = random.Random(0).randbytes
    options = IP(src=IP4.src, dst=IP4.dst, options=[IPOption_NOP()] * 8)
    packets = [
        ETHER / IP4 / UDP(sport=9, dport=7) / b"ab",
        ETHER / ARP(hwsrc=ETHER.src, psrc=IP4.src, pdst=IP4.dst),
        ETHER / options / TCP(sport=9, dport=7, options=[("MSS", 1460)]) / noise(99),
        ETHER / Dot1Q(vlan=5) / IP4 / UDP(sport=9, dport=7, chksum=0) / noise(1472),
        ETHER / IP6 / IPv6ExtHdrHopByHop() / UDP(sport=9, dport=7) / noise(5),
        ETHER / IP4 / TCP(sport=9, dport=7),
        ETHER / IP4 / ICMP() / noise(3),
        *(ETHER / part for part in fragment(IP4 / UDP(sport=9, dport=7) / noise(30), 24)),
    ]
    return [Ether(bytes(packet).ljust(60, b"\0")) for packet in packets]


def write_capture(path, packets, **options):
    writer = PcapNgWriter if path.suffix == ".pcapng" else PcapWriter
    with writer(str(path), **options) as file:
        file.write(packets)
    return path
