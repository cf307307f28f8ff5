"""Runs statements and whole files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.rasp import limits, natives, syntax
from raspwire.compiler.frontends.rasp.builder import LEAVES
from raspwire.compiler.frontends.rasp.evaluator import LIBRARY_FILE, Evaluator, Task, run
from raspwire.compiler.frontends.rasp.files import Files, SourceFile
from raspwire.compiler.frontends.rasp.parser import parse
from raspwire.compiler.frontends.rasp.settings import Overrides
from raspwire.compiler.frontends.rasp.values import Closure, Leaf, Scope, Value
from raspwire.compiler.frontends.text import read_text
from raspwire.compiler.graph.nodes import Node


@dataclass
class FileRun:
    """One run of a file."""

    file: SourceFile
    scope: Scope
    assigned: list[str] = field(default_factory=list)
    """The name in each top-level assignment so far."""
    loaded: list[str] = field(default_factory=list)
    """The same, for the files that it has loaded at top level."""


class Interpreter(Evaluator):
    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__()
        self.files = Files()
        self._settings = Overrides(settings, self._evaluate_text)
        self._running: list[FileRun] = []
        private = Scope()
        private.names |= {name: Leaf(name) for name in LEAVES}
        private.names |= natives.LIBRARY
        private.names |= {"True": True, "False": False}
        private.names["_leftmost"] = natives.EXTENSIONS["aggregate_leftmost"]
        run(self.execute(_library("library.rasp"), private))
        self._standard = {name for name in private.names if not name.startswith("_")}
        self._base = Scope()
        self._base.names |= {name: private.names[name] for name in sorted(self._standard)}
        self._base.names |= natives.EXTENSIONS
        self._base.names["tokens"] = Leaf("tokens_str")
        run(self.execute(_library("extensions.rasp"), self._base))

    def run_file(self, file: SourceFile) -> FileRun:
        module = FileRun(self.files.add(file), Scope(self._base))
        try:
            run(self._run_module(module))
        except RaspwireError as error:
            inside = f", in {self.library_function}" if self.library_function else ""
            location = error.location or self.builder.location
            raise type(error)(error.message + inside, error.remedy, location) from None
        self._settings.check_all_used()
        return module

    def execute(self, statements: list[syntax.Statement], scope: Scope) -> Task:
        for statement in statements:
            self.move_to(statement.location)
            self.builder.budget.spend(1)
            match statement:
                case syntax.Assign():
                    value = yield self.evaluate(statement.value, scope)
                    for name, part in self.unpack(statement.names, value):
                        self._assign(name, part, scope)
                case syntax.Show():
                    yield self.evaluate(statement.value, scope)
                case syntax.Define():
                    self.bind(statement.name, Closure(statement, scope), scope)
                case syntax.ForLoop():
                    yield self._loop(statement, scope)
                case syntax.LoadFile():
                    yield self._load(statement, scope)
        return None

    def _run_module(self, module: FileRun) -> Task:
        self._running.append(module)
        first_assigned: set[str] = set()
        for statement in module.file.statements:
            yield self.execute([statement], module.scope)
            for name in statement.names if isinstance(statement, syntax.Assign) else ():
                if name.text not in first_assigned:
                    first_assigned.add(name.text)
                    self._apply_setting(name, module.scope)
        self._running.pop()
        return None

    def _apply_setting(self, name: syntax.Name, scope: Scope) -> None:
        self.move_to(name.location)
        scope.names[name.text] = self._settings.override(name.text, self.look_up(name.text, scope))

    def _evaluate_text(self, text: str) -> Value:
        # The caller's location stands, as it does in the library.
        match parse(f"{text}\n;", LIBRARY_FILE):
            case [syntax.Show(value=expression)]:
                return run(self.evaluate(expression, Scope(self._base)))
        raise RaspwireError("this is not one expression", "give a value")

    def _assign(self, name: syntax.Name, value: Value, scope: Scope) -> None:
        self.bind(name, value, scope)
        if isinstance(value, Node) and value.name is None and self.library_function is None:
            value.name = name.text
        if scope is self._running[-1].scope:
            self._running[-1].assigned.append(name.text)

    def _loop(self, loop: syntax.ForLoop, scope: Scope) -> Task:
        for item in (yield self.iterable(loop.source, scope)):
            for name, value in self.unpack(loop.names, item):
                self.bind(name, value, scope)
            self.builder.budget.spend(1)
            yield self.execute(loop.body, scope)
        return None

    def _load(self, load: syntax.LoadFile, scope: Scope) -> Task:
        file = self.files.find(load.target, load.location.file)
        chain = [module.file for module in self._running]
        if file in chain:
            cycle = " loads ".join(link.name for link in [*chain[chain.index(file) :], file])
            raise RaspwireError(
                f"load goes round in a cycle: {cycle}", "move what they share to a third file"
            )
        limits.check_nesting(len(chain), "loads")
        loaded = FileRun(file, Scope(self._base))
        yield self._run_module(loaded)
        self.move_to(load.location)
        self.builder.budget.spend(5 + len(loaded.scope.names))
        exports = {n: value for n, value in loaded.scope.names.items() if self._is_exported(n)}
        scope.names |= exports
        loader = self._running[-1]
        if scope is loader.scope:
            loader.loaded += [name for name in loaded.loaded + loaded.assigned if name in exports]
        return None

    def _is_exported(self, name: str) -> bool:
        """Rebinding a name of the standard library lasts only to the end of that file."""
        return not (name.startswith("_") or name in self._standard)


@cache
def _library(file_name: str) -> list[syntax.Statement]:
    return parse(read_text(Path(__file__).with_name(file_name)), LIBRARY_FILE)
