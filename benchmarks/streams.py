"""Verdicts, recurrences and endless frames, with their guards, routed as jobs/jobs.py routes.

python benchmarks/streams.py [ROW...]   prints only these rows
"""

import sys
from pathlib import Path

from flow import markdown
from judges import measured_as_a_job

import raspwire as rw

JOBS = Path(__file__).parent / "jobs"
CLOCK_MHZ = 180
ROWS = {
    "crc32": ("lib:crc32", {"emit": "last"}),
    "regex": ("lib:regex", {}),
    "utf8": (JOBS / "utf8.rasp", {"emit": "last"}),
    "ipv4": (JOBS / "ipv4.rasp", {"emit": "last"}),
    "peak": (JOBS / "peak.rasp", {"max_len": "endless"}),
}


def command(source, options):
    flags = (f" --{name.replace('_', '-')} {value}" for name, value in options.items())
    return f"`{Path(source).name}{''.join(flags)}`"


def checked_figures(core):
    """Once it has agreed with the reference under cocotb, with no stall."""
    result = rw.simulate(core, random=4)
    if not result.ok or result.verification.stalls:
        sys.exit(f"{core.top} is wrong or stalls")
    return measured_as_a_job(core) | {"latency": result.verification.latency}


def row(name):
    source, options = ROWS[name]
    core = rw.compile(rw.load(source, **options), rw.Hardware(clock_mhz=CLOCK_MHZ), top="core")
    report = checked_figures(core)
    return [command(source, options), *map(report.get, ("lut", "ff", "bram", "mhz", "latency"))]


def table(names=ROWS):
    return markdown(["program", "LUT", "FF", "block RAM", "MHz", "latency"], map(row, names))


if __name__ == "__main__":
    print(table(sys.argv[1:] or ROWS))
