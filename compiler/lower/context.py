"""What every part of lowering shares."""

from collections.abc import Iterator
from contextlib import contextmanager

from raspwire.compiler.ir.bits import BitView
from raspwire.compiler.ir.value_sets import ValueSets
from raspwire.compiler.ir.words import Check, Word
from raspwire.compiler.lower.reducer import Reducer
from raspwire.compiler.lower.values import AtomTable


class Context:
    def __init__(self, reducer: Reducer, strict_kinds: bool) -> None:
        self.b = reducer.b
        self.reducer = reducer
        self.strict_kinds = strict_kinds
        self.value_sets = ValueSets()
        self.bits = BitView(self.b)
        self.spares = AtomTable()
        """What any `Numeral` holds besides tokens, in the order of their codes."""
        self._checks: list[Check] = []
        self._case = self.b.true

    def fail(self, where: Word, reason: str) -> None:
        failed = self.b.all([self._case, where])
        if failed is not self.b.false:
            self._checks.append(Check(failed, reason, self.b.origin.location))

    @contextmanager
    def case(self, applies: Word) -> Iterator[None]:
        """Failures inside count only where `applies` is set."""
        outer, self._case = self._case, self.b.all([self._case, applies])
        yield
        self._case = outer

    def take_checks(self) -> list[Check]:
        checks, self._checks = self._checks, []
        return checks
