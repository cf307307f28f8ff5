"""Packages that only some formats need."""

from collections.abc import Iterator
from contextlib import contextmanager

from raspwire.compiler.errors import RaspwireError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise RaspwireError(
            f"this needs the package {error.name}", f"pip install 'raspwire[{extra}]'"
        ) from None
