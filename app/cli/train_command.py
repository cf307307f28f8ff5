"""`train`: from labelled frames to an embedding for `lib:universal`."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from raspwire.cli.framework import Force, command
from raspwire.cli.options import ProblemOptions
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.output_kinds import EMBEDDING
from raspwire.compiler.outputs import Claim

if TYPE_CHECKING:
    from raspwire.compiler.library.universal.machine import Machine
    from raspwire.compiler.library.universal.tasks import Labelled, Task

_HIGHEST_RATE = 10
_MOST_CLASSES = 1024
_MOST_TOKENS = 4096


@command("raspwire train dyck1 -o dyck1.npz")
def train(
    name: Annotated[
        str, Argument(metavar="TASK", help="dyck1, induction1 to induction3, or a .jsonl file.")
    ],
    terminal: Terminal,
    file: Annotated[
        Path | None, Option("-o", metavar="FILE", help="The .npz to write. By default, in out/.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Of lib:universal, such as norm=1 or mlp=16."),
    ] = None,
    max_len: Annotated[int | None, Option(metavar="N", help="The longest frame.")] = None,
    steps: Annotated[int | None, Option(metavar="N", min=1, help="Of each run.")] = None,
    rate: Annotated[float | None, Option(metavar="R", help="The first learning rate.")] = None,
    restarts: Annotated[
        int, Option(metavar="N", min=0, help="Further runs, until one makes no error.")
    ] = 4,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="Of the runs.")] = 0,
    force: Force = False,
) -> None:
    """Train the embedding and read-out of a universal machine. Its weights stay fixed."""
    from raspwire.compiler.library.universal import training
    from raspwire.compiler.library.universal.loading import write_embedding

    if rate is not None and not 0 < rate <= _HIGHEST_RATE:
        raise RaspwireError(f"cannot learn at a rate of {rate}", f"give up to {_HIGHEST_RATE}")
    file = file or Path("out", f"{Path(name).stem}.npz")
    if file.suffix != ".npz" or file.is_dir():
        raise RaspwireError(f"{file} cannot hold an embedding", "give -o a file ending in .npz")
    claim = Claim({file: EMBEDDING}, force)
    task = _task(name)
    task = replace(task, steps=steps or task.steps, rate=rate or task.rate)
    longest = None if max_len is None else str(max_len)
    problem = ProblemOptions(source="lib:universal", max_len=longest, settings=settings)
    machine = _machine(task.machine, problem.recipe().options)
    with _progress_bar(task.steps, terminal) as progress:
        trained = training.train(task, machine, restarts, seed, progress)
    claim.write({file: lambda path: write_embedding(path, trained.machine, trained.embedding)})

    accuracies = trained.training_accuracies
    options = [*trained.machine.options(), "--load", str(file)]
    terminal.report(
        {
            "embedding": str(file),
            "machine": asdict(trained.machine),
            "options": options,
            "training_accuracies": accuracies,
            "held_out_accuracy": trained.held_out_accuracy,
        },
        f"Wrote {file}: {trained.machine.columns} columns, {trained.machine.bits}-bit words\n"
        f"Class-balanced accuracy, bit-exact: {trained.held_out_accuracy:.2%} held out; "
        f"in training, run by run: {', '.join(f'{share:.2%}' for share in accuracies)}\n"
        f"Next: raspwire sim lib:universal {shlex.join(options)} --random 20",
    )


def _task(name: str) -> "Task":
    from raspwire.compiler.frontends.text import open_text
    from raspwire.compiler.library.universal.tasks import named_task, task_from

    if not name.endswith(".jsonl"):
        return named_task(name)
    with open_text(Path(name)) as file:
        lines = [(at, line) for at, line in enumerate(file, 1) if line.strip()]
    return task_from([_labelled(line, f"{name}:{at}") for at, line in lines])


def _labelled(line: str, place: str) -> "Labelled":
    from raspwire.compiler.library.universal.tasks import NO_LABEL

    remedy = 'write lines such as {"tokens": [2, 0, 1], "labels": [null, null, 1]}'
    try:
        record = json.loads(line)
        pairs = list(zip(record["tokens"], record["labels"], strict=True))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise RaspwireError(f"{place} does not give a label for each token", remedy) from None
    tokens, labels = [token for token, _ in pairs], [label for _, label in pairs]
    given = [label for label in labels if label is not None]
    for what, numbers, count in (("token", tokens, _MOST_TOKENS), ("label", given, _MOST_CLASSES)):
        if not numbers or not all(type(n) is int and 0 <= n < count for n in numbers):
            raise RaspwireError(f"{place} needs {what}s, each from 0 to {count - 1}", remedy)
    return tokens, [NO_LABEL if label is None else label for label in labels]


def _machine(defaults: "Machine", options: SourceOptions) -> "Machine":
    from raspwire.compiler.frontends.python.programs import Loading, loading

    state = Loading(options)
    with loading(state):
        machine = defaults.as_set()
    if unknown := sorted(options.settings.keys() - state.settings_read):
        known = ", ".join(sorted(state.settings_read))
        raise RaspwireError(f"a machine has no setting {unknown[0]}", f"its settings are: {known}")
    return machine


@contextmanager
def _progress_bar(steps: int, terminal: Terminal) -> Iterator[Callable[[int, int, float], None]]:
    """Where standard error is no terminal, a line as each run ends stands in for the bar."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        job = bar.add_task("starting", total=steps)

        def show(run: int, step: int, loss: float) -> None:
            state = f"run {run + 1}, loss {loss:.4f}"
            if step == 1:
                bar.reset(job)
            bar.update(job, completed=step, description=state)
            if step == steps and not console.is_terminal:
                terminal.progress(f"{state} after {steps:,} steps")

        yield show
