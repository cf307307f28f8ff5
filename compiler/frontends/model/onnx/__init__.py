"""ONNX graphs, read operation by operation.

The graph is run once, for frames of one length. A value that does not depend on the input is
computed, which folds all shape arithmetic. Any other is an array of its ONNX shape whose elements
say which channel of which `Tensor` stands there, and at which position (`places`). So reshaping,
transposing and slicing only move those elements, however an exporter spells them, and arithmetic
looks at what has come together: the channels of one position (`algebra`, `reductions`), or all
pairs of positions (`attention`).
"""
