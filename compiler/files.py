"""Writing files so that a failure never leaves half of them, and where caches live.

These replace whatever is there. A path that a user chose is written through `outputs.Claim`.
"""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import platformdirs

from raspwire.compiler.errors import RaspwireError

Content: TypeAlias = str | bytes | Callable[[Path], object]
"""Text is UTF-8 with LF. A function fills the file that it is given, and so can stream."""


def write_atomically(path: Path, content: Content, *, executable: bool = False) -> None:
    """Readers see the old file or the whole new one. Makes the folder."""
    write_together({path: content}, mode=0o777 if executable else 0o666)


def write_together(
    contents: Mapping[Path, Content], outdated: Iterable[Path] = (), mode: int = 0o666
) -> None:
    """Writes all of `contents` and removes `outdated`, or else changes nothing.

    Every byte is on disk before the first name changes. The last file marks the rest as finished:
    it is away while names change, since a kill at that moment cannot be undone.
    """
    staged = {path: _spare_name(path, "partial") for path in contents}
    with ExitStack() as undo:
        for path, partial in staged.items():
            with _writing(path):
                for folder in reversed([p for p in path.parents if not os.path.lexists(p)]):
                    folder.mkdir(exist_ok=True)
                    undo.callback(_quietly, folder.rmdir)
                undo.callback(_quietly, partial.unlink)
                partial.touch(mode, exist_ok=False)
                _fill(partial, contents[path])
        _swap(staged, [*outdated, *staged])
        undo.pop_all()


def _fill(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _swap(staged: Mapping[Path, Path], replaced: Sequence[Path]) -> None:
    new = [path for path in replaced if not os.path.lexists(path)]
    # One file alone changes in a single step, with nothing to undo.
    kept = {path: _spare_name(path, "old") for path in replaced if len(replaced) > 1}
    try:
        for path, old in reversed(kept.items()):
            with _writing(path), suppress(FileNotFoundError):
                path.replace(old)
        for path, partial in staged.items():
            with _writing(path):
                partial.replace(path)
    except BaseException:
        for path, old in kept.items():
            with suppress(OSError):
                path.unlink() if path in new else old.replace(path)
        raise
    for old in kept.values():
        _quietly(old.unlink)


def _spare_name(path: Path, ending: str) -> Path:
    return path.parent / f".{path.name:.40}.{secrets.token_hex(8)}.{ending}"


def _quietly(tidy: Callable[[], None]) -> None:
    with suppress(OSError):
        tidy()


def check_writable(folder: Path) -> None:
    """The folder need not exist yet."""
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RaspwireError(
            f"cannot write to {path}: {error.strerror}",
            "choose a folder that you can write to, and that has room",
        ) from None


def cache_directory(topic: str) -> Path:
    """The folder for one kind of cached file, made if need be. Deleting it is always safe."""
    root = os.environ.get("RASPWIRE_CACHE") or platformdirs.user_cache_dir("raspwire")
    folder = Path(root).absolute() / topic
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RaspwireError(
            f"cannot make the cache folder {folder}: {error.strerror}",
            "set RASPWIRE_CACHE to a folder that you can write to",
        ) from None
    return folder
