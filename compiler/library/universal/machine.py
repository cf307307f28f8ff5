"""The settings of a machine. They fix its circuit, and none depends on a target."""

from dataclasses import asdict, dataclass

from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.tensors.fixed_point import checked_precision

WEIGHTS = ("sparse", "gaussian", "signs")

WIDEST = 1024
"""The most columns. The fixed weights are dense arrays while the program is made."""

WIDEST_WORD = 53
"""All that the encoder's float64 can fill."""

_RANGES = {
    "heads": (1, 64),
    "layers": (1, 64),
    "d": (1, WIDEST),
    "k": (1, WIDEST),
    "outputs": (0, WIDEST),
    "width": (0, WIDEST),
    "seed": (0, 2**32 - 1),
    "mlp": (0, WIDEST),
    "tokens": (0, 4096),
    "input_max": (1, 1 << 16),
    "bits": (0, WIDEST_WORD),
    "frac_bits": (4, 20),
}


@dataclass(frozen=True)
class Machine:
    """Each field but `max_len` is a `--set` key. Where 0 is no size, it asks for the default."""

    heads: int = 1
    layers: int = 2
    d: int = 2
    """The columns of the last layer's result, and of an input row."""
    k: int = 2
    residual: bool = False
    causal: bool = False
    outputs: int = 0
    """The columns of the read-out: by default d."""

    weights: str = "sparse"
    tied: bool = False
    """Every layer has the same weights."""
    width: int = 0
    """Of a random machine: by default twice `least_width`."""
    seed: int = 0
    norm: bool = False
    mlp: int = 0
    """The hidden units of each layer's MLP."""

    tokens: int = 0
    """How many there are. With none, the input is dense rows."""
    positions: bool = False
    input_max: int = 1
    max_len: int = 8

    bits: int = 0
    """Of a signed word: by default, enough for every target with weights in [-1, 1]."""
    frac_bits: int = 16
    precision: int = 0
    """The fraction bits of attention weights: by default `frac_bits`."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise RaspwireError(
                    f"a machine cannot have {name}={getattr(self, name)}", f"give {low} to {high}"
                )
        if not 1 <= self.max_len <= limits.FRAME_LENGTH:
            raise RaspwireError(
                f"a machine cannot take frames of {self.max_len} tokens",
                f"give --max-len from 1 to {limits.FRAME_LENGTH}",
            )
        if self.weights not in WEIGHTS:
            raise RaspwireError(
                f"there are no {self.weights!r:.40} weights", f"use {', '.join(WEIGHTS)}"
            )
        if self.bits and self.bits < self.frac_bits + 2:
            raise RaspwireError(
                f"a word of {self.bits} bits, {self.frac_bits} of them fraction, cannot hold 1",
                "raise --set bits, or lower --set frac_bits",
            )
        if self.precision:
            checked_precision(self.precision)
        self._check_width()

    def _check_width(self) -> None:
        if self.weights == "sparse" and self.width:
            raise RaspwireError(
                "the width of a sparse machine follows from its class", "leave out --set width"
            )
        if self.columns > WIDEST:
            raise LimitError(
                f"this machine has {self.columns} columns, over the limit of {WIDEST}",
                "use fewer heads or layers: the width grows as heads^layers",
            )
        if self.columns < self.least_width:
            raise RaspwireError(
                f"{self.width} columns cannot hold every target of this class",
                f"give --set width={self.least_width} or more",
            )

    @property
    def branches(self) -> int:
        """The ways through a layer."""
        return self.heads + self.residual

    @property
    def least_width(self) -> int:
        width = self.d
        for _ in range(self.layers):
            width = self.branches * width + 2 * self.heads * self.k
        return width

    @property
    def slot_width(self) -> int:
        """A weight-tied machine gives each path a slot, for its queries and keys or its result."""
        return max(2 * self.heads * self.k, self.d)

    @property
    def columns(self) -> int:
        if self.weights != "sparse":
            return self.width or 2 * self.least_width
        if not self.tied:
            return self.least_width
        counts: list[int] = [self.branches**length for length in range(self.layers + 1)]
        return self.slot_width * sum(counts[:-1]) + self.d * counts[-1]

    @property
    def is_attention_only(self) -> bool:
        return not self.norm and not self.mlp

    @property
    def input_rows(self) -> int:
        """Of E."""
        return self.tokens or self.d

    @property
    def read_out_shape(self) -> tuple[int, int]:
        is_gathered = self.weights == "sparse" and self.is_attention_only
        return self.d if is_gathered else self.columns, self.outputs or self.d

    def as_set(self) -> "Machine":
        """These settings, under the options with which the current source is being loaded."""
        defaults = asdict(self)
        max_len = rw.max_len(defaults.pop("max_len"))
        settings = {name: rw.setting(name, default) for name, default in defaults.items()}
        return Machine(max_len=max_len, **settings)

    def options(self) -> list[str]:
        """The arguments that make `lib:universal` this machine."""
        settings, defaults = asdict(self), asdict(Machine())
        words = ["--max-len", str(settings.pop("max_len"))]
        for name, value in settings.items():
            if value != defaults[name]:
                words += ["--set", f"{name}={int(value) if isinstance(value, bool) else value}"]
        return words
