"""Imports the object graphs of Tracr (`tracr.rasp.rasp`), without importing Tracr itself."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends.definitions import definition
from raspwire.compiler.graph.atoms import from_python
from raspwire.compiler.graph.nodes import Node, Op, Reduction
from raspwire.compiler.traversal import post_order


def is_tracr_expression(value: object) -> bool:
    return "RASPExpr" in _class_names(value)


def is_tracr_sop(value: object) -> bool:
    return is_tracr_expression(value) and "SOp" in _class_names(value)


class Binding(NamedTuple):
    """The first variable that held an expression."""

    name: str
    location: Location | None
    expression: object
    """Held, so that its id stays taken."""


class TracrImporter:
    """Expressions go by their ids: Tracr's s-ops cannot be hashed, and copies share labels."""

    def __init__(
        self, causal: bool, bindings: Mapping[int, Binding], location: Location | None = None
    ) -> None:
        """`location` serves where neither a variable nor a function gives a better one."""
        self._bindings, self._fallback = bindings, location
        self._location: Location | None = None
        self._expressions: dict[int, Any] = {}
        self._nodes: dict[int, Node] = {}
        self._masked: dict[int, Node] = {}
        self._index = self._built_in(Op.INDEX, "indices")
        self._mask = self._make(Op.LE, self._key(self._index), self._index) if causal else None

    def imported(self, expression: Any) -> Node:
        """The node for an s-op or selector."""
        if not is_tracr_expression(expression):
            raise RaspwireError(
                f"a {type(expression).__name__} is not a Tracr expression",
                "give an s-op or a selector from tracr.rasp.rasp",
                self._fallback,
            )
        self._expressions[id(expression)] = expression
        order = post_order([id(expression)], self._children_to_add)
        places = {id(expression): self._fallback}
        for identity in reversed(order):  # One with no place of its own takes its first user's.
            places[identity] = self._place(identity) or places[identity]
            places |= dict.fromkeys(self._children_to_add(identity), places[identity])
        for identity in order:
            if identity not in self._nodes:
                self._location = places[identity]
                self._add(self._expressions[identity])
        return self.node(expression) if is_tracr_sop(expression) else self.masked(expression)

    def _children_to_add(self, identity: int) -> list[int]:
        found = {id(child): child for child in self._expressions[identity].children}
        self._expressions |= found
        return [child for child in found if child not in self._nodes]

    def _place(self, identity: int) -> Location | None:
        expression, binding = self._expressions[identity], self._bindings.get(identity)
        function = getattr(expression, "f", None) or getattr(expression, "predicate", None)
        assigned = binding.location if binding else None
        defined = (
            None
            if str(getattr(function, "__module__", "")).startswith("tracr.rasp")
            else definition(function)
        )
        if assigned and defined and (assigned.file, assigned.line) == (defined.file, defined.line):
            return defined
        return assigned or defined

    def _add(self, expression: Any) -> None:
        try:
            node = self._convert(expression)
        except ValueError as error:
            raise RaspwireError(
                f"cannot import a Tracr {type(expression).__name__}: {error}",
                "build it from Tracr's own classes, and from finite numbers, strings and None",
                self._location,
            ) from None
        node.name = node.name or self._name(expression)
        self._nodes[id(expression)] = node

    def _name(self, expression: Any) -> str | None:
        binding = self._bindings.get(id(expression))
        given: str | None = dict(expression.annotations).get("name")
        return given or (binding.name if binding else None)

    def node(self, expression: object) -> Node:
        return self._nodes[id(expression)]

    def masked(self, selector: object) -> Node:
        """Tracr masks every part of a selector, which comes to the same as masking the whole."""
        node = self.node(selector)
        if self._mask is None:
            return node
        if id(selector) not in self._masked:
            whole = self._masked[id(selector)] = Node(
                Op.AND, node, self._mask, location=node.location
            )
            whole.name, node.name = node.name, None
        return self._masked[id(selector)]

    def _built_in(self, op: Op, name: str) -> Node:
        node = Node(op)
        node.name = name
        return node

    def _convert(self, expression: Any) -> Node:
        make, node = self._make, self.node
        for name in _class_names(expression):
            match name:
                case "TokensType":
                    return self._built_in(Op.TOKEN, "tokens")
                case "IndicesType":
                    return self._index
                case "LengthType":
                    return self._built_in(Op.LENGTH, "length")
                case "Full":
                    return self._constant(expression.fill)
                case "ConstantSOp":
                    table = from_python(list(expression.value))
                    return make(Op.LOOKUP, self._index_into(expression), attr=table)
                case "LinearSequenceMap":
                    return self._linear(expression)
                case "Map" | "SequenceMap":
                    operands = map(node, expression.children)
                    return make(Op.CALL, *operands, attr=_passing_none(expression.f))
                case "SelectorWidth":
                    return make(Op.WIDTH, self.masked(expression.selector))
                case "Aggregate":
                    selector, value = self.masked(expression.selector), node(expression.sop)
                    default = self._constant(expression.default)
                    return make(
                        Op.AGGREGATE, selector, self._key(value), default, attr=Reduction.MEAN
                    )
                case "Select":
                    return self._select(expression)
                case "ConstantSelector":
                    return self._constant_selector(expression)
                case "SelectorAnd" | "SelectorOr" | "SelectorNot":
                    op = Op[name.removeprefix("Selector").upper()]
                    return make(op, *map(node, expression.children))
        raise ValueError("it is of no class that Tracr's evaluator knows")

    def _select(self, select: Any) -> Node:
        keys, queries, predicate = (
            self.node(select.keys),
            self.node(select.queries),
            select.predicate,
        )
        make = self._make
        if not {"Comparison", "Enum"} <= set(_class_names(predicate)):
            return make(Op.CALL, self._key(keys), queries, attr=lambda k, q: bool(predicate(k, q)))
        if predicate.name in ("TRUE", "FALSE"):
            answer = self._constant(predicate.name == "TRUE")
            at_key = self._key(self._unless_none(keys, answer))
            return make(Op.AND, at_key, self._unless_none(queries, answer))
        key, query = self._key(self._unless_none(keys, keys)), self._unless_none(queries, queries)
        match predicate.name:
            case "EQ":
                return make(Op.EQ, key, query)
            case "NEQ":
                return make(Op.NOT, make(Op.EQ, key, query))
            case "LT" | "LEQ":
                return make(Op.LT if predicate.name == "LT" else Op.LE, key, query)
            case "GT" | "GEQ":
                return make(Op.LT if predicate.name == "GT" else Op.LE, query, key)
        raise ValueError(f"the comparison {predicate.name} is unknown")

    def _linear(self, linear: Any) -> Node:
        make, zero = self._make, self._constant(0)
        operands = self.node(linear.fst), self.node(linear.snd)
        is_none = make(Op.OR, *map(self._is_none, operands))
        terms = [
            make(Op.MUL, self._constant(factor), make(Op.IF, is_none, zero, operand))
            for factor, operand in zip((linear.fst_fac, linear.snd_fac), operands, strict=True)
        ]
        return make(Op.IF, is_none, self._constant(None), make(Op.ADD, *terms))

    def _constant_selector(self, selector: Any) -> Node:
        size = len(selector.value)
        if any(len(row) != size for row in selector.value):
            raise ValueError("its matrix is not square")
        index = self._index_into(selector)
        start = self._make(Op.MUL, index, self._constant(size))
        table = tuple(bool(entry) for row in selector.value for entry in row)
        return self._make(Op.LOOKUP, self._make(Op.ADD, start, self._key(index)), attr=table)

    def _index_into(self, constant: Any) -> Node:
        """The position, in frames for which a ConstantSOp or ConstantSelector has values."""
        test = Op.EQ if constant.check_length else Op.LE
        fits = self._make(test, self._make(Op.LENGTH), self._constant(len(constant.value)))
        cause = "the frame is not as long as the constant"
        return self._make(Op.REQUIRE, fits, self._index, attr=cause)

    def _unless_none(self, operand: Node, value: Node) -> Node:
        if operand.op in (Op.INDEX, Op.LENGTH):
            return value
        is_given = self._make(Op.NOT, self._is_none(operand))
        return self._make(Op.REQUIRE, is_given, value, attr="a Comparison is given None")

    def _is_none(self, operand: Node) -> Node:
        return self._make(Op.EQ, operand, self._constant(None))

    def _key(self, operand: Node) -> Node:
        return self._make(Op.KEY, operand)

    def _constant(self, value: object) -> Node:
        return self._make(Op.CONST, attr=from_python(value))

    def _make(self, op: Op, *args: Node, attr: Any = None) -> Node:
        return Node(op, *args, attr=attr, location=self._location)


def _class_names(value: object) -> list[str]:
    return [cls.__name__ for cls in type(value).__mro__]


def _passing_none(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *values: None if None in values else function(*values)
