import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from raspwire.boards.families import flows
from raspwire.compiler import limits
from raspwire.compiler.frontends.model.tokenizers import read_tokenizer
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.target.chips import chips_of
from support import llamas
from support.command_line import raspwire

MICROGPT = Path(__file__).parents[4] / "examples/microgpt.py"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return llamas.save_llama2c(tmp_path_factory.mktemp("llama") / "m.bin", llamas.llama_weights())


def assert_greedy(logits_of, prompt, generated):
    """Rounding may settle a near tie either way."""
    logits = logits_of([*prompt, *generated[:-1]])[len(prompt) - 1 :]
    chosen = logits[np.arange(len(generated)), generated]
    assert (logits.max(1) - chosen).max() < 0.02 * abs(logits).max()


@pytest.mark.parametrize("is_tied", [True, False])
def test_a_checkpoint_gives_its_logits(tmp_path, is_tied):
    weights = llamas.llama_weights()
    if not is_tied:
        weights["readout"] = llamas.llama_weights(seed=1)["embedding"]
    program = rw.load(llamas.save_llama2c(tmp_path / "m.bin", weights))
    frames = [*np.random.default_rng(5).integers(0, 20, (3, 12)).tolist(), [7] * 12]
    wanted = np.array([llamas.llama_logits(weights, frame) for frame in frames])
    assert abs(program.layout.floats(frames)["output"] - wanted).max() < 1e-9
    assert abs(rw.run(program, frames).outputs - wanted).max() < 0.02 * abs(wanted).max()


def test_a_checkpoint_generates_greedily(checkpoint):
    program = rw.load(checkpoint, output="argmax", max_len=2, generate=11)
    (generated,) = rw.run(program, [[1, 5]]).outputs
    assert len(generated) == 11
    assert_greedy(lambda x: llamas.llama_logits(llamas.llama_weights(), x), [1, 5], generated)


def test_every_layer_is_made_of_the_same_small_parts(checkpoint):
    nodes = rw.load(checkpoint, output="argmax", settings={"weight_bits": 9}).nodes
    dots = [node for node in nodes if node.op is Op.DOT]
    assert max(abs(weight) for node in dots for weight in node.attr.numerators) < 256
    assert all(x.op is Op.LOOKUP or x.attr.bits <= 18 for node in dots for x in node.args)
    assert all(x.op is Op.DOT for x in nodes[-1].args), "the last norm changes no order"
    keys = [node for node in nodes if node.op is Op.KEY and node.args[0].op is Op.FIXED]
    assert [node.args[0].attr.bits for node in keys] == [13] * 2 * 2 * 8
    computed = (x for x in nodes if x.op is Op.LOOKUP and x.args[0].args)
    assert len({id(node.attr) for node in computed}) == 4, "root, reciprocal, softmax and SiLU"


def test_logits_cannot_be_fed_back(checkpoint):
    with pytest.raises(rw.RaspwireError, match="--output argmax"):
        rw.load(checkpoint, generate=4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-4], "starts like a llama2.c checkpoint"),
        (lambda data: b"", "a pickle can run any code"),
        (lambda data: pickle.dumps({"weights": list(range(50))}), "a pickle can run any code"),
        (lambda data: b"24ka" + data, "--version 0"),
        (lambda data: data[:28] + b"\xff" * 4 + data[32:], "not finite"),
    ],
)
def test_other_files_are_refused(checkpoint, tmp_path, damage, message):
    (tmp_path / "m.bin").write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(rw.RaspwireError, match=message):
        rw.load(tmp_path / "m.bin")


def test_a_checkpoint_takes_no_setting_about_its_architecture(checkpoint):
    with pytest.raises(rw.RaspwireError, match="leave out --set heads"):
        rw.load(checkpoint, settings={"heads": 2})


def test_a_model_that_no_chip_holds_is_refused_from_its_header(tmp_path):
    with (tmp_path / "stories15M.bin").open("wb") as file:
        file.write(struct.pack("<7i", 288, 768, 6, 6, 6, 32000, 256))
        file.truncate(60_816_028)
    with pytest.raises(rw.RaspwireError, match=r"15,187,968 weights .* has 3,833,856 bits"):
        rw.load(tmp_path / "stories15M.bin")


def test_the_limit_is_the_block_ram_of_the_largest_chip_that_is_built_for():
    chips = (chip for family in flows() for chip in chips_of(family).values())
    sizes = (chip.resources.brams * max(map(np.prod, chip.block_shapes)) for chip in chips)
    assert max(sizes) == limits.WEIGHT_BITS


def test_text_becomes_the_best_pieces_and_back(tmp_path):
    tokenizer = read_tokenizer(llamas.save_tokenizer(tmp_path / "t.bin"), len(llamas.PIECES))
    tokens = tokenizer.encode("abbb é")
    pieces = [b"\n<s>\n", b" ab", b"bb", b" ", b"<0xC3>", b"<0xA9>"]
    assert [llamas.PIECES[token] for token in tokens] == pieces
    assert tokenizer.decode(tokens[:1], tokens[1:]) == "abbb é"
    assert tokenizer.decode(tokens[:3], tokens[3:]) == " é"
    assert tokenizer.encode("") == [1]
    with pytest.raises(rw.RaspwireError, match="of the model's 20 tokens"):
        read_tokenizer(tmp_path / "t.bin", 20)


def test_run_takes_and_prints_text(tmp_path):
    model = llamas.save_llama2c(tmp_path / "m.bin", llamas.llama_weights(len(llamas.PIECES)))
    file = llamas.save_tokenizer(tmp_path / "t.bin")
    tokenizer = read_tokenizer(file, len(llamas.PIECES))
    prompt = tokenizer.encode("1, 2")
    command = "run", model, "--output=argmax", "--generate=4", "--json"
    (tokens,) = raspwire(*command, json.dumps(prompt)).json["outputs"]
    (tmp_path / "prompts.txt").write_text("1, 2\n")
    for given in (["1, 2"], ["--inputs", tmp_path / "prompts.txt"]):
        done = raspwire(*command, f"--set=tokenizer={file}", *given)
        assert done.json["outputs"] == [tokenizer.decode(prompt, tokens)]


def test_the_microgpt_example_generates_a_name(tmp_path):
    weights = llamas.save_microgpt(tmp_path / "w.json")
    program = rw.load(MICROGPT, settings={"weights": tmp_path / "w.json"})
    (generated,) = rw.run(program, [[26]]).outputs
    assert len(generated) == 16
    assert_greedy(lambda tokens: llamas.microgpt_logits(weights, tokens), [26], generated)
    with pytest.raises(rw.RaspwireError, match="--set weights=FILE"):
        rw.load(MICROGPT)
