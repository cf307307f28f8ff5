"""All that a command prints: results on stdout, as text or one JSON object, the rest on stderr."""

import io
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import Any, TextIO

import typer

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph import numerals
from raspwire.compiler.graph.atoms import to_python
from raspwire.frames import Answer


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

    def answers(self, answers: Iterable[Answer]) -> None:
        """A line for each frame, or the lists `outputs` and `status`, in bounded memory."""
        if not self.as_json:
            for answer in answers:
                print(_line(answer), file=self._stdout)
            return
        outputs, status = self._lists["outputs"], self._lists["status"] = _spool(), _spool()
        separator = ""
        for answer in answers:
            outputs.write(separator + _to_json(answer.output))
            status.write(f'{separator}"{answer.status}"')
            separator = ", "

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
            print(_to_json({"ok": True} | self._fields).removeprefix("{"), file=self._stdout)
        self._stdout.flush()


def _plain(value: Any) -> Any:
    """For what JSON does not know: NumPy values and fractions."""
    return value.tolist() if hasattr(value, "tolist") else to_python(value)


def _encoder(ensure_ascii: bool) -> Callable[[Any], str]:
    encode = json.JSONEncoder(ensure_ascii=ensure_ascii, default=_plain).encode

    def checked(value: Any) -> str:
        try:
            return encode(value)
        except ValueError:
            raise numerals.too_many_digits() from None

    return checked


_to_json, _to_text = _encoder(ensure_ascii=True), _encoder(ensure_ascii=False)


def _spool() -> TextIO:
    return TemporaryFile("w+", encoding="ascii")


def _line(answer: Answer) -> str:
    if answer.status == "error":
        return f"flagged: {answer.reason}"
    text = _to_text(answer.output)
    return f"{text} (ran out of steps)" if answer.status == "limit" else text
