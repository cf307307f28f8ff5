"""A cocotb bench that sorts through the registers of examples/embed_litex.py, over its UART."""

import json
import struct
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.uart import UartSink, UartSource

BAUD = 1_000_000
_WRITE, _READ = 1, 2
_LAST, _FLAGGED, _VALID = 1 << 8, 1 << 9, 1 << 10


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def sort_frames(dut):
    plan = json.loads(Path("plan.json").read_text())
    Clock(dut.clk12, 83_334, "ps", impl="gpi").start()
    to_board, from_board = UartSource(dut.serial_rx, BAUD), UartSink(dut.serial_tx, BAUD)
    await ClockCycles(dut.clk12, 20)

    async def result():
        await to_board.write(struct.pack(">BBI", _READ, 1, plan["sorter_result"] // 4))
        word = int.from_bytes(b"".join([await from_board.read(1) for _ in range(4)]), "big")
        return word if word & _VALID else await result()

    answers = []
    for frame in plan["frames"]:
        for token in [*frame[:-1], frame[-1] | _LAST]:
            await to_board.write(struct.pack(">BBII", _WRITE, 1, plan["sorter_token"] // 4, token))
        words = [await result()]
        while not words[-1] & _LAST:
            words.append(await result())
        answers.append(None if words[-1] & _FLAGGED else [word & 0xFF for word in words])
    Path("answers.json").write_text(json.dumps(answers))
