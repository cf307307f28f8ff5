"""The program and parameters that travel in a build folder, so that it works wherever it is."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from raspwire.boards.folder import SOURCE_FOLDER, Attachments, Build
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import write_atomically
from raspwire.compiler.frontends import registry
from raspwire.compiler.frontends.model.context import models_announced_to
from raspwire.compiler.frontends.sources import source_files
from raspwire.compiler.graph.program import ParameterValues, Program
from raspwire.recipe import Recipe

_PARAMETERS = "parameters.json"


def attachments(
    recipe: Recipe | None,
    parameters: ParameterValues | None,
    folder: Path,
    note: Callable[[str], None],
) -> Attachments:
    source = Attachments() if recipe is None else _copy_of_source(recipe, folder, note)
    if parameters is None:
        return source
    steps = {name: array.tolist() for name, array in parameters.items()}
    return replace(source, files={**source.files, _PARAMETERS: json.dumps(steps).encode()})


def bundled_program(build: Build) -> Program:
    if build.manifest.source is None:
        raise RaspwireError(
            f"{build.folder} does not record its source, which this needs",
            "build it from a file or from lib:NAME",
        )
    for name in build.record.sha256:
        if name.startswith(f"{SOURCE_FOLDER}/"):
            build.read(name)
    program = _open(build.manifest.source, build.folder)
    interface = build.interface
    if (program.problem, program.parameters) != (interface.problem, interface.parameters):
        raise RaspwireError(
            f"the source has changed since {build.folder} was built", "run `raspwire build` again"
        )
    return program


def bundled_parameters(build: Build) -> ParameterValues | None:
    """Those that `build --load` gave."""
    if _PARAMETERS not in build.record.sha256:
        return None
    steps = json.loads(build.read(_PARAMETERS))
    return {name: np.array(array, np.int64) for name, array in steps.items()}


def _open(section: Mapping[str, Any], folder: Path) -> Program:
    folder = folder.absolute()
    recipe = Recipe.from_json(section, folder)
    if "working_folder" not in section:
        return recipe.open()
    with chdir(folder / section["working_folder"]):
        return recipe.open()


def _copy_of_source(recipe: Recipe, folder: Path, note: Callable[[str], None]) -> Attachments:
    in_place = recipe.to_json(folder)
    if recipe.source.startswith(registry.PREFIX):
        return Attachments(in_place)
    main, *loaded = source_files(recipe.source, recipe.options)
    loaded = [path for path in loaded if not registry.source_name(path).startswith(registry.PREFIX)]
    paths = [Path(os.path.abspath(path)) for path in (main, *loaded)]  # noqa: PTH100 (keeps links)
    # `load` looks in the working directory first, so the copy has one too.
    marker = [Path.cwd() / ".working_folder"] if loaded else []
    root = Path(os.path.commonpath([path.parent for path in paths + marker]))
    if root.resolve() == (folder / SOURCE_FOLDER).resolve():
        root = root.parent  # or the originals would pass for copies, which a build may replace
    names = {path: Path(SOURCE_FOLDER, path.relative_to(root)) for path in paths + marker}
    files = {names[path].as_posix(): path.read_bytes() for path in paths}
    section = in_place | {"source": names[paths[0]].as_posix()}
    for path in marker:
        files[names[path].as_posix()] = b""
        section["working_folder"] = names[path].parent.as_posix()

    with tempfile.TemporaryDirectory(prefix="raspwire-") as trial:
        for name, content in files.items():
            write_atomically(Path(trial, name), content)
        try:
            with models_announced_to(lambda architecture: None):  # it has been, once
                _open(section, Path(trial))
        except RaspwireError:
            note(f"{recipe.source} needs other files, so the build refers to it and has no copy")
            return Attachments(in_place, originals=paths)
    return Attachments(section, files, paths)
