"""Where a simulated result first differs from the reference."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from raspwire.compiler.graph.atoms import Atom, to_python
from raspwire.compiler.graph.program import FLAGGED, Frame, Outcome
from raspwire.compiler.interface.ports import Beat, Interface


@dataclass(frozen=True)
class Mismatch:
    """`frame` and `position` count from 0. The position is None if a status or length differs."""

    frame: int
    tokens: Frame
    position: int | None
    reference: str
    circuit: str
    is_back_to_back: bool

    def __str__(self) -> str:
        place = "" if self.position is None else f", position {self.position}"
        pace = "back to back" if self.is_back_to_back else "after a reset, with gaps and stalls"
        return (
            f"frame {self.frame}{place}: the reference gives {self.reference}, "
            f"but the circuit gives {self.circuit}\n"
            f"  the frame, sent {pace}: {_show(tuple(self.tokens)):.400}"
        )


def decode(interface: Interface, beats: Sequence[Beat]) -> Outcome:
    """A result that stands for nothing has no values, and `difference` says why."""
    try:
        return interface.outcome(beats)
    except (ValueError, ZeroDivisionError):
        return FLAGGED


def difference(
    interface: Interface, expected: Outcome, beats: Sequence[Beat]
) -> tuple[int | None, str, str] | None:
    """The position, the reference's value and the circuit's, or None if they agree."""
    try:
        actual = interface.outcome(beats)
    except (ValueError, ZeroDivisionError):
        return _meaningless_word(interface, expected, beats)
    if actual.status != expected.status:
        return None, _describe(expected), _describe(actual)
    wanted, got = expected.values or (), actual.values or ()
    for position, (reference, circuit) in enumerate(zip(wanted, got, strict=False)):
        if reference != circuit:
            return position, _show(reference), _show(circuit)
    if len(wanted) != len(got):
        return None, f"{len(wanted)} results", f"{len(got)}"
    return None


def _meaningless_word(
    interface: Interface, expected: Outcome, beats: Sequence[Beat]
) -> tuple[int | None, str, str]:
    words = interface.result_words(beats)
    for position, (reference, word) in enumerate(zip(expected.values or (), words, strict=False)):
        try:
            interface.result.decode(word)
        except (ValueError, ZeroDivisionError) as error:
            return position, _show(reference), f"the word {word:#x} ({error})"
    return None, _describe(expected), "an unflagged word that stands for nothing"


def _describe(outcome: Outcome) -> str:
    if outcome.values is None:
        return "the error flag"
    return f"{_show(tuple(outcome.values)):.200} with status {outcome.status}"


def _show(atom: Atom) -> str:
    return json.dumps(to_python(atom), ensure_ascii=False)
