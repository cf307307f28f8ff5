"""The schedule in time: a machine that computes a TENSORS kernel in the clocks of a fold.

    cones      cuts the terms into what one lane does at once, and sorts that into units
    layout     deals it out to the lanes of each unit, in beats
    timetable  gives each beat its clock
    control    makes what differs from beat to beat out of one counter
    links      are the RAMs that carry values from one unit to another
    formulas, array and caches are the units, and `machine` joins them

Nothing in it depends on the data, and it starts again with each step.
"""
