"""Runs a Python source file as a module, reporting its assignments and locating its exceptions."""

import ast
import io
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.python.locations import instruction
from raspwire.compiler.frontends.python.stand_ins import stand_ins

_HOOK = "__raspwire_assigned__"
MODULE = "raspwire_source"


def run_script(path: Path, text: str) -> dict[str, Any]:
    """The file's variables."""
    with script(path, text, lambda name, value, is_top_level: None) as variables:
        return variables


@contextmanager
def script(
    path: Path, text: str, assigned: Callable[[str, object, bool], None]
) -> Iterator[dict[str, Any]]:
    """Runs the file, and gives its variables to a block that may call its functions.

    `assigned(name, value, is_top_level)` is called at each assignment.
    """
    file = str(path)
    # Python would read the file again for its lines, and cannot read every encoding that we do.
    linecache.cache[file] = (len(text), None, io.StringIO(text).readlines(), file)
    module = ModuleType(MODULE)
    vars(module).update({"__file__": file, _HOOK: assigned})
    try:
        tree = ast.fix_missing_locations(_ReportAssignments().visit(ast.parse(text, file)))
        code = compile(tree, file, "exec", dont_inherit=True)
        # Standard output belongs to the command's own result.
        with _importable(module, path.resolve().parent), redirect_stdout(sys.stderr):
            exec(code, vars(module))
            yield vars(module)
    except RaspwireError as error:
        location = error.location or _innermost(error, file)
        raise type(error)(error.message, error.remedy, location) from None
    except SyntaxError as error:
        line = (error.text or linecache.getline(file, error.lineno or 1)).rstrip("\n")
        location = Location(error.filename or file, error.lineno or 1, error.offset or 1, line)
        raise RaspwireError(f"invalid Python: {error.msg}", "correct the line", location) from None
    except (Exception, SystemExit) as error:
        message = f"{type(error).__name__}: {error}"
        raise RaspwireError(message, _remedy(error), _innermost(error, file)) from error


class _ReportAssignments(ast.NodeTransformer):
    """Follows each assignment statement with a call of the hook for each name that it binds."""

    def __init__(self) -> None:
        self._depth = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr):
            return node
        if isinstance(node, ast.Assign):
            return [node, *(call for target in node.targets for call in self._calls(target))]
        if isinstance(node, ast.AugAssign | ast.AnnAssign) and node.value is not None:
            return [node, *self._calls(node.target)]
        if isinstance(node, ast.ClassDef):
            return node
        is_scope = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        self._depth += is_scope
        self.generic_visit(node)
        self._depth -= is_scope
        return node

    def _calls(self, target: ast.expr) -> Iterator[ast.stmt]:
        if isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                yield from self._calls(element)
        elif isinstance(target, ast.Name):
            name, value = ast.Constant(target.id), ast.Name(target.id, ast.Load())
            arguments = [name, value, ast.Constant(self._depth == 0)]
            call = ast.Call(ast.Name(_HOOK, ast.Load()), arguments, [])
            yield ast.copy_location(ast.Expr(call), target)


@contextmanager
def _importable(module: ModuleType, folder: Path) -> Iterator[None]:
    """Lets the file import its neighbours, as a script can, and forgets them afterwards."""
    before = dict(sys.modules)
    sys.path.insert(0, str(folder))
    supplied = {MODULE: module, **stand_ins()}  # Dataclasses look their module up.
    sys.modules.update(supplied)
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before.keys():
            file = getattr(sys.modules[name], "__file__", None)
            stem = folder / name.partition(".")[0]
            if file and (Path(file).with_suffix("") == stem or Path(file).is_relative_to(stem)):
                del sys.modules[name]
        for name in supplied:
            sys.modules.pop(name, None)
        sys.modules.update({name: before[name] for name in supplied if name in before})


def _innermost(error: BaseException, file: str) -> Location | None:
    location = None
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename == file:
            location = instruction(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    return location


def _remedy(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"install the package that provides {error.name}, beside raspwire"
    if isinstance(error, SystemExit):
        return 'put what only a script should do under `if __name__ == "__main__":`'
    return "correct the Python code; running the file with python shows the whole traceback"
