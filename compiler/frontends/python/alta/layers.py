"""From an ALTA program to a loop, which gives what ALTA's interpreter does."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Any

from raspwire.compiler import limits
from raspwire.compiler.errors import Location
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.definitions import definition
from raspwire.compiler.frontends.python.alta.functions import apply_function
from raspwire.compiler.frontends.python.alta.rules import apply_rules
from raspwire.compiler.frontends.python.alta.specs import RELATIVE, is_numerical, is_set
from raspwire.compiler.frontends.python.alta.variables import (
    Activation,
    AltaVariable,
    every,
    required,
)
from raspwire.compiler.frontends.python.locations import called_from, caller, misuse
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.frontends.python.sops import SOp, Vector, node_of
from raspwire.compiler.graph.program import Program

_MAX_LAYERS = 100
"""The default of ALTA's interpreter, which runs one layer more than it is told."""


def is_alta_program(value: object) -> bool:
    fields = getattr(type(value), "__dataclass_fields__", ())
    return {"variables", "head_specs", "mlp", "outputs", "halt_spec"} <= set(fields)


def import_alta(spec: Any, location: Location | None) -> Program:
    """ALTA's objects know no source lines, so most of the program is put at `location`."""
    with called_from(location):
        return _AltaLayer(spec).loop()


class _AltaLayer:
    def __init__(self, spec: Any) -> None:
        self._spec = spec
        self._heads = [head.output for head in spec.head_specs]
        # ALTA adds rules that clear the heads' outputs, which no layer carries here.
        self._rules = [
            r for r in getattr(spec.mlp, "rules", ()) if r.rhs.variable not in self._heads
        ]
        self._has_rules = hasattr(spec.mlp, "rules")
        """ALTA's own object then has an `ffn_fn` too, of another kind."""
        self._check_names()
        written = defaultdict(set)
        for rule in self._rules:
            written[rule.rhs.variable].add(rule.rhs.new_value)
        problem = rw.vocab(range(spec.input_range)), rw.max_len(spec.position_range)
        self._variables = {
            name: AltaVariable.of(name, each, *problem, sorted(written[name], key=repr))
            for name, each in spec.variables.items()
        }
        self._carried = [
            name
            for name, each in spec.variables.items()
            if name not in (*self._heads, RELATIVE)
            and (
                not self._has_rules or written[name] or each.input_init_fn or name in self._watched
            )
        ]
        """The others are the same in every layer, and kernels are better for knowing them."""

    @property
    def _watched(self) -> list[str]:
        halt = self._spec.halt_spec
        return [self._spec.outputs, *([halt.halt_var] if halt else [])]

    def _check_names(self) -> None:
        spec = self._spec
        for name in self._watched:
            if name not in spec.variables or name in self._heads or is_set(spec.variables[name]):
                raise misuse(
                    f"the program ends by reading {name}, which is no categorical or numerical"
                    " variable",
                    "declare it; a head's output is cleared by each layer, so copy it to one",
                )
        for head in spec.head_specs:
            query, key, value = (spec.variables.get(x) for x in (head.query, head.key, head.value))
            if None in (query, key) or is_numerical(query) or is_set(key) or is_set(value):
                raise misuse(
                    f"the head {head.output} has a query, key or value of the wrong kind",
                    "declare each: the query categorical or a set, and the others not sets",
                )

    def loop(self) -> Program:
        spec, carried = self._spec, self._carried
        layers = rw.setting("max_layers", _MAX_LAYERS)
        halt = spec.halt_spec
        return rw.loop(
            rw.program(Vector(_named(self._variables[name].initial(), name) for name in carried)),
            self._layer,
            times=1 + whole_number(layers, "max_layers", 1, limits.FRAME_LENGTH - 1),
            state=[self._variables[name].vocabulary for name in carried],
            until=halt and (lambda state: state[carried.index(halt.halt_var)] == halt.halt_value),
            result=lambda state: state[carried.index(spec.outputs)],
        )

    def _layer(self, state: Vector) -> Vector:
        variables, carried = self._variables, dict(zip(self._carried, state, strict=True))
        now = {}
        for name, variable in variables.items():
            if name in self._heads:
                now[name] = Activation(SOp(node_of(0)), SOp(node_of(False)))
            else:
                now[name] = Activation(carried[name] if name in carried else variable.initial())
        for head in self._spec.head_specs:  # One may read the output of an earlier one.
            now[head.output] = self._attended(head, now)
        if self._has_rules:
            updated = apply_rules(self._rules, variables, now)
        else:
            with called_from(definition(self._spec.mlp.ffn_fn) or caller()):
                updated = apply_function(self._spec.mlp, variables, now, self._carried)
        return Vector(_named(updated.get(name, old), name) for name, old in carried.items())

    def _attended(self, head: Any, now: Mapping[str, Activation]) -> Activation:
        query, key, value = now[head.query], now[head.key], now[head.value]
        cause = f"the query of {head.output} has no value"
        asked, asking = required(query.is_defined, query.value, cause), self._variables[head.query]
        if is_set(asking.spec):
            tests = [rw.select(key.value, asked, lambda k, q: k in asking.members[q])]
        else:
            tests = [rw.select(key.value, asked, "==")]
        if key.is_defined is not None:
            tests.append(rw.key(key.is_defined))
        if offsets := sorted(head.relative_position_mask):
            distance = rw.key(rw.indices) - rw.indices
            if offsets[-1] - offsets[0] + 1 == len(offsets):
                tests.append((offsets[0] <= distance) & (distance <= offsets[-1]))
            else:
                tests.append(reduce(or_, (distance == offset for offset in offsets)))
        selector = _named(every(tests), f"{head.output}_selector")
        width = rw.selector_width(selector)
        is_whole = None
        if value.is_defined is not None:
            is_whole = rw.selector_width(selector & ~rw.key(value.is_defined)) == 0
        if is_numerical(self._variables[head.value].spec):
            cause = f"{head.output} averages a head that has no value"
            unit = 1 if head.value in self._heads else self._variables[head.value].unit
            units = value.value if head.value in self._heads else round(value.value / unit)
            result = rw.map(float, required(is_whole, rw.aggregate(selector, units) * unit, cause))
            is_defined = width > 0
        else:
            result = rw.aggregate(selector, value.value, reduction="rightmost")
            is_defined = every([width == 1, is_whole])
        return Activation(_named(result, head.output), _named(is_defined, f"{head.output}_defined"))


def _named(sop: SOp, name: str) -> SOp:
    node = node_of(sop)
    node.name = node.name or name
    return sop
