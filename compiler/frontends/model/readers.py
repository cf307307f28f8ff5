"""Reads a model of any format, in floats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.architecture import Description, architecture_of, outline_of
from raspwire.compiler.frontends.model.capacity import check_weights
from raspwire.compiler.frontends.model.files import CONFIG, model_kind, read_aliases, read_tensors
from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.hub.families import read_hub_model
from raspwire.compiler.frontends.model.hub.store import TOKENIZER, ModelStore
from raspwire.compiler.frontends.model.llama2c import read_llama2c
from raspwire.compiler.frontends.model.optional import needing
from raspwire.compiler.frontends.model.settings import ModelSettings
from raspwire.compiler.frontends.model.state_dict import transformer_of
from raspwire.compiler.frontends.numpy_files import read_npy
from raspwire.compiler.frontends.tensors.network import Network, StepNetwork
from raspwire.compiler.frontends.tensors.tensor import step_of

_MOST_IN_SPACE = 50_000
"""With more weights than this, a state dict has a scale for each row by default."""
_ROOMY_BITS = 12
_OF_ANY_MODEL = "bits", "weight_bits", "cache_bits", "calibration", "input_range", "tokenizer"


@dataclass(frozen=True)
class ReadModel:
    name: str
    network: Network
    settings: ModelSettings
    describe: Callable[[Any], Description]
    """Takes the scales."""
    framing: Framing = field(default_factory=Framing)
    tokenizer: Path | None = None
    """The model's own."""


def read_model(path: Path, given: Mapping[str, str], max_len: int | None) -> ReadModel:
    kind, settings = model_kind(path), ModelSettings.parse(given)
    if kind in (".npz", ".safetensors"):
        return _state_dict(path, settings, "scales" in given)
    for key, text in given.items():
        if key not in _OF_ANY_MODEL and (key, text) != ("scales", "row"):
            raise RaspwireError(
                f"{path} says itself what it computes, and has a scale for each row",
                f"leave out --set {key}",
            )
    settings = replace(settings, scales="row")
    weight_bits, name, framing, tokenizer = settings.words[1], path.stem, Framing(), None
    doubts: list[str] = []
    if kind == ".onnx":
        with needing("onnx"):
            from raspwire.compiler.frontends.model.onnx.importer import read_onnx
        shape = () if settings.calibration is None else read_npy(settings.calibration).shape
        length = max([max_len or 0, *shape[1:2]])
        network, framing, doubts = read_onnx(path, weight_bits, length)
    elif kind == ".bin":
        network = StepNetwork(step_of(read_llama2c(path, weight_bits)))
    else:
        store = ModelStore(path)
        logits = read_hub_model(store, lambda count: check_weights(path, count, weight_bits))
        name, network, tokenizer = store.name, StepNetwork(step_of(logits)), store.file(TOKENIZER)
    embedding = (network.intake.tokens or 0) * network.intake.width
    check_weights(path, network.weights + embedding, weight_bits)
    settings = _with_room(settings, network.weights + embedding)
    describe = partial(outline_of, path.name, network, framing=framing, doubts=doubts)
    return ReadModel(name, network, settings, describe, framing, tokenizer)


def _state_dict(path: Path, settings: ModelSettings, has_scales: bool) -> ReadModel:
    arrays = read_tensors(path)
    aliases = read_aliases(path, arrays)
    model, doubts = transformer_of(arrays, aliases, settings)
    if model.weights > _MOST_IN_SPACE and not has_scales:
        settings = replace(settings, scales="row")
    if settings.cache_bits and settings.scales != "row":
        raise RaspwireError("cache_bits goes with a scale for each row", "give --set scales=row")
    check_weights(path, model.weights, settings.words[1])
    settings = _with_room(settings, model.weights)
    tied = aliases if settings.aliases else {}
    describe = partial(architecture_of, path.name, model, tied, doubts=doubts)
    return ReadModel(path.stem, model, settings, describe)


def _with_room(settings: ModelSettings, weights: int) -> ModelSettings:
    """A small model leaves most of its block RAMs empty, and has few weights to average over."""
    has_room = settings.scales == "row" and weights <= _MOST_IN_SPACE
    return replace(
        settings, weight_bits=settings.weight_bits or (_ROOMY_BITS if has_room else None)
    )


def model_files(path: Path, given: Mapping[str, str]) -> list[Path]:
    """First the one that opens it."""
    kind, settings, own = model_kind(path), ModelSettings.parse(given), [path]
    if kind == ".onnx":
        from raspwire.compiler.frontends.model.onnx.file import data_files

        own += data_files(path)
    elif kind == CONFIG:
        store = ModelStore(path)
        own = list(filter(None, [store.file(CONFIG), *store.weight_files(), store.file(TOKENIZER)]))
    return [*own, *filter(None, [settings.calibration, settings.tokenizer])]
