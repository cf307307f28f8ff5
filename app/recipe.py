"""How a program was opened, so that a compiled folder can find its reference again."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import registry
from raspwire.compiler.frontends.model.context import (
    FIRST_DEFAULTS,
    model_defaults,
    models_defaulting_to,
    models_logged_in,
)
from raspwire.compiler.frontends.model.files import is_hub_name
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.graph.program import LAST, Program, max_len_from_json, max_len_to_json
from raspwire.compiler.graph.vocabulary import Vocabulary


@dataclass(frozen=True)
class Recipe:
    source: str
    options: SourceOptions
    generate: int | None = None
    """The step limit, if the source is to be made to generate."""
    stops: tuple[str, ...] = ()
    model_defaults: Mapping[str, str] = field(default_factory=model_defaults)
    """For a model that the source is, or opens. A folder keeps those that it was made with."""
    opened_models: list[Any] = field(default_factory=list, compare=False)

    def open(self) -> Program:
        with models_defaulting_to(self.model_defaults), models_logged_in(self.opened_models):
            return self._open()

    def _open(self) -> Program:
        from raspwire.compiler.feedback.causality import check_generation
        from raspwire.compiler.frontends.generation import open_generating
        from raspwire.compiler.frontends.sources import open_source

        if self.generate is not None and self.options.emit is not None:
            raise RaspwireError("a program that generates keeps every result", "leave out --emit")
        if self.generate is not None:
            program = open_generating(self.source, self.options, self.generate, self.stops)
            return check_generation(program)
        if self.stops:
            raise RaspwireError("there is a stop token but no step limit", "give --generate STEPS")
        program, emit = open_source(self.source, self.options), self.options.emit
        if emit is None or program.emit:
            return program
        if emit != LAST:
            raise RaspwireError(
                f"--emit {emit}: {self.source} names no s-op", f"give --emit {LAST}"
            )
        return program.emitting(LAST)

    def absolute(self) -> "Recipe":
        if _is_named(self.source):
            return self
        return replace(self, source=str(Path(self.source).absolute()))

    def to_json(self, folder: Path) -> dict[str, Any]:
        """The "source" section of the design.json in `folder`, to which its path is relative."""
        source, options = self.source, self.options
        if not _is_named(source):
            source = Path(os.path.relpath(Path(source).resolve(), folder.resolve())).as_posix()
        return {
            "source": source,
            "output": options.output,
            "vocabulary": None if options.vocabulary is None else options.vocabulary.to_json(),
            "max_len": max_len_to_json(options.max_len),
            "min_len": options.min_len,
            "settings": dict(sorted(options.settings.items())),
            "generate": self.generate,
            "stops": list(self.stops),
            **({"emit": options.emit} if options.emit else {}),
            **({"model_defaults": dict(self.model_defaults)} if self.opened_models else {}),
        }

    @staticmethod
    def from_json(data: Mapping[str, Any], folder: Path) -> "Recipe":
        try:
            source, tokens = data["source"], data["vocabulary"]
            vocabulary = None if tokens is None else Vocabulary.from_json(tokens)
            options = SourceOptions(
                data["output"],
                vocabulary,
                max_len_from_json(data["max_len"]),
                data["min_len"],
                dict(data["settings"]),
                data.get("emit"),
            )
            source = source if _is_named(source) else str(folder / source)
            defaults = dict(data.get("model_defaults", FIRST_DEFAULTS))
            return Recipe(source, options, data["generate"], tuple(data["stops"]), defaults)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise RaspwireError(
                f"the record of the source in {folder} is damaged: {error!r}", "build it again"
            ) from None


def _is_named(source: str) -> bool:
    """Whether it is found by its name, and not by a path."""
    return source.startswith(registry.PREFIX) or is_hub_name(source)
