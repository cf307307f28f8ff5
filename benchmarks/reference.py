"""How the reference's time on one frame grows with its length."""

import random
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from flow import markdown, note

import raspwire as rw
from raspwire.compiler.reference import batch, evaluate

JOBS = Path(__file__).with_name("jobs")
LENGTHS = 1024, 10_240, 102_400
WIDE = "# --vocab 0..65535\nx = tokens_int; earlier = select(indices, indices, <);\n"
SHAPES = {
    "earlier and smaller": "y = selector_width(earlier and select(x, x, <));",
    "two equal keys, in a window": """
        near = earlier and select(indices + 300, indices, >);
        y = aggregate_min(near and select(x % 7, x % 7, ==) and select(x % 5, x % 5, ==), x);""",
    "a mean of unequal keys": "y = aggregate(not (select(x, x, ==) or earlier), x);",
    "a computed index": "y = load_from_location(x, x % length);",
    "three orders": """
        y = selector_width(earlier and select(x, x, <) and select(x * x % 999, x % 999, >));""",
}


def milliseconds(source, length):
    """The best of three, or one run if it is long."""
    program = rw.load(source, max_len=length)
    frame = random.Random(0).choices(program.problem.vocabulary.values, k=length)
    times = []
    while len(times) < 3 and sum(times) < 2:
        start = time.process_time()
        (outcome,) = evaluate(program, [frame])
        times.append(time.process_time() - start)
        assert outcome.status == "ok"
    return f"{1000 * min(times):,.0f}"


def table():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        sources = {f"`{path.stem}`": path for path in sorted(JOBS.glob("*.rasp"))}
        for number, (label, text) in enumerate(SHAPES.items()):
            sources[label] = Path(folder, f"shape{number}.rasp")
            sources[label].write_text(WIDE + text)
        for label, source in sources.items():
            rows.append([label, *(milliseconds(source, length) for length in LENGTHS)])
            with patch.object(batch, "LONG_FRAME", LENGTHS[-1]):
                rows[-1] += [milliseconds(source, length) for length in LENGTHS[:2]]
            note(str(rows[-1]))
    lengths = [f"{length:,}" for length in LENGTHS]
    return markdown(["program", *lengths, *(f"all pairs, {n}" for n in lengths[:2])], rows)
