"""The conformance programs, with the outputs that the reference RASP interpreter gives."""

import json
import math
from pathlib import Path

from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.sources import open_source
from raspwire.compiler.graph.atoms import from_python
from raspwire.compiler.graph.vocabulary import Vocabulary

FOLDER = Path(__file__).parents[1] / "data" / "conformance"
NAMES = sorted(path.stem for path in FOLDER.glob("*.rasp"))


def load_case(name):
    """(the Program, its input frames, the expected output of each)."""
    data = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    vocabulary = Vocabulary.parse(data["vocab"])
    options = SourceOptions(data["output"], vocabulary, data["max_len"], data["min_len"])
    frames = [[from_python(token) for token in case["input"]] for case in data["cases"]]
    expected = [case["expected"] for case in data["cases"]]
    return open_source(FOLDER / f"{name}.rasp", options), frames, expected


def agrees(values, expected):
    """Whether one frame's exact values are those expected, which were computed in floats."""
    if values is None or len(values) != len(expected):
        return False
    return all(map(_same_atom, values, expected))


def _same_atom(value, expected):
    if isinstance(value, str) or isinstance(expected, str):
        return value == expected
    return math.isclose(value, expected, rel_tol=1e-12, abs_tol=1e-12)
