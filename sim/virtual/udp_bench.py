"""The cocotb bench that plays a PHY and a host's network stack, behind a loopback UDP port."""

import json
import os
import socket
from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge, Timer, with_timeout

from raspwire.compiler.files import write_atomically
from raspwire.hdl.ethernet.addresses import Addresses
from raspwire.hdl.ethernet.headers import GAP_BYTES, MAX_PAYLOAD
from raspwire.sim.virtual.frames import arp_reply, arp_request, on_wire, read_datagram, udp_frame
from raspwire.sim.virtual.idling import Idling
from raspwire.sim.virtual.settings import ADDRESS_FILE, SETTINGS_VARIABLE, BenchSettings
from raspwire.sim.virtual.udp import LOOPBACK

_BYTE_NS = 8
_IDLE_BYTES = 64
"""The least that the wire rests between two looks at the socket."""
_ARP_BYTES = 1000
"""How long to wait for the answer."""


@cocotb.test()
async def serve(dut: Any) -> None:
    settings = BenchSettings(**json.loads(os.environ[SETTINGS_VARIABLE]))
    board = Addresses(settings.link["ip"], settings.link["port"], settings.link["mac"])
    host = Addresses(str(IPv4Address(int(IPv4Address(board.ip)) ^ 1)))
    dut.rx_ctl.value = 0
    dut.rx_data.value = 0
    for pin in dut.oscillator, dut.rx_clk:
        Clock(pin, _BYTE_NS, "ns", impl="gpi").start(start_high=False)
    await Timer(settings.start_clocks * _BYTE_NS, "ns")

    await _send(dut, arp_request(host, board))
    answer = await with_timeout(_receive(dut), _ARP_BYTES * _BYTE_NS, "ns")
    assert answer == on_wire(arp_reply(board, host)), f"a faulty ARP reply: {answer.hex()}"

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind((LOOPBACK, 0))
        server.setblocking(False)
        cocotb.start_soon(_deliver(dut, server, board, host))
        write_atomically(Path(ADDRESS_FILE), str(server.getsockname()[1]))
        idling = Idling(1000 * _IDLE_BYTES * _BYTE_NS)
        while os.getppid() == settings.parent:
            try:
                payload, (_, port) = server.recvfrom(MAX_PAYLOAD + 1)
            except (BlockingIOError, ConnectionError):
                await idling.wait()
            else:
                await _send(dut, udp_frame(replace(host, port=port), board, payload))


async def _deliver(dut: Any, server: socket.socket, board: Addresses, host: Addresses) -> None:
    while True:
        port, payload = read_datagram(await _receive(dut), board, host)
        server.sendto(payload, (LOOPBACK, port))


async def _send(dut: Any, frame: bytes) -> None:
    """Each nibble changes midway between two edges of the clock."""
    half_byte = Timer(_BYTE_NS / 2, "ns")
    await FallingEdge(dut.rx_clk)
    await Timer(_BYTE_NS / 4, "ns")
    dut.rx_ctl.value = 1
    for byte in on_wire(frame):
        for nibble in byte & 15, byte >> 4:
            dut.rx_data.value = nibble
            await half_byte
    dut.rx_ctl.value = 0
    await Timer((GAP_BYTES - 1) * _BYTE_NS, "ns")


async def _receive(dut: Any) -> bytes:
    """Samples midway between edges, where the level of the clock tells which nibble is which."""
    half_byte = Timer(_BYTE_NS / 2, "ns")
    await RisingEdge(dut.tx_ctl)
    await Timer(_BYTE_NS / 4, "ns")
    low: list[int] = []
    high: list[int] = []
    while dut.tx_ctl.value:
        (low if dut.tx_clk.value else high).append(int(dut.tx_data.value))
        await half_byte
    return bytes(first | second << 4 for first, second in zip(low, high, strict=True))
