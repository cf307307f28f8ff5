"""What holds for every model that is opened meanwhile, be it the source or opened by one."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from raspwire.compiler.frontends.model.architecture import Description

T = TypeVar("T")

FIRST_DEFAULTS = {"scales": "tensor", "aliases": "0"}
"""Those of raspwire 0.1, whose folders do not record them."""

_defaults: ContextVar[Mapping[str, str]] = ContextVar("model_defaults")
_listener: ContextVar[Callable[["Description"], None]] = ContextVar("model_listener")
_logs: ContextVar[tuple[list["Description"], ...]] = ContextVar("model_logs", default=())


def model_defaults() -> Mapping[str, str]:
    """The settings whose defaults differ between releases, and which a folder therefore records."""
    return _defaults.get({"scales": "channel", "aliases": "1"})


def models_defaulting_to(settings: Mapping[str, str]) -> AbstractContextManager[None]:
    return _holding(_defaults, settings)


def announce(architecture: "Description") -> None:
    """With no listener, its warnings become Python's."""
    for log in _logs.get():
        log.append(architecture)
    if (listener := _listener.get(None)) is not None:
        listener(architecture)
    else:
        for warning in architecture.warnings:
            warnings.warn(warning, stacklevel=1)


def models_announced_to(listener: Callable[["Description"], None]) -> AbstractContextManager[None]:
    return _holding(_listener, listener)


def models_logged_in(log: list["Description"]) -> AbstractContextManager[None]:
    return _holding(_logs, (*_logs.get(), log))


@contextmanager
def _holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
