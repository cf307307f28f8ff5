"""What a user says about a model with `--set`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.model.context import model_defaults
from raspwire.compiler.frontends.python.programs import TRUTH
from raspwire.compiler.frontends.tensors.blocks import Activation, NormKind

BITS, WEIGHT_BITS = range(5, 21), range(2, 25)
AUTO = "auto"
"""For `bits`. The command line settles it before a model is opened."""
ROW_BITS, ROW_WEIGHT_BITS, CACHE_BITS = 18, 9, 13
"""The defaults with a scale for each row: the words of multipliers and block RAMs."""
_CHANNEL_BITS, _CHANNEL_WEIGHT_BITS = 12, 10


def _setting(default: Any, wanted: str, parse: Callable[[str], Any]) -> Any:
    """`parse` gives None, or raises ValueError, for text that is not what is `wanted`."""
    return field(default=default, metadata={"wanted": wanted, "parse": parse})


def _number(default: Any, kind: type[int] | type[float], low: float, high: float) -> Any:
    def parse(text: str) -> float | None:
        return kind(text) if low <= kind(text) <= high else None

    noun = "a whole number" if kind is int else "a number"
    return _setting(default, f"{noun} from {low:g} to {high:g}", parse)


def _flag() -> Any:
    return _setting(None, "0 or 1", lambda text: TRUTH.get(text.strip().lower()))


def _name() -> Any:
    return _setting(None, "the name of a module or tensor in the file", lambda text: text or None)


def _one_of(*names: str) -> Any:
    return _setting(None, " or ".join(names), lambda text: text if text in names else None)


def _file() -> Any:
    return _setting(None, "the name of a file", lambda text: Path(text) if text else None)


@dataclass(frozen=True)
class ModelSettings:
    """None is for what was not said."""

    heads: int | None = _number(None, int, 1, 1024)
    causal: bool | None = _flag()
    norm_first: bool | None = _flag()
    activation: Activation | None = _one_of("relu", "gelu")  # noqa: RUF009 (it makes a field)
    residual: bool | None = _flag()
    input_range: float | None = _number(None, float, 1e-6, 1e6)
    norm: NormKind | None = _one_of("layer", "rms")  # noqa: RUF009
    final_norm: NormKind | Literal["none"] | None = _one_of("layer", "rms", "none")  # noqa: RUF009
    layer_norm_eps: float | None = _number(None, float, 0, 1e3)
    embedding: str | None = _name()
    embedding_scale: float = _number(1.0, float, 1e-6, 1e6)
    positions: str | None = _name()
    readout: str | None = _name()
    aliases: bool | None = _flag()
    bits: int | None = _number(None, int, BITS[0], BITS[-1])
    weight_bits: int | None = _number(None, int, WEIGHT_BITS[0], WEIGHT_BITS[-1])
    cache_bits: int | None = _number(None, int, BITS[0], BITS[-1])
    scales: Literal["channel", "tensor", "row"] | None = _one_of("channel", "tensor", "row")
    tokenizer: Path | None = _file()  # noqa: RUF009
    calibration: Path | None = _file()  # noqa: RUF009

    @property
    def words(self) -> tuple[int, int]:
        """The bits of a tensor, and of a weight."""
        if self.scales == "row":
            return self.bits or ROW_BITS, self.weight_bits or ROW_WEIGHT_BITS
        return self.bits or _CHANNEL_BITS, self.weight_bits or _CHANNEL_WEIGHT_BITS

    @staticmethod
    def parse(texts: Mapping[str, str]) -> "ModelSettings":
        known = {setting.name: setting.metadata for setting in fields(ModelSettings)}
        values = {}
        if texts.get("bits") == AUTO:
            raise RaspwireError(
                "--set bits=auto needs outputs to keep",
                "give --expect FILE to `run`, `sim`, `compile` or `build`, which say their choice",
            )
        for name, text in {**model_defaults(), **texts}.items():
            if name not in known:
                raise RaspwireError(
                    f"a model has no setting {name}", f"its settings are: {', '.join(known)}"
                )
            try:
                values[name] = known[name]["parse"](text)
            except ValueError:
                values[name] = None
            if values[name] is None:
                raise RaspwireError(
                    f"cannot read --set {name}={text:.40}", f"give {known[name]['wanted']}"
                )
        return ModelSettings(**values)
