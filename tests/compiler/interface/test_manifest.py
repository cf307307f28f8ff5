import json

import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.graph.nodes import Parameter
from raspwire.compiler.graph.program import Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.manifest import FILE_NAME, Manifest
from raspwire.compiler.interface.ports import Interface

INTERFACE = Interface(
    Problem(Vocabulary.parse("aé"), 4),
    Hardware(lanes="all"),
    Integers(-3, 3),
    latency=5,
    design_id="0123456789abcdef",
    parameters=(Parameter("W", (2, 2), -8, 7),),
)
MANIFEST = Manifest("core", INTERFACE, {"luts": 9}, {"raspwire": "1"}, build={"board": "icestick"})


def test_a_manifest_reads_back(tmp_path):
    data = json.loads(MANIFEST.write(tmp_path).read_text())
    assert Manifest.read(tmp_path) == MANIFEST
    assert {"name": "m_axis_tdata", "direction": "output", "width": 12} in data["ports"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "there is no design.json"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 1}', "lacks 'vocabulary'"),
        (json.dumps(MANIFEST.to_json() | {"max_len": 0}), "damaged: no frame has"),
        ('{"format_version": 4}', "upgrade raspwire"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_manifest_is_refused(tmp_path, text, cause):
    if text is not None:
        (tmp_path / FILE_NAME).write_text(text)
    with pytest.raises(RaspwireError, match=cause):
        Manifest.read(tmp_path)
