"""The built-in forms, and the library functions that cannot be written in RASP."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.rasp import limits
from raspwire.compiler.frontends.rasp.builder import GraphBuilder
from raspwire.compiler.frontends.rasp.scans import scan
from raspwire.compiler.frontends.rasp.softmax import softmax_attention
from raspwire.compiler.frontends.rasp.values import (
    Calling,
    Native,
    Value,
    as_int,
    as_list,
    as_operand,
    as_selector,
    is_atom,
    is_sop,
    kind_of,
)
from raspwire.compiler.graph.nodes import Format, Node, Op, Reduction
from raspwire.compiler.limits import WORD_BITS


def _reduce(
    builder: GraphBuilder,
    reduction: Reduction,
    selector: Value,
    value: Value,
    default: Value,
    *score: Node,
    depth: int = 0,
) -> Value:
    """An aggregate of an s-op, or of each item of a vector."""
    chosen = as_selector(selector, "the first argument of an aggregate")
    if not isinstance(value, list):
        keyed = builder.key(as_operand(value, "the value of an aggregate"))
        otherwise = as_operand(default, "the default of an aggregate")
        return builder.node(Op.AGGREGATE, chosen, keyed, otherwise, *score, attr=reduction)
    limits.check_nesting(depth, "lists")
    builder.budget.spend(2 * len(value))
    defaults = default if isinstance(default, list) else [default] * len(value)
    if len(defaults) != len(value):
        raise RaspwireError(
            f"the value is {kind_of(value)}, but the default is {kind_of(default)}",
            "give one default for all, or one for each item",
        )
    return [
        _reduce(builder, reduction, chosen, *pair, *score, depth=depth + 1)
        for pair in zip(value, defaults, strict=True)
    ]


def _aggregate(builder: GraphBuilder, selector: Value, value: Value, default: Value = 0) -> Value:
    if isinstance(default, Node):
        raise RaspwireError(
            f"the default of aggregate must be a constant, not {kind_of(default)}",
            "write aggregate(sel, value) if has_focus(sel) else default",
        )
    return _reduce(builder, Reduction.MEAN, selector, value, default)


def _aggregate_by(
    reduction: Reduction, builder: GraphBuilder, selector: Value, value: Value, default: Value = 0
) -> Value:
    return _reduce(builder, reduction, selector, value, default)


def _aggregate_argmax(
    builder: GraphBuilder, selector: Value, score: Value, value: Value, default: Value = 0
) -> Value:
    keyed = builder.key(as_operand(score, "the score of aggregate_argmax"))
    return _reduce(builder, Reduction.ARGMAX, selector, value, default, keyed)


def _selector_width(builder: GraphBuilder, selector: Value) -> Value:
    return builder.node(Op.WIDTH, as_selector(selector, "the argument of selector_width"))


def _has_focus(builder: GraphBuilder, selector: Value) -> Value:
    width = builder.node(Op.WIDTH, as_selector(selector, "the argument of has_focus"))
    return builder.node(Op.LT, 0, width)


def _indicator(builder: GraphBuilder, test: Value) -> Value:
    if not is_sop(test):
        raise RaspwireError(
            f"indicator takes an s-op, not {kind_of(test)}",
            "for a constant, write 1 if test else 0",
        )
    return builder.node(Op.IF, test, 1, 0)


def _elementwise(op: Op, builder: GraphBuilder, x: Value) -> Value:
    return builder.apply(op, as_operand(x, f"the argument of {op.name.lower()}"))


def _bitwise(op: Op, builder: GraphBuilder, x: Value, y: Value) -> Value:
    role = f"each argument of {op.name.lower()}"
    return builder.apply(op, as_operand(x, role), as_operand(y, role))


def _bit_not(builder: GraphBuilder, x: Value) -> Value:
    return builder.apply(Op.BIT_XOR, as_operand(x, "the argument of bit_not"), -1)


def _ord(builder: GraphBuilder, character: Value) -> Value:
    operand = as_operand(character, "the argument of ord")
    if not isinstance(operand, Node) and not (isinstance(operand, str) and len(operand) == 1):
        raise RaspwireError(
            f"ord takes one character, not {kind_of(operand)}",
            'write ord("a"); strings have no escapes, so a new line is 10 and a quote 34',
        )
    return builder.apply(Op.CALL, operand, attr=ord)


def _fixed(builder: GraphBuilder, x: Value, frac_bits: Value, bits: Value = None) -> Value:
    grid = Format(
        _bits(frac_bits, "frac_bits", 0), None if bits is None else _bits(bits, "bits", 1)
    )
    return builder.apply(Op.FIXED, as_operand(x, "the first argument of fixed"), attr=grid)


def _bits(value: Value, role: str, least: int) -> int:
    bits = as_int(value, role)
    remedy = f"choose {role} in {least}..{WORD_BITS}"
    if bits < least:
        raise RaspwireError(f"{role} cannot be {kind_of(bits)}", remedy)
    if bits > WORD_BITS:
        raise LimitError(f"{role} is over the limit of {WORD_BITS}", remedy)
    return bits


def _require(builder: GraphBuilder, test: Value, value: Value) -> Value:
    condition = as_operand(test, "the test of require")
    if not is_atom(condition):
        return builder.node(Op.REQUIRE, condition, as_operand(value, "the value of require"))
    if not condition:
        raise RaspwireError(
            "this requirement does not hold", "change the constants, or the --set, that it tests"
        )
    return value


def _range(builder: GraphBuilder, start: Value, stop: Value = None, step: Value = None) -> Value:
    bounds = [as_int(n, "each argument of range") for n in (start, stop, step) if n is not None]
    if step == 0:
        raise RaspwireError("the step of range is 0", "give a positive or a negative step")
    numbers = range(*bounds)
    bytes_each = 40 + max(bound.bit_length() for bound in bounds) // 7
    builder.budget.allocate_list(len(numbers[: limits.LIST_ITEMS + 1]), bytes_each)
    return list(numbers)


def _zip(builder: GraphBuilder, first: Value, *others: Value) -> Value:
    lists = [as_list(value, "each argument of zip") for value in (first, *others)]
    for other in lists:
        if len(other) != len(lists[0]):
            raise RaspwireError(
                f"cannot zip {kind_of(first)} with {kind_of(other)}", "give lists of one length"
            )
    builder.budget.allocate_list(len(lists[0]), 128 + 8 * len(lists))
    return [list(row) for row in zip(*lists, strict=True)]


def _len(builder: GraphBuilder, items: Value) -> Value:
    return len(as_list(items, "the argument of len"))


def _natives(**functions: Callable[..., Any]) -> dict[str, Native]:
    return {
        name: Native(name, function, _without_builder(inspect.signature(function)))
        for name, function in functions.items()
    }


def _without_builder(signature: inspect.Signature) -> inspect.Signature:
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def call_native(builder: GraphBuilder, native: Native, arguments: list[Value]) -> Value | Calling:
    try:
        native.signature.bind(*arguments)
    except TypeError:
        raise wrong_arguments(native.name, _usage(native.signature), len(arguments)) from None
    builder.budget.spend(3)
    return native.function(builder, *arguments)


def wrong_arguments(name: str, parameters: str, given: int) -> RaspwireError:
    return RaspwireError(
        f"{name} cannot take {given} argument{'' if given == 1 else 's'}",
        f"call it as {name}({parameters})",
    )


def _usage(signature: inspect.Signature) -> str:
    return ", ".join(
        "..." if p.kind is p.VAR_POSITIONAL else p.name if p.default is p.empty else f"[{p.name}]"
        for p in signature.parameters.values()
    )


FORMS = _natives(
    aggregate=_aggregate,
    indicator=_indicator,
    round=partial(_elementwise, Op.ROUND),
    range=_range,
    zip=_zip,
    len=_len,
)
LIBRARY = _natives(selector_width=_selector_width, has_focus=_has_focus)
EXTENSIONS = _natives(
    aggregate_sum=partial(_aggregate_by, Reduction.SUM),
    aggregate_max=partial(_aggregate_by, Reduction.MAX),
    aggregate_min=partial(_aggregate_by, Reduction.MIN),
    aggregate_leftmost=partial(_aggregate_by, Reduction.LEFTMOST),
    aggregate_rightmost=partial(_aggregate_by, Reduction.RIGHTMOST),
    aggregate_argmax=_aggregate_argmax,
    floor=partial(_elementwise, Op.FLOOR),
    exp=partial(_elementwise, Op.EXP),
    fixed=_fixed,
    require=_require,
    softmax_attention=softmax_attention,
    bit_and=partial(_bitwise, Op.BIT_AND),
    bit_or=partial(_bitwise, Op.BIT_OR),
    bit_xor=partial(_bitwise, Op.BIT_XOR),
    bit_not=_bit_not,
    shift_left=partial(_bitwise, Op.SHIFT_LEFT),
    shift_right=partial(_bitwise, Op.SHIFT_RIGHT),
    ord=_ord,
    scan=scan,
)
