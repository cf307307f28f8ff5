"""How many of stories260K's predictions in float64 the reference keeps.

python benchmarks/stories.py stories260K.bin
"""

import json
import sys
from pathlib import Path

import numpy as np
from flow import markdown

import raspwire as rw

FRAMES = Path(__file__).parent / "stories_frames"
CALIBRATED = {"calibration": FRAMES / "calibration.npy"}
SETTINGS = {
    "the defaults": CALIBRATED,
    "`bits=16`": CALIBRATED | {"bits": 16},
    "`cache_bits=9`": CALIBRATED | {"cache_bits": 9},
    "`weight_bits=8`": CALIBRATED | {"weight_bits": 8},
    "no calibration": {},
}


def accuracy_table(checkpoint):
    test, rows = json.loads((FRAMES / "test.json").read_bytes()), []
    for title, settings in SETTINGS.items():
        program = rw.load(checkpoint, output="argmax", max_len=128, settings=settings)
        outputs = rw.run(program, test["inputs"]).outputs
        kept = np.equal(test["argmax"], [output or [-1] * 128 for output in outputs])
        rows.append([title, f"{kept.mean():.1%}", outputs.count(None)])
    return markdown(["settings", "predictions kept", "frames flagged"], rows)


if __name__ == "__main__":
    print(accuracy_table(sys.argv[1]))
