import random
import struct
import subprocess
import sys

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Loopback
from scapy.packet import Padding, Raw

from raspwire.compiler.errors import RaspwireError
from raspwire.inputs.captures import capture_frames
from support.captures import ETHER, IP4, IP6, traffic, write_capture
from support.command_line import raspwire

PACKETS = traffic()
REVERSE = ("run", "lib:reverse", "--vocab", "bytes", "--max-len", 1518)
both_formats = pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])


def read(path, layer="link", note=lambda message: None):
    return [bytes(frame) for frame in capture_frames(path, layer, note)]


def as_scapy_reads(packet, layer):
    if layer == "link":
        return bytes(packet)
    part = packet.getlayer(IP) or packet.getlayer(IPv6)
    if part is None or (layer != "ip" and IP in part and (part.flags.MF or part.frag)):
        return b""
    carried = part.getlayer(TCP) or part.getlayer(UDP)
    if layer == "payload":
        return bytes(carried.payload.load) if carried and type(carried.payload) is Raw else b""
    data = bytes(part if layer == "ip" else carried or part.payload)
    return data[: len(data) - len(packet.getlayer(Padding) or b"")]


@both_formats
@pytest.mark.parametrize("layer", ["link", "ip", "transport", "payload"])
def test_each_layer_is_what_another_library_finds(tmp_path, name, layer):
    notes, expected = [], [as_scapy_reads(packet, layer) for packet in PACKETS]
    assert read(write_capture(tmp_path / name, PACKETS), layer, notes.append) == expected
    lacking = {"link": 0, "ip": 1, "transport": 3, "payload": 5}[layer]
    assert [note[:6] for note in notes] == [f"{lacking} of 9"] * (lacking > 0)


@pytest.mark.parametrize("options", [{"endianness": ">"}, {"nano": True}], ids=str)
def test_other_kinds_of_pcap(tmp_path, options):
    assert read(write_capture(tmp_path / "a.pcap", PACKETS, **options)) == [*map(bytes, PACKETS)]


def test_sections_and_interfaces_each_have_their_own_link_type(tmp_path):
    datagram = UDP(sport=9, dport=7) / b"hi"
    links = [CookedLinux() / IP4, CookedLinuxV2() / IP6, Loopback() / IP4, IP6, ETHER / IP4]
    sections = [write_capture(tmp_path / "a.pcapng", [x / datagram]).read_bytes() for x in links]
    (path := tmp_path / "saved by wireshark.pcap").write_bytes(b"".join(sections))
    assert read(path, "payload") == [b"hi"] * 5


def test_a_faulty_ip_header_reaches_the_program_as_it_is(tmp_path):
    headers = [IP(src=IP4.src, dst=IP4.dst, **x) for x in ({"ihl": 2}, {"len": 5}, {"len": 99})]
    datagrams = [header / UDP(sport=9, dport=7) / b"hi" for header in headers]
    path = write_capture(tmp_path / "a.pcap", [ETHER / datagram for datagram in datagrams])
    assert read(path, "ip") == [*map(bytes, datagrams)]
    assert read(path, "payload") == [b""] * 3


def test_a_link_with_unknown_layers_is_read_only_whole(tmp_path):
    path = write_capture(tmp_path / "a.pcap", [b"radio"], linktype=127)
    assert read(path) == [b"radio"]
    with pytest.raises(RaspwireError, match="link type 127"):
        read(path, "ip")


@both_formats
def test_a_file_cut_anywhere_but_between_packets_is_refused(tmp_path, name):
    whole, cut = write_capture(tmp_path / name, PACKETS[:2]).read_bytes(), tmp_path / "cut"
    counts = []
    for size in range(len(whole)):
        cut.write_bytes(whole[:size])
        try:
            counts.append(len(read(cut)))
        except RaspwireError as error:
            assert "is cut short" in error.message
    assert counts == {"a.pcap": [0, 1], "a.pcapng": [0, 0, 1]}[name]


@both_formats
def test_damage_never_crashes(tmp_path, name):
    whole, rng = write_capture(tmp_path / name, PACKETS[:5:2]).read_bytes(), random.Random(0)
    refused = 0
    for at in range(len(whole)):
        (path := tmp_path / "damaged").write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        try:
            assert len(read(path, "payload")) in (2, 3)  # A block of an unknown type is skipped.
        except RaspwireError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (bytes(64), "is damaged after packet 1: a packet has no length"),
        (struct.pack("<4I", 0, 0, 1 << 31, 1 << 31), "a record claims to have 2147483648 bytes"),
        (struct.pack("<4I", 0, 0, 4, 2) + b"abcd", "a packet of 2 bytes is stored in 4"),
        (struct.pack("<4I", 0, 0, 4, 60) + b"abcd", "is truncated: 4 of its 60 bytes"),
        (struct.pack("<4I", 0, 0, 4, 4) + b"abc", "is cut short after packet 1"),
    ],
)
def test_a_fault_is_named_and_saves_nothing(tmp_path, tail, message):
    path = write_capture(tmp_path / "a.pcap", PACKETS[:1], endianness="<")
    path.write_bytes(path.read_bytes() + tail)
    done = raspwire(*REVERSE, "--inputs", path, "--save", tmp_path / "out.jsonl")
    assert (done.status, list(tmp_path.iterdir())) == (2, [path])
    assert message in done.stderr


def test_other_files_and_other_tokens_are_refused(tmp_path):
    (path := tmp_path / "a.pcap").write_text("No.,Time,Source")
    assert "is not a pcap or pcapng file" in raspwire(*REVERSE, "--inputs", path).stderr
    assert "holds no frames" in raspwire(*REVERSE, "--inputs", write_capture(path, [])).stderr
    letters = raspwire("run", "lib:reverse", "--vocab", "abc", "--inputs", path)
    assert (letters.status, "give --vocab bytes" in letters.stderr) == (2, True)


def test_results_keep_the_numbers_of_their_packets(tmp_path):
    path = write_capture(tmp_path / "a.pcap", [PACKETS[1], PACKETS[0]])
    done = raspwire(*REVERSE, "--inputs", path, "--layer", "payload", "--json")
    assert done.json["outputs"] == [None, list(b"ba")]


def test_a_layer_makes_standard_input_a_capture(tmp_path):
    command = [sys.executable, "-m", "raspwire", *map(str, REVERSE), "--inputs", "-"]
    capture = write_capture(tmp_path / "a.pcapng", PACKETS[:1]).read_bytes()
    done = subprocess.run([*command, "--layer", "payload"], input=capture, capture_output=True)
    assert done.stdout == b"[98, 97]\n"
