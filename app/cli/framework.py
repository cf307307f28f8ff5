"""Declaring a command.

    @command("raspwire compile lib:sort -o out/sort")
    def compile(problem: ProblemOptions, hardware: HardwareOptions, terminal: Terminal, ...):

A parameter whose type is a dataclass of options (see `options`) stands for all of its fields, and
one of type `Terminal` adds --json. Any other is an ordinary typer parameter. A command fails by
raising RaspwireError. Its module is imported by `raspwire.cli`, and so keeps its imports light.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperOption

from raspwire.cli.terminal import Terminal

Function = TypeVar("Function", bound=Callable[..., None])

application = typer.Typer(
    name="raspwire",
    help="Compiles RASP programs and small transformers into line-rate FPGA circuits.",
    epilog="Example: raspwire sim lib:sort --random 100",
    add_completion=False,
    pretty_exceptions_enable=False,
)

Force = Annotated[bool, typer.Option("--force", help="Replace files that raspwire did not write.")]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_JSON = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]


def command(example: str, name: str | None = None) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        declared = inspect.signature(function, eval_str=True).parameters.values()

        def invoke(context: typer.Context, **given: Any) -> None:
            function(**{p.name: _argument(p, given, context.obj) for p in declared})

        flat = [inspect.Parameter("context", _KEYWORD, annotation=typer.Context)]
        flat += [option for parameter in declared for option in _options(parameter)]
        invoke.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        application.command(
            name or function.__name__,
            cls=_Command,
            help=re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.getdoc(function) or ""),  # typer wraps it
            epilog=f"Example: {example}",
        )(invoke)
        return function

    return register


def _options(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    if parameter.annotation is Terminal:
        return [inspect.Parameter("as_json", _KEYWORD, default=False, annotation=_JSON)]
    if _is_group(parameter):
        members = inspect.signature(parameter.annotation).parameters.values()
        return [member.replace(kind=_KEYWORD) for member in members]
    return [parameter.replace(kind=_KEYWORD)]


def _argument(parameter: inspect.Parameter, given: dict[str, Any], terminal: Terminal) -> Any:
    if parameter.annotation is Terminal:
        terminal.as_json = given["as_json"]
        return terminal
    if _is_group(parameter):
        group = parameter.annotation
        return group(**{field.name: given[field.name] for field in fields(group)})
    return given[parameter.name]


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Moves the positional arguments behind "--", so that "-3,1" is not taken for an option."""
        options = [option for option in self.params if isinstance(option, TyperOption)]
        take_a_value = {name for option in options if not option.is_flag for name in option.opts}
        named: list[str] = []
        positional: list[str] = []
        remaining = iter(args)
        for argument in remaining:
            if argument == "--":
                positional += remaining
            elif argument in take_a_value:
                if (value := next(remaining, None)) is None:
                    return super().parse_args(ctx, [argument])  # which reports the missing value
                named += [argument, value]
            else:
                (named if re.match(r"--?[a-zA-Z]", argument) else positional).append(argument)
        return super().parse_args(ctx, [*named, "--", *positional])
