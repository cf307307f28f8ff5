"""Nothing is lost: every command and function that writes is put through the same trials.

first_release.zip holds what that release wrote for `SORT`. Never regenerate it.
"""

import errno
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pytest

import raspwire as rw
from raspwire.boards.folder import Build
from support.builds import skip_routing
from support.command_line import raspwire
from support.faulty_core import with_fault

DATA = Path(__file__).parents[1] / "data"
SORT = ("lib:sort", "--vocab", "0..3", "--max-len")
CORE_FILES = ["sort.v", "design.json"]
IP_FILES = ["sort.ir", "sort.core", "sort.vlt", "sort_bench.py", "sort_vectors.json"]
BUILD_FILES = ["top.bin", "core.v", "virtual.v", "design.json"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def sort(size):
    return rw.load("lib:sort", vocab="0..3", max_len=size)


def command(arguments):
    """A writer gives its exit status. Each `size` gives another output."""

    def write(folder, size, force):
        return raspwire(*arguments(folder, size), *["--force"] * force).status

    return write


def function(call):
    def write(folder, size, force):
        try:
            call(folder, size, force)
        except rw.RaspwireError:
            return 2
        return 0

    return write


def refute(folder, size, force):
    faulty = folder.parent / "faulty.v"
    faulty.write_text(with_fault(rw.compile(sort(size)).design, "core", "", m_axis_tuser="1"))
    options = "--min-len", size, "--top", "core", "--verilog", faulty, "-o", folder
    status = raspwire("prove", *SORT, size, *options, *["--force"] * force).status
    return {0: "proved", 1: 0, 2: 2}[status]


class Writer(NamedTuple):
    write: Callable
    files: list[str]
    long_work: str
    """What must not start before a refusal."""


COMPILING = "raspwire.compiler.design.compile_design"
CLOSING = "raspwire.boards.build._close"
BRIEFLY = ("--steps", 1, "--restarts", 0)
WRITERS = {
    "compile": Writer(
        command(lambda to, n: ("compile", *SORT, n, "--ip", "--dump-ir", "-o", to)),
        [*IP_FILES, *CORE_FILES],
        COMPILING,
    ),
    "Circuit.write": Writer(
        function(lambda to, n, force: rw.compile(sort(n)).write(to, force=force)),
        CORE_FILES,
        "raspwire.hdl.verilog.to_verilog",
    ),
    "build": Writer(
        command(lambda to, n: ("build", *SORT, n, "--board", "icebreaker", "-o", to)),
        BUILD_FILES,
        CLOSING,
    ),
    "rw.build": Writer(
        function(lambda to, n, force: rw.build(sort(n), "icebreaker", to, force=force)),
        BUILD_FILES,
        CLOSING,
    ),
    "explain": Writer(
        command(lambda to, n: ("explain", *SORT, n, "--html", to / "page.html")),
        ["page.html"],
        COMPILING,
    ),
    "sim": Writer(
        command(lambda to, n: ("sim", *SORT, n, "1", "--waves", "-o", to)), ["sort.vcd"], COMPILING
    ),
    "rw.simulate": Writer(
        function(
            lambda to, n, force: rw.simulate(
                rw.compile(sort(n)), [[1]], simulator="amaranth", waves=to / "sort.vcd", force=force
            )
        ),
        ["sort.vcd"],
        "raspwire.sim.core.verify.play_on_amaranth",
    ),
    "train": Writer(
        command(lambda to, n: ("train", "dyck1", *BRIEFLY, "--seed", n, "-o", to / "dyck1.npz")),
        ["dyck1.npz"],
        "raspwire.compiler.library.universal.training.train",
    ),
    "prove": Writer(refute, ["counterexample.jsonl"], "raspwire.sim.prove.proof.prove"),
    "examples": Writer(
        command(lambda to, n: ("examples", "sort", *["add"] * (n > 2), "-o", to)),
        ["sort.rasp"],
        "raspwire.compiler.outputs.write_together",
    ),
}


def forbid(monkeypatch, work):
    monkeypatch.setattr(work, lambda *arguments, **options: pytest.fail("the work has started"))


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "prove"])
def test_a_foreign_file_survives_until_it_is_forced(folder, monkeypatch, name):
    write, files, long_work = WRITERS[name]
    with monkeypatch.context() as patch:
        forbid(patch, long_work)
        for file in files:
            (folder / file).write_text("mine")
            assert (write(folder, 2, False), contents(folder)) == (2, {file: b"mine"})
            (folder / file).unlink()
    for file in [*files, "notes.txt"]:
        (folder / file).write_text("mine")
    assert write(folder, 2, True) == 0
    assert [file for file, data in contents(folder).items() if data == b"mine"] == ["notes.txt"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_link_a_folder_or_a_file_in_the_way_stops_it_early(folder, monkeypatch, name):
    write, (file, *_), long_work = WRITERS[name]
    forbid(monkeypatch, long_work)
    (mine := folder.parent / "mine").write_text("mine")
    (folder / file).symlink_to(mine)
    assert write(folder, 2, False) == 2
    (folder / file).unlink()
    (folder / file).mkdir()
    assert (write(folder, 2, True), write(mine, 2, True), mine.read_text()) == (2, 2, "mine")


@pytest.mark.parametrize("name", WRITERS)
def test_own_output_is_replaced_whole_or_not_at_all(folder, monkeypatch, name):
    write, files, _ = WRITERS[name]
    (folder / "notes.txt").write_text("mine")
    assert write(folder, 2, False) == 0
    before, fsync, flushed = contents(folder), os.fsync, []

    def fill_the_disk(descriptor):
        ours = [path.stat() for path in folder.iterdir()]
        if any(os.path.samestat(os.fstat(descriptor), status) for status in ours):
            flushed.append(descriptor)
            if len(flushed) == max(len(files), 1 + (name == "examples")):
                raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        assert (write(folder, 3, False), contents(folder)) == (2, before)
    assert write(folder, 3, False) == 0
    after = contents(folder)
    assert after != before and after["notes.txt"] == b"mine"
    assert after.keys() - {"add.rasp"} == {*files, "notes.txt"}


@pytest.fixture
def first_release(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    for archive in ("outputs/first_release.zip", "stored/format1.zip"):
        with ZipFile(DATA / archive) as files:
            files.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("compile", "compile"),
        ("build", "lookup"),
        ("explain", "explain"),
        ("rw.simulate", "sim"),
        ("rw.simulate", "sim_amaranth"),
        ("rw.simulate", "sim_verilator"),
        ("train", "."),
    ],
)
def test_the_first_releases_output_is_replaced(first_release, name, place):
    write, files, _ = WRITERS[name]
    folder = first_release / place
    before = contents(folder)
    assert write(folder, 3, False) == 0
    assert all((folder / file).read_bytes() != before[file] for file in files)


@pytest.mark.parametrize("is_old", [True, False], ids=["the first release's", "today's"])
@pytest.mark.parametrize(
    ("name", "place"), [(n, n) for n in ("compile", "explain")] + [("build", "lookup")]
)
def test_an_output_that_was_added_to_is_the_users(first_release, name, place, is_old):
    write, files, _ = WRITERS[name]
    folder = first_release / place
    assert is_old or write(folder, 2, False) == 0
    for file in files:
        original = (folder / file).read_bytes()
        edited = original + b"// mine\n"
        if file == "design.json":
            edited = json.dumps(json.loads(original) | {"notes": "mine"}).encode()
        (folder / file).write_bytes(edited)
        assert (write(folder, 3, False), (folder / file).read_bytes()) == (2, edited), file
        (folder / file).write_bytes(original)


def compile_into(folder, *options, size=2):
    return raspwire("compile", *SORT, size, "-o", folder, *options)


def build_into(folder, source="lib:sort", *options, board="icebreaker"):
    return raspwire("build", source, *SORT[1:], 2, "--board", board, "-o", folder, *options)


def test_one_changed_operator_is_an_edit_and_other_line_endings_are_none(folder):
    compile_into(folder)
    text = (folder / "sort.v").read_bytes()
    (folder / "sort.v").write_bytes(text.replace(b" & ", b" | ", 1))
    refusal = compile_into(folder).stderr
    assert "sort.v exists, and is not Verilog as raspwire wrote it" in refusal
    assert "--force" in refusal
    (folder / "sort.v").write_bytes(text.replace(b"\n", b"\r\n"))
    assert compile_into(folder).status == 0


def test_a_page_replaces_neither_the_source_nor_an_input_nor_another_kind_of_output(folder):
    (source := folder / "p.rasp").write_text("same = tokens;")
    (inputs := folder / "frames.txt").write_text("1,2")
    compile_into(folder)
    before = contents(folder)
    for file in before:
        done = raspwire(
            "explain", source, *SORT[1:], 2, "--inputs", inputs, "--html", folder / file
        )
        assert (done.status, contents(folder)) == (2, before)


def test_the_trace_of_a_users_own_bench_is_kept(first_release):
    trace = first_release / "sim" / "sort.vcd"
    trace.write_text(trace.read_text().replace("$scope", "$scope module bench $end\n$scope", 1))
    assert WRITERS["sim"].write(trace.parent, 2, False) == 2


def test_a_simulation_that_cannot_start_leaves_the_last_trace(folder, tmp_path):
    (folder / "sort.vcd").touch()  # as a failure left it in the first release
    assert WRITERS["sim"].write(folder, 2, False) == 0
    before = contents(folder)
    (broken := tmp_path / "broken.v").write_text("module")
    done = raspwire("sim", *SORT, 2, "1", "--verilog", broken, "--waves", "-o", folder)
    assert (done.status, contents(folder)) == (2, before)


def test_a_counterexample_is_ours_by_its_name_and_force_replaces_only_a_link_to_one(folder):
    path, mine = folder / "counterexample.jsonl", folder / "mine"
    path.write_text("anything")
    assert (refute(folder, 2, False), path.read_text()) == (0, "[0, 0]\n")
    path.rename(mine)
    path.symlink_to(mine)
    assert refute(folder, 3, True) == 0
    assert (mine.read_text(), path.read_text()) == ("[0, 0]\n", "[0, 0, 0]\n")


def test_a_proof_that_holds_needs_nowhere_to_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").write_text("mine")
    assert raspwire("prove", *SORT, 1).status == 0


@pytest.mark.parametrize("top", ["sort", "core"])
def test_a_build_replaces_a_compile_but_never_the_reverse(folder, top):
    compile_into(folder, "--top", top)
    assert build_into(folder).status == 0
    before = contents(folder)
    done = compile_into(folder, "--top", top)
    assert (done.status, contents(folder)) == (2, before)
    assert "holds a build" in done.stderr
    assert compile_into(folder, "--top", top, "--force").status == 0
    assert "no bitstream" in raspwire("flash", folder, "--dry-run").stderr


def test_the_files_of_an_earlier_core_are_kept_named_and_still_known(folder):
    compile_into(folder, "--dump-ir")
    assert "warning" not in compile_into(folder).stderr
    assert "no longer describes sort.v, sort.ir" in compile_into(folder, "--top", "other").stderr
    assert compile_into(folder, "--dump-ir", size=3).status == 0
    assert contents(folder).keys() == {"sort.v", "sort.ir", "other.v", "design.json"}


def test_a_callers_own_extras_can_be_written_again(folder):
    circuit = rw.compile(sort(2))
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(rw.RaspwireError, match="force=True"):
        circuit.write(folder, None, {"notes.txt": "first"})
    for text in ("first", "second"):
        circuit.write(folder, None, {"extra.txt": text})
    assert (folder / "extra.txt").read_text() == "second"


def test_a_build_takes_away_the_last_ones_files_but_not_edited_ones(first_release):
    folder = first_release / "lookup"
    (folder / "top.pcf").write_text("mine")
    assert build_into(folder, board="ulx3s-85f").status == 0
    assert contents(folder).keys() == {"top.bit", "core.v", "virtual.v", "design.json", "top.pcf"}


def test_a_build_removes_nothing_outside_its_folder(first_release):
    folder, manifest = first_release / "lookup", first_release / "lookup" / "design.json"
    shutil.copy(folder / "parameters.json", first_release)
    manifest.write_text(manifest.read_text().replace('"parameters.json', '"../parameters.json'))
    assert build_into(folder).status == 0
    assert (first_release / "parameters.json").exists()


def test_a_source_in_the_place_of_its_copy_never_becomes_the_builds(folder):
    (source := folder / "source" / "p.rasp").parent.mkdir()
    source.write_text("same = tokens;")
    assert build_into(folder, source).status == 0
    assert Build.open(folder).read("source/source/p.rasp") == b"same = tokens;"
    assert (build_into(folder).status, source.read_text()) == (0, "same = tokens;")


def test_a_build_from_the_last_ones_copy_keeps_it(folder, tmp_path):
    (tmp_path / "p.rasp").write_text("same = tokens;")
    assert build_into(folder, tmp_path / "p.rasp").status == 0
    assert build_into(folder, folder / "source" / "p.rasp").status == 0
    assert (folder / "source" / "p.rasp").exists()


def test_the_source_folder_of_a_project_built_in_place_is_kept(first_release, monkeypatch):
    monkeypatch.chdir(first_release / "lookup")
    assert build_into(".").status == 0
    assert Path("source/lookup.py").exists() and not Path("parameters.json").exists()
