"""`--set KEY=VALUE`, which replaces the constant that a file first gives to KEY at top level."""

from collections.abc import Callable, Mapping
from fractions import Fraction

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.rasp.values import Value, is_atom, kind_of


class Overrides:
    def __init__(self, texts: Mapping[str, str], evaluate: Callable[[str], Value]) -> None:
        """`evaluate` gives the value of an expression's text."""
        self._texts = texts
        self._evaluate = evaluate
        self._constants: dict[str, None] = {}

    def override(self, name: str, value: Value) -> Value:
        """What the first assignment of `value` to `name` is to assign."""
        if not self._texts or not _is_constant(value):
            return value
        self._constants[name] = None
        if name not in self._texts:
            return value
        text = self._texts[name]
        if isinstance(value, str):
            is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
            return text[1:-1] if is_quoted else text
        return self._parse(name, text, value)

    def check_all_used(self) -> None:
        for name in self._texts:
            if name not in self._constants:
                known = ", ".join(list(self._constants)[:30])
                raise RaspwireError(
                    f"--set {name}: the program assigns no such constant at top level",
                    f"set one of {known}" if known else f"add a line such as {name} = 1;",
                )

    def _parse(self, name: str, text: str, original: Value) -> Value:
        wanted = _kind(original)
        remedy = f"give {wanted} as RASP writes it, as in {_EXAMPLES[wanted]}"
        try:
            value = self._evaluate({"true": "True", "false": "False"}.get(text, text))
        except LimitError as error:
            raise LimitError(f"--set {name}: {error.message}", error.remedy) from None
        except RaspwireError as error:
            raise RaspwireError(f"--set {name}={text:.40}: {error.message}", remedy) from None
        if isinstance(original, list) and is_atom(value):
            value = [value]
        if not _is_constant(value) or _kind(value) != wanted:
            raise RaspwireError(f"--set {name} takes {wanted}, not {kind_of(value)}", remedy)
        return value


_EXAMPLES = {"a number": "3, -0.5 or True", "a list": '[1, 2] or ["a"]', "a dict": '{"a": 1}'}


def _kind(constant: Value) -> str:
    if isinstance(constant, int | Fraction):
        return "a number"
    if isinstance(constant, list):
        return "a list"
    return "a dict" if isinstance(constant, dict) else "a string"


def _is_constant(value: Value) -> bool:
    """Whether `value` is made of atoms alone."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if not isinstance(item, list | dict):
            if not is_atom(item):
                return False
        elif id(item) not in seen:
            seen.add(id(item))
            pending.extend(item.values() if isinstance(item, dict) else item)
    return True
