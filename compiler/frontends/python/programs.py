"""From an s-op to a program, and what a source file can learn of the options it is loaded with."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypeVar, cast

from raspwire.compiler import limits
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.options import NoMaxLen, NoVocabulary, SourceOptions
from raspwire.compiler.frontends.python.inputs import Feature
from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.logical import warn_of_logic_on_numbers
from raspwire.compiler.frontends.python.names import name_after_variables
from raspwire.compiler.frontends.python.sops import SOp, Vector, node_of, packed
from raspwire.compiler.graph.atoms import to_python
from raspwire.compiler.graph.nodes import Node, Op, Parameter
from raspwire.compiler.graph.program import LAST, Program, max_len_from_json
from raspwire.compiler.graph.vocabulary import Vocabulary

Setting = TypeVar("Setting", bool, int, float, str)
Tokens: TypeAlias = str | Iterable[object] | Vocabulary

TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_WANTED = {bool: "0 or 1", int: "a whole number", float: "a finite number"}


@dataclass
class Loading:
    """The options under which a file is being run, and which of them it has read."""

    options: SourceOptions = field(default_factory=SourceOptions)
    name: str = "core"
    settings_read: set[str] = field(default_factory=set)
    options_read: set[str] = field(default_factory=set)


_current: ContextVar[Loading] = ContextVar("loading")


@contextmanager
def loading(state: Loading) -> Iterator[None]:
    token = _current.set(state)
    try:
        yield
    finally:
        _current.reset(token)


def program(
    output: SOp | Vector,
    *,
    vocab: Tokens | None = None,
    max_len: int | Literal["endless"] | None = None,
    min_len: int | None = None,
    emit: SOp | Literal["last"] | None = None,
) -> Program:
    """`output`, on frames of `min_len` to `max_len` tokens from `vocab`.

    `emit` keeps only the last result of each frame, or those at which an s-op is true.
    In a source file the arguments are defaults, which the options of whoever loads it override.
    """
    state = _current.get(Loading())
    node = packed(output)
    if node.is_pair:
        raise RaspwireError(
            "the output is a selector or another expression over pairs",
            "make an s-op of it with aggregate or selector_width",
            node.location,
        )
    own = SourceOptions(
        None, _vocabulary(vocab), _length(max_len_from_json(max_len)), _length(min_len)
    )
    problem = state.options.over(own).problem()
    state.options_read |= {"vocabulary", "max_len", "min_len"}
    made = Program(node, problem, state.name)
    name_after_variables(made.nodes)
    return _completed(made) if emit is None else emitting(made, emit)


def emitting(whole: Program, kept: object) -> Program:
    if isinstance(kept, SOp) and not node_of(kept).is_pair:
        return _completed(whole.emitting(node_of(kept)))
    if not isinstance(kept, str) or kept != LAST:
        raise misuse(
            f"cannot emit {kept!r:.40}", f'give "{LAST}", or an s-op that is true or false'
        )
    return _completed(whole.emitting(LAST))


def _completed(made: Program) -> Program:
    check_parameters(made.nodes)
    warn_of_logic_on_numbers(made)
    vocabulary = _for_rows(made.problem.vocabulary, made.nodes)
    return replace(made, problem=replace(made.problem, vocabulary=vocabulary))


def setting(name: str, default: Setting) -> Setting:
    """The value of `--set NAME=VALUE`, read as the type of `default`."""
    kind = type(default)
    if kind not in (bool, int, float, str):
        raise misuse(
            f"the default of the setting {name} is {default!r:.40}",
            "give a bool, int, float or str",
        )
    state = _current.get(Loading())
    state.settings_read.add(name)
    text = state.options.settings.get(name)
    if text is None:
        return default
    try:
        value: Any = TRUTH[text.strip().lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        value = math.nan
    if isinstance(value, float) and not math.isfinite(value):
        raise misuse(f"cannot read --set {name}={text:.40}", f"give {_WANTED[kind]}")
    if kind is float and re.fullmatch(r"[-+]?[0-9]+(\.0*)?", text.strip()):
        value = to_python(Fraction(text))  # An integer that no float holds stays as it is.
    return cast(Setting, value)


def max_len(default: int | None = None) -> int:
    """The longest frame: `--max-len`, else `default`, which then holds for the whole file."""
    given = _settle(SourceOptions(max_len=_length(default)), "max_len").max_len
    if given is None:
        raise NoMaxLen(
            "the longest frame is not known", "give --max-len, or a default here", caller()
        )
    if given == limits.ENDLESS:
        raise misuse("this program needs to know its longest frame", "give --max-len N")
    return given


def vocab(default: Tokens | None = None) -> Sequence[Any]:
    """The tokens: those of `--vocab`, else of `default`, which then holds for the whole file."""
    given = _settle(SourceOptions(vocabulary=_vocabulary(default)), "vocabulary").vocabulary
    if given is None:
        raise NoVocabulary("the tokens are not known", "give --vocab, or a default here", caller())
    if isinstance(given.values, range) and given.denominator > 1:
        return [Fraction(value, given.denominator) for value in given.values]
    return given.values


def _settle(defaults: SourceOptions, option: str) -> SourceOptions:
    state = _current.get(Loading())
    state.options = state.options.over(defaults)
    state.options_read.add(option)
    return state.options


def _vocabulary(tokens: Tokens | None) -> Vocabulary | None:
    return None if tokens is None else vocabulary_of(tokens)


def vocabulary_of(tokens: Tokens) -> Vocabulary:
    if isinstance(tokens, Vocabulary):
        return tokens
    if not isinstance(tokens, Iterable):
        raise misuse(f"{tokens!r:.40} is not a vocabulary", "give a range, a list or a string")
    # A set has no order of its own, and the order fixes the tokens' codes.
    return Vocabulary.parse(sorted(tokens, key=repr) if isinstance(tokens, Set) else tokens)


def _length(value: int | None) -> int | None:
    if value is not None and not isinstance(value, Integral):
        raise misuse(f"{value!r:.40} is not a length", "give an int")
    return None if value is None else int(value)


def _for_rows(vocabulary: Vocabulary, nodes: Sequence[Node]) -> Vocabulary:
    """The vocabulary, of rows if the program reads rows."""
    reads = [node for node in nodes if node.op is Op.TOKEN]
    counts = {node.count if isinstance(node, Feature) else None for node in reads}
    if vocabulary.features is not None:
        counts.add(vocabulary.features)
    if len(counts) > 1:
        raise RaspwireError(
            "the program and its vocabulary do not agree on the shape of a token",
            "use either tokens, or features with one count throughout",
            next((node.location for node in reads if node.location), None),
        )
    return replace(vocabulary, features=counts.pop()) if counts else vocabulary


def check_parameters(nodes: Sequence[Node]) -> None:
    declared: dict[str, Parameter] = {}
    for node in nodes:
        if node.op is Op.PARAMETER:
            array = node.attr[0]
            if declared.setdefault(array.name, array) != array:
                raise RaspwireError(
                    f"two different parameters are named {array.name}", "rename one", node.location
                )
