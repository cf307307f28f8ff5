"""Runs a cocotb module on Verilog, in a process of its own whose output goes to a log."""

import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Self
from xml.etree import ElementTree

from cocotb_tools import config
from find_libpython import find_libpython

from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.sim.simulators import Simulator, VerilogModel, build_model, last_lines

_SECONDS_TO_STOP = 5


def run_bench(
    model: VerilogModel,
    module: str,
    folder: Path,
    simulator: Simulator = "icarus",
    environment: Mapping[str, str] | None = None,
) -> None:
    """Runs the cocotb tests of `module` to their end. Raises CheckFailed unless they all pass."""
    with Simulation(model, module, folder, simulator, environment) as simulation:
        simulation.wait()


class Simulation:
    """Builds `model` and starts the cocotb tests of `module` in `folder`, without waiting.

    `module` is a dotted name that this process could import. Leaving the context stops it.
    """

    def __init__(
        self,
        model: VerilogModel,
        module: str,
        folder: Path,
        simulator: Simulator = "icarus",
        environment: Mapping[str, str] | None = None,
    ) -> None:
        folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "simulation.log"
        self._results = folder / "results.xml"
        self._results.unlink(missing_ok=True)
        variables = _cocotb_environment(model.top, module, simulator, self._results)
        command = build_model(model, simulator, folder)
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=variables | dict(environment or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @cached_property
    def _waiter(self) -> Thread:
        (waiter := Thread(target=self._process.wait, daemon=True)).start()
        return waiter

    def ends_within(self, seconds: float) -> bool:
        # With a timeout of its own, `wait` would poll, and so be late by up to 50 ms.
        self._waiter.join(seconds)
        return not self._waiter.is_alive()

    def wait(self) -> None:
        """Raises CheckFailed if a test failed, and RaspwireError if none ran to its end."""
        status = self._process.wait()
        passed, failed = _count_results(self._results)
        if passed and not failed and status == 0:
            return
        log = last_lines(self.log.read_text(errors="replace"))
        if failed:
            raise CheckFailed(f"the cocotb bench failed:\n{log}", "see the end of its log, above")
        raise RaspwireError(
            f"the simulator ended with status {status} and {passed} tests passed:\n{log}",
            "run `raspwire doctor`, or try another --simulator",
        )

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def shared_libpython() -> str:
    """The library through which a simulator runs Python. Raises RaspwireError if there is none."""
    path: str | None = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if path is None:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise RaspwireError(
            "cocotb needs a shared libpython, and this Python has none",
            f"install it (`apt install libpython{version}`), or set LIBPYTHON_LOC to it",
        )
    return path


def _cocotb_environment(
    top: str, module: str, simulator: Simulator, results: Path
) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("COCOTB_")}
    variables = inherited | {
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_RESULTS_FILE": str(results),
        "COCOTB_RANDOM_SEED": "0",
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # rewriting recompiles every import
        "GPI_USERS": f"{shared_libpython()};{config.pygpi_entry_point()}",
        "OPENBLAS_NUM_THREADS": "1",  # a bench imports NumPy, but needs no pool of threads
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
    if simulator == "verilator":
        # A cached executable does not know where cocotb is installed.
        search_path = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
        folders = filter(None, [str(config.libs_dir), os.environ.get(search_path)])
        variables |= {search_path: os.pathsep.join(folders), "COCOTB_TRUST_INERTIAL_WRITES": "1"}
    return variables


def _count_results(results: Path) -> tuple[int, int]:
    """Tests passed and failed. The simulator's exit status says nothing about either."""
    try:
        cases = ElementTree.parse(results).findall(".//testcase")
    except (OSError, ElementTree.ParseError):
        return 0, 0
    verdicts = [{child.tag for child in case} & {"failure", "error", "skipped"} for case in cases]
    return verdicts.count(set()), sum(bool(verdict - {"skipped"}) for verdict in verdicts)
