"""The parts of a program, with the attributes that ALTA's own have."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

__all__ = ["CategoricalVarSpec", "HaltSpec", "NumericalVarSpec", "SetVarSpec", "VarSpec"]

RELATIVE = "relative_qk"
"""The query and key of a head that goes by position alone: a variable that is always 0."""


@dataclass(frozen=True, kw_only=True)
class _Initialised:
    input_init_fn: Callable[[int], Any] | None = None
    position_init_fn: Callable[[int], Any] | None = None


@dataclass(frozen=True)
class CategoricalVarSpec(_Initialised):
    range: int = 32
    default: int = 0


@dataclass(frozen=True)
class NumericalVarSpec(_Initialised):
    values: Sequence[float] | None = None
    default: float = 0.0


@dataclass(frozen=True)
class SetVarSpec(_Initialised):
    default: frozenset[int] = frozenset()
    range: int = 32
    values: Collection[frozenset[int]] | None = None


VarSpec: TypeAlias = CategoricalVarSpec | NumericalVarSpec | SetVarSpec


class HeadSpec(NamedTuple):
    query: str
    key: str
    value: str
    relative_position_mask: frozenset[int] = frozenset()
    output_spec: VarSpec | None = None
    output: str = ""


class HaltSpec(NamedTuple):
    halt_var: str
    halt_value: int = 1


class RuleCondition(NamedTuple):
    variable: str
    value_idx: int
    """The place of the value among those of the variable."""


class RuleEffect(NamedTuple):
    variable: str
    new_value: Any


class UpdateRule(NamedTuple):
    lhs: tuple[RuleCondition, ...]
    rhs: RuleEffect


class UpdateRules(NamedTuple):
    rules: Sequence[UpdateRule]


class UpdateFunction(NamedTuple):
    ffn_fn: Callable[[Any], None]
    stands_for_rules: bool
    """ALTA would make a rule of it for each combination of all the variables' listed values."""


@dataclass(frozen=True)
class AltaProgram:
    variables: Mapping[str, VarSpec]
    """With the outputs of the heads."""
    head_specs: Sequence[HeadSpec]
    mlp: UpdateRules | UpdateFunction
    outputs: str
    input_range: int
    position_range: int | None
    halt_spec: HaltSpec | None


def is_numerical(spec: object) -> bool:
    return type(spec).__name__ == NumericalVarSpec.__name__


def is_set(spec: object) -> bool:
    return type(spec).__name__ == SetVarSpec.__name__


def listed_values(spec: Any) -> Sequence[Any]:
    """Those by which rules know a variable."""
    return tuple(spec.values or ()) if is_numerical(spec) or is_set(spec) else range(spec.range)
