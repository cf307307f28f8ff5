"""Opening the source of a command: what was read of a model, and `--expect`."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from raspwire.cli.options import ProblemOptions
from raspwire.cli.terminal import Terminal
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.context import models_announced_to
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.graph.program import Arrays, Program
from raspwire.expectations import Expectations, Tolerance
from raspwire.recipe import Recipe

if TYPE_CHECKING:
    from raspwire.compiler.frontends.model.architecture import Description


def showing_models(terminal: Terminal) -> AbstractContextManager[None]:
    """Prints the architecture of each model that is opened meanwhile, and its warnings."""
    shown = []

    def show(architecture: "Description") -> None:
        if architecture not in shown:
            shown.append(architecture)
            terminal.report({"architecture": asdict(architecture)}, "")
            terminal.progress(str(architecture))
            for warning in architecture.warnings:
                terminal.progress(f"warning: {warning}")

    return models_announced_to(show)


@contextmanager
def showing_warnings(terminal: Terminal) -> Iterator[None]:
    """Prints Python's warnings as the command's own, each once: a source may be opened again."""
    shown = set()

    def show(message: object, category: type, file: str, line: int, *_: object) -> None:
        text = f"warning: {file}:{line}: {message}" if line else f"warning: {message}"
        if text not in shown:
            shown.add(text)
            terminal.progress(text)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield


@dataclass(frozen=True)
class ExpectOptions:
    expect: Annotated[
        Path | None,
        Option(metavar="FILE", help="Check against your own outputs: a .json or .npz file."),
    ] = None
    tolerance: Annotated[
        str | None,
        Option(metavar="E", help="For --expect: such as 0.05, or 5%. By default, 2%."),
    ] = None

    def __post_init__(self) -> None:
        if self.expect is None and self.tolerance is not None:
            raise RaspwireError("there is a tolerance but nothing to expect", "give --expect FILE")

    @cached_property
    def expected(self) -> Expectations | None:
        return None if self.expect is None else Expectations.read(self.expect)

    def completed(self, recipe: Recipe, terminal: Terminal) -> Recipe:
        """With the file's settings, where `--set` gives none, and with a number for `bits=auto`."""
        settings = {} if self.expected is None else self.expected.settings
        given = recipe.options.settings
        if taken := [f"--set {key}={text}" for key, text in settings.items() if key not in given]:
            terminal.progress(f"Taking {' '.join(taken):.400} from {self.expect}")
        recipe = replace(recipe, options=recipe.options.over(SourceOptions(settings=settings)))
        if self.expected is None or recipe.options.settings.get("bits") != "auto":
            return recipe
        from raspwire.narrowing import narrowest

        return narrowest(recipe, self.expected, self._tolerance, terminal.progress)

    @property
    def _tolerance(self) -> Tolerance | None:
        return None if self.tolerance is None else Tolerance.parse(self.tolerance)

    def check(self, program: Program, arrays: Arrays | None, terminal: Terminal) -> None:
        if self.expected is None:
            return
        agreement = self.expected.compare(program, arrays, self._tolerance)
        terminal.report({"expected_error": agreement.error, "tolerance": agreement.tolerance}, "")
        if agreement.failure is not None:
            raise agreement.failure
        terminal.progress(agreement.summary)


def open_checked(
    problem: ProblemOptions, expect: ExpectOptions, terminal: Terminal
) -> tuple[Recipe, Program, Arrays | None]:
    """The check comes before any long work, and before anything is written."""
    recipe = expect.completed(problem.recipe(), terminal)
    program, arrays = recipe.open(), problem.arrays()
    expect.check(program, arrays, terminal)
    return recipe, program, arrays
