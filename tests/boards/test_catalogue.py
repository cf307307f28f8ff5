import re
import subprocess
import sys

import pytest
from amaranth_boards.icestick import ICEStickPlatform

from raspwire.boards.catalogue import BOARDS, find_board
from raspwire.boards.clocks import Clock, fastest_clock
from raspwire.boards.uart import Uart
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import WireFormat
from support.command_line import raspwire
from support.link import interface


def baud(board, mhz, asked=None, fastest=False):
    return Uart(asked, fastest).settled(find_board(board), WireFormat(interface()), Clock(mhz)).baud


def test_boards_are_listed_with_their_resources():
    listed = {board["name"]: board for board in raspwire("boards", "--json").json["boards"]}
    assert list(listed) == [board.name for board in BOARDS]
    assert listed["icebreaker"]["resources"] == {"luts": 5280, "ffs": 5280, "brams": 30, "dsps": 8}
    assert "ecpix5-85f            LFE5UM5G-85F  83,640" in raspwire("boards").stdout


def test_a_platform_may_be_a_class_or_the_place_of_one(tmp_path):
    file = tmp_path / "my board.py"
    file.write_text("from amaranth_boards.icestick import ICEStickPlatform as Mine")
    for name in (ICEStickPlatform, "amaranth_boards.icestick:ICEStickPlatform", f"{file}:Mine"):
        assert find_board(name).part.resources.luts == 1280


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("icebraker", "did you mean icebreaker"),
        ("ecpix5", "did you mean ecpix5-45f or ecpix5-85f"),
        ("missing.py:Board", "cannot load missing.py"),
        ("json:Board", "json does not define 'Board'"),
        ("amaranth_boards.arty_a7:ArtyA7_35Platform", "cannot build for the chip"),
    ],
)
def test_a_bad_board_is_explained(name, message):
    with pytest.raises(RaspwireError, match=message):
        assert find_board(name).part


@pytest.mark.parametrize("mhz", [16.5, 36, 48, 50.25, 96, 120])
def test_ice40_dividers_agree_with_icepll(mhz):
    said = subprocess.check_output(["icepll", "-i", "12", "-o", str(mhz)], text=True)
    words = said.split()
    theirs = tuple(int(words[words.index(name) + 1]) for name in ("DIVR:", "DIVF:", "DIVQ:"))
    assert fastest_clock(find_board("icestick"), mhz) == Clock(mhz, theirs)


@pytest.mark.parametrize("board", BOARDS, ids=lambda board: board.name)
def test_a_clock_is_never_faster_than_asked_nor_much_slower(board):
    for mhz in range(17, 150, 7):
        assert 0.9 * mhz < fastest_clock(board, mhz).mhz <= mhz * 1.0001


@pytest.mark.parametrize("mhz", [36, 54, 72, 94.5])
def test_gowin_dividers_agree_with_apicula(mhz):
    command = [sys.executable, "-m", "apycula.gowin_pll", "-i", "27", "-o", str(mhz)]
    said = subprocess.check_output(command, text=True)
    reference, feedback, vco = map(int, re.findall(r"DIV_SEL\((\d+)\)", said))
    theirs = Clock(mhz, (reference + 1, feedback + 1, vco))
    assert fastest_clock(find_board("tang-nano-9k"), mhz) == theirs


def test_a_package_with_no_pll_runs_from_its_oscillator():
    class Bare(ICEStickPlatform):
        package = "VQ100"

    assert fastest_clock(find_board(Bare), 96) == Clock(12)


def test_the_oscillator_needs_no_pll_and_is_the_floor_on_ice40():
    assert fastest_clock(find_board("icebreaker"), 15) == Clock(12)
    with pytest.raises(RaspwireError, match="give --clock 12 or more"):
        fastest_clock(find_board("icebreaker"), 11)


@pytest.mark.parametrize(
    ("board", "mhz", "expected"),
    [
        ("icebreaker", 48, 6_000_000),
        ("icebreaker", 47, 4_800_000),
        ("icestick", 72, 8_000_000),
        ("ecpix5-85f", 100, 12_000_000),
        ("ulx3s-85f", 100, 3_000_000),
        ("tang-nano-9k", 72, 3_000_000),
    ],
)
def test_the_fastest_baud_is_the_highest_that_both_ends_support(board, mhz, expected):
    assert baud(board, mhz, fastest=True) == expected


@pytest.mark.parametrize("board", BOARDS, ids=lambda board: board.name)
def test_the_default_baud_is_one_that_macos_makes(board):
    for mhz in (12, 17, 30, 48, 100):
        assert baud(board.name, mhz) in (3_000_000, 2_000_000, 1_500_000, 115_200)


def test_a_chosen_baud_is_kept_or_refused():
    assert baud("icebreaker", 48, 115_200) == 115_200
    assert baud("colorlight-5a-75b", 100, 3_000_000) == 3_000_000
    with pytest.raises(RaspwireError, match="top rate is not known"):
        baud("colorlight-5a-75b", 100, fastest=True)
    with pytest.raises(RaspwireError, match="from 1200 to 6000000"):
        baud("icebreaker", 48, 8_000_000)
    with pytest.raises(RaspwireError, match="nearest that it can is --baud 8000000"):
        baud("icestick", 96, 9_000_000)
