"""Packet captures, in pcap or pcapng: a frame of bytes for each packet.

dpkt unpacks each record, but its readers do not step through them: they take a file that is cut
short for a whole one, hide a packet's true length, and know only the first interface.
"""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from dpkt import UnpackError, pcap, pcapng

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.text import open_bytes
from raspwire.inputs.layers import from_layer

_LARGEST_RECORD = 1 << 24
"""No packet comes near it."""
_LINK_TYPE_BITS = 0xFFFF

_ByteOrder: TypeAlias = Literal["big", "little"]
_ORDERS: dict[bytes, _ByteOrder] = {
    pcapng.BYTE_ORDER_MAGIC.to_bytes(4): "big",
    pcapng.BYTE_ORDER_MAGIC_LE.to_bytes(4): "little",
}
_SECTION = pcapng.PCAPNG_BT_SHB.to_bytes(4)
_LEAST_BLOCK = 12
_BLOCKS = {
    pcapng.PCAPNG_BT_SHB: (pcapng.SectionHeaderBlock, pcapng.SectionHeaderBlockLE),
    pcapng.PCAPNG_BT_IDB: (pcapng.InterfaceDescriptionBlock, pcapng.InterfaceDescriptionBlockLE),
    pcapng.PCAPNG_BT_EPB: (pcapng.EnhancedPacketBlock, pcapng.EnhancedPacketBlockLE),
    pcapng.PCAPNG_BT_PB: (pcapng.PacketBlock, pcapng.PacketBlockLE),
}
_WITHOUT_PACKETS = (4, 5, 10)
"""The blocks of host names, statistics and decryption secrets."""


class _Packet(NamedTuple):
    link_type: int
    data: bytes
    length: int
    """On the wire."""


def capture_frames(path: Path, layer: str, note: Callable[[str], None]) -> Iterator[list[int]]:
    """A packet that lacks the layer gives an empty frame, so that results keep their places."""
    count = lacking = 0
    with open_bytes(path) as file:
        try:
            for packet in _packets(file, path, note):
                _check_whole(packet, f"packet {count + 1} of {path}")
                data = from_layer(layer, packet.link_type, packet.data)
                count, lacking = count + 1, lacking + (not data)
                yield list(data)
        except EOFError:
            raise _broken(path, "is cut short", count) from None
        except (UnpackError, ValueError) as error:
            raise _broken(path, "is damaged", count, f": {error}") from None
    if lacking:
        note(f"{lacking} of {count} packets have no {layer} layer, and give empty frames")


def _broken(path: Path, fault: str, count: int, why: str = "") -> RaspwireError:
    if not count:
        return RaspwireError(f"{path} {fault} before its first packet{why}", "copy it again")
    return RaspwireError(
        f"{path} {fault} after packet {count}{why}",
        f"copy it again, or keep what is sound with `editcap -r {path.name} NEW 1-{count}`",
    )


def _check_whole(packet: _Packet, name: str) -> None:
    if len(packet.data) > packet.length:
        raise ValueError(f"a packet of {packet.length} bytes is stored in {len(packet.data)}")
    if len(packet.data) < packet.length:
        raise RaspwireError(
            f"{name} is truncated: {len(packet.data)} of its {packet.length} bytes were captured",
            "capture with no snapshot length, as in `tcpdump -s 0`",
        )


def _read(file: io.BufferedReader, size: int) -> bytes:
    if not 0 <= size <= _LARGEST_RECORD:
        raise ValueError(f"a record claims to have {size} bytes")
    if len(data := file.read(size)) < size:
        raise EOFError
    return data


def _packets(file: io.BufferedReader, path: Path, note: Callable[[str], None]) -> Iterator[_Packet]:
    """The first bytes tell the format: Wireshark writes pcapng under either name."""
    magic = _read(file, 4)
    if magic == _SECTION:
        return _pcapng_packets(file, note)
    if int.from_bytes(magic) not in pcap.MAGIC_TO_PKT_HDR:
        raise RaspwireError(
            f"{path} is not a pcap or pcapng file: it starts with {magic.hex(' ')}",
            "unpack it if it is compressed, or save it as pcapng from Wireshark",
        )
    return _pcap_packets(file, magic)


def _pcap_packets(file: io.BufferedReader, magic: bytes) -> Iterator[_Packet]:
    record = pcap.MAGIC_TO_PKT_HDR[int.from_bytes(magic)]
    start = pcap.LEFileHdr if record.__hdr_fmt__.startswith("<") else pcap.FileHdr
    heading = start(magic + _read(file, start.__hdr_len__ - len(magic)))
    if heading.v_major != pcap.PCAP_VERSION_MAJOR:
        raise ValueError(f"it claims version {heading.v_major}")
    while file.peek(1):
        header = record(_read(file, record.__hdr_len__))
        if not header.len:
            raise ValueError("a packet has no length")  # as where a crash left a stretch of zeros
        yield _Packet(heading.linktype & _LINK_TYPE_BITS, _read(file, header.caplen), header.len)


def _pcapng_packets(file: io.BufferedReader, note: Callable[[str], None]) -> Iterator[_Packet]:
    interfaces: list[Any] = []
    skipped = set(_WITHOUT_PACKETS)
    for kind, order, data in _blocks(file):
        block = _BLOCKS[kind][order == "little"](data) if kind in _BLOCKS else None
        if kind == pcapng.PCAPNG_BT_SHB and block is not None:
            if block.v_major != pcapng.PCAPNG_VERSION_MAJOR:
                raise ValueError(f"it claims version {block.v_major}")
            interfaces = []
        elif kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(block)
        elif block is not None:
            if block.caplen > len(data) - block.__hdr_len__:
                raise ValueError("a packet is longer than its block")
            yield _Packet(
                _among(interfaces, block.iface_id).linktype, block.pkt_data, block.pkt_len
            )
        elif kind == pcapng.PCAPNG_BT_SPB:  # which dpkt lacks: a length, and then the packet
            length, interface = int.from_bytes(data[8:12], order), _among(interfaces, 0)
            stored = data[12:-4][: min(length, interface.snaplen or length)]
            yield _Packet(interface.linktype, stored, length)
        elif kind not in skipped:
            skipped.add(kind)
            note(f"Skipping the capture's blocks of the unknown type {kind:#x}")


def _among(interfaces: list[Any], number: int) -> Any:
    if number >= len(interfaces):
        raise ValueError(f"there is no interface {number}")
    return interfaces[number]


def _blocks(file: io.BufferedReader) -> Iterator[tuple[int, _ByteOrder, bytes]]:
    """The type, byte order and bytes of each. The type of the first has been read."""
    data = _SECTION
    while data or file.peek(1):
        data += _read(file, _LEAST_BLOCK - len(data))
        if data.startswith(_SECTION):
            if data[8:] not in _ORDERS:
                raise ValueError("a section has no mark of its byte order")
            order = _ORDERS[data[8:]]
        length = int.from_bytes(data[4:8], order)
        if length < _LEAST_BLOCK or length % 4:
            raise ValueError(f"a block claims to have {length} bytes")
        data += _read(file, length - _LEAST_BLOCK)
        if data[-4:] != data[4:8]:
            raise ValueError("the two lengths of a block differ")
        yield int.from_bytes(data[:4], order), order, data
        data = b""
