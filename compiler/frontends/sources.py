"""Opens a source of any kind: a .rasp, .cr or .py file, a model file or `lib:NAME`."""

from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import registry
from raspwire.compiler.frontends.crasp.loader import crasp_files, load_crasp
from raspwire.compiler.frontends.model.files import (
    HOW_TO_SAVE,
    MODEL_SUFFIXES,
    PICKLE_SUFFIXES,
    model_kind,
)
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python.loader import load_python
from raspwire.compiler.frontends.rasp.loader import load_rasp, rasp_files
from raspwire.compiler.graph.program import Program

_LOADERS = {".rasp": load_rasp, ".cr": load_crasp, ".py": load_python}
_SUFFIXES = (*_LOADERS, *MODEL_SUFFIXES)


def open_source(source: str | Path, options: SourceOptions) -> Program:
    """The program in `source`. Its own options fill the gaps in `options`."""
    path, kind = _find(source)
    if model_kind(path):
        from raspwire.compiler.frontends.model.loader import load_model  # SciPy is slow to import.

        return load_model(path, options)
    return _LOADERS[kind](path, options)


def source_files(source: str | Path, options: SourceOptions) -> list[Path]:
    """The file of `source`, then every file that it loads, or a model's other files."""
    path, kind = _find(source)
    if model_kind(path):
        from raspwire.compiler.frontends.model.readers import model_files

        return model_files(path, options.settings)
    if kind == ".cr":
        return crasp_files(path)
    return rasp_files(path, options) if kind == ".rasp" else [path]


def _find(source: str | Path) -> tuple[Path, str]:
    """The file and its suffix."""
    is_ready = str(source).startswith(registry.PREFIX)
    path = registry.find_program(str(source)) if is_ready else Path(source)
    kind = path.suffix.lower()
    if kind in PICKLE_SUFFIXES:
        raise RaspwireError(f"{source} is not read, since a pickle can run any code", HOW_TO_SAVE)
    if kind not in _SUFFIXES and not model_kind(path):
        raise RaspwireError(
            f"cannot tell what kind of source {source} is",
            f"name a file ({', '.join(_SUFFIXES)}), a Hugging Face model, or a ready program such"
            " as lib:sort",
        )
    return path, kind
