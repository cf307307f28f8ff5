"""Any attention layer up to a given order: its matrices arrive as tokens, with its input.

The universal simulator U of Dutta et al., arXiv 2506.18739: softmax(X A X^T) X V for each head.
"""

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.frontends.tensors.fixed_point import PRECISION, checked_precision
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.library.attention_layout import AttentionLayout, Order
from raspwire.compiler.library.matrices import Block, softmax


def size(name: str, default: int) -> int:
    return whole_number(rw.setting(name, default), name, 1, 64)


n, d, dv, heads = order = Order(size("n", 4), size("d", 4), size("dv", 4), size("heads", 1))
precision = checked_precision(rw.setting("precision", PRECISION))
one = 1 << precision
reach = size("limit", 1) * one
if n > reach:
    raise RaspwireError(f"a token cannot count {n} rows", "give a higher --set precision")

# The first word is the number of rows of X that are not padding.
live = rw.aggregate(rw.select(rw.indices, 0, "=="), rw.tokens) * one
X = Block(rw.tokens, n, d, start=1)
A = Block(rw.tokens, d, d, start=X.end, count=heads)
V = Block(rw.tokens, d, dv, start=A.end, count=heads)

scores = (X @ A).fixed(precision) @ X.T
weights = softmax(scores, precision, live=live)
Y = (weights @ (X @ V).fixed(precision)).fixed(precision)

entries = Vocabulary(range(-reach, reach + 1), denominator=one)
problem = Problem(entries, order.frame_length, order.frame_length)
attention = Program(node_of(Y.values), problem, "attention", layout=AttentionLayout(order))
