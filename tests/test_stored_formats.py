"""What an earlier release wrote still opens. Never regenerate an archive: add one beside it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from zipfile import ZipFile

import pytest

import raspwire as rw
from raspwire.boards.folder import Build
from raspwire.boards.jobs import digest
from raspwire.bundle import bundled_program
from raspwire.compiler.design import Design
from raspwire.compiler.interface.manifest import FILE_NAME, Manifest
from raspwire.inputs.arrays import read_arrays
from raspwire.recipe import Recipe
from support.command_line import raspwire
from support.universal import dyck_answers, dyck_frame

STORED = Path(__file__).parent / "data" / "stored"
ANSWERS = {
    # lib:sort, on an ECP5
    "udp": {"[3, 1, 2]": [1, 2, 3], "[9]": [9]},
    # with fixed-point parameters
    "folded": {"[3, -4, 0, 0, 1]": [12, 7, 8.25, 4, 10.75]},
    # on all lanes; the second frame does not halt
    "looping": {"[3, 1]": [1, 0], "[9, 1, 6]": [2, 0, 1]},
    # from a .rasp file that loads another
    "generating": {"a": ["b", "c"], "cb": ["c", "$"]},
    # a model with LayerNorm and GELU, in narrow words with calibrated ranges
    "encoder": {"[3, 3]": [[-1.1875, 0.328125], [-1.25, 0.1875]]},
    # a model of rows, in the default words with proven ranges
    "attention": {
        "[[0.5, -0.3], [-1, 0.9]]": [[0.91015625, 0.7646484375], [0.9091796875, 0.73828125]]
    },
}
"""For each build folder in format1_builds.tar.xz, some frames and their results."""


@pytest.fixture
def format1(tmp_path):
    with ZipFile(STORED / "format1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    shutil.unpack_archive(STORED / "format1_builds.tar.xz", folder)
    return folder


@pytest.fixture
def folded(builds, tmp_path):
    """A copy that may be changed."""
    return shutil.copytree(builds / "folded", tmp_path / "folded")


def send(folder, *arguments):
    return raspwire("send", folder, "--virtual", "--check", "--json", *arguments)


def test_a_build_folder_flashes_and_its_gateware_answers_the_driver(format1):
    assert raspwire("flash", format1 / "lookup", "--dry-run").status == 0
    done = send(format1 / "lookup", "[2, 0, 1]")
    assert (done.status, done.json["outputs"]) == (0, [[12, 10, -5]])


def test_a_manifest_keeps_every_field_and_leads_to_its_source(format1):
    folder = format1 / "turing"
    stored, manifest = json.loads((folder / FILE_NAME).read_text()), Manifest.read(folder)
    assert json.loads(json.dumps(manifest.to_json())).items() >= stored.items()
    program = Recipe.from_json(manifest.source, folder).open()
    assert program.parameters == manifest.interface.parameters


def test_a_manifest_in_format_3_keeps_its_lanes_its_emit_and_its_endless_frames():
    folder = STORED / "format3"
    stored, manifest = json.loads((folder / FILE_NAME).read_text()), Manifest.read(folder)
    assert json.loads(json.dumps(manifest.to_json())).items() >= stored.items()
    interface, program = manifest.interface, Recipe.from_json(manifest.source, folder).open()
    assert (stored["format_version"], interface.lanes, interface.emit) == (3, 2, "last")
    assert program.problem == interface.problem and program.problem.is_endless


def test_an_embedding_loads(format1):
    machine = rw.load("lib:universal", settings={"preset": "dyck1"})
    frames = [dyck_frame(string) for string in ("(()())", "())(")]
    results = rw.run(machine, frames, parameters=read_arrays(format1 / "dyck1.npz"))
    assert dyck_answers(results.outputs) == [True, False]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "encoder")) for name in ANSWERS]
)
def test_each_kind_of_build_works_once_its_source_compiles_to_another_circuit(
    builds, name, monkeypatch
):
    build, truly = Build.open(builds / name), Design.interface.func

    def another_interface(design):
        interface = truly(design)
        latency = interface.latency + build.interface.latency
        return replace(interface, design_id="0" * 16, latency=latency)

    monkeypatch.setattr(Design, "interface", property(another_interface))
    today = rw.compile(bundled_program(build), build.interface.hardware).interface
    assert today.design_id != build.interface.design_id
    assert today.latency != build.interface.latency

    assert raspwire("flash", build.folder, "--dry-run").status == 0
    done = send(build.folder, *ANSWERS[name])
    assert done.status == 0, done.stderr
    assert (done.json["outputs"], done.json["mismatches"]) == (list(ANSWERS[name].values()), 0)


@pytest.mark.parametrize("name", ["encoder", "attention"])
def test_the_reference_of_a_built_model_keeps_its_arithmetic_to_the_last_bit(builds, name):
    released = json.loads((builds / f"{name}.json").read_text())
    program = bundled_program(Build.open(builds / name))
    outputs = rw.run(program, released["inputs"]).outputs
    assert [list(map(list, frame)) for frame in outputs] == released["outputs"]


def test_the_folder_of_a_model_in_format_2_keeps_its_own_arithmetic(tmp_path):
    shutil.unpack_archive(STORED / "format2_builds.tar.xz", tmp_path)
    assert json.loads((tmp_path / "attention" / FILE_NAME).read_text())["format_version"] == 2
    done = send(tmp_path / "attention", *ANSWERS["attention"])
    assert (done.status, done.json["mismatches"]) == (0, 0)
    assert done.json["outputs"] == list(ANSWERS["attention"].values())
    assert "for each channel" in done.stderr


def test_only_a_design_with_a_model_needs_format_2(builds, tmp_path):
    assert (
        raspwire(
            "compile",
            builds / "folded" / "source" / "weigh.py",
            "--vocab",
            "-4..3",
            "--max-len",
            "5",
            "-o",
            tmp_path,
        ).status
        == 0
    )
    assert json.loads((tmp_path / FILE_NAME).read_text())["format_version"] == 1


def test_a_build_takes_other_parameters(folded):
    (path := folded.parent / "other.json").write_text('{"gains": [-0.5, 2], "offset": 1}')
    done = send(folded, "--load", path, "[1, 2, -3]")
    assert (done.status, done.json["outputs"]) == (0, [[0.5, 5, 1]])


def test_a_source_that_was_changed_to_another_meaning_is_reported(folded):
    source, manifest = folded / "source" / "weigh.py", folded / FILE_NAME
    before = source.read_bytes()
    source.write_bytes(after := before.replace(b'"<"', b'">"'))
    done = send(folded, *ANSWERS["folded"])
    assert done.status == 2 and "weigh.py is not the file" in done.stderr

    manifest.write_text(manifest.read_text().replace(digest(before), digest(after)))
    done = send(folded, *ANSWERS["folded"])
    assert (done.status, done.json["mismatches"]) == (1, 1)


@pytest.mark.parametrize("bench", ["its own", "today's"])
def test_an_ip_folder_passes_the_bench(builds, bench, tmp_path):
    folder = shutil.copytree(builds / "ip", tmp_path / "ip")
    if bench == "today's":
        (folder / "weigh_bench.py").write_bytes(
            (files("raspwire.export") / "bench.py").read_bytes()
        )
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTEST_CURRENT_TEST", "SIM")}
    command = [sys.executable, "weigh_bench.py"]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and "PASS=2 FAIL=0" in done.stdout, done.stdout
