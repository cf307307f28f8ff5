import shlex
from pathlib import Path

import pytest
import typer

from raspwire.cli.framework import application
from support.command_line import raspwire

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_example_is_listed_with_a_summary():
    listed = raspwire("examples", "--json").json["examples"]
    files = {path.name for path in EXAMPLES.iterdir() if path.suffix in (".rasp", ".cr", ".py")}
    assert {entry["file"] for entry in listed} == files - {"__init__.py"}
    assert all(entry["summary"] for entry in listed)


def test_a_copy_is_a_plain_file_that_runs(tmp_path):
    assert raspwire("examples", "sort", "nine_sum.rasp", "-o", tmp_path).status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"sort.rasp", "nine_sum.rasp"}
    assert not (tmp_path / "sort.rasp").is_symlink()
    assert raspwire("run", tmp_path / "nine_sum.rasp", "4,5,1").stdout == "[1, 1, 0]\n"


def test_an_edited_file_is_kept_and_nothing_else_is_written(tmp_path):
    assert raspwire("examples", "sort", "-o", tmp_path).status == 0
    assert raspwire("examples", "sort", "-o", tmp_path).status == 0
    (tmp_path / "sort.rasp").write_text("mine")
    done = raspwire("examples", "all", "-o", tmp_path)
    assert done.status == 2 and "exists, and is not the example" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["nothing", "../pyproject.toml", "__init__"])
def test_an_unknown_example_is_refused(tmp_path, name):
    done = raspwire("examples", name, "-o", tmp_path)
    assert done.status == 2 and "choose from add, " in done.stderr


def test_every_command_has_help_with_an_example_that_parses():
    assert "Example: raspwire" in raspwire("--help").stdout
    commands = typer.main.get_command(application).commands
    assert {"explain", "examples", "prove", "train", "doctor"} <= commands.keys()
    for name, command in commands.items():
        done = raspwire(name, "--help")
        assert done.status == 0 and f"Example: raspwire {name}" in done.stdout
        assert command.help and all(parameter.help for parameter in command.params), name
        command.make_context(name, shlex.split(command.epilog)[3:])
