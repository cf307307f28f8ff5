"""Reads an .onnx file, and the external data in its own folder."""

import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, inliner

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.capacity import check_weights
from raspwire.compiler.frontends.model.files import LARGEST_FILE
from raspwire.compiler.frontends.model.onnx.walk import EXPORT, LARGEST_VALUE, with_branches
from raspwire.compiler.frontends.text import read_bytes

_MOST_NODES = 20_000
_OLDEST_OPSET = 11


def read_proto(path: Path, weight_bits: int) -> tuple[onnx.ModelProto, int]:
    """With its data, and the version of its operations."""
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        check_weights(path, path.stat().st_size // 4, weight_bits)
    model = _parsed(path)
    # Masks and tables are among these too, so only the imported model is held to the exact limit.
    if (numbers := sum(abs(math.prod(x.dims)) for x in _tensors(model))) > LARGEST_VALUE:
        check_weights(path, numbers, weight_bits)
    opset = max((x.version for x in model.opset_import if x.domain in ("", "ai.onnx")), default=0)
    newest = onnx.defs.onnx_opset_version()
    if not _OLDEST_OPSET <= opset <= newest:
        raise RaspwireError(
            f"{path} has opset {opset}", f"export it with opset_version={_OLDEST_OPSET} to {newest}"
        )
    try:
        for tensor in filter(external_data_helper.uses_external_data, _tensors(model)):
            _load(tensor, path)
        model = inliner.inline_local_functions(model) if model.functions else model
    except (ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise RaspwireError(f"{path} is damaged: {error!s:.200}", EXPORT) from None
    if len(with_branches(model.graph.node)) > _MOST_NODES:
        raise LimitError(f"{path} is over the limit of {_MOST_NODES:,} nodes", "use fewer layers")
    return model, opset


def data_files(path: Path) -> list[Path]:
    tensors = filter(external_data_helper.uses_external_data, _tensors(_parsed(path)))
    return sorted({_data_file(tensor, path) for tensor in tensors})


def _parsed(path: Path) -> onnx.ModelProto:
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(read_bytes(path, LARGEST_FILE))
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise RaspwireError(f"{path} is not an ONNX model, or is cut short", EXPORT)
    return model


def _tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    nodes = with_branches([*model.graph.node, *(x for f in model.functions for x in f.node)])
    attributes = [attribute for node in nodes for attribute in node.attribute]
    inner = (tensor for x in attributes for tensor in (x.t, *x.tensors, *x.g.initializer))
    return [*model.graph.initializer, *(tensor for tensor in inner if tensor.data_type)]


def _data_file(tensor: onnx.TensorProto, path: Path) -> Path:
    name = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
    file = path.parent / str(name)
    if not file.resolve().is_relative_to(path.parent.resolve()):
        raise RaspwireError(
            f"{path} keeps its weights in {name!r:.80}, outside its own folder, which is not read",
            "save the model with its data beside it",
        )
    if not file.is_file():
        raise RaspwireError(
            f"{path} keeps its weights in {name!r:.80}, which is missing",
            "copy that file along with it, or export with external_data=False",
        )
    return file


def _load(tensor: onnx.TensorProto, path: Path) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    most = 8 * abs(math.prod(tensor.dims))
    try:
        with _data_file(tensor, path).open("rb") as file:
            file.seek(int(entries.get("offset", 0)))
            tensor.raw_data = file.read(min(abs(int(entries.get("length", most))), most))
    except OSError as error:
        raise ValueError(error) from None
    tensor.data_location = onnx.TensorProto.DEFAULT
