"""Imports go one way."""

import ast
from collections import Counter, defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["compiler", "hdl", "boards", "sim", "app"]
STAGES = [
    "graph", "reference", "frontends", "library", "target", "interface", "ir", "lower", "optimise",
    "widen", "cells", "schedule", "netlist", "folding", "feedback", "design", "output_kinds",
]  # fmt: skip
"""Of the compiler. Each may import only those before it."""


@cache
def sources():
    """By module name, less `raspwire`. The application's own modules are under `app`."""
    paths = (path for layer in LAYERS for path in sorted((ROOT / layer).rglob("*.py")))
    return {
        path.relative_to(ROOT).with_suffix("").parts: path.read_text(encoding="utf-8")
        for path in paths
        # These are users' programs: they import raspwire as any other does.
        if path.parent.name != "programs"
    }


@cache
def imported(text):
    """Those inside functions and those for the type checker included."""
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def own_imports(modules):
    """(importer, imported), for our own modules."""
    for importer, text in modules.items():
        for top, *parts in (name.split(".") for name in imported(text)):
            if top == "raspwire":
                path = tuple(parts if parts and parts[0] in LAYERS else ["app", *parts])
                stems = (path[:end] for end in range(len(path), 0, -1))
                names = (name for stem in stems for name in (stem, (*stem, "__init__")))
                yield importer, next(name for name in names if name in modules)


def circles(modules):
    """Among the children of each package, a subpackage counting as one."""
    packages = defaultdict(lambda: defaultdict(set))
    for importer, module in own_imports(modules):
        depth = next(
            (at for at, (a, b) in enumerate(zip(importer, module, strict=False)) if a != b), None
        )
        if depth is not None:
            packages[importer[:depth]][importer[depth]].add(module[depth])
    found = []
    for package, children in packages.items():
        try:
            TopologicalSorter(children).prepare()
        except CycleError as error:
            found.append((".".join(package), set(error.args[1])))
    return found


def later_imports(modules):
    def rank(name):
        stage = name[1] if name[0] == "compiler" else None
        return LAYERS.index(name[0]), STAGES.index(stage) if stage in STAGES else -1

    return [pair for pair in own_imports(modules) if rank(pair[1]) > rank(pair[0])]


def test_there_is_no_circle_at_any_depth():
    assert circles(sources()) == []


def test_nothing_imports_a_later_layer_or_stage():
    assert later_imports(sources()) == []


def test_every_package_of_the_compiler_has_its_place():
    assert {name[1] for name in sources() if name[0] == "compiler" and len(name) > 2} <= set(STAGES)


def with_import(module, line):
    name = tuple(module.split("."))
    return sources() | {name: f"{sources()[name]}\ndef planted():\n    {line}\n"}


@pytest.mark.parametrize(
    ("module", "line", "package"),
    [
        ("hdl.logic", "import raspwire.boards.build", ""),
        ("compiler.graph.nodes", "from raspwire.compiler.interface import ports", "compiler"),
        (
            "compiler.netlist.sharing.graph",
            "import raspwire.compiler.netlist.trees",
            "compiler.netlist",
        ),
        ("app.report.text", "from raspwire.circuit import Circuit", "app"),
    ],
)
def test_a_planted_circle_is_found(module, line, package):
    assert package in dict(circles(with_import(module, line)))


def test_a_planted_import_of_a_later_stage_is_found_though_it_closes_no_circle():
    modules = with_import("compiler.reference.evaluator", "import raspwire.compiler.target.chips")
    assert circles(modules) == []
    assert [importer[-1] for importer, _ in later_imports(modules)] == ["evaluator"]


def test_the_compiler_never_imports_amaranth():
    texts = (text for name, text in sources().items() if name[0] == "compiler")
    assert not any(name.startswith("amaranth") for text in texts for name in imported(text))


def test_the_reference_shares_nothing_with_lowering():
    """It comes before every stage, so what is left to forbid is the arithmetic of constants."""
    used = {module for importer, module in own_imports(sources()) if importer[1] == "reference"}
    assert ("compiler", "graph", "constants") in sources().keys() - used


def test_no_two_classes_share_a_name():
    nodes = (node for text in sources().values() for node in ast.parse(text).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
