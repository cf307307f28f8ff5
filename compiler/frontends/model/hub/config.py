"""A config.json, every setting of which is either implemented or known to change nothing."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.files import CONFIG

T = TypeVar("T")

_OF_NO_EFFECT = {
    # About the file, training, or what else a call returns.
    "_name_or_path", "_num_labels", "_attn_implementation_autoset", "dtype", "torch_dtype",
    "transformers_version", "transformers.js_config", "initializer_range", "use_cache", "id2label",
    "label2id", "problem_type", "task_specific_params", "gradient_checkpointing", "return_dict",
    "output_attentions", "output_hidden_states", "output_past", "chunk_size_feed_forward",
    "attention_dropout", "attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "is_decoder",
    # The same sums, in another order or precision.
    "pretraining_tp", "reorder_and_upcast_attn",
    # For heads that a language model lacks.
    "summary_activation", "summary_first_dropout", "summary_proj_to_labels", "summary_type",
    "summary_use_proj",
    # For `generate`, which here is always greedy.
    "bos_token_id", "eos_token_id", "pad_token_id", "sep_token_id", "do_sample", "max_length",
    "temperature", "top_k", "top_p",
}  # fmt: skip
_LARGEST = 1 << 24


class HubConfig:
    def __init__(self, settings: Mapping[str, Any], prefix: str = "") -> None:
        self._unread, self._prefix = dict(settings), prefix

    def size(self, name: str, default: int | None = None) -> int:
        value = self._take(name, default)
        if type(value) is not int or not 0 < value <= _LARGEST:
            raise self.refusal(name, value, f"a whole number from 1 to {_LARGEST:,}")
        return value

    def number(self, name: str, default: float) -> float:
        value = self._take(name, default)
        if type(value) not in (int, float) or not 0 < value < 1e30:
            raise self.refusal(name, value, "a positive number")
        return float(value)

    def choice(self, name: str, *implemented: T) -> T:
        """The first is the default."""
        value: T = self._take(name, implemented[0])
        if value not in implemented:
            raise self.refusal(name, value, " or ".join(map(repr, implemented)))
        return value

    def section(self, name: str) -> "HubConfig":
        if not isinstance(value := self._take(name, {}), dict):
            raise self.refusal(name, value, "an object")
        return HubConfig(value, f"{name}.")

    def finish(self, usual: Mapping[str, Sequence[Any]] = {}) -> None:
        """`usual` has the settings of which only these values are implemented."""
        for name, values in usual.items():
            self.choice(name, *values)
        for name, value in self._unread.items():
            if name not in _OF_NO_EFFECT and value is not None:
                raise RaspwireError(
                    f"{CONFIG} has the setting {self._prefix}{name:.60}, which is not implemented",
                    "export the model to ONNX; or if the setting changes nothing, take it out",
                )

    def refusal(self, name: str, value: Any, wanted: str) -> RaspwireError:
        return RaspwireError(
            f"{CONFIG} has {self._prefix}{name} = {value!r:.60}, but only {wanted} is implemented",
            "if that is no mistake, export the model to ONNX",
        )

    def _take(self, name: str, default: Any) -> Any:
        value = self._unread.pop(name, None)
        return default if value is None else value
