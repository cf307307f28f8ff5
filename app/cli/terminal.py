"""All that a command prints: results on stdout, as text or one JSON object, the rest on stderr."""

import io
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import Any, TextIO

import typer

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph import numerals
from raspwire.frames import Answer
from raspwire.json_text import json_parts, to_json
from raspwire.saving import ResultFile


class Terminal:
    """With --json, nothing reaches stdout until `close`, so an error never splits the object."""

    def __init__(self, as_json: bool) -> None:
        sys.set_int_max_str_digits(numerals.DIGITS)  # Python's own limit is below the reference's.
        self.as_json = as_json
        self._stdout = sys.stdout
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # as arguments are
        self._fields: dict[str, Any] = {}
        self._lists: dict[str, TextIO] = {}

    def progress(self, message: str) -> None:
        typer.secho(message, err=True, dim=True)

    def report(self, fields: Mapping[str, Any], text: str) -> None:
        """Adds `fields` to the JSON object, or else prints `text`."""
        self._fields |= fields
        if text and not self.as_json:
            print(text, file=self._stdout)

    def answers(self, answers: Iterable[Answer], file: ResultFile | None = None) -> None:
        """A line for each frame unless they go to `file`, or else the lists `outputs`, `status`
        and `flags`; in bounded memory."""
        if self.as_json:
            answers = self._listed(answers)
        if file is not None:
            file.write(answers)
            self.report({"saved": str(file.path)}, file.summary)
            return
        for answer in answers:
            if not self.as_json:
                self._stdout.writelines(_line(answer))

    def _listed(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        outputs, status = self._lists["outputs"], self._lists["status"] = _spool(), _spool()
        flags = self._lists["flags"] = _spool()
        separator = ""
        for number, answer in enumerate(answers):
            if answer.flag is not None:
                flag = to_json({"frame": number} | answer.flag.to_json())
                flags.write(f", {flag}" if flags.tell() else flag)
            parts = json_parts(answer.output)
            outputs.write(separator + next(parts))
            outputs.writelines(parts)
            status.write(f'{separator}"{answer.status}"')
            separator = ", "
            yield answer

    def fail(self, error: RaspwireError) -> None:
        typer.secho("error: ", err=True, fg="red", bold=True, nl=False)
        typer.echo(str(error), err=True)
        location = None if error.location is None else asdict(error.location)
        details = {"message": error.message, "remedy": error.remedy, "location": location}
        self._fields |= {"ok": False, "error": details}

    def close(self) -> None:
        if self.as_json:
            self._stdout.write("{")
            for name, spool in self._lists.items():
                with spool:
                    spool.seek(0)
                    self._stdout.write(f'"{name}": [')
                    shutil.copyfileobj(spool, self._stdout)
                    self._stdout.write("], ")
            print(to_json({"ok": True} | self._fields).removeprefix("{"), file=self._stdout)
        self._stdout.flush()


def _spool() -> TextIO:
    return TemporaryFile("w+", encoding="ascii")


def _line(answer: Answer) -> Iterator[str]:
    if answer.status == "error":
        yield f"flagged: {answer.reason}\n"
        return
    yield from json_parts(answer.output, is_ascii=False)
    yield " (ran out of steps)\n" if answer.status == "limit" else "\n"
