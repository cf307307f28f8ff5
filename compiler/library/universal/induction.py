"""k-hop induction: its definition, and a target built by hand that computes it.

One hop goes from a position to the one after the last earlier occurrence of its symbol, or to the
start if there is none. The answer is the token at which the hops end.
"""

from collections.abc import Sequence

import numpy as np

from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.stack import Embedding, Stack, StackLayer

SYMBOLS = 4
START = SYMBOLS
"""The first token of every frame. As an answer, it means that there is none."""

_CODES = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1], [0, 0]])
_SHARPNESS = 8
"""The least lead of the winning score."""


def answers(tokens: Sequence[int], hops: int) -> list[int]:
    after: dict[int, int] = {}
    found = [0]
    for position in range(1, len(tokens)):
        if position > 1:
            after[tokens[position - 1]] = position
        found.append(after.get(tokens[position], 0))
    ends = list(range(len(tokens)))
    for _ in range(hops):
        ends = [found[end] for end in ends]
    return [tokens[end] for end in ends]


def smallest_machine(hops: int) -> Machine:
    """Frames are as long as those of Dyck-1, so that one machine runs both."""
    return Machine(
        layers=hops + 1,
        d=1,
        k=3,
        residual=True,
        causal=True,
        tokens=SYMBOLS + 1,
        positions=True,
        max_len=18,
        bits=12,
        frac_bits=5,
        precision=7,
    )


def constructed(hops: int, max_len: int) -> Stack:
    """Its one output rounds to the answer."""
    one, place, square, is_start = range(4)
    code, previous = slice(4, 6), slice(6, 8)
    token = 8  # The answer after each hop follows it.
    width = token + 1 + hops

    inputs, positions = np.zeros((SYMBOLS + 1, width)), np.zeros((max_len, width))
    inputs[:, one], inputs[START, is_start] = 1, 1
    inputs[:, code], inputs[:, token] = _CODES, range(SYMBOLS + 1)
    # Centred, and with each product split evenly between query and key, for narrow words.
    positions[:, place] = np.arange(max_len) - max_len // 2
    positions[:, square] = positions[:, place] ** 2

    layers = [StackLayer.of_zeros(1, width, 3, np.eye(width)) for _ in range(hops + 1)]
    # Query i scores key j by -(j - (i - 1))^2, less a constant, and copies the code there.
    query, key, value = layers[0].query[0], layers[0].key[0], layers[0].value[0]
    query[[place, one], 0], key[place, 0] = (_SHARPNESS / 2, -_SHARPNESS / 2), 4
    query[one, 1], key[square, 1] = -_SHARPNESS * 4, 1 / 4
    value[code, previous] = np.eye(2)
    # A match scores max_len + j, the start max_len, and any other key j at the most.
    for hop, layer in enumerate(layers[1:]):
        query, key, value = layer.query[0], layer.key[0], layer.value[0]
        query[code, :2], key[previous, :2] = np.eye(2) * _SHARPNESS, np.eye(2) * max_len / 2
        query[one, 2], key[[place, is_start], 2] = _SHARPNESS, (1, max_len)
        value[token + hop, token + hop + 1] = 1
    return Stack(Embedding(inputs, positions, np.eye(width)[:, -1:]), layers, causal=True)
