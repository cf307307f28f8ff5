"""Turns a Python function into arithmetic and logic, where that is sure to give what a table would.

`bytecode.py` runs the function on terms, which stand for its arguments, and `operators.py` says
what Python makes of them. A branch on a term ends in one path for each side, and `paths.py` joins
the results. For `lambda k, q: 0 < q - k <= 4` there are three:

    0 < q - k,  q - k <= 4     True
    0 < q - k,  not that       False        ->    all(0 < q - k, q - k <= 4)
    not that                   False

The reference calls the function itself, so every simulation checks this package.
"""
