"""Bit operations mean what Python's do, and are wiring and gates."""

import operator
import random
import warnings

import pytest

import raspwire as rw
from raspwire.compiler.cells.logic import Adder, LogicTable, Rom
from raspwire.compiler.ir.words import WordOp
from support.circuits import assert_ir_is_right, count, design_of
from support.command_line import raspwire

x, i = rw.tokens, rw.indices
OPERATIONS = {
    "and": (rw.bit_and, operator.and_),
    "or": (rw.bit_or, operator.or_),
    "xor": (operator.xor, operator.xor),
    "not": (lambda a, b: rw.bit_not(a), lambda a, b: ~a),
    "left": (lambda a, b: a << b % 70,) * 2,
    "right": (lambda a, b: a >> abs(b) % 300,) * 2,
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(
    "vocab", [range(-5, 12), range(3, 200), range(-(1 << 90), 1 << 64)], ids=str
)
def test_each_means_what_pythons_does(name, vocab):
    ours, pythons = OPERATIONS[name]
    rng = random.Random(0)
    rows = [[rng.randint(vocab[0], vocab[-1]) for _ in range(2)] for _ in range(12)]
    rows += [[vocab[0], vocab[-1]], [vocab[-1], vocab[0]]]
    program = rw.program(ours(*rw.features(2)), vocab=vocab, max_len=len(rows))
    assert rw.run(program, [rows]).outputs == [[pythons(*row) for row in rows]]
    if len(str(vocab)) < 20 or name in ("and", "xor"):
        assert rw.simulate(rw.compile(program), [rows], simulator="amaranth").ok


@pytest.mark.parametrize("vocab", ["0..255", "0..0xFFFFFFFFFFFF"])
def test_they_are_wiring_and_gates(vocab):
    design = design_of(
        rw.bit_or(x ^ x >> 3, rw.bit_and(x << 2, rw.bit_not(x))), vocab, checked=False
    )
    assert not any(isinstance(c, Adder | LogicTable | Rom) for c in design.netlist.cells.values())
    assert count(design_of(rw.bit_and(x >> 2, 0xF) << 1, vocab), WordOp.AND) == 0


@pytest.mark.parametrize("result", [x / 2 ^ 1, 1 << x - 2, 8 >> x - 2, rw.where(x > 1, x, "a") ^ 1])
def test_what_python_refuses_flags_the_frame(result):
    design = design_of(result, "0..3", max_len=2)
    assert rw.run(design.program, [[1]]).status == ["error"]
    assert rw.simulate(rw.compile(design.program), [[1], [3], [2]], simulator="amaranth").ok


def test_a_table_that_is_linear_is_taken_for_its_gates():
    gray = rw.lookup([at ^ at >> 1 for at in range(512)], x)
    near_miss = rw.lookup([at ^ at >> 1 ^ (at == 300) for at in range(512)], x)
    for table, tables in ((gray, 0), (near_miss, 1)):
        design = design_of(table ^ i, "0..511")
        assert count(design, WordOp.TABLE) == tables
        assert_ir_is_right(design)


def test_a_rasp_file_has_the_functions_and_the_literals(tmp_path):
    (source := tmp_path / "bits.rasp").write_text(
        """x = tokens_int;
        def bit_or(a, b) { return a - b; }  # a file's own name hides the built-in one
        y = [bit_and(x, 0x0F), bit_xor(x, 0b1_01), bit_not(x), shift_left(x, 2), shift_right(x, 4),
             bit_or(x, ord("A")), shift_left(0XfF, 1)];"""
    )
    ran = raspwire("run", source, "--output", "y", "--json", "[67]")
    assert ran.json["outputs"] == [[[3, 70, -68, 268, 4, 2, 510]]]


@pytest.mark.parametrize(
    ("make", "remedy"),
    [(lambda: x & 1, "bit_and"), (lambda: (x > 1) | 2, "bit_or"), (lambda: ~(x + i), "bit_not")],
)
def test_a_logical_operator_on_a_number_warns_at_its_line(make, remedy):
    with pytest.warns(UserWarning, match=remedy) as caught:
        rw.program(make(), vocab="0..255", max_len=4)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("vocab", "test"),
    [("0..1", x & ~x), ("0..255", x % 2 & (x >> 7) | rw.where(x > 3, 1, 0) & rw.bit_and(x, 1))],
)
def test_one_on_bits_does_not(vocab, test):
    with warnings.catch_warnings(action="error"):
        rw.program(test, vocab=vocab, max_len=4)
