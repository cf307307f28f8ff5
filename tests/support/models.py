"""The PyTorch models in tests/data/models, and what must be said of each to load it."""

from pathlib import Path

import numpy as np

import raspwire as rw

FOLDER = Path(__file__).parents[1] / "data/models"
_ENCODER = {"heads": 2, "causal": 0, "norm_first": 0, "activation": "relu"}
_NAMES = {"embedding": "wte", "positions": "pe", "readout": "lm_head"}
SETTINGS = {
    "reverser.safetensors": _ENCODER,
    "attention.npz": {"heads": 2, "causal": 0, "input_range": 1},
    "residuals.safetensors": {"heads": 1, "causal": 0, "residual": 1, "input_range": 1},
    "gelu_layer.npz": _ENCODER | {"heads": 3, "activation": "gelu", "input_range": 1},
    "decoder.safetensors": _ENCODER
    | _NAMES
    | {"causal": 1, "norm_first": 1, "norm": "layer", "layer_norm_eps": 0.01, "embedding_scale": 2},
}
SMALL = {"bits": 6, "weight_bits": 3, "calibration": FOLDER / "reverser_calibration.npy"}
"""The formats with which the reverser is built."""


def pytorch_results(name):
    """Inputs, and PyTorch's outputs."""
    with np.load(FOLDER / f"{Path(name).stem}_outputs.npz") as stored:
        return stored["inputs"], stored["outputs"]


def load_model(name, settings=None, **options):
    """A setting of None is left out."""
    merged = SETTINGS[name] | (settings or {})
    given = {key: value for key, value in merged.items() if value is not None}
    options.setdefault("max_len", pytorch_results(name)[0].shape[1])
    return rw.load(FOLDER / name, settings=given, **options)


def set_flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]
