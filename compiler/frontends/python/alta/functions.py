"""An update that is a Python function: one call for each variable, which lowering traces."""

from collections.abc import Callable, Mapping
from typing import Any

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.alta.specs import is_numerical, is_set
from raspwire.compiler.frontends.python.alta.variables import Activation, AltaVariable, every
from raspwire.compiler.frontends.python.sops import SOp
from raspwire.compiler.graph.functions import Accessors


def apply_function(
    update: Any,
    variables: Mapping[str, AltaVariable],
    now: Mapping[str, Activation],
    targets: list[str],
) -> dict[str, SOp]:
    as_rules = getattr(update, "stands_for_rules", False)
    seen = {
        name: variables[name].listed(x.value) if as_rules else x.value for name, x in now.items()
    }
    flags = [True if x.is_defined is None else x.is_defined for x in now.values()]
    # Such rules have a condition on every variable, which None never meets.
    applies = every(x.is_defined for x in now.values()) if as_rules else True
    updated = {}
    for name in targets:
        function = _new_value(update.ffn_fn, [variables[name] for name in now], name)
        new = rw.map(function, applies, *seen.values(), *flags)
        if as_rules and is_numerical(variables[name].spec):
            new = rw.where(new == seen[name], now[name].value, new)
        updated[name] = new
    return updated


def _new_value(
    ffn: Callable[[Any], None], variables: list[AltaVariable], target: str
) -> Callable[..., object]:
    """Of whether `ffn` applies, the variables' values, and whether each is defined."""
    places = {variable.name: at for at, variable in enumerate(variables)}
    sets = {variable.name: variable.members for variable in variables if is_set(variable.spec)}
    undefined = {name: f"{name} is read where its head has no value" for name in places}

    def new_value(applies: bool, *operands: Any) -> object:
        result = operands[places[target]]

        def read(name: str) -> Any:
            if not operands[len(places) + places[name]]:
                raise ValueError(undefined[name])
            value = operands[places[name]]
            return sets[name][value] if name in sets else value

        def write(name: str, value: Any) -> None:
            nonlocal result
            if places[name] == places[target]:
                result = sets[name].index(value) if name in sets else value + 0

        if applies:
            ffn(Accessors(read, write))
        return result

    return new_value
