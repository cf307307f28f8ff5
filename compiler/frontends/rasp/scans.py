"""`scan(function, sop, initial, state)`, whose function is called once, on a stand-in."""

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.rasp.builder import GraphBuilder
from raspwire.compiler.frontends.rasp.values import Calling, Value, as_operand, is_atom, kind_of
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.recurrence import Trace
from raspwire.compiler.graph.vocabulary import Vocabulary

_USAGE = 'call it as scan(function, sop, 0, "0..255"); for several states, give a list of each'


def scan(
    builder: GraphBuilder, function: Value, sop: Value, initial: Value, state: Value
) -> Calling:
    is_list, location = isinstance(initial, list), builder.location
    firsts = initial if isinstance(initial, list) else [initial]
    ranges = state if is_list and isinstance(state, list) else [state] * len(firsts)
    if not firsts or len(ranges) != len(firsts):
        raise RaspwireError(
            f"the initial state is {kind_of(initial)}, but the state is {kind_of(state)}", _USAGE
        )
    builder.budget.spend(3 * len(firsts))
    trace = Trace([*map(_vocabulary, ranges)], [*map(_constant, firsts)], location)
    found = yield function, [list(trace.states) if is_list else trace.states[0], sop]
    builder.location = location
    if is_list and not (isinstance(found, list) and len(found) == len(firsts)):
        raise RaspwireError(
            f"the function gives {kind_of(found)} for {len(firsts)} states",
            "return the next value of each state",
        )
    given = found if is_list and isinstance(found, list) else [found]
    parts = (as_operand(part, "the next state") for part in given)
    results = trace.results([*map(builder.broadcast, parts)])
    builder.budget.spend(len(results[0].attr[0].steps) + len(results) * len(results[0].args))
    return list(results) if is_list else results[0]


def _constant(value: Value) -> Atom:
    if not is_atom(value):
        raise RaspwireError(f"an initial state must be a constant, not {kind_of(value)}", _USAGE)
    return value


def _vocabulary(value: Value) -> Vocabulary:
    if isinstance(value, str) or (isinstance(value, list) and all(map(is_atom, value))):
        return Vocabulary.parse(value)
    raise RaspwireError(
        f"the state must be a range or a list of its values, not {kind_of(value)}", _USAGE
    )
