"""The `raspwire` command: the one place where errors become messages and exit codes."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module, metadata
from typing import Annotated, Any

import typer

from raspwire.cli.framework import application
from raspwire.cli.opening import showing_models, showing_warnings
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import CheckFailed, RaspwireError

_COMMAND_MODULES = (
    "core_commands",
    "explain_command",
    "prove_command",
    "board_commands",
    "selftest_command",
    "sweep_command",
    "train_command",
    "examples_command",
    "doctor",
)
"""In the order of the help page."""

_DONE, _CHECK_FAILED, _BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 0, 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _prepare_process()
    terminal = Terminal(as_json="--json" in arguments and "--help" not in arguments)
    try:
        status = _run(list(arguments) or ["--help"], terminal)
        terminal.close()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Python flushes stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE
        print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
        return _BAD_INPUT
    return status


def _prepare_process() -> None:
    # Unwinding on SIGTERM stops simulators and removes scratch folders.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A compilation makes millions of objects and few cycles, so collect far less often.
    gc.set_threshold(50_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@cache
def _root_command() -> Any:
    for module in _COMMAND_MODULES:
        import_module(f"{__name__}.{module}")
    return typer.main.get_command(application)


def _run(arguments: list[str], terminal: Terminal) -> int:
    try:
        root = _root_command()
        # A .py source may print, and that must not land among the results.
        is_for_results = not {"--help", "--version"} & set(arguments)
        with (
            redirect_stdout(sys.stderr if is_for_results else sys.stdout),
            showing_models(terminal),
            showing_warnings(terminal),
            root.make_context("raspwire", arguments, obj=terminal) as context,
        ):
            root.invoke(context)
    except typer.Exit as request:
        return request.exit_code
    except KeyboardInterrupt:
        terminal.fail(RaspwireError("interrupted", "run the command again to finish"))
        return _INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("RASPWIRE_TRACEBACK"):
            traceback.print_exc()
        terminal.fail(_explained(error))
        return _CHECK_FAILED if isinstance(error, CheckFailed) else _BAD_INPUT
    return _DONE


def _explained(error: Exception) -> RaspwireError:
    match error:
        case RaspwireError():
            return error
        case typer.TyperException():
            path = getattr(getattr(error, "ctx", None), "command_path", "raspwire")
            return RaspwireError(error.format_message(), f"see `{path} --help`")
        case OSError():
            return RaspwireError(str(error), "check the path, its permissions and the free space")
        case MemoryError():
            return RaspwireError("out of memory", "try a smaller --max-len or vocabulary")
    return RaspwireError(
        f"internal error: {error!r}",
        "this is a fault in raspwire: report it, with what RASPWIRE_TRACEBACK=1 prints",
    )


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"raspwire {metadata.version('raspwire')}")
        raise typer.Exit


@application.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""
