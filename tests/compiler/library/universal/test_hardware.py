"""`lib:universal` under cocotb, and on virtual boards."""

import json

import numpy as np
import pytest
from numpy.random import RandomState

import raspwire as rw
from raspwire.compiler.library.universal import induction
from raspwire.compiler.library.universal.loading import shipped_embedding
from raspwire.compiler.library.universal.tasks import dyck_strings, named_task
from raspwire.compiler.reference import parameter_values
from raspwire.sim.core.verify import ParameterLoad, verify
from support.builds import built
from support.command_line import raspwire
from support.universal import (
    CASES,
    case_name,
    dyck_answers,
    dyck_frame,
    hop_answers,
    induction_frames,
    inputs_of,
    open_machine,
    random_target,
    relative_error,
    settings_of,
    target_of,
    transformer,
)

TWO_HEADS_TWO_LAYERS = CASES[4]


def simulated(program, fold, inputs, arrays, simulator="icarus"):
    circuit = rw.compile(program, rw.Hardware(fold=fold, clock_mhz=25))
    result = rw.simulate(circuit, inputs, parameters=arrays, simulator=simulator)
    assert result.ok, result.verification
    assert set(result.status) == {"ok"}
    return result.outputs


def check_case(case, **variant):
    program = open_machine(**settings_of(case), **variant)
    outputs = simulated(program, 8, inputs_of(case), target_of(case))
    for output, expected in zip(outputs, case["outputs_T"], strict=True):
        assert relative_error(output, expected) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_published_targets_on_the_sparse_machine(case):
    check_case(case)


@pytest.mark.slow
@pytest.mark.parametrize("variant", [{"tied": 1}, {"weights": "signs"}], ids=str)
def test_a_deep_target_on_the_other_machines(variant):
    check_case(TWO_HEADS_TWO_LAYERS, **variant)


@pytest.mark.slow
def test_a_gaussian_machine():
    check_case(CASES[0], weights="gaussian")


def test_one_netlist_runs_two_targets_with_only_a_reload_between():
    program = open_machine(max_len=4)
    design = rw.compile(program, rw.Hardware(fold=4, clock_mhz=25)).design
    x = np.random.default_rng(0).uniform(-1, 1, (4, 2))
    frame = program.layout.tokens(x, program.problem)
    targets = [random_target(seed) for seed in (1, 2)]
    first, second = (ParameterLoad(parameter_values(program, target)) for target in targets)
    verification = verify(design, [first, frame, second, frame])
    assert verification.ok, verification
    for outcome, target in zip(verification.outcomes, targets, strict=True):
        assert relative_error(np.array(outcome.values, float), transformer(target, x)) < 0.02


def test_a_load_changes_neither_verilog_nor_design_id(tmp_path):
    for seed in (1, 2):
        np.savez(tmp_path / "T.npz", **random_target(seed, layers=1))
        problem = ["lib:universal", "--set", "layers=1", "--load", tmp_path / "T.npz"]
        done = raspwire("compile", *problem, "--max-len", 2, "-o", tmp_path / str(seed))
        assert done.status == 0, done.stderr
    for name in ("universal.v", "design.json"):
        assert (tmp_path / "1" / name).read_text() == (tmp_path / "2" / name).read_text()


@pytest.mark.slow
def test_dyck_on_a_balanced_sample():
    strings, random = dyck_strings(), RandomState(0)
    accepted = np.flatnonzero(strings.labels.max(axis=1) == 1)
    near_misses = named_task("dyck1").held_out(random, 3000)
    rejected = np.flatnonzero(near_misses.labels.max(axis=1) == 0)[:1000]
    everything, drawn = strings.frames(), near_misses.frames()
    frames = [everything[at] for at in random.choice(accepted, 1000, replace=False)]
    frames += [drawn[at] for at in rejected]
    program = open_machine(preset="dyck1")
    outputs = simulated(program, 6, frames, shipped_embedding("dyck1"), "verilator")
    assert dyck_answers(outputs) == [True] * 1000 + [False] * 1000


@pytest.mark.slow
@pytest.mark.parametrize("hops", [1, 2])
def test_induction_on_a_thousand_strings(hops):
    name, frames = f"induction{hops}", induction_frames(1000)
    program = open_machine(preset=name, max_len=16)
    outputs = simulated(program, 8, frames, shipped_embedding(name), "verilator")
    assert hop_answers(outputs) == [induction.answers(frame, hops) for frame in frames]


def sent(folder, embedding, frames):
    arguments = ["--virtual", "--check", "--json", "--load", f"lib:{embedding}"]
    done = raspwire("send", folder, *arguments, *map(json.dumps, frames))
    assert done.status == 0, done.stderr
    return done.json["outputs"]


def check_dyck(folder):
    frames = [dyck_frame(string) for string in ("(()())", "())(", "(()")]
    assert dyck_answers(sent(folder, "dyck1", frames)) == [True, False, False]


@pytest.mark.slow
def test_dyck_on_the_icebreaker(tmp_path):
    report = built(tmp_path, "lib:universal", "--set", "preset=dyck1", "--fold", 36, "--clock", 12)
    assert report["fmax_mhz"] >= report["clock_mhz"]
    check_dyck(tmp_path)


@pytest.mark.slow
def test_one_ulx3s_bitstream_runs_dyck_and_then_induction(tmp_path):
    machine = ["lib:universal", "--set", "preset=induction1", "--fold", 18, "--clock", 25]
    report = built(tmp_path, *machine, board="ulx3s-85f")
    assert report["fmax_mhz"] >= report["clock_mhz"]
    check_dyck(tmp_path)
    frames = induction_frames(2)
    answers = hop_answers(sent(tmp_path, "induction1", frames))
    assert answers == [induction.answers(frame, 1) for frame in frames]
