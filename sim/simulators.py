"""Finding the Verilog simulators, and building Verilog into something that each can run.

The commands are those of cocotb's guide to custom flows. Its own runner cannot be stopped, exits
the process on a failure, and hands Verilator paths that may hold spaces.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Literal, TypeAlias

from cocotb_tools import config

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import cache_directory, write_atomically
from raspwire.sim.memory_files import with_memory_files

Simulator: TypeAlias = Literal["icarus", "verilator"]

TRACE = "trace.vcd"
"""Where a model built with `waves` writes, in the folder that it runs in."""

_OLDEST_VERILATOR = "5.036"  # the first with the VPI calls that cocotb makes
_VERSION_COMMANDS = {"icarus": ["iverilog", "-V"], "verilator": ["verilator", "--version"]}
_HOW_TO_INSTALL = {
    "icarus": "install Icarus Verilog: `apt install iverilog` or `brew install icarus-verilog`",
    "verilator": f"put Verilator {_OLDEST_VERILATOR} or newer on PATH: for example "
    "`micromamba create -n verilator -c conda-forge verilator`, or `brew install verilator`",
}


@dataclass(frozen=True)
class VerilogModel:
    """Verilog to simulate."""

    top: str
    sources: Mapping[str, str]
    """The text of each file, by a plain name such as "core.v"."""
    defines: Mapping[str, object] = field(default_factory=dict)
    visible: Sequence[str] | None = None
    """The signals of `top` that a bench uses. Naming them makes Verilator several times faster."""
    waves: bool = False


def simulator_version(simulator: Simulator) -> str:
    """Raises RaspwireError if the simulator is missing or too old."""
    command = _VERSION_COMMANDS[simulator]
    remedy = _HOW_TO_INSTALL[simulator]
    try:
        banner = _run_tool(command).stdout
    except OSError:
        raise RaspwireError(f"`{command[0]}` is not installed", remedy) from None
    found = re.search(r"\d+\.\d+", banner)
    if found is None:
        raise RaspwireError(f"`{' '.join(command)}` gives no version number", remedy)
    if simulator == "verilator" and float(found[0]) < float(_OLDEST_VERILATOR):
        raise RaspwireError(f"Verilator {found[0]} is too old for cocotb", remedy)
    return found[0]


def build_model(model: VerilogModel, simulator: Simulator, folder: Path) -> list[str]:
    """Returns the command that runs the model from `folder`."""
    version = simulator_version(simulator)
    sources, memories = with_memory_files(model.sources)
    model = replace(model, sources=sources)
    _write_all(folder, memories)
    if simulator == "icarus":
        return _build_for_icarus(model, folder)
    return [str(_cached_verilator_build(model, version)), *(_VERILATOR_TRACE * model.waves)]


def _build_for_icarus(model: VerilogModel, folder: Path) -> list[str]:
    sources = dict(model.sources)
    tops = ["-s", model.top]
    if model.waves:
        dump = f'$dumpfile("{TRACE}"); $dumpvars(0, \\{model.top} );'
        sources["raspwire_trace.v"] = f"module raspwire_trace; initial begin {dump} end endmodule\n"
        tops += ["-s", "raspwire_trace"]
    _write_all(folder, sources | {"timescale.f": "+timescale+1ns/1ps\n"})
    options = ["-g2012", "-o", "model.vvp", "-f", "timescale.f", *tops, *_define_options(model)]
    _run_build_step(["iverilog", *options, *sources], folder)
    # With -n an interrupt ends the simulation, instead of opening a prompt.
    return ["vvp", "-n", "-m", config.lib_entry("vpi", "icarus"), "model.vvp"]


_VERILATOR_TRACE = ["--trace", "--trace-file", TRACE]


def _cached_verilator_build(model: VerilogModel, version: str) -> Path:
    """A cache entry is one executable, renamed into place, so a rival or a kill does no harm."""
    main = config.share_dir / "lib" / "verilator" / "verilator.cpp"
    sources = {**model.sources, "cocotb_main.cpp": main.read_text()}
    options = [
        *("--cc", "--exe", "--vpi", "--prefix", "Vtop", "-o", "model"),
        *("--top-module", model.top, "--timescale", "1ns/1ps", "-Wno-fatal", "-Wno-lint"),
        *("-LDFLAGS", "-L../cocotb -lcocotbvpi_verilator", *_define_options(model)),
        *["--trace"] * model.waves,
    ]
    if model.visible is None:
        options.append("--public-flat-rw")
    else:
        rules = [f'public_flat_rw -module "{model.top}" -var "{name}"' for name in model.visible]
        sources = {"visible.vlt": "\n".join(["`verilator_config", *rules, ""])} | sources

    tools = [version, shutil.which("verilator"), metadata.version("cocotb")]
    entry = cache_directory("verilator") / _digest([*tools, options, sources])
    if not entry.exists():
        with tempfile.TemporaryDirectory(prefix="raspwire-", dir=_plainly_named_folder()) as name:
            scratch = Path(name)
            _write_all(scratch, sources)
            (scratch / "cocotb").symlink_to(config.libs_dir)
            _run_build_step(["verilator", *options, *sources], scratch)
            _compile(scratch / "obj_dir", _digest([*tools, model.waves]))
            write_atomically(entry, (scratch / "obj_dir" / "model").read_bytes(), executable=True)
    return entry


def _compile(folder: Path, runtime: str) -> None:
    """Verilator's own library takes longer to compile than most designs, so that is cached too."""
    cache = cache_directory("verilator-runtime") / runtime
    for cached in cache.glob("*.o"):
        shutil.copyfile(cached, folder / cached.name)
    _run_build_step(["make", "-f", "Vtop.mk", "-j", str(min(os.cpu_count() or 1, 8))], folder)
    for made in folder.glob("verilated*.o"):
        if not (cache / made.name).exists():
            write_atomically(cache / made.name, made.read_bytes())


def _digest(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe).encode()).hexdigest()


def _plainly_named_folder() -> str:
    """For temporary files, whose names Icarus and Verilator's makefile hand to a shell."""
    usual = tempfile.gettempdir()
    return "/tmp" if re.search(r"[^\w/.+-]", os.path.realpath(usual), re.ASCII) else usual


def _define_options(model: VerilogModel) -> list[str]:
    return [f"-D{name}={value}" for name, value in model.defines.items()]


def _write_all(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def _run_tool(
    command: Sequence[str], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    # Flags of an enclosing make would reach the one that Verilator starts.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    environment |= dict.fromkeys(("TMP", "TMPDIR", "TEMP"), _plainly_named_folder())
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )


def _run_build_step(command: Sequence[str], folder: Path) -> None:
    step = _run_tool(command, folder)
    if step.returncode != 0:
        raise RaspwireError(
            f"{command[0]} could not build the Verilog:\n{last_lines(step.stderr or step.stdout)}",
            "run `raspwire doctor`, or try another --simulator",
        )


def last_lines(log: str) -> str:
    return "\n".join(f"    {line:.200}" for line in log.splitlines()[-20:])
