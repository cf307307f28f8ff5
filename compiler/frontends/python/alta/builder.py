"""What a source imports as `framework.program_builder`, where ALTA is not installed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from raspwire.compiler.errors import LimitError
from raspwire.compiler.frontends.python.alta import specs
from raspwire.compiler.frontends.python.alta.specs import AltaProgram, HaltSpec, HeadSpec, VarSpec
from raspwire.compiler.frontends.python.locations import caller, misuse

__all__ = [
    "MLPBuilder", "halt_spec", "input_var", "numeric_var", "position_var", "program_spec",
    "program_spec_from_rules", "qkv", "set_var", "v_relative", "var",
]  # fmt: skip

MOST_RULES = 1_000_000

Variables = Mapping[str, VarSpec]
Heads = Mapping[str, HeadSpec]

numeric_var, set_var, halt_spec, qkv = specs.NumericalVarSpec, specs.SetVarSpec, HaltSpec, HeadSpec


def var(var_range: int, **others: Any) -> VarSpec:
    return specs.CategoricalVarSpec(var_range, **others)


def input_var(
    var_range: int, init_fn: Callable[[int], int] | None = None, **others: Any
) -> VarSpec:
    return var(var_range, input_init_fn=init_fn or int, **others)


def position_var(
    var_range: int, init_fn: Callable[[int], int] | None = None, **others: Any
) -> VarSpec:
    return var(var_range, position_init_fn=init_fn or int, **others)


def v_relative(value: str, position: int) -> HeadSpec:
    return HeadSpec(specs.RELATIVE, specs.RELATIVE, value, frozenset([position]))


def program_spec(
    variables: Variables,
    heads: Heads,
    ffn_fn: Callable[[Any], None],
    output_name: str,
    input_range: int,
    position_range: int | None = None,
    halt: HaltSpec | None = None,
    generate_rules: bool = True,
) -> AltaProgram:
    update = specs.UpdateFunction(ffn_fn, generate_rules)
    parts = _with_heads(variables, heads)
    return AltaProgram(*parts, update, output_name, input_range, position_range, halt)


def program_spec_from_rules(
    variables: Variables,
    heads: Heads,
    rules: Sequence[specs.UpdateRule],
    output_name: str,
    input_range: int,
    position_range: int | None = None,
    halt: HaltSpec | None = None,
) -> AltaProgram:
    update = specs.UpdateRules(list(rules))
    parts = _with_heads(variables, heads)
    return AltaProgram(*parts, update, output_name, input_range, position_range, halt)


class MLPBuilder:
    """Each `set` is a rule, whose conditions are the values of the `get` loops round it."""

    def __init__(self, variables: Variables, heads: Heads) -> None:
        self.var_specs, self.head_specs = _with_heads(variables, heads)
        self.rules: list[specs.UpdateRule] = []
        self._values = {name: specs.listed_values(spec) for name, spec in self.var_specs.items()}
        self._places: dict[str, int] = {}

    def get(self, *names: str) -> Iterator[Any]:
        for name in names:
            if name in self._places:
                raise misuse(f"an outer loop already goes through {name}", "use that loop's value")
            if not self._values.get(name):
                raise misuse(f"{name} is no variable with listed values", "declare it, with them")
        try:
            for places in product(*(range(len(self._values[name])) for name in names)):
                self._places.update(zip(names, places, strict=True))
                values = tuple(self._values[name][self._places[name]] for name in names)
                yield values if len(values) > 1 else values[0]
        finally:
            self._places = {name: at for name, at in self._places.items() if name not in names}

    def set(self, var_name: str, new_value: object) -> None:
        """As in ALTA, a rule names the old value too, and there is none that changes nothing."""
        place = self._places.get(var_name)
        for old in self.get(var_name) if place is None else [self._values[var_name][place]]:
            if old != new_value:
                conditions = tuple(map(specs.RuleCondition._make, sorted(self._places.items())))
                self.rules.append(
                    specs.UpdateRule(conditions, specs.RuleEffect(var_name, new_value))
                )
        if len(self.rules) > MOST_RULES:
            raise LimitError(
                f"the program is over the limit of {MOST_RULES:,} rules",
                "nest fewer loops round each `set`, or give program_spec a function",
                caller(),
            )


def _with_heads(variables: Variables, heads: Heads) -> tuple[dict[str, VarSpec], list[HeadSpec]]:
    known = dict(variables)
    if any(specs.RELATIVE in (head.query, head.key) for head in heads.values()):
        known[specs.RELATIVE] = var(1)
    for name, head in heads.items():
        if name in known:
            raise misuse(f"{name} is both a variable and a head", "rename one")
        if head.value not in known:
            raise misuse(f"the head {name} reads {head.value}, which is no variable", "declare it")
        known[name] = head.output_spec or known[head.value]
    return known, [head._replace(output=name) for name, head in heads.items()]
