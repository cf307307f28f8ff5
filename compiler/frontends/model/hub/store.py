"""The files of a model, in a folder or on the Hub."""

import json
from collections.abc import Container
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.files import CONFIG, LARGEST_FILE, is_hub_name, read_tensors
from raspwire.compiler.frontends.model.optional import needing
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.frontends.text import read_text

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
TOKENIZER = "tokenizer.json"
SAVE_AGAIN = "load it in transformers, and save it with model.save_pretrained(FOLDER)"


class ModelStore:
    """Nothing is downloaded before it is asked for."""

    def __init__(self, source: Path, largest_file: int = LARGEST_FILE) -> None:
        self._source, self._largest_file = source, largest_file
        self._folder = source.parent if source.name == CONFIG else source
        self.name = self._folder.resolve().name
        self._taken: set[str] = set()

    def file(self, name: str) -> Path | None:
        if not is_hub_name(self._source.as_posix()):
            return path if (path := self._folder / name).is_file() else None
        with needing("huggingface"):
            from huggingface_hub import errors, hf_hub_download
        try:
            return Path(hf_hub_download(self._source.as_posix(), name))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # Its HTTP client has a family of its own.
            raise RaspwireError(
                f"there is no folder {self._source}, and the Hugging Face Hub does not give its"
                f" {name}: {str(error).strip().splitlines()[0]:.200}",
                "check the name and the connection; a gated model needs `hf auth login`",
            ) from None

    def json(self, name: str) -> dict[str, Any]:
        if (path := self.file(name)) is None:
            raise RaspwireError(f"{self._folder} has no {name}", f"if it is a model, {SAVE_AGAIN}")
        try:
            if isinstance(data := json.loads(read_text(path, 1 << 22)), dict):
                return data
            raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            raise RaspwireError(f"{path} is damaged: {error!s:.200}", SAVE_AGAIN) from None

    def weight_files(self) -> list[Path]:
        """With their index first, if they are in shards."""
        if whole := self.file(_WEIGHTS):
            return [whole]
        if (index := self.file(_INDEX)) is None:
            raise RaspwireError(
                f"{self._folder} has no {_WEIGHTS}, and a pickle is not read, since it can run"
                " any code",
                SAVE_AGAIN,
            )
        shards = self.json(_INDEX).get("weight_map")
        names = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
        files = [self.file(name) if Path(name).name == name else None for name in names]
        if not files or not all(files):
            raise RaspwireError(f"{index} does not list files that are beside it", SAVE_AGAIN)
        return [index, *filter(None, files)]

    @cached_property
    def _tensors(self) -> dict[str, NDArray[Any]]:
        """A model with a head has the rest under a prefix, and one without has not."""
        files = (path for path in self.weight_files() if path.name != _INDEX)
        return {
            name.removeprefix("model.").removeprefix("transformer."): tensor
            for path in files
            for name, tensor in read_tensors(path, self._largest_file).items()
        }

    def has(self, name: str) -> bool:
        return name in self._tensors

    def tensor(self, name: str, *shape: int) -> Floats:
        if name not in self._tensors:
            raise RaspwireError(f"the tensor {name} of {self._folder} is missing", SAVE_AGAIN)
        self._taken.add(name)
        tensor = self._tensors[name]
        if tensor.dtype.kind != "f" or tensor.shape != shape:
            raise RaspwireError(
                f"the tensor {name} holds {tensor.dtype} of shape {tensor.shape}, where {CONFIG}"
                f" calls for floats of {shape}",
                f"with no quantisation, {SAVE_AGAIN}",
            )
        return tensor.astype(np.float64)

    def check_all_taken(self, buffers: Container[str]) -> None:
        """`buffers` are the last two words of the names of tensors that hold no weights."""
        rest = self._tensors.keys() - self._taken
        if left := sorted(x for x in rest if ".".join(x.split(".")[-2:]) not in buffers):
            raise RaspwireError(
                f"the model that {CONFIG} describes has no place for {', '.join(left[:6]):.400}",
                "export the model to ONNX, which says what it computes",
            )
