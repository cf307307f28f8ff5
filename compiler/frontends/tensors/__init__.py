"""What transformers are built of.

A block (`blocks`) says once what it computes, in the operations of an `Arithmetic`. There are three
of those: `floats` evaluates it, `bounds` finds how large its values get, and `circuits` makes s-ops
of it, from the fixed-point functions in `vectors` and `fixed_point`. A new kind of layer is a
block, and a new operation a method in each arithmetic.
"""
