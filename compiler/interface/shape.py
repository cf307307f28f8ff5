"""How the tokens of a frame are laid out in beats and clocks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamShape:
    lanes: int
    """Tokens a beat."""
    clocks: int
    """Clocks a beat."""
    is_serial: bool
    """Whether a frame takes as many beats as it needs, up to `last`. If not, each beat is one."""

    def beats(self, tokens: int) -> int:
        """Of a frame of this length."""
        return -(-tokens // self.lanes) if self.is_serial else 1
