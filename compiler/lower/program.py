"""Lowers a program node by node, and gathers its checks."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Program
from raspwire.compiler.graph.recurrence import Recurrence
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.ir import words
from raspwire.compiler.ir.keys import at_key
from raspwire.compiler.ir.words import Check, Module, Origin
from raspwire.compiler.lower import kinds, numbers, numerals
from raspwire.compiler.lower.aggregates import lower_aggregate
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.elementwise import lower_elementwise
from raspwire.compiler.lower.ports import read_token, write_feed, write_result
from raspwire.compiler.lower.reducer import Reducer
from raspwire.compiler.lower.scans import lower_scan
from raspwire.compiler.lower.strings import Joined, without_a_table
from raspwire.compiler.lower.tensors.kernel import TensorKernel
from raspwire.compiler.lower.tensors.waves import lower_in_waves
from raspwire.compiler.lower.tracing.calls import lower_call
from raspwire.compiler.lower.values import Coded, Number, Numeral, Row, Value, constant
from raspwire.compiler.traversal import post_order


def lower(
    program: Program,
    reducer: Reducer,
    checked: bool,
    feeds: Vocabulary | None = None,
    in_time: bool = False,
) -> Module:
    """`checked` adds the guard for tokens outside the vocabulary. With `feeds`, the output is a
    vector that starts with a token for another pipeline: see `write_feed`. Tensors that are to be
    `in_time` become TENSORS kernels."""
    return _lowered(program, reducer, checked, in_time).module(feeds)


def lowered_values(program: Program, reducer: Reducer, in_time: bool = False) -> dict[Node, Value]:
    """How each node is held, and so what has been proven of it."""
    lowering = _lowered(program, reducer, checked=False, in_time=in_time)
    in_kernels = {node: x for kernel in lowering.kernels for node, x in kernel.stand_ins()}
    return in_kernels | {
        node: Row(value.parts) if isinstance(value, Joined) else value
        for node, value in lowering.values.items()
    }


def _lowered(
    program: Program, reducer: Reducer, checked: bool, in_time: bool = False
) -> "_Lowering":
    lowering = _Lowering(program, reducer, checked, traces=True)
    try:
        lowering.add_nodes(in_time)
    except LimitError as error:
        if not lowering.has_traced:
            raise
        # A table knows which values occur, and a later one may need that to stay small.
        lowering = _Lowering(program, reducer, checked, traces=False)
        try:
            lowering.add_nodes(in_time)
        except LimitError:
            raise error from None
    return lowering


class _Lowering:
    def __init__(self, program: Program, reducer: Reducer, checked: bool, traces: bool) -> None:
        self.program = program
        self.traces, self.has_traced = traces, False
        self.ctx = Context(reducer, program.strict_kinds)
        self.b = reducer.b
        self.token = read_token(self.ctx, checked)
        self.checks = self.ctx.take_checks()
        self.values: dict[Node, Value | Joined] = {}
        self.pair_checks: dict[Node, list[Check]] = {}
        """What fails among pairs counts only once an aggregate says which pairs matter."""
        self.scans: dict[Recurrence, list[Value]] = {}
        self.kernels: list[TensorKernel] = []
        self.origins = node_origins(program)
        self.ordered = _ordered_sops(program)
        sizes = [prod(parameter.shape) for parameter in program.parameters]
        self.load_starts = dict(zip(program.parameters, accumulate([0, *sizes]), strict=False))

    def add_nodes(self, in_time: bool) -> None:
        if in_time:
            lower_in_waves(self.program, self)
        else:
            for node in self.program.nodes:
                if node.op is not Op.EMIT:
                    self.add(node)

    def has(self, node: Node) -> bool:
        return node in self.values

    def enter(self, node: Node) -> None:
        self.b.origin = self.origins[node]

    def add(self, node: Node) -> None:
        self.enter(node)
        try:
            self._add(node)
        except LimitError as error:
            location = error.location or self.b.origin.location
            raise LimitError(error.message, error.remedy, location) from None

    def new_kernel(self) -> TensorKernel:
        def outside(node: Node) -> Value:
            for part in post_order([node], lambda x: () if self.has(x) else x.args):
                if not self.has(part):
                    self._add(part)
            return self._held(node)

        return TensorKernel(self.ctx, outside, self.load_starts)

    def close(self, kernel: TensorKernel, wanted: Sequence[Node]) -> None:
        self.kernels.append(kernel)
        self.values |= kernel.close(wanted)
        self.checks += self.ctx.take_checks()

    def module(self, feeds: Vocabulary | None) -> Module:
        result, *tests = map(self._held, self.program.results)
        kept = kinds.truth(self.b, tests[0]) if tests else None
        if feeds is None:
            encoding, fields = write_result(self.ctx, result)
        else:
            assert isinstance(result, Row)
            encoding, fields = write_feed(self.ctx, result.elements[0], feeds, result.elements[1:])
        checks = {check.failed: check for check in reversed(self.checks + self.ctx.take_checks())}
        in_order = tuple(reversed(checks.values()))
        return Module(tuple(fields), encoding, in_order, emit=self.program.emit, kept=kept)

    def _add(self, node: Node) -> None:
        value: Value | Joined | None
        value = without_a_table(self.b, node.op, [self.values[arg] for arg in node.args])
        value = self.values[node] = value or self._value(node, [*map(self._held, node.args)])
        if node.is_pair:
            inherited = [check for arg in node.args for check in self.pair_checks.get(arg, [])]
            self.pair_checks[node] = list(dict.fromkeys(inherited + self.ctx.take_checks()))
        else:
            if self.ctx.strict_kinds and node.op is not Op.TOKEN and not isinstance(value, Joined):
                self._check_one_kind(value)
            self.checks += self.ctx.take_checks()
        if isinstance(value, Number) and value.is_whole and not value.numerator.is_const:
            value.numerator.name = value.numerator.name or node.name
        elif isinstance(value, Coded) and len(value.axes) == 1:
            value.axes[0].name = value.axes[0].name or node.name
        elif isinstance(value, Numeral):
            value.word.name = value.word.name or node.name

    def _held(self, node: Node) -> Value:
        value = self.values[node]
        if isinstance(value, Joined):
            value = self.values[node] = value.tabulated(self.ctx)
        return value

    def _value(self, node: Node, operands: list[Value]) -> Value:
        b, ctx = self.b, self.ctx
        match node.op:
            case Op.TOKEN if isinstance(self.token, Row) and node.attr is not None:
                return self.token.elements[int(node.attr)]
            case Op.TOKEN:
                return self.token
            case Op.INDEX:
                return numbers.integer(b, b.index)
            case Op.LENGTH:
                return numbers.integer(b, b.length)
            case Op.CONST:
                return constant(node.attr)
            case Op.PARAMETER:
                parameter, offset = node.attr
                at, within = self.load_starts[parameter] + offset, (parameter.low, parameter.high)
                word = b.make(words.WordOp.PARAMETER, attr=at, within=within)
                is_float = b.const(int(parameter.frac_bits > 0))
                return numbers.ratio(b, word, 1 << parameter.frac_bits, (), is_float)
            case Op.TO_STR if operands[0] is self.token and node not in self.ordered:
                if numeral := numerals.of_token(b, self.token):
                    return numeral
            case Op.EQ:
                # A rank is found only if its < and its == compare the same words.
                is_ordered = self.ordered.issuperset(_sops_compared(node))
                return lower_elementwise(ctx, Op.EQ, is_ordered, operands)
            case Op.CALL if self.traces and (traced := lower_call(ctx, node.attr, operands)):
                self.has_traced = True
                return traced
            case Op.SCAN:
                recurrence, element = node.attr
                if recurrence not in self.scans:
                    self.scans[recurrence] = lower_scan(ctx, recurrence, operands, self._in_a_scan)
                return self.scans[recurrence][int(element)]
            case Op.KEY:
                return kinds.moved(b, operands[0], lambda word: at_key(b, word), keep_axes=True)
            case Op.WIDTH:
                return numbers.integer(b, ctx.reducer.count(self._mask(node, operands[0])))
            case Op.AGGREGATE:
                selector, value, default, *score = operands
                mask, value = self._mask(node, selector), self._in_range(node.args[1], value)
                return lower_aggregate(
                    ctx, node.attr, mask, value, default, next(iter(score), None)
                )
        return lower_elementwise(ctx, node.op, node.attr, operands)

    def _in_a_scan(self, node: Node, operands: list[Value]) -> Value:
        if node.op in (Op.CONST, Op.CALL):
            return self._value(node, operands)
        return lower_elementwise(self.ctx, node.op, node.attr, operands)

    def _mask(self, node: Node, selector: Value) -> words.Word:
        b = self.b
        mask = kinds.truth(b, selector)
        for at, arg in enumerate(node.args):
            for check in self.pair_checks.get(arg, []):
                failed = self.ctx.reducer.any(b.all([check.failed, mask if at else b.true]))
                if failed is not b.false:
                    self.checks.append(Check(failed, check.reason, check.location))
        return mask

    def _in_range(self, node: Node, value: Value) -> Value:
        """A running sum takes in keys that no query selects, where a failure raises no flag."""
        b = self.b
        failed = b.any(c.failed for c in self.pair_checks.get(node, []) if c.failed.is_key_only)
        number = None if failed is b.false else kinds.number_part(b, value)
        if number is None or kinds.is_symbol(b, value) is not b.false:
            return value
        return numbers.choose(self.ctx, failed, numbers.integer(b, b.false), number)

    def _check_one_kind(self, value: Value) -> None:
        b = self.b
        is_symbol = kinds.is_symbol(b, value)
        symbol = None if is_symbol.is_const else kinds.symbol_part(self.ctx, value)
        if symbol is None:
            return
        is_string = b.all([is_symbol, kinds.where(b, symbol, lambda atom: isinstance(atom, str))])
        so_far = b.at_most(b.key_index, b.index)
        seen = (b.all([so_far, at_key(b, kind)]) for kind in (is_string, b.not_(is_symbol)))
        self.ctx.fail(
            b.all(map(self.ctx.reducer.any, seen)), "an s-op holds both strings and numbers"
        )


def _sops_compared(node: Node) -> list[Node]:
    return [arg.args[0] if arg.op is Op.KEY else arg for arg in node.args]


def _ordered_sops(program: Program) -> set[Node]:
    """Those that a selector puts in order, other than against a constant."""
    orderings = (node for node in program.nodes if node.is_pair and node.op in (Op.LT, Op.LE))
    pairs = map(_sops_compared, orderings)
    return {sop for pair in pairs if all(x.op is not Op.CONST for x in pair) for sop in pair}


def node_origins(program: Program) -> dict[Node, Origin]:
    """A node with no name or place of its own takes that of its first user."""
    origins: dict[Node, Origin] = {}
    for node in reversed(program.nodes):
        outer = origins.get(node, Origin())
        origins[node] = Origin(node.name or outer.name, node.location or outer.location)
        origins.update(dict.fromkeys(node.args, origins[node]))
    return origins
