"""A copy of the source, for tests that add to it."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def copy_package(folder):
    """As the one package that the five folders form, which Python finds first in `folder`."""
    package = folder / "raspwire"
    shutil.copytree(ROOT / "app", package)
    for name in ("compiler", "hdl", "boards", "sim"):
        shutil.copytree(ROOT / name, package / name)
    return package
