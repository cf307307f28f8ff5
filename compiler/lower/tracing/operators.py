"""Python's operators and built-in functions, on terms and on tuples and lists that hold some.

Nothing outside this package is ever handed a term. An operation with no rule here becomes a table
over just the terms that it reads, if it is known to be pure.
"""

import math
import operator
from abc import ABCMeta
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import count
from types import BuiltinFunctionType, MethodDescriptorType
from typing import Any

from raspwire.compiler.graph.atoms import Atom, from_python, to_python
from raspwire.compiler.graph.functions import Accessors
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.lower import coded
from raspwire.compiler.lower.tracing import floats
from raspwire.compiler.lower.tracing.terms import (
    Raised,
    TracedTerm,
    Tracer,
    Unsure,
    is_plain,
    may_be_minus_zero,
)
from raspwire.compiler.lower.values import Coded, Number

_LISTED_MEMBERS = 16
"""`x in` a collection of up to this many is a comparator for each."""
_LARGEST_EXPONENT = 64

_ARITHMETIC = {
    operator.add: Op.ADD,
    operator.sub: Op.SUB,
    operator.mul: Op.MUL,
    operator.truediv: Op.DIV,
}
_LOGIC = {operator.and_: Op.AND, operator.or_: Op.OR}
_BITWISE = {operator.and_: Op.BIT_AND, operator.or_: Op.BIT_OR, operator.xor: Op.BIT_XOR}
_ROUNDINGS: dict[Any, Op] = {
    int: Op.TO_INT,
    math.trunc: Op.TO_INT,
    math.floor: Op.FLOOR,
    round: Op.ROUND,
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_BLIND_TO_MINUS_ZERO = (
    *_COMPARISONS, *_ROUNDINGS, math.ceil, operator.add, operator.sub, operator.truediv,
    operator.mul, operator.floordiv, operator.pow, operator.contains, operator.getitem, abs,
)  # fmt: skip
"""Where the sign of a zero shows in their result, that is -0.0 or 0.0 again."""
_PURE = (
    *_BLIND_TO_MINUS_ZERO, *_BITWISE, operator.lshift, operator.rshift, operator.mod,
    operator.neg, operator.pos, operator.invert, bin, chr, divmod, float, format, hex, len, max,
    min, oct, ord, pow, repr, str,
)  # fmt: skip
_IMMUTABLE = (bool, int, float, str, tuple, frozenset, range)


class Symbolic:
    """Something other than a term that may hold terms."""


class Items(Symbolic):
    """An iterator."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self.iterator = iterator


def is_symbolic(x: object) -> bool:
    return isinstance(x, TracedTerm | Symbolic | Accessors) or any(map(is_symbolic, _contents(x)))


def _contents(x: Any) -> Sequence[Any]:
    if type(x) is slice:
        return x.start, x.stop, x.step
    return x if _is_sequence(x) else ()


def _is_sequence(x: object) -> bool:
    return type(x) in (tuple, list)


def natively(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    try:
        return function(*args, **keywords)
    except (RecursionError, MemoryError):
        raise Unsure from None
    except Exception as error:  # The function is the user's: whatever it raises is a failure.
        raise Raised(type(error).__name__) from None


class Operators:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._apply, self._number = tracer.apply, tracer.number
        self.has_numpy_scalars = False
        """Whether the function is really given NumPy's scalars, for which the terms stand."""
        self._held: list[object] = []
        """What the keys of tables name by its id, which must stay taken."""
        # By the number of operands, or None for any. A rule gives NotImplemented to pass.
        self._rules: dict[tuple[Any, int | None], Callable[..., Any]] = {
            **{(f, 2): partial(self._arithmetic, f) for f in _ARITHMETIC},
            **{(f, 2): partial(self._compare, f) for f in _COMPARISONS},
            **{(f, 2): partial(self._bitwise, f) for f in _BITWISE},
            **{(f, 2): partial(self._shift, f) for f in (operator.lshift, operator.rshift)},
            **{(f, 1): partial(self._round, op) for f, op in _ROUNDINGS.items()},
            **{(f, None): partial(self._extreme, f) for f in (min, max)},
            (operator.floordiv, 2): lambda x, y: self._divide(x, y, Op.FLOOR),
            (operator.mod, 2): lambda x, y: self._divide(x, y, Op.MOD),
            (divmod, 2): lambda *xs: (self(operator.floordiv, *xs), self(operator.mod, *xs)),
            (operator.pow, 2): self._power,
            (pow, 2): self._power,
            (operator.neg, 1): lambda x: self._signed(Op.SUB, x),
            (operator.pos, 1): lambda x: self._signed(Op.ADD, x),
            (operator.invert, 1): self._invert,
            (abs, 1): self._absolute,
            (math.ceil, 1): self._ceiling,
            (float, 1): self._float,
            (bool, 1): self._bool,
            (operator.not_, 1): lambda x: self._not(self._bool(x)),
            (operator.is_, 2): self._is,
            (type, 1): self._type,
            (isinstance, 2): self._is_instance,
            (operator.contains, 2): self._contains,
            (operator.getitem, 2): self._item,
            (len, 1): lambda x: len(x) if _is_sequence(x) else NotImplemented,
            (tuple, 1): lambda x: tuple(self.items(x)),
            (list, 1): lambda x: list(self.items(x)),
            (zip, None): lambda *xs: Items(zip(*map(self.items, xs), strict=False)),
            (enumerate, 1): lambda x: Items(zip(count(), self.items(x))),
            (sum, 1): self._sum,
            (Accessors, 2): Accessors,
            (any, 1): lambda x: any(map(self.truth, self.items(x))),
            (all, 1): lambda x: all(map(self.truth, self.items(x))),
        }

    def __call__(self, function: Any, *args: Any) -> Any:
        if self.has_numpy_scalars and self._differs_in_numpy(function, args):
            raise Unsure
        if not is_symbolic(args):
            return natively(function, *args)
        if not isinstance(function, BuiltinFunctionType | MethodDescriptorType | type):
            raise Unsure
        rule = self._rules.get((function, len(args))) or self._rules.get((function, None))
        result = rule(*args) if rule else NotImplemented
        return self._tabulated(function, args) if result is NotImplemented else result

    def _differs_in_numpy(self, function: Any, args: Sequence[Any]) -> bool:
        """On its bools `~` is `not`, and `+` is `or`. Its ints have no negative powers."""
        if function in (operator.pow, pow):
            return type(args[1]) is not int or args[1] < 0
        if function in _ARITHMETIC or function in (operator.invert, operator.neg, abs):
            return all(self._type(x) is bool for x in args)
        return function in (operator.is_, type, isinstance)

    def truth(self, x: Any) -> bool:
        test = self._bool(x)
        return self._tracer.decide(test) if isinstance(test, TracedTerm) else test

    def items(self, x: Any) -> Iterator[Any]:
        if isinstance(x, Items):
            return x.iterator
        if _is_sequence(x):
            return iter(_contents(x))
        if is_symbolic(x):
            raise Unsure
        return _stepped(natively(iter, x))

    def method(self, x: TracedTerm, name: str) -> Any:
        """To be called with `x` first."""
        found = getattr(self._tracer.type_of(x), name, None)
        if not isinstance(found, MethodDescriptorType):
            raise Unsure
        return found

    def _numbers(self, *xs: Any) -> list[Number]:
        """Empty unless all are numbers."""
        found = [number for x in xs if (number := self._number(x))]
        return found if len(found) == len(xs) else []

    def _are_ints(self, *xs: Any) -> bool:
        found = self._numbers(*xs)
        return bool(found) and all(map(floats.is_int, found))

    def _bool(self, x: Any) -> TracedTerm | bool:
        if isinstance(x, TracedTerm):
            return self._apply(Op.TO_BOOL, x)
        return bool(natively(bool, x))  # Of what holds terms, Python reads only the length.

    def _not(self, bit: TracedTerm | bool) -> TracedTerm | bool:
        return self._apply(Op.NOT, bit) if isinstance(bit, TracedTerm) else not bit

    def _joined(self, op: Op, bits: Sequence[Any]) -> TracedTerm | bool:
        decisive = op is Op.OR
        if any(bit is decisive for bit in bits):
            return decisive
        terms = [bit for bit in bits if isinstance(bit, TracedTerm)]
        return self._apply(op, *terms) if terms else not decisive

    def _arithmetic(self, function: Any, x: Any, y: Any) -> Any:
        op = _ARITHMETIC[function]
        if _is_sequence(x) and (_is_sequence(y) or type(y) is int):
            return natively(function, x, y)  # Joining and repeating look at no element.
        if not (both := self._numbers(x, y)):
            return self._with_none(function, x, y)
        scales = {Op.MUL: both, Op.DIV: both[1:]}.get(op, [])
        if not (
            (op is not Op.DIV and all(map(floats.is_int, both)))
            or all(map(floats.is_unrounded, both))
            or (any(map(floats.is_power_of_two, scales)) and all(map(floats.is_small, both)))
        ):
            return NotImplemented
        if op is Op.DIV:
            self._check_divisor(y)
        result = self._apply(op, x, y)
        return result if self._number(result) else NotImplemented

    def _with_none(self, function: Any, x: Any, y: Any) -> Any:
        """It makes no difference which number None meets."""
        if (x is None and self._number(y)) or (y is None and self._number(x)):
            return natively(function, *(None if z is None else 1 for z in (x, y)))
        return NotImplemented

    def _check_divisor(self, y: Any) -> None:
        if not self.truth(y):
            raise Raised(ZeroDivisionError.__name__)

    def _divide(self, x: Any, y: Any, part: Op) -> Any:
        if not self._are_ints(x, y):
            return self._with_none(operator.mod, x, y)
        self._check_divisor(y)
        if part is Op.MOD:
            return self._apply(Op.MOD, x, y)
        return self._apply(Op.FLOOR, self._apply(Op.DIV, x, y))

    def _power(self, x: Any, y: Any) -> Any:
        if type(y) is int and 0 <= y <= _LARGEST_EXPONENT and self._are_ints(x):
            return self._tracer.opened(self._apply(Op.POW, x, y))
        return NotImplemented

    def _shift(self, function: Any, x: Any, y: Any) -> Any:
        if type(y) is int and 0 <= y <= _LARGEST_EXPONENT and self._are_ints(x):
            return self(operator.mul if function is operator.lshift else operator.floordiv, x, 2**y)
        return NotImplemented

    def _bitwise(self, function: Any, x: Any, y: Any) -> Any:
        if not self._are_ints(x, y):
            return NotImplemented
        if self._type(x) is self._type(y) is bool:
            return self._apply(_LOGIC[function], x, y) if function in _LOGIC else self._ne(x, y)
        return self._tracer.opened(self._apply(_BITWISE[function], x, y))

    def _ne(self, x: Any, y: Any) -> Any:
        return self._not(self._apply(Op.EQ, x, y))

    def _invert(self, x: Any) -> Any:
        is_int = self._are_ints(x) and self._type(x) is int
        return self._apply(Op.SUB, -1, x) if is_int else NotImplemented

    def _signed(self, op: Op, x: Any) -> Any:
        return self._apply(op, 0, x) if self._number(x) else NotImplemented

    def _absolute(self, x: Any) -> Any:
        if not self._number(x):
            return NotImplemented
        sides = self._signed(Op.SUB, x), self._signed(Op.ADD, x)
        return self._apply(Op.IF, self._apply(Op.LT, x, 0), *sides)

    def _round(self, op: Op, x: Any) -> Any:
        number = self._number(x)
        return (
            self._apply(op, x) if number and floats.keeps_its_rounding(number) else NotImplemented
        )

    def _ceiling(self, x: Any) -> Any:
        if not self._number(x):
            return NotImplemented
        return self(operator.neg, self(math.floor, self._signed(Op.SUB, x)))

    def _float(self, x: Any) -> Any:
        number = self._number(x)
        return self._apply(Op.TO_FLOAT, x) if number and floats.is_small(number) else NotImplemented

    def _extreme(self, function: Any, *args: Any) -> Any:
        def better(best: Any, x: Any) -> Any:
            wins = self(operator.lt if function is min else operator.gt, x, best)
            if isinstance(wins, TracedTerm) and self._numbers(x, best):
                return self._apply(Op.IF, wins, x, best)
            return x if self.truth(wins) else best

        items = self.items(args[0] if len(args) == 1 else args)
        for first in items:
            return reduce(better, items, first)
        raise Raised(ValueError.__name__)

    def _sum(self, x: Any) -> Any:
        items = list(self.items(x))
        if items and not self._are_ints(*items):
            raise Unsure  # How floats are summed depends on the version of Python.
        return reduce(partial(self, operator.add), items, 0)

    def _compare(self, function: Any, x: Any, y: Any) -> Any:
        is_equality = function in (operator.eq, operator.ne)
        kinds = self._kind(x), self._kind(y)
        if None in kinds:
            return NotImplemented
        if kinds[0] != kinds[1]:
            if not is_equality:
                raise Raised(TypeError.__name__)
            return function is operator.ne
        if _is_sequence(x):
            return self._compare_sequences(function, x, y)
        both = self._numbers(x, y)
        if kinds[0] is not str and not (both and floats.keep_their_order(*both)):
            return NotImplemented
        if is_equality:
            return self._apply(Op.EQ, x, y) if function is operator.eq else self._ne(x, y)
        if function in (operator.gt, operator.ge):
            x, y = y, x
        return self._apply(Op.LT if function in (operator.lt, operator.gt) else Op.LE, x, y)

    def _kind(self, x: Any) -> type | None:
        """`float` for every number, and None for what may compare in a way of its own."""
        if isinstance(x, TracedTerm):
            return str if isinstance(x.value, Coded) and not x.value.has_numbers else float
        if _is_sequence(x):
            return type(x) if all(map(self._kind, x)) else None
        return None if not is_plain(x) else float if isinstance(x, int) else type(x)

    def _compare_sequences(self, function: Any, x: Any, y: Any) -> Any:
        pairs = list(zip(x, y, strict=False))
        if function in (operator.eq, operator.ne):
            same = self._joined(Op.AND, [len(x) == len(y), *(self(operator.eq, *p) for p in pairs)])
            return same if function is operator.eq else self._not(same)
        for pair in pairs:
            if not self.truth(self(operator.eq, *pair)):
                return self(function, *pair)
        return function(len(x), len(y))

    def _contains(self, members: Any, x: Any) -> Any:
        if type(members) is range and members.step == 1 and self._are_ints(x):
            ends = self._apply(Op.LE, members.start, x), self._apply(Op.LT, x, members.stop)
            return self._joined(Op.AND, ends)
        is_hashed = type(members) in (set, frozenset, dict) and isinstance(x, TracedTerm)
        if not (_is_sequence(members) or is_hashed) or not self._kind([x, *members]):
            return NotImplemented
        if len(members) > _LISTED_MEMBERS and not is_symbolic(members):
            return NotImplemented
        return self._joined(Op.OR, [self(operator.eq, member, x) for member in members])

    def _item(self, items: Any, index: Any) -> Any:
        if not _is_sequence(items) or not is_symbolic(items):
            return NotImplemented
        if not is_symbolic(index):
            return natively(operator.getitem, items, index)
        if not self._are_ints(index):
            raise Unsure
        for at in range(-len(items), len(items)):
            if self.truth(self._apply(Op.EQ, index, at)):
                return items[at]
        raise Raised(IndexError.__name__)

    def _type(self, x: Any) -> type:
        if isinstance(x, Symbolic):
            raise Unsure
        return self._tracer.type_of(x) if isinstance(x, TracedTerm) else type(x)

    def _is_instance(self, x: Any, classes: Any) -> bool:
        listed = classes if type(classes) is tuple else getattr(classes, "__args__", (classes,))
        if any(type(each) not in (type, ABCMeta) for each in listed):
            raise Unsure  # It may look at the value.
        return bool(natively(issubclass, self._type(x), classes))

    def _is(self, x: Any, y: Any) -> Any:
        if x is None or y is None or self._type(x) is not self._type(y):
            return False
        if self._type(x) is not bool:
            raise Unsure  # Whether equal values are one object is up to the interpreter.
        return self._apply(Op.EQ, x, y)

    def _tabulated(self, function: Any, args: Sequence[Any]) -> Any:
        terms = list(dict.fromkeys(_terms_in(args)))
        sees_signs = function not in _BLIND_TO_MINUS_ZERO
        if not _is_pure(function) or (sees_signs and any(map(may_be_minus_zero, terms))):
            raise Unsure

        def attempt(*atoms: Atom) -> Atom:
            """(the name of the exception or None, the result)."""
            values = dict(zip(terms, map(to_python, atoms), strict=True))
            try:
                result = natively(function, *_filled(args, values))
            except Raised as raised:
                return str(raised), None
            if not is_plain(result):
                raise Unsure
            return None, from_python(result)

        tracer = self._tracer
        key = function, self._key(args)
        attempts = tracer.table(key, attempt, *terms)
        assert isinstance(attempts.value, Coded)
        for name in dict.fromkeys(map(_exception, attempts.value.atoms)):
            if name and tracer.decide(tracer.table(name, partial(_raises, name), attempts)):
                raise Raised(name)
        return tracer.opened(tracer.table("result", _result, attempts))

    def _key(self, x: Any) -> Hashable:
        if _is_sequence(x) or type(x) is slice:
            return type(x), *map(self._key, _contents(x))
        if is_plain(x):
            return type(x).__name__, x
        self._held.append(x)
        return id(x)


def _stepped(iterator: Iterator[Any]) -> Iterator[Any]:
    end = object()
    while (item := natively(next, iterator, end)) is not end:
        yield item


def _is_pure(function: Any) -> bool:
    if isinstance(function, MethodDescriptorType):
        return function.__objclass__ in _IMMUTABLE
    owner = getattr(function, "__self__", None)
    reads = type(owner) in (dict, list) and function.__name__ in ("get", "index", "count")
    return function in _PURE or owner is math or type(owner) in _IMMUTABLE or reads


def _terms_in(x: Any) -> Iterator[TracedTerm]:
    if isinstance(x, Symbolic | Accessors):
        raise Unsure
    if isinstance(x, TracedTerm):
        yield x
    for part in _contents(x):
        yield from _terms_in(part)


def _filled(x: Any, values: Mapping[TracedTerm, Any]) -> Any:
    if isinstance(x, TracedTerm):
        return values[x]
    if not _contents(x):
        return x
    parts = [_filled(part, values) for part in _contents(x)]
    return slice(*parts) if type(x) is slice else type(x)(parts)


def _exception(attempt: Any) -> str | None:
    name: str | None = attempt[0]
    return name


def _raises(name: str, attempt: Atom) -> bool:
    return _exception(attempt) == name


def _result(attempt: Any) -> Atom:
    if _exception(attempt):
        raise coded.Impossible
    result: Atom = attempt[1]
    return result
