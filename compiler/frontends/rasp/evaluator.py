"""Evaluates expressions.

Programs nest and recurse far deeper than Python may. So each piece of work is a generator that
yields the work it waits for, and `run` keeps the stack.
"""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from typing import Any, TypeAlias

from raspwire.compiler.errors import LimitError, Location, RaspwireError
from raspwire.compiler.frontends.rasp import limits, natives, operators, syntax
from raspwire.compiler.frontends.rasp.builder import LEAVES, GraphBuilder
from raspwire.compiler.frontends.rasp.values import (
    Calling,
    Closure,
    Display,
    Leaf,
    Native,
    Scope,
    Value,
    as_operand,
    kind_of,
)
from raspwire.compiler.graph.nodes import Node

Task: TypeAlias = Generator["Task", Any, Value]

LIBRARY_FILE = "<library>"

_RESERVED = {*LEAVES, "True", "False", "out", "get", "range", "zip", "len"} - {"length", "full_s"}


def run(task: Task) -> Value:
    stack = [task]
    value: Value = None
    while stack:
        try:
            stack.append(stack[-1].send(value))
        except StopIteration as finished:
            stack.pop()
            value = finished.value
        else:
            value = None
            if len(stack) > limits.EXPRESSION_DEPTH:
                raise LimitError(
                    f"expressions nest past the limit of {limits.EXPRESSION_DEPTH} levels",
                    "split the expression, or turn the recursion into a loop",
                )
    return value


class Evaluator(ABC):
    def __init__(self) -> None:
        self.builder = GraphBuilder()
        self.library_function: str | None = None
        """The library function that the user's code is waiting for, if any."""
        self._out: Value = None
        self._call_depth = 0

    @abstractmethod
    def execute(self, statements: list[syntax.Statement], scope: Scope) -> Task:
        """Runs the body of a function."""

    def move_to(self, location: Location) -> None:
        """The library's nodes and errors stay at the place where the user called it."""
        if location.file != LIBRARY_FILE:
            self.builder.location = location

    def evaluate(self, expression: syntax.Expression, scope: Scope) -> Task:
        builder, location = self.builder, expression.location
        self.move_to(location)
        builder.budget.spend(1)
        value: Value
        match expression:
            case syntax.Name():
                value = self.look_up(expression.text, scope)
            case syntax.Literal():
                value = expression.atom
            case syntax.Binary():
                left = yield self.evaluate(expression.left, scope)
                right = yield self.evaluate(expression.right, scope)
                self.move_to(location)
                value = operators.binary(builder, expression.operator, left, right)
            case syntax.Unary():
                operand = yield self.evaluate(expression.operand, scope)
                self.move_to(location)
                value = operators.unary(builder, expression.operator, operand)
            case syntax.Index():
                target = yield self.evaluate(expression.target, scope)
                key = yield self.evaluate(expression.key, scope)
                self.move_to(location)
                value = operators.index(builder, target, key, self._length_in(scope))
            case syntax.Call():
                parts = [expression.callee, *expression.arguments]
                callee, *arguments = yield self._each(parts, scope, location)
                value = yield self._call(callee, arguments)
            case syntax.Form():
                arguments = yield self._each(expression.arguments, scope, location)
                value = yield self._call(natives.FORMS[expression.keyword], arguments)
            case syntax.Select():
                sides = yield self._each([expression.keys, expression.queries], scope, location)
                keys, queries = (as_operand(side, "what select compares") for side in sides)
                value = builder.select(keys, queries, expression.predicate)
            case syntax.Conditional():
                value = yield self._conditional(expression, scope)
            case syntax.ListOf():
                value = yield self._each(expression.items, scope, location)
            case syntax.Comprehension():
                value = yield self._comprehension(expression, scope)
            case syntax.DictOf():
                entries = yield self.evaluate(expression.entries, scope)
                self.move_to(location)
                value = operators.make_dict(builder, entries)
        self._out = value
        return value

    def look_up(self, name: str, scope: Scope) -> Value:
        if name == "out" and self._out is not None:
            return self._out
        try:
            value = scope.find(name)
        except KeyError:
            raise _undefined(name, scope) from None
        return self.builder.leaf(value.name) if isinstance(value, Leaf) else value

    def bind(self, name: syntax.Name, value: Value, scope: Scope) -> None:
        if name.text in _RESERVED:
            self.move_to(name.location)
            raise RaspwireError(f"{name.text} is built in and cannot be bound", "use another name")
        self.builder.budget.spend(1)
        scope.names[name.text] = value

    def unpack(self, names: list[syntax.Name], value: Value) -> Iterable[tuple[syntax.Name, Value]]:
        if len(names) == 1:
            return [(names[0], value)]
        if not isinstance(value, list | str) or len(value) != len(names):
            self.move_to(names[0].location)
            raise RaspwireError(
                f"cannot unpack {kind_of(value)} into {len(names)} names",
                f"give a list or a string of {len(names)} items",
            )
        return zip(names, value, strict=True)

    def iterable(self, source: syntax.Expression, scope: Scope) -> Task:
        """What `for` goes through."""
        value: Value = yield self.evaluate(source, scope)
        if not isinstance(value, list | dict):
            self.move_to(source.location)
            raise RaspwireError(
                f"for cannot go through {kind_of(value)}",
                'give a list, such as ["a", "b"] or range(n), or a dict',
            )
        return value

    def _length_in(self, scope: Scope) -> operators.Length:
        return lambda: self.look_up("length", scope)

    def _each(self, expressions: list[syntax.Expression], scope: Scope, then: Location) -> Task:
        self.builder.budget.spend(1)
        values = []
        for expression in expressions:
            values.append((yield self.evaluate(expression, scope)))
        self.move_to(then)
        return values

    def _conditional(self, expression: syntax.Conditional, scope: Scope) -> Task:
        test = yield self.evaluate(expression.test, scope)
        if not isinstance(test, Node):
            arm = expression.then if test else expression.otherwise
            chosen: Value = yield self.evaluate(arm, scope)
            return chosen
        arms = [expression.then, expression.otherwise]
        then, otherwise = yield self._each(arms, scope, expression.location)
        return operators.choose(self.builder, test, then, otherwise)

    def _comprehension(self, expression: syntax.Comprehension, scope: Scope) -> Task:
        values = []
        for item in (yield self.iterable(expression.source, scope)):
            inner = Scope(scope)
            for name, value in self.unpack(expression.names, item):
                self.bind(name, value, inner)
            values.append((yield self.evaluate(expression.item, inner)))
        return values

    def _call(self, callee: Value, arguments: list[Value]) -> Task:
        match callee, arguments:
            case Closure() as closure, _:
                return (yield from self._call_closure(closure, arguments))
            case Native() as native, _:
                result = natives.call_native(self.builder, native, arguments)
                return (yield self._serve(result)) if isinstance(result, Generator) else result
            case Node(), [list() | str()]:
                return Display()
            case Node(), _:
                raise RaspwireError(
                    f"{kind_of(callee)} can only be called on an example, to display it",
                    "give one string or list; or, if this name hides a function, rename it",
                )
        raise RaspwireError(
            f"{kind_of(callee)} cannot be called", "call a function, or add the missing operator"
        )

    def _serve(self, native: Calling) -> Task:
        value: Value = None
        while True:
            try:
                callee, arguments = native.send(value)
            except StopIteration as finished:
                result: Value = finished.value
                return result
            value = yield self._call(callee, arguments)

    def _call_closure(self, closure: Closure, arguments: list[Value]) -> Task:
        function = closure.definition
        if len(arguments) != len(function.parameters):
            usage = ", ".join(parameter.text for parameter in function.parameters)
            raise natives.wrong_arguments(function.name.text, usage, len(arguments))
        if self._call_depth == limits.CALL_DEPTH:
            raise LimitError(
                f"recursion is over the limit of {limits.CALL_DEPTH} calls",
                "end it with a conditional on a constant: one on an s-op evaluates both arms",
            )
        self.builder.budget.spend(2)
        scope = Scope(closure.scope)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self.bind(parameter, argument, scope)
        outer = self.library_function
        if function.location.file == LIBRARY_FILE:
            self.library_function = outer or function.name.text
        self._call_depth += 1
        yield self.execute(function.body, scope)
        result: Value = yield self.evaluate(function.result, scope)
        self._call_depth -= 1
        self.library_function = outer
        return result


def _undefined(name: str, scope: Scope) -> RaspwireError:
    if name == "select" or name in natives.FORMS:
        remedy = f"write {name}( with no space: it is syntax, not a value"
    elif name == "abs":
        remedy = "write max(x, -x)"
    elif similar := difflib.get_close_matches(name[:60], scope.visible()[-2000:], n=1):
        remedy = f"assign it first, or write {similar[0]}"
    else:
        remedy = "assign it first"
    return RaspwireError(f"{name:.60} is not defined", remedy)
