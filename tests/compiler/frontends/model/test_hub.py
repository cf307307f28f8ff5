"""The folders in hub/ are from tests/data/models/make_hub_models.py."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import raspwire as rw
from raspwire.bundle import attachments
from raspwire.compiler.frontends.model.files import is_hub_name
from raspwire.compiler.frontends.model.hub.families import read_hub_model
from raspwire.compiler.frontends.model.hub.store import ModelStore
from raspwire.compiler.frontends.model.tokenizers import read_tokenizer
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.tensors.network import StepNetwork
from raspwire.compiler.frontends.tensors.tensor import step_of
from raspwire.recipe import Recipe
from support.command_line import raspwire
from support.models import FOLDER

HUB = FOLDER / "hub"
PUBLISHED = {
    "distilbert/distilgpt2": "81,064,704",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "134,479,872",
}


def changed(folder, name, **settings):
    shutil.copytree(HUB / name, folder / name)
    config = folder / name / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    return folder / name


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_a_folder_gives_the_logits_of_transformers(name):
    program, data = rw.load(HUB / name), np.load(HUB / f"{name}.npz")
    frames, wanted = data["inputs"].tolist(), data["outputs"]
    assert abs(program.layout.floats(frames)["output"] - wanted).max() < 1e-5
    assert abs(rw.run(program, frames).outputs - wanted).max() < 0.02 * abs(wanted).max()


def test_text_gets_text_and_numbers_get_numbers():
    command = "run", HUB / "gpt2", "--output=argmax", "--generate=3", "--json"
    numbers, text = raspwire(*command, "[2, 4]", "the cat").json["outputs"]
    words = list(json.loads((HUB / "gpt2/tokenizer.json").read_text())["model"]["vocab"])
    assert text == "".join(f" {words[token]}" for token in numbers)


def test_a_build_carries_the_whole_folder(tmp_path):
    files = attachments(
        Recipe(str(HUB / "llama"), SourceOptions()), None, tmp_path, pytest.fail
    ).files
    assert {Path(name).name for name in files} >= {path.name for path in (HUB / "llama").iterdir()}


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("llama", {"model_type": "mistral"}, "model_type = 'mistral'"),
        ("llama", {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling, which is not"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "rope_parameters.rope_type = 'yarn'"),
        ("llama", {"sliding_window": 4}, "sliding_window"),
        ("llama", {"auto_map": {"AutoModel": "mine.Model"}}, "auto_map"),
        ("llama", {"hidden_act": "gelu"}, "hidden_act"),
        ("llama", {"attention_bias": True}, "attention_bias"),
        ("llama", {"num_hidden_layers": 1}, "no place for layers.1"),
        ("llama", {"num_hidden_layers": 3}, "layers.2.input_layernorm.weight .* is missing"),
        ("llama", {"hidden_size": "8"}, "hidden_size = '8'"),
        ("llama", {"num_key_value_heads": 4}, "k_proj.weight holds"),
        ("llama", {"vocab_size": 1 << 20}, "bits of block RAM"),
        ("gpt2", {"architectures": ["GPT2ForSequenceClassification"]}, "architectures"),
        ("gpt2", {"n_head": 3}, "do not make 3 heads"),
        ("gpt2", {"activation_function": ["x"]}, "activation_function"),
        ("gpt2", {"layer_norm_epsilon": float("nan")}, "a positive number"),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused(tmp_path, name, settings, message):
    with pytest.raises(rw.RaspwireError, match=message):
        rw.load(changed(tmp_path, name, **settings))


def test_damaged_and_missing_files_are_named(tmp_path):
    folder = changed(tmp_path, "gpt2")
    (folder / "tokenizer.json").write_text("{}")
    assert "is not a tokenizer" in raspwire("run", folder, "the").stderr
    tensors = load_file(folder / "model.safetensors")
    save_file(tensors | {"score.weight": np.ones(3, np.float32)}, folder / "model.safetensors")
    assert "no place for score.weight" in raspwire("run", folder, "[1]").stderr
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "a pickle is not read" in raspwire("run", folder, "[1]").stderr
    (folder / "model.safetensors.index.json").write_text(
        '{"weight_map": {"a": "../gpt2/config.json"}}'
    )
    assert "files that are beside it" in raspwire("run", folder, "[1]").stderr
    (folder / "config.json").write_text("{")
    assert "config.json is damaged" in raspwire("run", folder, "[1]").stderr


def test_a_name_is_fetched_a_file_at_a_time_and_stays_a_name(monkeypatch, tmp_path):
    asked, folder = [], changed(tmp_path, "gpt2", n_layer=9999)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *names: asked.append(names) or folder / names[1]
    )
    with pytest.raises(rw.RaspwireError, match="block RAM"):
        rw.load("owner/model-1.5B")
    assert asked == [("owner/model-1.5B", "config.json")]
    recipe = Recipe("owner/model", SourceOptions())
    assert Recipe.from_json(recipe.absolute().to_json(tmp_path), tmp_path).source == "owner/model"


def test_a_mistyped_file_is_not_looked_for_on_the_hub(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").mkdir()
    assert not any(map(is_hub_name, ["examples/sort", "exmaples/sort.rasp", "a/b/c", "./a", "a"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_gives_the_logits_of_transformers(tmp_path, name):
    store, data = ModelStore(Path(name), 1 << 30), np.load(HUB / f"{Path(name).name}.npz")
    store.weight_files()
    refusal = raspwire("compile", name, "-o", tmp_path).stderr
    assert f"{PUBLISHED[name]} weights" in refusal and "3,833,856 bits" in refusal
    network = StepNetwork(step_of(read_hub_model(store, lambda count: None)))
    tokenizer = read_tokenizer(store.file("tokenizer.json"), network.intake.tokens)
    assert [tokenizer.encode(str(data["text"]))] == data["inputs"].tolist()
    assert abs(network.in_floats(data["inputs"])[..., ::97] - data["outputs"]).max() < 1e-3
