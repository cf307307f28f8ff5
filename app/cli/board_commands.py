"""`build`, `flash`, `send` and `boards`: from a program to answers from a board."""

import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from raspwire.cli.framework import Force, command
from raspwire.cli.opening import ExpectOptions, open_checked
from raspwire.cli.options import (
    HardwareOptions,
    InputOptions,
    LoadOption,
    OutputFolder,
    ProblemOptions,
    SaveOption,
)
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.ethernet.addresses import DEFAULT_IP, DEFAULT_PORT, Addresses

if TYPE_CHECKING:
    from raspwire.boards.folder import Build
    from raspwire.boards.host.transport import Transport
    from raspwire.boards.top import Link
    from raspwire.sending import Sending

_SECONDS_BETWEEN_REPORTS = 2
_FRAMES_TO_FORECAST = 256

BuildFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that `build` wrote.")]
BoardName = Annotated[
    str, Option("--board", metavar="BOARD", help="One of `raspwire boards`, or FILE.py:CLASS.")
]


@dataclass(frozen=True)
class LinkOptions:
    link: Annotated[Literal["uart", "udp"], Option(help="How a host reaches the board.")] = "uart"
    baud: Annotated[
        str | None,
        Option(
            metavar="N",
            help="Or max, the bridge's highest. By default, one that works on every system.",
        ),
    ] = None
    ip: Annotated[
        str | None, Option(metavar="ADDRESS", help=f"The board's. By default, {DEFAULT_IP}.")
    ] = None
    udp_port: Annotated[
        int | None, Option(metavar="N", help=f"The board's. By default, {DEFAULT_PORT}.")
    ] = None
    mac: Annotated[
        str | None, Option(metavar="ADDRESS", help="The board's. By default, 02:00 and its --ip.")
    ] = None

    def chosen(self) -> "Link":
        from raspwire.boards.ethernet.udp import Udp
        from raspwire.boards.uart import Uart

        if self.link == "uart":
            if (self.ip, self.udp_port, self.mac) != (None, None, None):
                raise RaspwireError("a UART has no network address", "add --link udp")
            if self.baud is None or self.baud == "max":
                return Uart(fastest=self.baud == "max")
            try:
                return Uart(int(self.baud))
            except ValueError:
                raise RaspwireError(
                    f"{self.baud!r} is not a baud rate", "give --baud a whole number, or max"
                ) from None
        if self.baud is not None:
            raise RaspwireError("Ethernet has no baud rate", "drop --baud")
        ip = DEFAULT_IP if self.ip is None else self.ip
        port = DEFAULT_PORT if self.udp_port is None else self.udp_port
        return Udp(Addresses(ip, port, self.mac))


@command("raspwire build lib:sort --board icebreaker -o out/sort")
def build(
    problem: ProblemOptions,
    hardware: HardwareOptions,
    board_name: BoardName,
    link: LinkOptions,
    expect: ExpectOptions,
    terminal: Terminal,
    folder: OutputFolder = None,
    force: Force = False,
) -> None:
    """Build a bitstream that meets timing. Without --clock or --fold, they are picked."""
    from raspwire.boards.build import build as build_bitstream
    from raspwire.boards.catalogue import find_board
    from raspwire.bundle import attachments
    from raspwire.cautions import warn_if_always_flagged
    from raspwire.circuit import module_name
    from raspwire.compiler.target.chips import RESOURCE_NAMES
    from raspwire.running import parameters_for

    board = find_board(board_name)
    if hardware.family not in (None, board.part.family):
        article = "an" if board.part.family[0] in "aeiou" else "a"
        raise RaspwireError(f"{board.name} is {article} {board.part.family} board", "drop --family")
    recipe, program, arrays = open_checked(problem, expect, terminal)
    parameters = None if arrays is None else parameters_for(program, arrays)
    folder = folder or Path("out", f"{module_name(None, program.name)}-{board.name}")
    attached = attachments(recipe, parameters, folder, terminal.progress)
    warn_if_always_flagged(program, parameters, terminal.progress)
    made = build_bitstream(
        program,
        hardware.hardware(),
        board,
        folder,
        link.chosen(),
        attached,
        terminal.progress,
        force=force,
    )

    record, design_id = made.record, made.interface.design_id
    fold = made.interface.hardware.fold
    used, available = asdict(record.resources), asdict(board.part.resources)
    usage = [
        f"{used[kind]:,} of {available[kind]:,} {name}" for kind, name in RESOURCE_NAMES.items()
    ]
    settings = [f"{name} {value}" for name, value in record.link.items() if name != "kind"]
    terminal.report(
        {
            "bitstream": str(made.bitstream),
            "board": board.name,
            "design_id": design_id,
            "fold": fold,
            "clock_mhz": record.clock_mhz,
            "fmax_mhz": record.fmax_mhz,
            "resources": used,
            "available": available,
            "link": record.link,
        },
        f"Wrote {made.bitstream}: design {design_id} for {board.name}\n"
        f"Clock {record.clock_mhz:.4g} MHz, routed Fmax {record.fmax_mhz:.1f} MHz, fold {fold}\n"
        f"Routed, link included: {', '.join(usage)}\n"
        f"Link: {', '.join([record.link['kind'], *settings])}\n"
        f"Next: raspwire flash {shlex.quote(str(folder))}",
    )


@command("raspwire flash out/sort")
def flash(
    folder: BuildFolder,
    terminal: Terminal,
    to_flash: Annotated[
        bool, Option("--to-flash", help="Write the flash even where SRAM would do.")
    ] = False,
    serial: Annotated[
        str | None, Option(metavar="NUMBER", help="The USB serial number of one board of several.")
    ] = None,
    cable: Annotated[
        str | None, Option(metavar="NAME", help="One of `openFPGALoader --list-cables`.")
    ] = None,
    unprotect: Annotated[
        bool, Option("--unprotect", help="Lift the flash's write protection first.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the command.")] = False,
) -> None:
    """Program a board: its SRAM where it allows that, and otherwise its flash."""
    from raspwire.boards.flash import plan_flashing
    from raspwire.boards.folder import Build

    flashing = plan_flashing(Build.open(folder), to_flash, serial, cable, unprotect=unprotect)
    what = f"{flashing.build.bitstream} on the {flashing.board.name} {flashing.describe()}"
    fields = {"command": flashing.command, "memory": flashing.memory, "dry_run": dry_run}
    if dry_run:
        terminal.report(fields, f"Would put {what}\n{shlex.join(flashing.command)}".strip())
        return
    terminal.progress(f"Putting {what}")
    flashing.run()
    terminal.report(fields, f"Put {what}\nNext: raspwire selftest {shlex.quote(str(folder))}")


@dataclass(frozen=True)
class TargetOptions:
    port: Annotated[str | None, Option(metavar="DEVICE", help="The board's serial port.")] = None
    udp: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="The board's network address.")
    ] = None
    virtual: Annotated[bool, Option("--virtual", help="Simulate the board.")] = False
    bitstream: Annotated[
        bool, Option("--bitstream", help="With --virtual: simulate an unpacked iCE40 bitstream.")
    ] = False
    netlist: Annotated[
        bool, Option("--netlist", help="With --virtual: simulate what synthesis made.")
    ] = False
    simulator: Annotated[
        Literal["icarus", "verilator"] | None,
        Option(help="With --virtual. By default icarus, or verilator for a long run."),
    ] = None
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0.01, max=1e6, help="How long the board may stay silent."),
    ] = None

    def __post_init__(self) -> None:
        if [self.port is not None, self.udp is not None, self.virtual].count(True) != 1:
            raise RaspwireError(
                "there must be one board", "give --port DEVICE, --udp HOST or --virtual"
            )
        if not self.virtual and (self.bitstream or self.netlist or self.simulator):
            raise RaspwireError(
                "only a virtual board is simulated", "drop --bitstream, --netlist and --simulator"
            )

    def connect(
        self, build: "Build", terminal: Terminal, lengths: Sequence[int] = ()
    ) -> AbstractContextManager["Transport"]:
        """`lengths` are those of the first frames, by which a simulator is chosen."""
        link = build.record.link
        if not self.virtual and (link["kind"] == "udp") != (self.udp is not None):
            option = f"--udp {link['ip']}" if link["kind"] == "udp" else "--port DEVICE"
            raise RaspwireError(f"this build's link is {link['kind']}", f"give {option}")
        if self.udp is not None:
            from raspwire.boards.ethernet.transport import UdpTransport

            return closing(UdpTransport(self.udp, link["port"]))
        if self.port is not None:
            from raspwire.boards.host.serial_port import SerialTransport

            return closing(SerialTransport(self.port, link["baud"]))
        from raspwire.sim.virtual.board import virtual_board

        return virtual_board(
            build,
            self.bitstream,
            self.simulator,
            terminal.progress,
            netlist=self.netlist,
            lengths=lengths,
        )

    def patience(self) -> float:
        if self.virtual:
            from raspwire.sim.virtual.board import TIMEOUT
        else:
            from raspwire.boards.host.driver import TIMEOUT
        return self.timeout or TIMEOUT


@command("raspwire send out/sort --port /dev/ttyUSB1 3,1,2")
def send(
    folder: BuildFolder,
    target: TargetOptions,
    load: LoadOption,
    inputs: InputOptions,
    save: SaveOption,
    terminal: Terminal,
    check: Annotated[bool, Option("--check", help="Compare with the reference.")] = False,
    force: Force = False,
) -> None:
    """Send frames to a board, real or simulated, and print its answers."""
    from raspwire.boards.folder import Build
    from raspwire.boards.host.driver import Driver
    from raspwire.boards.host.greeting import seconds_to_answer, silence
    from raspwire.sending import Sending

    made = Build.open(folder)
    sending = Sending(made, load.arrays(), check)
    file = save.claimed(force, lambda: made.interface.result)
    values = inputs.values(sending.problem, sending.layout, terminal.progress)
    # An unreadable file is reported before a simulator is built.
    first = list(islice(values, _FRAMES_TO_FORECAST if target.virtual else 1))
    lengths = sending.lengths(first)
    with target.connect(made, terminal, lengths) as transport:
        if target.udp is not None and seconds_to_answer(transport, target.patience()) is None:
            raise silence(transport, target.patience())
        driver = Driver(transport, made.interface, target.patience())
        sending.load(driver)
        start = time.monotonic()
        answers = sending.answers(driver, chain(first, values), _reporter(sending, terminal))
        terminal.answers(answers, file)
        seconds = time.monotonic() - start
        counters = driver.counters()

    terminal.report(
        {
            "frames": sending.frames,
            "seconds": seconds,
            "tokens_per_second": sending.tokens / seconds,
            "resent": driver.traffic.resent,
            "counters": asdict(counters),
        }
        | ({"mismatches": sending.mismatches} if check else {}),
        "",
    )
    terminal.progress(
        f"{_throughput(sending, seconds)}{' (in simulation)' * target.virtual}; "
        f"{driver.traffic.resent} of {driver.traffic.requests} requests resent\n"
        f"On the board: {counters.frames} frames, {counters.errors} errors, {counters.drops} drops"
    )
    sending.raise_if_mismatched()
    if check:
        terminal.progress(f"Frames that match the reference: {sending.frames} of {sending.frames}")


def _reporter(sending: "Sending", terminal: Terminal) -> Callable[[], None]:
    start = shown = time.monotonic()

    def report() -> None:
        nonlocal shown
        if (now := time.monotonic()) - shown >= _SECONDS_BETWEEN_REPORTS:
            terminal.progress(_throughput(sending, now - start))
            shown = now

    return report


def _throughput(sending: "Sending", seconds: float) -> str:
    return f"{sending.frames:,} frames in {seconds:.2f} s, {sending.tokens / seconds:,.0f} tokens/s"


@command("raspwire boards")
def boards(terminal: Terminal) -> None:
    """List the boards, with their resources."""
    from raspwire.boards.catalogue import BOARDS

    entries = []
    rows = [["board", "chip", "LUTs", "flip-flops", "block RAMs", "DSPs", "top baud"]]
    for board in BOARDS:
        resources = asdict(board.part.resources)
        entry = {"name": board.name, "family": board.part.family, "device": board.device}
        entries.append(entry | {"resources": resources, "max_baud": board.max_baud})
        baud = f"{board.max_baud:,}" if board.max_baud else "adapter's"
        rows.append([board.name, board.device, *(f"{n:,}" for n in resources.values()), baud])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if column < 2 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    terminal.report({"boards": entries}, "\n".join(lines))
