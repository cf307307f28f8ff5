"""A build folder: its files, and the "build" section of its design.json."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from raspwire.boards.catalogue import BOARDS, PLATFORM_FILE, Board, find_board
from raspwire.boards.jobs import digest
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.manifest import FILE_NAME, Manifest
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.output_kinds import ANY_MANIFEST, VERILOG
from raspwire.compiler.outputs import Claim, FileKind, is_own
from raspwire.compiler.target.chips import Resources

CORE_FILE = "core.v"
VIRTUAL_FILE = "virtual.v"
"""The board top that a virtual board simulates."""
SOURCE_FOLDER = "source"

_REBUILD = "run `raspwire build` again"


@dataclass(frozen=True)
class Attachments:
    """What a caller adds to a build folder."""

    source: Mapping[str, Any] | None = None
    """The "source" section of design.json."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    originals: Sequence[Path] = ()
    """The files that the program was read from."""


@dataclass(frozen=True)
class BuildRecord:
    """Fmax and resources are nextpnr's, after routing."""

    board: str
    """Its name in the catalogue, or the place of its platform."""
    link: Mapping[str, Any]
    virtual_link: Mapping[str, Any]
    oscillator_port: str
    resting_ports: Mapping[str, int]
    """With the two before it, how to drive `VIRTUAL_FILE`."""
    clock_mhz: float
    fmax_mhz: float
    resources: Resources
    bitstream: str
    has_own_layout: bool
    """Whether the program must be opened to turn a user's values into tokens."""
    tools: Mapping[str, str]
    sha256: Mapping[str, str]
    """Of each file, so that those of two builds are never mixed."""


@dataclass(frozen=True)
class Build:
    folder: Path
    manifest: Manifest
    record: BuildRecord

    @property
    def interface(self) -> Interface:
        return self.manifest.interface

    @property
    def bitstream(self) -> Path:
        return self.folder / self.record.bitstream

    def board(self) -> Board:
        home, _, name = self.record.board.rpartition(":")
        if home != PLATFORM_FILE:
            return find_board(self.record.board)
        self.read(PLATFORM_FILE)
        return find_board(f"{self.folder / PLATFORM_FILE}:{name}")

    def read(self, name: str) -> bytes:
        """One of the build's files, exactly as it was written."""
        path = self.folder / name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise RaspwireError(f"cannot read {path}: {error.strerror}", _REBUILD) from None
        if digest(content) != self.record.sha256.get(name):
            raise RaspwireError(f"{path} is not the file that {FILE_NAME} describes", _REBUILD)
        return content

    @staticmethod
    def open(folder: Path) -> "Build":
        manifest = Manifest.read(folder)
        if manifest.build is None:
            raise RaspwireError(
                f"{folder} holds a compiled core, but no bitstream",
                "make one with `raspwire build SOURCE --board BOARD`",
            )
        try:
            fields = dict(manifest.build)
            fields["resources"] = Resources(**fields["resources"])
            for name in ("link", "virtual_link", "resting_ports", "tools", "sha256"):
                fields[name] = dict(fields[name])
            return Build(folder, manifest, BuildRecord(**fields))
        except (KeyError, TypeError, ValueError) as error:
            raise RaspwireError(f"{folder / FILE_NAME} is damaged: {error!r}", _REBUILD) from None


def board_reference(board: Board) -> tuple[str, dict[str, bytes]]:
    """How a build folder names the board, and the files that it needs in order to do so."""
    if board in BOARDS:
        return board.name, {}
    if board.platform_file is None:
        return board.platform_class, {}
    return f"{PLATFORM_FILE}:{board.name}", {PLATFORM_FILE: board.platform_file.read_bytes()}


def claim_build_folder(folder: Path, names: Iterable[str], force: bool) -> Claim:
    """A build replaces an earlier one, or a compiled core."""
    kind = _build_file(folder)
    kinds = {folder / name: kind for name in names}
    return Claim({folder / FILE_NAME: ANY_MANIFEST} | kinds, force)


def _build_file(folder: Path) -> FileKind:
    def recognises(path: Path) -> bool:
        recorded = _recorded_files(folder).get(path)
        if recorded is None and path.name in (CORE_FILE, VIRTUAL_FILE):
            return VERILOG.kind.recognises(path)  # from `compile --top core`
        return recorded == digest(path.read_bytes())

    return FileKind("a file of the last build as raspwire wrote it", recognises)


def _recorded_files(folder: Path) -> dict[Path, str]:
    """With their digests. There are none unless the folder holds a build."""
    try:
        digests = Build.open(folder).record.sha256
    except RaspwireError:
        return {}
    return {folder / name: value for name, value in digests.items()}


def write_build(
    claim: Claim,
    folder: Path,
    manifest: Manifest,
    record: BuildRecord,
    files: Mapping[str, bytes],
    originals: Sequence[Path],
) -> Build:
    """Takes the place of the last build, whose other files go unless somebody needs them."""
    record = replace(record, sha256={name: digest(files[name]) for name in sorted(files)})
    manifest = replace(manifest, build=asdict(record))
    contents = {folder / name: content for name, content in files.items()}
    contents[folder / FILE_NAME] = manifest.text().encode()
    others = [path for path in _recorded_files(folder) if path not in contents]
    claim.write(contents, [path for path in others if _is_outdated(path, folder, originals)])
    return Build(folder, manifest, record)


def _is_outdated(path: Path, folder: Path, originals: Sequence[Path]) -> bool:
    if not is_own(path, _build_file(folder)) or any(map(path.samefile, originals)):
        return False
    # Built with `-o .`, the first release recorded a project's own source/ as its copy.
    if path.is_relative_to(folder / SOURCE_FOLDER) and folder.samefile(Path.cwd()):
        return False
    return path.resolve().is_relative_to(folder.resolve())
