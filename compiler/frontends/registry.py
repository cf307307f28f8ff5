"""Finds the ready programs. To add one, put a file in `compiler/library/programs/`."""

import ast
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.header import header_summary
from raspwire.compiler.frontends.text import read_text

PREFIX = "lib:"
_FOLDER = Path(__file__).parents[1] / "library" / "programs"
"""A search path, and no import: a front end opens these files as it does a user's."""


def find_program(source: str) -> Path:
    """The file of `source`, which is `lib:NAME`."""
    path = _programs().get(source.removeprefix(PREFIX))
    if path is None:
        names = ", ".join(PREFIX + name for name in _programs())
        raise RaspwireError(f"the library has no program {source}", f"choose from {names}")
    return path


def source_name(path: Path) -> str:
    """How messages name the source in `path`."""
    return PREFIX + path.stem if path.parent == _FOLDER else str(path)


def list_programs() -> dict[str, str]:
    """Each NAME, in order, with a one-line description: its first comment or its docstring."""
    return {name: _summary(path) for name, path in _programs().items()}


def _programs() -> dict[str, Path]:
    paths = sorted(_FOLDER.iterdir())
    return {p.stem: p for p in paths if p.suffix in (".rasp", ".py") and not p.name.startswith("_")}


def _summary(path: Path) -> str:
    text = read_text(path)
    docstring = ast.get_docstring(ast.parse(text)) if path.suffix == ".py" else None
    return (docstring or header_summary(text) or "").partition("\n")[0]
