"""Fixed-point functions and matrix algebra over s-ops. docs/attention.md describes them."""

from raspwire.compiler.frontends.tensors.fixed_point import (
    divide,
    exp,
    reciprocal,
    softmax_attention,
)
from raspwire.compiler.library.matrices import (
    Block,
    cofactors,
    constant,
    determinant,
    inverse,
    maxmin,
    relu,
    softmax,
)

__all__ = [
    "Block",
    "cofactors",
    "constant",
    "determinant",
    "divide",
    "exp",
    "inverse",
    "maxmin",
    "reciprocal",
    "relu",
    "softmax",
    "softmax_attention",
]
