"""An update that is a list of rules.

The rules that set one variable under conditions on the same others are one table, with a column
for each. A sparse program has few rules for the size of that table, because its columns fall into
groups that have nothing to do with each other. These rules:

    for step in x.get("step"):                              step == 2
        for at, cursor in x.get("at", "cursor"):    ->      and at == cursor
            if step == 2 and at == cursor:                  gives a + b
                for a, b in x.get("a", "b"):
                    x.set("sum", a + b)

are a test of one column, a test of two, and a table over two more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.alta.specs import listed_values
from raspwire.compiler.frontends.python.alta.variables import (
    Activation,
    AltaVariable,
    every,
    required,
)
from raspwire.compiler.frontends.python.sops import SOp, node_of

Places = tuple[int, ...]

_LARGEST_GROUP = 3


class _RuleTable(NamedTuple):
    columns: tuple[str, ...]
    results: dict[Places, Any]


def apply_rules(
    rules: Iterable[Any], variables: Mapping[str, AltaVariable], now: Mapping[str, Activation]
) -> dict[str, SOp]:
    """The new value of each variable that some rule sets."""
    tables = _tables(rules)
    read = dict.fromkeys(name for own in tables.values() for table in own for name in table.columns)
    places = {name: variables[name].place(now[name].value) for name in read}
    updated = {}
    for target, own in tables.items():
        variable, value, firing = variables[target], now[target].value, []
        for table in own:
            matches, new = _looked_up(_completed(table, variable), variable, places)
            tests = [matches, *(now[name].is_defined for name in table.columns)]
            if target in table.columns:
                tests.append(new != variable.listed(now[target].value))
            firing.append(every(tests))
            value = rw.where(firing[-1], new, value)
        is_alone = rw.Vector(firing).sum() <= 1 if len(own) > 1 else None
        updated[target] = required(is_alone, value, f"two rules set {target} at once")
    return updated


def _tables(rules: Iterable[Any]) -> dict[str, list[_RuleTable]]:
    """By the variable that they set. Rules with the same conditions go in different tables."""
    found: dict[tuple[str, tuple[str, ...]], list[dict[Places, Any]]] = defaultdict(list)
    for rule in rules:
        own = found[rule.rhs.variable, tuple(atom.variable for atom in rule.lhs)]
        row = tuple(int(atom.value_idx) for atom in rule.lhs)
        if all(row in results for results in own):
            own.append({})
        next(results for results in own if row not in results)[row] = rule.rhs.new_value
    tables: dict[str, list[_RuleTable]] = defaultdict(list)
    for (target, columns), own in found.items():
        tables[target] += [_RuleTable(columns, results) for results in own]
    return tables


def _completed(table: _RuleTable, target: AltaVariable) -> _RuleTable:
    """With the rules that would change nothing, whose absence makes it depend on the old value."""
    if target.name not in table.columns:
        return table
    at = table.columns.index(target.name)
    others = {(row[:at], row[at + 1 :]) for row in table.results}
    values = list(enumerate(listed_values(target.spec)))
    idle = {(*before, place, *after): old for before, after in others for place, old in values}
    return _RuleTable(table.columns, idle | table.results)


def _looked_up(
    table: _RuleTable, target: AltaVariable, places: Mapping[str, SOp]
) -> tuple[SOp, SOp]:
    """Whether the table has a row for these places, and its result if so."""
    tests = []
    while split := _split(table):
        (columns, rows), table = split
        tests.append(_is_among(rows, [places[name] for name in columns]))
    operands = [places[name] for name in table.columns]
    results = {row: target.held(value) for row, value in table.results.items()}
    spare = next(iter(results.values()))
    new = (
        rw.map(lambda *row: results.get(row, spare), *operands) if operands else SOp(node_of(spare))
    )
    return every([*tests, _is_among(set(results), operands)]), new


def _split(table: _RuleTable) -> tuple[tuple[list[str], set[Places]], _RuleTable] | None:
    """Some columns with the rows that they allow, and the table that is left without them."""
    columns, results = table
    everything = range(len(columns))
    for size in range(1, min(_LARGEST_GROUP, len(columns)) + 1):
        for group in combinations(everything, size):
            rest = [at for at in everything if at not in group]
            rows = set(map(_part(group), results))
            if len(results) % len(rows):
                continue
            left = set(zip(map(_part(rest), results), results.values(), strict=True))
            if len(rows) * len(left) == len(results):
                smaller = _RuleTable(tuple(columns[at] for at in rest), dict(left))
                return ([columns[at] for at in group], rows), smaller
    return None


def _part(columns: Sequence[int]) -> Callable[[Places], Places]:
    return (
        itemgetter(*columns) if len(columns) > 1 else lambda row: tuple(row[at] for at in columns)
    )


def _is_among(rows: set[Places], operands: list[SOp]) -> SOp:
    bounds = [(min(column), max(column)) for column in zip(*rows, strict=True)]
    if len(rows) == prod(high - low + 1 for low, high in bounds):
        pairs = zip(operands, bounds, strict=True)
        return every((low <= x) & (x <= high) for x, (low, high) in pairs)
    return rw.map(lambda *row: row in rows, *operands)
