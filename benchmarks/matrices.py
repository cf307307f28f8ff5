"""Constant matrices and a small softmax attention, beside alkaid, with no DSP on either side."""

import sys

import numpy as np
from alkaid.cmvm import cmvm_solve
from alkaid.trace import FVArrayInput, trace
from alkaid.trace.ops import quantize
from alkaid_peer import PEER, compared, comparison_table, our_designs, peer_designs
from flow import markdown
from scipy.special import softmax

import raspwire as rw
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.netlist.cells import is_wiring

MATRICES = (8, 8), (16, 8), (32, 8), (8, 4), (16, 4)
"""Size and bits."""


def our_checked_designs(program, inputs, outputs, clocks):
    """Once its reference has given `outputs`."""
    if not np.array_equal(rw.run(program, inputs.tolist()).outputs, outputs):
        sys.exit("our program is wrong")
    return our_designs(program, clocks)


def weights(size, bits):
    return np.random.default_rng(0).integers(-1 << bits - 1, 1 << bits - 1, (size, size))


def matrix_program(matrix):
    return rw.program(rw.features(len(matrix)) @ matrix, vocab="-128..127", max_len=1)


def adder_table():
    rows = []
    for size, bits in MATRICES:
        matrix = weights(size, bits)
        stages = cmvm_solve(matrix.astype(np.float32))
        theirs = sum(op.opcode in (0, 1) for stage in stages for op in stage.ops)
        hardware = rw.Hardware("all", checked=False, flow_control=False)
        cells = rw.compile(matrix_program(matrix), hardware).design.netlist.timed
        ours = sum(cell.op is WordOp.LINEAR and not is_wiring(cell) for cell in cells)
        rows.append([f"{size} x {size}, {bits} bits", theirs, ours])
    return markdown(["matrix", f"adders, {PEER}", "adders, raspwire"], rows)


def matrix_rows():
    matrix = weights(8, 8)
    inputs = np.random.default_rng(1).integers(-128, 128, (64, 1, 8))
    x, outputs = FVArrayInput((8,)).quantize(1, 7, 0), inputs @ matrix
    theirs = peer_designs(trace(x, x @ matrix), inputs, outputs, (5, 6, 7, 8))
    ours = our_checked_designs(matrix_program(matrix), inputs, outputs, (160, 240, 280))
    return compared("8 x 8, 8 bits", 1, theirs, ours)


def projections():
    random = np.random.default_rng(0)
    return [random.integers(-8, 8, (4, 4)) / 8 for _ in range(3)]


def peer_attention(x):
    """On alkaid's traced arrays. Every cast truncates."""
    q, k, v = (quantize(x @ matrix, 1, 2, 1) for matrix in projections())
    scores = np.einsum("id,jd->ij", q, k) / 2
    gaps = quantize(np.amax(scores, axis=1, keepdims=True) - scores, 0, 2, 2, "SAT")
    powers = quantize(np.exp(-gaps), 0, 1, 4)
    totals = np.sum(powers, axis=1, keepdims=True)
    shares = quantize(totals.apply(lambda total: 1 / np.maximum(total, 1)), 0, 1, 4)
    return quantize(np.einsum("ij,jd->id", quantize(powers * shares, 0, 1, 3), v), 1, 2, 1)


def our_attention():
    """The same arithmetic, so that only the compilers differ."""

    def cut(value, frac_bits):
        return rw.fixed(value, frac_bits, rounding="floor")

    q, k, v = (cut(rw.features(4) @ matrix, 1) for matrix in projections())
    score = q.dot(rw.key(k)) / 2
    gap = cut(rw.aggregate(True, score, reduction="max") - score, 2)
    power = cut(rw.exp(-rw.where(gap < 4, rw.where(gap < 0, 0, gap), 3.75)), 4)
    total = rw.aggregate(True, power, reduction="sum")
    share = cut(1 / rw.where(total < 1, 1, total), 4)
    mixed = rw.aggregate(True, cut(power * share, 3) * rw.key(v), reduction="sum")
    return rw.program(cut(mixed, 1), vocab=Vocabulary(range(-8, 8), 8), max_len=2, min_len=2)


def attention_comparison():
    """Its rows, and the error of each output."""
    inputs = np.random.default_rng(1).integers(-8, 8, (500, 2, 4)) / 8
    x = FVArrayInput((2, 4)).quantize(1, 0, 3)
    logic = trace(x, peer_attention(x))
    outputs = logic.predict(inputs.reshape(len(inputs), -1)).reshape(inputs.shape)
    q, k, v = (inputs @ matrix for matrix in projections())
    error = abs(outputs - softmax(q @ k.swapaxes(1, 2) / 2, axis=2) @ v)
    theirs = peer_designs(logic, inputs, outputs, (10, 12, 16, 24))
    ours = our_checked_designs(our_attention(), inputs, outputs, (200, 240, 250, 280))
    return compared("attention, n = 2, d = 4", 2, theirs, ours), error


def table():
    matrix, (attention, error) = matrix_rows(), attention_comparison()
    errors = f"{error.max():.2f} at most, and {np.sqrt((error**2).mean()):.2f} RMS"
    both = f"On both sides, the attention's error against float64 is {errors}.\n"
    return "\n".join([adder_table(), comparison_table(matrix + attention), both])
