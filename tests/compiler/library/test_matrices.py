import runpy
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire import toolkit
from raspwire.toolkit import (
    Block,
    cofactors,
    constant,
    determinant,
    inverse,
    maxmin,
    relu,
    softmax,
)

ROOT = Path(__file__).parents[3]
LENGTH = 40
FRAMES = np.random.default_rng(0).integers(-8, 8, (50, LENGTH))


def block(rows, columns, start=0, count=1):
    """A block of the tokens, and the same from each of FRAMES."""
    m = Block(rw.tokens, rows, columns, start, count)
    return m, FRAMES[:, start : m.end].reshape(-1, count, rows, columns)


def program_of(m, min_len=LENGTH):
    return rw.program(m.values, vocab="-8..7", min_len=min_len, max_len=LENGTH)


def check(m, expected, tolerance=0):
    assert expected.shape[1:] == (m.count, m.rows, m.columns)
    results = np.array(rw.run(program_of(m), FRAMES).outputs)
    assert abs(results[:, : m.end] - expected.reshape(len(FRAMES), -1)).max() <= tolerance
    assert not results[:, m.end :].any()


def numpy_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


SHAPES = [(1, 1), (2, 4), (5, 2, 3), (3, 2, 1, 4), (1, 6, 34)]


@pytest.mark.parametrize("shape", SHAPES)
def test_transposition_relu_and_softmax(shape):
    m, x = block(*shape)
    check(m.T, x.swapaxes(-1, -2))
    check(relu(m), np.maximum(x, 0))
    check(softmax(m), numpy_softmax(x), 2**-9)
    check(softmax(m, 16), numpy_softmax(x), 2**-15)


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_maxmin(shape):
    m, x = block(*shape)
    check(maxmin(m), -np.sort(-x.reshape(-1, 2)).reshape(x.shape))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3), (3, 5, 6)),
        ((4, 1, 30), (1, 6, 2)),
        ((2, 3, 1), (3, 2, 7, 4)),
        ((2, 3, 1, 3), (3, 3, 20)),
        ((1, 3, 0, 2), (3, 3, 20, 2)),
    ],
)
def test_products(left, right):
    (a, x), (b, y) = block(*left), block(*right)
    check(a @ b, x @ y)


def test_sums_and_constants():
    (a, x), (b, y) = block(2, 3), block(2, 3, 9, 3)
    weights = np.array([[0.5, -1], [0, 2], [3, 0.25]])
    check((a - b) @ constant(weights), (x - y) @ weights)
    check(a + constant(weights).T, x + weights.T)


@pytest.mark.parametrize("shape", [(3, 3), (3, 3, 5, 2)])
def test_cofactors_determinant_and_inverse(shape):
    m, x = block(*shape)
    m, x = m + constant(np.eye(3) / 16), x + np.eye(3) / 16  # which keeps these from being singular
    det = np.linalg.det(x)[..., None, None]
    check(determinant(m), det, 1e-9)
    check(cofactors(m), det * np.linalg.inv(x).swapaxes(-1, -2), 1e-9)
    check(inverse(m, 8, largest=9), np.linalg.inv(x), 2**-8)


def test_an_inverse_outside_its_bounds_is_flagged():
    m = inverse(Block(rw.tokens, 3, 3), largest=4, least_determinant=2)
    diagonals = [(2, 1, 1), (-2, 1, 1), (1, 1, 1), (5, 1, 1), (0, 4, 4)]
    frames = [np.diag(diagonal).ravel() for diagonal in diagonals]
    assert rw.run(program_of(m, 9), frames).status == ["ok", "ok", "error", "error", "error"]


def test_a_cast_flags_only_its_own_entries():
    m = Block(rw.tokens, 1, 2, start=1).fixed(0, bits=2)
    assert rw.run(program_of(m, 1), [[7, 1, -2, 7], [0, 2, 0]]).outputs == [[1, -2, 0, 0], None]


def test_softmax_leaves_out_the_columns_that_are_not_live():
    first = rw.aggregate(rw.select(rw.indices, 0, "=="), rw.tokens)
    m = softmax(Block(rw.tokens, 1, 3, start=1), live=first)
    frames = [[live, -8, -8, 7] for live in (0, 1, 2, 4)]
    assert rw.run(program_of(m, 1), frames).outputs == [None, [1, 0, 0, 0], [0.5, 0.5, 0, 0], None]


def test_a_frame_too_short_for_an_operand_or_the_result_is_flagged():
    column = Block(rw.tokens, 3, 1, start=1)
    for m, enough in ((column.T, 4), (column @ column.T, 9)):
        assert rw.run(program_of(m, 1), [[1] * (enough - 1), [1] * enough]).status == [
            "error",
            "ok",
        ]


@pytest.mark.parametrize(
    "hardware", [rw.Hardware(), rw.Hardware(fold=3), rw.Hardware(lanes="all")], ids=repr
)
def test_the_pieces_compose_in_a_circuit(hardware):
    a, b = Block(rw.tokens / 4, 2, 2), Block(rw.tokens / 4, 2, 2, start=4)
    m = softmax(maxmin(relu(a @ b.T)) - a, 6)
    program = rw.program(m.values, vocab="-8..7", min_len=7, max_len=9)
    result = rw.simulate(rw.compile(program, hardware), random=15, simulator="icarus")
    assert result.ok
    assert result.status == ["ok" if len(frame) >= 8 else "error" for frame in result.inputs]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: m @ m, "cannot multiply 2 x 3 by 2 x 3"),
        (lambda m: m + m.T, "cannot add or subtract 2 x 3 and 3 x 2"),
        (lambda m: m @ [[1]], "is not a Block"),
        (lambda m: relu(rw.tokens), "is not a Block"),
        (maxmin, "cannot be cut into pairs"),
        (determinant, "no cofactors for 2 x 3"),
        (lambda m: inverse(m, largest=0), "largest is 0"),
        (lambda m: Block(rw.tokens, 0, 3), "rows is 0"),
        (lambda m: Block([1], 1, 1), "is not an s-op"),
        (lambda m: constant([[1], [2, 3]]), "is not a matrix"),
        (lambda m: block(1, 1, 0, 2)[0] + block(1, 1, 0, 3)[0], "differ in count"),
    ],
)
def test_mistakes_are_refused(make, message):
    with pytest.raises(rw.RaspwireError, match=message):
        make(Block(rw.tokens, 2, 3))


def test_the_kalman_gain_agrees_with_numpy():
    path = ROOT / "examples" / "kalman_gain.py"
    example = runpy.run_path(str(path))
    stream = list(example["covariances"](20))
    frames = [example["STEPS"] * covariance.ravel() for covariance in stream]
    circuit = rw.compile(rw.load(path), rw.Hardware(clock_mhz=50))
    result = rw.simulate(circuit, frames, simulator="icarus")
    assert result.ok
    expected = [example["numpy_gain"](covariance).ravel() for covariance in stream]
    assert abs(np.array(result.outputs) - expected).max() < 0.002


def test_the_manual_names_everything():
    pages = (ROOT / "docs" / f"{page}.md" for page in ("attention", "language-models"))
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    for name in toolkit.__all__:
        assert f"`{name}(" in manual or f"`{name}." in manual, name


def test_a_small_block_of_a_long_frame_waits_only_for_its_entries():
    m = softmax(Block(rw.tokens, 2, 3, start=5).T)
    circuit = rw.compile(rw.program(m.values, vocab="-8..7", min_len=300, max_len=300))
    result = rw.simulate(circuit, random=2, simulator="icarus")
    assert (result.ok, result.status) == (True, ["ok", "ok"])
    assert result.verification.latency < 60
