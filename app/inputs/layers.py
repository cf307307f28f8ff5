"""Where each layer of a packet lies. The bytes are the captured ones, never packed anew."""

from typing import Any, ClassVar

from dpkt import UnpackError, ethernet, ip, ip6, pcap, sll, sll2, tcp, udp

from raspwire.compiler.errors import RaspwireError

_LOOPBACK_BYTES = 4
_LOOPBACKS = (0, 108)
_BARE = (12, 14, 101, 228, 229)
"""Link types as files have them: dpkt's names for these depend on the host."""
_COOKED = {pcap.DLT_LINUX_SLL: sll.SLL, pcap.DLT_LINUX_SLL2: sll2.SLL2}
_VERSIONS = {ethernet.ETH_TYPE_IP: 4, ethernet.ETH_TYPE_IP6: 6}


# With no table of what they may carry, these leave their data as bytes.
class _EthernetHeader(ethernet.Ethernet):  # type: ignore[misc]
    _typesw: ClassVar[dict[int, type]] = {}


class _Ip4Header(ip.IP):  # type: ignore[misc]
    _protosw: ClassVar[dict[int, type]] = {}


class _Ip6Header(ip6.IP6):  # type: ignore[misc]
    _protosw: ClassVar[dict[int, type]] = {}


def from_layer(layer: str, link_type: int, packet: bytes) -> bytes:
    """From the layer's header to the end of its data. Empty if the packet has no such layer."""
    if layer == "link":
        return packet
    try:
        version, data = _network(link_type, packet)
        if version is None or version not in _VERSIONS.values():
            return b""
        if layer == "ip":
            return _without_padding(version, data)
        protocol, data = _transport(version, data)
        return data if layer == "transport" else _payload(protocol, data)
    except (UnpackError, LookupError):
        return b""


def _network(link_type: int, packet: bytes) -> tuple[int | None, bytes]:
    """The version of IP that the link says that it carries, if any, and what it carries."""
    if link_type in (*_BARE, *_LOOPBACKS):
        data = packet[_LOOPBACK_BYTES:] if link_type in _LOOPBACKS else packet
        return data[0] >> 4, data
    if cooked := _COOKED.get(link_type):
        # Its type and what follows, tags included, read as those of an Ethernet frame.
        kind = cooked(packet[: cooked.__hdr_len__]).ethtype
        packet = bytes(12) + kind.to_bytes(2) + packet[cooked.__hdr_len__ :]
    elif link_type != pcap.DLT_EN10MB:
        raise RaspwireError(
            f"the capture has link type {link_type}, in which raspwire cannot find the layers",
            "give --layer link, or capture on Ethernet, loopback or `any`",
        )
    frame = _EthernetHeader(packet)
    return _VERSIONS.get(frame._next_type), frame.data


def _without_padding(version: int, data: bytes) -> bytes:
    """A length that cannot be true cuts nothing: a program may be there to find such packets."""
    if version == 4:
        length, least = int.from_bytes(data[2:4]), ip.IP.__hdr_len__
    else:
        least = ip6.IP6.__hdr_len__
        length = least + int.from_bytes(data[4:6])
        # Where the card cuts segments, the capture has them whole and with a length of 0.
        least += data[6:7] != bytes([ip.IP_PROTO_NONE])
    return data[:length] if length >= least else data


def _transport(version: int, data: bytes) -> tuple[int | None, bytes]:
    """A fragment has none, since it would pass for the whole."""
    header: Any = (_Ip4Header if version == 4 else _Ip6Header)(data)
    if version == 4:
        is_fragment, length = header.mf or header.offset, header.len
    else:
        cut = header.extension_hdrs.get(ip.IP_PROTO_FRAGMENT)
        is_fragment, length = cut and (cut.m_flag or cut.frag_off), header.__hdr_len__ + header.plen
    if is_fragment or header.v != version or length > len(data):
        return None, b""
    return getattr(header, "p", None), header.data


def _payload(protocol: int | None, data: bytes) -> bytes:
    if protocol == ip.IP_PROTO_TCP:
        return bytes(tcp.TCP(data).data)
    if protocol == ip.IP_PROTO_UDP and (length := udp.UDP(data).ulen or len(data)) <= len(data):
        return data[udp.UDP.__hdr_len__ : length]
    return b""
