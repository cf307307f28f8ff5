"""Runs benchmarks and writes their tables into the manual.

python benchmarks/run.py [SECTION... | all]

With no argument, it runs the comparisons of `make bench`.
"""

import re
import sys
from importlib import import_module
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
COMPARISONS = {
    "yardsticks": "line_rate.yardstick_table",
    "optimiser": "line_rate.optimiser_table",
    "numpy": "line_rate.numpy_table",
    "all-lanes": "all_lanes.table",
    "growth": "line_rate.growth_table",
    "matrices": "matrices.table",
    "estimates": "estimates.table",
    "compile-time": "compile_time.table",
    "jobs": "packets.tables",
    "streams": "streams.table",
    "lanes-race": "lanes.race_table",
    "lanes-guarded": "lanes.ten_gigabit_table",
    "lanes-plot": "lanes.plot",
}
SECTIONS = COMPARISONS | {
    "xilinx7": "xilinx.table",
    "attention": "attention.table",
    "boards": "boards.table",
    "ethernet-routed": "ethernet.routed_table",
    "ethernet-simulated": "ethernet.simulated_table",
    "ethernet-driver": "ethernet.driver_table",
    "encoder-accuracy": "models.accuracy_table",
    "encoder-routed": "models.routed_table",
    "universal-accuracy": "universal.accuracy_table",
    "universal-routed": "universal.routed_table",
    "looped": "decoders.looped_table",
    "turing": "decoders.turing_table",
    "refusals": "limits.refusal_table",
    "reference": "reference.table",
    "proofs": "proofs.tables",
    "scaling": "limits.growth_table",
}


def write(section):
    module, function = SECTIONS[section].split(".")
    table = getattr(import_module(module), function)().strip()
    print(table, end="\n\n", flush=True)
    marked = re.compile(rf"(<!-- {section} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in DOCS.glob("*.md"):
        if marked.search(text := page.read_text()):
            page.write_text(marked.sub(lambda found: f"{found[1]}{table}\n{found[2]}", text))
            return
    print(f"no page has the marker <!-- {section} -->", file=sys.stderr)


if __name__ == "__main__":
    chosen = SECTIONS if sys.argv[1:] == ["all"] else sys.argv[1:] or COMPARISONS
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"no section {', '.join(unknown)}; there are {', '.join(SECTIONS)}")
    for section in chosen:
        write(section)
