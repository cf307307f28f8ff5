"""How each kind of output is told from a user's file of the same name.

Text that a user might edit carries a checksum in a comment. What the first release wrote has none,
and is known by its form: the patterns and digests here describe that release, and never change.
"""

import hashlib
import json
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.manifest import FILE_NAME, Manifest
from raspwire.compiler.outputs import FORCE_REMEDY, FileKind

_SEAL = "raspwire checksum {}: once edited, this file is replaced only with --force"
_SEAL_LINE = re.compile(rb"(?m)^\S+ raspwire checksum (\w{16}):.*\n")


@dataclass(frozen=True)
class SealedText:
    name: str
    """Part of the checksum, so that one kind of output never replaces another."""
    comment: str
    lines_before: int
    """Those that must open the file."""
    is_from_first_release: Callable[[bytes], object]

    def seal(self, text: str) -> str:
        *before, rest = text.split("\n", self.lines_before)
        line = self.comment.format(_SEAL.format(self._checksum(text.encode())))
        return "\n".join([*before, line, rest])

    @property
    def kind(self) -> FileKind:
        return FileKind(f"{self.name} as raspwire wrote it", self._recognises)

    def _recognises(self, path: Path) -> bool:
        content = path.read_bytes()
        if (seal := _SEAL_LINE.search(content)) is None:
            return bool(self.is_from_first_release(_with_line_feeds(content)))
        return seal[1].decode() == self._checksum(content[: seal.start()] + content[seal.end() :])

    def _checksum(self, content: bytes) -> str:
        return _digest(self.name.encode() + _with_line_feeds(content))


def _with_line_feeds(content: bytes) -> bytes:
    """Git may change the line endings, which is no edit."""
    return content.replace(b"\r\n", b"\n")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _is_plain_verilog(content: bytes) -> bool:
    """It had no comment but its heading, so another is a user's."""
    heading, _, body = content.partition(b"\n")
    is_ours = re.fullmatch(rb"// raspwire design \w{16}", heading) and body.endswith(b"endmodule\n")
    return bool(is_ours) and not re.search(rb"\s/[/*]", body)


def _is_template(digest: str) -> Callable[[bytes], bool]:
    """Only what stands in quotes differed from one core to the next."""
    return lambda content: _digest(re.sub(rb'"[^"\n]*"', b"", content)) == digest


_IR = re.compile(rb"(?:(?:(?:%\d+: |check not ).*\n)*result .*\n\n?)+")
_PAGE = re.compile(
    rb"<!DOCTYPE html>\n(?:.*\n){5}<title>.* - raspwire</title>\n(?s:.*)</div>\n</body>\n</html>"
)
_VECTORS = re.compile(
    rb'\{\n"format_version": \d+,\n"design": .*\n"patience": .*\n"load": .*\n'
    rb'"frames": \[\n(?:\{"beats": .*\n)*\n?\]\}\n'
)

VERILOG = SealedText("Verilog", "// {}", 1, _is_plain_verilog)
IR_DUMP = SealedText("an IR dump", "# {}", 0, _IR.fullmatch)
PAGE = SealedText("a page", "<!-- {} -->", 1, _PAGE.fullmatch)
FUSESOC_CORE = SealedText("a FuseSoC core", "# {}", 1, _is_template("124d4aa1eacae836"))
WAIVERS = SealedText("a list of waivers", "// {}", 1, _is_template("1773ee59b890e1da"))
BENCH = SealedText("a bench", "# {}", 0, lambda content: _digest(content) == "d645cefb1e2a19d3")
VECTORS = FileKind(
    "a vectors file as raspwire wrote it",
    lambda path: bool(_VECTORS.fullmatch(_with_line_feeds(path.read_bytes()))),
)


def own_manifest(folder: Path) -> Manifest | None:
    """None if the folder's design.json is missing or another's, or somebody has added to it."""
    try:
        manifest = Manifest.read(folder)
    except RaspwireError:
        return None
    fields = json.loads((folder / FILE_NAME).read_bytes())
    return manifest if fields.keys() <= manifest.to_json().keys() else None


def _describes_a_core(path: Path) -> bool:
    manifest = own_manifest(path.parent)
    if manifest is not None and manifest.build is not None:
        raise RaspwireError(
            f"{path.parent} holds a build, which a compiled core would break", FORCE_REMEDY
        )
    return manifest is not None


ANY_MANIFEST = FileKind(
    "a description of a design as raspwire wrote it",
    lambda path: own_manifest(path.parent) is not None,
)
CORE_MANIFEST = FileKind(ANY_MANIFEST.description, _describes_a_core)

TRACE_MARK = b"$comment Written by raspwire $end\n"


def _is_trace(path: Path) -> bool:
    """The first release left an empty file if it failed, and else a dump with the core on top."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    scopes = re.findall(rb"\$scope module (?!\$rootio |TOP )(\S+)", head)
    is_of_verilog = scopes[1:2] == [b"core"] and b" m_axis_tuser " in head
    is_of_amaranth = scopes[:3] == [b"bench", b"top", b"core"] and b" i__payload " in head
    return head.startswith(TRACE_MARK) or not head or is_of_verilog or is_of_amaranth


def _is_embedding(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
    return names - {"P"} == {"format", "machine", "E", "U"}


WAVES = FileKind("a trace that raspwire wrote", _is_trace)
EMBEDDING = FileKind("an embedding that raspwire wrote", _is_embedding)
COUNTEREXAMPLE = FileKind("a counterexample", lambda path: True)
"""It is raspwire's by its name."""
