"""Scripts stand in for the programmers, so that no test can touch a board that is plugged in."""

import subprocess

import pytest

from raspwire.boards.catalogue import BOARDS
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire
from support.usb import linux_ports, plug_in, windows_ports

ICEPROG_SEES_NONE = "Can't find iCE FTDI USB device (vendor_id 0x0403, device_id 0x6010 or 0x6014)."
ICEPROG_SAYS = "init..\ncdone: high\nreset..\ncdone: low\nVERIFY OK\ncdone: {}\nBye."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("with space")

    def folder_for(board):
        if not (root / board).exists():
            with pytest.MonkeyPatch.context() as patch:
                skip_routing(patch)
                built(root / board, "lib:parity", "--max-len", 4, board=board)
        return root / board

    return folder_for


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Sets what the programmer says and which FTDI chips are there. Gives the file of its calls."""

    def prepare(says="", status=0, serials=(), ports=()):
        script = tmp_path / "programmer"
        record = f'[ "$1" = -V ] || printf "%s\\n" "$@" > "{tmp_path}/calls"'
        script.write_text(f'#!/bin/sh\n{record}\necho "{says}" >&2\nexit {status}\n')
        script.chmod(0o755)
        monkeypatch.setenv("ICEPROG", str(script))
        monkeypatch.setenv("OPENFPGALOADER", str(script))
        bridges = [linux_ports(serial, plug) for plug, serial in enumerate(serials)]
        plug_in(monkeypatch, *bridges, ports)
        return tmp_path / "calls"

    return prepare


@pytest.mark.parametrize(
    ("board", "options", "memory", "command"),
    [
        ("icebreaker", "", "flash", "iceprog"),
        ("icestick", "--serial A1", "flash", "iceprog -d s:0x0403:0x6010:A1"),
        ("icestick", "--unprotect", "flash", "iceprog -p"),
        ("tang-nano-9k", "", "sram", "openFPGALoader --board tangnano9k --write-sram"),
        (
            "icepi-zero",
            "--to-flash --unprotect",
            "flash",
            "openFPGALoader --board ulx3s --write-flash --verify --unprotect-flash",
        ),
        ("ice40-hx8k", "", "sram", "iceprog -S"),
        ("ice40-hx8k", "--to-flash", "flash", "iceprog"),
        ("ulx3s-85f", "", "sram", "openFPGALoader --board ulx3s --write-sram"),
        ("ulx3s-85f", "--to-flash", "flash", "openFPGALoader --board ulx3s --write-flash --verify"),
        (
            "ecpix5-85f",
            "--cable ft4232 --serial B2",
            "sram",
            "openFPGALoader --board ecpix5 --cable ft4232 --ftdi-serial B2 --write-sram",
        ),
        (
            "colorlight-5a-75b",
            "",
            "sram",
            "openFPGALoader --board colorlight --cable ft232 --write-sram",
        ),
    ],
)
def test_a_dry_run_shows_the_command_and_runs_nothing(
    folder, bench, board, options, memory, command
):
    calls = bench()
    plan = raspwire("flash", folder(board), *options.split(), "--dry-run", "--json").json
    assert (plan["memory"], plan["command"][:-1]) == (memory, command.split())
    assert not calls.exists()


def test_openfpgaloader_knows_every_board_and_option():
    def listed(option):
        return subprocess.check_output(["openFPGALoader", option], text=True).split()

    assert {board.programmer.loader_board for board in BOARDS} <= set(listed("--list-boards"))
    assert {"ft232", "ft4232"} <= set(listed("--list-cables"))
    options = {"--board", "--cable", "--ftdi-serial", "--write-sram", "--write-flash", "--verify"}
    assert options | {"--unprotect-flash"} <= set(listed("--help"))


def test_the_programmer_is_given_the_bitstream(folder, bench):
    calls = bench(ICEPROG_SAYS.format("high"), serials=["A1"])
    done = raspwire("flash", folder("icebreaker"))
    assert (done.status, calls.read_text()) == (0, f"{folder('icebreaker') / 'top.bin'}\n")
    assert "to flash" in done.stdout


@pytest.mark.parametrize(
    ("board", "says", "serials", "status", "message"),
    [
        ("icebreaker", ICEPROG_SEES_NONE, [], 2, "no icebreaker is plugged in"),
        ("icebreaker", ICEPROG_SEES_NONE, ["A1"], 2, "udev rule"),
        ("icebreaker", "", ["A1", "B2"], 2, "2 devices could be the icebreaker: A1, B2"),
        ("icebreaker", "Found difference between flash and file!", ["A1"], 1, "Found difference"),
        ("icebreaker", "Found difference between flash and file!", ["A1"], 1, "add --unprotect"),
        ("ulx3s-85f", "Error: block protection is set", [], 1, "flash is write-protected"),
        ("ulx3s-85f", "unable to open ftdi device: -3 (device not found)", [], 2, "no ulx3s-85f"),
        ("ulx3s-85f", "unable to open ftdi device: -4 (usb_open() failed)", [], 2, "udev rule"),
    ],
)
def test_failures_are_explained(folder, bench, board, says, serials, status, message):
    bench(says, 2, serials)
    done = raspwire("flash", folder(board))
    assert (done.status, message in done.stderr) == (status, True)


@pytest.mark.parametrize(
    ("board", "options", "says", "is_configured"),
    [
        ("icebreaker", "", ICEPROG_SAYS.format("low"), False),
        ("icebreaker", "", "", False),
        ("icebreaker", "--cable ft2232", "Wait for CDONE DONE", True),
        ("icebreaker", "--cable ft2232", "Reset and Wait for CDONE:\nDone", True),
        ("icebreaker", "--cable ft2232", "Wait for CDONE FAIL", False),
        ("icebreaker", "--cable ft2232", "Verification failed at 0\nWait for CDONE DONE", False),
        ("ulx3s-85f", "", "Loading: 100.00%\nDone\nDisable configuration: DONE", True),
        ("ulx3s-85f", "", "Enable configuration: DONE\nSRAM erase: DONE", False),
        ("tang-nano-9k", "", "Done\nSRAM Flash: Success", True),
        ("tang-nano-9k", "", "Done\nDONE\nCRC check: Success", True),
        ("tang-nano-9k", "", "Done\nDONE\nCRC check : FAIL\nRead: 0x00000000", False),
    ],
)
def test_exit_0_is_success_only_if_the_chip_is_said_to_run(
    folder, bench, board, options, says, is_configured
):
    bench(says)
    done = raspwire("flash", folder(board), *options.split())
    assert done.status == (not is_configured)
    assert ("exited with 0, but did not say" in done.stderr) != is_configured


def test_the_two_ports_that_windows_lists_are_one_board(folder, bench):
    bench(ICEPROG_SAYS.format("high"), ports=windows_ports("FT1"))
    assert raspwire("flash", folder("icebreaker")).status == 0
    bench(ports=windows_ports("FT1") + windows_ports("FT2", 1))
    assert (
        "2 devices could be the icebreaker: FT1, FT2" in raspwire("flash", folder("icebreaker"))[2]
    )


def test_an_ecpix5_of_revision_3_gets_its_own_cable(folder, bench):
    for product, cable in (0x6010, []), (0x6011, ["--cable", "ft4232"]):
        bench(ports=linux_ports("A1", product=product))
        command = raspwire("flash", folder("ecpix5-85f"), "--dry-run", "--json").json["command"]
        assert command[3:-2] == cable


def test_a_bitstream_of_another_build_is_refused(tmp_path, monkeypatch, bench):
    calls = bench()
    skip_routing(monkeypatch)
    built(tmp_path, *SMALL_SORT)
    (tmp_path / "top.bin").write_bytes(b"another")
    done = raspwire("flash", tmp_path)
    assert (done.status, calls.exists()) == (2, False)
    assert "is not the file that design.json describes" in done.stderr


def test_a_users_platform_programs_itself_from_its_copy(tmp_path, monkeypatch):
    platform = tmp_path / "mine.py"
    platform.write_text(
        "from amaranth_boards.icestick import ICEStickPlatform\n"
        "class Mine(ICEStickPlatform):\n"
        "    def toolchain_program(self, products, name):\n"
        "        print('programming', products.get(f'{name}.bin'))\n"
    )
    skip_routing(monkeypatch)
    built(tmp_path / "out", *SMALL_SORT, board=f"{platform}:Mine")
    platform.unlink()
    assert "programming b'not a bitstream'" in raspwire("flash", tmp_path / "out").stderr
