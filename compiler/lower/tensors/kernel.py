"""Gathers nodes into one TENSORS kernel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from raspwire.compiler.graph.nodes import Node, Op, Parameter, Reduction
from raspwire.compiler.graph.tensors import compares_indices, selects_no_later_key
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.terms import Tensors, Term, TermOp, ring_places
from raspwire.compiler.ir.words import Word, WordOp
from raspwire.compiler.lower import coded, kinds, numbers
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.tensors.forms import (
    ONE,
    Forms,
    Inexpressible,
    LinearForm,
    arithmetic_kind,
    is_keyed_product,
    product_range,
)
from raspwire.compiler.lower.tensors.operations import FormOperations, Held
from raspwire.compiler.lower.values import Coded, Number, Value
from raspwire.compiler.traversal import post_order

_WIDEST_TABLE_UNIT = 64


class TensorKernel:
    """`outside` gives the value of a node that has been lowered to words."""

    def __init__(
        self, ctx: Context, outside: Callable[[Node], Value], load_starts: Mapping[Parameter, int]
    ) -> None:
        self._ctx, self._outside, self._load_starts = ctx, outside, load_starts
        self._forms = f = Forms()
        self._operations = FormOperations(f)
        self._max_len = ctx.b.problem.max_len
        self.held: dict[Node, Held] = {}
        """The nodes that it computes."""
        self._given: dict[Node, LinearForm] = {}
        self._pairs: dict[tuple[Node, bool], Held] = {}
        self._words: dict[Term, Word] = {}
        self._index = self._input(ctx.b.index)
        self._start = f.make(TermOp.START, within=(0, ring_places(self._max_len) - 1))

    def takes(self, node: Node) -> bool:
        """Adds it, if terms can compute it from nodes that are here or outside."""
        f = self._forms
        f.rank, f.origin, f.may_fail = node.serial, self._ctx.b.origin, True
        try:
            if node.op in (Op.WIDTH, Op.AGGREGATE):
                self.held[node] = self._aggregated(node)
            elif node.args:
                operands = list(map(self._operand, node.args))
                self.held[node] = self._operations.apply(node.op, node.attr, operands)
        except Inexpressible:
            return False
        return node in self.held

    def can_give(self, node: Node, with_its_type: bool) -> bool:
        held = self.held[node]
        return isinstance(held, LinearForm) and (held.kind is not None or not with_its_type)

    def close(self, wanted: Sequence[Node]) -> dict[Node, Number]:
        """The values of nodes that it `can_give`."""
        b, f = self._ctx.b, self._forms
        forms = {node: self._operations.form(self.held[node]) for node in wanted}
        cores = {node: f.core(form) for node, form in forms.items()}
        words = {term: b.const(term.low) for term, _ in cores.values() if term.low == term.high}
        words |= self._words
        results = list(dict.fromkeys(term for term, _ in cores.values() if term not in words))
        if results or f.fallible:
            words |= self._channels(results)
        return {
            node: self._number(words[t], unit, forms[node]) for node, (t, unit) in cores.items()
        }

    def stand_ins(self) -> Iterator[tuple[Node, Number]]:
        """For reports: a number with the range of each node that it holds as one."""
        pairs = ((node, held) for (node, _), held in self._pairs.items())
        for node, held in (*self.held.items(), *pairs):
            if isinstance(held, LinearForm):
                with suppress(Inexpressible):
                    term, unit = self._forms.core(held)
                    word = self._ctx.b.make(WordOp.INPUT, attr=term, within=(term.low, term.high))
                    yield node, self._number(word, unit, held)

    def _channels(self, results: list[Term]) -> dict[Term, Word]:
        b, f = self._ctx.b, self._forms
        valid = f.make(TermOp.VALID, within=(0, 1))
        roots = [self._index, valid, self._start, *results, *f.fallible]
        terms = post_order(roots, lambda term: term.args)
        waits: dict[Term, int] = {}
        for term in terms:
            is_ahead = term.op in (TermOp.SCORE, TermOp.MIX) and not term.attr
            earlier = max(map(waits.__getitem__, term.args), default=0)
            waits[term] = earlier + is_ahead
        inputs = [term for term in terms if term.op is TermOp.INPUT]
        for place, term in enumerate(inputs):
            term.attr = place
        ends = self._index, valid, self._start
        tensors = Tensors(tuple(terms), tuple(results), *ends, self._max_len, max(waits.values()))
        operands = map(self._words.__getitem__, inputs)
        kernel = b.make(WordOp.TENSORS, *operands, attr=tensors, within=(0, 1))
        if f.fallible:
            b.origin = f.fallible[0].origin
            self._ctx.fail(kernel, "a value of a tensor does not fit its word or its requirement")
        return {
            term: b.make(WordOp.CHANNEL, kernel, attr=place, within=(term.low, term.high))
            for place, term in enumerate(results)
        }

    def _number(self, word: Word, unit: Fraction, form: LinearForm) -> Number:
        b, below = self._ctx.b, unit.denominator * form.constant.denominator
        top = b.linear([(word, int(unit * below))], int(form.constant * below))
        # Nothing asks for a type that the data decides, but an int could hold no fraction.
        is_float = form.kind is Fraction or (form.kind is None and below > 1)
        number = numbers.ratio(b, top, below, (), b.const(int(is_float)))
        return replace(number, is_bool=b.const(int(form.kind is bool)))

    def _input(self, word: Word) -> Term:
        term = self._forms.make(TermOp.INPUT, attr=word, within=(word.low, word.high))
        self._words[term] = word
        return term

    def _operand(self, node: Node) -> Held:
        if node in self.held:
            return self.held[node]
        if node not in self._given:
            self._given[node] = self._from_outside(node)
        return self._given[node]

    def _from_outside(self, node: Node) -> LinearForm:
        b, f = self._ctx.b, self._forms
        if node.op is Op.CONST and isinstance(node.attr, int | Fraction):
            return LinearForm.number(node.attr)
        if node.op is Op.PARAMETER:
            parameter, offset = node.attr
            place = f.const(self._load_starts[parameter] + offset)
            word = f.make(TermOp.PARAMETER, place, within=(parameter.low, parameter.high))
            step = Fraction(1, 1 << parameter.frac_bits)
            return LinearForm.of(word, step, Fraction if parameter.frac_bits else int)
        x = self._outside(node)
        if isinstance(x, Coded) and x.is_numeric and coded.common_unit(x, _WIDEST_TABLE_UNIT):
            x = coded.to_number(b, x)
        if not isinstance(x, Number) or x.factors:
            raise Inexpressible
        types = {(b.true, b.false): Fraction, (b.false, b.false): int, (b.false, b.true): bool}
        kind = types.get((x.is_float, x.is_bool))
        if x.numerator.is_const:
            return LinearForm({}, Fraction(x.numerator.low, x.unit), kind)
        rank, f.rank = f.rank, node.serial
        term, f.rank = self._input(x.numerator), rank
        return LinearForm.of(term, Fraction(1, x.unit), kind)

    def _slot_key(self) -> Term:
        f = self._forms
        start = [] if f.is_causal else [self._start]
        slots = 1 << (self._max_len - 1).bit_length()
        return f.make(TermOp.SLOT_KEY, *start, within=(0, slots - 1))

    def _pair(self, root: Node) -> LinearForm:
        f, pairs, is_causal = self._forms, self._pairs, self._forms.is_causal

        def held(node: Node) -> Held:
            return pairs[node, is_causal] if node.is_pair else self._operand(node)

        def unknown_operands(node: Node) -> list[Node]:
            return [x for x in node.args if x.is_pair and (x, is_causal) not in pairs]

        rank = f.rank
        for node in post_order([root], unknown_operands):
            if node.is_pair and (node, is_causal) not in pairs:
                f.rank, operands = node.serial, list(map(held, node.args))
                f.may_fail = False
                pairs[node, is_causal] = (
                    self._at_key(self._operations.form(operands[0]))
                    if node.op is Op.KEY
                    else self._operations.apply(node.op, node.attr, operands)
                )
        f.rank, f.may_fail = rank, True
        return self._operations.form(held(root))

    def _at_key(self, x: LinearForm) -> LinearForm:
        f = self._forms
        if not x.parts:
            return x
        if list(x.parts) == [self._index]:
            index = f.make(TermOp.ASSUME, self._slot_key(), within=(0, self._max_len - 1))
            return LinearForm({index: x.parts[self._index]}, x.constant, x.kind)
        term, unit = f.whole(x)
        return LinearForm.of(f.key(term), unit, x.kind)

    def _is_causal(self, selector: Node) -> bool:
        """By its spelling, or by what words prove of a part that compares positions."""
        if selects_no_later_key(selector):
            return True
        below = post_order([selector], lambda node: node.args)
        is_positional = all(node.args or node.op in (Op.INDEX, Op.CONST) for node in below)
        if is_positional and selector.is_pair and self.held.keys().isdisjoint(below):
            b = self._ctx.b
            return analyse(b, kinds.truth(b, self._outside(selector))).farthest <= 0
        return selector.op is Op.AND and any(map(self._is_causal, selector.args))

    def _mask(self, selector: Node) -> tuple[LinearForm, bool]:
        """And whether every query is sure to select a key."""
        b, f = self._ctx.b, self._forms
        last = self._index if f.is_causal else self._input(b.sub(b.length, 1))
        past = LinearForm.of(self._slot_key(), ONE, int).plus(LinearForm.of(last, ONE, int), -1)
        exists = f.is_negative(past, or_zero=True)
        if selector.op is Op.LE and compares_indices(selector):
            return exists, True
        selects = f.truth(self._pair(selector))
        if not selects.parts and not selects.constant:
            raise Inexpressible
        return f.both(exists, selects), not selects.parts

    def _aggregated(self, node: Node) -> LinearForm:
        f = self._forms
        if node.attr not in (None, Reduction.SUM, Reduction.MAX, Reduction.MIN):
            raise Inexpressible
        f.is_causal = self._max_len == 1 or self._is_causal(node.args[0])
        mask, is_never_empty = self._mask(node.args[0])
        bit = f.bit(mask)
        if node.op is Op.WIDTH:
            count = f.make(TermOp.SUM, bit, within=(int(is_never_empty), self._max_len))
            return LinearForm.of(count, ONE, int)
        value = self._pair(node.args[1])
        if node.attr is Reduction.SUM:
            term, unit = self._sum(bit, value)
        else:
            sign = ONE if node.attr is Reduction.MAX else -ONE
            unit = f.unit_of(value) * sign
            term = f.in_units(value, unit)
            masked = f.mux(bit, term, f.const(term.low))
            term = f.make(TermOp.MAX, masked, within=(term.low, term.high))
        result = LinearForm.of(term, unit, arithmetic_kind(value))
        if is_never_empty:
            return result
        found = LinearForm.of(f.make(TermOp.MAX, bit, within=(0, 1)), ONE, bool)
        return f.choose(found, result, self._operations.form(self._operand(node.args[2])))

    def _sum(self, mask: Term, x: LinearForm) -> tuple[Term, Fraction]:
        f, keys = self._forms, self._max_len
        if len(x.parts) == 1 and not x.constant:
            ((term, unit),) = x.parts.items()
            if is_keyed_product(term) or term.op is TermOp.KEY:
                weight, key = term.args if term.op is TermOp.MUL else (f.const(1), term)
                weight = f.mux(mask, weight, f.const(0))
                low, high = product_range(weight, key)
                within = keys * low, keys * high
                return f.make(TermOp.MIX, weight, *key.args, attr=f.is_causal, within=within), unit
        term, unit = f.whole(x)
        masked = f.mux(mask, term, f.const(0))
        return f.make(TermOp.SUM, masked, within=(keys * masked.low, keys * masked.high)), unit
