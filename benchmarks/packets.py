"""Programs at packet sizes, with their guards, beside the budgets of jobs/answers.py.

python benchmarks/packets.py JOB...   prints the tables for only these jobs
"""

import sys
from pathlib import Path

from compile_time import measured
from flow import markdown, share_of_chip
from jobs.answers import JOBS
from judges import judged

import raspwire as rw

FOLDER = Path(__file__).parent / "jobs"
BUDGETED = [name for name, job in JOBS.items() if job.budget]
GROWING = ("seen", "histogram", "fields", "sort")
LENGTHS = (1024, 10240)
CLOCK_MHZ = 180
FIGURES = {"lut": "LUT", "ff": "FF", "bram": "block RAM", "mhz": "MHz", "latency": "latency"}


def budget_row(name):
    hardware = rw.Hardware(family="ecp5", clock_mhz=CLOCK_MHZ)
    core = rw.compile(rw.load(FOLDER / f"{name}.rasp"), hardware, top="core")
    if share_of_chip(core.estimate) > 1:
        return [name, *["-"] * len(FIGURES), "the chip, by estimate"]
    report, budget = judged(FOLDER / "jobs.py", name, core), JOBS[name].budget
    cells = [
        f"{report[kind]:,}" + (f" ({budget[kind]:,})" if kind in budget else "") for kind in FIGURES
    ]
    return [name, *cells, ", ".join(FIGURES[kind] for kind in report["over"]) or "nothing"]


def growth_row(name):
    options = FOLDER / f"{name}.rasp", "--family", "ecp5", "--clock", str(CLOCK_MHZ), "--max-len"
    runs = [measured(f"{name} at {length:,}", *options, str(length)) for length in LENGTHS]
    _, (small, large), seconds, _ = zip(*runs, strict=True)
    return [name, small, large, f"{large / small:.2f}x", *seconds]


def tables(names=BUDGETED):
    header = ["job", *(f"{figure} (budget)" for figure in FIGURES.values()), "over"]
    budgets = markdown(header, map(budget_row, names))
    short, long = (f"at {length:,}" for length in LENGTHS)
    header = ["job", f"LUT {short}, estimated", long, "growth", f"CPU seconds {short}", long]
    growth = [growth_row(name) for name in names if name in GROWING]
    return f"{budgets}\n{markdown(header, growth)}" if growth else budgets


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BUDGETED):
        sys.exit(f"no job {', '.join(unknown)}; there are {', '.join(BUDGETED)}")
    print(tables(sys.argv[1:] or BUDGETED))
