"""`selftest`: whether a board that has just been flashed works, and if not, why."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from raspwire.cli.board_commands import BuildFolder, TargetOptions
from raspwire.cli.framework import Force, command
from raspwire.cli.options import LoadOption
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError

if TYPE_CHECKING:
    from raspwire.boards.host.transport import Transport

_ETHERNET_SECONDS = 10


@dataclass(frozen=True)
class SoughtTarget(TargetOptions):
    """With none of the options, the board is looked for."""

    def __post_init__(self) -> None:
        if self.is_named or self.bitstream or self.netlist or self.simulator:
            super().__post_init__()

    @property
    def is_named(self) -> bool:
        return self.virtual or (self.port, self.udp) != (None, None)

    @property
    def simulated(self) -> str | None:
        if not self.virtual:
            return None
        return "bitstream" if self.bitstream else "netlist" if self.netlist else "board top"


@command("raspwire selftest out/sort")
def selftest(
    folder: BuildFolder,
    target: SoughtTarget,
    load: LoadOption,
    terminal: Terminal,
    serial: Annotated[
        str | None, Option(metavar="NUMBER", help="The USB serial number of one board of several.")
    ] = None,
    frames: Annotated[
        int | None,
        Option("--random", metavar="N", min=1, max=10**6, help="How many frames to check."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the random frames.")] = 0,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="By default, selftest.txt in the build folder.")
    ] = None,
    force: Force = False,
) -> None:
    """Find a flashed board, and check its design, its link and its answers.

    Without --port, --udp or --virtual, the board is looked for on USB or at its build's address.
    """
    from raspwire.boards.folder import Build
    from raspwire.boards.host.finding import find_port
    from raspwire.compiler.outputs import Claim
    from raspwire.selftest import REPORT_FILE, REPORT_KIND, SelfTest, finding_line

    made = Build.open(folder)
    link = made.record.link
    if serial is not None and (target.is_named or link["kind"] == "udp"):
        raise RaspwireError("--serial only helps to find a board on USB", "drop it")
    report = report or folder / REPORT_FILE
    claim = Claim({report: REPORT_KIND.kind}, force)
    test = SelfTest(
        made,
        load.arrays(),
        target.simulated,
        lambda found: terminal.report({}, finding_line(found)),
    )

    def connect() -> AbstractContextManager["Transport"]:
        if target.is_named:
            return target.connect(made, terminal)
        if link["kind"] == "udp":
            return replace(target, udp=link["ip"]).connect(made, terminal)
        port = find_port(made.board(), serial)
        terminal.progress(f"The board's UART is {port}")
        return replace(target, port=port).connect(made, terminal)

    is_wired_by_ethernet = link["kind"] == "udp" and not target.virtual
    patience = target.timeout or (_ETHERNET_SECONDS if is_wired_by_ethernet else target.patience())
    try:
        test.run(connect, patience, frames, seed)
    finally:
        claim.write({report: test.report()})
        steps = [asdict(finding) for finding in test.findings]
        fields = {"design_id": made.interface.design_id, "steps": steps, "report": str(report)}
        terminal.report(fields, f"Wrote {report}, which has no personal details")
