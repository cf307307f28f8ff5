"""Runs a function's bytecode on terms.

Overloaded operators could not see `is`, `type` or `int`, nor tell what they had missed. Here any
instruction that is not listed ends the trace, and so does any that could change a user's object.
"""

import dis
import inspect
import operator
import sys
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from raspwire.compiler.graph.functions import Accessors, OnNumpyScalars
from raspwire.compiler.lower.tracing.operators import (
    Items,
    Operators,
    Symbolic,
    is_symbolic,
    natively,
)
from raspwire.compiler.lower.tracing.terms import Raised, TracedTerm, Unsure

NEWEST_PYTHON = (3, 14)
"""A later one may give a listed instruction another meaning."""

_INSTRUCTIONS = 200_000
"""Over all the paths of one function."""
_CALL_DEPTH = 40

_OPERATORS: dict[str, Any] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "&": operator.and_,
    "|": operator.or_, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_UNARY: dict[str, Any] = {
    "UNARY_NEGATIVE": operator.neg, "UNARY_POSITIVE": operator.pos, "UNARY_NOT": operator.not_,
    "UNARY_INVERT": operator.invert, "TO_BOOL": bool, "LIST_TO_TUPLE": tuple,
    "INTRINSIC_UNARY_POSITIVE": operator.pos, "INTRINSIC_LIST_TO_TUPLE": tuple,
}  # fmt: skip
_COMMON_CONSTANTS = (AssertionError, NotImplementedError, tuple, all, any)
_FRAME_READERS = (eval, exec, locals, globals, vars, dir, super)
_IDLE = {"RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "NOT_TAKEN"}
_DEFAULTS, _ANNOTATIONS, _CLOSURE = 1, 4 | 16, 8
"""What a new function may be given."""
_NULL = object()
"""What Python leaves beside a callable that has no `self`, and in a variable that has no value."""


@dataclass(frozen=True)
class Callee(Symbolic):
    """A function made during the trace, which may close over terms, or a method of a term."""

    function: Any
    first: tuple[TracedTerm, ...] = ()


class BytecodeRunner:
    def __init__(self, operators: Operators) -> None:
        self.operators = operators
        self._depth = self._steps = 0
        self.cells: dict[int, CellType] = {}
        """Those made during the trace, by id. No other may be changed."""

    def call(self, function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if any(function is reader for reader in _FRAME_READERS):
            raise Unsure
        if isinstance(function, Callee):
            function, args = function.function, [*function.first, *args]
        elif not is_symbolic([function, *args, *keywords.values()]):
            return natively(function, *args, **keywords)
        if type(function) is FunctionType:
            return self._enter(function, args, keywords)
        if type(function) is MethodType:
            return self.call(function.__func__, [function.__self__, *args], keywords)
        if type(function) is OnNumpyScalars:
            self.operators.has_numpy_scalars = True
            return self.call(function.function, args, keywords)
        if type(function) is partial:
            return self.call(function.func, [*function.args, *args], function.keywords | keywords)
        if type(method := inspect.getattr_static(type(function), "__call__", None)) is FunctionType:
            return self._enter(method, [function, *args], keywords)
        if keywords:
            raise Unsure
        return self.operators(function, *args)

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > _INSTRUCTIONS:
            raise Unsure

    def _enter(self, function: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if self._depth >= _CALL_DEPTH:
            raise Unsure
        steps = _Activation(self, function, _bound(function, args, keywords)).run()
        if function.__code__.co_flags & inspect.CO_GENERATOR:
            return Items(steps)
        if function.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsure
        self._depth += 1
        try:
            next(steps)
        except StopIteration as end:
            return end.value
        finally:
            self._depth -= 1


def _bound(function: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    code = function.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        raise Unsure
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    is_simple = not (keywords or code.co_kwonlyargcount or code.co_flags & inspect.CO_VARARGS)
    if is_simple and len(args) == code.co_argcount:
        return dict(zip(code.co_varnames, args, strict=False)) | cells
    # A copy has no attribute by which a decorator could claim another signature.
    bare = FunctionType(code, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    bound = natively(inspect.signature(bare).bind, *args, **keywords)
    bound.apply_defaults()
    return dict(bound.arguments) | cells


@lru_cache(maxsize=256)
def _instructions(code: CodeType, identity: int) -> tuple[list[dis.Instruction], dict[int, int]]:
    """With the place of each offset among them. Code objects that differ may compare equal."""
    listed = list(dis.get_instructions(code))
    return listed, {instruction.offset: at for at, instruction in enumerate(listed)}


class _Activation:
    """One call of a function."""

    def __init__(
        self, runner: BytecodeRunner, function: FunctionType, variables: dict[str, Any]
    ) -> None:
        self._runner, self._do = runner, runner.operators
        self._function, self._code = function, function.__code__
        self._variables = variables
        self._stack: list[Any] = []
        self._keywords: tuple[str, ...] = ()

    def run(self) -> Generator[Any, None, Any]:
        listed, places = _instructions(self._code, id(self._code))
        at = 0
        try:
            while True:
                self._runner.count_step()
                instruction, at = listed[at], at + 1
                name = instruction.opname
                if name in ("RETURN_VALUE", "RETURN_CONST"):
                    return self._stack.pop() if name == "RETURN_VALUE" else instruction.argval
                if name == "YIELD_VALUE":
                    yield self._stack.pop()
                    self._stack.append(None)
                elif "JUMP" in name or name == "FOR_ITER":
                    at = places[instruction.argval] if self._jumps(name) else at
                elif name not in _IDLE:
                    self._execute(instruction)
        except Raised:
            if any(instruction.opname == "PUSH_EXC_INFO" for instruction in listed):
                raise Unsure from None  # A handler may catch it.
            raise

    def _take(self, count: int) -> list[Any]:
        start = len(self._stack) - count
        taken, self._stack[start:] = self._stack[start:], []
        return taken

    def _jumps(self, name: str) -> bool:
        stack = self._stack
        match name.replace("_FORWARD", "").replace("_BACKWARD", ""):
            case "JUMP":
                return True
            case "POP_JUMP_IF_TRUE" | "POP_JUMP_IF_FALSE":
                return self._do.truth(stack.pop()) == name.endswith("TRUE")
            case "POP_JUMP_IF_NONE" | "POP_JUMP_IF_NOT_NONE":
                return (stack.pop() is None) != name.endswith("NOT_NONE")
            case "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
                jumps = self._do.truth(stack[-1]) == ("TRUE" in name)
                self._take(0 if jumps else 1)
                return jumps
            case "FOR_ITER":
                stack.append(next(self._do.items(stack[-1]), _NULL))
                is_done = stack[-1] is _NULL
                self._take(2 if is_done and "END_FOR" not in dis.opmap else 0)
                return is_done
        raise Unsure

    def _execute(self, instruction: dis.Instruction) -> None:
        name, value, count = instruction.opname, instruction.argval, instruction.arg or 0
        stack, push = self._stack, self._stack.append
        match name:
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                push(value)
            case "LOAD_ASSERTION_ERROR" | "LOAD_COMMON_CONSTANT":
                push(_COMMON_CONSTANTS[count])
            case "PUSH_NULL" | "RETURN_GENERATOR":
                push(_NULL)
            case "POP_TOP" | "POP_ITER" | "END_FOR":
                self._take(-dis.stack_effect(instruction.opcode))
            case "COPY":
                push(stack[-count])
            case "SWAP":
                stack[-1], stack[-count] = stack[-count], stack[-1]
            case "LOAD_GLOBAL":
                scopes = self._function.__globals__, getattr(self._function, "__builtins__")  # noqa: B009
                found = _defined(next((scope[value] for scope in scopes if value in scope), _NULL))
                pair = (_NULL, found) if sys.version_info < (3, 13) else (found, _NULL)
                stack += pair if count & 1 else [found]
            case "LOAD_ATTR" | "LOAD_METHOD":
                push(self._attribute(stack.pop(), value))
                stack += [_NULL] * dis.stack_effect(instruction.opcode, count)
            case "KW_NAMES":
                self._keywords = self._code.co_consts[count]
            case "CALL" | "CALL_KW":
                names, self._keywords = stack.pop() if name == "CALL_KW" else self._keywords, ()
                keywords = dict(zip(names, self._take(len(names)), strict=True))
                self._call(self._take(count - len(names)), keywords)
            case "CALL_FUNCTION_EX":
                has_slot = count & 1 or instruction.arg is None
                given: Any = stack.pop() if has_slot else _NULL
                self._call(list(self._do.items(stack.pop())), {} if given is _NULL else given)
            case "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE":
                push(self._made(stack.pop(), count))
            case "RAISE_VARARGS" if count:
                error = self._take(count)[0]
                raise Raised((error if isinstance(error, type) else type(error)).__name__)
            case "UNPACK_SEQUENCE":
                items = list(islice(self._do.items(stack.pop()), count + 1))
                if len(items) != count:
                    raise Raised(ValueError.__name__)
                stack += reversed(items)
            case "STORE_SUBSCR" if type(stack[-2]) is Accessors:
                item, owner, key = self._take(3)
                self._runner.call(owner.write, [key, item], {})
            case "LIST_APPEND" | "LIST_EXTEND":
                added = stack.pop()
                stack[-count] += [added] if name == "LIST_APPEND" else self._do.items(added)
            case "SET_UPDATE" if not is_symbolic(stack[-1]):
                added = stack.pop()
                natively(stack[-count].update, added)
            case _ if any(word in name for word in ("FAST", "DEREF", "CELL", "CLOSURE")):
                self._variable(name, value)
            case _:
                push(self._computed(instruction))

    def _computed(self, instruction: dis.Instruction) -> Any:
        name, count = instruction.opname, instruction.arg or 0
        do, take = self._do, self._take
        if unary := _UNARY.get(instruction.argrepr if name == "CALL_INTRINSIC_1" else name):
            return do(unary, *take(1))
        is_subscript = name == "BINARY_SUBSCR" or (name, instruction.argrepr) == ("BINARY_OP", "[]")
        if is_subscript:
            owner, key = take(2)
            if type(owner) is Accessors:
                return self._runner.call(owner.read, [key], {})
            return do(operator.getitem, owner, key)
        match name:
            case "BINARY_OP" if (symbol := instruction.argrepr.removesuffix("=")) in _OPERATORS:
                left, right = take(2)
                is_in_place = symbol != instruction.argrepr
                if is_in_place and type(left) not in (TracedTerm, bool, int, float, str, tuple):
                    raise Unsure
                return do(_OPERATORS[symbol], left, right)
            case "COMPARE_OP":
                result = do(_OPERATORS[instruction.argval], *take(2))
                return do(bool, result) if instruction.argrepr.startswith("bool") else result
            case "IS_OP" | "CONTAINS_OP":
                left, right = take(2)
                result = do(operator.is_ if name == "IS_OP" else operator.contains, right, left)
                return do(operator.not_, result) if count else result
            case "BINARY_SLICE":
                items, *ends = take(3)
                return do(operator.getitem, items, slice(*ends))
            case "GET_ITER":
                return Items(do.items(*take(1)))
            case "BUILD_SLICE":
                return slice(*take(count))
            case "BUILD_LIST":
                return take(count)
            case "BUILD_TUPLE":
                return tuple(take(count))
            case "BUILD_SET":
                return do(set, take(count))
            case "BUILD_MAP":
                items = take(2 * count)
                return do(dict, list(zip(items[::2], items[1::2], strict=True)))
            case "BUILD_CONST_KEY_MAP":
                *items, keys = take(count + 1)
                return do(dict, list(zip(keys, items, strict=True)))
        raise Unsure

    def _variable(self, name: str, value: Any) -> None:
        variables, stack = self._variables, self._stack
        if isinstance(value, tuple):  # Two instructions in one.
            first, _, second = name.replace("_BORROW", "").partition("_FAST_")
            self._variable(f"{first}_FAST", value[0])
            return self._variable(second, value[1])
        match name:
            case "LOAD_FAST" | "LOAD_FAST_CHECK" | "LOAD_FAST_BORROW" | "LOAD_CLOSURE":
                stack.append(_defined(variables.get(value, _NULL)))
            case "LOAD_FAST_AND_CLEAR":
                stack.append(variables.pop(value, _NULL))
            case "STORE_FAST":
                variables[value] = stack.pop()
            case "MAKE_CELL":
                cell = variables[value] = CellType(variables.get(value, _NULL))
                self._runner.cells[id(cell)] = cell
            case "LOAD_DEREF":
                stack.append(_defined(natively(getattr, variables[value], "cell_contents")))
            case "STORE_DEREF" if id(variables[value]) in self._runner.cells:
                variables[value].cell_contents = stack.pop()
            case _:
                raise Unsure

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, TracedTerm):
            return Callee(self._do.method(owner, name), (owner,))
        return self._do(getattr, owner, name)

    def _call(self, args: list[Any], keywords: dict[str, Any]) -> None:
        function, *first = (item for item in self._take(2) if item is not _NULL)
        self._stack.append(self._runner.call(function, [*first, *args], keywords))

    def _made(self, made: Any, flags: int) -> Callee:
        """`made` is code or, from Python 3.13, a `Callee` that gains a closure or defaults."""
        if flags & ~(_DEFAULTS | _ANNOTATIONS | _CLOSURE):
            raise Unsure
        old = made.function if isinstance(made, Callee) else None
        code = old.__code__ if old else made
        empty = tuple(CellType() for _ in code.co_freevars)
        closure = self._stack.pop() if flags & _CLOSURE else old.__closure__ if old else empty
        self._take(bool(flags & _ANNOTATIONS))
        defaults = self._stack.pop() if flags & _DEFAULTS else old and old.__defaults__
        return Callee(FunctionType(code, self._function.__globals__, None, defaults, closure))


def _defined(value: object) -> object:
    if value is _NULL:
        raise Raised(NameError.__name__)
    return value


def is_readable() -> bool:
    return sys.implementation.name == "cpython" and sys.version_info[:2] <= NEWEST_PYTHON
