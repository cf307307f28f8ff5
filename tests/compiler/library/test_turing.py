from random import Random

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.graph.program import FLAGGED
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.reference import evaluate, parameter_values
from raspwire.sim.core.verify import ParameterLoad
from support.feedback import simulated
from support.turing import (
    BEAVER,
    CASES,
    RUNAWAY,
    interpret,
    machine,
    random_rules,
    rules_of,
    trace_of,
)


def baked(case):
    return machine(len(case["tape"]), rules=rules_of(case), steps=case["max_steps"])


def load(program, rules):
    return ParameterLoad(parameter_values(program, {"rules": rules}))


def test_the_reference_and_the_interpreter_give_every_published_trace():
    for case in CASES:
        assert interpret(rules_of(case), case["tape"], case["max_steps"]) == trace_of(case)
        assert evaluate(baked(case), [case["tape"]]) == [trace_of(case)]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=() if case["name"] == "busy_beaver_4" else pytest.mark.slow)
        for case in CASES
    ],
    ids=lambda case: case["name"],
)
def test_the_circuit_gives_every_published_trace(case):
    assert simulated(baked(case), [case["tape"]]) == [trace_of(case)]


@pytest.mark.parametrize(
    ("count", "steps", "simulator"),
    [(8, 12, "icarus"), pytest.param(200, 128, "verilator", marks=pytest.mark.slow)],
)
def test_one_circuit_runs_random_machines(count, steps, simulator):
    program, random = machine(states=4, symbols=2, steps=steps), Random(1)
    runs = [(BEAVER, [0]), (RUNAWAY, [0])]
    for _ in range(count):
        runs.append((random_rules(random, 4, 2), random.choices((0, 1), k=random.randint(1, 8))))
    stimulus = [item for rules, tape in runs for item in (load(program, rules), tape)]
    outcomes = simulated(program, stimulus, simulator, family="ice40", clock_mhz=30)
    assert outcomes == [interpret(rules, tape, steps) for rules, tape in runs]
    assert (outcomes[1].status, len(outcomes[1].values)) == ("limit", steps + 1)
    assert {outcome.status for outcome in outcomes[2:]} == {"ok", "limit"}


def test_a_smaller_machine_loads_and_flags_symbols_that_it_lacks():
    program = machine(3, states=3, symbols=3, steps=8)
    rules = "1RB1LB_1LA1RH"
    outcomes = simulated(program, [[0], load(program, rules), [0], [0, 2], [1, 0]], fold=3)
    assert outcomes == [FLAGGED, interpret(rules, [0], 8), FLAGGED, interpret(rules, [1, 0], 8)]


def test_halting_on_the_last_step_is_not_the_limit():
    statuses = [rw.run(machine(steps=steps), [[0]]).status for steps in (0, 20, 21)]
    assert statuses == [["limit"], ["limit"], ["ok"]]


def test_the_eighth_state_is_not_the_halt():
    rules = "_".join(f"1R{state}0L{state}" for state in "BCDEFGIH")
    assert evaluate(machine(rules=rules, steps=9), [[0]]) == [interpret(rules, [0], 9)]


def test_the_tape_is_an_attention_and_a_step_takes_at_most_16_clocks():
    hardware = rw.Hardware(family="ice40", clock_mhz=30)
    program = machine(states=4, symbols=2, steps=128)
    circuit = rw.compile(program, hardware)
    step = rw.compile(program, rw.Hardware(optimise=False)).design.pipelines[1]
    assert WordOp.REDUCE in {word.op for word in step.module.words}
    assert not any(cell.stored_words() for cell in step.netlist.cells.values())
    assert circuit.interface.clocks_per_step <= 16


@pytest.mark.slow
def test_the_loadable_machine_meets_timing_on_the_icebreaker(tmp_path):
    program = machine(states=4, symbols=2, steps=128)
    built = rw.build(program, "icebreaker", tmp_path, rw.Hardware(clock_mhz=30))
    assert built.record.fmax_mhz >= built.record.clock_mhz == 30
    assert built.manifest.interface.clocks_per_step <= 16


@pytest.mark.parametrize(
    ("rules", "column", "message"),
    [
        ("", 1, "expected a symbol .0, 1., not the end of state A"),
        ("1RB1RH_1XB0RA", 9, "expected a move .L, R., not 'X'"),
        ("1RB1RH_1LB0RC", 13, "expected a state .A, B, H., not 'C'"),
        ("1RB2RH_1LB0RA", 4, "expected a symbol"),
        ("1RB1RH_1LB", 11, "not the end of state B"),
        ("1RB1RH_1LB0RA1RA", 14, "state B has more than 2 rules"),
        ("1RA1RH_", 8, "not the end of state B"),
        ("1RA1R\n", 6, "expected a state"),
        ("1RA1RA_" * 25 + "1RA1RA", 176, "at most 25 states"),
    ],
)
def test_a_malformed_rule_is_located(rules, column, message):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        machine(rules=rules)
    assert (raised.value.location.file, raised.value.location.column) == ("rules", column)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"rules": BEAVER}, "these rules have 4 states"),
        ({"rules": "1RA2RA0LH"}, "--set symbols=3"),
        ({"rules": np.zeros(3)}, "no string named"),
        ({}, "no string named"),
    ],
)
def test_rules_that_cannot_be_loaded_are_refused(arrays, message):
    with pytest.raises(rw.RaspwireError, match=message):
        rw.run(machine(states=2, steps=4), [[0]], parameters=arrays)


@pytest.mark.parametrize(
    "settings", [{"steps": -1}, {"states": 26}, {"states": 2, "rules": BEAVER}, {"symbols": 3}]
)
def test_settings_that_mean_nothing_are_refused(settings):
    with pytest.raises(rw.RaspwireError, match=r"steps|states|no setting"):
        machine(**settings)
