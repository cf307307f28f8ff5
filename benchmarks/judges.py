"""Runs yardstick.py and jobs.py, which check and route a core with no help from raspwire."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from flow import note

from raspwire.boards.families import flow_of
from raspwire.boards.jobs import digest
from raspwire.boards.toolchain import find_tools
from raspwire.compiler.files import cache_directory, write_atomically


def judged(script, task, core=None):
    """The reports of `check` and `measure` as one. With no `core`, of the script's own Verilog."""
    checked, measured = (_report(script, verb, task, core) for verb in ("check", "measure"))
    return checked | measured | {"over": checked.get("over", []) + measured.get("over", [])}


def measured_as_a_job(core):
    """Any core: a job's name gives `measure` nothing but a budget, and this one has none."""
    return _report(Path(__file__).parent / "jobs" / "jobs.py", "measure", "depth", core)


def _report(script, verb, task, core):
    """Kept for as long as the Verilog, the script's folder and the tools stay the same."""
    note(f"{script.name} {verb} {task}, {'ours' if core else 'purpose-written'}")
    beside = [path.read_text() for path in sorted(script.parent.glob("*.*"))]
    versions = [tool.version for tool in find_tools(flow_of("ecp5").tools).values()]
    key = digest(json.dumps([verb, task, core and core.verilog, beside, versions]))
    entry = cache_directory("benchmarks") / f"{key}.json"
    if not entry.exists():
        write_atomically(entry, _printed(script, verb, task, core))
    report = json.loads(entry.read_text())
    if not report.get("ok", True):
        sys.exit(f"{task} is wrong or stalls: {report}")
    return report


def _printed(script, verb, task, core):
    tools = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, script, verb, task]
        if core:
            (Path(folder) / "core.v").write_text(core.verilog)
            command += [Path(folder) / "core.v", core.top]
        done = subprocess.run(command, env=os.environ | {"PATH": tools}, stdout=subprocess.PIPE)
    # A missed budget exits 1 too, but with a report.
    return done.stdout or sys.exit(f"{script.name} could not {verb} {task}")
