"""From a .cr file to a program."""

from dataclasses import replace
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.crasp.parser import Definition, Formula, parse
from raspwire.compiler.frontends.crasp.predicates import FILE_NAME, predicates_beside
from raspwire.compiler.frontends.crasp.translator import Translator
from raspwire.compiler.frontends.header import header_options
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import LAST, Program
from raspwire.compiler.graph.vocabulary import Vocabulary


def load_crasp(path: Path, options: SourceOptions) -> Program:
    text = read_text(path)
    definitions = parse(text, str(path))
    options = options.over(header_options(text, str(path), mark="//"))
    if options.settings:
        raise RaspwireError(f"{path.name} has no settings", "leave out --set")
    imports = [each for each in definitions if each.formula is None]
    assignments = [each for each in definitions if each.formula is not None]
    if not assignments:
        raise RaspwireError(f"{path} assigns nothing", 'add a line such as: count = #"a"')
    if options.vocabulary is None and (tokens := _tokens_named(assignments)):
        options = replace(options, vocabulary=Vocabulary.parse(tokens))
    problem = options.problem()
    translator = Translator(problem.vocabulary, predicates_beside(path) if imports else {})
    for definition in imports + assignments:  # An import holds for the whole file.
        translator.add(definition)
    variables = translator.variables

    def named(name: str, option: str) -> Node:
        if name not in variables:
            choices = f"choose from {', '.join(list(variables)[-20:])}"
            raise RaspwireError(f"{option} {name}: {path.name} has no such name", choices)
        return variables[name]

    output = named(options.output or assignments[-1].name.text, "--output")
    program = Program(output, problem, path.stem, variables=variables)
    if options.emit is None:
        return program
    return program.emitting(LAST if options.emit == LAST else named(options.emit, "--emit"))


def crasp_files(path: Path) -> list[Path]:
    """The file, then that of its predicates if it may need one."""
    imports = any(each.formula is None for each in parse(read_text(path), str(path)))
    predicates = path.with_name(FILE_NAME)
    return [path, predicates] if imports and predicates.is_file() else [path]


def _tokens_named(definitions: list[Definition]) -> list[str]:
    parts: list[Formula] = [each.formula for each in definitions if each.formula]
    for part in parts:
        parts += part.operands
    return sorted({part.head.text[1:-1] for part in parts if part.head.kind == "string"})
