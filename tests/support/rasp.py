"""Runs .rasp text through the front end and the reference."""

import tempfile
from pathlib import Path

from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.sources import open_source
from raspwire.compiler.graph.atoms import from_python
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.reference import evaluate


def options_for(frame="abc", **options):
    """Options whose problem admits `frame`."""
    return SourceOptions(vocabulary=Vocabulary.parse(list(frame)), max_len=len(frame), **options)


def program_of(text, frame="abc", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "main.rasp"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_source(path, options_for(frame, **options))


def outputs(program, frames):
    """A list of values for each frame, or None where it is flagged."""
    outcomes = evaluate(program, [[from_python(token) for token in frame] for frame in frames])
    return [None if outcome.values is None else list(outcome.values) for outcome in outcomes]


def run(text, frame="abc", **options):
    return outputs(program_of(text, frame, **options), [frame])[0]


def sop(expression, frame="abc"):
    """The values of an s-op."""
    return run(f"result = {expression};", frame)


def constant(expression, before=""):
    """The value of a constant: an atom, or a list of them as a tuple."""
    [[value]] = run(f"{before}\nresult = [{expression}];", "a", output="result")
    return value


def typed(value):
    """Makes 1, 1.0 and True differ."""
    if isinstance(value, list | tuple):
        return [typed(item) for item in value]
    return type(from_python(value)), from_python(value)
