import re

import pytest

from raspwire.boards.catalogue import find_board
from raspwire.boards.clocks import fastest_clock
from raspwire.boards.ethernet.udp import Udp
from raspwire.boards.folder import Build
from raspwire.boards.top import BoardTop
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire
from support.ethernet import PROGRAMS, YARDSTICKS
from support.link import ModelBoard, interface
from support.udp_server import serving

COLORLIGHT = "colorlight-5a-75b"
UDP = ("--link", "udp")


@pytest.mark.parametrize(
    ("name", "taps", "pull_ups"),
    [(COLORLIGHT, [0] * 6 + [80] * 5, 0), ("ecpix5-85f", [0] * 10 + [80], 4)],
)
def test_each_board_has_its_own_delays_and_straps(name, taps, pull_ups):
    board = find_board(name)
    top = BoardTop(board, Udp(), interface(), fastest_clock(board, 125))
    files = board.platform().prepare(top, "top", emit_src=False).files
    assert sorted(map(int, re.findall(r"DEL_VALUE (\d+)", files["top.il"]))) == taps
    assert len(re.findall(r"rx_data.*PULLMODE=UP", files["top.lpf"])) == pull_ups


def test_addresses_are_recorded_and_the_virtual_board_answers_at_them(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    addresses = ("--ip", "192.0.2.9", "--udp-port", 7, "--mac", "02:00:00:00:00:AB")
    made = built(tmp_path, *SMALL_SORT, *UDP, *addresses, board="ecpix5-45f")
    assert made["link"] == {"kind": "udp", "ip": "192.0.2.9", "port": 7, "mac": "02:00:00:00:00:ab"}
    assert made["clock_mhz"] == 125
    done = raspwire("send", tmp_path, "--virtual", "--check", "--json", "3,1,2", "15")
    assert (done.status, done.json["outputs"]) == (0, [[1, 2, 3], [15]])


def test_send_reaches_a_board_at_its_address(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    built(tmp_path, "lib:reverse", "--vocab", "0..255", "--max-len", 8, *UDP, board=COLORLIGHT)
    board = ModelBoard(Build.open(tmp_path).interface)

    def answer(request):
        board.send(request)
        return [board.receive(0)]

    with serving(answer) as address:
        done = raspwire("send", tmp_path, "--udp", address, "--check", "--json", "3,1,2")
        assert (done.status, done.json["outputs"]) == (0, [[2, 1, 3]])
        both = raspwire("send", tmp_path, "--udp", address, "--virtual", "3,1,2")
        assert both.status == 2
        assert "there must be one board" in both.stderr
    serial = raspwire("send", tmp_path, "--port", tmp_path / "tty", "3,1,2")
    assert serial.status == 2
    assert "give --udp" in serial.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*UDP, "--board", "ulx3s-85f"), "no Gigabit Ethernet port"),
        ((*UDP, "--board", "icestick"), "no Gigabit Ethernet port"),
        ((*UDP, "--board", COLORLIGHT, "--clock", 100), "only at 125 MHz"),
        ((*UDP, "--board", COLORLIGHT, "--baud", 9600), "drop --baud"),
        ((*UDP, "--board", COLORLIGHT, "--ip", "192.0.2"), "not an IPv4 address"),
        (("--board", COLORLIGHT, "--ip", "192.0.2.9"), "--link udp"),
    ],
)
def test_a_link_that_cannot_be_built_is_refused(tmp_path, monkeypatch, arguments, message):
    tries = skip_routing(monkeypatch)
    done = raspwire("build", *SMALL_SORT, *arguments, "-o", tmp_path)
    assert (done.status, tries) == (2, [])
    assert message in done.stderr


def test_a_frame_must_fit_the_boards_buffer(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    source = ("lib:reverse", "--vocab", "0..1", "--max-len", 15_310)
    done = raspwire("build", *source, *UDP, "--board", COLORLIGHT, "-o", tmp_path)
    assert done.status == 2
    assert "15321 bytes, and the UDP link holds 15320" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("board", [COLORLIGHT, "ecpix5-85f"])
def test_the_bitstream_closes_at_125_mhz(tmp_path, board, name):
    vocab, max_len = PROGRAMS[name]
    source = (YARDSTICKS / f"{name}.rasp", "--vocab", vocab, "--max-len", max_len)
    made = built(tmp_path, *source, *UDP, board=board)
    assert made["fmax_mhz"] >= made["clock_mhz"] == 125
    assert (tmp_path / "top.bit").stat().st_size > 100_000
