"""Runs the commands and code of the manual, each page in order, in a folder of its own.

Of the code blocks:

- one with `title="NAME"` is written to that file, and any other in RASP is opened;
- those in Python run in one namespace;
- in the others, lines that start with `raspwire`, `echo`, `NAME=` or a `$` prompt are run.
  What follows a prompt line is its output, in which `...` stands for anything.

Every `raspwire` line is parsed. These are not run by `make test`:

- a synopsis, which has SOURCE, DIR or `...` in it: only its command and options are looked up;
- what needs a board, and so never runs: `flash` without --dry-run, `send` and `selftest` without
  --virtual, and Python that makes a `Transport`, of which only the imports run;
- what is long, and runs under the slow marker: `build`, `sweep`, `train`, `prove`, `send`,
  `selftest`, `sim` outside the README and the tutorial, other programs, Python that builds, and
  whatever uses their results.
"""

import ast
import doctest
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from os import environ, pathsep
from pathlib import Path
from string import Template

import pytest
import typer
from markdown_it import MarkdownIt

import raspwire as rw
from raspwire.cli.framework import application
from support.command_line import raspwire

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST_PAGES = ("README.md", "tutorial.md")


@dataclass
class Step:
    kind: str
    """file, rasp, python, shell or raspwire."""
    text: str
    line: int
    title: str = ""
    output: str = ""

    @property
    def arguments(self):
        return shlex.split(self.text, comments=True)[1:]

    @property
    def is_synopsis(self):
        return self.kind == "raspwire" and re.search(r"\b(SOURCE|DIR)\b|\.\.\.", self.text)

    @property
    def needs_board(self):
        if self.kind != "raspwire":
            return self.kind == "python" and "Transport(" in self.text
        harmless = {"flash": "--dry-run", "send": "--virtual", "selftest": "--virtual"}
        return self.arguments[0] in harmless and harmless[self.arguments[0]] not in self.arguments

    def is_long(self, page):
        if self.kind == "raspwire":
            long = ["build", "sweep", "train", "prove", "send", "selftest"] + ["sim"] * (
                page.name not in FIRST_PAGES
            )
            return self.arguments[0] in long and not self.is_synopsis
        if self.kind == "shell":
            return not self.text.startswith("echo ")
        return self.kind == "python" and ".build(" in self.text


def steps_of(page):
    steps, variables = [], {}
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type not in ("fence", "code_block"):
            continue
        language, line = token.info.partition(" ")[0], token.map[0] + 1
        if title := re.search(r'title="(.+)"', token.info):
            steps.append(Step("file", token.content, line, title[1]))
        elif language in ("python", "rasp"):
            steps.append(Step(language, token.content, line))
        elif language in ("", "sh", "console"):
            steps += shell_steps(token.content, line, variables)
    return steps


def shell_steps(block, line, variables):
    steps, prompted = [], None
    for text in re.findall(r'(?m)^(?:\w+="[^"]*"|.+)', block.replace("\\\n", " ")):
        command = Template(text.removeprefix("$ ")).safe_substitute(variables)
        if assigned := re.fullmatch(r'(\w+)="([^"]*)"', text):
            variables[assigned[1]] = assigned[2]
        elif text.startswith("$ ") or (not prompted and text.startswith(("raspwire ", "echo "))):
            steps.append(
                Step("raspwire" if command.startswith("raspwire ") else "shell", command, line)
            )
            prompted = steps[-1] if text.startswith("$ ") else None
        elif prompted:
            prompted.output += f"{text}\n"
    return steps


def parse(step):
    raspwire("--version")  # which registers the commands
    name, *arguments = step.arguments
    commands = typer.main.get_command(application).commands
    if name.startswith("--"):
        return
    assert name in commands
    if step.is_synopsis:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", step.text)) <= options
    elif "--help" not in arguments:
        commands[name].make_context(name, arguments)


def run(step, namespace):
    printed = ""
    if step.kind == "file":
        Path(step.title).write_text(step.text, encoding="utf-8")
    elif step.kind == "rasp":
        Path("block.rasp").write_text(step.text, encoding="utf-8")
        rw.compile(rw.load("block.rasp"))
    elif step.kind == "python":
        tree = ast.parse(step.text)
        if step.needs_board:
            tree.body = [s for s in tree.body if isinstance(s, ast.Import | ast.ImportFrom)]
        exec(compile(tree, "<manual>", "exec"), namespace)
    elif step.kind == "shell":
        variables = {k: v for k, v in environ.items() if k != "PYTEST_CURRENT_TEST"}
        variables["PATH"] = f"{Path(sys.executable).parent}{pathsep}{environ['PATH']}"
        done = subprocess.run(step.text, shell=True, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        printed = done.stdout
    elif not step.is_synopsis and not step.needs_board:
        done = raspwire(*step.arguments)
        assert done.status == 0, done.stderr
        printed = done.stdout
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if step.output:
        assert doctest.OutputChecker().check_output(step.output, printed, flags), printed


def run_page(page, *, with_long):
    """In the current folder, from which the checkout's examples and test data can be reached."""
    for folder in ("examples", "tests"):
        Path(folder).symlink_to(ROOT / folder)
    namespace, unmade = {"__name__": "manual"}, []
    for step in steps_of(page):
        try:
            if step.kind == "raspwire":
                parse(step)
            if not with_long and (step.is_long(page) or any(p in step.text for p in unmade)):
                unmade += re.findall(r" -o (\S+)", step.text)
            else:
                run(step, namespace)
        except Exception as error:
            error.add_note(f"in the block at {page.name}:{step.line}:\n{step.text}")
            raise


def page_id(page):
    return f"{page.parent.name}/{page.name}".removeprefix(f"{ROOT.name}/")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if steps_of(page)], ids=page_id)
def test_the_quick_steps_work(page):
    run_page(page, with_long=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(step.is_long(p) for step in steps_of(p))], ids=page_id
)
def test_all_steps_work(page):
    run_page(page, with_long=True)


@pytest.mark.parametrize(
    "block",
    [
        "    $ raspwire run lib:sort 2,1\n    [2, 1]",
        "    raspwire run lib:nothing 1",
        "    raspwire flash out/sort --no-such-option",
        "    raspwire compile SOURCE [--no-such-option]",
        "    raspwire build lib:sort",
        "```python\nfrom raspwire import NoTransport\nNoTransport()\n```",
        "```rasp\n# --vocab ab --max-len 2\ny = nothing;\n```",
    ],
)
def test_a_wrong_page_fails(tmp_path, block):
    (page := tmp_path / "page.md").write_text(block)
    with pytest.raises(Exception, match=r"in the block at page\.md:1"):
        run_page(page, with_long=False)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_to_files(page):
    inline = [
        t for token in MarkdownIt().parse(page.read_text("utf-8")) for t in token.children or ()
    ]
    targets = [t.attrs.get("href") or t.attrs.get("src") or "" for t in inline]
    paths = {target.partition("#")[0] for target in targets if "://" not in target}
    assert [path for path in paths if not (page.parent / path).exists()] == []
