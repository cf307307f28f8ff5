"""Every port here is a pseudo-terminal of the test's own, or a mock, and UDP stays on loopback."""

import errno
import os
import select
import termios
import time
import tty
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread

import pytest
import serial

from raspwire.boards.catalogue import find_board
from raspwire.boards.ethernet.transport import UdpTransport
from raspwire.boards.folder import Build
from raspwire.boards.host.finding import find_port
from raspwire.boards.host.serial_port import Deframer, frame
from support.builds import built, skip_routing
from support.command_line import raspwire
from support.link import ModelBoard
from support.udp_server import serving
from support.usb import linux_ports, macos_ports, plug_in, windows_ports

REVERSE = ("lib:reverse", "--vocab", "0..255", "--max-len", 8)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("ada-lovelace")
    with pytest.MonkeyPatch.context() as patch:
        skip_routing(patch)
        built(root / "uart", *REVERSE)
        built(root / "udp", *REVERSE, "--link", "udp", board="colorlight-5a-75b-v8")
    return root


@pytest.fixture(autouse=True)
def no_real_ports(monkeypatch):
    plug_in(monkeypatch)


def model(folder, **changes):
    """Gives the replies to a packet."""
    board = ModelBoard(replace(Build.open(folder).interface, **changes))

    def replies(packet):
        board.send(packet)
        return [board.receive(0)]

    return replies


@contextmanager
def terminal(replies, speed=termios.B3000000, otherwise=b""):
    """A board on a pseudo-terminal, which understands only at its own speed."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    done, deframer = Event(), Deframer()

    def serve():
        while not done.is_set():
            if select.select([ours], [], [], 0.01)[0]:
                data = os.read(ours, 1 << 16)
                if termios.tcgetattr(theirs)[4] != speed:
                    os.write(ours, otherwise)
                    continue
                for packet in deframer.feed(data):
                    os.write(ours, b"".join(map(frame, replies(packet))))

    thread = Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        done.set()
        thread.join()
        os.close(ours)
        os.close(theirs)


def failure(folder, *options):
    """The step that failed, and all that was said of it."""
    done = raspwire("selftest", folder, *options, "--json")
    *passed, failed = done.json["steps"]
    assert done.status and not done.json["ok"] and not failed["ok"]
    assert all(step["ok"] for step in passed)
    assert failed["detail"] in (folder / "selftest.txt").read_text()
    return failed["step"], f"{failed['detail']}\n{done.stderr}"


def test_a_board_is_found_and_its_report_names_nobody(folders, monkeypatch):
    with terminal(model(folders / "uart")) as device:
        ports = linux_ports("SERIAL77")
        ports[1].device = device
        plug_in(monkeypatch, ports)
        done = raspwire("selftest", folders / "uart", "--json").json
    assert done["ok"]
    assert [step["step"] for step in done["steps"]] == [
        "board",
        "answer",
        "design",
        "link",
        "frames",
    ]
    report = (folders / "uart" / "selftest.txt").read_text()
    assert "200 random frames match" in report and done["design_id"] in report
    assert not any(word in report for word in ("lovelace", "SERIAL77", device, "reverse"))


@pytest.mark.parametrize(
    ("board", "ports", "expected"),
    [
        ("icebreaker", linux_ports("A")[1:], "ttyUSB1"),
        ("icebreaker", macos_ports("FT9"), "cu.usbserial-FT91"),
        ("icebreaker", windows_ports("FT9"), "COM8"),
        ("ecpix5-85f", linux_ports("A", product=0x6011), "ttyUSB2"),
        ("icepi-zero", linux_ports("A") + linux_ports("B", 1, 0x6015), "ttyUSB4"),
    ],
)
def test_the_uart_is_told_from_a_bridges_other_ports(monkeypatch, board, ports, expected):
    plug_in(monkeypatch, ports)
    assert find_port(find_board(board)) == f"mock/{expected}"


def test_no_board_is_named_and_so_are_two(folders, monkeypatch):
    assert "no icebreaker is plugged in" in failure(folders / "uart")[1]
    plug_in(monkeypatch, linux_ports("A1"), linux_ports("B2", 1))
    assert "A1 on mock/ttyUSB1, B2 on mock/ttyUSB5" in failure(folders / "uart")[1]
    assert "A1" not in (folders / "uart" / "selftest.txt").read_text()
    assert "there is no serial port mock/ttyUSB5" in failure(folders / "uart", "--serial", "B2")[1]


@pytest.mark.parametrize(
    ("number", "cause"),
    [(errno.EACCES, "no permission"), (errno.EBUSY, "in use"), (errno.EINVAL, "refuses the baud")],
)
def test_a_port_that_does_not_open_is_explained(folders, monkeypatch, number, cause):
    def refuse(*arguments, **options):
        raise serial.SerialException(number, "could not open port")

    monkeypatch.setattr(serial, "Serial", refuse)
    step, said = failure(folders / "uart", "--port", "mock/port")
    assert step == "board" and cause in said


@pytest.mark.parametrize(
    ("speed", "otherwise", "cause"),
    [
        (termios.B115200, b"", "wrong baud rate: the board answers at 115200"),
        (termios.B300, b"\xf0\x80", "bytes came, but no answer: a wrong baud rate"),
        (termios.B300, b"", "no answer: not flashed"),
    ],
)
def test_a_silent_board_is_asked_at_other_rates(folders, speed, otherwise, cause):
    with terminal(model(folders / "uart"), speed, otherwise) as device:
        step, said = failure(folders / "uart", "--port", device, "--timeout", 0.2)
    assert step == "answer" and cause in said


def test_another_design_is_named(folders):
    with terminal(model(folders / "uart", design_id="00000000deadbeef")) as device:
        step, said = failure(folders / "uart", "--port", device)
    assert step == "design" and "runs design 00000000deadbeef" in said and "raspwire flash" in said


def test_wrong_answers_fail_the_frames(folders):
    right = model(folders / "uart")

    def wrong(packet):
        (reply,) = right(packet)
        return [reply[:-2] + bytes([reply[-2] ^ 1, 0]) if packet[0] == 1 else reply]

    with terminal(wrong) as device:
        step, said = failure(folders / "uart", "--port", device)
    assert step == "frames" and "differ from the reference" in said


def test_a_line_that_loses_requests_fails_the_link(folders):
    right, seen = model(folders / "uart"), []

    def lossy(packet):
        seen.append(packet)
        return [] if len(seen) % 4 == 0 else right(packet)

    with terminal(lossy) as device:
        step, said = failure(folders / "uart", "--port", device)
    assert step == "link" and "--baud below 3000000" in said


def coming_up_after(seconds, replies):
    asked = []

    def late(packet):
        asked.append(time.monotonic())
        return replies(packet) if asked[-1] - asked[0] > seconds else []

    return late


def test_a_link_that_comes_up_late_is_waited_for_at_the_builds_address(folders, monkeypatch):
    with serving(coming_up_after(1.1, model(folders / "udp"))) as loopback:
        asked = []
        monkeypatch.setattr(
            "raspwire.boards.ethernet.transport.UdpTransport",
            lambda address, port: asked.append(address) or UdpTransport(loopback, port),
        )
        done = raspwire("selftest", folders / "udp")
    assert (done.status, asked) == (0, ["192.168.1.50"])
    assert "the link came up late" in done.stdout


def test_send_asks_in_the_second_half_of_its_timeout_too(folders):
    with serving(coming_up_after(1.1, model(folders / "udp"))) as address:
        done = raspwire("send", folders / "udp", "--udp", address, "--timeout", 2, "1,2")
    assert done.stdout == "[2, 1]\n"


def test_a_link_that_never_comes_up_is_named(folders):
    with serving(lambda packet: []) as address:
        step, said = failure(folders / "udp", "--udp", address, "--timeout", 0.1)
    assert step == "answer" and "no link at 1 Gb/s" in said
    assert "127.0.0.1" not in (folders / "udp" / "selftest.txt").read_text()


def test_a_virtual_board_passes_and_a_users_file_is_kept(folders, tmp_path):
    (mine := tmp_path / "notes.txt").write_text("mine")
    command = ["selftest", folders / "uart", "--virtual", "--random", 2, "--report", mine]
    assert (raspwire(*command).status, mine.read_text()) == (2, "mine")
    assert raspwire(*command, "--force", "--json").json["ok"]
    assert "virtual: board top" in mine.read_text()
