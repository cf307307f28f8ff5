"""Several tokens a clock: beside purpose-written Verilog, at 10 Gb/s, and from 1 to 16 lanes."""

from pathlib import Path
from statistics import geometric_mean

from flow import markdown
from judges import judged
from streams import CLOCK_MHZ, JOBS, ROWS, checked_figures, command

import raspwire as rw

PLOT = Path(__file__).parents[1] / "docs" / "images" / "lanes.svg"
RACES = {"depth": None, "quoted": None, "checksum": "last"}
PROGRAMS = {name: ROWS[name] for name in ("utf8", "ipv4", "crc32", "regex")}
PROGRAMS["fields"] = JOBS / "fields.rasp", {}
PLOTTED = "utf8", "regex"
LANES = 1, 2, 4, 8, 16
SCORE = "gtokens_per_s_per_chip"


def race_table():
    rows, ratios = [], []
    hardware = rw.Hardware(lanes=8, checked=False, clock_mhz=280)
    for name, emit in RACES.items():
        core = rw.compile(rw.load(JOBS / f"{name}.rasp", emit=emit), hardware, top="core")
        theirs, ours = (judged(JOBS / "jobs.py", name, each) for each in (None, core))
        ratios.append(ours[SCORE] / theirs[SCORE])
        for design, report in (("purpose-written", theirs), ("raspwire", ours)):
            figures = map(report.get, ("lut", "ff", "mhz", "gbit_per_s"))
            ratio = f"{report[SCORE] / theirs[SCORE]:.2f}x"
            rows.append([name, design, *figures, f"{report[SCORE]:.0f}", ratio])
    header = ["job", "design", "LUT", "FF", "MHz", "Gb/s", "Gtokens/s per chip", "ratio"]
    return f"{markdown(header, rows)}\nGeometric mean: **{geometric_mean(ratios):.2f}x**.\n"


def routed(name, lanes):
    source, options = PROGRAMS[name]
    hardware = rw.Hardware(lanes=lanes, clock_mhz=CLOCK_MHZ)
    return checked_figures(rw.compile(rw.load(source, **options), hardware, top="core"))


def ten_gigabit_table():
    figures = {"lut": "LUT", "ff": "FF", "bram": "block RAM", "mhz": "MHz", "gbit_per_s": "Gb/s"}
    rows = ([command(*PROGRAMS[name]), *map(routed(name, 8).get, figures)] for name in PROGRAMS)
    return markdown(["program", *figures.values()], rows)


def plot():
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name in PLOTTED:
        reports = [routed(name, lanes) for lanes in LANES]
        points = [(report["lut"], report["gbit_per_s"]) for report in reports]
        axes.loglog(*zip(*points, strict=True), "o-", label=command(*PROGRAMS[name]).strip("`"))
        for lanes, point in zip(LANES, points, strict=True):
            axes.annotate(lanes, point, xytext=(-4, 6), textcoords="offset points", ha="right")
    axes.axhline(10, color="grey", linestyle=":")
    axes.set(xlabel="LUTs, routed", ylabel="Gb/s at the routed clock")
    for axis, ticks in (
        (axes.xaxis, (50, 100, 200, 500)),
        (axes.yaxis, (2, 5, 10, 20)),
    ):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    axes.margins(0.08)
    axes.legend(title="Points are marked with their lanes", loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lanes"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})
    return f"![Throughput against area, for 1 to 16 lanes](images/{PLOT.name})"
