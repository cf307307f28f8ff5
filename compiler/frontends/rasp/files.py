"""Finds and parses the files of a .rasp program."""

from contextlib import suppress
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import registry
from raspwire.compiler.frontends.rasp import limits
from raspwire.compiler.frontends.rasp.parser import parse
from raspwire.compiler.frontends.rasp.syntax import Statement
from raspwire.compiler.frontends.text import read_text


class SourceFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = registry.source_name(path)
        """What locations call it."""
        self.text = read_text(path, limits.SOURCE_BYTES)
        self.statements: list[Statement] = parse(self.text, self.name)


class Files:
    """The files that one program has opened. Each is parsed once."""

    def __init__(self) -> None:
        self._by_path: dict[Path, SourceFile] = {}
        self._by_name: dict[str, SourceFile] = {}
        self._found: dict[tuple[str, str], SourceFile] = {}

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self._by_path.values()]

    def add(self, file: SourceFile) -> SourceFile:
        self._by_path[file.path.resolve()] = self._by_name[file.name] = file
        return file

    def find(self, target: str, loader: str) -> SourceFile:
        """The file for `load "target";`, written in the file that is named `loader`."""
        if (target, loader) not in self._found:
            path = _path_of(target, self._by_name[loader].path.parent)
            file = self._by_path.get(path.resolve()) or self.add(SourceFile(path))
            self._found[target, loader] = file
        return self._found[target, loader]


def _path_of(target: str, folder: Path) -> Path:
    if target.startswith(registry.PREFIX):
        path = registry.find_program(target)
        if path.suffix != ".rasp":
            raise RaspwireError(f"{target} is written in Python", "load only .rasp programs")
        return path
    name = f"{target}.rasp"
    for path in (Path(name), folder / name):
        with suppress(OSError):
            if path.is_file():
                return path
    remedy = (
        "leave out .rasp: load adds it"
        if target.endswith(".rasp")
        else "put it beside this file, or in the working directory"
    )
    raise RaspwireError(f"there is no file {name:.200}", remedy)
