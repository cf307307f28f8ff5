"""Constant matrices and a small softmax attention, beside alkaid, with no DSP on either side."""

import sys

import numpy as np
from alkaid.cmvm import cmvm_solve
from alkaid.trace import FVArrayInput, trace
from alkaid.trace.ops import quantize
from alkaid_peer import PEER, peer_verilog
from flow import checked, markdown, route
from scipy.special import softmax

import raspwire as rw
from raspwire.compiler.interface.vocabulary import Vocabulary
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.netlist.cells import is_wiring

MATRICES = (8, 8), (16, 8), (32, 8), (8, 4), (16, 4)
"""Size and bits."""
CLOCK_MHZ = 250
ATTENTION_CUTOFFS = 1.5, 0.75
"""alkaid's delay for each stage, in its own units."""


def our_circuit(program, inputs, outputs):
    """Once its reference has given `outputs`, and it has agreed with its reference."""
    if not np.array_equal(rw.run(program, inputs.tolist()).outputs, outputs):
        sys.exit("our program is wrong")
    hardware = rw.Hardware(
        "all", clock_mhz=CLOCK_MHZ, checked=False, flow_control=False, multipliers=0
    )
    return checked(program, hardware, "ours")


def compared(work, tokens, peers, circuit, errors):
    """The ratio is to the best of `peers`. All give the same outputs, `tokens` each clock."""
    designs = {
        f"{PEER}, {setting}": route(verilog, "peer", dsps=False)
        for setting, verilog in peers.items()
    }
    best = max(design.mhz / design.luts for design in designs.values())
    designs["raspwire"] = route(circuit.verilog, circuit.top, dsps=False)
    if any(design.dsps or design.brams for design in designs.values()):
        sys.exit(f"{work} is not all in LUTs: {designs}")
    rows = []
    for who, design in designs.items():
        merit = design.mhz / design.luts
        figures = f"{design.mhz:.0f}", f"{1000 * tokens * merit:.1f}", f"{merit / best:.2f}x"
        rows.append([work, who, " / ".join(errors), design.luts, design.ffs, *figures])
    return rows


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
    x = FVArrayInput((8,)).quantize(1, 7, 0)
    logic = trace(x, x @ matrix)
    theirs = peer_verilog(logic, inputs, inputs @ matrix, n_stages=adder_depth(logic))
    ours = our_circuit(matrix_program(matrix), inputs, inputs @ matrix)
    return compared("8 x 8, 8 bits", 1, {"a stage for each adder": theirs}, ours, ("0", "0"))


def adder_depth(logic):
    depths = []
    for op in logic.ops:
        depths.append(max((depths[at] for at in op.input_ids), default=0) + (op.opcode in (0, 1)))
    return max(depths)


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


def attention_rows():
    inputs = np.random.default_rng(1).integers(-8, 8, (500, 2, 4)) / 8
    x = FVArrayInput((2, 4)).quantize(1, 0, 3)
    logic = trace(x, peer_attention(x))
    outputs = logic.predict(inputs.reshape(len(inputs), -1)).reshape(inputs.shape)
    q, k, v = (inputs @ matrix for matrix in projections())
    error = abs(outputs - softmax(q @ k.swapaxes(1, 2) / 2, axis=2) @ v)
    errors = f"{error.max():.2f}", f"{np.sqrt((error**2).mean()):.2f}"
    peers = {
        f"`latency_cutoff={cutoff}`": peer_verilog(logic, inputs, outputs, latency_cutoff=cutoff)
        for cutoff in ATTENTION_CUTOFFS
    }
    ours = our_circuit(our_attention(), inputs, outputs)
    return compared("attention, n = 2, d = 4", 2, peers, ours, errors)


def table():
    header = ["work", "design", "error, max / RMS", "LUT", "FF", "MHz"]
    header += ["thousand tokens/s per LUT", "against alkaid"]
    return adder_table() + "\n" + markdown(header, [*matrix_rows(), *attention_rows()])
