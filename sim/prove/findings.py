"""What a method of proof reports."""

from dataclasses import dataclass

from raspwire.compiler.graph.program import Frame


@dataclass(frozen=True)
class Findings:
    covered: range
    """The lengths at which every frame was found to be right."""
    witness: tuple[Frame, ...] = ()
    """Ends with a frame that came out wrong. Any before it were sent just before it."""
    fault: str | None = None
    all_flagged: bool | None = None
    """Whether every frame is flagged. None unless all were covered, and there was time to ask."""
