"""A Turing machine run by hard attention: gives (state, symbol read) at each step.

The tape is nowhere stored. Each token records one step, and the symbol under the head is found by
attending to the last step that wrote there. `--set rules=` bakes a machine in; `--set states=` and
`--set symbols=` make a circuit for any machine up to that size, whose rules are loaded.
"""

from dataclasses import replace

from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python.operations import whole_number
from raspwire.compiler.library.turing_rules import (
    HALT,
    STATES,
    SYMBOLS,
    loaded_table,
    parse_rules,
    rule_arrays,
)
from raspwire.compiler.limits import FRAME_LENGTH

BLANK = 0

steps = whole_number(rw.setting("steps", 128), "steps", 0, FRAME_LENGTH - 1)

if states := rw.setting("states", 0):
    states = whole_number(states, "states", 1, len(STATES))
    symbols = whole_number(rw.setting("symbols", 2), "symbols", 2, len(SYMBOLS))
    write = rw.parameter("write", (states, symbols), 0, symbols - 1)
    right = rw.parameter("right", (states, symbols), 0, 1)
    following = rw.parameter("next", (states, symbols), 0, states)
    tape = rw.require(rw.tokens < rw.parameter("symbols", (), 2, symbols), rw.tokens)
else:
    table = parse_rules(rw.setting("rules", "1RB1RH_1LB0RC_1LC1LA"))
    states, symbols, _ = table.shape
    arrays = rule_arrays(table, states, symbols)
    write, right, following = (rw.Matrix(arrays[name]) for name in ("write", "right", "next"))
    tape = rw.tokens


def step(token: rw.Vector) -> rw.Vector:
    is_input, state, symbol = token
    so_far = rw.select(rw.indices, rw.indices, "<=")

    # 1. The transition. A symbol of the input writes itself, and leaves the machine at its start.
    next_state = rw.where(is_input, 0, following[state][symbol])
    written = rw.where(is_input, symbol, write[state][symbol])
    move = rw.where(is_input, 0, 2 * right[state][symbol] - 1)

    # 2. The head is at the sum of all the moves.
    head = rw.aggregate(so_far, move, reduction="sum")
    cell = rw.where(is_input, rw.indices, head - move)

    # 3. Under it is whatever was last written to that cell.
    same_cell = so_far & rw.select(cell, head, "==")
    read = rw.aggregate(same_cell, written, BLANK, reduction="rightmost")
    return rw.Vector([0, next_state, read])


machine = replace(
    rw.generate(
        rw.program(rw.Vector([1, 0, tape]), vocab=range(symbols), max_len=8),
        step,
        steps=steps + 1,
        state=[range(2), range(states), range(symbols)],
        until=lambda token: token[1] == states,
        result=lambda token: rw.Vector([rw.lookup(STATES[:states] + HALT, token[1]), token[2]]),
    ),
    encode_parameters=lambda arrays: rule_arrays(loaded_table(arrays), states, symbols),
)
