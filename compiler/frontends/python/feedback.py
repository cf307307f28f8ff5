"""Programs whose results go round again: generation and looping."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from raspwire.compiler import limits
from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.frontends.python.programs import Tokens, check_parameters, vocabulary_of
from raspwire.compiler.frontends.python.sops import SOp, Vector, make, node_of, packed
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Generation, Loop, Problem, Program, context_length
from raspwire.compiler.graph.record import Record, fields_of

OfState: TypeAlias = Callable[[Any], Any]
"""Takes an s-op or a vector, whichever the first program gives."""


def generate(
    prompt: Program,
    step: OfState,
    *,
    steps: int,
    state: Tokens | Sequence[Tokens] | None = None,
    until: OfState | None = None,
    result: OfState | None = None,
) -> Program:
    """Appends to the output of `prompt` what the causal `step` gives at the last position.

    It gives `result` of each new token, up to one for which `until` holds, or else `steps` of them.
    """
    steps = whole_number(steps, "steps", 1, limits.FRAME_LENGTH)
    tokens = _State(prompt, state)
    following = tokens.after(step)
    stops = _test(until, following)
    context = Problem(tokens.record, context_length(prompt.problem.max_len, steps))
    parts = tokens.row(following), stops, _result(result, following)
    stepper = tokens.program(make(Op.PACK, *parts), context)
    check_parameters([*prompt.nodes, *stepper.nodes])
    return replace(tokens.first, feedback=Generation(stepper, steps))


def loop(
    start: Program,
    layer: OfState,
    *,
    times: int,
    state: Tokens | Sequence[Tokens] | None = None,
    until: OfState | None = None,
    result: OfState | None = None,
) -> Program:
    """Applies one `layer` to the output of `start`, over and over, and gives `result` of that.

    It ends after `times` applications, or as soon as `until` holds at every position.
    """
    times = whole_number(times, "times", 1, limits.FRAME_LENGTH)
    tokens = _State(start, state)
    following = tokens.after(layer)
    problem = replace(start.problem, vocabulary=tokens.record)
    body = tokens.program(make(Op.PACK, tokens.row(following), _test(until, following)), problem)
    finish = tokens.program(_result(result, tokens.value), problem)
    check_parameters([*start.nodes, *body.nodes, *finish.nodes])
    return replace(tokens.first, feedback=Loop(body, finish, times, can_halt=until is not None))


class _State:
    """What goes round: always a row, though a user who gives one s-op sees one s-op."""

    def __init__(self, first: Program, state: Any) -> None:
        if not isinstance(first, Program) or first.feedback is not None:
            raise misuse(
                "the first argument must be a program that neither generates nor loops",
                "make one with raspwire.program",
            )
        if first.emit:
            raise misuse("the first program must give a result at every position", "leave out emit")
        output, accepted = first.output, first.problem.vocabulary
        self._is_vector = output.op is Op.PACK
        elements = output.args if self._is_vector else (output,)
        if state is None:
            fields = [fields_of(accepted)[0]] * len(elements)
        elif not self._is_vector:
            fields = [vocabulary_of(state)]
        elif isinstance(state, list | tuple) and len(state) == len(elements):
            fields = [vocabulary_of(tokens) for tokens in state]
        else:
            raise misuse(
                f"the state is a vector of {len(elements)} s-ops",
                f"give state as a list of {len(elements)} vocabularies, one for each",
            )
        self.record = Record.of(fields)
        self.first = replace(first, output=make(Op.PACK, *elements))
        self._reads = [make(Op.TOKEN, attr=at) for at in range(len(elements))]
        self.value = Vector(map(SOp, self._reads)) if self._is_vector else SOp(self._reads[0])

    def after(self, function: OfState) -> SOp | Vector:
        following = _call(function, self.value)
        if not self._is_vector:
            return SOp(node_of(following))
        if not isinstance(following, Vector) or len(following) != len(self._reads):
            raise misuse(
                f"the function gives {following!r:.40} for a vector of {len(self._reads)} s-ops",
                "return a raspwire.Vector of the same size",
            )
        return following

    def row(self, value: SOp | Vector) -> Node:
        return packed(value if isinstance(value, Vector) else Vector([value]))

    def program(self, output: Node, problem: Problem) -> Program:
        if output.is_pair:
            raise misuse(
                "a function gives a selector or another expression over pairs",
                "make an s-op of it with aggregate or selector_width",
            )
        made, own = Program(output, problem, self.first.name), set(self._reads)
        for node in made.nodes:
            if any(read.op is Op.TOKEN and read not in own for read in node.args or [output]):
                raise RaspwireError(
                    "this reads the input, but only the state is carried round",
                    "put what it needs in the first program's output, and read the argument",
                    node.location or caller(),
                )
        return made


def _call(function: OfState, value: SOp | Vector) -> Any:
    if not callable(function):
        raise misuse(f"{function!r:.40} is not a function", "give a function of the state")
    if (found := function(value)) is None:
        raise misuse("a function of the state returns nothing", "return an s-op or a vector")
    return found


def _test(until: OfState | None, value: SOp | Vector) -> Node:
    return make(Op.TO_BOOL, node_of(False if until is None else _call(until, value)))


def _result(result: OfState | None, value: SOp | Vector) -> Node:
    return packed(value if result is None else _call(result, value))
