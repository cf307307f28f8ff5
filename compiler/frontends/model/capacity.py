"""Refuses a model that no chip holds, before any time goes on it."""

from pathlib import Path

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError


def check_weights(source: Path | str, count: int, weight_bits: int) -> None:
    if count * weight_bits > limits.WEIGHT_BITS:
        raise LimitError(
            f"{source} is over the limit: its {count:,} weights take {count * weight_bits:,} bits"
            f" at {weight_bits} each, and the largest chip has {limits.WEIGHT_BITS:,} bits of"
            " block RAM",
            f"use a model of under {limits.WEIGHT_BITS // weight_bits:,} weights, or lower"
            " --set weight_bits",
        )
