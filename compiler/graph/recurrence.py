"""A scan: the one operation outside RASP, in which a state goes from each position to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.constants import describe
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.traversal import post_order

_ACROSS_POSITIONS = Op.KEY, Op.WIDTH, Op.AGGREGATE, Op.SCAN


@dataclass(frozen=True, eq=False)
class Recurrence:
    """The function of a scan. Its nodes are no part of the program's graph."""

    vocabularies: tuple[Vocabulary, ...]
    """What each state may hold. What equals a member is that member, and all else fails."""
    initial: tuple[Atom, ...]
    states: tuple[Node, ...]
    """The STATE nodes, which hold the previous position's results."""
    operands: tuple[Node, ...]
    """In `steps`, these stand for the operands of the SCAN node."""
    steps: tuple[Node, ...]
    """Its constants and elementwise operations, operands first."""
    following: tuple[Node, ...]


class Trace:
    """Give `states` to the user's function, and what it returns to `results`."""

    def __init__(
        self, vocabularies: Sequence[Vocabulary], initial: Sequence[Atom], location: Location | None
    ) -> None:
        self._vocabularies, self._location = tuple(vocabularies), location
        if (bits := sum(each.encoding.width for each in vocabularies)) > limits.WORD_BITS:
            raise LimitError(
                f"the state of this scan has {bits} bits, over the limit of {limits.WORD_BITS}",
                "declare smaller ranges, or split it into several scans",
                location,
            )
        self._initial = tuple(map(self._member, vocabularies, initial))
        self.states = tuple(Node(Op.STATE, location=location) for _ in vocabularies)

    def results(self, following: Sequence[Node]) -> list[Node]:
        """The SCAN node of each state. What does not depend on the state is computed before it."""
        inside = set(self.states)
        steps = []
        for node in post_order(following, lambda node: node.args):
            if inside.isdisjoint(node.args):
                continue
            if node.is_pair or node.op in _ACROSS_POSITIONS:
                raise RaspwireError(
                    "the function of a scan cannot select, aggregate or scan its state",
                    "do that to the scan's result, or carry what it needs in another state",
                    node.location or self._location,
                )
            inside.add(node)
            steps.append(node)
        if any(node.is_pair for node in following):
            raise RaspwireError(
                "the function of a scan gives a selector or another expression over pairs",
                "make an s-op of it with aggregate or selector_width",
                self._location,
            )
        read = dict.fromkeys([*(arg for node in steps for arg in node.args), *following])
        constants = tuple(node for node in read if node.op is Op.CONST)
        operands = tuple(node for node in read if node not in inside and node.op is not Op.CONST)
        recurrence = Recurrence(
            self._vocabularies,
            self._initial,
            self.states,
            operands,
            (*constants, *steps),
            tuple(following),
        )
        return [
            Node(Op.SCAN, *operands, attr=(recurrence, at), location=self._location)
            for at in range(len(following))
        ]

    def _member(self, vocabulary: Vocabulary, atom: Atom) -> Atom:
        if (word := vocabulary.encode(atom)) is None:
            raise RaspwireError(
                f"the initial state, {describe(atom)}, is outside the declared state",
                'change it, or widen the state, as in "0..255"; several states need a list of each',
                self._location,
            )
        return vocabulary.encoding.decode(word)
