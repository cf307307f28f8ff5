"""A tensor at a time gives what a node at a time does."""

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.graph.program import FLAGGED
from raspwire.compiler.reference import evaluate, tensors
from raspwire.compiler.reference.tensors import TensorFrame, TensorPlan
from support import llamas
from support.models import load_model, pytorch_results


def by_nodes(monkeypatch, program, frames):
    with monkeypatch.context() as patch:
        patch.setattr(TensorPlan, "suits", lambda self, frames: False)
        return evaluate(program, frames)


def by_tensors(program, frames):
    plan = TensorPlan(program)
    return [TensorFrame(plan, {}).extend(frame) for frame in frames]


@pytest.fixture
def checkpoint(tmp_path):
    return llamas.save_llama2c(tmp_path / "m.bin", llamas.llama_weights())


def test_a_causal_model_in_pieces(monkeypatch, checkpoint):
    program, frames = rw.load(checkpoint), [[3], [1, 19, 4, 4, 0, 7, 12]]
    monkeypatch.setattr(tensors, "_PAIRS_AT_ONCE", 3 * 7 * TensorPlan(program).widest_pair)
    wanted = by_nodes(monkeypatch, program, frames)
    assert FLAGGED not in wanted and by_tensors(program, frames) == wanted


def test_full_attention_and_a_flagged_frame(monkeypatch, tmp_path):
    np.save(tmp_path / "small.npy", pytorch_results("gelu_layer.npz")[0] / 16)
    program = load_model("gelu_layer.npz", {"calibration": tmp_path / "small.npy"})
    rows = pytorch_results("gelu_layer.npz")[0][0]
    frames = [program.layout.tokens(x.tolist(), program.problem) for x in (rows / 16, rows)]
    wanted = by_nodes(monkeypatch, program, frames)
    assert [outcome.status for outcome in wanted] == ["ok", "error"]
    assert by_tensors(program, frames) == wanted


def test_generation_that_remembers_its_keys(monkeypatch, checkpoint):
    program = rw.load(checkpoint, output="argmax", max_len=2, generate=3)
    assert TensorPlan(program.feedback.step).suits([[0]])
    assert evaluate(program, [[1, 2]]) == by_nodes(monkeypatch, program, [[1, 2]])
