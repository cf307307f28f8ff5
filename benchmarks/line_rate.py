"""One token per clock: beside purpose-written Verilog, with no optimiser, and as frames grow."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
from flow import markdown, route
from judges import judged

import raspwire as rw

YARDSTICKS = Path(__file__).parent / "yardsticks"
TASKS = ("dyck1", "reverse", "hist", "sort")
CLOCK_MHZ = 250


def circuit(task, optimise=True, max_len=None):
    hardware = rw.Hardware(clock_mhz=CLOCK_MHZ, checked=False, optimise=optimise)
    program = rw.load(YARDSTICKS / f"{task}.rasp", max_len=max_len)
    return rw.compile(program, hardware, top=f"{task}_core")


def yardstick_table():
    rows, ratios = [], []
    for task in TASKS:
        cores = {"purpose-written": None, "raspwire": circuit(task)}
        results = {who: judged(YARDSTICKS / "yardstick.py", task, c) for who, c in cores.items()}
        score = {who: result["gtokens_per_s_per_chip"] for who, result in results.items()}
        ratios.append(score["raspwire"] / score["purpose-written"])
        for who, result in results.items():
            figures = [result[name] for name in ("lut", "ff", "bram", "mhz", "latency")]
            ratio = f"{score[who] / score['purpose-written']:.2f}x"
            rows.append([task, who, *figures, f"{score[who]:.1f}", ratio])
    header = [
        "task",
        "design",
        "LUT",
        "FF",
        "block RAM",
        "MHz",
        "latency",
        "Gtokens/s per chip",
        "ratio",
    ]
    return (
        markdown(header, rows)
        + f"\nGeometric mean: **{statistics.geometric_mean(ratios):.2f}x**.\n"
    )


def _dyck1(frames):
    depths = np.cumsum((frames == 0).astype(np.int16) - (frames == 1), axis=1, dtype=np.int16)
    return np.where(np.minimum.accumulate(depths, axis=1) < 0, 2, depths == 0)


NUMPY = {
    "dyck1": _dyck1,
    "reverse": lambda frames: frames[:, ::-1].copy(),
    "hist": lambda frames: (frames[:, :, None] == frames[:, None, :]).sum(axis=2, dtype=np.uint8),
    "sort": lambda frames: np.sort(frames, axis=1, kind="stable"),
}


def numpy_table():
    rows = []
    for task, function in NUMPY.items():
        program = rw.load(YARDSTICKS / f"{task}.rasp")
        shape = (1 << 21) // program.problem.max_len, program.problem.max_len
        tokens = len(program.problem.vocabulary.values)
        frames = np.random.default_rng(0).integers(0, tokens, shape, dtype=np.uint8)
        if function(frames[:20]).tolist() != rw.run(program, frames[:20].tolist()).outputs:
            sys.exit(f"the NumPy {task} is wrong")
        seconds = min(_cpu_seconds(function, frames) for _ in range(5))
        rows.append([task, round(frames.size / seconds / 1e6)])
    return markdown(["task", "Mtokens/s"], rows)


def _cpu_seconds(function, frames):
    start = time.process_time()
    function(frames)
    return time.process_time() - start


def _routed(task, max_len, optimise=True):
    core = circuit(task, optimise, max_len)
    if not rw.simulate(core, random=3).ok:
        sys.exit(f"{task} of {max_len} is wrong")
    return route(core.verilog, core.top)


def optimiser_table():
    rows = []
    for task in TASKS:
        designs = _routed(task, 32, optimise=False), _routed(task, 32)
        rows.append([task, *(x for d in designs for x in (d.luts, d.ffs, round(d.mhz)))])
    return markdown(["task", "LUT, `--no-opt`", "FF", "MHz", "LUT, optimised", "FF", "MHz"], rows)


def growth_table():
    rows = []
    for task in ("dyck1", "hist", "sort"):
        small, large = _routed(task, 32), _routed(task, 320)
        luts, ffs = f"{large.luts / small.luts:.2f}x", f"{large.ffs / small.ffs:.2f}x"
        clocks = f"{small.mhz:.0f} to {large.mhz:.0f}"
        rows.append(
            [task, small.luts, large.luts, luts, small.ffs, large.ffs, ffs, large.brams, clocks]
        )
    header = [
        "task",
        "LUT at 32",
        "at 320",
        "growth",
        "FF at 32",
        "at 320",
        "growth",
        "block RAM at 320",
        "MHz",
    ]
    return markdown(header, rows)
