"""The one way to write where a user said to: nothing is replaced but raspwire's own output."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import Content, check_writable, write_together

FORCE_REMEDY = "write somewhere else, or replace it with --force (in Python, `force=True`)"


@dataclass(frozen=True)
class FileKind:
    description: str
    """Completes "FILE exists, and is not ..."."""
    recognises: Callable[[Path], bool]
    """Whether an existing file is an earlier output of this kind, and holds nobody's work."""


class Claim:
    """The right to write some files. Making one checks it, so make it before the long work.

    A file whose kind is None must be new. `force` replaces any file, and a link itself, never what
    it points to. Nothing replaces a folder or a device.
    """

    def __init__(self, kinds: Mapping[Path, FileKind | None], force: bool = False) -> None:
        self._kinds, self._force = kinds, force
        for folder in dict.fromkeys(path.parent for path in kinds):
            check_writable(folder)
        for path in kinds:
            self._check(path)

    def write(self, contents: Mapping[Path, Content], outdated: Iterable[Path] = ()) -> None:
        """As `write_together`. The files are checked again, since minutes may have passed."""
        assert contents.keys() <= self._kinds.keys()
        for path, content in contents.items():
            if not _holds(path, content):  # as it does when a rival run has just written it
                self._check(path)
        write_together(contents, outdated)

    def _check(self, path: Path) -> None:
        if not os.path.lexists(path):
            return
        if path.exists() and not path.is_file():
            what = "a folder" if path.is_dir() else "not a plain file"
            raise RaspwireError(
                f"cannot write to {path}: it is {what}", "move it away, or write somewhere else"
            )
        kind = self._kinds[path]
        if self._force or (kind is not None and is_own(path, kind)):
            return
        why = "" if kind is None else f", and is not {kind.description}"
        raise RaspwireError(
            f"{path} is a link" if path.is_symlink() else f"{path} exists{why}", FORCE_REMEDY
        )


def is_own(path: Path, kind: FileKind) -> bool:
    try:
        return path.is_file() and not path.is_symlink() and kind.recognises(path)
    except OSError:
        return False


def _holds(path: Path, content: Content) -> bool:
    if callable(content):
        return False
    data = content.encode() if isinstance(content, str) else content
    return is_own(path, exactly(data, "the same"))


def exactly(content: bytes, description: str) -> FileKind:
    return FileKind(description, lambda path: path.read_bytes() == content)
