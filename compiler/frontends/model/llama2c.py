"""A checkpoint of llama2.c: seven 32-bit integers, and then its tensors as 32-bit floats."""

import math
import struct
from functools import partial
from pathlib import Path

import numpy as np

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.capacity import check_weights
from raspwire.compiler.frontends.model.files import HOW_TO_SAVE, LARGEST_FILE
from raspwire.compiler.frontends.model.llama import Llama
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.frontends.tensors.tensor import Tensor
from raspwire.compiler.frontends.text import open_bytes, read_bytes

_HEADER = struct.Struct("<7i")
_LATER_VERSIONS = b"24ka"
_EXPORT = "export it with llama2.c's `export.py FILE --version 0`"


def read_llama2c(path: Path, weight_bits: int) -> Tensor:
    model, is_tied = _header(path)
    shapes: dict[str, tuple[int, ...]] = {"embedding": (model.tokens, model.width)}
    shapes |= {name: (model.layers, *shape) for name, shape in model.layer_shapes.items()}
    shapes |= {"norm": (model.width,), "rotations": (model.positions, model.head_size)}
    shapes |= {} if is_tied else {"readout": shapes["embedding"]}
    sizes = [math.prod(shape) for shape in shapes.values()]
    if (found := path.stat().st_size) != (wanted := _HEADER.size + 4 * sum(sizes)):
        raise RaspwireError(
            f"{path} starts like a llama2.c checkpoint of {wanted:,} bytes, but has {found:,}",
            f"download it again, or {_EXPORT}",
        )
    check_weights(path, model.weights, weight_bits)
    floats = np.frombuffer(read_bytes(path, LARGEST_FILE), "<f4", offset=_HEADER.size)
    parts = zip(shapes.items(), np.split(floats, np.cumsum(sizes)[:-1]), strict=True)
    tensors: dict[str, Floats] = {name: part.reshape(shape) for (name, shape), part in parts}

    def of_layer(number: int, name: str) -> Floats:
        return np.asarray(tensors[name][number])

    layers = [partial(of_layer, number) for number in range(model.layers)]
    readout = tensors["embedding" if is_tied else "readout"]
    return model.logits(tensors["embedding"], layers, tensors["norm"], readout)


def _header(path: Path) -> tuple[Llama, bool]:
    """The sign of the number of tokens says whether the read-out is the embedding."""
    with open_bytes(path) as file:
        start = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    if start.startswith(_LATER_VERSIONS):
        raise RaspwireError(f"{path} is in a later format of llama2.c, which is not read", _EXPORT)
    width, hidden, layers, heads, key_heads, tokens, positions = _HEADER.unpack(start)
    sizes = width, hidden, layers, heads, key_heads, abs(tokens), positions
    if not all(0 < size <= 1 << 20 for size in sizes) or width % (2 * heads) or heads % key_heads:
        raise RaspwireError(
            f"{path} is no llama2.c checkpoint, and is not read, since a pickle can run any code",
            HOW_TO_SAVE,
        )
    return Llama(*sizes, head_size=width // heads), tokens > 0
