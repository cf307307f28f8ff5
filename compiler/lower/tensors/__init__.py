"""Lowers the tensors of a program to terms, for the schedule in time.

`forms` is exact arithmetic on terms, `operations` lowers nodes with it, and `waves` says which
nodes those are. Any node that they cannot express is lowered to words as usual.
"""
