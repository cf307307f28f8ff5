"""Makes a source of any kind generate: its output at the last position is the next token."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.sources import open_source
from raspwire.compiler.graph.atoms import Atom, from_python
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.numerals import read_json
from raspwire.compiler.graph.program import (
    Frame,
    Generation,
    Layout,
    Problem,
    Program,
    context_length,
)
from raspwire.compiler.graph.vocabulary import Vocabulary


def open_generating(
    source: str, options: SourceOptions, steps: int, stops: Sequence[str] = ()
) -> Program:
    """`options.max_len` is the longest prompt. Without it, a prompt and the tokens fed back
    share the source's own longest frame. Each of `stops` is a token, as text."""
    context = context_length(options.max_len or 1, steps)
    if options.max_len is not None and options.max_len > 0:  # The source refuses any other.
        options = replace(options, max_len=context)
    predictor = open_source(source, options)
    if predictor.feedback is not None:
        raise RaspwireError(f"{source} generates or loops already", "leave out --generate")
    if predictor.emit and predictor.layout.is_by_position:
        raise RaspwireError("a program that generates keeps every result", "leave out --emit")
    problem = predictor.problem
    if problem.max_len < steps:
        raise RaspwireError(
            f"{source} takes {problem.max_len} tokens, too few to generate {steps}",
            "lower --generate, or give the longest prompt with --max-len",
        )

    token = predictor.results[0]
    stop = Node(Op.CONST, attr=False)
    for text in stops:
        end = Node(Op.CONST, attr=_token(text, problem.vocabulary))
        stop = Node(Op.OR, stop, Node(Op.EQ, token, end))
    step = replace(
        predictor, output=Node(Op.PACK, token, stop, token), problem=replace(problem, min_len=1)
    )
    prompt = replace(
        predictor,
        output=Node(Op.TOKEN),
        problem=replace(problem, max_len=problem.max_len - steps + 1),
        layout=Layout() if type(predictor.layout) is Layout else _Prompts(predictor.layout),
    )
    return replace(prompt, feedback=Generation(step, steps))


@dataclass(frozen=True)
class _Prompts(Layout):
    """Frames are read as the source reads them, but the results no longer line up with them."""

    source: Layout

    @property
    def takes_text(self) -> bool:
        return self.source.takes_text

    def tokens(self, value: Any, problem: Problem) -> Frame:
        return self.source.tokens(value, problem)

    def result(self, value: Any, results: Frame) -> Any:
        return self.source.continuation(value, results)


def _token(text: str, vocabulary: Vocabulary) -> Atom:
    """A stop token is never fed back, so it need not be in the vocabulary."""
    if text in vocabulary:
        return text
    try:
        token = from_python(read_json(text))
    except (ValueError, RecursionError):
        token = text
    if not (vocabulary.is_bytes and isinstance(token, str)):
        return token
    if len(token) != 1 or not token.isascii():
        raise RaspwireError(f"the stop token {text!r:.40} is not one byte", "give its number")
    return ord(token)
