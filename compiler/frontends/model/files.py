"""Tells the kinds of model apart, and reads tensors. Nothing is ever unpickled."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.numpy_files import read_npz
from raspwire.compiler.frontends.text import read_bytes

MODEL_SUFFIXES = (".onnx", ".bin", ".safetensors", ".npz")
CONFIG = "config.json"
PICKLE_SUFFIXES = (".pt", ".pth", ".ckpt", ".pkl")
_FILE_SUFFIXES = (".rasp", ".py", ".cr", ".json", *MODEL_SUFFIXES, *PICKLE_SUFFIXES)
HOW_TO_SAVE = "save the model with safetensors.torch.save_file(model.state_dict(), FILE)"
HOW_TO_EXPORT = (
    "export it to ONNX, which says what it computes:\n"
    "    x = torch.as_tensor(frames[:1])\n"
    '    torch.onnx.export(model.eval(), (x,), "model.onnx")'
)
LARGEST_FILE = 1 << 27

_TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": "<u2",
    "BOOL": "?",
    "U8": "u1",
    "I8": "i1",
    "I32": "<i4",
    "I64": "<i8",
}


def is_hub_name(source: str) -> bool:
    """OWNER/NAME, unless it could be meant for a file."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", source, re.ASCII)
    return bool(
        match and not os.path.lexists(match[1]) and not source.lower().endswith(_FILE_SUFFIXES)
    )


def model_kind(path: Path) -> str | None:
    """The suffix of a model's file, or CONFIG for one of Hugging Face's."""
    is_folder = os.path.isdir(path) and path.suffix.lower() not in _FILE_SUFFIXES  # noqa: PTH112
    if path.name == CONFIG or is_folder or is_hub_name(path.as_posix()):
        return CONFIG
    return suffix if (suffix := path.suffix.lower()) in MODEL_SUFFIXES else None


def read_tensors(path: Path, largest: int = LARGEST_FILE) -> dict[str, NDArray[Any]]:
    """A tensor of a rare type may come back as its raw bytes."""
    if path.suffix.lower() == ".npz":
        return read_npz(path, largest)
    data = read_bytes(path, largest)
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
    if tensor["dtype"] in ("F8_E4M3", "F8_E5M2"):
        codes = np.frombuffer(tensor["data"], np.uint8).reshape(tensor["shape"]).astype(np.uint16)
        if tensor["dtype"] == "F8_E5M2":  # the upper half of a float16
            return np.asarray(codes << 8).view(np.float16)
        # A float16 with one exponent bit fewer, and no infinity.
        halves = np.asarray((codes & 0x80) << 8 | (codes & 0x7F) << 7).view(np.float16)
        return np.where(codes & 0x7F == 0x7F, np.nan, halves.astype(np.float32) * 256)
    if tensor["dtype"] not in _TYPES:
        return np.frombuffer(tensor["data"], np.uint8)
    array = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":  # the upper half of a float32
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array
