"""The smallest problem that holds the given frames, for `run` without --vocab or --max-len."""

from collections.abc import Callable, Iterable
from typing import Any

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.graph.atoms import Atom, is_number
from raspwire.compiler.graph.program import Layout, Problem
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.frames import tokens_of

Reading = Callable[[Problem | None], Iterable[Any]]
"""Goes through the inputs once more, reading them for a problem."""

_ANY_NUMBER = Problem(Vocabulary(range(-(1 << 62), 1 << 62)), limits.FRAME_LENGTH)


def infer_vocabulary(read: Reading) -> Vocabulary:
    tokens = _distinct_tokens(read(None))
    strings = "".join(token for token in tokens if isinstance(token, str))
    if strings and any(map(is_number, tokens)) and set(strings) <= set("0123456789+-."):
        # Beside "3,1,2", a lone "12" is a number and not two characters.
        tokens = _distinct_tokens(read(_ANY_NUMBER))
    if not tokens:
        raise RaspwireError("the inputs hold no tokens", "give a frame that is not empty")
    return Vocabulary.parse(tokens)


def infer_max_len(read: Reading, vocabulary: Vocabulary | None) -> int:
    problem = None if vocabulary is None else Problem(vocabulary, limits.FRAME_LENGTH)
    frames = tokens_of(read(problem), problem or _ANY_NUMBER, Layout())
    return max(1, max((len(frame) for _, frame in frames), default=1))


def _distinct_tokens(values: Iterable[Any]) -> list[Atom]:
    tokens: dict[Atom, None] = {}
    for _, frame in tokens_of(values, _ANY_NUMBER, Layout()):
        tokens.update(dict.fromkeys(frame))
        if len(tokens) > limits.TABLE_ENTRIES:
            raise LimitError(
                f"the inputs hold over {limits.TABLE_ENTRIES} different tokens",
                "give --vocab as a range, such as 0..999999",
            )
    return list(tokens)
