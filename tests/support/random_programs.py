"""Seeded random programs over every operation and form of selector.

A recipe is plain JSON, so that a failure can be shrunk and then kept as a regression test. Each of
its steps is [operation, attribute, *numbers of earlier steps], and the last one is the output.
"""

import math
import random
from fractions import Fraction

import raspwire as rw
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.graph.encoding import atom_from_json, atom_to_json
from raspwire.compiler.graph.nodes import Format, Node, Op, Parameter, Reduction
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.recurrence import Trace
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.limits import ENDLESS

FUNCTIONS = {
    "abs": abs,
    "sin": math.sin,
    "inverse": lambda x: 6 / x,
    "none_if_odd": lambda x: None if x % 2 else x,
    "name": lambda x: f"<{x}>",
    "pair": lambda x, y: (x, y),
    "plus": lambda x, y: x + y,
    "blend": lambda x, y: x + y / 8,
    "below": lambda x, y: x < y,
    "next": lambda x, y: x == y + 1,
    "larger": max,
}
_UNARY_FUNCTIONS = ["abs", "sin", "inverse", "none_if_odd", "name"]
_VOCABULARIES = [
    [0, 1], [0, 1, 2], [0, 1, 2, 3], [1, 2, 3, 4, 5], [-3, -2, -1, 0, 1, 2], [5], [2, 7, 40],
    [-900, 0, 3000], list(range(20)), list(range(-150, 150)), list("abc"), ["b", "", "ab", "10"],
    [Fraction(-3, 2), Fraction(1, 4), 2], ["a", 1, None], [False, True],
]  # fmt: skip
_LENGTHS = [1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 12, 16, 21, 33, 48]
_NUMBERS = [0, 0, 1, 1, 1, 2, 2, 3, -1, -2, 4, 5, 7, 12, Fraction(1, 2), Fraction(-2, 3), True]
_SYMBOLS = ["a", "b", "", "xy", None]
WEIGHTS = Parameter("weights", (3,), -5, 6, 1)


def build(recipe):
    nodes = []
    for name, attr, *operands in recipe["steps"]:
        op, args = Op[name], [nodes[at] for at in operands]
        nodes.append(
            _scan(*attr, args) if op is Op.SCAN else Node(op, *args, attr=_attribute(op, attr))
        )
    vocabulary = Vocabulary.parse(atom_from_json(recipe["vocabulary"]))
    problem = Problem(vocabulary, recipe["max_len"], recipe["min_len"])
    program = Program(nodes[-1], problem, strict_kinds=recipe["strict"])
    if (emit := recipe.get("emit")) in (None, "last"):
        return program.emitting(emit) if emit else program
    return program.emitting(_KEPT[emit](nodes[-1]))


_KEPT = {
    "true": lambda result: result,
    "none": lambda result: Node(Op.LT, Node(Op.INDEX), Node(Op.CONST, attr=0)),
    "repeats": lambda result: node_of(
        rw.aggregate(rw.select(rw.indices, rw.indices - 1, "=="), rw.tokens, None) == rw.tokens
    ),
    "thirds": lambda result: node_of(rw.indices % 3 == 1),
}


def _scan(ranges, initial, body, following, operands):
    """The steps of `body` are numbered after the states and the operands."""
    trace = Trace([Vocabulary.parse(range(*each)) for each in ranges], initial, None)
    nodes = [*trace.states, *operands]
    for name, attr, *reads in body:
        nodes.append(Node(Op[name], *(nodes[at] for at in reads), attr=_attribute(Op[name], attr)))
    return trace.results([nodes[at] for at in following])[0]


def _attribute(op, attr):
    match op:
        case Op.CONST | Op.LOOKUP:
            return atom_from_json(attr)
        case Op.CALL:
            return FUNCTIONS[attr]
        case Op.FIXED:
            return Format(*attr)
        case Op.AGGREGATE:
            return Reduction[attr]
        case Op.PARAMETER:
            return WEIGHTS, attr
    return None


def random_frames(problem, rng, count):
    """Legal frames, with the longest and the shortest among them."""
    longest = 70 if problem.is_endless else problem.max_len
    lengths = [longest, problem.min_len, problem.min_len, longest]
    lengths += [rng.randint(problem.min_len, longest) for _ in range(count - 4)]
    pools = (rng.choices(problem.vocabulary.values, k=rng.choice([1, 3, 40])) for _ in lengths)
    return [rng.choices(pool, k=length) for pool, length in zip(pools, lengths, strict=True)]


def random_recipe(seed):
    return Generator(random.Random(seed), _VOCABULARIES, _LENGTHS).recipe()


def stream_recipe(seed):
    """With scans, bit operations and kept results."""
    rng = random.Random(seed)
    recipe = StreamGenerator(rng, _VOCABULARIES[:11], _LENGTHS).recipe()
    return recipe | {"emit": rng.choice([None, None, "last", "last", *_KEPT])}


def endless_recipe(seed):
    rng = random.Random(seed)
    recipe = stream_recipe(seed) | EndlessGenerator(rng, _VOCABULARIES[:11], [3]).recipe()
    return recipe | {"max_len": ENDLESS}


class Generator:
    """Mostly keeps numbers and symbols apart, so that most frames are not flagged."""

    def __init__(self, rng, vocabularies, lengths):
        self.rng = rng
        self.steps = []
        self.tokens = rng.choice(vocabularies)
        self.max_len = rng.choice(lengths)
        self.index, self.length, token = (self.add(op) for op in ("INDEX", "LENGTH", "TOKEN"))
        self.numbers, self.symbols = [self.index, self.length], []
        if isinstance(self.tokens[0], str):
            self.symbols.append(token)
            token = self.add("EQ", token, self.const(self.tokens[0]))
        self.numbers += [token, token]

    def makers(self):
        makers = [self.arithmetic] * 4 + [self.aggregate] * 5 + [self.width] * 2
        makers += [self.logic, self.unary, self.call, self.text, self.look_up, self.placed]
        return (self.rng.choice(makers) for _ in range(self.rng.randint(1, 7)))

    def recipe(self):
        rng = self.rng
        for make in self.makers():
            make()
        results = [len(self.steps) - 1, *rng.choices(self.numbers[2:] + self.symbols, k=2)]
        self.add("PACK", *results[: rng.randint(1, 3)])
        if rng.random() < 0.5:
            self.steps.pop()
        return {
            "vocabulary": atom_to_json(tuple(self.tokens)),
            "max_len": self.max_len,
            "min_len": rng.choice([1, 1, 1, self.max_len, rng.randint(1, self.max_len)]),
            "strict": rng.random() < 0.5,
            "steps": self.steps,
        }

    def add(self, op, *operands, attr=None):
        self.steps.append([op, attr, *operands])
        return len(self.steps) - 1

    def const(self, atom):
        return self.add("CONST", attr=atom_to_json(atom))

    def recent(self, pool):
        return pool[-1 - min(int(self.rng.expovariate(0.4)), len(pool) - 1)]

    def number(self):
        chance = self.rng.random()
        if chance < 0.02:
            return self.add("PARAMETER", attr=self.rng.randrange(3))
        if chance < 0.03:
            return self.symbol()
        return self.const(self.rng.choice(_NUMBERS)) if chance < 0.25 else self.recent(self.numbers)

    def symbol(self):
        if self.symbols and self.rng.random() < 0.7:
            return self.recent(self.symbols)
        return self.const(self.rng.choice(_SYMBOLS))

    def key(self, step):
        return self.add("KEY", step)

    def compare(self, a, b):
        op = self.rng.choice(["EQ", "EQ", "LT", "LE"])
        test = self.add(op, *self.rng.sample([a, b], 2))
        return self.add("NOT", test) if self.rng.random() < 0.15 else test

    def test(self):
        pick = self.symbol if self.symbols and self.rng.random() < 0.3 else self.number
        return self.compare(pick(), pick())

    def arithmetic(self):
        op = self.rng.choice(["ADD", "ADD", "SUB", "SUB", "MUL", "MUL", "DIV", "MOD", "POW"])
        right = self.number()
        if op == "POW" and self.rng.random() < 0.9:
            right = self.const(self.rng.choice([0, 2, 2, 3, -1, Fraction(1, 2)]))
        self.numbers.append(self.add(op, self.recent(self.numbers), right))

    def unary(self):
        rng = self.rng
        op = rng.choice(["ROUND", "FLOOR", "TO_INT", "TO_FLOAT", "TO_BOOL", "FIXED", "EXP"])
        rounding = rng.choice(["half_up", "half_even", "floor"])
        grid = [rng.randint(0, 4), rng.choice([None, 5, 8]), rounding]
        step = self.add(op, self.recent(self.numbers), attr=grid if op == "FIXED" else None)
        self.numbers.append(self.add("FIXED", step, attr=grid) if op == "EXP" else step)

    def logic(self):
        form = self.rng.randrange(5)
        a, b = self.number(), self.number()
        if form == 0:
            step = self.add(self.rng.choice(["AND", "OR"]), self.test(), self.test())
        elif form == 1:
            step = self.add("REQUIRE", self.compare(a, self.const(self.rng.randint(-1, 9))), a)
        else:
            step = self.add("IF", self.compare(a, b) if form == 2 else self.test(), a, b)
        self.numbers.append(step)

    def call(self):
        name = self.rng.choice(list(FUNCTIONS))
        operands = [self.number() for _ in range(1 if name in _UNARY_FUNCTIONS else 2)]
        pool = self.symbols if name in ("name", "pair", "none_if_odd") else self.numbers
        pool.append(self.add("CALL", *operands, attr=name))

    def text(self):
        form = self.rng.randrange(6)
        if form == 5:
            self.numbers.append(self.compare(self.joined(), self.joined()))
        elif form < 2:
            other = self.symbol() if form else self.number()
            self.symbols.append(self.add("IF", self.test(), self.symbol(), other))
        elif form == 2:
            self.symbols.append(self.add("TO_STR", self.recent(self.numbers)))
        else:
            op, other = ("ADD", self.symbol()) if form == 3 else ("MUL", self.test())
            self.symbols.append(self.add(op, self.symbol(), other))

    def joined(self):
        word = self.const(self.rng.choice(["", "1", "10", "2a"]))
        for _ in range(self.rng.randint(0, 3)):
            part = self.add("TO_STR", self.rng.choice([self.number, self.symbol])())
            word = self.add("ADD", *self.rng.sample([word, part], 2))
        return word

    def look_up(self):
        rng = self.rng
        at = self.add("MOD", self.recent(self.numbers), self.const(rng.randint(2, 4)))
        at = at if rng.random() < 0.8 else self.recent(self.numbers)
        if rng.random() < 0.4:
            self.numbers.append(self.add("PICK", at, *(self.number() for _ in range(3))))
        else:
            pool, atoms = rng.choice([(self.numbers, _NUMBERS), (self.symbols, _SYMBOLS)])
            pool.append(self.add("LOOKUP", at, attr=atom_to_json(tuple(rng.choices(atoms, k=4)))))

    def position(self):
        """A function of the index, and perhaps of the length."""
        rng, step = self.rng, self.index
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            op = rng.choice(["ADD", "SUB", "SUB", "MUL", "MOD", "DIV"])
            if op == "SUB" and rng.random() < 0.3:
                step = self.add("SUB", self.length, step)
            else:
                step = self.add(op, step, self.const(rng.choice([1, 1, 2, 2, 3, 4, 10])))
            step = self.add("FLOOR", step) if op == "DIV" and rng.random() < 0.8 else step
        return step

    def selector(self, depth=0):
        rng, form = self.rng, self.rng.randrange(12 if depth < 2 else 8)
        if form >= 8:
            op = rng.choice(["AND", "AND", "AND", "AND", "OR"])
            both = self.add(op, self.selector(depth + 1), self.selector(depth + 1))
            return self.add("NOT", both) if rng.random() < 0.1 else both
        if form < 3:
            return self.compare(self.key(self.position()), self.position())
        if form == 3:
            return self.compare(self.key(self.index), self.number())
        if form == 4:
            return rng.choice([self.key(self.test()), self.const(True), self.test()])
        if form == 5 and rng.random() < 0.4:
            name = rng.choice(["below", "next"])
            return self.add("CALL", self.key(self.number()), self.number(), attr=name)
        pick = self.symbol if self.symbols and rng.random() < 0.4 else self.number
        keys = pick()
        return self.compare(self.key(keys), keys if rng.random() < 0.5 else pick())

    def width(self):
        self.numbers.append(self.add("WIDTH", self.selector()))

    def aggregate(self, selector=None):
        rng = self.rng
        selector = self.selector() if selector is None else selector
        how = rng.choice(["MEAN", "MEAN", "MEAN", *(kind.name for kind in Reduction)])
        symbolic = self.symbols and how not in ("SUM", "MAX", "MIN") and rng.random() < 0.3
        value = self.key(self.symbol() if symbolic else self.number())
        if not symbolic and rng.random() < 0.15:
            value = self.add(rng.choice(["MUL", "SUB", "DIV"]), value, self.number())
        default = self.symbol() if symbolic else rng.choice([self.const(0), self.number()])
        score = [self.key(self.number())] if how == "ARGMAX" else []
        step = self.add("AGGREGATE", selector, value, default, *score, attr=how)
        (self.symbols if symbolic else self.numbers).append(step)

    def placed(self):
        """Sorts and packings, and near misses that must not be taken for them."""
        rng, x = self.rng, self.recent(self.numbers)
        order = [self.key(self.index), self.index][:: rng.choice([1, 1, -1])]
        earlier = self.add(rng.choice(["LT", "LT", "LT", "LE"]), *order)
        if rng.random() < 0.3:
            kept = self.key(test := self.test())
            place = self.add("WIDTH", self.add("AND", kept, earlier))
            if rng.random() < 0.4:
                nowhere = self.const(rng.choice([-1, -1, 0, self.max_len - 1, self.max_len]))
                kept, place = self.const(True), self.add("IF", test, place, nowhere)
        else:
            kept = self.const(True)
            smaller = self.add("LT", *rng.sample([self.key(x), x], 2))
            twins = self.add("AND", self.add("EQ", self.key(x), x), earlier)
            if rng.random() < 0.5:
                place = self.add("WIDTH", self.add("OR", smaller, twins))
            else:
                place = self.add("ADD", self.add("WIDTH", smaller), self.add("WIDTH", twins))
        if rng.random() < 0.3:
            place = self.add("SUB", *rng.choice([(place, self.const(1)), (self.length, place)]))
        goes_here = self.add("AND", kept, self.add("EQ", self.key(place), self.index))
        if rng.random() < 0.2:
            goes_here = self.add("AND", goes_here, self.selector(2))
        self.aggregate(goes_here)


class StreamGenerator(Generator):
    def makers(self):
        makers = [self.scan] * 3 + [self.bitwise] * 2
        makers += [self.arithmetic, self.aggregate, self.aggregate, self.width, self.logic]
        return (self.rng.choice(makers) for _ in range(self.rng.randint(1, 4)))

    def whole(self):
        step = self.recent(self.numbers)
        return self.add("FLOOR", step) if self.rng.random() < 0.9 else step

    def bitwise(self):
        rng = self.rng
        op = rng.choice(["BIT_AND", "BIT_OR", "BIT_XOR", "BIT_XOR", "SHIFT_LEFT", "SHIFT_RIGHT"])
        right = self.whole() if rng.random() < 0.6 else self.const(rng.choice([-3, 1, 2, 5, 12]))
        if op.startswith("SHIFT") and rng.random() < 0.9:
            right = self.add("MOD", right, self.const(5))
        self.numbers.append(self.add(op, self.whole(), right))

    def scan(self):
        """Of few states, of many, or linear over GF(2). A few leave their range."""
        rng, body = self.rng, []
        is_linear = rng.random() < 0.3
        sizes = rng.choices(
            [4, 16, 256] if is_linear else [2, 2, 3, 5, 8, 50], k=rng.choice([1, 1, 2, 3])
        )
        lows = [0 if is_linear else rng.choice([0, 0, 0, -2, 3]) for _ in sizes]
        operands = [self.whole() for _ in range(rng.randint(1, 2))]
        pool = list(range(leaves := len(sizes) + len(operands)))

        def add(op, *reads, attr=None):
            body.append([op, attr, *reads])
            return leaves + len(body) - 1

        def const(value):
            return add("CONST", attr=value)

        def step():
            a, b = rng.choice(pool), rng.choice(pool)
            if is_linear:
                op = rng.choice(["SHIFT_LEFT", "SHIFT_RIGHT", "BIT_AND"])
                return add("BIT_XOR", a, add(op, b, const(rng.randint(1, 3))))
            if rng.random() < 0.3:
                return add("IF", add(rng.choice(["LT", "EQ"]), a, b), *rng.choices(pool, k=2))
            return add(
                rng.choice(["ADD", "ADD", "SUB", "MUL", "BIT_XOR", "BIT_AND", "BIT_OR"]), a, b
            )

        following = []
        for own, (low, size) in enumerate(zip(lows, sizes, strict=True)):
            for _ in range(rng.randint(1, 2)):
                pool.append(step())
            mixed = add("BIT_XOR", pool[-1], own) if rng.random() < 0.5 else pool[-1]
            wrapped = add("MOD", mixed, const(size + (rng.random() < 0.05)))
            following.append(add("ADD", wrapped, const(low)))
        ranges = [[low, low + size] for low, size in zip(lows, sizes, strict=True)]
        initial = [rng.randrange(*each) for each in ranges]
        self.numbers.append(self.add("SCAN", *operands, attr=[ranges, initial, body, following]))


class EndlessGenerator(StreamGenerator):
    """Mostly causal, and mostly asks of a count only what a finite state can tell."""

    def __init__(self, rng, vocabularies, lengths):
        super().__init__(rng, vocabularies, lengths)
        del self.numbers[:2]
        self.numbers *= 2

    def makers(self):
        makers = [self.counted] * 4 + [self.aggregate] * 2 + [self.width, self.scan, self.logic]
        return (self.rng.choice(makers) for _ in range(self.rng.randint(1, 3)))

    def selector(self, depth=0):
        rng = self.rng
        near, far = (
            self.add("SUB", self.index, self.const(rng.choice(back)))
            for back in ([0, 0, 1, 2], [2, 3, 9, 20, 33])
        )
        key = self.key(self.index)
        window = self.add("AND", self.add("LE", key, near), self.add("LE", far, key))
        others = [self.key(self.test()), self.compare(self.key(self.number()), self.number())]
        return rng.choice(
            [window, window, self.add("EQ", key, far), self.add("AND", window, rng.choice(others))]
        )

    def count(self):
        rng, form = self.rng, self.rng.randrange(5)
        earlier = self.add(rng.choice(["LT", "LE", "LE"]), self.key(self.index), self.index)
        marked = self.add("AND", earlier, self.key(self.test()))
        if form == 0:
            return self.index
        if form == 1:
            return self.add("WIDTH", marked)
        if form == 2:
            return self.add("AGGREGATE", marked, self.key(self.number()), self.const(0), attr="SUM")
        if form == 3:
            line = self.add("WIDTH", marked)
            return self.add("WIDTH", self.add("AND", earlier, self.add("EQ", self.key(line), line)))
        how, default = rng.choice(["RIGHTMOST", "MAX"]), self.const(rng.choice([-1, 0]))
        return self.add(
            "SUB",
            self.index,
            self.add("AGGREGATE", marked, self.key(self.index), default, attr=how),
        )

    def counted(self):
        rng, count, form = self.rng, self.count(), self.rng.randrange(4)
        bound = self.const(rng.choice([2, 3, 4, 7, 16]))
        if rng.random() < 0.3:
            count = self.add(
                "FLOOR", self.add(rng.choice(["ADD", "MUL", "DIV"]), count, self.const(3))
            )
        if form < 2:
            self.numbers.append(self.add("MOD", count, bound))
        elif form == 2:
            self.numbers.append(self.compare(count, rng.choice([bound, self.number()])))
        else:
            self.numbers.append(self.add("IF", self.add("LT", count, bound), count, bound))
