"""Exact numbers as linear forms of terms. A form becomes a term only when something else than a
sum needs it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, floor, gcd, lcm
from typing import TypeAlias

from raspwire.compiler.ir.terms import Term, TermOp, Terms

Range: TypeAlias = tuple[int, int]
Facts: TypeAlias = Mapping[Term, Range]

_LONGEST_ADDITION = 4
"""A longer sum is a reduction, or a row of a matrix."""
_WIDEST_WEIGHT = 62
_WIDEST_TERM = 200
ONE = Fraction(1)


class Inexpressible(Exception):
    """No terms compute this."""


@dataclass(frozen=True, eq=False)
class LinearForm:
    parts: Mapping[Term, Fraction]
    constant: Fraction
    kind: type | None
    """bool, int or Fraction; None where that depends on the data."""
    if_set: Facts = field(default_factory=dict)
    if_clear: Facts = field(default_factory=dict)
    """What a test proves of other terms."""

    @staticmethod
    def of(term: Term, unit: Fraction, kind: type | None) -> "LinearForm":
        return LinearForm({term: unit}, Fraction(0), kind)

    @staticmethod
    def number(value: int | Fraction) -> "LinearForm":
        return LinearForm({}, Fraction(value), type(value))

    @property
    def is_pair(self) -> bool:
        return any(term.is_pair for term in self.parts)

    def scaled(self, factor: Fraction, kind: type | None) -> "LinearForm":
        parts = {term: unit * factor for term, unit in self.parts.items()} if factor else {}
        return LinearForm(parts, self.constant * factor, kind)

    def plus(self, other: "LinearForm", sign: int = 1) -> "LinearForm":
        parts = dict(self.parts)
        for term, unit in other.parts.items():
            parts[term] = parts.get(term, 0) + sign * unit
            if not parts[term]:
                del parts[term]
        return LinearForm(
            parts, self.constant + sign * other.constant, arithmetic_kind(self, other)
        )


def arithmetic_kind(*operands: LinearForm) -> type | None:
    kinds = {operand.kind for operand in operands}
    return Fraction if Fraction in kinds else None if None in kinds else int


def common_unit(numbers: Iterable[Fraction]) -> Fraction:
    """The largest number of which all are multiples, but for an odd factor: to take that out of
    some channels would give them a multiplier that the others lack."""
    listed = [number for number in numbers if number] or [ONE]
    top, bottom = gcd(*(x.numerator for x in listed)), lcm(*(x.denominator for x in listed))
    return Fraction(top & -top, bottom)


def extent(weighted: Iterable[tuple[Term, int]]) -> Range:
    low = high = 0
    for term, weight in weighted:
        low += weight * (term.low if weight > 0 else term.high)
        high += weight * (term.high if weight > 0 else term.low)
    return low, high


def product_range(x: Term, y: Term) -> Range:
    corners = [p * q for p in (x.low, x.high) for q in (y.low, y.high)]
    return max(0, min(corners)) if x is y else min(corners), max(corners)


def clipped(own: Range, bounds: Range) -> Range:
    """One value, if they do not meet."""
    return min(max(own[0], bounds[0]), bounds[1]), max(min(own[1], bounds[1]), bounds[0])


class Forms(Terms):
    def __init__(self) -> None:
        super().__init__()
        self.is_causal = False
        """Of the pairs that are being lowered."""
        self.may_fail = True
        """Not among pairs, where a failure counts only if its pair is selected."""

    def core(self, x: LinearForm) -> tuple[Term, Fraction]:
        """A term and its factor, which make up all of `x` but the constant."""
        parts = self._with_scores(x.parts)
        if len(parts) <= 1:
            return next(iter(parts.items()), (self.const(0), ONE))
        first = next(iter(parts.values()))
        if len(parts) > _LONGEST_ADDITION and not any(term.is_pair for term in parts):
            if any(unit != first for unit in parts.values()):
                unit = common_unit(parts.values())
                return self.dot(list(parts), [int(part / unit) for part in parts.values()]), unit
            return self.make(TermOp.SUM, *parts, within=extent((t, 1) for t in parts)), first
        unit = common_unit(parts.values()) * (1 if first > 0 else -1)
        return self.add(*(self.scale(term, part / unit) for term, part in parts.items())), unit

    def whole(self, x: LinearForm) -> tuple[Term, Fraction]:
        """A term and its factor, which make up all of `x`."""
        if not x.parts:
            return self.const(x.constant.numerator), Fraction(1, x.constant.denominator)
        term, factor = self.core(x)
        if not x.constant:
            return term, factor
        unit = common_unit([factor, x.constant])
        return self.add(self.scale(term, factor / unit), self.const(int(x.constant / unit))), unit

    def unit_of(self, *forms: LinearForm) -> Fraction:
        """One in which each is whole."""
        factors = [self.core(x)[1] for x in forms if x.parts]
        return common_unit([*factors, *(x.constant for x in forms)])

    def in_units(self, x: LinearForm, unit: Fraction) -> Term:
        if not x.parts:
            return self.const(int(x.constant / unit))
        term, factor = self.core(x)
        term = self.scale(term, factor / unit)
        return self.add(term, self.const(int(x.constant / unit))) if x.constant else term

    def bounds(self, x: LinearForm, facts: Facts | None = None) -> tuple[Fraction, Fraction]:
        term, factor = self.core(x)
        own = term.low, term.high
        low, high = sorted(end * factor for end in clipped(own, (facts or {}).get(term, own)))
        return low + x.constant, high + x.constant

    def add(self, *terms: Term) -> Term:
        return self.make(TermOp.ADD, *terms, within=extent((term, 1) for term in terms))

    def scale(self, term: Term, factor: Fraction) -> Term:
        top, bottom = factor.numerator, factor.denominator
        low, high = sorted((term.low * top // bottom, term.high * top // bottom))
        if max(-low, high, abs(top), bottom).bit_length() > _WIDEST_TERM:
            raise Inexpressible
        return self.make(TermOp.SCALE, term, attr=factor, within=(low, high))

    def dot(self, terms: Sequence[Term], weights: Sequence[int]) -> Term:
        if max(map(abs, weights)).bit_length() > _WIDEST_WEIGHT:
            raise Inexpressible
        within = extent(zip(terms, weights, strict=True))
        return self.make(TermOp.DOT, *terms, attr=tuple(weights), within=within)

    def mul(self, x: Term, y: Term) -> Term:
        low, high = product_range(x, y)
        if max(-low, high).bit_length() > _WIDEST_TERM:
            raise Inexpressible
        return self.make(TermOp.MUL, x, y, within=(low, high))

    def mux(self, test: Term, x: Term, y: Term) -> Term:
        return self.make(TermOp.MUX, test, x, y, within=(min(x.low, y.low), max(x.high, y.high)))

    def rem(self, term: Term, modulus: int) -> Term:
        return self.make(TermOp.REM, term, attr=modulus, within=(0, modulus - 1))

    def fits(self, term: Term, bounds: Range) -> Term:
        own = term.low, term.high
        if self.may_fail:
            return self.make(TermOp.FITS, term, attr=bounds, within=clipped(own, bounds))
        if not bounds[0] <= term.low <= term.high <= bounds[1]:
            raise Inexpressible
        return term

    def times(self, x: LinearForm, y: LinearForm) -> LinearForm:
        kind = arithmetic_kind(x, y)
        for one, other in ((x, y), (y, x)):
            if not one.parts:
                return other.scaled(one.constant, kind)
        if _lone_key(x):
            x, y = y, x
        left, unit = self.whole(x)
        right, factor = next(iter(y.parts.items())) if _lone_key(y) else self.whole(y)
        return LinearForm.of(self.mul(left, right), unit * factor, kind)

    def _with_scores(self, parts: Mapping[Term, Fraction]) -> Mapping[Term, Fraction]:
        """All that is linear in the keys, as one SCORE."""
        if not any(term.op is TermOp.KEY or is_keyed_product(term) for term in parts):
            return parts
        rest: dict[Term, Fraction] = {}
        pairs: list[tuple[Term, Term, Fraction]] = []
        for term, unit in parts.items():
            if term.op is TermOp.KEY:
                pairs.append((self.const(1), term.args[0], unit))
            elif not is_keyed_product(term):
                rest[term] = unit
            elif term.args[0].is_pair:
                value = self._score([self.const(1)], term.args[1].args)
                rest[self.mul(term.args[0], value)] = unit
            else:
                pairs.append((term.args[0], term.args[1].args[0], unit))
        if pairs:
            units = {unit for _, _, unit in pairs}
            common = pairs[0][2] if len(units) == 1 else common_unit(units)
            queries = [q if len(units) == 1 else self.scale(q, u / common) for q, _, u in pairs]
            score = self._score(queries, [key for _, key, _ in pairs])
            rest[score] = rest.get(score, 0) + common
        return rest

    def _score(self, queries: Sequence[Term], keys: Sequence[Term]) -> Term:
        lows, highs = zip(*map(product_range, queries, map(self.key, keys)), strict=True)
        within = sum(lows), sum(highs)
        return self.make(TermOp.SCORE, *queries, *keys, attr=self.is_causal, within=within)

    def key(self, term: Term) -> Term:
        return self.make(TermOp.KEY, term, within=(term.low, term.high))

    def floored(self, x: LinearForm) -> Term:
        return self.scale(*self.whole(x))

    def nearest(self, x: LinearForm) -> Term:
        """Halves go up. Spelled so that channels differ in one shift alone."""
        term, unit = self.whole(x)
        return self.scale(self.add(self.scale(term, 2 * unit), self.const(1)), ONE / 2)

    def quotient(self, top: LinearForm, bottom: LinearForm) -> Term:
        """`bottom` is positive."""
        unit = self.unit_of(top, bottom)
        x, y = self.in_units(top, unit), self.in_units(bottom, unit)
        if y.low < 1:
            raise Inexpressible
        corners = [p // q for p in (x.low, x.high) for q in (y.low, y.high)]
        return self.make(TermOp.QUOTIENT, x, y, within=(min(corners), max(corners)))

    def is_negative(self, x: LinearForm, or_zero: bool = False) -> LinearForm:
        if not x.parts:
            return LinearForm.number(x.constant <= 0 if or_zero else x.constant < 0)
        term, factor = self.core(x)
        if factor < 0:
            return negation(self.is_negative(x.scaled(-ONE, int), not or_zero))
        edge = -x.constant / factor
        bound = floor(edge) + 1 if or_zero else ceil(edge)
        test = self.make(TermOp.BELOW, term, attr=bound, within=(0, 1))
        facts = {term: (term.low, bound - 1)}, {term: (bound, term.high)}
        return LinearForm({test: ONE}, Fraction(0), bool, *facts)

    def is_zero(self, x: LinearForm) -> LinearForm:
        term, factor = self.core(x)
        root = -x.constant / factor
        if not x.parts or root.denominator > 1:
            return LinearForm.number(not x.parts and not x.constant)
        test = self.make(TermOp.EQUALS, term, attr=root.numerator, within=(0, 1))
        return LinearForm.of(test, ONE, bool)

    def truth(self, x: LinearForm) -> LinearForm:
        return x if x.kind is bool else negation(self.is_zero(x))

    def bit(self, x: LinearForm) -> Term:
        return self.in_units(self.truth(x), ONE)

    def both(self, x: LinearForm, y: LinearForm) -> LinearForm:
        x, y = self.truth(x), self.truth(y)
        for one, other in ((x, y), (y, x)):
            if not one.parts:
                return other if one.constant else one
        facts = dict(x.if_set)
        for term, bounds in y.if_set.items():
            facts[term] = clipped(facts.get(term, bounds), bounds)
        test = self.mux(self.bit(x), self.bit(y), self.const(0))
        return LinearForm({test: ONE}, Fraction(0), bool, facts)

    def choose(self, test: LinearForm, x: LinearForm, y: LinearForm) -> LinearForm:
        test = self.truth(test)
        if not test.parts:
            return x if test.constant else y
        unit = self.unit_of(x, y)
        lows, highs = zip(self.bounds(x, test.if_set), self.bounds(y, test.if_clear), strict=True)
        options = self.in_units(x, unit), self.in_units(y, unit)
        within = int(min(lows) / unit), int(max(highs) / unit)
        chosen = self.make(TermOp.MUX, self.bit(test), *options, within=within)
        return LinearForm.of(chosen, unit, x.kind if x.kind is y.kind else None)

    def required(self, test: LinearForm, x: LinearForm) -> LinearForm:
        test = self.truth(test)
        if self.bounds(test)[0] == 1:
            return x
        if not self.may_fail:
            raise Inexpressible
        term, factor = self.core(x)
        own = term.low, term.high
        within = clipped(own, test.if_set.get(term, own))
        checked = self.make(TermOp.REQUIRE, self.bit(test), term, within=within)
        return LinearForm({checked: factor}, x.constant, x.kind)


def negation(test: LinearForm) -> LinearForm:
    parts = {term: -unit for term, unit in test.parts.items()}
    return LinearForm(parts, 1 - test.constant, bool, test.if_clear, test.if_set)


def is_keyed_product(term: Term) -> bool:
    return term.op is TermOp.MUL and term.args[1].op is TermOp.KEY


def _lone_key(x: LinearForm) -> bool:
    return len(x.parts) == 1 and not x.constant and next(iter(x.parts)).op is TermOp.KEY
