"""Lowers a call of a Python function by tracing it, unless a table is safer or smaller."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import Atom, from_python, to_python
from raspwire.compiler.ir.algebra import form
from raspwire.compiler.ir.builder import Builder, conjuncts
from raspwire.compiler.ir.semantics import compute, span
from raspwire.compiler.ir.words import ELEMENTWISE, Values, Word, WordOp
from raspwire.compiler.lower import coded, kinds, numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.tracing import floats, samples
from raspwire.compiler.lower.tracing.bytecode import BytecodeRunner, is_readable
from raspwire.compiler.lower.tracing.operators import Operators, is_symbolic, natively
from raspwire.compiler.lower.tracing.paths import Returned, explore, joined
from raspwire.compiler.lower.tracing.terms import TracedTerm, Tracer, Unsure
from raspwire.compiler.lower.values import Coded, Number, Value, words_of
from raspwire.compiler.traversal import post_order

_SMALL_TABLE = 64
"""No logic is much cheaper than a table of this many entries."""
_NUMBERED_RESULTS = 256
"""Up to here, a table numbers its tuples, None and fractions within one byte of a port."""
_ENTRIES_PER_LUT = 16

Failures = dict[str, Word]
"""Where the function raises, by the name of the exception."""


def lower_call(
    ctx: Context, function: Callable[..., object], operands: Sequence[Value]
) -> Value | None:
    """None to keep the table."""
    inputs = {word for x in operands for word in words_of(x) if not word.is_const}
    # Kernels read the form of a selector, so there only the logic will do.
    may_be_table = not any(word.is_pair for word in inputs)
    entries = _entries(ctx.b, inputs)
    if not inputs or (may_be_table and (entries <= _SMALL_TABLE or _composes(operands))):
        return None
    if (traced := trace(ctx, function, operands)) is None:
        return None
    value, failures = traced
    sources = {term for word in inputs for term in form(word)[0]}
    is_whole = isinstance(value, Number) and value.is_whole
    if may_be_table and not is_whole and entries <= _NUMBERED_RESULTS:
        return None
    if may_be_table and entries <= limits.TABLE_ENTRIES:
        outputs = [word for word in (*words_of(value), *failures.values()) if not word.is_const]
        table = entries * sum(word.width for word in outputs) / _ENTRIES_PER_LUT
        if table < sum(map(_luts, _cone(outputs, sources.__contains__))):
            return None
    for name, where in failures.items():
        ctx.fail(where, f"the function raises {name}")
    if isinstance(value, Number) and value.is_bool is ctx.b.true:
        tests = conjuncts(kinds.truth(ctx.b, value))
        return numbers.boolean(ctx.b, ctx.b.all(_as_range(ctx.b, bit, sources) for bit in tests))
    return value


def trace(
    ctx: Context, function: Callable[..., object], operands: Sequence[Value]
) -> tuple[Value, Failures] | None:
    """None where the meaning is not sure."""
    if not is_readable():
        return None
    tracer = Tracer(ctx)
    runner = BytecodeRunner(Operators(tracer))
    arguments = [TracedTerm(x, lambda: None) for x in operands]

    def run() -> Returned:
        result = runner.call(function, [tracer.opened(x) for x in arguments], {})
        # As a last fork, a bool joins the tests before it.
        is_bool = isinstance(result, TracedTerm) and _holds_bools(result.value)
        return _returned(tracer, tracer.decide(result) if is_bool else result)

    try:
        paths = explore(tracer, run)
        value = joined(ctx, {path: path.result for path in paths})
        if value is None or not samples.agrees(function, arguments, paths):
            return None
        failures = {}
        for name in dict.fromkeys(path.exception for path in paths if path.exception):
            where = joined(ctx, {path: tracer.of(path.exception == name) for path in paths})
            assert where is not None
            failures[name] = kinds.truth(ctx.b, where)
    except (Unsure, LimitError, RecursionError):
        return None
    return value, failures


def _holds_bools(x: Value) -> bool:
    if isinstance(x, Coded):
        return all(isinstance(atom, bool) for atom in x.atoms)
    return isinstance(x, Number) and x.is_bool.low == 1


def _returned(tracer: Tracer, x: Any) -> Returned:
    if not is_symbolic(x):
        atom = natively(from_python, x)
        if not isinstance(atom, tuple) or not atom:
            return tracer.of(atom)
        x = atom
    if isinstance(x, tuple | list):
        return tuple(_returned(tracer, part) for part in x)
    if not isinstance(x, TracedTerm):
        raise Unsure
    if isinstance(x.value, Number) and floats.is_recovered(x.value):
        return x
    return tracer.table("returned", _through_a_float, x)


def _through_a_float(atom: Atom) -> Atom:
    return from_python(to_python(atom))


def _composes(operands: Sequence[Value]) -> bool:
    """A function of one table is just another table."""
    tables = [x for x in operands if isinstance(x, Coded)]
    return len(tables) == len(operands) and coded.entries(tables) in (x.codes.size for x in tables)


def _entries(b: Builder, inputs: set[Word]) -> int:
    """About how large the table would be."""
    cores = {min(word.source, b.affine(word)[1], key=lambda core: core.size) for word in inputs}
    return prod(core.size for core in cores)


def _cone(roots: Sequence[Word], is_source: Callable[[Word], bool]) -> list[Word]:
    """The elementwise words between some sources and `roots`."""

    def is_inside(word: Word) -> bool:
        return word.op in ELEMENTWISE and not word.is_const and not is_source(word)

    return [*filter(is_inside, post_order(roots, lambda w: w.args if is_inside(w) else ()))]


def _luts(word: Word) -> float:
    """Roughly."""
    first, last = word.args[0], word.args[-1]
    match word.op:
        case WordOp.TABLE:
            return first.size * word.width / _ENTRIES_PER_LUT
        case WordOp.MUL:
            return first.width * last.width
        case WordOp.DIV | WordOp.REM:
            is_wiring = last.is_const and last.low.bit_count() == 1
            return 0 if is_wiring else 2 * first.width * last.width
        case WordOp.NARROW:
            return 0
    return max(word.width, first.width) * max(len(word.args) - 1, 1) / 2


def _as_range(b: Builder, bit: Word, sources: set[Word]) -> Word:
    """A test of one sum, such as `abs(k - q) < 3`, as the range of that sum for which it holds."""

    def is_sum(word: Word) -> bool:
        return sources.issuperset(form(word)[0])

    cone = _cone([bit], is_sum)
    leaves = {arg for word in cone for arg in word.args}.difference(cone)
    cores = {b.affine(leaf)[1] for leaf in leaves if not leaf.is_const}
    if len(cone) < 2 or len(cores) != 1 or (core := cores.pop()).size > limits.TABLE_ENTRIES:
        return bit
    values: dict[Word, Values] = {}
    for word in (*leaves, *cone):
        if word in leaves:
            factor, _, offset = b.affine(word)
            found = factor * span(core) + offset
        else:
            found = compute(word.op, word.args, word.attr, [values[arg] for arg in word.args])
        values[word] = found.clip(word.low, word.high)
    places = np.flatnonzero(values[bit])
    if len(places) == 0 or len(places) != places[-1] - places[0] + 1:
        return bit
    return b.between(core, core.low + int(places[0]), core.low + int(places[-1]))
