"""Reads the structure of a selector, however it was spelled."""

from dataclasses import dataclass, field

from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, Interval, as_interval, conjuncts
from raspwire.compiler.ir.words import Word


@dataclass
class Selection:
    """A selector as the conjunction of its parts."""

    mask: Word
    nearest: int
    farthest: int
    """Bounds on key index - query index."""
    of_query: list[Word] = field(default_factory=list)
    of_key: list[Word] = field(default_factory=list)
    limits: list[Word] = field(default_factory=list)
    """The tests from which `address`, `starts` and `ends` were read."""
    address: Word | None = None
    """The only key index that can be selected."""
    starts: list[Word] = field(default_factory=list)
    ends: list[Word] = field(default_factory=list)
    """Inclusive bounds on the key index."""
    rest: list[Word] = field(default_factory=list)
    is_window: bool = True
    """Whether `nearest` and `farthest` say all that `limits` do."""


def analyse(b: Builder, mask: Word) -> Selection:
    reach = b.problem.max_len - 1
    found = Selection(mask, -reach, reach)
    for test in conjuncts(mask):
        interval = as_interval(test)
        if not test.is_pair:
            found.of_query.append(test)
        elif interval and _limits_the_key(b, test, interval):
            found.limits.append(test)
            _solve(b, interval, found)
        else:
            (found.of_key if test.is_key_only else found.rest).append(test)
    for start in found.starts:
        found.nearest = max(found.nearest, b.sub(start, b.index).low)
    for end in found.ends:
        found.farthest = min(found.farthest, b.sub(end, b.index).high)
    found.is_window = all(b.sub(at, b.index).is_const for at in found.starts + found.ends)
    return found


def _limits_the_key(b: Builder, test: Word, interval: Interval) -> bool:
    terms, _ = form(interval.core)
    only_the_index = [term for term in terms if term.is_pair] == [b.key_index]
    return only_the_index and (interval.low == interval.high or not test.is_key_only)


def _solve(b: Builder, interval: Interval, found: Selection) -> None:
    core, low, high = interval
    factor = form(core)[0][b.key_index]
    if factor < 0:
        core, low, high, factor = b.scale(core, -1), -high, -low, -factor
    others = b.linear([(core, 1), (b.key_index, -factor)])
    end = b.div(b.sub(high, others), factor)
    if low == high:
        found.address = end
    if low > core.low or low == high:
        found.starts.append(end if low == high else b.div(b.sub(low + factor - 1, others), factor))
    if high < core.high or low == high:
        found.ends.append(end)
