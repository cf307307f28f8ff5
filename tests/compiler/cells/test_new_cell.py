"""A new cell needs its definition and its emitter, and mypy refuses one that lacks a part."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from typing import get_args

import pytest

from raspwire.compiler import cells
from raspwire.compiler.cells.cell import Cell
from raspwire.compiler.netlist.cells import AnyCell
from support.package import ROOT, copy_package

METHODS = {
    "latency": "latency = 0",
    "reads": "def reads(self, width: int) -> Sequence[int]: return (width,)",
    "timing": "def timing(self, site: Site) -> Timing: return Timing()",
    "area": "def area(self, site: Site) -> Area: return Area(1)",
    "run": "def run(self, steps: Steps) -> Iterator[int]: return iter(steps.operands[0])",
}
EMITTER = "case state.Toy():\n                value = args[0]  # a Toy\n            "
USE = """
def toy(b: Builder, word: Word) -> Word:
    from raspwire.compiler.cells.state import Toy
    return passing(b, word, Toy(), word)
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """One for all the cases, which so share mypy's cache."""
    return copy_package(tmp_path_factory.mktemp("cells"))


def with_a_toy(package, lacks):
    """mypy's verdict."""

    def insert(file, before, text):
        source = (ROOT / file).read_text()
        assert source.count(before) == 1
        return source.replace(before, text + before)

    body = "".join(f"    {line}\n" for name, line in METHODS.items() if name not in lacks)
    base = "Cell" if "Stepped" in lacks else "Stepped"
    definition = f"@final\n@dataclass(frozen=True)\nclass Toy({base}):\n{body}\n"
    files = {
        "compiler/cells/state.py": insert("compiler/cells/state.py", "StreamCell = (", definition),
        "hdl/cells.py": insert("hdl/cells.py", "case _:", EMITTER * ("emitter" not in lacks)),
        "compiler/schedule/streams.py": insert(
            "compiler/schedule/streams.py", "def control(", USE * ("use" not in lacks)
        ),
    }
    union = "StreamCell = (" + "Toy |" * ("union" not in lacks)
    for file, source in files.items():
        (package / file).write_text(source.replace("StreamCell = (", union))
    options = ["--config-file", ROOT / "pyproject.toml", "--pretty", "-p", "raspwire"]
    command = [sys.executable, "-m", "mypy", *options]
    done = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    return done.returncode, " ".join(done.stdout.split())


@pytest.mark.slow
def test_a_whole_cell_passes(package):
    status, said = with_a_toy(package, lacks=[])
    assert status == 0, said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lacks", "complaint"),
    [
        *((f"{name} use", f'Toy has abstract attributes "{name}"') for name in METHODS),
        ("run Stepped use", 'expected "Stepped | InputBits | Output | Tap"'),
        ("union use", "Statement is unreachable [unreachable] value = args[0] # a Toy"),
        ("union emitter", 'to "passing" has incompatible type "Toy"'),
        ("emitter use", 'to "assert_never" has incompatible type "Toy"'),
    ],
)
def test_mypy_names_the_missing_part(package, lacks, complaint):
    status, said = with_a_toy(package, lacks.split())
    assert status == 1
    assert complaint in said
    assert "Toy" in said
    assert " in 1 file " in said


def test_each_kind_of_cell_is_final_and_in_a_union():
    """The two things that mypy needs to be told, and cannot ask for."""
    found = pkgutil.iter_modules(cells.__path__, f"{cells.__name__}.")
    members = [member for module in found for member in vars(import_module(module.name)).values()]
    classes = {member for member in members if isinstance(member, type) and Cell in member.__mro__}
    kinds = {kind for kind in classes if not kind.__subclasses__()}
    assert kinds == set(get_args(AnyCell))
    assert [kind for kind in kinds if not vars(kind).get("__final__")] == []
