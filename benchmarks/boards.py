"""A bitstream for a board of each kind of chip, link included."""

import tempfile
from pathlib import Path

from flow import markdown

from raspwire import api
from raspwire.boards.build import build
from raspwire.boards.catalogue import Board, find_board
from raspwire.compiler.interface.hardware import Hardware

NAMES = "icebreaker", "icestick", "ice40-hx8k", "icepi-zero", "ecpix5-45f", "tang-nano-9k"
HEADINGS = "board", "program", "LUTs", "flip-flops", "block RAMs", "clock, MHz", "Fmax, MHz", "baud"


def row(board: Board) -> list[str]:
    if board.name == "icestick":
        name, program = "Dyck-1", api.load("lib:dyck1", max_len=255)
    else:
        name, program = "sort", api.load("lib:sort", vocab="0..255", max_len=32)
    with tempfile.TemporaryDirectory() as folder:
        record = build(program, Hardware(), board, Path(folder)).record
    used = record.resources
    figures = [f"{number:,}" for number in (used.luts, used.ffs, used.brams)]
    clocks = [f"{record.clock_mhz:.4g}", f"{record.fmax_mhz:.1f}"]
    return [f"`{board.name}`", name, *figures, *clocks, f"{record.link['baud']:,}"]


def table():
    return markdown(HEADINGS, (row(find_board(name)) for name in NAMES))
