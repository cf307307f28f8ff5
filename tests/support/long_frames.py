"""Seeded random programs in the shapes that have kernels for long frames, and their near misses."""

import random

from raspwire.compiler.graph.nodes import Reduction
from support.random_programs import Generator

_VOCABULARIES = [
    list(range(2)), list(range(5)), list(range(8)), list(range(40)), list(range(-20, 21)),
    list(range(3, 100)), list(range(256)), list(range(-150, 150)), [2, 7, 40], list("abcde"),
]  # fmt: skip
_LENGTHS = [9, 13, 16, 16, 17, 20, 24, 31, 32, 32, 33, 40, 47, 64, 70]


def long_recipe(seed):
    """With `prices`, each choice of kernel is drawn, so that small problems meet them all."""
    return _LongFrames(random.Random(seed), _VOCABULARIES, _LENGTHS).recipe() | {"prices": seed}


class _LongFrames(Generator):
    def makers(self):
        shapes = [self.keyed] * 6 + [self.windowed, self.bounded, self.sorted] * 2
        plain = [self.arithmetic, self.logic]
        return [self.rng.choice(shapes + plain) for _ in range(self.rng.randint(0, 1))] + [
            self.rng.choice(shapes)
        ]

    def token(self):
        return self.numbers[2]

    def of(self, op, step, constant):
        return self.add(op, step, self.const(constant))

    def positions(self, op, offset=0):
        """Keys whose index is in this relation to the query's, plus `offset`."""
        sides = [self.key(self.index), self.of("ADD", self.index, offset)]
        return self.add({"GE": "LE", "GT": "LT"}.get(op, op), *sides[:: -1 if op[0] == "G" else 1])

    def reduced(self, how, selector, value, default):
        return self.add("AGGREGATE", selector, self.key(value), self.const(default), attr=how)

    def mark(self):
        return self.add(
            "EQ", self.of("MOD", self.token(), self.rng.choice([2, 3, 7])), self.const(0)
        )

    def monotone(self):
        """Or, now and then, nearly so."""
        rng, form = self.rng, self.rng.randrange(7)
        before = self.positions(rng.choice(["LE", "LE", "LT"]))
        marked = self.add("AND", before, self.key(self.mark()))
        if form == 0:
            step = self.add("FLOOR", self.of("DIV", self.index, rng.choice([2, 5, 8, 20])))
        elif form == 1:
            steps = self.of("SUB", self.of("MOD", self.token(), 3), rng.choice([0, 0, 0, 1, 2]))
            step = self.reduced("SUM", before, steps, 0)
        elif form == 2:
            step = self.reduced("RIGHTMOST", marked, self.index, rng.choice([-1, -1, 0, 3]))
        elif form == 3:
            step = self.reduced(
                rng.choice(["MAX", "MIN"]), before, self.token(), rng.choice([-999, 0, 999])
            )
        else:
            step = self.add("WIDTH", marked)
        change = rng.randrange(10)
        if change == 0:
            return self.of(rng.choice(["MOD", "MUL", "LT"]), step, rng.choice([2, 3]))
        if change == 1:
            return self.add(rng.choice(["ADD", "SUB"]), step, self.monotone())
        return self.add("FLOOR", self.of("DIV", step, -2)) if change == 2 else step

    def some_key(self):
        rng, x, form = self.rng, self.token(), self.rng.randrange(9)
        if form < 2:
            return self.monotone()
        if form == 2:
            return self.of("MOD", rng.choice([x, self.index]), rng.choice([3, 4, 19, 64]))
        if form == 3:
            return self.reduced("MEAN", self.positions("EQ", -1), x, rng.choice([-1, 0]))
        if form == 4:
            self.symbols = self.symbols or [self.add("TO_STR", x)]
            return self.symbols[0]
        if form == 6:
            return self.add("MUL", x, self.of("SUB", x, rng.choice([0, 3])))
        return self.recent(self.numbers[2:]) if form == 5 else x

    def key_test(self):
        rng, key = self.rng, self.some_key()
        query = key
        if key not in self.symbols and rng.random() < 0.3:
            query = rng.choice(
                [self.token(), self.of("ADD", key, 1), self.add("SUB", self.const(9), key)]
            )
        if key not in self.symbols and rng.random() < 0.1:
            sides = (
                self.of("MUL", key, rng.choice([2, 4])),
                self.of("MOD", self.token(), rng.choice([2, 4])),
            )
            key, query = rng.sample(sides, 2)
        if key not in self.symbols and rng.random() < 0.05:
            low, high = (self.of("ADD", query, offset) for offset in (-2, rng.choice([0, 3])))
            return self.add(
                "AND", self.add("LE", low, self.key(key)), self.add("LE", self.key(key), high)
            )
        op = rng.choice(["EQ"] * 7 + ["LT", "LE"])
        test = self.add(op, *rng.sample([self.key(key), query], 2))
        return self.add("NOT", test) if rng.random() < 0.1 else test

    def since(self):
        """Keys from the latest marked token on."""
        rng = self.rng
        marked = self.add("AND", self.positions(rng.choice(["LE", "LT"])), self.key(self.mark()))
        how = rng.choice(["RIGHTMOST", "RIGHTMOST", "MAX", "LEFTMOST"])
        start = self.reduced(how, marked, self.index, rng.choice([-1, -1, 0, 2]))
        if (form := rng.randrange(5)) == 0:
            marks = self.add("IF", self.mark(), self.index, self.const(rng.choice([0, 0, -1, 2])))
            start = self.reduced("MAX", self.positions("LE"), marks, 0)
        elif form == 1:
            start = self.add("SUB", self.index, self.of("MOD", self.index, rng.choice([5, 19])))
        start = self.of("ADD", start, rng.choice([0, 0, 0, 1, -1]))
        return self.add(rng.choice(["LT", "LE"]), start, self.key(self.index))

    def stretch(self):
        rng = self.rng
        near, far = rng.choice([0, 0, 0, 0, 1, 2, 5]), rng.randint(3, self.max_len)
        return rng.choice(
            [
                lambda: [self.positions(rng.choice(["LE", "LT"]), -near)],
                lambda: [self.positions(rng.choice(["LE", "LT"]))],
                lambda: [self.positions("LE")],
                lambda: [],
                lambda: [],
                lambda: [self.since(), self.positions(rng.choice(["LE", "LE", "LT", "GE"]))],
                lambda: [self.positions(rng.choice(["GE", "GT"]), rng.choice([near, -near]))],
                lambda: [self.positions("LE", -near), self.positions("GT", -far)],
                lambda: [self.positions("LE", rng.choice([near, self.max_len - 2]))],
            ]
        )()

    def reduce(self, tests):
        rng = self.rng
        tests += [self.key(self.mark())] * (rng.random() < 0.3) + [self.mark()] * (
            rng.random() < 0.1
        )
        selector = tests[0]
        for test in tests[1:]:
            selector = self.add("OR" if rng.random() < 0.04 else "AND", selector, test)
        if rng.random() < 0.3:
            count = self.add("WIDTH", selector)
            self.numbers.append(self.of("MOD", count, 4) if rng.random() < 0.2 else count)
            return
        value = rng.choice(
            [self.token(), self.token(), self.index, self.mark(), self.recent(self.numbers)]
        )
        if rng.random() < 0.05:
            value = self.of("ADD", self.of("EQ", self.index, self.max_len - 1), 5)
        how = rng.choice([kind.name for kind in Reduction])
        score = [self.key(self.token())] if how == "ARGMAX" else []
        default = self.const(rng.choice([0, -1]))
        self.numbers.append(
            self.add("AGGREGATE", selector, self.key(value), default, *score, attr=how)
        )

    def keyed(self):
        self.reduce(
            [self.key_test() for _ in range(self.rng.choice([1, 1, 1, 2]))] + self.stretch()
        )

    def windowed(self):
        rng = self.rng
        start = rng.randint(-self.max_len, 4)
        end = start + rng.randint(2, self.max_len)
        self.reduce(
            [
                self.positions("GE", start) if rng.random() < 0.7 else self.since(),
                self.positions("LE", rng.choice([end, 0, 0])),
            ]
        )

    def place(self):
        rng, x = self.rng, self.token()
        first = self.reduced(
            "MEAN", self.add("EQ", self.key(self.index), self.const(rng.choice([0, 0, 2]))), x, 0
        )
        return rng.choice(
            [
                lambda: self.const(rng.choice([1, 3, 9, self.max_len - 1])),
                lambda: self.of(
                    "ADD", self.of("MOD", first, rng.choice([4, 7])), rng.choice([-1, 0, 2])
                ),
                lambda: self.add("ADD", self.index, self.of("MOD", x, rng.choice([3, 7]))),
                lambda: self.of("ADD", self.index, rng.choice([1, 5, 9, 12])),
                lambda: self.of("MOD", x, 6),
                lambda: self.of("SUB", self.length, rng.choice([1, 2])),
            ]
        )()

    def bounded(self):
        """Fields at known places, and what is made of several of them."""
        rng = self.rng
        for _ in range(count := rng.choice([1, 1, 2, 3])):
            if rng.random() < 0.2:
                self.numbers.append(self.compare(self.place(), self.length))
            else:
                self.reduce(
                    [
                        self.add(
                            rng.choice(["EQ", "EQ", "LT", "LE"]), self.key(self.index), self.place()
                        )
                    ]
                )
        if rng.random() < 0.15:
            total = self.reduced("SUM", self.const(True), self.token(), 0)
            small = rng.choice(
                [
                    self.add("MOD", self.numbers[-1], total),
                    self.add("REQUIRE", self.of("LE", total, 9), total),
                ]
            )
            self.numbers.append(self.compare(small, self.length))
        elif count > 1:
            self.numbers.append(
                self.compare(self.add("ADD", *self.numbers[-2:]), self.numbers[-count])
            )

    def sorted(self):
        rng, key = self.rng, self.rng.choice([self.token(), self.some_key()])
        ties = self.add(
            "AND",
            self.add("EQ", self.key(key), key),
            self.positions(rng.choice(["LT", "LT", "GT"])),
        )
        rank = self.add(
            "WIDTH", self.add("OR", self.add("LT", *rng.sample([self.key(key), key], 2)), ties)
        )
        if rng.random() < 0.1:
            self.numbers.append(rank)
            return
        value = rng.choice([self.token(), self.index])
        step = self.reduced("MEAN", self.add("EQ", self.key(rank), self.index), value, 0)
        count = self.const(rng.choice([1, 2, 4, 7]))
        count = self.add("SUB", self.length, count) if rng.random() < 0.35 else count
        self.numbers.append(
            rng.choice(
                [
                    lambda: step,
                    lambda: step,
                    lambda: self.add("IF", self.compare(self.index, count), step, self.const(0)),
                    lambda: self.add("IF", self.add("LT", self.index, count), step, self.token()),
                    lambda: self.reduced(
                        rng.choice(["SUM", "RIGHTMOST"]),
                        self.add("LE", self.key(self.index), count),
                        step,
                        0,
                    ),
                    lambda: self.reduced(
                        "MEAN", self.add("EQ", self.key(self.index), count), step, 0
                    ),
                ]
            )()
        )
