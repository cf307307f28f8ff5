"""ALTA (Shaw et al., arXiv 2410.18077): variables, heads and one update, repeated until it halts.

`layers.py` reads a program's objects by their attributes, so they may be those of the authors'
package or of `builder.py`, which a source imports in its place where it is not installed.
"""
