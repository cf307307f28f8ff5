"""Follows every path through a function, and joins what they give."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from raspwire.compiler.ir.words import Word
from raspwire.compiler.lower import kinds, numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.tracing.terms import Decision, Raised, TracedTerm, Tracer, Unsure
from raspwire.compiler.lower.values import Number, Row, Value
from raspwire.compiler.traversal import post_order

_PATHS = 256
_FORKS = 64
"""The most on one path."""

Returned: TypeAlias = TracedTerm | tuple["Returned", ...]


@dataclass(frozen=True, eq=False)
class TracedPath:
    forks: list[tuple[Word, bool]]
    decisions: list[Decision]
    result: Returned | None
    exception: str | None = None
    """Its name, if there is no result."""


def explore(tracer: Tracer, run: Callable[[], Returned]) -> list[TracedPath]:
    paths: list[TracedPath] = []
    pending: list[list[tuple[Word, bool]]] = [[]]
    while pending:
        start = pending.pop()
        tracer.start([side for _, side in start])
        try:
            paths.append(TracedPath(tracer.forks, tracer.decisions, run()))
        except Raised as raised:
            paths.append(TracedPath(tracer.forks, tracer.decisions, None, str(raised)))
        forks = tracer.forks
        pending += ([*forks[:at], (forks[at][0], False)] for at in range(len(start), len(forks)))
        # A function that does not repeat itself is not pure.
        if (
            forks[: len(start)] != start
            or len(paths) + len(pending) > _PATHS
            or len(forks) > _FORKS
        ):
            raise Unsure
    return paths


@dataclass(eq=False)
class _Fork:
    test: Word
    sides: tuple[Any, Any]
    """Where it holds and where it does not: each another fork, or a result."""


def joined(ctx: Context, results: Mapping[TracedPath, Returned | None]) -> Value | None:
    """The result of whichever path is taken. None stands for one that does not matter."""
    shared: dict[Hashable, _Fork] = {}

    def below(paths: Sequence[TracedPath], depth: int) -> Any:
        if len(paths) == 1:
            return results[paths[0]]
        yes, no = (
            below([path for path in paths if path.forks[depth][1] is side], depth + 1)
            for side in (True, False)
        )
        if yes is None or no is None or yes == no:
            return no if yes is None else yes
        test = paths[0].forks[depth][0]
        return shared.setdefault((test, yes, no), _Fork(test, (yes, no)))

    if (root := below(list(results), 0)) is None:
        return None
    _fold_short_circuits(ctx, root)
    values: dict[Any, Value] = {}
    for part in post_order([root], _sides):
        if isinstance(part, _Fork):
            values[part] = _chosen(ctx, part.test, *(values[side] for side in part.sides))
        else:
            values[part] = _value(part)
    return values[root]


def _chosen(ctx: Context, test: Word, yes: Value, no: Value) -> Value:
    b, value = ctx.b, kinds.choose(ctx, test, yes, no)
    if not isinstance(value, Number) or value.is_bool is not b.true:
        return value
    if kinds.truth(b, yes).is_const or kinds.truth(b, no).is_const:
        return value
    # Kernels read `and` and `or`, but no multiplexer.
    cases = (test, kinds.truth(b, yes)), (b.not_(test), kinds.truth(b, no))
    return numbers.boolean(b, b.any(map(b.all, cases)))


def _sides(part: object) -> tuple[Any, ...]:
    return part.sides if isinstance(part, _Fork) else ()


def _value(result: Returned) -> Value:
    return result.value if isinstance(result, TracedTerm) else Row(tuple(map(_value, result)))


def _fold_short_circuits(ctx: Context, root: object) -> None:
    """Two forks in a row with a side in common are one, on an `and`. Kernels look for its parts."""
    b = ctx.b
    forks = [part for part in post_order([root], _sides) if isinstance(part, _Fork)]
    users = Counter(side for fork in forks for side in fork.sides)

    def absorbs(fork: _Fork) -> bool:
        for flip in (0, 1):
            inner, other = fork.sides[flip], fork.sides[1 - flip]
            if users[inner] == 1 and other in _sides(inner):
                inner_flip = int(inner.sides[0] == other)
                tests = (fork.test, flip), (inner.test, inner_flip)
                fork.test = b.all(b.not_(test) if flipped else test for test, flipped in tests)
                fork.sides = inner.sides[inner_flip], other
                users[other] -= 1
                return True
        return False

    for fork in forks:
        while absorbs(fork):
            pass
