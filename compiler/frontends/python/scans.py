"""`scan`, whose function is called once, on a stand-in for the state."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from raspwire.compiler.frontends.python.locations import caller, misuse
from raspwire.compiler.frontends.python.operations import check_function
from raspwire.compiler.frontends.python.programs import Tokens, vocabulary_of
from raspwire.compiler.frontends.python.sops import Scalar, SOp, Vector, atom_of, node_of
from raspwire.compiler.graph.recurrence import Trace


@overload
def scan(
    function: Callable[[SOp, Any], Scalar],
    sop: "Scalar | Vector | Sequence[Scalar]",
    initial: bool | int | str | None = 0,
    *,
    state: Tokens,
) -> SOp: ...
@overload
def scan(
    function: Callable[[Vector, Any], Vector | Sequence[Scalar]],
    sop: "Scalar | Vector | Sequence[Scalar]",
    initial: list[Any] | tuple[Any, ...],
    *,
    state: Tokens | Sequence[Tokens],
) -> Vector: ...
def scan(function: Callable[[Any, Any], Any], sop: Any, initial: Any = 0, *, state: Any) -> Any:
    """At each position, `function` of the result before, or at first of `initial`, and of `sop`.

    A frame is flagged if a result is outside `state`. A list of initial values makes several
    states: the function takes and gives a vector, and `state` is one for all or a list.
    """
    check_function(function, 2)
    is_vector = isinstance(initial, list | tuple)
    firsts = list(initial) if is_vector else [initial]
    ranges = state if is_vector and isinstance(state, list | tuple) else [state] * len(firsts)
    if not firsts or len(ranges) != len(firsts):
        raise misuse(
            f"there are {len(firsts)} initial values for {len(ranges)} states",
            'give one of each for every state, as in initial=[0, 0], state=["0..255", "0..1"]',
        )
    if any(isinstance(first, SOp | Vector) for first in firsts):
        raise misuse(
            "an initial state must be a constant",
            "in the function, choose the s-op in place of the state where indices == 0",
        )
    trace = Trace([*map(vocabulary_of, ranges)], [*map(atom_of, firsts)], caller())
    states = Vector(map(SOp, trace.states))
    operand = Vector(sop) if isinstance(sop, list | tuple) else sop
    found = function(states if is_vector else states[0], operand)
    if found is None:
        raise misuse("the function of a scan returns nothing", "return the next state")
    if is_vector and not (isinstance(found, Vector | list | tuple) and len(found) == len(firsts)):
        raise misuse(
            f"the function gives {found!r:.40} for {len(firsts)} states",
            "return the next value of each state, as a tuple or a raspwire.Vector",
        )
    results = Vector(map(SOp, trace.results([*map(node_of, found if is_vector else [found])])))
    return results if is_vector else results[0]
