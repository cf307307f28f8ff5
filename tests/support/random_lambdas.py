"""Draws Python functions, and compares their traces with their tables on every argument."""

import math
import operator
import random
import re
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

import raspwire as rw
from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import identity
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.interpreter import evaluate
from raspwire.compiler.lower.context import Context
from raspwire.compiler.lower.program import lowered_values
from raspwire.compiler.lower.tracing.calls import trace
from raspwire.compiler.lower.values import Mixed, Number, Row, words_of
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.reference import node_values

TOKENS = range(-4, 6)
FRAME = list(product(TOKENS, repeat=2))
KINDS = {
    "int": lambda t: t,
    "wide": lambda t: t * 1009 + 3,
    "huge": lambda t: t + (2**53 - 2),
    "bool": lambda t: t > 0,
    "half": lambda t: t / 2,
    "tenth": lambda t: t / 10,
    "ratio": lambda t: (t + 2) / (t * t + 2),
    "optional": lambda t: rw.where(t == 1, None, t),
    "any number": lambda t: rw.where(t < -1, t == -2, rw.where(t > 2, t / 4, t)),
    "string": lambda t: rw.lookup(["", "a", "ab", "B", "7"], t % 5),
    "anything": lambda t: rw.lookup([None, 0, "a", 1.0, True, (1, "b"), 0.3, (), -2, "7"], t + 4),
    "tuple": lambda t: rw.Vector([t % 3, t > 0]),
}
_USUAL = ["int"] * 10 + ["half", "optional", "bool"] * 2 + list(KINDS)
_CONSTANTS = ["0", "1", "2", "3", "-1", "7", "-3", "4"] * 3 + [
    "0.5", "0.1", "2.0", "0.0", "True", "False", "None", "'a'", "2**53", "1e300",
]  # fmt: skip
_FORMS = [
    *(f"(@ {op} @)" for op in ["+", "-", "*", "==", "<", "<=", "!=", ">", ">=", "and", "or"] * 2),
    *(f"(@ {op} @)" for op in ["/", "//", "%", "&", "|", "^"]),
    *["(@ if @ else @)"] * 6,
    "(@ < @ <= @)", "(@ == @ != @)", "(not @)", "(-@)", "(+@)", "(~@)", "(@ ** 2)", "(@ ** -1)",
    "(@ ** 0.5)", "(@ << 2)", "(@ >> 1)", "(@ >> (@ % 3))", "(@ / 2)", "(@ / 3)", "(@ * 0.1)",
    "min(@, @)", "max(@, @, @)", "max((@, @))", "abs(@)", "int(@)", "float(@)", "bool(@)",
    "round(@)", "round(@, 1)", "math.floor(@)", "math.ceil(@)", "math.copysign(1, @)", "str(@)",
    "len(@)", "divmod(@, @)", "(@, @)", "(@, @)[@]", "@[0]", "[3, 1, 4][@]",
    "{0: 5, 'a': 1}.get(@, @)",
    "((@, @) < (@, @))", "((@, @) == (@, @))", "(@ in (@, 2, None))", "(@ not in {0, 3})",
    "(@ in range(3))", "(@ is None)", "(@ is not None)", "(@ is True)", "(type(@) is int)",
    "(type(@) == type(@))", "isinstance(@, int)", "isinstance(@, (float, str))", "@.upper()",
    "sum(z > @ for z in (1, @))", "any(z == @ for z in (@, 2))", "[z + 1 for z in (@, @)]",
    "(lambda z, w=@: z - w * @)(@)", "operator.sub(@, @)", "clamp(@, high=@)", "guarded(@, @)",
    "checked(@)", "halvings(@)", "STEPS[0](@)", "STEPS[@ > 0](@)", "(lambda *z: max(*z))(@, @)",
]  # fmt: skip


def clamp(x, low=-2, *, high):
    if x < low:
        x = low
    x, high = (high, x) if x > high else (x, high)
    return x


def guarded(x, y):
    try:
        return x // y
    except ZeroDivisionError:
        return -1


def checked(x):
    if x == 2:
        raise ValueError("two")
    assert x != -1, "minus one"
    return x


def halvings(x):
    count = 0
    while 0 < x < 99 and count < 9:
        x //= 2
        count += 1
    return count


def draw(seed):
    """The source of a function of x and y, and the kind of each."""
    generator = random.Random(seed)

    def expression(depth):
        if depth == 0:
            is_constant = generator.random() < 0.3
            return f"({generator.choice(_CONSTANTS)})" if is_constant else generator.choice("xy")
        first, *rest = generator.choice(_FORMS).split("@")
        return first + "".join(expression(generator.randrange(depth)) + text for text in rest)

    while not re.search(r"\b[xy]\b", body := expression(generator.randint(1, 4))):
        pass
    return f"lambda x, y: {body}", *generator.choices(_USUAL, k=2)


def function_of(source):
    """Python compiles the attributes of a module that it sees imported in a way of their own."""
    names = {f.__name__: f for f in (clamp, guarded, checked, halvings, operator)}
    names["STEPS"] = [lambda z: z + 1, abs]
    exec(f"import math\nfunction = {source}", names)
    return names["function"]


@cache
def _arguments(x_kind, y_kind):
    x, y = rw.features(2)
    vectors = KINDS[x_kind](x), KINDS[y_kind](y)
    program = rw.program(rw.map(max, *vectors), vocab=TOKENS, max_len=len(FRAME))
    return program, list(zip(*node_values(program, FRAME, program.output.args), strict=True))


def is_traced(function, x_kind="int", y_kind="int"):
    """If it is, this asserts that the trace and the table agree, in types and failures too."""
    program, arguments = _arguments(x_kind, y_kind)
    reducer = KernelChooser(Builder(program.problem), rw.Hardware())
    nodes = program.output.args
    operands = [lowered_values(rw.Program(node, program.problem), reducer)[node] for node in nodes]
    ctx = Context(reducer, strict_kinds=False)
    if (traced := trace(ctx, function, operands)) is None:
        return False
    assert not ctx.take_checks()
    value, failures = traced
    tokens = [program.problem.vocabulary.encode(token) for token in FRAME]
    words = evaluate([*words_of(value), *failures.values()], len(FRAME), tokens)
    columns = {word: np.broadcast_to(found, (len(FRAME), 1))[:, 0] for word, found in words.items()}
    for at, atoms in enumerate(arguments):
        raised = [name for name, where in failures.items() if columns[where][at]]
        try:
            expected = constants.apply(Op.CALL, function, atoms)
        except constants.Undefined as error:
            assert raised == [str(error).partition(":")[0]], atoms
        else:
            assert not raised, atoms
            assert identity(_atom(value, columns, at)) == identity(expected), atoms
    return True


def _atom(x, columns, at):
    if isinstance(x, Row):
        return tuple(_atom(element, columns, at) for element in x.elements)
    if isinstance(x, Mixed):
        return _atom(x.symbol if columns[x.is_symbol][at] else x.number, columns, at)
    if not isinstance(x, Number):
        code = x.codes[tuple(columns[axis][at] - axis.low for axis in x.axes)]
        assert code >= 0
        return x.atoms[code]
    below = x.unit * math.prod(columns[factor][at] for factor in x.factors)
    value = Fraction(columns[x.numerator][at], below)
    assert x.low <= value <= x.high
    if columns[x.is_float][at]:
        return value
    assert value.denominator == 1
    return bool(value) if columns[x.is_bool][at] else int(value)
