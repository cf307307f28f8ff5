import os
from itertools import count
from pathlib import Path

import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import cache_directory, write_atomically, write_together
from raspwire.compiler.outputs import Claim


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "new folder" / "core.v"
    write_atomically(path, "é\n")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, b"half")
    assert path.read_bytes() == b"\xc3\xa9\n"
    assert list(path.parent.iterdir()) == [path]


def test_the_cache_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.setenv("RASPWIRE_CACHE", str(tmp_path))
    assert cache_directory("topic") == tmp_path / "topic"
    (tmp_path / "blocked").touch()
    with pytest.raises(RaspwireError, match="set RASPWIRE_CACHE"):
        cache_directory("blocked")


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("step", range(1, 8))
def test_a_failure_at_any_rename_puts_every_file_back(tmp_path, monkeypatch, step, failure):
    old = {tmp_path / name: f"old {name}" for name in ("a", "outdated", "last")}
    write_together(old)
    calls, replace = count(1), Path.replace

    def fail_once(source, target):
        if next(calls) == step:
            raise failure
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    new = {tmp_path / name: "new" for name in ("a", "deep/er/b", "last")}
    with pytest.raises(RaspwireError if failure is OSError else failure):
        write_together(new, [tmp_path / "outdated"])
    assert {path: path.read_text() for path in tmp_path.iterdir()} == old
    write_together(new, [tmp_path / "outdated"])
    assert {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == new


def test_a_file_of_no_kind_must_be_new_even_if_it_appears_during_the_work(tmp_path):
    path = tmp_path / "results.csv"
    claim = Claim({path: None})
    path.write_text("mine")
    with pytest.raises(RaspwireError, match=r"exists\n.*--force"):
        claim.write({path: "results"})
    assert path.read_text() == "mine"
    Claim({path: None}, force=True).write({path: lambda file: file.write_text("streamed")})
    assert path.read_text() == "streamed"


def test_not_even_force_replaces_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RaspwireError, match="not a plain file"):
        Claim({tmp_path / "pipe": None}, force=True)
