"""Regular expressions as a scan with a bit for each state, all of which may be active at once.

Python's own parser reads the pattern, and its matcher says which tokens each item takes. Each item
then becomes a letter of its own. The smallest automaton of that expression has at most a state for
each item, where one that knew which letters overlap could have exponentially many.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from re import _compiler, _constants, _parser  # type: ignore[attr-defined]
from typing import Any

from automata.fa.dfa import DFA
from automata.fa.nfa import NFA

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import SOp, Vector

MOST_ITEMS = limits.WORD_BITS - 1
"""With repeats written out. The start may be one more state."""

_LONGEST_PATTERN = 1 << 14
_FIRST_LETTER = 0x4E00
_NOTHING = "()"
_ESCAPE_CLASS_OR_WIDE = re.compile(r"\\[\0-\x7f]|\[\^?\]?(?:\\.|[^\]\\])*\]|\\?([^\0-\x7f])", re.S)
_NOT_REGULAR = (
    "a pattern that refers back to a group is not regular",
    "write out what it may repeat",
)
_NO_LOOKING = "a pattern cannot look ahead or behind", "match that text as part of the pattern"
_NO_COMMITMENT = "atomic groups and possessive repeats are not supported", "use ordinary ones"
_REFUSALS = {
    "GROUPREF": _NOT_REGULAR,
    "GROUPREF_EXISTS": _NOT_REGULAR,
    "ASSERT": _NO_LOOKING,
    "ASSERT_NOT": _NO_LOOKING,
    "FAILURE": _NO_LOOKING,
    "ATOMIC_GROUP": _NO_COMMITMENT,
    "POSSESSIVE_REPEAT": _NO_COMMITMENT,
    "AT": (
        r"a pattern cannot hold ^, $, \b or another anchor",
        "for the start of the frame, give --set anchored=1; for its end, --emit last",
    ),
}


def ends_of_matches(pattern: str, tokens: Sequence[Any], is_anchored: bool = False) -> SOp:
    """1 where a match of one token or more ends. If anchored, it must start with the frame."""
    expression = _Expression(pattern, tokens)
    if not expression.classes:
        return rw.where(rw.indices < 0, 0, 0)
    automaton = DFA.from_nfa(NFA.from_regex(expression.text, input_symbols={*expression.classes}))
    order = [automaton.initial_state]
    arrivals: dict[Any, dict[frozenset[Any], list[Any]]] = defaultdict(lambda: defaultdict(list))
    for source in order:
        for letter, target in sorted(automaton.transitions[source].items()):
            arrivals[target][expression.classes[letter]].append(source)
            order += [] if target in order else [target]
    takes = {
        members: rw.lookup({token: token in members for token in tokens}, rw.tokens)
        for members in dict.fromkeys(expression.classes.values())
    }
    held = [state for state in order if state in arrivals]
    may_start = rw.indices == 0 if is_anchored else rw.indices >= 0

    def step(bits: Vector, _: SOp) -> list[SOp]:
        active = dict(zip(held, bits, strict=True))
        active[order[0]] = may_start | active.get(order[0], False)
        return [
            reduce(or_, (takes[c] & reduce(or_, map(active.get, ways)) for c, ways in into.items()))
            for into in map(arrivals.__getitem__, held)
        ]

    bits = rw.scan(step, rw.tokens, [0] * len(held), state="0..1")
    ends = (bit for state, bit in zip(held, bits, strict=True) if state in automaton.final_states)
    return rw.where(reduce(or_, ends), 1, 0)


class _Expression:
    """The pattern in the syntax of automata-lib, with a new letter for each item."""

    def __init__(self, pattern: str, tokens: Sequence[Any]) -> None:
        self._spellings = _spellings(tokens)
        self.classes: dict[str, frozenset[Any]] = {}
        """The tokens that each letter stands for."""
        if len(pattern) > _LONGEST_PATTERN:
            raise _too_many_states()
        try:
            with warnings.catch_warnings(action="ignore"):  # of what a later Python may change
                tree = _parser.parse(pattern if isinstance(tokens[0], str) else _as_bytes(pattern))
            self._state = tree.state
            self.text = self._sequence(tree, lambda item: item)
        except (re.error, ValueError) as error:
            raise RaspwireError(
                f"the pattern is not valid: {error}", "write it as for Python's re module"
            ) from None
        except (OverflowError, RecursionError):
            raise _too_many_states() from None

    def _sequence(self, items: Any, with_flags: Callable[[Any], Any]) -> str:
        parts = (self._item(kind, value, with_flags) for kind, value in items)
        return f"({''.join(part for part in parts if part != _NOTHING)})"

    def _item(self, kind: Any, value: Any, with_flags: Callable[[Any], Any]) -> str:
        match kind.name:
            case "BRANCH":
                options = [self._sequence(option, with_flags) for option in value[1]]
                return _NOTHING if {*options} == {_NOTHING} else f"({'|'.join(options)})"
            case "SUBPATTERN":
                _, added, removed, inside = value
                return self._sequence(
                    inside, lambda x: with_flags((kind, (None, added, removed, self._alone(x))))
                )
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inside = value
                return _repeated(lambda: self._sequence(inside, with_flags), least, most)
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                if len(self.classes) == MOST_ITEMS:
                    raise _too_many_states()
                matches = _compiler.compile(self._alone(with_flags((kind, value)))).fullmatch
                letter = chr(_FIRST_LETTER + len(self.classes))
                spelled = self._spellings.items()
                self.classes[letter] = frozenset(token for token, text in spelled if matches(text))
                return letter
        raise RaspwireError(*_REFUSALS.get(kind.name, (f"{kind} is not supported", "leave it out")))

    def _alone(self, item: Any) -> Any:
        return _parser.SubPattern(self._state, [item])


def _repeated(copy: Callable[[], str], least: int, most: int) -> str:
    if most == 0 or (last := copy()) == _NOTHING:
        return _NOTHING
    if most == _constants.MAXREPEAT:
        return f"({''.join(copy() for _ in range(least - 1))}{last}{'+' if least else '*'})"
    for count in range(most - 1, 0, -1):
        last = f"({copy()}{last}{'?' * (count >= least)})"
    return f"({last}{'?' * (least == 0)})"


def _spellings(tokens: Sequence[Any]) -> Mapping[Any, str | bytes]:
    if all(isinstance(token, str) and len(token) == 1 for token in tokens):
        return {token: token for token in tokens}
    if all(type(token) is int and 0 <= token <= 255 for token in tokens):
        return {token: bytes([token]) for token in tokens}
    raise RaspwireError(
        "a pattern matches bytes or single characters", "give --vocab bytes, or plain characters"
    )


def _as_bytes(pattern: str) -> bytes:
    """A character outside ASCII is its UTF-8 bytes, which repeat together."""

    def grouped(found: re.Match[str]) -> str:
        if found[1] is None and not found[0].isascii():
            raise RaspwireError(
                f"the class {found[0]:.40} matches one byte, but holds a character of several",
                r"write such characters as (é|è), or single bytes as [\x80-\xff]",
            )
        return found[0] if found[1] is None else f"(?:{found[1]})"

    return _ESCAPE_CLASS_OR_WIDE.sub(grouped, pattern).encode(errors="surrogateescape")


def _too_many_states() -> LimitError:
    return LimitError(
        f"the pattern has too many states: over the limit of {MOST_ITEMS}, with repeats unrolled",
        "shorten it, or lower its {m,n} counts",
    )
