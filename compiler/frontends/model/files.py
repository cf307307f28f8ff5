"""Reads tensors from .npz and .safetensors files. Nothing is ever unpickled."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.numpy_files import read_npz
from raspwire.compiler.frontends.text import read_bytes

MODEL_SUFFIXES = (".npz", ".safetensors", ".bin")
PICKLE_SUFFIXES = (".pt", ".pth", ".ckpt", ".pkl")
HOW_TO_SAVE = "save the model with safetensors.torch.save_file(model.state_dict(), FILE)"
LARGEST_FILE = 1 << 27

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def read_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A tensor that is not of floats may come back as its raw bytes."""
    if path.suffix.lower() == ".npz":
        return read_npz(path, LARGEST_FILE)
    data = read_bytes(path, LARGEST_FILE)
    try:
        tensors = safetensors.deserialize(data)  # type: ignore[no-untyped-call]
        return {name: _decoded(tensor) for name, tensor in tensors}
    except (safetensors.SafetensorError, ValueError) as error:
        raise RaspwireError(f"cannot read tensors from {path}: {error}", HOW_TO_SAVE) from None


def read_aliases(path: Path, names: Container[str]) -> dict[str, str]:
    """Of tied tensors, `safetensors.torch.save_model` keeps one, which is among `names`. Its
    metadata leads from each name that it dropped to the one that it kept."""
    if path.suffix.lower() == ".npz":
        return {}
    with safetensors.safe_open(path, "numpy") as file:
        notes = sorted((file.metadata() or {}).items())
    return {alias: kept for alias, kept in notes if kept in names and alias not in names}


def _decoded(tensor: Mapping[str, Any]) -> NDArray[Any]:
    if tensor["dtype"] not in _TYPES:
        return np.frombuffer(tensor["data"], np.uint8)
    array = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":  # the upper half of a float32
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array
