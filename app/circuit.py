"""A compiled program, and the forms in which it can be had."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from raspwire.compiler import output_kinds
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.interface.manifest import FILE_NAME, Estimate, Manifest
from raspwire.compiler.interface.port_style import PLAIN, PortStyle
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.outputs import Claim, FileKind
from raspwire.recipe import Recipe

if TYPE_CHECKING:
    from raspwire.compiler.design import Design
    from raspwire.hdl.core import Core


def module_name(wanted: str | None, program_name: str) -> str:
    """`wanted` if it is a legal name, and by default the nearest one to the program's."""
    if wanted is None:
        name = re.sub(r"\W", "_", program_name, flags=re.ASCII)[:100]
        return name if name[:1].isalpha() else f"core_{name}"
    if not re.fullmatch(r"[A-Za-z_]\w{0,99}", wanted, flags=re.ASCII):
        raise RaspwireError(
            f"{wanted!r:.60} cannot name a Verilog module",
            "use up to 100 letters, digits and underscores, starting with a letter",
        )
    return wanted


def core_files(top: str) -> dict[str, FileKind]:
    """All that `compile` may write beside design.json."""
    return {
        f"{top}.v": output_kinds.VERILOG.kind,
        f"{top}.ir": output_kinds.IR_DUMP.kind,
        f"{top}.core": output_kinds.FUSESOC_CORE.kind,
        f"{top}.vlt": output_kinds.WAIVERS.kind,
        f"{top}_bench.py": output_kinds.BENCH.kind,
        f"{top}_vectors.json": output_kinds.VECTORS,
    }


def claim_core_folder(folder: Path, top: str, extras: Iterable[str], force: bool) -> Claim:
    # An extra of the caller's own making has no form to know it by.
    beside_a_core = FileKind(
        "beside a compiled core", lambda path: output_kinds.own_manifest(folder) is not None
    )
    known = core_files(top) | {FILE_NAME: output_kinds.CORE_MANIFEST}
    names = [FILE_NAME, f"{top}.v", *extras]
    return Claim({folder / name: known.get(name, beside_a_core) for name in names}, force)


@dataclass(frozen=True)
class Circuit:
    design: "Design"
    top: str
    """The name of the Verilog module."""
    style: PortStyle = PLAIN

    @property
    def interface(self) -> Interface:
        return self.design.interface

    @property
    def estimate(self) -> Estimate:
        """From the compiler's model of the chip. `build` gives routed figures."""
        return self.design.estimate

    @cached_property
    def verilog(self) -> str:
        """One self-contained file, with AXI4-Stream ports."""
        from raspwire.hdl.verilog import to_verilog

        return output_kinds.VERILOG.seal(to_verilog(self.design, self.top, self.style))

    @property
    def manifest(self) -> Manifest:
        return replace(Manifest.describe(self.top, self.interface, self.estimate), style=self.style)

    def with_ports(self, *, aresetn: bool = False, pad_bytes: bool = False) -> "Circuit":
        """The same core, whose Verilog has the ports of docs/ip.md."""
        style = PortStyle(aresetn, pad_bytes)
        return self if style == self.style else replace(self, style=style)

    def component(self) -> "Core":
        """A new Amaranth component, with streams `i`, `o` and, for parameters, `c`."""
        from raspwire.hdl.core import Core

        return Core(self.design)

    def write(
        self,
        folder: str | Path,
        recipe: Recipe | None = None,
        extras: Mapping[str, str] | None = None,
        *,
        force: bool = False,
    ) -> Path:
        """Writes TOP.v, whose path it returns, the files in `extras` and design.json, or nothing.

        Without `force`, it replaces only what an earlier compile wrote.
        """
        folder, extras = Path(folder), extras or {}
        claim = claim_core_folder(folder, self.top, extras, force)
        source = None if recipe is None else recipe.to_json(folder)
        manifest = replace(self.manifest, source=source).text()
        texts = {f"{self.top}.v": self.verilog, **extras, FILE_NAME: manifest}
        claim.write({folder / name: text for name, text in texts.items()})
        return folder / f"{self.top}.v"

    def _repr_html_(self) -> str:
        from raspwire.report.explanation import Explanation
        from raspwire.report.page import design_fragment

        return design_fragment(Explanation(self.design))
