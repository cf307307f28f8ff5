"""`raspwire.generate`: the front end builds the program, and the compiler judges its step."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from raspwire.compiler.frontends import python
from raspwire.compiler.graph.program import Program

Arguments = ParamSpec("Arguments")


def _checked(make: Callable[Arguments, Program]) -> Callable[Arguments, Program]:
    @wraps(make)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Program:
        from raspwire.compiler.feedback.causality import check_generation  # slow to import

        return check_generation(make(*args, **kwargs))

    return checked


generate = _checked(python.generate)
