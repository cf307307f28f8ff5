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

    @property
    def is_wide(self) -> bool:
        """Whether a beat can hold several tokens. A frame of at most one never needs that."""
        return self.lanes > 1

    @property
    def is_widened(self) -> bool:
        """Whether a frame takes several beats, each of several tokens."""
        return self.is_serial and self.is_wide

    def beats(self, tokens: int) -> int:
        """Of a frame of this length."""
        return -(-tokens // self.lanes) if self.is_serial else 1

    def clocks_for(self, tokens: int) -> int:
        """To send a frame of this length."""
        return self.beats(tokens) * self.clocks

    def most_clocks(self, tokens: int) -> int:
        """To send so many tokens, however they are split into frames."""
        return tokens * self.clocks
