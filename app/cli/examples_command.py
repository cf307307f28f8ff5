"""`examples`: lists the examples in the installed package, and copies them out."""

import ast
import re
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from raspwire.cli.framework import Force, command
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.header import header_summary
from raspwire.compiler.outputs import Claim, exactly
from raspwire.compiler.traversal import post_order

_SOURCES = (".rasp", ".cr", ".py")


@command("raspwire examples sort dyck -o my-examples")
def examples(
    terminal: Terminal,
    names: Annotated[
        list[str] | None, Argument(metavar="NAME", help="The examples to copy, or all.")
    ] = None,
    folder: Annotated[
        Path | None, Option("-o", metavar="DIR", help="Where to copy. By default, here.")
    ] = None,
    force: Force = False,
) -> None:
    """List the examples, or copy the named ones. A copy that you edited is kept."""
    home = Path(str(files("raspwire.examples")))
    shipped = [path for path in sorted(home.iterdir()) if path.is_file()]
    shipped = [path for path in shipped if path.name not in ("__init__.py", "README.md")]
    sources = {path.stem: path for path in shipped if path.suffix in _SOURCES}
    if not names and folder is None:
        _list(sources, terminal)
        return
    wanted = shipped if not names or "all" in names else [_find(name, sources) for name in names]
    needed = post_order(wanted, lambda path: _mentioned(path, shipped))
    copies = {(folder or Path()) / path.name: path.read_bytes() for path in needed}
    kinds = {path: exactly(content, "the example") for path, content in copies.items()}
    Claim(kinds, force).write(copies)
    written = list(map(str, copies))
    terminal.report({"files": written}, f"Wrote {shlex.join(written)}")


def _list(sources: dict[str, Path], terminal: Terminal) -> None:
    entries = [
        {"name": name, "file": path.name, "summary": _summary(path)}
        for name, path in sources.items()
    ]
    width = max(len(entry["file"]) for entry in entries)
    lines = [f"{entry['file']:{width}}  {entry['summary']}" for entry in entries]
    terminal.report({"examples": entries}, "\n".join(lines))
    terminal.progress("To copy one: raspwire examples NAME")


def _summary(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    docstring = ast.get_docstring(ast.parse(text)) if path.suffix == ".py" else None
    mark = "//" if path.suffix == ".cr" else "#"
    return (docstring or header_summary(text, mark) or "").partition("\n")[0]


def _find(name: str, sources: dict[str, Path]) -> Path:
    for path in sources.values():
        if name in (path.stem, path.name):
            return path
    raise RaspwireError(f"there is no example {name!r:.60}", f"choose from {', '.join(sources)}")


def _mentioned(path: Path, shipped: list[Path]) -> list[Path]:
    """The other files that an example names, such as its weights."""
    if path.suffix not in _SOURCES:
        return []
    words = set(re.findall(r"[\w-]+\.\w+", path.read_text(encoding="utf-8")))
    return [other for other in shipped if other.name in words]
