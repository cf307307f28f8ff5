"""Lowers the operations of one position, or of one pair, to forms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

from raspwire.compiler.graph.nodes import Coefficients, Format, Op
from raspwire.compiler.ir.terms import Term, TermOp
from raspwire.compiler.lower.tensors.forms import (
    ONE,
    Forms,
    Inexpressible,
    LinearForm,
    arithmetic_kind,
    common_unit,
    negation,
)
from raspwire.compiler.lower.tensors.tables import Tabulated, Tabulator

_ROUNDINGS = Op.FIXED, Op.ROUND, Op.FLOOR
_HIGHEST_POWER = 4


@dataclass(frozen=True, eq=False)
class Division:
    """By a positive number. Only a rounding can take it."""

    top: LinearForm
    bottom: LinearForm


Held: TypeAlias = LinearForm | Tabulated | Division


class FormOperations:
    def __init__(self, forms: Forms) -> None:
        self._forms, self._tables = forms, Tabulator(forms)
        self._wholes: dict[LinearForm, tuple[Term, Fraction]] = {}

    def form(self, x: Held) -> LinearForm:
        if isinstance(x, Division):
            raise Inexpressible
        return self._tables.form(x) if isinstance(x, Tabulated) else x

    def apply(self, op: Op, attr: Any, operands: Sequence[Held]) -> Held:
        first = operands[0]
        if op in _ROUNDINGS and not isinstance(first, Tabulated):
            return self._rounded(op, attr, first)
        if op is Op.LOOKUP and isinstance(first, LinearForm) and isinstance(attr, tuple):
            operands = [self._index(first, -len(attr), len(attr) - 1)]
        varying = [x for x in operands if not isinstance(x, LinearForm) or x.parts]
        only_a_table_can = op in (Op.LOOKUP, Op.CALL, Op.EXP)
        if len(varying) == 1 and (only_a_table_can or isinstance(varying[0], Tabulated)):
            table = self._tables.applied(op, attr, list(map(self._argument, operands)))
            return self._tables.form(table) if op in (Op.LOOKUP, *_ROUNDINGS) else table
        return self._arithmetic(op, attr, list(map(self.form, operands)))

    def _argument(self, x: Held) -> Tabulated | int | Fraction:
        if isinstance(x, Tabulated):
            return x
        x = self.form(x)
        if x.parts or x.kind is None:
            return self._tables.of(x)
        number: int | Fraction = x.kind(x.constant)
        return number

    def _index(self, x: LinearForm, low: int, high: int) -> LinearForm:
        f = self._forms
        if x.kind not in (int, bool):
            raise Inexpressible
        least, most = f.bounds(x)
        if low <= least and most <= high:
            return x
        return LinearForm.of(f.fits(f.in_units(x, ONE), (low, high)), ONE, int)

    def _arithmetic(self, op: Op, attr: Any, operands: list[LinearForm]) -> Held:
        f, x, y = self._forms, operands[0], operands[-1]
        is_by_a_constant = not y.parts and y.constant > 0
        match op:
            case Op.ADD | Op.SUB:
                return x.plus(y, 1 if op is Op.ADD else -1)
            case Op.MUL:
                return f.times(x, y)
            case Op.DIV:
                return self._divided(x, y)
            case Op.MOD if is_by_a_constant:
                unit = f.unit_of(x, y)
                rest = f.rem(f.in_units(x, unit), int(y.constant / unit))
                return LinearForm.of(rest, unit, arithmetic_kind(x, y))
            case Op.POW if is_by_a_constant and y.kind is int and y.constant <= _HIGHEST_POWER:
                return reduce(f.times, [x] * int(y.constant), LinearForm.number(1))
            case Op.EQ:
                return f.is_zero(x.plus(y, -1))
            case Op.LT | Op.LE:
                return f.is_negative(x.plus(y, -1), or_zero=op is Op.LE)
            case Op.TO_FLOAT:
                return replace(x, kind=Fraction)
            case Op.TO_BOOL:
                return f.truth(x)
            case Op.NOT:
                return negation(f.truth(x))
            case Op.AND:
                return reduce(f.both, operands, LinearForm.number(True))
            case Op.OR:
                opposites = (negation(f.truth(test)) for test in operands)
                return negation(reduce(f.both, opposites, LinearForm.number(True)))
            case Op.IF:
                return f.choose(*operands)
            case Op.REQUIRE:
                return f.required(x, y)
            case Op.PICK:
                return self._picked(x, operands[1:])
            case Op.DOT:
                return self._dot(attr, operands)
            case Op.ARGMAX:
                return self._argmax(operands)
        raise Inexpressible

    def _divided(self, top: LinearForm, bottom: LinearForm) -> Held:
        f = self._forms
        if not bottom.parts and bottom.constant:
            return top.scaled(1 / bottom.constant, Fraction)
        low, high = f.bounds(bottom)
        if low < 0 or high <= 0:
            raise Inexpressible
        if low == 0:
            bottom = LinearForm.of(*f.whole(bottom), bottom.kind)
            bottom = f.required(f.is_negative(bottom.scaled(-ONE, int)), bottom)
        return Division(top, bottom)

    def _rounded(self, op: Op, attr: Any, x: LinearForm | Division) -> LinearForm:
        f = self._forms
        grid: Format = attr or Format(0, None, "floor" if op is Op.FLOOR else "half_even")
        steps = Fraction(2) ** grid.frac_bits
        if isinstance(x, Division):
            top = x.top.scaled(steps, Fraction)
            if grid.rounding == "half_even":
                raise Inexpressible
            half = x.bottom.scaled(ONE / 2 if grid.rounding == "half_up" else 0 * ONE, Fraction)
            term = f.quotient(top.plus(half), x.bottom)
        else:
            term = self._integer(x.scaled(steps, Fraction), grid.rounding)
        if grid.bits is not None:
            bounds = -1 << grid.bits - 1, (1 << grid.bits - 1) - 1
            if term.op is not TermOp.FITS or term.attr != bounds:
                term = f.fits(term, bounds)
        return LinearForm.of(term, 1 / steps, Fraction if op is Op.FIXED else int)

    def _integer(self, x: LinearForm, rounding: str) -> Term:
        f = self._forms
        term, unit = f.whole(x)
        if unit == 1 and term.op in (TermOp.FITS, TermOp.INPUT):
            return term
        if rounding == "floor":
            return f.floored(x)
        nearest = f.nearest(x)
        if rounding == "half_up":
            return nearest
        # A half that went up to an odd number comes down again.
        whole = LinearForm.of(nearest, ONE, int)
        was_half = f.is_zero(whole.plus(x, -1).plus(LinearForm.number(ONE / 2), -1))
        is_odd = LinearForm.of(f.rem(nearest, 2), ONE, bool)
        return f.in_units(whole.plus(f.both(was_half, is_odd), -1), ONE)

    def _picked(self, index: LinearForm, options: list[LinearForm]) -> LinearForm:
        """Only a column of a parameter, whose places are evenly spaced."""
        f = self._forms
        if any(len(option.parts) != 1 or option.constant for option in options):
            raise Inexpressible
        terms, units = zip(*(next(iter(option.parts.items())) for option in options), strict=True)
        if any(t.op is not TermOp.PARAMETER or t.args[0].op is not TermOp.CONST for t in terms):
            raise Inexpressible
        places = [term.args[0].low for term in terms]
        stride = (places[-1] - places[0]) // max(1, len(places) - 1)
        is_even = places == [places[0] + stride * at for at in range(len(places))]
        sorts = {(t.low, t.high, unit, x.kind) for t, unit, x in zip(terms, units, options)}  # noqa: B905
        if not is_even or len(sorts) > 1:
            raise Inexpressible
        offset = self._index(index, 0, len(options) - 1).scaled(Fraction(stride), int)
        place = f.add(f.in_units(offset, ONE), f.const(places[0]))
        word = f.make(TermOp.PARAMETER, place, within=(terms[0].low, terms[0].high))
        return LinearForm.of(word, units[0], options[0].kind)

    def _whole(self, x: LinearForm) -> tuple[Term, Fraction]:
        """Each row of a matrix asks for the same."""
        if x not in self._wholes:
            self._wholes[x] = self._forms.whole(x)
        return self._wholes[x]

    def _dot(self, row: Coefficients, operands: list[LinearForm]) -> LinearForm:
        kind = arithmetic_kind(*operands) if row.is_whole else Fraction
        is_a_plain_sum = len(set(map(abs, row.numerators))) == 1 and len(operands) <= 2
        if is_a_plain_sum or any(not x.parts or x.is_pair for x in operands):
            terms = (x.scaled(Fraction(w), kind) for x, w in zip(operands, row.atoms, strict=True))
            return replace(reduce(LinearForm.plus, terms), kind=kind)
        wholes, units = zip(*map(self._whole, operands), strict=True)
        unit, weights = units[0], row.numerators
        if units.count(unit) < len(units):
            unit = common_unit(set(units))
            weights = tuple(w * int(own / unit) for w, own in zip(weights, units, strict=True))
        return LinearForm.of(self._forms.dot(wholes, weights), unit / row.denominator, kind)

    def _argmax(self, scores: list[LinearForm]) -> LinearForm:
        """The place rides below the score, so that one maximum finds both."""
        f, last = self._forms, len(scores) - 1
        if any(score.is_pair for score in scores):
            raise Inexpressible
        places = 1 << last.bit_length()
        unit = f.unit_of(*scores) / places
        packed = [f.add(f.in_units(x, unit), f.const(last - at)) for at, x in enumerate(scores)]
        within = max(term.low for term in packed), max(term.high for term in packed)
        earliness = f.rem(f.make(TermOp.MAX, *packed, within=within), places)
        earliness = f.make(TermOp.ASSUME, earliness, within=(0, last))
        return LinearForm({earliness: -ONE}, Fraction(last), int)
