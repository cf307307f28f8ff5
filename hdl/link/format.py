"""The bytes of the link protocol, shared by the gateware and the host."""

import struct
from dataclasses import astuple, dataclass
from enum import IntEnum

from raspwire.compiler.errors import LimitError
from raspwire.compiler.interface.ports import Interface

VERSION = 2
"""The newest. A board says the oldest that has all it needs: see `WireFormat.version`."""


class Kind(IntEnum):
    """The first byte of a request."""

    INFO = 0
    RUN = 1
    CLEAR = 2
    LOAD = 3
    LOAD_LAST = 4
    PIECE = 5
    PIECE_LAST = 6


REPLY = 0x80
"""Added to the kind in a reply, so that an echo never passes for one."""
FIRST_PART = 0x20
"""Added to the kind of a packet that goes on in another datagram if it fills this one."""
LATER_PART = 0x40
"""With the number of a further part, it stands in place of the kind."""
MAX_PARTS = 64

HEADER = struct.Struct("<BII")
"""Kind, stamp and tag."""
STAMP_BYTES = 4
"""And those of a tag, which may become the stamp."""
TAGS = 1 << 8 * STAMP_BYTES

IDENTITY = struct.Struct("<BQ")
"""Version and design ID: how the body of an INFO reply starts in every version."""
CAPACITY = struct.Struct("<IIII")
COUNTERS = struct.Struct("<III")

STATUS_MORE = 4
"""In a status byte, above the core's `tuser` bits: the frame has further results."""
STATUS_EMPTY = 8
"""The word before it is no result."""
STATUS_CLOSING = STATUS_MORE | STATUS_EMPTY
"""Ends the reply to a piece."""

PIECES_KEPT = 4
"""How many pieces' results a board can give again."""
_LEAST_KEPT_BYTES = 256

MAX_PROBES = 8
"""How many unanswered INFO requests a board has room for beyond its credit."""

MAX_TOKENS = 0xFFFF

SLIP_END = 0xC0
SLIP_ESCAPE = 0xDB
SLIP_ESCAPED_END = 0xDC
SLIP_ESCAPED_ESCAPE = 0xDD
CRC_BYTES = 4


@dataclass(frozen=True)
class Capacity:
    """What a board can take. Sizes count the header and the body of a packet."""

    max_request: int
    max_reply: int
    credit_bytes: int
    """The most bytes in unanswered requests."""
    credit_requests: int
    """The most unanswered requests."""


@dataclass(frozen=True)
class Counters:
    """Totals since the bitstream was loaded, modulo 2^32."""

    frames: int
    errors: int
    """Flagged frames."""
    drops: int
    """Packets that were damaged, malformed or too large."""


@dataclass(frozen=True)
class WireFormat:
    """The sizes of one design's fields, in bytes."""

    interface: Interface
    has_parts: bool = False
    """Whether the board lets a packet span datagrams."""

    def __post_init__(self) -> None:
        if self.interface.problem.max_len > MAX_TOKENS and not self.is_endless:
            raise LimitError(
                f"the link carries frames of at most {MAX_TOKENS} tokens",
                "lower --max-len, or make it endless",
            )

    @property
    def version(self) -> int:
        return 2 if self.has_parts or self.is_endless or self.interface.emit else 1

    @property
    def is_endless(self) -> bool:
        return self.interface.problem.is_endless

    @property
    def lengths(self) -> range:
        """How many tokens of a frame a request may have."""
        problem = self.interface.problem
        if self.is_endless:
            return range(1, MAX_TOKENS + 1)
        return range(problem.min_len, problem.max_len + 1)

    @property
    def length_bytes(self) -> int:
        return _bytes_for(self.lengths[-1].bit_length())

    @property
    def token_bytes(self) -> int:
        return _bytes_for(self.interface.problem.vocabulary.encoding.width)

    @property
    def result_bytes(self) -> int:
        return _bytes_for(self.interface.result.width)

    @property
    def parameter_bytes(self) -> int:
        return _bytes_for(self.interface.parameter_width)

    @property
    def kinds(self) -> list[Kind]:
        """The requests that the board knows."""
        running = [Kind.PIECE, Kind.PIECE_LAST] if self.is_endless else [Kind.RUN]
        loading = [Kind.LOAD, Kind.LOAD_LAST] if self.interface.parameters else []
        return [Kind.INFO, *running, *loading, *[Kind.CLEAR] * (self.is_endless or bool(loading))]

    @property
    def generates(self) -> bool:
        return self.interface.max_generated is not None

    @property
    def has_status_each(self) -> bool:
        """Whether a status byte follows every result, as the host cannot tell how many come."""
        return self.generates or self.is_endless or self.interface.emit is not None

    def results_in(self, reply_size: int) -> int:
        """How many fit, each with its status."""
        return (reply_size - HEADER.size) // (self.result_bytes + 1)

    @property
    def largest_request(self) -> int:
        """The size of a request for one longest frame, or one token of an endless frame; or for
        one parameter word if larger."""
        frame = self.length_bytes + (1 if self.is_endless else self.lengths[-1]) * self.token_bytes
        return HEADER.size + max(frame, self.parameter_bytes)

    @property
    def largest_reply(self) -> int:
        """The size of the longest reply to a request for one frame. That to a piece has room for
        all that the core may hold from earlier ones, and at least as much again."""
        if not self.has_status_each:
            return HEADER.size + self.lengths[-1] * self.result_bytes + 1
        results = self.interface.result_beats(self.lengths[-1])[-1]
        if self.is_endless:
            least = max(2 * self.interface.capacity + 2, _LEAST_KEPT_BYTES // self.result_bytes)
            results = 1 << (least - 1).bit_length()
        return HEADER.size + results * (self.result_bytes + 1)

    @property
    def first_stamp(self) -> int:
        """The board's stamp after a reset."""
        return int(self.interface.design_id, 16) & 0xFFFF_FFFF

    def description(self, capacity: Capacity) -> bytes:
        """The body of an INFO reply, up to the counters."""
        identity = IDENTITY.pack(self.version, int(self.interface.design_id, 16))
        return identity + CAPACITY.pack(*astuple(capacity))


def _bytes_for(bits: int) -> int:
    return -(-bits // 8)
