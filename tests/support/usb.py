"""The serial ports of FTDI bridges, as pyserial lists them on each system."""

from serial.tools.list_ports_common import ListPortInfo

CHANNELS = {0x6010: 2, 0x6011: 4, 0x6014: 1, 0x6015: 1}


def plug_in(monkeypatch, *bridges):
    """These are then the only ports that there are."""
    ports = [port for bridge in bridges for port in bridge]
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: ports)


def _port(device, product, serial, location):
    port = ListPortInfo(device, skip_link_detection=True)
    port.vid, port.pid, port.serial_number, port.location = 0x0403, product, serial, location
    return port


def linux_ports(serial, plug=0, product=0x6010):
    return [
        _port(f"mock/ttyUSB{4 * plug + at}", product, serial, f"1-{plug}:1.{at}")
        for at in range(CHANNELS[product])
    ]


def macos_ports(serial, plug=0, product=0x6010):
    return [
        _port(f"mock/cu.usbserial-{serial}{at}", product, serial, f"20-{plug}")
        for at in range(CHANNELS[product])
    ]


def windows_ports(serial, plug=0, product=0x6010):
    """Numbered backwards, since Windows promises no order."""
    return [
        _port(f"mock/COM{4 * plug + 9 - at}", product, serial + "ABCD"[at], None)
        for at in range(CHANNELS[product])
    ]
