"""What `--load` may hold: a target's weights, or a stored embedding."""

import io
import json
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import numpy as np

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.files import write_atomically
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.graph.program import Arrays
from raspwire.compiler.library.universal.encoder import check_formats, encode, resized
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.stack import Embedding, Stack, StackLayer
from raspwire.compiler.library.universal.weights import loaded

FORMAT = 1
"""The version of a stored embedding. It also covers how a seed becomes weights."""

_SHIPPED = files(__package__) / "embeddings"
_TARGET_ARRAYS = ("WQ", "WK", "WV", "WO", "WE", "WP", "WU", "residual", "causal")
_WEIGHT_SETTINGS = (
    *("heads", "layers", "d", "k", "residual", "causal"),
    *("weights", "tied", "columns", "seed", "norm", "mlp"),
)


def parameters_from(machine: Machine, arrays: Arrays) -> Arrays:
    """The machine's parameters, by name, for the arrays of a `--load` file."""
    if "format" in arrays:
        embedding = _moved(*read_embedding(arrays), machine)
    else:
        embedding = encode(machine, read_target(machine, arrays))
    check_formats(machine, embedding)
    return embedding.arrays()


def read_target(machine: Machine, arrays: Arrays) -> Stack:
    """The machine's `residual` and `causal` are the target's, unless it states its own."""
    if unknown := sorted(arrays.keys() - set(_TARGET_ARRAYS)):
        raise RaspwireError(
            f"the target is outside the machine's class: it has an array {unknown[0]!r:.40}",
            f"give only {', '.join(_TARGET_ARRAYS)}, or a file that `raspwire train` wrote",
        )
    query = _array(arrays, "WQ", ("layers", "heads", "d", "k"))
    layers, heads, d, _ = query.shape
    key = _array(arrays, "WK", query.shape)
    value = _array(arrays, "WV", (layers, heads, d, "k"))
    output = _array(arrays, "WO", (layers, heads, value.shape[-1], d))
    has_inputs = machine.tokens or "WE" in arrays
    ends = Embedding(
        _array(arrays, "WE", ("tokens", d)) if has_inputs else np.eye(d),
        _array(arrays, "WP", ("positions", d)) if "WP" in arrays else None,
        _array(arrays, "WU", (d, "outputs")) if "WU" in arrays else np.eye(d),
    )
    residual, causal = (
        bool(_array(arrays, name, ())) if name in arrays else getattr(machine, name)
        for name in ("residual", "causal")
    )
    skip = np.eye(d) if residual else None
    with np.errstate(over="ignore", invalid="ignore"):
        stack = [
            StackLayer(q, k, v, skip) for q, k, v in zip(query, key, value @ output, strict=True)
        ]
    return Stack(ends, stack, causal)


def write_embedding(path: Path, machine: Machine, embedding: Embedding) -> None:
    content = io.BytesIO()
    named = {"format": FORMAT, "machine": json.dumps(asdict(machine)), **embedding.arrays()}
    np.savez(content, **named)  # type: ignore[arg-type]
    write_atomically(path, content.getvalue())


def read_embedding(arrays: Arrays) -> tuple[Machine, Embedding]:
    if (version := float(_array(arrays, "format", ()))) != FORMAT:
        raise RaspwireError(
            f"the embedding has format {version:g}, and this raspwire reads format {FORMAT}",
            "use the raspwire that wrote it, or train it again",
        )
    machine = _stored_machine(str(arrays.get("machine")))
    return machine, Embedding(
        _array(arrays, "E", (machine.input_rows, machine.columns)),
        _array(arrays, "P", (machine.max_len, machine.columns)) if machine.positions else None,
        _array(arrays, "U", machine.read_out_shape),
    )


def shipped_embedding(name: str) -> Arrays:
    names = sorted(entry.name.removesuffix(".npz") for entry in _SHIPPED.iterdir())
    if name not in names:
        raise RaspwireError(
            f"the library has no embedding {name!r:.40}", f"choose from {', '.join(names)}"
        )
    return dict(np.load(io.BytesIO((_SHIPPED / f"{name}.npz").read_bytes())))


def _moved(source: Machine, embedding: Embedding, machine: Machine) -> Embedding:
    """A loaded machine is itself a target, so any machine of its class or a larger can run it."""
    if bool(source.tokens) != bool(machine.tokens):
        raise RaspwireError(
            f"the embedding is for {'tokens' if source.tokens else 'dense rows'}, "
            "and the machine is not",
            f"use a machine with --set tokens={source.tokens}",
        )
    if all(getattr(source, name) == getattr(machine, name) for name in _WEIGHT_SETTINGS):
        return resized(machine, embedding)
    return encode(machine, loaded(source, embedding))


def _stored_machine(text: str) -> Machine:
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):
        settings = None
    kinds = {name: type(value) for name, value in asdict(Machine()).items()}
    if not isinstance(settings, dict) or {k: type(v) for k, v in settings.items()} != kinds:
        raise RaspwireError("the embedding's record of its machine is damaged", "train it again")
    return Machine(**settings)


def _array(arrays: Arrays, name: str, shape: tuple[int | str, ...]) -> Floats:
    """A word in `shape` stands for any size."""
    wanted = f"give {name} as " + (" x ".join(map(str, shape)) or "one number")
    if name not in arrays:
        raise RaspwireError(f"there is no array {name} among {sorted(arrays)}", wanted)
    try:
        array = np.asarray(arrays[name]).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise RaspwireError(f"{name} is not an array of real numbers", wanted) from None
    if array.ndim != len(shape) or not all(
        size > 0 and (size == expected or isinstance(expected, str))
        for size, expected in zip(array.shape, shape, strict=True)
    ):
        raise RaspwireError(f"{name} has shape {array.shape}", wanted)
    if not np.isfinite(array).all():
        raise RaspwireError(f"{name} holds NaN or infinity", "give finite numbers")
    return array
