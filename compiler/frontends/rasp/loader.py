"""From a .rasp file to a program."""

from pathlib import Path

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.header import header_options
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.rasp.files import SourceFile
from raspwire.compiler.frontends.rasp.interpreter import FileRun, Interpreter
from raspwire.compiler.frontends.rasp.values import is_sop, kind_of
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import LAST, Program


def load_rasp(path: Path, options: SourceOptions) -> Program:
    interpreter, module, options = _run(path, options)
    output = _output(interpreter, module, options.output)
    values = {name: module.scope.names[name] for name in module.assigned}
    variables = {name: value for name, value in values.items() if isinstance(value, Node)}
    program = Program(output, options.problem(), path.stem, strict_kinds=True, variables=variables)
    if options.emit is None:
        return program
    return program.emitting(
        LAST if options.emit == LAST else _kept(interpreter, module, options.emit)
    )


def rasp_files(path: Path, options: SourceOptions) -> list[Path]:
    """The file, then every file that it loads."""
    interpreter, _, _ = _run(path, options)
    return interpreter.files.paths


def _run(path: Path, options: SourceOptions) -> tuple[Interpreter, FileRun, SourceOptions]:
    file = SourceFile(path)
    options = options.over(header_options(file.text, file.name))
    interpreter = Interpreter(options.settings)
    return interpreter, interpreter.run_file(file), options


def _kept(interpreter: Interpreter, module: FileRun, name: str) -> Node:
    remedy = f"give {LAST}, or the name of an s-op that is true where a result is to be kept"
    if name not in module.scope.visible():
        raise RaspwireError(f"--emit {name}: {module.file.name} has no such name", remedy)
    if not is_sop(value := interpreter.look_up(name, module.scope)):
        raise RaspwireError(f"--emit {name} is {kind_of(value)}", remedy)
    return value


def _output(interpreter: Interpreter, module: FileRun, name: str | None) -> Node:
    latest_first = dict.fromkeys(reversed(module.loaded + module.assigned))
    sops = [each for each in latest_first if is_sop(module.scope.names[each])]
    if name is None:
        if not sops:
            lines = module.file.text.rstrip().split("\n")
            raise RaspwireError(
                "the file assigns no s-op at top level",
                "add a line such as result = tokens; or name a list of s-ops with --output",
                Location(module.file.name, len(lines), 1, lines[-1]),
            )
        name = sops[0]
    choices = f"name an s-op or a list of s-ops, such as {', '.join(sops[:8]) or 'tokens'}"
    if name not in module.scope.visible():
        raise RaspwireError(f"--output {name}: {module.file.name} has no such name", choices)
    value = interpreter.look_up(name, module.scope)
    if is_sop(value):
        return value
    if not isinstance(value, list) or not value:
        raise RaspwireError(f"--output {name} is {kind_of(value)}", choices)
    try:
        vector = interpreter.builder.pack(value)
    except RaspwireError as error:
        raise type(error)(f"--output {name}: {error.message}", error.remedy) from None
    vector.name = name
    return vector
