"""A whole frame per clock, beside alkaid: a sort of 16 bytes and a histogram of 16 tokens."""

import numpy as np
from alkaid.trace import FVArrayInput, trace
from alkaid_peer import compared, comparison_table, our_designs, peer_designs

import raspwire as rw

LENGTH = 16
SEEDS = (1, 2, 3)


def histogram(x):
    return np.sum(x[:, None] == x, axis=1)


def rows(name, function, bits, stage_counts, clocks):
    x = FVArrayInput((LENGTH,)).quantize(0, bits, 0)
    frames = np.random.default_rng(0).integers(0, 1 << bits, (64, LENGTH))
    outputs = [function(frame) for frame in frames]
    theirs = peer_designs(trace(x, function(x)), frames, outputs, stage_counts)
    program = rw.load(f"lib:{name}", vocab=range(1 << bits), max_len=LENGTH, min_len=LENGTH)
    work = f"{name}, {LENGTH} tokens of {bits} bits"
    return compared(work, LENGTH, theirs, our_designs(program, clocks), SEEDS)


def table():
    return comparison_table(
        rows("sort", np.sort, 8, stage_counts=(5, 10, 12, 20), clocks=(120, 160, 180, 200))
        + rows("histogram", histogram, 5, stage_counts=(3, 4, 5, 6), clocks=(160, 200, 280))
    )
