import json
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.frontends.tensors.blocks import OUTPUT
from support.builds import built, skip_routing
from support.command_line import raspwire
from support.turing import interpret

MODEL = Path(__file__).parents[2] / "data/models/decoder.safetensors"
SETTINGS = {"heads": 2, "causal": 1, "norm_first": 1, "activation": "relu", "layer_norm_eps": 0.01}
SETTINGS |= {"embedding": "wte", "positions": "pe", "readout": "lm_head", "embedding_scale": 2}


@pytest.fixture
def rasp(tmp_path):
    def write(text):
        (tmp_path / "next.rasp").write_text(text, encoding="utf-8")
        return tmp_path / "next.rasp"

    return write


SUCCESSOR = '# --vocab abc --max-len 4\nnext = {"a": "b", "b": "c", "c": "$"}[tokens];\n'


@pytest.mark.parametrize("command", ["run", "sim"])
def test_a_rasp_file_generates_until_a_stop_or_the_limit(rasp, command):
    options = "--generate", 2, "--stop", "$", "--json"
    found = raspwire(command, rasp(SUCCESSOR), *options, "a", "aab", "c", "aaaa").json
    assert found["outputs"] == [["b", "c"], ["c", "$"], ["$"], None]
    assert found["status"] == ["limit", "ok", "ok", "error"]


def test_max_len_is_the_longest_prompt(rasp):
    program = rw.load(rasp(SUCCESSOR), max_len=5, generate=9, stop="c$")
    assert rw.run(program, ["aaaaa", "aaaaaa"]).outputs == [["b", "c"], None]


@pytest.mark.parametrize(("vocab", "stop"), [("0..255", "10"), ("bytes", "10"), ("bytes", "\n")])
def test_a_stop_is_read_as_a_token(rasp, vocab, stop):
    source = rasp("next = tokens_int + 1;")
    program = rw.load(source, vocab=vocab, max_len=1, generate=5, stop=[stop])
    assert rw.run(program, [[7]]).outputs == [[8, 9, 10]]


@pytest.mark.parametrize("command", [["run", "a"], ["compile"], ["compile", "--no-opt"]])
def test_every_command_names_the_line_that_looks_ahead(rasp, command):
    source = rasp(
        "# --vocab abc --max-len 4\nlater = select(indices, indices + 1, ==);\n"
        'next = aggregate(later, tokens, "a");\n'
    )
    done = raspwire(command[0], source, *command[1:], "--generate", 2)
    assert done.status == 2
    assert "next.rasp:3:" in done.stderr
    assert "cannot look ahead" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--generate", 0], "cannot generate 0"),
        (["--generate", 5], "too few to generate 5"),
        (["--generate", 2, "--max-len", -1], "no frame has"),
        (["--generate", 2, "--max-len", 0], "no frame has"),
        (["--stop", "$"], "no step limit"),
        (["--generate", 2, "--vocab", "bytes", "--stop", "ab"], "not one byte"),
    ],
)
def test_bad_options_are_refused(rasp, arguments, message):
    done = raspwire("run", rasp(SUCCESSOR), "a", *arguments)
    assert (done.status, message in done.stderr) == (2, True)


def test_a_source_that_generates_is_not_made_to_again():
    with pytest.raises(rw.RaspwireError, match="generates or loops already"):
        rw.load("lib:turing", generate=2)


def test_a_causal_transformer_decodes_greedily():
    fine = SETTINGS | {"bits": 16, "weight_bits": 14}  # Two of the scores are only 0.004 apart.
    program = rw.load(MODEL, output="argmax", settings=fine, generate=4)
    floats = rw.load(MODEL, settings=SETTINGS).layout.floats
    prompts = [[0], [1], [4, 2], [3, 3, 1]]
    for prompt, output in zip(prompts, rw.run(program, prompts).outputs, strict=True):
        scores = floats([[*prompt, *output[:-1]]])[OUTPUT][0]
        assert output == np.argmax(scores, axis=1)[len(prompt) - 1 :].tolist()


@pytest.mark.slow
def test_a_causal_transformer_generates_on_chip():
    program = rw.load(MODEL, output="argmax", settings=SETTINGS | {"bits": 8}, generate=4)
    found = rw.simulate(rw.compile(program, rw.Hardware(clock_mhz=25)), [[1], [4, 2]])
    assert (found.ok, found.status) == (True, ["limit"] * 2)


@pytest.mark.parametrize(
    ("output", "causal", "message"), [(None, 1, "--output argmax"), ("argmax", 0, "look ahead")]
)
def test_a_model_that_cannot_generate_is_refused(output, causal, message):
    with pytest.raises(rw.RaspwireError, match=message):
        rw.load(MODEL, output=output, settings=SETTINGS | {"causal": causal}, generate=2)


@pytest.mark.slow
def test_a_machine_is_loaded_and_run_over_the_link(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    rules, folder = "1RB1LB_1LA1RH", tmp_path / "out"
    built(folder, "lib:turing", "--set", "states=2", "--set", "steps=5", "--max-len", 2)
    (tmp_path / "rules.json").write_text(json.dumps({"rules": rules}))
    options = "--virtual", "--check", "--load", tmp_path / "rules.json", "--json"
    found = raspwire("send", folder, *options, "[0]", "[1, 1]").json
    expected = [interpret(rules, tape, 5) for tape in ([0], [1, 1])]
    assert found["outputs"] == [list(map(list, outcome.values)) for outcome in expected]
    assert found["status"] == [outcome.status for outcome in expected] == ["limit", "ok"]


@pytest.mark.slow
def test_a_build_remembers_that_it_generates(rasp, tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    built(tmp_path / "out", rasp(SUCCESSOR), "--generate", 2, "--stop", "$")
    found = raspwire("send", tmp_path / "out", "--virtual", "--check", "--json", "a", "b").json
    assert (found["outputs"], found["status"]) == ([["b", "c"], ["c", "$"]], ["limit", "ok"])


@pytest.mark.slow
def test_the_limit_of_a_loop_crosses_the_link(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    source = Path(__file__).parents[3] / "examples/loop_parity.py"
    built(tmp_path, source, "--set", "times=2", "--max-len", 4)
    found = raspwire("send", tmp_path, "--virtual", "--check", "--json", "[1,1,1,1]", "[1,1]").json
    assert (found["outputs"], found["status"]) == ([[1, 0, 1, 1], [1, 0]], ["limit", "ok"])
