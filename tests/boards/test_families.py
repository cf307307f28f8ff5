"""A family is its data, and one module if it is to be built for."""

import json
import shutil
import subprocess
import sys

import pytest

from support.package import copy_package

PLATFORM = """
from amaranth_boards.icestick import ICEStickPlatform

class Toy(ICEStickPlatform):
    device = "TOY1"
"""
SORT = ("lib:sort", "--vocab", "0..3", "--max-len", "3")


@pytest.fixture
def package(tmp_path):
    """With a new family's data."""
    package = copy_package(tmp_path)
    data = (package / "compiler/target/ice40.json").read_text().replace("iCE40UP5K", "TOY1")
    (package / "compiler/target/toy.json").write_text(data.replace("iCE40", "TOY"))
    (tmp_path / "toy.py").write_text(PLATFORM)
    return package


def run(package, *arguments):
    command = [sys.executable, "-m", "raspwire", *arguments]
    return subprocess.run(command, cwd=package.parent, capture_output=True, text=True)


def test_data_alone_is_compiled_for_and_not_built_for(package):
    compiled = run(package, "compile", *SORT, "--family", "toy")
    assert "Estimated for toy" in compiled.stdout, compiled.stderr
    built = run(package, "build", *SORT, "--board", "toy.py:Toy", "-o", "built")
    assert (built.returncode, "cannot route a design for toy" in built.stderr) == (2, True)


def test_a_module_beside_the_others_brings_its_tools(package):
    module = shutil.copy(package / "boards/families/ecp5.py", package / "boards/families/toy.py")
    module.write_text(module.read_text().replace("ecp", "toy"))
    built = run(package, "build", *SORT, "--board", "toy.py:Toy", "-o", "built")
    assert "lacks nextpnr-toy5, toypack" in built.stderr
    tools = json.loads(run(package, "doctor", "--json").stdout)["tools"]
    assert not tools["toypack"]["found"]
    assert tools["yosys"]["found"]
